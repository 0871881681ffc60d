"""The instruction table, one group to a file. A row's meaning is Python source, which `blocks.py` compiles."""
