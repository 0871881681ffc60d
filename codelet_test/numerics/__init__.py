"""Number formats, rounding, and distances between numbers."""
