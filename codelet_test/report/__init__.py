"""Consumers of results: the terminal and report files."""
