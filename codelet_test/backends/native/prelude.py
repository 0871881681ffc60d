"""The C that comes before a user's set-up: the constants of `--param`."""

import math

from codelet_test.model.subject import Param


def constant_lines(param: Param) -> list[str]:
    """An integer can be a template's argument or an instruction's immediate."""
    name, value = param.name, param.value
    if isinstance(value, float):
        kind, size = "float" if param.is_float else "double", abs(value)
        text = repr(size) if math.isfinite(size) else "__builtin_inf()" if size == math.inf else '__builtin_nan("")'
        text = "-" * (math.copysign(1, value) < 0) + text
    else:
        kind = "int" if -(2**31) <= value < 2**31 else "long long" if value < 2**63 else "unsigned long long"
        text = f"({kind}){value % 2**64}ULL"
    variable = f"__attribute__((unused)) const {kind} {name} = {text};"
    # In C, no variable is a constant expression.
    in_c = f"enum {{ {name} = {text} }};" if kind == "int" else variable
    return [f"#undef {name}", "#ifdef __cplusplus", variable, "#else", in_c, "#endif"]
