"""The scales in a `--call`: their spellings, and the shape of a kernel that takes them."""

from codelet_test.backends.native.call import Call, name_pattern
from codelet_test.errors import UsageError
from codelet_test.ipu.forms import Shape, scaled_shape
from codelet_test.operations.table import FILL, Operation


def with_scales(call: Call, operation: Operation) -> Call:
    """With `scalar(s)` and `scalar(t)` for every way to write a scale. The first is also c; that of a fill, a."""
    first = "a" if operation is FILL else "c"
    for word, name in (("s", "s"), ("t", "t"), (first, "s")):
        if name not in operation.input_names or call.declares(word):
            continue
        element = rf"{name_pattern(word)}\s*\[\s*0\s*\]"
        forms = [rf"\bscalar\s*\(\s*{word}\s*\)", element, rf"(?<=[-+*/=(,])\s*\*\s*{word}\b"]
        # A bare `a` is a row, which a fill lacks.
        forms += [rf"{name_pattern(word)}(?!\s*\[)"] * (word != "a")
        call = call.substituted("|".join(forms), f"scalar({name})")
    return call


def call_shape(call: Call, setup: str, operation: Operation, constants: list[str]) -> Shape:
    everything, inputs = Call(f"{setup}\n;{call.text}"), operation.input_names
    needed = (*inputs, "out") if operation is FILL else inputs
    used = [name for name in (*"abcst", "out") if everything.uses(name) and not everything.declares(name)]
    missing = [f"does not use {name}" for name in needed if name not in used]
    surplus = [f"uses {name}" for name in used if name not in (*inputs, "out", *constants) and call.uses(name)]
    rows = [f"uses only the first element of {name}" for name in "ab" if everything.is_scalar(name)]
    if causes := missing + surplus + rows:
        raise UsageError(
            f"{operation.name} computes {operation.formulas[0]}, but the call {causes[0]}; "
            f"write --call 'kernel({', '.join(needed)}, n)', with the arguments in any order",
            "--call",
        )
    return scaled_shape("call", inputs, ("out",) * everything.uses("out"))
