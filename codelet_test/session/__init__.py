"""Runs requests: it shares out their tests, judges baselines, has failures diagnosed, and feeds the reports."""
