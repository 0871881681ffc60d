"""Turns what a device observed into faults."""
