"""`cvt`, between any two of the integers and floats."""

from codelet_test.backends.cuda.ptx.floats import FLOATS, ROUNDINGS, bits_of, lanes_of, value_of
from codelet_test.backends.cuda.ptx.form import INTEGERS, Form, Row, c_type, computed, limits_of
from codelet_test.backends.cuda.ptx.parse import bits_in

_TO_WHOLE = {"rni": "nearbyint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_WHOLE = f"u8 s8 {INTEGERS}"


def _convert(form: Form) -> str:
    to_whole, from_whole = (each in _WHOLE.split() for each in form.types)
    if from_whole:
        return _between_integers(form) if to_whole else _from_integer(form)
    return _to_integer(form) if to_whole else _between_floats(form)


def _between_integers(form: Form) -> str:
    target = form.types[0]
    return computed(form, f"limited(a, {limits_of(target)})" if form.has("sat") else "a", target)


def _sources(form: Form) -> list[str]:
    """Returns the C for each float that is converted, from the lowest lane up. Of two operands, that is the second."""
    (single, shifts), rounding = lanes_of(form.type), form.choice(_TO_WHOLE, "")
    flushes = form.has("ftz") and single == "f32"
    lanes = (f"{operand} >> {shift}" for operand in reversed(form.operands[1:]) for shift in shifts)
    return [f"{rounding}({value_of(lane, single, flushes)})" for lane in lanes]


def _to_integer(form: Form) -> str:
    (target, source), (value,) = form.types, _sources(form)
    is_wide = 64 in (bits_in(target), bits_in(source))
    for_nan = f"({c_type(target)})(1ull << {bits_in(target) - 1})" if is_wide else "0"
    return f"{form.operands[0]} = integer_of({value}, {limits_of(target)}, {for_nan});"


def _between_floats(form: Form) -> str:
    single, shifts = lanes_of(form.types[0])
    flushes = form.has("ftz") and single == "f32"
    pairs = zip(_sources(form), shifts, strict=True)
    lanes = (f"(uint64_t){bits_of(value, single, form, flushes)} << {shift}" for value, shift in pairs)
    return f"{form.operands[0]} = {' | '.join(lanes)};"


def _from_integer(form: Form) -> str:
    target, rounding = form.types[0], form.choice(ROUNDINGS, "NEAREST")
    if form.bits < 64 or (target == "f64" and rounding == "NEAREST"):
        value = "(double)a"
    elif target == "f64":
        value = f"a ? DIRECTED({rounding}, (a >> 32) * 0x1p32, (uint32_t)a, 0, a + b) : 0"
    else:
        value = "odd_integer(a)"
    return computed(form, bits_of(f"({value})", target, form, False), f"b{bits_in(target)}")


def _pack(form: Form) -> str:
    target, width = form.types[0], bits_in(form.types[0])
    first, second = (f"(limited({name}, {limits_of(target)}) & {2**width - 1})" for name in "ab")
    rest = f" | c << {2 * width}" if len(form.operands) > 3 else ""
    return computed(form, f"{first} << {width} | {second}{rest}", "u32", "s32 s32 u32")


ROWS = (
    Row("cvt.pack.sat", "u8 s8 u16 s16 s32 b32", _pack),
    Row("cvt", f"{_WHOLE} {FLOATS} tf32 e4m3x2 e5m2x2", _convert, "r[nzmp]i?|rna|ftz|sat|relu|satfinite"),
)
