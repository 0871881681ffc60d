"""Whole tensors: lowers an operation to vertices on tiles, runs them, and checks what they give together."""
