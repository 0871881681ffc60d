"""Turns assembly files into a linked program."""
