"""Assembles IPU worker code, and runs it instruction by instruction."""
