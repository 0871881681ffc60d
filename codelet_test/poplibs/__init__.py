"""The built-in vertices, and the loading of users' own."""
