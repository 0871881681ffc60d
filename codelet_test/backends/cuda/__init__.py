"""Runs CUDA kernels with no GPU: nvcc makes PTX, which a simulated GPU runs inside the native runtime."""
