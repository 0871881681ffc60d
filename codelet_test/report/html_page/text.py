"""Users' text and the run's data, made fit for a page."""

import base64
import json
import os
import re
import shlex
import zlib

_LONGEST_MESSAGE = 4000
# Control characters but the line end, those that turn text round, and a name's bytes that are no UTF-8.
_UNSEEN = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], text)


def clipped(text: str, most: int = _LONGEST_MESSAGE) -> str:
    """Returns the text without its middle, if it is too long."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def pasteable(command: str) -> str:
    """Returns the same command, with characters that a page can't carry spelt as bash and zsh read them."""
    if command.isprintable():
        return command
    return " ".join(shlex.quote(word) if word.isprintable() else _spelt(word) for word in shlex.split(command))


def _spelt(word: str) -> str:
    text = "".join(chr(b) if 32 <= b < 127 and chr(b) not in "'\\" else f"\\x{b:02x}" for b in os.fsencode(word))
    return f"$'{text}'"


def packed(data: object) -> str:
    """Returns what `unpack` in common.js reads. It is small, and has no character that means anything in HTML."""
    return base64.b64encode(zlib.compress(json.dumps(data, allow_nan=False, separators=(",", ":")).encode())).decode()
