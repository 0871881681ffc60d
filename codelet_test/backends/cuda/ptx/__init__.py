"""Translates PTX: a table gives each form of an instruction its meaning in C, and a module's code becomes data."""
