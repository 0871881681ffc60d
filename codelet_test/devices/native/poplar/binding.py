"""Which value each field of a vertex gets: as the call says, or as the order of declaration does."""

from codelet_test.devices.native.call import INPUT_NAMES, Call
from codelet_test.devices.native.poplar.fields import Direction, Field
from codelet_test.devices.native.poplar.request import Request
from codelet_test.errors import UsageError, unknown_name
from codelet_test.numerics.formats import Format

# A value in C++ for each field that needs one.
Binding = dict[Field, str]


def bind(request: Request, fields: tuple[Field, ...], arity: int | None, data_type: Format) -> Binding:
    """`arity` is the number of the operation's inputs, unless the vertex decides it."""
    binding = _as_called(request, fields) if request.arguments else _edges_in_order(fields, arity)
    suggestion = _suggested(binding, fields, arity, data_type)
    if unbound := [field.name for field in suggestion if field not in binding]:
        call = ", ".join(f"{field.name}={suggestion[field]}" for field in fields if field in suggestion)
        raise UsageError(
            f"the field{'s' * (len(unbound) > 1)} {', '.join(unbound)} of {request.vertex} "
            f"{'are' if len(unbound) > 1 else 'is'} not bound; write --call '{request.vertex}({call})'",
            "--call" if request.arguments else "--vertex",
        )
    return {field: binding[field] for field in fields if field in binding}


def _as_called(request: Request, fields: tuple[Field, ...]) -> Binding:
    by_name = {field.name: field for field in fields}
    known = f"{request.vertex} has {', '.join(by_name) or 'no fields'}."
    binding: Binding = {}
    for position, (name, value) in enumerate(request.arguments):
        if name is None and position >= len(fields):
            raise UsageError(f"--call has no field left for {value!r}. {known}", "--call")
        if name is not None and name not in by_name:
            raise unknown_name("field", name, by_name, known)
        field = by_name[name] if name else fields[position]
        if field in binding:
            raise UsageError(f"--call binds the field {field.name} twice; leave one out", "--call")
        binding[field] = value
    return binding


def _edges_in_order(fields: tuple[Field, ...], arity: int | None) -> Binding:
    edges = [field for field in fields if field.direction != Direction.STATE]
    outputs = [field for field in edges if field.direction == Direction.OUTPUT][:1]
    inputs = [field for field in edges if field.direction != Direction.OUTPUT]
    # The result replaces `a`, and what is broadcast comes after what is not.
    inputs.sort(key=lambda field: (-field.rank, bool(outputs) or field.direction != Direction.IN_OUT))
    return dict(zip(inputs, INPUT_NAMES[:arity], strict=False)) | dict.fromkeys(outputs, "out")


def _suggested(binding: Binding, fields: tuple[Field, ...], arity: int | None, data_type: Format) -> Binding:
    """The binding with a likely value for each field that still needs one."""
    suggestion = dict(binding)
    unused = [name for name in (*INPUT_NAMES[:arity], "out") if not _uses(binding, name)]
    for field in _edges_in_order(fields, arity):
        fitting = [name for name in unused if (name == "out") == (field.direction == Direction.OUTPUT)]
        if field not in suggestion and fitting:
            suggestion[field] = fitting[0]
            unused.remove(fitting[0])
    integers = [f for f in fields if f not in suggestion and f.format and f.format.is_integer]
    # Where no vector has a size, a count is needed even if it has an initialiser.
    is_counted = any(field.has_size for field in suggestion) or not any(field.rank for field in suggestion)
    counts = [field for field in integers if _sounds_like_a_count(field.name)]
    if not is_counted and not _uses(binding, "n") and not _uses(binding, "nbytes"):
        suggestion |= dict.fromkeys((counts or [field for field in integers if not field.initial_bytes])[:1], "n")
    for field in fields:
        if field in suggestion or field.initial_bytes:
            continue
        if field in counts:
            suggestion[field] = "rows" if "row" in field.name.lower() and not field.rank else "n"
        elif arity and not field.rank and field.format == data_type and unused and unused[0] != "out":
            suggestion[field] = f"{unused.pop(0)}[0]"
        else:
            suggestion[field] = "VALUE" if field.format else "{}"
    return suggestion


def _uses(binding: Binding, name: str) -> bool:
    return any(Call(value).uses(name) for value in binding.values())


def _sounds_like_a_count(name: str) -> bool:
    return name.lower() == "n" or any(part in name.lower() for part in ("size", "count", "len", "num", "elem", "rows"))
