"""Gives a request for a kernel of any shape its signature, and says what that kernel computes.

A named operation, `--reduce` with `--expr`, and a call that assigns `out[0]` each stand for a signature.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from codelet_test.backends.calls.call import INPUT_NAMES, Call
from codelet_test.backends.registry import C_AND_CXX, PYTHON_CALLS
from codelet_test.errors import UsageError, shortened
from codelet_test.expr.formula import FOLDS, Formula
from codelet_test.expr.parse_formula import Declared, Scope, parse_formula
from codelet_test.model.shapes import strides_in, with_strides
from codelet_test.model.signature import Signature
from codelet_test.model.source import Claim, Inferred
from codelet_test.operations.operation import Operation
from codelet_test.operations.reductions import find_reduction, reduction_named
from codelet_test.operations.shaped import FOLDED, USUAL_EPSILONS, ShapedOperation, as_called, find_shaped
from codelet_test.operations.table import operation_named
from codelet_test.resolve.calls import call_in, call_with_setup
from codelet_test.resolve.claims import unnamed_operation, users_operation
from codelet_test.resolve.limits import BY_CALL, check
from codelet_test.resolve.request import Request
from codelet_test.resolve.signatures import SignatureText, read_signature
from codelet_test.resolve.variants import Variant

# They say what is computed, and are no flags of a backend.
_CLAIMING = ("--operation", "--reduce", "--family", "--update", "--output-type", "--input-types")
_ONE_VALUE = r"(?:^|[;{])\s*(?:out\s*\[\s*0\s*\]|\*\s*out)\s*=(?!=)"


def spelt_out(request: Request) -> list[Request]:
    """Returns a request with a `signature` for each operation and output type; or just itself, if it needs none."""
    is_poplar_vertex = request.vertex and request.codelet and all(map(C_AND_CXX.recognises, request.codelet))
    if request.call is None and request.signature is None and not (is_poplar_vertex and _names_a_shape(request)):
        if request.codelet and (word := next((each for each in request.operation if _is_new(each)), None)):
            raise UsageError(f"{word} needs a --call; `codelet-test list --operation {word}` shows its operands", word)
        return [request]
    code = call_with_setup(request)
    if request.reduces and (request.expr is not None or request.signature is not None):
        flag = "--reduce" if request.reduce else "--operation"
        words = request.value_of(flag) or ("",)
        return [each for word in words for each in _folded(_only(request, flag, word), code, word)]
    if not request.reduces and any(_row_for(word, code) for word in request.operation):
        return [each for word in request.operation for each in _named(_only(request, "--operation", word), code, word)]
    if request.signature is not None:
        return [_only(request, "--operation", word) for word in request.operation] or [request]
    if not request.reduces and _gives_one_value(request):
        return list(_with_signature(request, _one_value(request, code)))
    return [request]


def _names_a_shape(request: Request) -> bool:
    return any(map(_is_new, request.operation))


def _is_new(word: str) -> bool:
    return bool((row := find_shaped(word)) and row.name != "AXPY")


def _row_for(word: str, code: Call) -> ShapedOperation | None:
    """`axpy` was SCALED_ADD first, and stays so for a call that has that operation's scale."""
    return (
        find_shaped(word) if _is_new(word) or (not (code.uses("s") or code.uses("c")) and code.uses("alpha")) else None
    )


def _only(request: Request, flag: str, word: str) -> Request:
    """Returns it with one of this flag's values, also in the command that repeats a test."""
    given = (*(each for each in request.given if not each.startswith(f"{flag}=")), f"{flag}={word}")
    return replace(request, given=given, operation=(word,))


def _named(request: Request, code: Call, word: str) -> Iterator[Request]:
    if not (row := _row_for(word, code)):
        raise UsageError(
            f"{word} is element-wise, and another --operation is not; give each a command of its own", word
        )
    if request.expr is not None:
        raise UsageError("--operation and --expr both say what the kernel computes; give one of them", "--expr")
    names = Call(request.signature) if request.signature else code
    # A Python function gets its sizes from the arrays, so only --size can ask for a matrix.
    sized = re.findall(r"\b(m)\s*=", " ".join(request.size)) if request.backend_of_files is PYTHON_CALLS else []
    signature, expression = (
        as_called(text, lambda name: names.uses(name) or name in sized) for text in (row.signature, row.expression)
    )
    if row.name == "GEMV" and names.uses("k") and not names.uses("n"):
        signature, expression = (re.sub(r"\bn\b", "k", text) for text in (signature, expression))
    if row.in_place and not code.uses("out"):
        signature = signature.replace("out: U", f"{row.in_place}: T")
    has_epsilon = re.search(r"\beps\s*=", " ".join(request.param)) or code.declares("eps")
    if "eps" in expression and code.uses("eps") and not (has_epsilon or request.signature):
        request = replace(request, param=(*request.param, f"eps={USUAL_EPSILONS[-1]}"))
    if request.signature is None:
        yield from _with_signature(replace(request, expr=expression), signature, row.output_type)
    else:
        yield replace(request, expr=expression)


def _folded(request: Request, code: Call, word: str) -> Iterator[Request]:
    if not word:
        raise UsageError("say which reduction folds the expression, as in --reduce add", "--family")
    name, axis, text, output = reduction_named(word).name, "", request.expr, "out"
    if request.signature is not None:
        given = read_signature(request.signature, next(iter(request.data_type), None), {}).signature
        text, output = text or given.inputs[0].name, given.outputs[0].name
        kept = {each.dim for each in given.outputs[0].axes}
        folded = dict.fromkeys(
            each.dim.name for operand in given.inputs for each in operand.axes if each.dim not in kept
        )
        axis = f", axis=({', '.join(folded)})" if kept else ""
    expression = FOLDED[name].format(text, axis)
    for is_update in request.update or [False]:
        plain = replace(_only(request, "--update", str(is_update).lower()) if request.update else request, update=())
        plain = replace(
            plain, reduce=(), family=None, operation=(), expr=f"{output} + {expression}" if is_update else expression
        )
        if request.signature is not None:
            yield plain
        else:
            signature = _one_value(request, code).replace(" ->", ", out: U ->" if is_update else " ->")
            yield from _with_signature(plain, signature, "bool" if name.startswith("LOGICAL") else "T")


def _gives_one_value(request: Request) -> bool:
    """Returns whether the call is such as `out[0] = dot(a, b, n)`. It refuses that for an element-wise result."""
    call = call_in(request, request.call or "")
    is_assigned = re.search(_ONE_VALUE, call.code) and len(re.findall(r"\bout\b", call.code)) == 1
    folds = re.search(rf"\b(?:{'|'.join(FOLDS)})\s*\((?:[^(),]|\([^()]*\))*(?:\)|,\s*axis)", request.expr or "")
    if folds and not is_assigned:
        raise UsageError(
            f"--expr folds a row, so give the operands' shapes, as in --signature {_suggested(request, call)!r}",
            "--expr",
        )
    if not (is_assigned and (call.uses("n") or call.uses("nbytes"))) or call.uses("out2"):
        return False
    if folds or (not request.operation and (request.reference or request.reference_call)):
        return True
    is_reduction = all(map(find_reduction, request.operation)) and not call.uses("b")
    if request.expr is None and (is_reduction or not request.operation):
        return False  # Its claim is refused, with the flag to give.
    raise UsageError(
        f"--call {shortened(call.text)!r} gives one value, and {'--operation' if request.operation else '--expr'} one "
        f"for each element; give --reduce NAME, or --signature {_suggested(request, call)!r} with an --expr such as "
        "'sum(a * b)'",
        "--call",
    )


def _suggested(request: Request, call: Call) -> str:
    return _one_value(request, call).replace("U", "T")


def _one_value(request: Request, code: Call) -> str:
    """Returns the signature of a kernel that makes one value of the rows a, b and so on."""
    names = code.operands_among(INPUT_NAMES) or ("a",)
    return f"{', '.join(f'{name}: T' if code.is_scalar(name) else f'{name}: T[n]' for name in names)} -> out: U"


def _with_signature(request: Request, text: str, output_type: str = "T") -> Iterator[Request]:
    """Yields it for each output type, with the types of `--input-types` and `--operand` written into the signature."""
    formats = [fmt for word in request.input_types for fmt in word]
    declared = [f"{name}:{fmt.name}" for name, fmt in zip(INPUT_NAMES, formats, strict=False)]
    for word in (*declared, *request.operand):
        match = re.fullmatch(r"\s*(\w+)\s*:\s*((?:::|[^:])+?)\s*(?::\s*([0-9]+)\s*)?", word)
        if not match or not re.search(entry := rf"\b{match[1].lower()}: [TU](\[[^]]*)?", text):
            raise UsageError(f"--operand {shortened(word)!r} is not NAME:TYPE[:PER] for an operand of {text!r}", word)
        blocks = f"/{match[3]}" if match[3] else ""
        text = re.sub(entry, lambda old: f"{match[1].lower()}: {match[2]}{old[1] + blocks if old[1] else ''}", text)  # noqa: B023
    data_types = request.data_type or tuple(formats[:1])
    if not data_types and re.search(r": T\b", text):
        raise UsageError("say which type the kernel's inputs have, such as --data-type float")
    if output_type == "T" and not data_types:
        output_type = "float"
    for name in [fmt.name for fmt in request.output_type] or [output_type]:
        own = _only(request, "--output-type", name) if request.output_type else request
        signature = re.sub(r": U\b", f": {name}", text)
        yield replace(
            own,
            operation=request.operation,
            signature=signature,
            data_type=data_types,
            input_types=(),
            output_type=(),
            operand=(),
        )


def signature_of(request: Request, variant: Variant) -> SignatureText:
    """Returns the request's signature for one variant, with the strides that the call takes."""
    assert request.signature is not None
    constants = {name: value for name, value in variant.constants.items() if isinstance(value, int)}
    data_type = next(map(request.with_metadata, variant.data_types), None)
    text = read_signature(request.signature, data_type, constants)
    signature = text.signature.changed(lambda operand: replace(operand, format=request.with_metadata(operand.format)))
    formats = {operand.format.name for operand in signature.operands}
    has_use = "T" in (each.text for each in text.types.values()) or request.encode or request.decode
    if data_type and not (has_use or (len(request.data_type) == 1 and data_type.name in formats)):
        raise UsageError("--data-type says what T is, and --signature has no T; leave it out", "--data-type")
    for name in variant.constants:
        if name in signature.variables or (name in signature and (signature[name].axes or signature[name].is_output)):
            raise text.names[name].error(f"{name} is a --param too, which only a single input or a whole number can be")
    if request.call is None:
        return text._replace(signature=signature)
    code = call_with_setup(request).substituted(r"(?<!\.)\bstride(_bytes)?\s*\([^()]*\)", "0")
    for operand in signature.operands:
        if not code.uses(operand.name):
            raise text.names[operand.name].error(f"--call {shortened(request.call)!r} does not use {operand.name}")
    pieces = [("--call", request.call), *(("--setup", each) for each in request.setup if each.strip())]
    uses = [use for flag, piece in pieces for use in strides_in(signature, call_in(request, piece).code, flag)]
    return text._replace(signature=with_strides(signature, ((use.operand.name, use.axis) for use in uses)))


def shaped_claims(request: Request, variant: Variant, text: SignatureText, inferred: Inferred) -> list[Claim]:
    """Returns the one claim of a variant. `inferred` holds the operands as a backend has completed them."""
    check(BY_CALL, request, inferred)
    values = inferred.values or text.signature
    for name in inferred.unused_sizes if not request.size else ():
        if name not in re.findall(r"\w+", " ".join(request.require)):
            if request.operation and not request.repro_flags("--signature"):
                raise UsageError(
                    f"--call never passes {name}, a size of {request.operation[0]}; "
                    f"`codelet-test list --operation {request.operation[0]}` shows the names to use",
                    "--call",
                )
            raise text.names[name].error(
                f"{name} is swept, but --call never passes it; if the kernel has one size, write that number here"
            )
    flags = request.repro_flags(*_CLAIMING) + tuple(
        word for fmt in variant.data_types for word in ("--data-type", fmt.name)
    )
    operation = _operation(request, variant, text, values)
    filled = dict.fromkeys(operation.never_empty if isinstance(operation, Formula) else ())
    defined_for = tuple(f"{name}>0" if name.isidentifier() else f"({name})>0" for name in filled)
    return [Claim(operation, values.full[0].format, values.outputs[0].format, flags=flags, defined_for=defined_for)]


def _operation(request: Request, variant: Variant, text: SignatureText, values: Signature) -> Operation:
    arity, expression = len(values.inputs), request.expr
    row = next(map(find_shaped, request.operation), None)
    if request.operation and not row:
        if expression is not None:
            raise UsageError("--operation and --expr both say what the kernel computes; give one of them", "--expr")
        expression = (
            f"{operation_named(request.operation[0]).name.lower()}({', '.join(each.name for each in values.inputs)})"
        )
    if request.reference and (request.reference_call is not None or (expression is not None and not row)):
        raise UsageError("--reference and another flag both say what the kernel computes; give one", "--reference")
    if request.reference:
        return users_operation(
            request, arity, {name: value for name, value in variant.constants.items() if name not in values}
        )
    struct = next((each for each in values.operands if each.format.kind == "struct"), None)
    if request.reference_call is not None and (expression is None or struct):
        return unnamed_operation(request, arity)
    if expression is None:
        raise UsageError(
            "nothing says what the kernel computes; give one of --expr EXPRESSION, --operation NAME, "
            "--reference FILE.py:FUNCTION and --reference-call CALL"
        )

    def declared(role: str) -> dict[str, Declared]:
        own = values.inputs if role == "in" else values.outputs
        return {
            each.name: Declared(each.format, tuple(dim.name for dim, _ in each.axes), text.names[each.name])
            for each in own
        }

    for output in values.outputs:
        if output.per > 1:
            raise text.names[output.name].error(
                "--expr can't give one value for each block; give a dimension for the blocks, or a --reference"
            )
    constants: dict[str, int | float | tuple[float, float]] = {"eps": USUAL_EPSILONS} if row else {}
    constants |= variant.constants
    scope = Scope(declared("in"), declared("out"), values.variables, constants, next(iter(variant.data_types), None))
    return parse_formula(expression, scope, row.name if row else "")
