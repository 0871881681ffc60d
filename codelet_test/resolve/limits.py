"""The one table of what can't be combined. To lift a limit, make the feature work and delete its row.

The table has a section for each thing that a row may need to know, and each is checked as soon as that is known.
A bad value, or a malformed call, is no limit: whoever reads it refuses it.
After a change, run scripts/limits.py, which writes the table in docs/limits.md.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from codelet_test.backends.registry import C_AND_CXX, PYTHON_CALLS, Backend
from codelet_test.errors import UsageError, shortened
from codelet_test.frozen import frozen
from codelet_test.ipu.dims import extent_of
from codelet_test.model.settings import NATIVE, DeviceType
from codelet_test.model.signature import Operand
from codelet_test.model.source import Claim, Inferred
from codelet_test.model.subject import Subject
from codelet_test.numerics.conversion import Conversion
from codelet_test.numerics.formats import DOUBLE, Format, find_format
from codelet_test.operations.table import FILL
from codelet_test.resolve.request import Request

T = TypeVar("T")


@frozen
class Query(Generic[T]):
    """What a row is asked about: one of its flags, which the request has, and `it`, the thing of its section."""

    request: Request
    flag: str
    it: T


@frozen
class Limit(Generic[T]):
    # The flags, or the command, that can't be had; and what they can't be had with, in the words of the docs.
    asked: str
    beside: str
    when: Callable[[Query[T]], object]
    # The reason and the remedy. In a text, {flag}, {request} and {it} stand for the fields of the query.
    message: str | Callable[[Query[T]], str]
    # The flag whose line in an options file is named, if it is not the one that was asked for.
    source_word: str | None = None


class Alias(NamedTuple):
    """One value of `--alias`: `out` is to start `lead` elements into the input `name`."""

    subject: Subject
    word: str
    name: str
    lead: int = 0

    @property
    def input(self) -> Operand:
        return self.subject.spec.signature[self.name]

    @property
    def out(self) -> Operand:
        return self.subject.spec.signature.outputs[0]


def check(section: Iterable[Limit[T]], request: Request, it: T) -> None:
    """Raises the error of the first row of this section that applies."""
    if error := refusal(section, request, it):
        raise error


def refusal(section: Iterable[Limit[T]], request: Request, it: T, implied: str = "") -> UsageError | None:
    """Returns the error of the first row that applies, if any does. The flag `implied` counts as given."""
    for limit in section:
        for word in limit.asked.split():
            is_asked = word in (request.command, implied) or (word.startswith("--") and request.has(word))
            if is_asked and limit.when(query := Query(request, word, it)):
                message = limit.message
                text = message.format(**vars(query)) if isinstance(message, str) else message(query)
                return UsageError(text, limit.source_word or word)
    return None


def _takes_flag(query: Query[Backend | None]) -> bool:
    return query.it is not None and query.flag in query.it.flags


def _is_called(backend: Backend | None) -> bool:
    """Returns whether flags say how the kernel is called, and what it computes."""
    return backend is not None and not backend.is_catalogue


def _is_catalogue(backend: Backend | None) -> bool:
    return backend is not None and backend.is_catalogue


def _complex_types(query: Query[Any]) -> Sequence[Format]:
    formats = query.request.data_type if query.flag == "--data-type" else query.request.output_type
    return [fmt for fmt in formats if fmt.is_complex]


def _is_of_numbers(operand: str) -> bool:
    return ":" not in operand or bool(find_format(operand.split(":")[1]))


def _module_in_call(query: Query[Any]) -> str | None:
    found = re.search(r"\b(np|numpy|torch|jnp|jax|scipy\.\w+)\.[\w.]+\(", query.request.call or "")
    return {"np": "numpy", "jnp": "jax"}.get(found[1], found[1]) if found else None


def _only_real(query: Query[Any]) -> str:
    fmt = _complex_types(query)[0]
    return (
        f"{fmt.name} is only for testing a C or C++ function, or one in Python, with --call and one of --operation, "
        f"--reference and --reference-call; here the nearest type is {fmt.part.name}"
    )


def _declares_its_own(query: Query[Backend | None]) -> str:
    assert query.it
    path = next(filter(query.it.recognises, query.request.codelet))
    other = "a file of another kind" if query.flag == "--codelet" else query.flag
    return f"{path} declares its own codelets, and can't be run with {other}"


def _is_about_arrays(query: Query[Any]) -> str:
    call = query.request.call
    cause = f"--call {shortened(call.strip())!r} is about whole arrays" if call else "there is no --call"
    return (
        f"--lanes is for a function of vectors, called as 'out[i] = f(a[i])', and {cause}; "
        "for a kernel that has no tail, give --size-multiple"
    )


def _lacks(feature: str) -> Callable[[Query[Subject]], bool]:
    return lambda query: feature not in query.it.kernel.traits.supports


def _is_plain_function(subject: Subject) -> bool:
    """Returns whether the kernel makes one number for each element, from numbers that it is given as they are."""
    spec = subject.spec
    if not spec.contents:
        return True
    is_coded = spec.encoded or spec.decoded
    has_items = any(operand.per > 1 or operand.format.kind == "struct" for operand in spec.signature.operands)
    return spec.is_elementwise and len(spec.signature.outputs) == 1 and not (is_coded or has_items)


def _has_complex(subject: Subject) -> bool:
    return any(operand.format.is_complex for operand in subject.spec.signature.operands)


def _has_unjudged_output(subject: Subject) -> bool:
    """Returns whether it has more than the one number for each element that an operation or an expression gives."""
    spec = subject.spec
    if not spec.contents or spec.operation.function or subject.helper("reference"):
        return False
    return len(spec.contents.outputs) > 1 or spec.contents.outputs[0].per > 1


def _names_unjudged_output(query: Query[Subject]) -> str:
    spec = query.it.spec
    first, *others = spec.values.outputs
    need = "has a second output" if others else f"has one output for {first.per} elements"
    if "structs" in query.it.kernel.traits.supports:
        remedy = "--reference FILE.py:FUNCTION, --reference-call CALL or --decode CALL"
    else:
        name = spec.values.outputs[-1].name
        remedy = f"--reference FILE.py:FUNCTION or --reference-call CALL, or leave it unchecked with {name}=scratch"
    return f"the kernel {need}, which {spec.operation.name} does not give; give {remedy}"


def _converts(subject: Subject) -> bool:
    """Returns whether it is we who round or clamp its expected values, and not a reference call."""
    return subject.helper("reference") is None


def _is_directed(query: Query[Subject]) -> bool:
    return Conversion(query.it.spec.output_type, query.request.rounding, query.request.saturate).is_directed


def _has_nothing_to_round(query: Query[Subject]) -> bool:
    target = query.it.spec.output_type
    if target == DOUBLE:
        return query.request.saturate or _is_directed(query)
    return not (target.is_integer or target.is_float)


def _alias(cause: str) -> Callable[[Query[Alias]], str]:
    return lambda query: f"--alias {shortened(query.it.word)!r} {cause.format(it=query.it)}"


def _is_no_input(query: Query[Alias]) -> str:
    names = " and ".join(operand.name for operand in query.it.subject.spec.signature.inputs)
    return f"--alias {shortened(query.it.word)!r} is no input of the call, which has {names}"


def _breaks_alignment(query: Query[Alias]) -> str:
    alias = query.it
    step = alias.out.alignment // alias.out.format.size
    return (
        f"--alias {shortened(alias.word)!r} would break --alignment {alias.subject.spec.contract.alignment}; "
        f"give a multiple of {step}, as in {alias.name}+{step}"
    )


# Those that describe a kernel which is called from C.
CALL_FLAGS = " ".join(flag for flag in C_AND_CXX.flags if flag not in ("--alias", "--alias-only"))
_STRUCTURING = "--operand --encode --decode"
_CONVERTING = "--saturate --rounding"
_TYPES = "--data-type --output-type"
_RACES_ARE_OF_VERTICES = "--ignore-races applies only to a Poplar vertex in a --codelet file"
_NOT_FOR_REDUCTIONS = "{flag} is for element-wise kernels; leave it out for a reduction"

# Before anything is loaded. `it` is the backend, or None for built-in vertices and fused codelets.
BY_BACKEND: list[Limit[Backend | None]] = [
    Limit(
        _TYPES,
        "a complex type and no `--signature`, together with a reduction, `--expr`, or no `--call`",
        lambda q: (
            _complex_types(q)
            and not q.request.signature
            and (not q.request.call or q.request.expr is not None or q.request.reduces)
        ),
        _only_real,
    ),
    Limit(
        "--param",
        "built-in vertices and Python codelets",
        lambda q: not (q.request.call or q.request.expr is not None),
        "--param is for --call and --expr, and there is neither; leave it out",
    ),
    Limit(
        "--coverage",
        "`--scheduler`",
        lambda q: q.request.scheduler,
        "--coverage is measured on this machine alone; leave out --scheduler, and use --jobs",
    ),
    Limit(CALL_FLAGS, "Python codelets", lambda q: _is_catalogue(q.it), _declares_its_own, "--codelet"),
    Limit(
        "--codelet",
        "a Python file together with a file of another kind",
        lambda q: q.it and q.it.is_catalogue and not all(map(q.it.recognises, q.request.codelet)),
        _declares_its_own,
    ),
    Limit(
        "--codelet",
        "a `--call` in Python together with a file of another kind",
        lambda q: q.it is PYTHON_CALLS and not all(map(q.it.recognises, q.request.codelet)),
        "a --call in Python takes only .py files; load a library from one of them, with ctypes or import",
    ),
    Limit(
        "--call",
        "NumPy, torch or JAX, unless there is an `--import` or a `.py` file",
        lambda q: q.it is C_AND_CXX and not (q.request.source_files or q.request.setup) and _module_in_call(q),
        lambda q: f"--call {shortened(q.request.call or '')!r} looks like Python; give --import {_module_in_call(q)}",
    ),
    Limit(
        "--arrays --strided --view --config",
        "anything but a `--call` in Python",
        lambda q: not _takes_flag(q),
        "{flag} is for a --call in Python, with --import MODULE or a --codelet file that ends in .py",
    ),
    Limit(
        "--runner --backend",
        "CUDA",
        lambda q: q.it and q.it.name == "CUDA",
        "{flag} is for kernels that are built for a processor; leave it out for {it.name}",
    ),
    Limit(
        "--include --link --cflags --cc --cxx --runner --backend",
        "a `--call` in Python",
        lambda q: q.it is PYTHON_CALLS,
        "{flag} is for compiled kernels; leave it out for {it.name}",
    ),
    Limit(
        "--operand",
        "a struct, for a `--call` in Python",
        lambda q: q.it is PYTHON_CALLS and not all(map(_is_of_numbers, q.request.operand)),
        "--operand names no type that --data-type takes, and a --call in Python has no structs; give one such as uint8",
    ),
    Limit(
        "--workers --trace --separate-operands",
        "anything but IPU assembly",
        lambda q: not _takes_flag(q),
        "{flag} is for IPU assembly, in a --codelet file that ends in .S",
    ),
    Limit(
        "--target",
        "IPU assembly, Python functions and CUDA",
        lambda q: _is_called(q.it) and not _takes_flag(q),
        "--target is for kernels that are built for a processor; leave it out for {it.name}",
    ),
    Limit(
        "--ignore-races",
        "built-in vertices",
        lambda q: not (q.request.codelet or q.request.call),
        _RACES_ARE_OF_VERTICES,
    ),
    Limit(
        "--ignore-races --lanes",
        "IPU assembly, Python functions and CUDA",
        lambda q: _is_called(q.it) and not _takes_flag(q),
        "{flag} is for C and C++ kernels; leave it out for {it.name}",
    ),
    Limit(
        "--call",
        "`out2`, for IPU assembly with no `--signature`",
        lambda q: (
            q.it
            and q.it.name == "assembly"
            and not q.request.signature
            and re.search(r"[(,=&]\s*out2\s*[,)[]", q.request.call or "")
        ),
        "an assembly vertex can have only one output, unless a --signature names them; leave out2 out",
    ),
    Limit(
        "--include --setup --cxx --runner",
        "IPU assembly, unless there is a `--reference-call`, an `--operand`, `--encode` or `--decode`",
        lambda q: (
            q.it
            and q.it.has_helpers_in_c
            and not (q.request.reference_call or q.request.operand or q.request.encode or q.request.decode)
        ),
        "{flag} is for C and C++ kernels; leave it out for {it.name}",
    ),
    Limit(
        "--family --vertex --vertexRE --operation --cast --allow-misaligned",
        "the fused codelet of `--expr`",
        lambda q: q.it is None and q.request.expr is not None,
        "{flag} and --expr both select vertices; give one of them",
    ),
    Limit(
        _CONVERTING,
        "built-in vertices",
        lambda q: not (q.request.codelet or q.request.call),
        "{flag} says what your own kernel does; the built-in vertices convert as C does",
    ),
    Limit(
        "--expr --reference",
        "`--reference-call`, unless there is a `--signature`",
        lambda q: q.request.reference_call is not None and q.request.signature is None,
        "{flag} and --reference-call both say what the kernel computes; give one of them",
        "--reference-call",
    ),
    Limit(
        "--lanes --cast",
        "a reduction",
        lambda q: q.request.reduces and (q.flag == "--lanes" or _is_called(q.it)),
        _NOT_FOR_REDUCTIONS,
    ),
    Limit(
        _STRUCTURING,
        "a reduction that has no `--expr`",
        lambda q: q.request.reduces,
        "{flag} needs a reduction of an expression; add --expr a",
    ),
    Limit(
        "--expr",
        "a reduction that has no `--call`",
        lambda q: q.request.reduces and (_is_called(q.it) or q.request.expr is not None),
        "--expr with a reduction is for a kernel of your own; give its --call",
    ),
    Limit(
        "--operand --input-types --output-type --cast",
        "`--signature`",
        lambda q: q.request.signature is not None,
        "{flag} and --signature both give types; write each operand's in the signature, as in x: block_q8[n/32]",
    ),
    Limit(
        "--lanes",
        "`--signature`",
        lambda q: q.request.signature is not None,
        "--lanes is for a function of vectors, and has no use for a shape; leave it out",
    ),
    Limit(
        "--size2 --b-slices",
        "`--signature`",
        lambda q: q.request.signature is not None,
        "{flag} is for PopLibs' broadcasts; give each dimension by name, as in --size m=3,n=5",
    ),
    Limit(
        "--encode",
        "a `--signature` and `--expr` or `--reference`, unless there is a `--decode` or a stated error",
        lambda q: (
            q.request.signature
            and not any(map(q.request.has, ("--decode", "--reference-call", "--max-abs-error", "--max-rel-error")))
        ),
        "the kernel gets the encoded values, which are not those that were drawn; say what they stand for, "
        "as in --decode 'dequantize(x, values, n)', or give a --reference-call; weights that are only rearranged "
        "can be packed in --setup",
    ),
    Limit(
        "--update",
        "an element-wise kernel",
        lambda q: _is_called(q.it) and not q.request.reduces,
        "--update is for a reduction; give --reduce NAME too, or leave it out",
    ),
    Limit("--lanes", "a kernel that has no `--call`", lambda q: not q.request.call, _is_about_arrays),
]

# Once the backend has read the call, and before it builds anything for a type.
BY_CALL: list[Limit[Inferred]] = [
    Limit(_TYPES, "a complex type, for a Poplar vertex", lambda q: _complex_types(q) and q.it.has_fields, _only_real),
]

# Once the operation and the types are known.
BY_CLAIM: list[Limit[Claim]] = [
    Limit(
        "--output-type",
        "a named operation on complex numbers that gives another type",
        lambda q: (
            not q.it.operation.is_users
            and (q.it.data_type.is_complex or q.it.output_type.is_complex)
            and q.it.output_type != q.it.operation.result_format(q.it.data_type)
        ),
        lambda q: (
            f"{q.it.operation.name} of {q.it.data_type.name} gives "
            f"{q.it.operation.result_format(q.it.data_type).name}; leave --output-type out, or give --reference"
        ),
    ),
    Limit(
        "--input-types",
        "any named operation but `SCALED_ADD` and its like",
        lambda q: q.it.input_types and not q.request.expr and (not q.it.operation.is_scaled or q.it.operation is FILL),
        "the inputs of {it.operation.name} have one type, unlike those of SCALED_ADD and its like; "
        "give that as the data type, and the result's as the output type",
    ),
    Limit(
        "--output-type --cast --operand",
        "a scaled operation, if it changes the result's type",
        lambda q: q.it.operation.is_scaled and q.it.output_type != q.it.data_type,
        "{it.operation.name} gives {it.data_type.name}; leave --output-type out",
    ),
    Limit(
        _STRUCTURING,
        "a scaled operation",
        lambda q: q.it.operation.is_scaled,
        "{flag} does not go with a scaled operation; give --expr {it.operation.formulas[0]!r} and --param",
    ),
    Limit(
        "--expr",
        "a kernel of more than three inputs, unless it is a Python codelet",
        lambda q: q.it.operation.arity > 3,
        "--expr has {it.operation.arity} operands, but a --call gets a, b and c at most, unless it has a --signature",
    ),
]

# Once the kernel is loaded, so that its traits and its signature are known.
BY_SUBJECT: list[Limit[Subject]] = [
    Limit(
        "--call",
        "both `inner()` and `outer()` among the fields of an assembly vertex",
        lambda q: (
            not q.it.spec.signature.is_shaped
            and {"inner", "outer"} <= {extent_of(operand.axes) for operand in q.it.spec.signature.inputs}
        ),
        "inner() and outer() both take their length from --size2, so a call can have only one of them",
    ),
    Limit(
        f"--reference-call {_STRUCTURING}",
        "an assembly vertex of several rows, or with a broadcast vector",
        lambda q: (
            "trace" in q.it.kernel.traits.measures
            and not (q.it.spec.signature.is_one_row or q.it.spec.signature.is_shaped)
        ),
        "a C function is called on one row, but this vertex takes several, or a broadcast vector; "
        "leave {flag} out, and give --operation, --expr or --reference",
    ),
    Limit(
        _TYPES,
        "a complex type, for IPU assembly with no `--signature`",
        lambda q: _complex_types(q) and not ("complex" in q.it.kernel.traits.supports or q.request.signature),
        _only_real,
    ),
    Limit(_STRUCTURING, "a Poplar vertex", _lacks("structs"), "{flag} is for plain functions, not for a Poplar vertex"),
    Limit(
        "--reference-call",
        "a Poplar vertex of several rows",
        lambda q: not q.it.helper("reference"),
        "--reference-call is called on one row, and this vertex takes several; give --expr",
    ),
    Limit(
        "--call",
        "a second output, or one output for several elements, unless a reference or `--decode` gives their values",
        lambda q: _has_unjudged_output(q.it),
        _names_unjudged_output,
    ),
    Limit(
        "--lanes",
        "a Poplar vertex",
        _lacks("lanes"),
        "--lanes is for plain functions; leave it out for a Poplar vertex",
    ),
    Limit("--lanes", "a call on whole arrays", lambda q: "long rows" in q.it.kernel.traits.supports, _is_about_arrays),
    Limit(
        "--lanes",
        "blocks, structs or `out2`",
        lambda q: q.it.spec.contents,
        "--lanes is for one output and plain numbers; call a function of arrays instead",
    ),
    Limit(
        "--ignore-races",
        "anything but a Poplar vertex",
        lambda q: "structs" in q.it.kernel.traits.supports,
        _RACES_ARE_OF_VERTICES,
    ),
    Limit(
        "--reference",
        "`--compare-cycles`",
        lambda q: q.request.compare_cycles and "cycles" in q.it.kernel.traits.measures,
        "no built-in vertex does what --reference does, so there is no estimate",
        "--compare-cycles",
    ),
    Limit(
        "--compare-cycles",
        "a `--signature`, blocks, converted inputs, or a `--reference-call` with no `--operation`",
        lambda q: (
            "cycles" in q.it.kernel.traits.measures
            and (q.it.spec.contents or q.it.spec.operation.is_unnamed or q.it.spec.signature.is_shaped)
        ),
        "no built-in vertex does what this one does, so there is no estimate; leave --compare-cycles out",
    ),
    Limit(_CONVERTING, "a reduction", lambda q: q.it.spec.operation.is_fold, _NOT_FOR_REDUCTIONS),
    Limit(
        _CONVERTING,
        "a scaled operation",
        lambda q: _converts(q.it) and q.it.spec.operation.is_scaled,
        "{flag} does not apply to {it.spec.operation.name}; "
        "give --expr {it.spec.operation.formulas[0]!r}, with a --param for each scale",
    ),
    Limit(
        _CONVERTING,
        "complex numbers or `out2`, unless there is a `--reference-call`",
        lambda q: (
            _converts(q.it)
            and (_has_complex(q.it) or len(q.it.spec.signature.outputs) > 1)
            and q.it.spec.is_elementwise
        ),
        "{flag} is for one output of real numbers; give a --reference-call that does it",
    ),
    Limit(
        _CONVERTING,
        "an output of doubles or of truth values",
        lambda q: _converts(q.it) and _has_nothing_to_round(q),
        "{flag} is for an output of integers or of floats narrower than double, not {it.spec.output_type.name}",
    ),
    Limit(
        "--rounding",
        "`accuracy`, if floats are rounded in one direction",
        lambda q: q.request.command == "accuracy" and q.it.spec.output_type.is_float and _is_directed(q),
        "accuracy scores floats as rounded to nearest even; leave out `accuracy` to test {request.rounding}",
    ),
]

# For each value of --alias. --strict adds every alias that no row here refuses.
BY_ALIAS: list[Limit[Alias]] = [
    Limit(
        "--alias",
        "`--lanes`",
        lambda q: q.it.subject.spec.signature.lanes,
        _alias("is for arrays in memory, and --lanes passes vectors in registers; give one of them"),
    ),
    Limit(
        "--alias",
        "Python codelets, Poplar vertices and views",
        lambda q: "alias" not in q.it.subject.kernel.traits.supports,
        _alias(
            "is for a plain C or C++ function or IPU assembly, given with --call, or a Python function with no views"
        ),
    ),
    Limit(
        "--alias",
        "a reduction",
        lambda q: q.it.subject.spec.operation.is_fold,
        _alias("is for element-wise kernels; leave it out for a reduction"),
    ),
    Limit(
        "--alias",
        "a call that works in place already",
        lambda q: q.it.subject.spec.signature.works_in_place,
        _alias("needs a call with `out`, and this one works in place already; leave it out"),
    ),
    Limit(
        "--alias",
        "an operand that is no input",
        lambda q: q.it.name not in q.it.subject.spec.signature or not q.it.input.is_input,
        _is_no_input,
    ),
    Limit(
        "--alias",
        "an input that is a single value",
        lambda q: not q.it.input.is_full,
        _alias("is a single value, so out can't be it"),
    ),
    Limit(
        "--alias",
        "an input of a `--signature` whose shape is not the output's, or either of them with a stride",
        lambda q: q.it.input.is_shaped and (q.it.input.axes != q.it.out.axes or q.it.input.strides or q.it.out.strides),
        _alias("and {it.out.name} must have the same dimensions, and the call must take no stride of them"),
    ),
    Limit(
        "--alias",
        "an input whose items differ in size from those of `out`",
        lambda q: q.it.input.format.size != q.it.out.format.size,
        _alias("holds {it.input.format.name} and out holds {it.out.format.name}, which differ in size"),
    ),
    Limit(
        "--alias",
        "an input whose items differ in number or alignment from those of `out`",
        lambda q: q.it.input.per != q.it.out.per or q.it.input.format.alignment != q.it.out.format.alignment,
        _alias("and out differ in their number of items, or in alignment"),
    ),
    Limit(
        "--alias",
        "blocks, structs or `out2`, if it has an offset such as `a+1`",
        lambda q: q.it.lead and q.it.subject.spec.contents,
        _alias("is for one output of plain numbers; with blocks, structs or out2, give --alias {it.name}"),
    ),
    Limit(
        "--alias",
        "several rows or a broadcast vector, if it has an offset such as `a+1`",
        lambda q: q.it.lead and not q.it.subject.spec.signature.is_one_row,
        _alias("is for one row, with no broadcast vector; give --alias {it.name}"),
    ),
    Limit(
        "--alias",
        "an `--alignment` that its offset would break",
        lambda q: q.it.lead * q.it.out.format.size % q.it.out.alignment,
        _breaks_alignment,
    ),
]

# For the device that runs the tests, and the one that they are compared with.
BY_TARGET: list[Limit[None]] = [
    Limit(
        "--target",
        "`--runner`",
        lambda q: q.request.runner is not None,
        "--target chooses the runner itself; give --target, or else --cc and --runner",
    ),
    Limit(
        "--target",
        "built-in vertices, and the fused codelet of `--expr`",
        lambda q: not (q.request.codelet or q.request.call or q.request.command == "scan"),
        "--target is for your own kernel; name one with --codelet and --call",
    ),
]

BY_MODULE_SCAN: list[Limit[None]] = [
    Limit(
        "--compile-commands --cflags --include --link --cc --cxx --runner --target --coverage",
        "a scan of Python",
        lambda q: True,
        "{flag} is for a scan of C and C++; leave it out for Python",
    ),
    Limit(
        "scan",
        "C and Python at once",
        lambda q: not all(map(PYTHON_CALLS.recognises, q.request.path)),
        "a scan is of C and C++, or else of .py files and modules; give each its own, and run them with `batch`",
        "--path",
    ),
]

BY_DEVICE: list[Limit[DeviceType]] = [
    Limit(
        "--compare-cycles",
        "C and C++ kernels, and Python functions",
        lambda q: q.it is NATIVE,
        "--compare-cycles needs tile cycles, and {it.name} has none; leave it out for a C, C++ or Python kernel",
    ),
    Limit(
        "--compare-cycles",
        "the device `Cpu`",
        lambda q: not q.it.cycles,
        "--compare-cycles needs tile cycles, and {it.name} has none; use Sim2",
    ),
]

# For the subjects that `accuracy` would measure. Beside others, reductions only get a note.
BY_FUNCTION: list[Limit[Subject]] = [
    Limit(
        "accuracy",
        "a kernel with a `--signature`, or an operation that brings one",
        lambda q: q.it.spec.signature.is_shaped,
        "a result of many elements has no largest error; leave out `accuracy` to test this kernel",
    ),
    Limit(
        "accuracy",
        "a reduction",
        lambda q: q.it.spec.operation.is_fold,
        "a reduction's error depends on its row, so it has no largest; leave out `accuracy` to test it",
    ),
    Limit(
        "accuracy",
        "a vertex that broadcasts a vector",
        lambda q: any(operand.axes and not operand.is_full for operand in q.it.spec.values.inputs),
        "accuracy needs a value of its own or one scalar for each operand, and {it.naming.name} broadcasts; "
        "choose a vertex such as BinaryOp1D",
        "--vertex",
    ),
    Limit(
        "accuracy",
        "complex numbers",
        lambda q: _has_complex(q.it),
        "accuracy measures functions of real numbers only; leave out `accuracy` to test this kernel",
    ),
    Limit(
        "accuracy",
        "blocks, `--encode`, `--decode` or `out2`",
        lambda q: not _is_plain_function(q.it),
        "accuracy measures one result of plain numbers, without blocks, --encode, --decode or out2; "
        "leave out `accuracy` to test this kernel",
    ),
]

# For `tensor`, whose request says all.
BY_TENSOR_WORK: list[Limit[None]] = [
    Limit(
        "--operation --expr --in-place --fuse --print-codelet",
        "`tensor --reduce`",
        lambda q: q.request.reduce,
        "{flag} is for element-wise work, and does not go with --reduce; run them apart",
    ),
    Limit(
        "--dims",
        "element-wise work in `tensor`",
        lambda q: not q.request.reduce,
        "--dims is for a reduction; give --reduce NAME, or leave it out",
    ),
]

LIMITS: list[Limit[Any]] = [
    *BY_BACKEND,
    *BY_CALL,
    *BY_CLAIM,
    *BY_SUBJECT,
    *BY_ALIAS,
    *BY_TARGET,
    *BY_MODULE_SCAN,
    *BY_DEVICE,
    *BY_FUNCTION,
    *BY_TENSOR_WORK,
]
