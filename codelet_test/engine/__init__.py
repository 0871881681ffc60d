"""Takes groups of tests through a kernel and judges them: one `observe`, one `compare` and one `judge`."""
