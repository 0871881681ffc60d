"""The expression language: its trees, parsing and types."""
