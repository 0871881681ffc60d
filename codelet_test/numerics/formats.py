"""Number formats, each a row of data."""

import math
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from codelet_test.errors import UsageError, unknown_name
from codelet_test.frozen import frozen

Array = NDArray[Any]
# ieee: infinities and NaNs. fn: the top code is the only NaN. fnuz: the code of -0 is the only NaN.
Specials = Literal["ieee", "fn", "fnuz"]


@frozen
class Format:
    name: str
    kind: Literal["float", "signed", "unsigned", "bool", "complex", "struct"]
    # The NumPy type of stored values; an unsigned integer where NumPy has no such float.
    storage: str
    # As Poplar spells it in a vertex's name.
    printed: str
    aliases: str = ""
    exponent_bits: int = 0
    mantissa_bits: int = 0
    bias: int = 0
    specials: Specials = "ieee"
    # ml_dtypes' name for it, where NumPy has none.
    extension: str = ""
    # A stored code stands for its value times 2**scale.
    scale: int = 0
    is_signed: bool = True
    # Without a zero there are no subnormals either.
    has_zero: bool = True

    def __eq__(self, other: object) -> bool:
        """Formats are compared very often, and their names settle nearly every case."""
        if self is other:
            return True
        return type(other) is Format and self.name == other.name and self._facts == other._facts

    def __hash__(self) -> int:
        return hash(self.name)

    @cached_property
    def _facts(self) -> tuple[object, ...]:
        return tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.storage)

    @cached_property
    def size(self) -> int:
        return self.dtype.itemsize

    @cached_property
    def bits(self) -> np.dtype[Any]:
        """Returns the unsigned integer type in which stored values are compared and shown; raw bytes if none fits."""
        return np.dtype(f"u{self.size}" if self.size in (1, 2, 4, 8) else f"V{self.size}")

    @property
    def alignment(self) -> int:
        return self.size

    @property
    def is_complex(self) -> bool:
        return self.kind == "complex"

    @cached_property
    def part(self) -> "Format":
        """Returns the format of a complex number's real and imaginary parts. A real format is its own."""
        return {"c8": FLOAT, "c16": DOUBLE}.get(self.storage, self)

    @cached_property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        return self.kind in ("signed", "unsigned")

    @property
    def has_infinity(self) -> bool:
        return self.is_float and self.specials == "ieee"

    @property
    def min_exponent(self) -> int:
        """Returns the exponent of the smallest normal value."""
        return self.has_zero - self.bias + self.scale

    @cached_property
    def max_exponent(self) -> int:
        return (self._top_code >> self.mantissa_bits) - self.bias + self.scale

    @property
    def _top_code(self) -> int:
        """Returns the code of the largest finite value."""
        special_codes = {"ieee": 2**self.mantissa_bits, "fn": 1, "fnuz": 0}[self.specials]
        return int(2 ** (self.exponent_bits + self.mantissa_bits) - 1 - special_codes)

    @cached_property
    def is_padded(self) -> bool:
        """Returns whether it is stored as a float that has more bits."""
        return self.storage == "f4" and self.mantissa_bits < 23

    @property
    def smallest_normal(self) -> float:
        return math.ldexp(1, self.min_exponent)

    @property
    def smallest_subnormal(self) -> float:
        return math.ldexp(1, self.min_exponent - self.mantissa_bits)

    @property
    def epsilon(self) -> float:
        return math.ldexp(1, -self.mantissa_bits)

    @cached_property
    def highest(self) -> int | float:
        if self.is_float:
            return math.ldexp(1 + self._top_code % 2**self.mantissa_bits * self.epsilon, self.max_exponent)
        return 1 if self.kind == "bool" else int(np.iinfo(self.dtype).max)

    @property
    def lowest(self) -> int | float:
        if not self.is_float:
            return int(np.iinfo(self.dtype).min)
        if self.is_signed:
            return -self.highest
        return 0.0 if self.has_zero else self.smallest_normal


def _float8(layout: str, exponent_bits: int, mantissa_bits: int, bias: int, specials: Specials = "ieee") -> Format:
    name = f"float8_{layout}"
    return Format(name, "float", "u1", name, layout, exponent_bits, mantissa_bits, bias, specials, name)


# In the order in which PopLibs runs them.
POPLIBS_FORMATS = (
    Format("quarter", "float", "u1", "quarter", "", 4, 3, 8, "fnuz", "float8_e4m3fnuz"),
    Format("half", "float", "f2", "half", "float16 f16 fp16 _float16 __fp16 float16_t", 5, 10, 15),
    Format("float", "float", "f4", "float", "float32 f32 fp32 single float32_t", 8, 23, 127),
    Format("int", "signed", "i4", "int", "int32 int32_t i32 s32 signed"),
    Format("uint", "unsigned", "u4", "unsigned int", "unsigned uint32 uint32_t u32"),
    Format("short", "signed", "i2", "short", "int16 int16_t i16 s16"),
    Format("ushort", "unsigned", "u2", "unsigned short", "uint16 uint16_t u16"),
    Format("bool", "bool", "u1", "bool", "bool_ _bool"),
    Format("char", "signed", "i1", "char"),
    Format("schar", "signed", "i1", "signed char", "int8 int8_t i8 s8"),
    Format("uchar", "unsigned", "u1", "unsigned char", "uint8 uint8_t u8"),
    Format("ulonglong", "unsigned", "u8", "unsigned long long", "uint64 uint64_t u64"),
    Format("longlong", "signed", "i8", "long long", "int64 int64_t i64 s64"),
)
FURTHER_FORMATS = (
    Format("double", "float", "f8", "double", "float64 f64 fp64 float64_t", 11, 52, 1023),
    Format("bfloat16", "float", "u2", "bfloat16", "bf16 __bf16 bfloat16_t", 8, 7, 127, extension="bfloat16"),
    Format("nvtf32", "float", "f4", "nvtf32", "tf32 tensorfloat32", 8, 10, 127),
    Format("amdfp24", "float", "f4", "amdfp24", "fp24", 7, 16, 63),
    Format("pxr24", "float", "f4", "pxr24", "", 8, 15, 127),
    _float8("e3m4", 3, 4, 3),
    _float8("e4m3", 4, 3, 7),
    _float8("e4m3b11fnuz", 4, 3, 11, "fnuz"),
    _float8("e4m3fn", 4, 3, 7, "fn"),
    _float8("e4m3fnuz", 4, 3, 8, "fnuz"),
    _float8("e5m2", 5, 2, 15),
    _float8("e5m2fnuz", 5, 2, 16, "fnuz"),
    replace(_float8("e5m3fnu", 5, 3, 15, "fn"), is_signed=False),
    replace(_float8("e8m0fnu", 8, 0, 127, "fn"), is_signed=False, has_zero=False),
)
FORMATS = {fmt.name: fmt for fmt in (*POPLIBS_FORMATS, *FURTHER_FORMATS)}
QUARTER, HALF, FLOAT, DOUBLE, BOOL = (FORMATS[name] for name in ("quarter", "half", "float", "double", "bool"))

# For C and C++ kernels only, so they are kept apart.
COMPLEX_FORMATS = (
    Format(
        "complex64", "complex", "c8", "complex64", "c64 cf32 fc32 cfloat csingle complex<float> std::complex<float>"
    ),
    Format("complex128", "complex", "c16", "complex128", "c128 cf64 fc64 cdouble complex<double> std::complex<double>"),
)

QUARTER_LAYOUTS = {
    "F143": QUARTER,
    "F152": replace(QUARTER, exponent_bits=5, mantissa_bits=2, bias=16, extension="float8_e5m2fnuz"),
}

_SPELLINGS = {
    spelling: fmt
    for fmt in (*FORMATS.values(), *COMPLEX_FORMATS)
    for spelling in (fmt.name, fmt.printed, *fmt.aliases.split())
} | {f"{fmt.part.name} {word}": fmt for fmt in COMPLEX_FORMATS for word in ("complex", "_complex")}


def find_format(word: str) -> Format | None:
    """Returns the format with this PopLibs, NumPy or C name, in any letter case."""
    spelling = " ".join(word.lower().split())
    return _SPELLINGS.get(spelling) or _SPELLINGS.get(spelling.replace("_", " "))  # As in a vertex's symbol.


def any_format_named(word: str) -> Format:
    if fmt := find_format(word):
        return fmt
    names = ", ".join([*FORMATS, *(fmt.name for fmt in COMPLEX_FORMATS)])
    raise unknown_name("type", word, _SPELLINGS, f"The types are {names}.")


def format_named(word: str) -> Format:
    """Returns the real format of this name."""
    return check_real(any_format_named(word), word)


def check_real(fmt: Format, word: str) -> Format:
    """`word` is what an error is about."""
    if fmt.is_complex:
        raise UsageError(
            f"{fmt.name} is only for testing a C or C++ function, or one in Python, with --call and one of "
            f"--operation, --reference and --reference-call; here the nearest type is {fmt.part.name}",
            word,
        )
    return fmt


def signalling_nan(fmt: Format, pattern: int) -> int:
    """Returns the bits of a signalling NaN whose payload repeats a byte, so that it is told from any other NaN."""
    payload_bits = 8 * fmt.size - 1 - (8 if fmt.size == 4 else fmt.exponent_bits)
    infinity = (1 << (8 * fmt.size - 1)) - (1 << payload_bits)
    return infinity | int.from_bytes(bytes([pattern]) * 8) % (1 << (payload_bits - 1))
