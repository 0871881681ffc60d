"""Reads a `--call` in any language: its operands, their types, and the helper calls that go with it."""
