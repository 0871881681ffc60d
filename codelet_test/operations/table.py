"""The table of operations. What each computes is in `reference/` and, separately, in `codelets/`."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from codelet_test.errors import UsageError, unknown_name
from codelet_test.numerics.formats import Format
from codelet_test.operations.operation import Operation
from codelet_test.operations.spellings import POPLIBS_NAMES, with_camel_case
from codelet_test.operations.spellings import spelling_of as spelling_of

_FLOATS = "half float"
_WORDS = "int uint longlong ulonglong"
_NUMBERS = f"{_FLOATS} {_WORDS}"
_BITS = f"{_WORDS} short ushort"
_ORDERED = f"{_NUMBERS} bool"

_TURNS = (*(k * math.pi / 4 for k in (1, 2, 3, 4, 6, 8, 200, 20_000)), 11.0, 22.0, 355.0, 1e5, 1e10, 1e22)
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

CAST = Operation("CAST", 1, "")
FILL = Operation("FILL", 1, f"quarter {_ORDERED} char schar uchar", formulas=("s",))

# In the order in which PopLibs runs them.
POPLIBS_OPERATIONS = (
    Operation("ABSOLUTE", 1, f"{_FLOATS} int longlong", "abs fabs"),
    Operation("ASIN", 1, _FLOATS, "arcsin tri.asin tri.a", hard_inputs=(0.7071, 0.975)),
    Operation("BITWISE_NOT", 1, _BITS, "invert bitwise_invert"),
    Operation("CBRT", 1, _FLOATS, "rt.cb rt.cbrt", hard_inputs=(8.0, 27.0)),
    Operation("CEIL", 1, _FLOATS, "round.c round.ceil", siblings="rounding"),
    Operation("COS", 1, _FLOATS, "tri.cos", hard_inputs=_TURNS),
    Operation("COUNT_LEADING_ZEROS", 1, "int uint", "clz"),
    Operation("ERF", 1, _FLOATS, "er.f er.erf", hard_inputs=_SATURATION),
    Operation("EXPONENT", 1, _FLOATS, "exp exp.exp", hard_inputs=_EXP_LIMITS, siblings="exp"),
    Operation("EXPONENT_MINUS_ONE", 1, _FLOATS, "expm1", hard_inputs=_EXP_LIMITS),
    Operation("FLOOR", 1, _FLOATS, "round.f round.floor", siblings="rounding"),
    Operation("GELU_ERF", 1, _FLOATS, "gelu", hard_inputs=_SATURATION, siblings="gelu"),
    Operation("INVERSE", 1, _FLOATS, "inv recip reciprocal"),
    Operation("IS_FINITE", 1, _FLOATS, "isfinite", gives_bool=True),
    Operation("IS_INF", 1, _FLOATS, "isinf", gives_bool=True),
    Operation("IS_NAN", 1, _FLOATS, "isnan", gives_bool=True),
    Operation("LOGARITHM", 1, _FLOATS, "log ln exp.log", hard_inputs=(math.e, 0.7071, 1.4142), siblings="log"),
    Operation("LOGARITHM_ONE_PLUS", 1, _FLOATS, "log1p", hard_inputs=(0.2929, 0.4142)),
    Operation("LOGICAL_NOT", 1, "bool", "not"),
    Operation("NEGATE", 1, f"{_FLOATS} int longlong", "neg negative minus"),
    Operation(
        "NEARBY_INT",
        1,
        _FLOATS,
        "rint nearbyint roundeven round_even np.round numpy.round torch.round",
        siblings="rounding",
    ),
    Operation("POPCOUNT", 1, "int uint", "bitwise_count"),
    Operation("RELU", 1, _FLOATS),
    Operation("SIGNUM", 1, f"{_FLOATS} int", "sign sgn", siblings="sign"),
    Operation("SIN", 1, _FLOATS, "tri.sin", hard_inputs=_TURNS),
    Operation("TAN", 1, _FLOATS, "tri.tan", hard_inputs=_TURNS),
    Operation("TANH", 1, _FLOATS, "tri.tanh", hard_inputs=_SATURATION + _EXP_LIMITS),
    Operation("ROUND", 1, _FLOATS, "round.r round.round", siblings="rounding"),
    Operation(
        "SQRT", 1, f"{_FLOATS} int", "rt.sq rt.sqrt", integers="non-negative", hard_inputs=(4095**2, 46340**2 - 1)
    ),
    Operation("SQUARE", 1, f"{_FLOATS} int uint", "sqr"),
    Operation("SIGMOID", 1, _FLOATS, "logistic expit slf", hard_inputs=_SATURATION + _EXP_LIMITS),
    Operation("RSQRT", 1, _FLOATS, "rrt"),
    Operation("TRUNC", 1, _FLOATS, "round.t round.trunc", siblings="rounding"),
    Operation("ADD", 2, _NUMBERS, "arith.add"),
    Operation("ATAN2", 2, _FLOATS, "arctan2"),
    Operation("BITWISE_AND", 2, _BITS, "and"),
    Operation("BITWISE_OR", 2, _BITS, "or"),
    Operation("BITWISE_XOR", 2, _BITS, "xor"),
    Operation("BITWISE_XNOR", 2, _BITS, "xnor"),
    Operation("DIVIDE", 2, _NUMBERS, "div true_divide arith.div", integers="divisor"),
    Operation("EQUAL", 2, f"{_ORDERED} short ushort", "eq cmp.e e", gives_bool=True, siblings="comparison"),
    Operation("GREATER_THAN_EQUAL", 2, _ORDERED, "ge greater_equal cmp.ge", gives_bool=True, siblings="comparison"),
    Operation("GREATER_THAN", 2, _ORDERED, "gt greater cmp.g g", gives_bool=True, siblings="comparison"),
    Operation("INV_STD_DEV_TO_VARIANCE", 2, _FLOATS),
    Operation("LESS_THAN_EQUAL", 2, _ORDERED, "le less_equal cmp.le", gives_bool=True, siblings="comparison"),
    Operation("LOGICAL_AND", 2, "bool"),
    Operation("LOGICAL_OR", 2, "bool"),
    Operation("LESS_THAN", 2, _ORDERED, "lt less cmp.l l", gives_bool=True, siblings="comparison"),
    Operation("MAXIMUM", 2, _NUMBERS, "max fmax extrema.fmax", siblings="maximum"),
    Operation("MINIMUM", 2, _NUMBERS, "min fmin extrema.fmin", siblings="minimum"),
    Operation("MULTIPLY", 2, _NUMBERS, "mul arith.mul"),
    Operation("NOT_EQUAL", 2, f"{_ORDERED} short ushort", "ne une cmp.une", gives_bool=True, siblings="comparison"),
    Operation("POWER", 2, f"{_FLOATS} int", "pow", integers="exponent"),
    Operation("REMAINDER", 2, _NUMBERS, "rem fmod arith.rem", integers="divisor", siblings="remainder"),
    Operation("SHIFT_LEFT", 2, _WORDS, "shl left_shift", integers="shift count"),
    Operation("SHIFT_RIGHT", 2, _WORDS, "shr", integers="shift count", siblings="shift"),
    Operation("SHIFT_RIGHT_SIGN_EXTEND", 2, "int longlong", "sar", integers="shift count", siblings="shift"),
    Operation("SUBTRACT", 2, _NUMBERS, "sub arith.sub"),
    Operation("VARIANCE_TO_INV_STD_DEV", 2, _FLOATS),
)
_SECOND_RELEASE = (
    Operation(
        "GELU_TANH",
        1,
        _FLOATS,
        "tanh_gelu gelu_approx gelu_new",
        hard_inputs=_SATURATION + _GELU_TANH_CASES,
        siblings="gelu",
    ),
    Operation("SIGNUM_NAN", 1, f"{_FLOATS} int", "sign_nan np.sign numpy.sign", siblings="sign"),
    Operation("SILU", 1, _FLOATS, "swish", hard_inputs=_SATURATION + _EXP_LIMITS + _SILU_LIMITS, siblings="gelu"),
    Operation("SOFTPLUS", 1, _FLOATS, "log1pexp", hard_inputs=(*_SATURATION, *_EXP_LIMITS, 13.0, 15.0, 30.0, 37.0)),
    Operation("COPYSIGN", 2, _FLOATS, "copy_sign"),
    Operation("FDIM", 2, _FLOATS, "positive_difference"),
    Operation(
        "FLOORED_REMAINDER",
        2,
        _NUMBERS,
        "mod floor_mod floormod np.mod numpy.mod np.remainder numpy.remainder torch.remainder",
        integers="divisor",
        hard_inputs=_QUOTIENT_CASES,
        siblings="remainder",
    ),
    Operation("HYPOT", 2, _FLOATS, hard_inputs=_HYPOT_CASES),
    Operation(
        "IEEE_REMAINDER",
        2,
        _FLOATS,
        "ieee_rem ieee754rem remainder_ieee drem",
        hard_inputs=_QUOTIENT_CASES,
        siblings="remainder",
    ),
    Operation("MAXIMUM_NAN", 2, _NUMBERS, "max_nan np.maximum numpy.maximum torch.maximum", siblings="maximum"),
    Operation("MINIMUM_NAN", 2, _NUMBERS, "min_nan np.minimum numpy.minimum torch.minimum", siblings="minimum"),
    Operation("NEXTAFTER", 2, _FLOATS, "next_after"),
)
FURTHER_OPERATIONS = (
    Operation("ACOS", 1, _FLOATS, "arccos tri.acos", hard_inputs=(0.7071, 0.975)),
    Operation("ACOSH", 1, _FLOATS, "arccosh tri.acosh", hard_inputs=(1.125, 2.0**28)),
    Operation("ASINH", 1, _FLOATS, "arcsinh tri.asinh", hard_inputs=(2.0**-28, 2.0**28)),
    Operation("ATAN", 1, _FLOATS, "arctan tri.atan", hard_inputs=(0.4142, 0.4375, 2.4142)),
    Operation("ATANH", 1, _FLOATS, "arctanh tri.atanh", hard_inputs=(0.17, 0.999)),
    Operation("COSH", 1, _FLOATS, "tri.cosh", hard_inputs=_HYPERBOLIC_LIMITS),
    Operation("ERFC", 1, _FLOATS, "er.fc er.erfc", hard_inputs=(*_SATURATION, 3.9, 9.2, 10.05, 26.5, 27.2)),
    Operation("EXPONENT2", 1, _FLOATS, "exp2 exp.exp2 exp.bin", hard_inputs=_BINARY_LIMITS, siblings="exp"),
    Operation("EXPONENT10", 1, _FLOATS, "exp10 exp.exp10 exp.dec", hard_inputs=_DECIMAL_LIMITS, siblings="exp"),
    Operation("LGAMMA", 1, _FLOATS, "gammaln gamma.l gamma.lgamma", hard_inputs=_GAMMA_CASES, siblings="gamma"),
    Operation("LOGARITHM2", 1, _FLOATS, "log2 exp.log2", hard_inputs=(0.7071, 1.4142, 8.0), siblings="log"),
    Operation("LOGARITHM10", 1, _FLOATS, "log10 exp.log10", hard_inputs=(0.7071, 1.4142, 10.0, 1000.0), siblings="log"),
    Operation("SINH", 1, _FLOATS, "tri.sinh tri.h", hard_inputs=_HYPERBOLIC_LIMITS),
    Operation("TGAMMA", 1, _FLOATS, "gamma gamma.t gamma.tgamma", hard_inputs=_GAMMA_CASES, siblings="gamma"),
    Operation("IEEE754MAX", 2, _FLOATS, "fmaximum extrema.ieee754max", siblings="maximum"),
    Operation("IEEE754MIN", 2, _FLOATS, "fminimum extrema.ieee754min", siblings="minimum"),
    # The comparisons that PopLibs lacks. Bare `ne` is NOT_EQUAL, which unlike CMP_NE holds for a NaN.
    Operation("CMP_NE", 2, _FLOATS, "cmp.ne", gives_bool=True, siblings="comparison"),
    *(
        Operation(f"CMP_{name.upper()}", 2, _FLOATS, f"cmp.{name} {name}", gives_bool=True, siblings="comparison")
        for name in ("f", "o", "u", "ue", "ul", "ule", "ug", "uge", "t")
    ),
    # select(x, y, condition) gives x where the condition holds; clamp(x, low, high) applies the lower bound first.
    Operation("SELECT", 3, f"{_FLOATS} int uint bool"),
    Operation("CLAMP", 3, f"{_FLOATS} int", "clip"),
    *(replace(operation, release=2) for operation in _SECOND_RELEASE),
)
FURTHER_OPERATIONS = tuple(replace(operation, is_poplibs=False) for operation in FURTHER_OPERATIONS)
OPERATIONS = {operation.name: operation for operation in (*POPLIBS_OPERATIONS, *FURTHER_OPERATIONS, CAST)}


def _scaled(name: str, types: str, aliases: str, *formulas: str) -> Operation:
    return Operation(name, 3 + ("t" in formulas[0]), types, aliases, formulas=formulas)


# No expression or tensor program has these as a step, so they are kept apart.
SCALED_OPERATIONS = (
    _scaled("SCALED_ADD", f"{_FLOATS} int uint", "scaledadd axpy a+=b*b", "a + s * b"),
    _scaled("SCALED_SUBTRACT", f"{_FLOATS} int uint", "scaledsubtract scaled_sub a-=b*b", "a - s * b"),
    _scaled("AX_PLUS_BY", _FLOATS, "axplusby axpby a=a*a+b*b", "s * a + t * b"),
    _scaled("AX_MINUS_BY", _FLOATS, "axminusby axmby a=a*a-b*b", "s * a - t * b"),
    _scaled("X_MINUS_AX_PLUS_BY", "half", "xminusaxplusby a-=a*a-b*b", "a - s * a + t * b", "t * b - s * a + a"),
    FILL,
)
# Nor these, which only a C or C++ kernel can have.
COMPLEX_OPERATIONS = (
    Operation("CONJUGATE", 1, "complex64 complex128", "conj"),
    Operation("MAGNITUDE", 1, "complex64 complex128", "mag cabs"),
)
FOR_COMPLEX = ("ADD", "SUBTRACT", "MULTIPLY", "CONJUGATE", "MAGNITUDE", "ABSOLUTE")
ALL_OPERATIONS = (*OPERATIONS.values(), *SCALED_OPERATIONS, *COMPLEX_OPERATIONS)

# Names for the casts from one kind of type to another.
_KINDS = {"s": "signed", "u": "unsigned", "f": "float"}
CONVERSIONS = {
    f"{prefix}{name}": (_KINDS[name[0]], _KINDS[name[2]])
    for name in ("s2f", "u2f", "f2s", "f2u", "f2f")
    for prefix in ("", "conv.")
}

_SPELLINGS = {
    spelling: operation
    for operation in ALL_OPERATIONS
    for spelling in (operation.name.lower(), *operation.aliases.split())
} | dict.fromkeys(CONVERSIONS, CAST)
_SPELLINGS |= {spelling.lower(): OPERATIONS[name] for spelling, name in POPLIBS_NAMES.items()}
_ANY_CASE_SPELLINGS = with_camel_case(_SPELLINGS)


def check_conversion(words: Sequence[str], source: Format, target: Format) -> None:
    """Refuses a cast that is of none of the kinds that `words`, such as f2s, name."""
    allowed = [CONVERSIONS.get(spelling_of(word)) for word in words]
    if allowed and all(allowed) and (source.kind, target.kind) not in allowed:
        fitting = next((name for name, kinds in CONVERSIONS.items() if kinds == (source.kind, target.kind)), "cast")
        raise UsageError(f"{words[0]} does not turn {source.name} into {target.name}; write {fitting}", words[0])


def find_operation(word: str, among: Collection[Operation] = OPERATIONS.values()) -> Operation | None:
    """The operation with this name or alias, or else the one whose name starts with it."""
    spelling = spelling_of(word)
    exact = _ANY_CASE_SPELLINGS.get(spelling)
    if exact in among:
        return exact
    matches = [operation for operation in among if operation.name.lower().startswith(spelling)]
    # A later release never takes over a word that had a meaning, not even that of an operation outside `among`.
    earliest = min((operation.release for operation in (*matches, exact) if operation), default=1)
    matches = [operation for operation in matches if operation.release == earliest]
    # PopLibs' names come first, so that no further operation makes a working prefix ambiguous.
    matches = [operation for operation in matches if operation in POPLIBS_OPERATIONS] or matches
    matches = [operation for operation in matches if not operation.formulas] or matches
    if len(matches) > 1 and spelling:
        names = ", ".join(operation.name for operation in matches)
        raise UsageError(f"the operation {word!r} is ambiguous: write one of {names}", word)
    return matches[0] if len(matches) == 1 else exact


def operation_named(word: str, among: Collection[Operation] = OPERATIONS.values()) -> Operation:
    operation = find_operation(word, among)
    if operation is None:
        names = [*_SPELLINGS, *OPERATIONS]
        raise unknown_name("operation", word, names, "`codelet-test list --family all` shows them.")
    if operation in COMPLEX_OPERATIONS and operation not in among:
        raise UsageError(f"{operation.name} is only for a C or C++ kernel of complex64 or complex128", word)
    if operation.formulas and operation not in among:
        raise UsageError(
            f"{operation.name} is for vertices and kernels only; here, write out {operation.formulas[0]} as an "
            f"expression, with a constant or an operand for each scale",
            word,
        )
    return operation
