"""Gives a kernel its spec, its name as PopLibs prints it, and the flags that select it."""

from collections.abc import Sequence

from codelet_test.errors import UsageError, shortened
from codelet_test.expr.operation import Expression
from codelet_test.ipu.estimate import Estimator
from codelet_test.ipu.forms import CatalogueEntry, family_of
from codelet_test.model.kernel import Kernel
from codelet_test.model.limits import MAX_REDUCED, VECTOR_BYTES
from codelet_test.model.signature import Signature
from codelet_test.model.source import Claim, Loaded
from codelet_test.model.spec import LengthLimit, Spec
from codelet_test.model.subject import Naming
from codelet_test.operations.table import CAST, FILL

# PopLibs has a tool for each family, which pads the names of its tests to a width of its own.
_NAME_WIDTHS = {"unary": 70, "cast": 60}


def loaded_vertex(entry: CatalogueEntry, kernel: Kernel, alignments: Sequence[int], flags: tuple[str, ...]) -> Loaded:
    """Returns a vertex of a catalogue. `flags` are those that say where the catalogue comes from."""
    form, operation = entry.form, entry.operation
    claim = Claim(operation, entry.data_type, entry.output_type, operation.is_fold and form.in_place, entry.input_types)
    name_has_operation = bool(form.operation) and entry.name == form.name
    arguments = _template_arguments(claim, form.converts, name_has_operation)

    flags += ("--vertex", entry.name)
    if operation is not CAST and not isinstance(operation, Expression):
        flags += ("--operation", operation.name)
    flags += ("--data-type", entry.data_type.name)
    if operation is CAST:
        flags += ("--cast", entry.output_type.name)
    if operation.is_scaled and operation is not FILL:
        flags += ("--input-types", *(fmt.name for fmt in entry.input_types or [entry.data_type]))
    if len(form.outputs) == 2 or operation.is_fold:
        flags += ("--output-type", entry.output_type.name)
    if operation.is_fold:
        flags += ("--update", _spelt(claim.is_update))
    if entry.allow_misaligned is not None:
        arguments.append(_spelt(entry.allow_misaligned))
        flags += ("--allow-misaligned", _spelt(entry.allow_misaligned))

    spec = _spec(f"{entry.name}<{','.join(arguments)}>", claim, entry.signature(alignments))
    naming = _naming(entry.name, claim, flags, form.converts, bool(entry.allow_misaligned))
    return Loaded(spec, kernel, naming, estimate=Estimator(entry), column_multiple=column_multiple(entry))


def loaded_call(
    name: str,
    claim: Claim,
    signature: Signature,
    kernel: Kernel,
    flags: tuple[str, ...],
    label: str | None = None,
    allow_misaligned: bool = False,
) -> Loaded:
    """Returns a kernel of which the command line makes this claim. `flags` are those that say where it comes from."""
    operation, source, target = claim.operation, claim.data_type, claim.output_type
    if signature.is_shaped:
        return _loaded_shaped(name, claim, signature, kernel, flags, label)
    is_in_place = any(operand.role == "inout" for operand in signature.operands)
    if is_in_place and source.size != target.size and not claim.is_update:
        raise UsageError(
            f"a call without `out` works in place, but {operation.name} turns {source.name} into {target.name}; "
            "give the call an output, `out`",
            "--call",
        )
    is_expression = isinstance(operation, Expression)
    if operation.is_fold:
        flags += ("--reduce", operation.name)
    elif not (operation is CAST or operation.is_users or is_expression):
        flags += ("--operation", operation.name)
    flags += ("--data-type", source.name)
    if claim.input_types:
        flags += ("--input-types", *(fmt.name for fmt in claim.input_types))
    if converts(claim) or is_expression:
        flags += ("--cast" if operation is CAST else "--output-type", target.name)
    if claim.is_update:
        flags += ("--update",)
    label = label or f"{name}<{','.join(_template_arguments(claim, converts(claim)))}>"
    return Loaded(
        _spec(label, claim, signature), kernel, _naming(name, claim, flags, converts(claim), allow_misaligned)
    )


def _loaded_shaped(
    name: str, claim: Claim, signature: Signature, kernel: Kernel, flags: tuple[str, ...], label: str | None
) -> Loaded:
    types = ",".join(dict.fromkeys(operand.format.printed for operand in signature.operands))
    doing = shortened(claim.operation.name)
    spec = Spec(
        label=label or f"{name}<{doing},{types}>",
        operation=claim.operation,
        signature=signature,
        length_limit=LengthLimit(MAX_REDUCED, "the check of an operand with a shape"),
        defined_for=claim.defined_for,
    )
    return Loaded(spec, kernel, Naming(name, flags + claim.flags, (doing, types)))


def converts(claim: Claim) -> bool:
    """Returns whether the output's type has to be named, since the operation does not give it by itself."""
    operation = claim.operation
    return operation is CAST or operation.is_fold or claim.output_type != operation.result_format(claim.data_type)


def column_multiple(entry: CatalogueEntry) -> int:
    """Returns what the rows of a VectorOuter matrix are a multiple of."""
    return 1 if entry.allow_misaligned else max(VECTOR_BYTES // entry.data_type.size, 1)


def _template_arguments(claim: Claim, names_output: bool, name_has_operation: bool = False) -> list[str]:
    operation, arguments = claim.operation, []
    if isinstance(operation, Expression):
        arguments.append(shortened(operation.name))
    elif operation is not CAST and not name_has_operation:
        arguments.append(operation.name)
    arguments.append(claim.data_type.printed)
    if names_output:
        arguments.append(claim.output_type.printed)
    if operation.is_scaled:
        arguments += [fmt.printed for fmt in claim.input_types[1:]]
    if operation.is_fold:
        arguments.append(_spelt(claim.is_update))
    return arguments


def _spec(label: str, claim: Claim, signature: Signature) -> Spec:
    limit = LengthLimit(MAX_REDUCED, "the check of a reduction") if claim.operation.is_fold else None
    return Spec(label=label, operation=claim.operation, signature=signature, length_limit=limit)


def _naming(name: str, claim: Claim, flags: tuple[str, ...], names_output: bool, allow_misaligned: bool) -> Naming:
    doing, types = claim.operation.name, claim.data_type.name
    if claim.operation.is_scaled and claim.input_types:
        types = ",".join(fmt.name for fmt in claim.input_types)
    if claim.operation is CAST:
        doing = f"CAST to {claim.output_type.name}"
    elif names_output:
        types += f">{claim.output_type.name}"
    if allow_misaligned:
        types += "(misaligned)"
    if claim.is_update:
        types += "(update)"
    naming = Naming(name, flags, (doing, types))
    return naming._replace(width=_NAME_WIDTHS.get(family_of(claim.operation), naming.width))


def _spelt(truth: bool) -> str:
    return "true" if truth else "false"
