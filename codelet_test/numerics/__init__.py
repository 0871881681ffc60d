"""Number formats, rounding and the table of operations."""
