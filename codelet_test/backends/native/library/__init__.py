"""Finds the functions of a library, and builds those of one file into one program. `scan` is what uses it."""
