"""The simulated tile, for codelets written in Python."""
