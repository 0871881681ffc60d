"""Runs a `--call` in Python: array functions, and Triton kernels through its interpreter."""
