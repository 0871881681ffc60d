"""Numbers as people read and write them."""

import math
import re

import numpy as np

from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.rounding import decode
from codelet_test.numerics.structs import Field, Struct


def read_number(text: str) -> int | float:
    """Reads a decimal or hex number. Integers stay exact, since a 64-bit bound need not fit a float."""
    if re.fullmatch(r"\s*[-+]?[0-9]{1,20}\s*", text) and int(text):
        return int(text)
    return float.fromhex(text) if "0x" in text.lower() else float(text)


def decimals(fmt: Format, stored: Array) -> list[str]:
    """Returns each value in decimal, with enough digits to tell it from its neighbours."""
    if isinstance(fmt, Struct):
        return ["{" + ", ".join(_field_text(field, item) for field in fmt.fields) + "}" for item in stored[:, None]]
    if fmt.is_complex:
        pairs = zip(decimals(fmt.part, stored.real), decimals(fmt.part, stored.imag), strict=True)
        return [f"{real}{'' if imaginary[0] == '-' else '+'}{imaginary}i" for real, imaginary in pairs]
    if not fmt.is_float:
        return [str(value) for value in stored.tolist()]
    digits = math.ceil((fmt.mantissa_bits + 1) * math.log10(2)) + 1
    return [f"{value:.{digits}g}" for value in decode(fmt, stored).tolist()]


def _field_text(field: Field, item: Array) -> str:
    text = ", ".join(decimals(field.format, field.values_in(item)))
    value = f"{{{text}}}" if field.shape else text
    return f"{field.path} = {value}" if field.path else value


def decimals_and_hex(fmt: Format, stored: Array) -> list[str]:
    """Returns each value as `1.5 (0x3e00)`, or as `1+0i (0x3f800000, 0x00000000)`."""
    part = fmt.part
    digits = 2 * part.size if part.is_float else 1
    codes = [f"0x{code:0{digits}x}" for code in np.ascontiguousarray(stored).view(part.bits).tolist()]
    if fmt.is_complex:
        codes = list(map(", ".join, zip(codes[::2], codes[1::2], strict=True)))
    return [f"{decimal} ({code})" for decimal, code in zip(decimals(fmt, stored), codes, strict=True)]


def decimal_and_hex(fmt: Format, stored: Array, index: int) -> str:
    return decimals_and_hex(fmt, stored[index : index + 1])[0]
