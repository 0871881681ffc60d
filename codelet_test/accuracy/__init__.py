"""Measures the largest error of a function, over all of its inputs or by sampling and search."""
