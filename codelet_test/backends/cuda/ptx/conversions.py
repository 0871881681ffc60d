"""`cvt`, between any two of the integers and floats."""

from codelet_test.backends.cuda.ptx.floats import FLOATS, ROUNDINGS, bits_of, lanes_of, value_of
from codelet_test.backends.cuda.ptx.form import INTEGERS, Form, Row, UnsupportedError, c_type, computed, limits_of
from codelet_test.backends.cuda.ptx.parse import bits_in

_TO_WHOLE = {"rni": "nearbyint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_WHOLE = f"u8 s8 {INTEGERS}"


def _convert(form: Form) -> str:
    (target, source), is_whole = form.types, [each in _WHOLE.split() for each in form.types]
    if all(is_whole):
        return computed(form, f"limited(a, {limits_of(target)})" if form.has("sat") else "a", target)
    if is_whole[1]:
        return _from_integer(form)
    (single, shifts), rounding = lanes_of(source), form.choice(_TO_WHOLE, "")
    flushes = form.has("ftz") and single == "f32"
    # Of two operands, the first goes to the upper lane.
    values = [
        f"{rounding}({value_of(f'{each} >> {shift}', single, flushes)})"
        for each in form.operands[:0:-1]
        for shift in shifts
    ]
    if is_whole[0]:
        for_nan = f"({c_type(target)})(1ull << {bits_in(target) - 1})" if "64" in f"{source}{target}" else "0"
        return f"{form.operands[0]} = integer_of({values[0]}, {limits_of(target)}, {for_nan});"
    single, shifts = lanes_of(target)
    if len(values) != len(shifts):
        raise UnsupportedError
    lanes = (bits_of(value, single, form, form.has("ftz") and single == "f32") for value in values)
    return f"{form.operands[0]} = {' | '.join(f'(uint64_t){bits} << {at}' for bits, at in zip(lanes, shifts, strict=True))};"


def _from_integer(form: Form) -> str:
    target, rounding = form.types[0], form.choice(ROUNDINGS, "NEAREST")
    if target != "f64" or form.bits < 64:
        value = "odd_integer(a)" if form.bits == 64 else "(double)a"
    elif rounding == "NEAREST":
        value = "(double)a"
    else:
        value = f"DIRECTED({rounding}, (a >> 32) * 0x1p32, (uint32_t)a, 0, a + b)"
        value = f"a ? {value} : 0"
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
