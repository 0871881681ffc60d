"""The IPU as PopLibs sees it."""
