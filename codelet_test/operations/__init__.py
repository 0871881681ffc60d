"""The table of operations: one row holds all the facts of each."""
