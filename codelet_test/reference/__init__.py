"""What each operation should give, and within what limit."""
