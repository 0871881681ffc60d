"""Which value each field of a vertex gets: as the call says, or as the order of declaration does."""

from codelet_test.backends.native.call import INPUT_NAMES, Call
from codelet_test.backends.native.poplar import roles
from codelet_test.backends.native.poplar.buffers import filled_form
from codelet_test.backends.native.poplar.fields import Declaration, Direction, Field
from codelet_test.backends.native.poplar.request import Request
from codelet_test.errors import UsageError, unknown_name

# A value in C++ for each field that needs one.
Binding = dict[Field, str]


def bind(request: Request, declaration: Declaration, wanted: roles.Wanted, code: str) -> Binding:
    """`code` is the source that declares the vertex."""
    fields = declaration.fields
    binding = _as_called(request, fields) if request.arguments else roles.edges_in_order(fields, wanted)
    suggestion = _suggested(binding, declaration, wanted, roles.class_body(code, request.vertex))
    if unbound := [field.name for field in suggestion if field not in binding]:
        call = ", ".join(f"{field.name}={suggestion[field]}" for field in fields if field in suggestion)
        raise UsageError(
            f"the field{'s' * (len(unbound) > 1)} {', '.join(unbound)} of {request.vertex} "
            f"{'are' if len(unbound) > 1 else 'is'} not bound; write --call '{request.vertex}({call})'"
            + _explained([value for field, value in suggestion.items() if field not in binding]),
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


def _suggested(binding: Binding, declaration: Declaration, wanted: roles.Wanted, body: str) -> Binding:
    """The binding with a likely value for each field that still needs one."""
    suggestion, fields, arity = dict(binding), declaration.fields, wanted.arity
    unused = [name for name in (*INPUT_NAMES[:arity], "out") if not _uses(binding, name)]
    for field in roles.edges_in_order(fields, wanted):
        fitting = [name for name in unused if (name == "out") == (field.direction == Direction.OUTPUT)]
        if field not in suggestion and fitting:
            suggestion[field] = fitting[0]
            unused.remove(fitting[0])
    unbound = [field for field in fields if field not in suggestion]
    integers = [f for f in unbound if f.direction < Direction.OUTPUT and f.format and f.format.is_integer]
    # Where no vector has a size, a count is needed even if it has an initialiser.
    is_counted = any(field.has_size for field in suggestion) or not any(field.rank for field in suggestion)
    counts = [field for field in integers if roles.sounds_like_a_count(field.name)]
    if not is_counted and not _uses(binding, "n") and not _uses(binding, "nbytes"):
        suggestion |= dict.fromkeys((counts or [field for field in integers if not field.initial_bytes])[:1], "n")
    for field in fields:
        if field in suggestion or field.initial_bytes:
            continue
        if field.direction >= Direction.OUTPUT:
            is_judged = arity is None and not _uses(suggestion, "out2")
            suggestion[field] = _for_writable(field, roles.likely_length(field, body, declaration.workers), is_judged)
        elif field in counts:
            suggestion[field] = "rows" if "row" in field.name.lower() and not field.rank else "n"
        elif arity and not field.rank and field.format == wanted.data_type and unused and unused[0] != "out":
            suggestion[field] = f"{unused.pop(0)}[0]"
        elif "metadata" in field.name.lower() and field.format and field.format.size == 1:
            suggestion[field] = "metadata"
        else:
            suggestion[field] = filled_form(field) if field.format else "{}"
    return suggestion


def _uses(binding: Binding, name: str) -> bool:
    return any(Call(value).uses(name) for value in binding.values())


def _for_writable(field: Field, length: str, can_be_judged: bool) -> str:
    is_scratch = roles.sounds_like_scratch(field) or not field.format
    if field.direction == Direction.IN_OUT and not is_scratch:
        return f"filled({length}, 0)" if field.rank else "0"
    if can_be_judged and not is_scratch and length in ("n", "1"):
        return "out2" if length == "n" else "out2[0]"
    return "scratch" if length == "n" else f"scratch({length})"


def _explained(values: list[str]) -> str:
    meanings = {
        "scratch": "scratch is not checked, and has n elements unless you write scratch(LENGTH); lengths are guesses",
        "out2": "out2 is the second of a pair that --reference returns, or write scratch to leave it unchecked",
        "VALUE": "put a number in place of VALUE",
    }
    return "".join(f"; {meaning}" for word, meaning in meanings.items() if any(word in value for value in values))
