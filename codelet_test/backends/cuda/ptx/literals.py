"""Numbers as PTX writes them, and bytes as C does."""

import re
import struct

from codelet_test.backends.cuda.ptx.form import UnsupportedError

# `name`, `name+8`, `name+-8` or `generic(name)+8`.
SUM = re.compile(r"(?:generic\s*\(\s*)?([A-Za-z_$%][\w$.]*)\s*\)?\s*(?:\+\s*(\S+)|(-\s*\S+))?")
# The bits of a float follow 0f, and those of a double 0d.
_FLOAT_BITS = re.compile(r"(-?)0([fd])([0-9a-f]{8}|[0-9a-f]{16})", re.IGNORECASE)
_DECIMAL_FLOAT = re.compile(r"-?\d*(\.\d*(e[-+]?\d+)?|e[-+]?\d+)", re.IGNORECASE)
_ESCAPES = [f"\\{byte:03o}" for byte in range(256)]


def number_in(text: str, type_name: str = "") -> int:
    """Returns the bits of a literal, as an operand of this type has them."""
    try:
        return _bits_of(text.replace(" ", "").strip("()"), type_name)
    except (ValueError, OverflowError, struct.error):
        raise UnsupportedError from None


def _bits_of(text: str, type_name: str) -> int:
    if match := _FLOAT_BITS.fullmatch(text):
        minus, layout, digits = match[1], match[2].lower(), match[3]
        is_converted = type_name == ("f64" if layout == "f" else "f32")
        if not minus and not is_converted:
            return int(digits, 16)
        (value,) = struct.unpack(f">{layout}", bytes.fromhex(digits))
        return _bits_of_float(-value if minus else value, type_name)
    if _DECIMAL_FLOAT.fullmatch(text):
        return _bits_of_float(float(text), type_name)
    as_in_python = re.sub(r"^(-?)0(?=\d)", r"\g<1>0o", text.rstrip("Uu"))
    return int(as_in_python, 0) % 2**64


def _bits_of_float(value: float, type_name: str) -> int:
    return int.from_bytes(struct.pack(">d" if type_name.endswith("64") else ">f", value))


def split_sum(text: str) -> tuple[str, int]:
    """Returns the name and the number in `name+8`. Either may be missing."""
    if match := SUM.fullmatch(text.strip()):
        return match[1], number_in(match[2] or match[3] or "0")
    return "", number_in(text)


def c_string(data: bytes) -> str:
    """Every byte is escaped, so that no name can be taken for code."""
    return '"' + "".join(map(_ESCAPES.__getitem__, data)) + '"'
