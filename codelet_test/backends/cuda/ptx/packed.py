"""The instructions on two or four small integers in one register, which CUDA's SIMD intrinsics become."""

from codelet_test.backends.cuda.ptx.form import Form, Row, c_type, computed, limits_of

# Of one lane of each source, x and y. An average is rounded away from zero.
_OPERATIONS = {
    "add": "x + y",
    "sub": "x - y",
    "avrg": "x + y + (x + y >= 0) >> 1",
    "absdiff": "x < y ? y - x : x - y",
    "min": "x < y ? x : y",
    "max": "x > y ? x : y",
}


def _lanes(expression: str, left: str, right: str) -> list[str]:
    """Returns the C for each lane's result, where the lanes of a and b have these types."""
    return [
        f"({{ int x = ({c_type(left)})(a >> {shift}), y = ({c_type(right)})(b >> {shift}); {expression}; }})"
        for shift in range(0, 32, int(left[1:]))
    ]


def _merged(lanes: list[str]) -> str:
    width = 32 // len(lanes)
    return " | ".join(f"({lane} & {2**width - 1}u) << {width * at}" for at, lane in enumerate(lanes))


def _video(form: Form) -> str:
    """`vadd4.s32.u32.u32` has four lanes. Its types give the signs of those of the result and of the two sources."""
    width, expression = 32 // int(form.name[-1]), _OPERATIONS[form.name[1:-1]]
    result, left, right = (f"{type_name[0]}{width}" for type_name in form.types)
    if form.has("sat"):
        expression = f"(int)limited({expression}, {limits_of(result)})"
    lanes = _lanes(expression, left, right)
    return computed(form, " + ".join(["c", *lanes]) if form.has("add") else _merged(lanes))


def _in_halves(form: Form) -> str:
    single, expression = form.type.removesuffix("x2"), _OPERATIONS[form.name]
    if form.has("relu"):
        expression = f"(int)limited({expression}, 0, INT32_MAX)"
    return computed(form, _merged(_lanes(expression, single, single)))


ROWS = (
    Row(" ".join(f"v{name}{count}" for name in _OPERATIONS for count in (2, 4)), "u32 s32", _video, "sat|add"),
    Row("add min max", "u16x2 s16x2", _in_halves, "relu"),
)
