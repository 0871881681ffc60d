"""Where codelets run, in memory that is watched."""
