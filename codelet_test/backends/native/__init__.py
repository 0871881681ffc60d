"""Runs C and C++ kernels in a process of their own, on this machine."""
