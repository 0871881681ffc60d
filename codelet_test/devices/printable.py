"""Makes text that a kernel printed, or that its source holds, safe for a terminal and for a report."""

import re

# All but the tab and the line feed; also those that break a line or turn its direction.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""Each control character is spelt out, as in `\x1b`."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
