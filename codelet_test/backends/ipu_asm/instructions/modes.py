"""The fields of $FP_CTL, which say how floating-point instructions round, overflow and trap."""

# These three are also the flags of $FP_STS and $FP_CLR.
INVALID, DIVIDED_BY_ZERO, OVERFLOW = 1, 2, 4
ROUNDING_SHIFT = 16
ROUNDING, STOCHASTIC, NAN_ON_OVERFLOW = 7 << ROUNDING_SHIFT, 1 << 19, 1 << 20
ROUNDING_NAMES = ("to nearest even", "up", "down", "toward zero", "to nearest, ties away from zero")
_KNOWN = INVALID | DIVIDED_BY_ZERO | OVERFLOW | ROUNDING | STOCHASTIC | NAN_ON_OVERFLOW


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
