"""Turns a request into the subjects that it selects, or refuses it."""
