"""What runs in the processes that hold the user's Python. Only these import torch, JAX or Triton."""
