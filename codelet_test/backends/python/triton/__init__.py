"""Runs Triton kernels through Triton's interpreter, with its arithmetic repaired and every access checked."""
