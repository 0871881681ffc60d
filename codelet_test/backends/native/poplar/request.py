"""What `--call` or `--vertex` asks for: a vertex, and perhaps a value for each field."""

import re
from typing import NamedTuple

from codelet_test.backends.native.call import Call
from codelet_test.errors import UsageError, shortened

_FORM = re.compile(r"\s*((?:::)?[A-Za-z_][\w:]*\s*(?:<.*?>)?)\s*(?:\((.*)\))?\s*;?\s*", re.DOTALL)
_NAMED = re.compile(r"\s*([A-Za-z_]\w*)\s*=(?!=)(.*)", re.DOTALL)


class Request(NamedTuple):
    vertex: str
    # A field's name, or None for the next one in the order of declaration; and its value.
    arguments: tuple[tuple[str | None, str], ...]


def parse_request(text: str) -> Request | None:
    """None if the text is not of the form `Name<...>(...)`."""
    if not (form := _FORM.fullmatch(text)):
        return None
    call = Call(f"f({form[2] or ''})")
    parts = [call.text[start:stop] for start, stop in call.arguments()]
    arguments = [(named[1], named[2]) if (named := _NAMED.match(part)) else (None, part) for part in parts]
    for name, value in arguments:
        if not value.strip():
            raise UsageError(f"--call {shortened(text)!r} gives {name} no value", text)
    return Request(form[1].strip(), tuple((name, value.strip()) for name, value in arguments))
