"""The IPU as PopLibs sees it: the forms of its vertices, their sizes and addresses, and what they cost."""
