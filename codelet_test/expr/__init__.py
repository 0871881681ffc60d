"""The expression language: its trees, parsing, types and simplification."""
