"""Reads the machine code of a built program, for the constants that it compares with and for its coverage."""
