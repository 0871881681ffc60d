"""Carries out requests: executors, shards, baselines, diagnosis, and then the reports."""
