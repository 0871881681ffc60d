"""The expressions that a scan can recognise, besides every named operation. To teach it another, add a template.

`{0}`, `{1}` and so on are the inputs, which are tried in every order: the arrays first, and then the single values.
Of two that fit equally well, the earlier is taken.
"""

from typing import NamedTuple


class Known(NamedTuple):
    """What a function computes, in the words of a report and in those of a command."""

    name: str
    words: tuple[str, ...]


_HARD_SIGMOID = "min(1, max(0, ({0} + 3) / 6))"
_GELU_TANH = "0.5 * {0} * (1 + tanh(0.7978845608028654 * {0} * (1 + 0.044715 * {0} * {0})))"
_GELU_ERF = "0.5 * {0} * (1 + erf({0} * 0.7071067811865476))"
_GELU_QUICK = "{0} * (1 / (1 + exp(-1.702 * {0})))"
_SILU = "{0} / (1 + exp(-{0}))"
_SIGMOID = "(1 / (1 + exp(-{0})))"
_SILU_GRADIENT = f"{{1}} * {_SIGMOID} * (1 + {{0}} * (1 - {_SIGMOID}))"
_CHOICES = tuple(f"{{0}} if {{0}} {comparison} {{1}} else {{1}}" for comparison in (">", "<", ">=", "<="))
_CLAMPS = ("min(max({0}, {1}), {2})", "{2} if {0} > {2} else {1} if {0} < {1} else {0}")

# By the number of inputs. Where C's own way to write an operation differs at a NaN or an infinity, both are here.
ON_FLOATS = {
    1: (
        "{0}", "0 - {0}", "{0} + 1", "1 - {0}", "2 * {0}", "{0} * {0} * {0}",
        "-{0} if {0} < 0 else {0}",
        "max({0}, 0)", "{0} if {0} > 0 else 0", "0 if {0} < 0 else {0}",
        "min(max({0}, 0), 6)", "6 if {0} > 6 else 0 if {0} < 0 else {0}",
        "1 if {0} > 0 else 0",
        "{0} if {0} > 0 else expm1({0})", "{0} if {0} > 0 else exp({0}) - 1", "exp({0}) - 1",
        "{0} if {0} > 0 else 0.01 * {0}",
        "1 / (1 + exp(-{0}))", _SILU, "log(1 + exp({0}))", "log(1 + {0})",
        _HARD_SIGMOID, f"{{0}} * {_HARD_SIGMOID}", _GELU_TANH, _GELU_ERF, _GELU_QUICK,
        "1 / sqrt({0})", "1 / {0} if {0} != 0 else 0",
    ),
    2: (
        "{0} + {1}", "{0} - {1}", "{0} * {1}", "{0} / {1}", "{0} * (1 / {1})", "{0} / {1} if {1} != 0 else 0",
        *_CHOICES,
        "abs({0} - {1})", "({0} - {1}) * ({0} - {1})", "({0} + {1}) / 2",
        "{0} * {0} + {1} * {1}", "sqrt({0} * {0} + {1} * {1})", "exp({0} - {1})",
        "{0} if {0} > 0 else {1} * {0}", "({0} if {0} > 0 else 0) + {1} * ({0} if {0} < 0 else 0)",
        "{0} * {1} if {0} > 0 else 0", "{1} if {0} > 0 else 0", "max({0} + {1}, 0)",
        *(f"{gate} * {{1}}" for gate in (_SILU, _GELU_TANH, _GELU_ERF, _GELU_QUICK)),
        _SILU_GRADIENT,
    ),
    3: (
        "{0} * {1} + {2}", "{0} * {1} - {2}", "{2} - {0} * {1}", "({0} + {1}) * {2}", "({0} - {1}) * {2}",
        "{0} + {1} + {2}", "{0} * {1} * {2}", "({0} - {1}) / {2}",
        "{0} + ({1} - {0}) * {2}", "{0} * (1 - {2}) + {1} * {2}",
        *_CLAMPS,
    ),
    4: ("{0} * {2} + {1} * {3}",),
}  # fmt: skip

# From a fixed-point sample or a pixel to a float. `{most}` is the largest such integer, and `{one}` is one more.
FROM_FIXED_POINT = ("{0} / {one}", "{0} / {most}", "{0} * (1 / {most})")

# Their inputs are widened to 64 bits. Each is tried as it is, and saturated. `{bits}` leaves out the sign's bit.
ON_INTEGERS = {
    1: ("{0}", "-{0}", "abs({0})", "max({0}, 0)", "{0} * {0}"),
    2: (
        "{0} + {1}", "{0} - {1}", "{0} * {1}", "max({0}, {1})", "min({0}, {1})", "abs({0} - {1})",
        "({0} + {1}) >> 1", "({0} + {1} + 1) >> 1", "({0} + {1}) / 2",
        "({0} * {1}) >> {bits}", "({0} * {1} + (1 << ({bits} - 1))) >> {bits}", "({0} * {1}) >> ({bits} + 1)",
        "min(({0} * {1}) >> ({bits} + 1), (1 << ({bits} - 1)) - 1) << 1",
        "({0} * {1}) / ((1 << {bits}) - 1)", "({0} * {1} + (1 << ({bits} - 1)) - 1) / ((1 << {bits}) - 1)",
    ),
    3: ("{0} * {1} + {2}", *_CLAMPS),
}  # fmt: skip
# The last input is a single value, and counts bits.
WITH_A_SHIFT = {
    2: ("{0} << {1}", "{0} >> {1}", "({0} + ((1 << {1}) >> 1)) >> {1}"),
    3: (
        "({0} * {1}) >> {2}", "({0} * {1} + ((1 << {2}) >> 1)) >> {2}", "({0} + {1}) >> {2}",
        "({0} * {1}) >> ({bits} - {2})", "(({0} * {1}) >> ({bits} + 1)) << ({2} + 1)",
    ),
}  # fmt: skip

_CENTRED = "({0} - mean({0}{axis}))"
_VARIANCE = f"mean({_CENTRED} ** 2{{axis}})"
_SAMPLE_VARIANCE = f"sum({_CENTRED} ** 2{{axis}}) / ({{n}} - 1)"
_SUM, _DOT, _SQUARES = "sum({0}{axis})", "sum({0} * {1}{axis})", "sum({0} * {0}{axis})"
_RMS_NORM = "{0} * rsqrt(mean({0} * {0}{axis}) + {eps})"
_LAYER_NORM = f"{_CENTRED} * rsqrt({_VARIANCE} + {{eps}})"
# What `{eps}` may be, where no parameter gives it.
EPSILONS = (1e-5, 1e-6, 0, 1e-3, 1e-8, 1e-12)

# By the number of arrays and that of single values. These lose a dimension of their inputs.
FOLDS = {
    (1, 0): (
        _SUM,
        *(f"{fold}({{0}}{{axis}})" for fold in ("mean", "max", "min", "argmax", "argmin", "prod", "logsumexp")),
        *(f"{fold}(abs({{0}}){{axis}})" for fold in ("sum", "mean", "max", "min", "argmax", "argmin")),
        _SQUARES, f"sqrt({_SQUARES})", f"1 / sqrt({_SQUARES})", "mean({0} * {0}{axis})", "sqrt(mean({0} * {0}{axis}))",
        _VARIANCE, _SAMPLE_VARIANCE, f"sqrt({_VARIANCE})", f"sqrt({_SAMPLE_VARIANCE})",
        "-sum({0} * log({0}){axis})",
    ),
    (1, 1): (
        f"{_SUM} + {{1}}", "mean(({0} - {1}) ** 2{axis})",
        "sum(exp({0} - {1}){axis})", "log(sum(exp({0} - {1}){axis}))",
    ),
    (2, 0): (
        _DOT, "sum({0} * conj({1}){axis})", "sum(abs({0} - {1}){axis})", "max(abs({0} - {1}){axis})",
        "sum(({0} - {1}) ** 2{axis})", "mean(({0} - {1}) ** 2{axis})", "sqrt(sum(({0} - {1}) ** 2{axis}))",
        "-sum({0} * log({1}){axis})", "-sum({0} * log({1} / {0}){axis})",
    ),
    (2, 1): (f"{{2}} * {_DOT}", f"{_DOT} + {{2}}"),
    (3, 0): (f"{_DOT} + {{2}}",),
    (3, 2): (f"{{3}} * {_DOT} + {{4}} * {{2}}",),
}  # fmt: skip
# Further ones, for integers alone. `{shift}` is any number of bits that a product may lose.
INTEGER_FOLDS = {
    (1, 0): (
        f"{_SUM} / {{n}}", "sum(popcount({0}){axis})", "sum(({0} * {0}) >> {shift}{axis})",
        *(f"{fold}(min(abs({{0}}), (1 << {{bits}}) - 1){{axis}})" for fold in ("max", "min", "argmax", "argmin")),
    ),
    (2, 0): ("sum(popcount({0} ^ {1}){axis})", f"{_DOT} >> {{bits}}", "sum(({0} * {1}) >> {shift}{axis})"),
}  # fmt: skip
# These keep every dimension.
ON_ROWS = {
    (0, 1): ("{0}",),
    (1, 0): ("{0}", "softmax({0}{axis})", "log_softmax({0}{axis})", "cumsum({0}{axis})", _RMS_NORM, _LAYER_NORM),
    (1, 1): ("{0} * {1}", _RMS_NORM.replace("{eps}", "{1}"), _LAYER_NORM.replace("{eps}", "{1}")),
    (2, 0): ("{0} + {1}", "{0} - {1}", "{0} * {1}", f"{_RMS_NORM} * {{1}}"),
    (2, 1): (f"{_RMS_NORM} * {{1}}".replace("{eps}", "{2}"),),
    (3, 0): (f"{_LAYER_NORM} * {{1}} + {{2}}",),
    (3, 1): (f"{_LAYER_NORM} * {{1}} + {{2}}".replace("{eps}", "{3}"),),
}
