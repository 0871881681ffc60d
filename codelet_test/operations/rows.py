"""One row for each element-wise operation, with all its facts. `operation.py` explains the fields.

The limits are those of the OpenCL C specification, "Relative Error as ULPs". A composite operation has the limits of
its steps added up, with an allowance for what cancels. The built-in vertices never call the functions here: they have
their own in `poplibs/`, and an operation that has none there has no built-in vertex.
"""

import math
from operator import add, mul, neg, sub, truediv

import numpy as np

from codelet_test.operations import floats, integers, limits
from codelet_test.operations.floats import mp, special
from codelet_test.operations.integers import each_bit, widely
from codelet_test.operations.operation import (
    AT_ZERO,
    MONOTONIC,
    Exactly,
    Function,
    InRange,
    Limit,
    OnComplex,
    Operation,
    Rounded,
    Within,
    Wrapping,
)

_FLOATS = "half float"
_WORDS = "int uint longlong ulonglong"
_NUMBERS = f"{_FLOATS} {_WORDS}"
_BITS = f"{_WORDS} short ushort"
_ORDERED = f"{_NUMBERS} bool"

_ANGLES = (*(k * math.pi / 4 for k in (1, 2, 3, 4, 6, 8, 200, 20_000)), 11.0, 22.0, 355.0, 1e5, 1e10, 1e22)
# Where e**x overflows, turns subnormal and reaches zero in half, float and double.
_EXP_LIMITS = (11.08, 11.1, 9.7, 17.3, 88.7, 88.73, 87.3, 103.9, 709.7, 709.8, 708.4, 745.1)
_SATURATION = (0.625, 4.0, 6.0, 9.0, 10.0, 20.0, 45.0)
_HYPERBOLIC_LIMITS = (0.3466, 11.7, 11.8, 22.0, 88.73, 89.4, 89.5, 709.8, 710.4, 710.5)
_BINARY_LIMITS = (14.0, 15.99, 16.0, 24.0, 25.0, 126.0, 127.99, 128.0, 149.0, 150.0, 1022.0, 1023.9, 1024.0, 1075.0)
_DECIMAL_LIMITS = (4.0, 4.81, 4.82, 7.5, 10.0, 22.0, 37.9, 38.5, 38.6, 45.1, 308.2, 308.3, 323.6)
# The minimum, lgamma's zeros below 0, and where the results overflow or, beside a pole, turn subnormal.
_GAMMA_CASES = (1.4616, 2.457, 2.7477, 3.1436, 3.9553, 9.2, 12.0, 35.04, 35.99, 38.5, 41.0, 171.6, 171.7, 177.5)
# Where x * sigmoid(x) turns subnormal and reaches zero, later than e**x does.
_SILU_LIMITS = (1.2785, 12.2, 20.3, 91.9, 108.7, 715.0, 751.8)
# Where x**3 overflows in half, float and double, and where the result reaches zero.
_GELU_TANH_CASES = (0.7525, 2.7, 40.3, 7e12, 5.7e102, 5.2, 10.8, 21.6)
# Quotients that are ties, or too large to be held exactly.
_QUOTIENT_CASES = (0.1, 2.5, 5.0, 7.0, 1e4, 1e10, 1e22)
# Beside 3, an exact result; then where a square overflows or underflows in half, float and double.
_HYPOT_CASES = (4.0, 300.0, 1e-4, 2e19, 1e-23, 2e154, 1e-163)

_ONES = (-1.0, 1.0)
_GAMMA_MINIMUM = (1.4616321449683623,)
# Its limit is that of HYPOT.
_MAGNITUDE = OnComplex(np.abs, 4.0, gives_real=True)
_RELATIONS = {
    "f": "",
    "o": "gle",
    "u": "u",
    "ue": "ue",
    "ul": "ul",
    "ule": "ule",
    "ug": "ug",
    "uge": "uge",
    "t": "ugle",
}


def _choosing(function: Function) -> Exactly:
    return Exactly(function, MONOTONIC, either_zero=limits.at_both_zeros, passes_argument=True)


def _comparison(name: str, types: str, aliases: str, function: Function, commutes: bool = False) -> Operation:
    exact = Exactly(function, AT_ZERO), InRange(function)
    return Operation(name, 2, types, aliases, *exact, commutes=commutes, gives_bool=True, siblings="comparison")


def _scaled(name: str, types: str, aliases: str, *formulas: str) -> Operation:
    return Operation(name, 4 if "t" in formulas[0] else 3, types, aliases, formulas=formulas)


# In the order in which PopLibs runs them.
POPLIBS_OPERATIONS = (
    Operation("ABSOLUTE", 1, f"{_FLOATS} int longlong", "abs fabs", Exactly(np.fabs, AT_ZERO, passes_argument=True),
              Wrapping(integers.magnitude, abs), _MAGNITUDE),
    Operation("ASIN", 1, _FLOATS, "arcsin tri.asin tri.a", Within(np.arcsin, _ONES, "asin", Limit(2, 4)),
              hard_inputs=(0.7071, 0.975)),
    Operation("BITWISE_NOT", 1, _BITS, "invert bitwise_invert", on_integers=InRange(widely(np.invert))),
    Operation("CBRT", 1, _FLOATS, "rt.cb rt.cbrt", Within(np.cbrt, AT_ZERO, "cbrt", Limit(2, 2)),
              hard_inputs=(8.0, 27.0)),
    Operation("CEIL", 1, _FLOATS, "round.c round.ceil", Exactly(np.ceil, AT_ZERO), siblings="rounding"),
    Operation("COS", 1, _FLOATS, "tri.cos",
              Within(np.cos, AT_ZERO, "cos", Limit(2, 4), more_extrema=limits.cos_extrema), hard_inputs=_ANGLES),
    Operation("COUNT_LEADING_ZEROS", 1, "int uint", "clz",
              on_integers=InRange(lambda x: (each_bit(x) == 0).sum(axis=1))),
    Operation("ERF", 1, _FLOATS, "er.f er.erf",
              Within(lambda x: special().erf(x), AT_ZERO, "erf", limits.ERF, is_loose=True), hard_inputs=_SATURATION),
    Operation("EXPONENT", 1, _FLOATS, "exp exp.exp", Within(np.exp, MONOTONIC, "exp", Limit(2, 3), grows=True),
              hard_inputs=_EXP_LIMITS, siblings="exp"),
    Operation("EXPONENT_MINUS_ONE", 1, _FLOATS, "expm1", Within(np.expm1, AT_ZERO, "expm1", Limit(2, 3), grows=True),
              hard_inputs=_EXP_LIMITS),
    Operation("FLOOR", 1, _FLOATS, "round.f round.floor", Exactly(np.floor, AT_ZERO), siblings="rounding"),
    Operation("GELU_ERF", 1, _FLOATS, "gelu",
              Within(floats.gelu, (-0.7517915246935645,), floats.precise_gelu, Limit(2, 2),
                     allowance=limits.gelu_allowance, overflow=limits.gate_overflow, either_zero=limits.everywhere,
                     is_loose=True),
              hard_inputs=_SATURATION, siblings="gelu"),
    Operation("INVERSE", 1, _FLOATS, "inv recip reciprocal",
              Rounded(lambda x: 1 / x, AT_ZERO, lambda x: 1 / x,
                      lambda result, x: floats.is_exact_quotient(result, 1, x))),
    Operation("IS_FINITE", 1, _FLOATS, "isfinite", Exactly(lambda x: np.abs(x) < np.inf, AT_ZERO), gives_bool=True),
    Operation("IS_INF", 1, _FLOATS, "isinf", Exactly(lambda x: np.abs(x) == np.inf, AT_ZERO), gives_bool=True),
    Operation("IS_NAN", 1, _FLOATS, "isnan", Exactly(lambda x: x != x, AT_ZERO), gives_bool=True),
    Operation("LOGARITHM", 1, _FLOATS, "log ln exp.log", Within(np.log, AT_ZERO, "log", Limit(2, 3)),
              hard_inputs=(math.e, 0.7071, 1.4142), siblings="log"),
    Operation("LOGARITHM_ONE_PLUS", 1, _FLOATS, "log1p", Within(np.log1p, _ONES, "log1p", Limit(2, 2)),
              hard_inputs=(0.2929, 0.4142)),
    Operation("LOGICAL_NOT", 1, "bool", "not", on_integers=InRange(lambda x: x == 0)),
    Operation("NEGATE", 1, f"{_FLOATS} int longlong", "neg negative minus",
              Exactly(neg, MONOTONIC, passes_argument=True), Wrapping(widely(lambda x: ~x + 1), neg)),
    Operation("NEARBY_INT", 1, _FLOATS, "rint nearbyint roundeven round_even np.round numpy.round torch.round",
              Exactly(np.rint, AT_ZERO, rounds_to_integer=True), siblings="rounding"),
    Operation("POPCOUNT", 1, "int uint", "bitwise_count", on_integers=InRange(lambda x: (each_bit(x) & 1).sum(axis=1))),
    Operation("RELU", 1, _FLOATS,
              on_floats=Exactly(lambda x: np.where(x > 0, x, 0.0), AT_ZERO, either_zero=limits.at_negative_zero,
                                passes_argument=True)),
    Operation("SIGNUM", 1, f"{_FLOATS} int", "sign sgn",
              Exactly(floats.signum, AT_ZERO, either_zero=limits.at_negative_zero), InRange(integers.signum),
              siblings="sign"),
    Operation("SIN", 1, _FLOATS, "tri.sin",
              Within(np.sin, AT_ZERO, "sin", Limit(2, 4), more_extrema=limits.sin_extrema), hard_inputs=_ANGLES),
    Operation("TAN", 1, _FLOATS, "tri.tan",
              Within(np.tan, AT_ZERO, "tan", Limit(2.5, 5), more_extrema=limits.tan_extrema), hard_inputs=_ANGLES),
    Operation("TANH", 1, _FLOATS, "tri.tanh", Within(np.tanh, MONOTONIC, "tanh", limits.TANH),
              hard_inputs=_SATURATION + _EXP_LIMITS),
    Operation("ROUND", 1, _FLOATS, "round.r round.round",
              Exactly(floats.round_half_away, AT_ZERO, rounds_to_integer=True), siblings="rounding"),
    Operation("SQRT", 1, f"{_FLOATS} int", "rt.sq rt.sqrt",
              Rounded(np.sqrt, AT_ZERO, "sqrt", lambda root, x: floats.is_exact_quotient(root, x, root)),
              InRange(integers.root), integers="non-negative", hard_inputs=(4095**2, 46340**2 - 1)),
    Operation("SQUARE", 1, f"{_FLOATS} int uint", "sqr",
              Rounded(np.square, AT_ZERO, lambda x: x * x, lambda _, x: floats.is_exact_product(x, x)),
              Wrapping(widely(np.square), lambda x: x * x)),
    Operation("SIGMOID", 1, _FLOATS, "logistic expit slf",
              Within(floats.sigmoid, AT_ZERO, lambda x: 1 / (1 + mp().exp(-x)), limits.SIGMOID,
                     allowance=limits.sigmoid_allowance),
              hard_inputs=_SATURATION + _EXP_LIMITS),
    Operation("RSQRT", 1, _FLOATS, "rrt",
              Within(lambda x: 1 / np.sqrt(x), AT_ZERO, lambda x: 1 / mp().sqrt(x), Limit(1, 2))),
    Operation("TRUNC", 1, _FLOATS, "round.t round.trunc", Exactly(np.trunc, AT_ZERO), siblings="rounding"),
    Operation("ADD", 2, _NUMBERS, "arith.add", Rounded(add, MONOTONIC, add, floats.is_exact_sum),
              Wrapping(widely(add), add), OnComplex(add, None), commutes=True),
    Operation("ATAN2", 2, _FLOATS, "arctan2", Within(np.arctan2, AT_ZERO, "atan2", Limit(2, 6))),
    Operation("BITWISE_AND", 2, _BITS, "and", on_integers=InRange(widely(np.bitwise_and)), commutes=True),
    Operation("BITWISE_OR", 2, _BITS, "or", on_integers=InRange(widely(np.bitwise_or)), commutes=True),
    Operation("BITWISE_XOR", 2, _BITS, "xor", on_integers=InRange(widely(np.bitwise_xor)), commutes=True),
    Operation("BITWISE_XNOR", 2, _BITS, "xnor", on_integers=InRange(widely(lambda x, y: x ^ ~y)), commutes=True),
    Operation("DIVIDE", 2, _NUMBERS, "div true_divide arith.div",
              Rounded(truediv, AT_ZERO, truediv, floats.is_exact_quotient), InRange(integers.quotient),
              integers="divisor"),
    _comparison("EQUAL", f"{_ORDERED} short ushort", "eq cmp.e e", np.equal, commutes=True),
    _comparison("GREATER_THAN_EQUAL", _ORDERED, "ge greater_equal cmp.ge", np.greater_equal),
    _comparison("GREATER_THAN", _ORDERED, "gt greater cmp.g g", np.greater),
    Operation("INV_STD_DEV_TO_VARIANCE", 2, _FLOATS,
              on_floats=Within(lambda x, y: 1 / (x * x) - y, AT_ZERO, lambda x, y: 1 / (x * x) - y, Limit(1, 1),
                               allowance=limits.variance_allowance, overflow=limits.variance_overflow,
                               either_zero=limits.everywhere, is_loose=True,
                               cancels=lambda result, x, y: np.abs(result) < np.abs(y) * 2.0**-10)),
    _comparison("LESS_THAN_EQUAL", _ORDERED, "le less_equal cmp.le", np.less_equal),
    Operation("LOGICAL_AND", 2, "bool", on_integers=InRange(np.logical_and), commutes=True, short_circuits_at=False),
    Operation("LOGICAL_OR", 2, "bool", on_integers=InRange(np.logical_or), commutes=True, short_circuits_at=True),
    _comparison("LESS_THAN", _ORDERED, "lt less cmp.l l", np.less),
    Operation("MAXIMUM", 2, _NUMBERS, "max fmax extrema.fmax", _choosing(floats.ignoring_nan(np.maximum)),
              InRange(np.maximum, is_monotonic=True), commutes=True, siblings="maximum"),
    Operation("MINIMUM", 2, _NUMBERS, "min fmin extrema.fmin", _choosing(floats.ignoring_nan(np.minimum)),
              InRange(np.minimum, is_monotonic=True), commutes=True, siblings="minimum"),
    Operation("MULTIPLY", 2, _NUMBERS, "mul arith.mul",
              Rounded(mul, AT_ZERO, mul, lambda _, x, y: floats.is_exact_product(x, y)), Wrapping(widely(mul), mul),
              OnComplex(mul, limits.COMPLEX_PRODUCT), commutes=True),
    _comparison("NOT_EQUAL", f"{_ORDERED} short ushort", "ne une cmp.une", np.not_equal, commutes=True),
    Operation("POWER", 2, f"{_FLOATS} int", "pow",
              Within(floats.power, _ONES, lambda x, y: x**y, Limit(4, 16), more_extrema=limits.power_extrema,
                     grows=True),
              Wrapping(integers.power, lambda x, y: np.where(y < 0, 0, x ** np.clip(y, 0, 128))), integers="exponent"),
    Operation("REMAINDER", 2, _NUMBERS, "rem fmod arith.rem",
              Exactly(np.fmod, AT_ZERO, more_extrema=limits.remainder_extrema), InRange(integers.remainder),
              integers="divisor", siblings="remainder"),
    Operation("SHIFT_LEFT", 2, _WORDS, "shl left_shift",
              on_integers=Wrapping(widely(np.left_shift), lambda x, y: x << np.clip(y, 0, 64)), integers="shift count"),
    Operation("SHIFT_RIGHT", 2, _WORDS, "shr",
              on_integers=InRange(lambda x, y: integers.own_bits(x) >> integers.wide(y)), integers="shift count",
              siblings="shift"),
    Operation("SHIFT_RIGHT_SIGN_EXTEND", 2, "int longlong", "sar",
              on_integers=InRange(integers.shift_right_keeping_sign, needs_sign=True), integers="shift count",
              siblings="shift"),
    Operation("SUBTRACT", 2, _NUMBERS, "sub arith.sub",
              Rounded(sub, MONOTONIC, sub, lambda result, x, y: floats.is_exact_sum(result, x, -y)),
              Wrapping(widely(sub), sub), OnComplex(sub, None)),
    Operation("VARIANCE_TO_INV_STD_DEV", 2, _FLOATS,
              on_floats=Within(lambda x, y: 1 / np.sqrt(x + y), AT_ZERO, lambda x, y: 1 / mp().sqrt(x + y), Limit(2, 3),
                               turns_at_opposites=True, overflow=limits.inv_std_dev_overflow)),
)  # fmt: skip
_FIRST_RELEASE = (
    Operation("ACOS", 1, _FLOATS, "arccos tri.acos", Within(np.arccos, _ONES, "acos", Limit(2, 4)),
              hard_inputs=(0.7071, 0.975)),
    Operation("ACOSH", 1, _FLOATS, "arccosh tri.acosh", Within(np.arccosh, _ONES, "acosh", Limit(2, 4)),
              hard_inputs=(1.125, 2.0**28)),
    Operation("ASINH", 1, _FLOATS, "arcsinh tri.asinh", Within(np.arcsinh, AT_ZERO, "asinh", Limit(2, 4)),
              hard_inputs=(2.0**-28, 2.0**28)),
    Operation("ATAN", 1, _FLOATS, "arctan tri.atan", Within(np.arctan, AT_ZERO, "atan", Limit(2, 5)),
              hard_inputs=(0.4142, 0.4375, 2.4142)),
    Operation("ATANH", 1, _FLOATS, "arctanh tri.atanh", Within(np.arctanh, _ONES, "atanh", Limit(2, 5)),
              hard_inputs=(0.17, 0.999)),
    Operation("COSH", 1, _FLOATS, "tri.cosh", Within(np.cosh, AT_ZERO, "cosh", Limit(2, 4), grows=True),
              hard_inputs=_HYPERBOLIC_LIMITS),
    Operation("ERFC", 1, _FLOATS, "er.fc er.erfc",
              Within(lambda x: special().erfc(x), AT_ZERO, floats.precise_erfc, Limit(4, 16), is_loose=True),
              hard_inputs=(*_SATURATION, 3.9, 9.2, 10.05, 26.5, 27.2)),
    Operation("EXPONENT2", 1, _FLOATS, "exp2 exp.exp2 exp.bin",
              Within(np.exp2, AT_ZERO, "exp2", Limit(2, 3), grows=True), hard_inputs=_BINARY_LIMITS, siblings="exp"),
    Operation("EXPONENT10", 1, _FLOATS, "exp10 exp.exp10 exp.dec",
              Within(lambda x: np.power(10.0, x), AT_ZERO, "exp10", Limit(2, 3), grows=True),
              hard_inputs=_DECIMAL_LIMITS, siblings="exp"),
    # OpenCL has no limit for LGAMMA: it gets that of TGAMMA, and an allowance below zero.
    Operation("LGAMMA", 1, _FLOATS, "gammaln gamma.l gamma.lgamma",
              Within(lambda x: np.where(np.isinf(x), np.inf, special().gammaln(x)), _GAMMA_MINIMUM,
                     lambda x: mp().lgamma(x)[0], limits.GAMMA, more_extrema=limits.gamma_extrema,
                     allowance=limits.lgamma_allowance, grows=True, is_loose=True,
                     cancels=lambda result, x: np.abs(result) < 2.0**-10),
              hard_inputs=_GAMMA_CASES, siblings="gamma"),
    Operation("LOGARITHM2", 1, _FLOATS, "log2 exp.log2", Within(np.log2, AT_ZERO, "log2", Limit(2, 3)),
              hard_inputs=(0.7071, 1.4142, 8.0), siblings="log"),
    Operation("LOGARITHM10", 1, _FLOATS, "log10 exp.log10", Within(np.log10, AT_ZERO, "log10", Limit(2, 3)),
              hard_inputs=(0.7071, 1.4142, 10.0, 1000.0), siblings="log"),
    Operation("SINH", 1, _FLOATS, "tri.sinh tri.h", Within(np.sinh, AT_ZERO, "sinh", Limit(2, 4), grows=True),
              hard_inputs=_HYPERBOLIC_LIMITS),
    Operation("TGAMMA", 1, _FLOATS, "gamma gamma.t gamma.tgamma",
              Within(lambda x: special().gamma(x), _GAMMA_MINIMUM, "gamma", limits.GAMMA,
                     more_extrema=limits.gamma_extrema, grows=True, is_loose=True),
              hard_inputs=_GAMMA_CASES, siblings="gamma"),
    Operation("IEEE754MAX", 2, _FLOATS, "fmaximum extrema.ieee754max",
              Exactly(floats.with_nan(np.maximum), AT_ZERO, passes_argument=True), siblings="maximum"),
    Operation("IEEE754MIN", 2, _FLOATS, "fminimum extrema.ieee754min",
              Exactly(floats.with_nan(np.minimum), AT_ZERO, passes_argument=True), siblings="minimum"),
    # The comparisons that PopLibs lacks. Bare `ne` is NOT_EQUAL, which unlike CMP_NE holds for a NaN.
    _comparison("CMP_NE", _FLOATS, "cmp.ne", floats.comparison("gl")),
    *(
        _comparison(f"CMP_{name.upper()}", _FLOATS, f"cmp.{name} {name}", floats.comparison(relations))
        for name, relations in _RELATIONS.items()
    ),
    # select(x, y, condition) gives x where the condition holds; clamp(x, low, high) applies the lower bound first.
    Operation("SELECT", 3, f"{_FLOATS} int uint bool", on_floats=Exactly(integers.select, MONOTONIC),
              on_integers=InRange(integers.select, is_monotonic=True), has_condition=True),
    Operation("CLAMP", 3, f"{_FLOATS} int", "clip", _choosing(integers.clamp),
              InRange(integers.clamp, is_monotonic=True), has_bounds=True),
)  # fmt: skip
_SECOND_RELEASE = (
    Operation("GELU_TANH", 1, _FLOATS, "tanh_gelu gelu_approx gelu_new",
              Within(floats.gelu_tanh, (-0.7524614220710163,), floats.precise_gelu_tanh, Limit(2, 2),
                     allowance=limits.gelu_tanh_allowance, overflow=limits.gate_overflow, either_zero=limits.everywhere,
                     is_loose=True),
              hard_inputs=_SATURATION + _GELU_TANH_CASES, siblings="gelu"),
    Operation("SIGNUM_NAN", 1, f"{_FLOATS} int", "sign_nan np.sign numpy.sign",
              Exactly(lambda x: np.where(np.isnan(x), np.abs(x), floats.signum(x)), AT_ZERO,
                      either_zero=limits.at_negative_zero),
              InRange(integers.signum), siblings="sign"),
    Operation("SILU", 1, _FLOATS, "swish",
              Within(floats.silu, (-1.2784645427610738,), floats.precise_silu, Limit(7, 9),
                     allowance=limits.silu_allowance, overflow=limits.gate_overflow, either_zero=limits.everywhere),
              hard_inputs=_SATURATION + _EXP_LIMITS + _SILU_LIMITS, siblings="gelu"),
    Operation("SOFTPLUS", 1, _FLOATS, "log1pexp",
              Within(floats.softplus, AT_ZERO, floats.precise_softplus, Limit(9, 11)),
              hard_inputs=(*_SATURATION, *_EXP_LIMITS, 13.0, 15.0, 30.0, 37.0)),
    Operation("COPYSIGN", 2, _FLOATS, "copy_sign",
              Exactly(lambda x, y: np.where(np.signbit(y), -np.abs(x), np.abs(x)), AT_ZERO, passes_argument=True,
                      reads_sign_of_nan=True)),
    Operation("FDIM", 2, _FLOATS, "positive_difference",
              Rounded(lambda x, y: np.where(x <= y, 0.0, x - y), AT_ZERO,
                      lambda x, y: mp().mpfr(0) if x <= y else x - y,
                      lambda result, x, y: (x <= y) | floats.is_exact_sum(result, x, -y))),
    Operation("FLOORED_REMAINDER", 2, _NUMBERS,
              "mod floor_mod floormod np.mod numpy.mod np.remainder numpy.remainder torch.remainder",
              Rounded(floats.floored_remainder, AT_ZERO, floats.precise_floored_remainder,
                      floats.is_exact_floored_remainder, more_extrema=limits.floored_remainder_extrema,
                      either_zero=limits.everywhere),
              InRange(integers.floored_remainder), integers="divisor", hard_inputs=_QUOTIENT_CASES,
              siblings="remainder"),
    Operation("HYPOT", 2, _FLOATS, on_floats=Within(floats.hypot, AT_ZERO, "hypot", Limit(2, 4), grows=True),
              hard_inputs=_HYPOT_CASES),
    Operation("IEEE_REMAINDER", 2, _FLOATS, "ieee_rem ieee754rem remainder_ieee drem",
              Exactly(floats.ieee_remainder, AT_ZERO, more_extrema=limits.ieee_remainder_extrema),
              hard_inputs=_QUOTIENT_CASES, siblings="remainder"),
    Operation("MAXIMUM_NAN", 2, _NUMBERS, "max_nan np.maximum numpy.maximum torch.maximum",
              _choosing(floats.with_nan(np.maximum)), InRange(np.maximum, is_monotonic=True), siblings="maximum"),
    Operation("MINIMUM_NAN", 2, _NUMBERS, "min_nan np.minimum numpy.minimum torch.minimum",
              _choosing(floats.with_nan(np.minimum)), InRange(np.minimum, is_monotonic=True), siblings="minimum"),
    Operation("NEXTAFTER", 2, _FLOATS, "next_after", Exactly(floats.next_after, AT_ZERO, takes_format=True)),
)  # fmt: skip
# What PopLibs lacks. New rows go in a new release, so that no prefix of a name changes its meaning.
RELEASES: list[tuple[Operation, ...]] = [_FIRST_RELEASE, _SECOND_RELEASE]

CAST_OPERATION = Operation("CAST", 1, "", "", Exactly(lambda x: x, AT_ZERO), InRange(lambda x: x))
# In an expression, each of these stands for its first formula.
SCALED_OPERATIONS = (
    _scaled("SCALED_ADD", f"{_FLOATS} int uint", "scaledadd axpy a+=b*b", "a + s * b"),
    _scaled("SCALED_SUBTRACT", f"{_FLOATS} int uint", "scaledsubtract scaled_sub a-=b*b", "a - s * b"),
    _scaled("AX_PLUS_BY", _FLOATS, "axplusby axpby a=a*a+b*b", "s * a + t * b"),
    _scaled("AX_MINUS_BY", _FLOATS, "axminusby axmby a=a*a-b*b", "s * a - t * b"),
    _scaled("X_MINUS_AX_PLUS_BY", "half", "xminusaxplusby a-=a*a-b*b", "a - s * a + t * b", "t * b - s * a + a"),
    Operation("FILL", 1, f"quarter {_ORDERED} char schar uchar", formulas=("s",)),
)
# Only a C or C++ kernel can have these.
COMPLEX_OPERATIONS = (
    Operation("CONJUGATE", 1, "complex64 complex128", "conj", on_complex=OnComplex(np.conjugate, None)),
    Operation("MAGNITUDE", 1, "complex64 complex128", "mag cabs", on_complex=_MAGNITUDE),
)
