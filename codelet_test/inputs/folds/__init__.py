"""The inputs of reductions, which come in rounds."""
