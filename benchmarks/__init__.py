"""Speed, each figure a ratio to a baseline that runs beside it. docs/speed.md has the method."""
