"""Floating-point arithmetic, comparisons and conversions. Lanes are computed as doubles, and rounded when written."""

from collections.abc import Iterator

from codelet_test.backends.ipu_asm.instructions.control import ROUNDING, ROUNDING_NAMES, STOCHASTIC
from codelet_test.backends.ipu_asm.instructions.form import REGISTER_KINDS, Form, each_lane, lane_suffixes, signed

# By prefix: the kind of its registers, those that its first source may also have, and that of a comparison's result.
_VECTORS = {
    "f32": ("f", "", "a"),
    "f32v2": ("f2", "|f2:B|f2:BL", "a2"),
    "f16v2": ("h2", "|h2:B|h2:BL|h2:BU", "b2"),
    "f16v4": ("h4", "|h4:B|h4:BL|h4:BU", "b4"),
}
_BROADCASTING = {"add": "x# + y#", "sub": "x# - y#", "mul": "x# * y#"}
_BINARY = {
    "max": "larger(x#, y#)",
    "min": "smaller(x#, y#)",
    "absmax": "larger(abs(x#), abs(y#))",
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# The result, and the slots that it takes for a float and for two halves; 0 if there is no such instruction.
_FUNCTIONS = {
    "oox": ("quotient(1.0, x#)", 3, 0),
    "oorx": ("quotient(1.0, root(x#))", 4, 0),
    "sqrt": ("root(x#)", 5, 0),
    "exp": ("power(math.exp, x#)", 3, 2),
    "exp2": ("power(math.exp2, x#)", 3, 2),
    "ln": ("logarithm(math.log, x#)", 6, 2),
    "log2": ("logarithm(math.log2, x#)", 6, 2),
    "tanh": ("math.tanh(x#)", 5, 1),
    "sigm": ("1 / (1 + power(math.exp, -x#))", 5, 2),
}
ACCUMULATORS = 8


def _lanewise(name: str, kind: str, sources: str, result: str, cost: int = 1, unmodelled: int = 0) -> Form:
    lanes = REGISTER_KINDS[kind]
    meaning = each_lane(lanes.lanes, f"d# = {result}")
    return Form(name, "aux", f"d={kind} {sources}", meaning, cost, rounds=lanes.is_float, unmodelled=unmodelled)


def _inexact(name: str, kind: str, sources: str, result: str, cost: int = 1) -> Form:
    """Arithmetic is modelled only as rounding to nearest even. Stochastic rounding concerns halves alone."""
    modes = ROUNDING | STOCHASTIC if REGISTER_KINDS[kind].view == "H" else ROUNDING
    return _lanewise(name, kind, sources, result, cost, modes)


def forms() -> Iterator[Form]:
    for prefix, (kind, broadcasts, mask) in _VECTORS.items():
        for name, result in _BROADCASTING.items():
            yield _inexact(prefix + name, kind, f"x={kind}{broadcasts} y={kind}", result)
        for name, result in _BINARY.items():
            yield _lanewise(prefix + name, kind, f"x={kind} y={kind}", result)
        yield _inexact(f"{prefix}absadd", kind, f"x={kind} y={kind}", "abs(x#) + abs(y#)")
        for name, sign in _COMPARISONS.items():
            result = f"{0xFFFF if mask[0] == 'b' else 0xFFFFFFFF} if x# {sign} y# else 0"
            yield _lanewise(f"{prefix}cmp{name}", mask, f"x={kind}{broadcasts} y={kind}", result)
        yield _lanewise(f"{prefix}clamp", kind, f"x={kind} y={kind[0]}2", "clamped(x#, y0, y1)")
    yield _inexact("f32div", "f", "x=f y=f", "quotient(x, y)", 3)
    for name, (result, float_cost, half_cost) in _FUNCTIONS.items():
        yield _inexact(f"f32{name}", "f", "x=f", result, float_cost)
        if half_cost:
            yield _inexact(f"f16v2{name}", "h2", "x=h2", result, half_cost)

    # They take bits, since no NaN traps here. Each lane's class is one byte.
    for prefix, kind, bits in (("f32", "a", 32), ("f32v2", "a2", 32), ("f16v2", "b2", 16), ("f16v4", "b4", 16)):
        lanes = enumerate(lane_suffixes(REGISTER_KINDS[kind].lanes))
        classes = " | ".join(f"class_of(x{suffix}, {bits}) << {8 * lane}" for lane, suffix in lanes)
        yield Form(f"{prefix}class", "aux", f"d=a x={kind}", f"d = {classes}")
    yield Form("f16v2sum", "aux", "d=f x=h2", "d = x0 + x1", unmodelled=ROUNDING)
    yield Form("f16v4sum", "aux", "d=f2 x=h4", "d0 = x0 + x1; d1 = x2 + x3", unmodelled=ROUNDING)
    yield Form("f16v2maxc", "aux", "d=h2 x=h2", "d0 = d1 = larger(x0, x1)")
    yield Form("f16v4maxc", "aux", "d=h2 x=h4", "d0 = larger(x0, x1); d1 = larger(x2, x3)")
    yield from _conversions()
    yield from _accumulations()


def _conversions() -> Iterator[Form]:
    yield _lanewise("f16tof32", "f", "x=h", "x")
    yield _lanewise("f16v2tof32", "f2", "x=h2", "x#")
    for name, kind, source, x in (
        ("f32tof16", "h2", "f", "x"),
        ("f32v2tof16", "h2", "f2", "x#"),
        ("f32v4tof16", "h4", "f4", "x#"),
    ):
        result = f"to_half_precision({x}, w.rounding) if w.rounding else {x}"
        yield _lanewise(name, kind, f"x={source}", result, unmodelled=STOCHASTIC)
    check = f"if mode >= {len(ROUNDING_NAMES)}: raise unsupported(SITE, f'rounding mode {{mode}} is not modelled')"
    yield Form("f32int", "aux", "d=f x=f mode=u3", f"{check}\nd = integral(x, mode)")
    yield Form("f32toi32", "aux", "d=a x=f", "d = saturated(x, -2**31, 2**31 - 1, w.rounding)")
    yield Form("f32toui32", "aux", "d=a x=f", "d = saturated(x, 0, 2**32 - 1, w.rounding)")
    for name, value in (("f32fromi32", signed("x")), ("f32fromui32", "x")):
        # No mode changes an integer that a float holds exactly.
        check = f"if w.rounding and not is_exact_as_float(d): w.refuse_modes(SITE, {ROUNDING})"
        yield Form(name, "aux", "d=f x=a", f"d = {value}\n{check}")


def _on_acc(name: str, signature: str, meaning: str) -> Form:
    """These are modelled only as rounding to nearest even. Stochastic rounding concerns those that give halves."""
    modes = ROUNDING | STOCHASTIC if signature.startswith("d=h") else ROUNDING
    return Form(name, "aux", signature, meaning, unmodelled=modes)


def _accumulations() -> Iterator[Form]:
    """`acc` holds floats, so whatever is put there is rounded."""
    # These two give the result of the one before.
    yield _on_acc("f32v2axpy", "d=f2 x=f2 y=f2", each_lane(2, "d# = acc[#]; acc[#] = w.scale * x#; acc[#] += y#"))
    mix = each_lane(4, "d# = acc[#]; acc[#] = low * x# + high * y#")
    yield _on_acc("f16v4mix", "d=h4 x=h4 y=h4", f"low, high = w.half_scales\n{mix}")

    for prefix, kind in (("f16v4", "h4"), ("f16v8", "h8"), ("f32v4", "f4")):
        for name, term in (("acc", "x#"), ("absacc", "abs(x#)"), ("sqacc", "x# * x#")):
            if prefix + name != "f16v4sqacc":  # The tile has no such instruction.
                yield _on_acc(prefix + name, f"x={kind}", each_lane(REGISTER_KINDS[kind].lanes, f"acc[#] += {term}"))
    yield _on_acc("f32mac", "x=f y=f", "acc[0] += x * y")
    yield _on_acc("f32v2mac", "x=f2 y=f2", each_lane(2, "acc[#] += x# * y#"))
    yield _on_acc("f16v2cmac", "x=h2 y=h2", "acc[0] += x0 * y0 + x1 * y1")
    yield _on_acc("f16v4cmac", "x=h4 y=h4", "acc[0] += x0 * y0 + x1 * y1; acc[1] += x2 * y2 + x3 * y3")

    yield _on_acc("f16v4gacc", "d=h4", each_lane(4, "d# = acc[#]"))
    # The first two leave, the others move up, and x comes in at the far end.
    shift = "if mode: raise unsupported(SITE, 'only mode 0 of this instruction is supported')\n"
    shift += "d0, d1 = acc[:2]; acc[:-2] = acc[2:]; acc[-2] = x0; acc[-1] = x1"
    yield _on_acc("f16v2gina", "d=h2 x=h2 mode=u12", shift)
    yield Form("f32v2gina", "aux", "d=f2 x=f2 mode=u12", shift)
