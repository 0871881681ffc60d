"""The instructions on floats. An approximate one gives the nearest value, where a GPU may be off in its last bits."""

from collections.abc import Callable, Sequence

from codelet_test.backends.cuda.ptx.form import Form, Row, UnsupportedError, computed, typed
from codelet_test.backends.cuda.ptx.parse import bits_in

HALVES = "f16 f16x2 bf16 bf16x2"
FLOATS = f"f32 f64 {HALVES}"
ROUNDINGS = {"rn": "NEAREST", "rz": "TO_ZERO", "rm": "DOWN", "rp": "UP", "rna": "NEAREST_AWAY"}
_ROUNDED = "r[nzmp]|ftz"
_HIGHEST = {"f16": "65504", "bf16": "0x1.FEp127", "tf32": "0x1.FFCp127", "e4m3": "448", "e5m2": "57344"}
_TESTS = {
    "finite": "isfinite(a)",
    "infinite": "isinf(a)",
    "number": "!isnan(a)",
    "notanumber": "isnan(a)",
    "normal": "isfinite(a) && (a == 0 || fabs(a) >= {})",
    "subnormal": "a != 0 && fabs(a) < {}",
}


def lanes_of(type_name: str) -> tuple[str, list[int]]:
    """Returns the type of each lane, and the bit at which each starts."""
    single = type_name.removesuffix("x2")
    return single, [0] if single == type_name else [0, bits_in(single)]


def value_of(bits: str, single: str, flushes: bool = False) -> str:
    """Returns the C for a float as a double."""
    return f"from_{single}(flushed_{single}({bits}))" if flushes else f"from_{single}({bits})"


def bits_of(value: str, single: str, form: Form, flushes: bool) -> str:
    """Returns the C for a double as a float, with the form's rounding and clamping."""
    clamps = {"sat": "saturated({})", "relu": "rectified({})", "satfinite": f"clamped({{}}, {_HIGHEST.get(single)})"}
    for word, clamp in clamps.items():
        if form.has(word):
            value = clamp.format(value)
    bits = f"to_f64({value})" if single == "f64" else f"to_{single}({value}, {form.choice(ROUNDINGS, 'NEAREST')})"
    return f"flushed_{single}({bits})" if flushes else bits


def declared(sources: Sequence[str], single: str, shift: int, flushes: bool) -> str:
    """Returns the C that makes a, b and c one lane of these operands."""
    pairs = zip("abc", sources, strict=False)
    return " ".join(f"double {name} = {value_of(f'{source} >> {shift}', single, flushes)};" for name, source in pairs)


def in_each_lane(form: Form, expression: str) -> str:
    (single, shifts), flushes = lanes_of(form.type), form.has("ftz")
    if len(form.operands) > 4 or len(form.types) > 1:  # The sources of `add.f32.f16` differ in type.
        raise UnsupportedError
    result = bits_of(f"({expression})", single, form, flushes)
    lanes = (
        f"({{ {declared(form.operands[1:], single, shift, flushes)} (uint64_t){result} << {shift}; }})"
        for shift in shifts
    )
    return f"{form.operands[0]} = {' | '.join(lanes)};"


def _each(expression: str) -> Callable[[Form], str]:
    return lambda form: in_each_lane(form, expression)


def _rounded(in_double: str, exactly: str = "") -> Callable[[Form], str]:
    """`exactly` is for a narrower type, where to round the double once more might not give the right result."""

    def meaning(form: Form) -> str:
        rounding = form.choice(ROUNDINGS, "NEAREST")
        if form.type == "f64" and rounding != "NEAREST":
            sources = [*"abc"[: len(form.operands) - 1], "0", "0"][:3]
            return in_each_lane(form, f"DIRECTED({rounding}, {', '.join(sources)}, {in_double})")
        is_safe = form.type == "f64" or not exactly or (rounding == "NEAREST" and "fma" not in in_double)
        return in_each_lane(form, in_double if is_safe else exactly.format(rounding))

    return meaning


def _extreme(form: Form) -> str:
    if len(form.operands) > 3:
        raise UnsupportedError
    chosen = "lesser(a, b)" if form.name == "min" else "greater(a, b)"
    return in_each_lane(form, f"isnan(a) || isnan(b) ? NAN : {chosen}" if form.has("NaN") else chosen)


def _on_sign(form: Form) -> str:
    is_abs = form.name == "abs"
    if form.has("ftz"):
        return in_each_lane(form, "fabs(a)" if is_abs else "-a")
    single, shifts = lanes_of(form.type)
    signs = sum(1 << (shift + bits_in(single) - 1) for shift in shifts)
    return computed(form, f"a & ~{signs}ull" if is_abs else f"a ^ {signs}ull")


def _test(form: Form) -> str:
    test = form.choice(_TESTS).format("0x1p-126" if form.type == "f32" else "0x1p-1022")
    return f"{declared(form.operands[1:], form.type, 0, False)} {form.operands[0]} = !!({test});"


def _coarse(expression: str) -> Callable[[Form], str]:
    """These read the upper half of a double, and give only that of the result."""
    upper = "& ~0ull << 32"
    return typed(f"{{ double x = from_f64(flushed_f64(a {upper})); flushed_f64(to_f64({expression})) {upper}; }}")


ROWS = (
    Row("add", FLOATS, _rounded("a + b", "odd_sum(a, b, {})"), f"{_ROUNDED}|sat"),
    Row("sub", FLOATS, _rounded("a - b", "odd_sum(a, -b, {})"), f"{_ROUNDED}|sat"),
    Row("mul", FLOATS, _rounded("a * b"), f"{_ROUNDED}|sat"),
    Row("fma mad", FLOATS, _rounded("fma(a, b, c)", "odd_sum(a * b, c, {})"), f"{_ROUNDED}|sat|relu"),
    # It multiplies by the reciprocal, which is 0 for a divisor past 2^126.
    Row("div.approx", "f32", _each("fabs(b) > 0x1p126 ? a * copysign(0, b) : a / b"), "ftz"),
    Row("div", "f32 f64", _rounded("a / b"), f"{_ROUNDED}|full"),
    Row("rcp.approx.ftz", "f64", _coarse("1 / x")),
    Row("rsqrt.approx.ftz", "f64", _coarse("1 / sqrt(x)")),
    Row("rcp", "f32 f64", _rounded("1 / a"), f"{_ROUNDED}|approx"),
    Row("sqrt", "f32 f64", _rounded("sqrt(a)"), f"{_ROUNDED}|approx"),
    Row("rsqrt.approx", "f32 f64", _each("1 / sqrt(a)"), "ftz"),
    Row("sin.approx", "f32", _each("sin(a)"), "ftz"),
    Row("cos.approx", "f32", _each("cos(a)"), "ftz"),
    Row("lg2.approx", "f32", _each("log2(a)"), "ftz"),
    Row("ex2.approx", f"f32 {HALVES}", _each("exp2(a)"), "ftz"),
    Row("tanh.approx", f"f32 {HALVES}", _each("tanh(a)")),
    Row("min max", FLOATS, _extreme, "ftz|NaN"),
    Row("abs neg", FLOATS, _on_sign, "ftz"),
    Row("copysign", "f32 f64", "a & 1ull << (BITS - 1) | b & ~(1ull << (BITS - 1))"),
    Row("testp", "f32 f64", _test, "|".join(_TESTS)),
)
