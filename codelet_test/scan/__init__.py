"""`codelet-test scan`: works out how to test each function of a library, as the flags that a user would give."""
