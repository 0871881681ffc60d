"""The references for kernels that have a `--signature`."""
