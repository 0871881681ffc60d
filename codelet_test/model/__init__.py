"""The records and protocols that all layers share: what a kernel is, what it must compute, and what came of a test."""
