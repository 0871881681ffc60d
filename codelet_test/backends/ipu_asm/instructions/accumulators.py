"""Instructions on the accumulators. `acc` holds floats, so whatever is put there is rounded."""

from collections.abc import Iterator

from codelet_test.backends.ipu_asm.instructions.form import REGISTER_KINDS, Form, each_lane
from codelet_test.backends.ipu_asm.instructions.modes import ROUNDING, STOCHASTIC

ACCUMULATORS = 8


def _form(name: str, signature: str, meaning: str) -> Form:
    """These are modelled only as rounding to nearest even. Stochastic rounding concerns those that give halves."""
    modes = ROUNDING | STOCHASTIC if signature.startswith("d=h") else ROUNDING
    return Form(name, "aux", signature, meaning, unmodelled=modes)


def forms() -> Iterator[Form]:
    # These two give the result of the one before.
    yield _form("f32v2axpy", "d=f2 x=f2 y=f2", each_lane(2, "d# = acc[#]; acc[#] = w.scale * x#; acc[#] += y#"))
    mix = each_lane(4, "d# = acc[#]; acc[#] = low * x# + high * y#")
    yield _form("f16v4mix", "d=h4 x=h4 y=h4", f"low, high = w.half_scales\n{mix}")

    for prefix, kind in (("f16v4", "h4"), ("f16v8", "h8"), ("f32v4", "f4")):
        for name, term in (("acc", "x#"), ("absacc", "abs(x#)"), ("sqacc", "x# * x#")):
            if prefix + name != "f16v4sqacc":  # The tile has no such instruction.
                yield _form(prefix + name, f"x={kind}", each_lane(REGISTER_KINDS[kind].lanes, f"acc[#] += {term}"))
    yield _form("f32mac", "x=f y=f", "acc[0] += x * y")
    yield _form("f32v2mac", "x=f2 y=f2", each_lane(2, "acc[#] += x# * y#"))
    yield _form("f16v2cmac", "x=h2 y=h2", "acc[0] += x0 * y0 + x1 * y1")
    yield _form("f16v4cmac", "x=h4 y=h4", "acc[0] += x0 * y0 + x1 * y1; acc[1] += x2 * y2 + x3 * y3")

    yield _form("f16v4gacc", "d=h4", each_lane(4, "d# = acc[#]"))
    # The first two leave, the others move up, and x comes in at the far end.
    shift = "if mode: raise unsupported(SITE, 'only mode 0 of this instruction is supported')\n"
    shift += "d0, d1 = acc[:2]; acc[:-2] = acc[2:]; acc[-2] = x0; acc[-1] = x1"
    yield _form("f16v2gina", "d=h2 x=h2 mode=u12", shift)
    yield Form("f32v2gina", "aux", "d=f2 x=f2 mode=u12", shift)
