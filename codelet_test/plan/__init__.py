"""What to test: sizes, vertices, test records, their data, layout and estimates."""
