"""Branches, repeats, exits and control registers. `pc` starts as the address of the next instruction."""

from collections.abc import Iterator

from codelet_test.backends.ipu_asm.instructions.form import Form

CONTROL_REGISTERS = {
    "PC": 0, "WSR": 1, "VERTEX_BASE": 2, "WORKER_BASE": 3, "REPEAT_COUNT": 4, "REPEAT_FIRST": 5, "REPEAT_END": 6,
    "FP_ICTL": 0x20, "COUNT_L": 0x60, "COUNT_U": 0x61, "DBG_DATA": 0x70, "DBG_BRK_ID": 0x71,
    "FP_STS": 0x100, "FP_CLR": 0x101, "FP_CTL": 0x102, "PRNG_0_0": 0x103, "PRNG_0_1": 0x104, "PRNG_1_0": 0x105,
    "PRNG_1_1": 0x106, "PRNG_SEED": 0x107, "TAS": 0x108, "FP_NFMT": 0x109, "FP_SCL": 0x10A,
}  # fmt: skip
# The aux pipe reaches the registers from here on, by their numbers' low bits.
UPPER = 0x100
MOST_REPEATS = 0xFFFF
EXITED = -1

_CONDITIONS = {"brz": "not x", "brnz": "x", "brneg": "x >> 31", "brpos": "not x >> 31"}

# The fields of $FP_CTL. The first three are also the flags of $FP_STS and $FP_CLR.
INVALID, DIVIDED_BY_ZERO, OVERFLOW = 1, 2, 4
ROUNDING_SHIFT = 16
ROUNDING, STOCHASTIC, NAN_ON_OVERFLOW = 7 << ROUNDING_SHIFT, 1 << 19, 1 << 20
ROUNDING_NAMES = ("to nearest even", "up", "down", "toward zero", "to nearest, ties away from zero")
_KNOWN = INVALID | DIVIDED_BY_ZERO | OVERFLOW | ROUNDING | STOCHASTIC | NAN_ON_OVERFLOW


def forms() -> Iterator[Form]:
    yield Form("bri", "main", "target=u20", "pc = target", kind="jump")
    yield Form("br", "main", "target=m", "pc = target", kind="jump")
    yield Form("call", "main", "d=m target=u20", "d = pc; pc = target", kind="branch")
    for name, condition in _CONDITIONS.items():
        yield Form(name, "main", "x=m target=u20", f"if {condition}: pc = target", kind="branch")
    yield Form("brnzdec", "main", "x=m target=u20", "if x: pc = target; x -= 1", kind="branch")
    yield Form("rpt", "main", "count=m|u12 last=u8", "w.repeat(SITE, count)", kind="repeat")
    # The condition only gives the vertex's status.
    for name in ("exitz", "exitnz", "exitneg", "exitpos"):
        yield Form(name, "main", "x=m", f"pc = {EXITED}", kind="exit")
    yield Form("trap", "main", "x=u4", "raise Trap(SITE, 'crash', f'reached trap {x} (TEXCPT_PBRK{x & 1})')")

    yield Form("get", "main", "d=m number=u8", "d = w.get(SITE, number) if number else ADDRESS")
    yield Form("put", "main", "number=u8 x=m", "w.put(SITE, number, x)")
    for prefix in ("", "u"):
        yield Form(f"{prefix}get", "aux", "d=a number=u9", f"d = w.get(SITE, number | {UPPER})")
        yield Form(f"{prefix}put", "aux", "number=u9 x=a", f"w.put(SITE, number | {UPPER}, x)")


def rounding_of(control: int) -> int:
    return (control & ROUNDING) >> ROUNDING_SHIFT


def unknown_part(control: int) -> str | None:
    """Names what this value of $FP_CTL holds that has no known meaning, if anything."""
    if unknown := control & ~_KNOWN:
        return f"bit {unknown.bit_length() - 1} of $FP_CTL"
    if rounding_of(control) >= len(ROUNDING_NAMES):
        return f"rounding mode {rounding_of(control)} of $FP_CTL.RND"
    return None


def mode_name(control: int) -> str:
    """Names the way of rounding that these bits of $FP_CTL choose."""
    if control & STOCHASTIC:
        return "stochastic rounding ($FP_CTL.ESR)"
    return f"rounding {ROUNDING_NAMES[rounding_of(control)]} ($FP_CTL.RND is {rounding_of(control)})"
