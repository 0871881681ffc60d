"""The expressions that a scan can recognise, besides every named operation. To teach it another, add a template.

`{0}`, `{1}` and so on are the inputs, which are tried in every order: the arrays first, and then the single values.
"""

# By the number of inputs. `{bits}` is the number of bits in an integer, without its sign.
ELEMENTWISE = {
    1: (
        "{0}",
        "{0} * {0} * {0}",
        "max({0}, 0)",
        "{0} if {0} > 0 else 0",
        "0 if {0} < 0 else {0}",
        "-{0} if {0} < 0 else {0}",
        "0 - {0}",
        "2 * {0}",
        "{0} + 1",
        "1 - {0}",
        "1 if {0} > 0 else 0",
        "1 / (1 + exp(-{0}))",
        "{0} / (1 + exp(-{0}))",
        "log(1 + exp({0}))",
        "1 / sqrt({0})",
        "min(max({0}, 0), 6)",
        "{0} if {0} > 0 else expm1({0})",
        "{0} if {0} > 0 else 0.01 * {0}",
    ),
    2: (
        "{0} + {1}",
        "{0} - {1}",
        "{0} * {1}",
        "{0} / {1}",
        "{0} * (1 / {1})",
        "{0} if {0} > {1} else {1}",
        "{0} if {0} < {1} else {1}",
        "{0} if {0} >= {1} else {1}",
        "{0} if {0} <= {1} else {1}",
        "abs({0} - {1})",
        "max({0}, {1}) - min({0}, {1})",
        "({0} - {1}) * ({0} - {1})",
        "({0} + {1}) / 2",
        "(longlong({0}) + longlong({1})) >> 1",
        "(longlong({0}) + longlong({1}) + 1) >> 1",
        "min((longlong({0}) * longlong({1})) >> {bits}, (1 << {bits}) - 1)",
        "sqrt({0} * {0} + {1} * {1})",
        "{0} if {0} > 0 else {1} * {0}",
        "{0} / (1 + exp(-{0})) * {1}",
    ),
    3: (
        "{0} * {1} + {2}",
        "{0} * {1} - {2}",
        "{2} - {0} * {1}",
        "({0} + {1}) * {2}",
        "({0} - {1}) * {2}",
        "{0} + {1} + {2}",
        "{0} * {1} * {2}",
        "{0} + ({1} - {0}) * {2}",
    ),
}

_CENTRED = "({0} - mean({0}{axis}))"
_VARIANCE = f"mean({_CENTRED} ** 2{{axis}})"
_SAMPLE_VARIANCE = f"sum({_CENTRED} ** 2{{axis}}) / ({{n}} - 1)"
_RMS_NORM = "{0} * rsqrt(mean({0} * {0}{axis}) + {eps})"
_LAYER_NORM = f"{_CENTRED} * rsqrt({_VARIANCE} + {{eps}})"
_SUM, _DOT = "sum({0}{axis})", "sum({0} * {1}{axis})"
# By the number of arrays, that of single values, and whether the output lacks any of the inputs' dimensions.
FOLDING = {
    (1, 0, True): (
        _SUM,
        *(f"{fold}({{0}}{{axis}})" for fold in ("mean", "max", "min", "argmax", "argmin", "prod", "logsumexp")),
        *(f"{fold}(abs({{0}}){{axis}})" for fold in ("sum", "max", "min", "argmax", "argmin")),
        "sum({0} * {0}{axis})",
        "sqrt(sum({0} * {0}{axis}))",
        "sqrt(mean({0} * {0}{axis}))",
        _VARIANCE,
        _SAMPLE_VARIANCE,
        f"sqrt({_VARIANCE})",
        f"sqrt({_SAMPLE_VARIANCE})",
    ),
    (2, 0, True): (
        _DOT,
        "sum({0} * conj({1}){axis})",
        "sum(abs({0} - {1}){axis})",
        "max(abs({0} - {1}){axis})",
        "sum(({0} - {1}) ** 2{axis})",
        "mean(({0} - {1}) ** 2{axis})",
        "sqrt(sum(({0} - {1}) ** 2{axis}))",
    ),
    (2, 1, True): ("{2} * sum({0} * {1}{axis})",),
    (3, 0, True): ("sum({0} * {1}{axis}) + {2}",),
    (3, 2, True): ("{3} * sum({0} * {1}{axis}) + {4} * {2}",),
    (1, 0, False): ("{0}", "softmax({0}{axis})", "log_softmax({0}{axis})", "cumsum({0}{axis})", _RMS_NORM, _LAYER_NORM),
    (1, 1, False): ("{0} * {1}",),
    (2, 0, False): ("{0} + {1}", "{0} - {1}", "{0} * {1}", f"{_RMS_NORM} * {{1}}"),
    (2, 1, False): ("{2} * {0} + {1}",),
    (2, 2, False): ("{2} * {0} + {3} * {1}",),
    (3, 0, False): (f"{_LAYER_NORM} * {{1}} + {{2}}",),
}
# Nothing else is nearly these, so they are recognised even where a term is lost at every size.
LOOSELY_KNOWN = (_SUM, _DOT)
