"""Reduces a failure to its smallest case, and says in a line when it happens."""
