"""The inputs of tests, which depend only on the seed and on each test itself."""
