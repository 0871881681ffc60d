"""The parts of the HTML report: what it keeps of a run, and in assets/ its templates, style and scripts."""
