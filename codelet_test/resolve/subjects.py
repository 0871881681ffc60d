"""Turns a request into a selection of tests: the subjects, their sizes, and the settings that they are run with."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from codelet_test.engine.running import subject_of
from codelet_test.errors import Span, UsageError
from codelet_test.model.kernel import Mode
from codelet_test.model.settings import NATIVE, DeviceType, Settings
from codelet_test.model.source import Loaded
from codelet_test.model.spec import Contract, Tolerance
from codelet_test.model.subject import Subject
from codelet_test.model.targets import on_target
from codelet_test.numerics.formats import QUARTER
from codelet_test.operations.shaped import find_shaped
from codelet_test.plan.selection import Selection
from codelet_test.plan.sizes import Sizes, parse_sizes
from codelet_test.resolve.aliases import with_aliases
from codelet_test.resolve.limits import BY_BACKEND, BY_DEVICE, BY_FUNCTION, BY_SUBJECT, check
from codelet_test.resolve.loading import backend_of, load, suggesting_native
from codelet_test.resolve.request import Request
from codelet_test.resolve.variants import Variant, variants_of

if TYPE_CHECKING:
    from codelet_test.expr.arithmetic import Arithmetic

_Rebind = Callable[[Loaded], Loaded]
_DEFAULT_SIZE = "[25,12,21]"
# Whatever is tested, these can change a test's verdict, so a command that repeats it has them.
VERDICT_FLAGS = (
    "--device-type", "--random-seed", "--max-ulp", "--ignore-data", "--disable-fp-exceptions", "--timeout",
    "--compare-cycles", "--cycle-threshold", "--baseline", "--strict", "--thorough",
)  # fmt: skip


def selection_from(request: Request, rebind: _Rebind = lambda loaded: loaded) -> Selection:
    """Returns the tests that are to be run or listed. `rebind` may give a kernel that is built already."""
    is_users = request.codelet or request.call
    requests = _spelt_out(request)
    has_names = requests[0].signature is not None
    sizes = parse_sizes(request.size or (() if is_users else (_DEFAULT_SIZE,)), request.thorough, has_names)
    second_sizes, subjects = parse_sizes(request.size2), [each for one in requests for each in _subjects(one, rebind)]
    is_on_tile = "cycles" in subjects[0].kernel.traits.measures
    settings = replace(
        settings_from(request, request.device_type if is_on_tile else NATIVE),
        is_sweep=not sizes,
        batch_size=request.group_tests or Settings.batch_size,
        tiles=request.num_tiles or Settings.tiles,
        keep_buffers=request.print_buffers,
        profiles=request.report,
        traces=request.trace,
    )
    subjects = list(with_aliases(_fitted(subjects, request, settings, "watch"), request))
    if request.trace and (len(list(islice(sizes, 2))) != 1 or len(subjects) > 1 or len(request.align_start) > 1):
        raise UsageError("--trace shows every instruction, so give one --size, of one operation and type", "--trace")
    return Selection(
        subjects=subjects,
        settings=settings,
        sizes=sizes,
        second_sizes=second_sizes,
        align_starts=request.align_start,
        slices=request.b_slices,
        operand_distance=request.offset_operands,
        data_start=request.data_start,
        align_only=request.align_only,
        offsets=tuple(sorted(dict(request.align_each).items())),
        calls=request.calls,
        preceded_by=request.preceded_by,
        input_values=tuple(dict(request.input_value).items()),
        planted=tuple(dict(request.plant).items()),
        is_guided=request.command != "list",
    )


def functions_from(request: Request) -> Selection:
    """Returns the subjects that `accuracy` is to measure."""
    settings = Settings(seed=request.random_seed, timeout=request.timeout, flags=request.repro_flags(*VERDICT_FLAGS))
    asked = _fitted(subjects_of(request), request, settings, "values")
    measured = [subject for subject in asked if not subject.spec.operation.is_fold] or asked
    if not (request.codelet or request.call):
        measured = _one_for_each_function(measured, request)
    for subject in measured:
        check(BY_FUNCTION, request, subject)
    kept = set(measured)
    left_out = [subject for subject in asked if subject not in kept]
    return Selection(subjects=measured, left_out=left_out, settings=settings, sizes=Sizes(), second_sizes=Sizes())


def settings_from(request: Request, device: DeviceType) -> Settings:
    """Returns how tests are to be run and judged on this device."""
    for each in filter(None, (device, request.compare_cycles)):
        check(BY_DEVICE, request, each)
    measures_time = request.cycles and device is NATIVE and not request.runner
    holds_speedups = measures_time and bool(request.baseline or request.save_baseline)
    return Settings(
        device=device,
        compare_with=request.compare_cycles,
        cycle_threshold=request.cycle_threshold,
        seed=request.random_seed,
        check_values=not request.ignore_data,
        trap_padding=not request.disable_fp_exceptions,
        strict=request.strict,
        thorough=request.thorough,
        is_emulated=bool(request.runner),
        measures_time=measures_time,
        times_in_rounds=holds_speedups,
        coverage=request.coverage,
        timeout=request.timeout,
        callables=request.callables,
        flags=(*request.repro_flags(*VERDICT_FLAGS), *(["--cycles"] if measures_time and request.baseline else [])),
    )


def _spelt_out(request: Request) -> list[Request]:
    """Returns it with a `signature` wherever other flags stand for one."""
    if not _may_have_shape(request):
        return [request]
    from codelet_test.resolve.shapes import spelt_out  # Most runs are spared its imports.

    return spelt_out(request)


def _may_have_shape(request: Request) -> bool:
    has_one_result = re.search(r"\bout\s*\[\s*0|\*\s*out\b", request.call or "") and not request.reduces
    return bool(
        request.signature is not None or request.expr or has_one_result or any(map(find_shaped, request.operation))
    )


def subjects_of(request: Request) -> list[Subject]:
    """Returns them as they are loaded. None has been compiled or run."""
    return [each for one in _spelt_out(request) for each in _subjects(one, lambda loaded: loaded)]


def _subjects(request: Request, rebind: _Rebind) -> list[Subject]:
    backend = backend_of(request)
    subjects: list[Subject] = []
    with suggesting_native(backend, request):
        check(BY_BACKEND, request, backend)
        for variant in variants_of(request):
            loaded = [subject_of(rebind(each)) for each in load(backend, request, variant)]
            subjects += map(variant.applied_to, _under_contract(loaded, request, variant))
    for subject in subjects:
        check(BY_SUBJECT, request, subject)
    return [_on_target(each, request.target_name) for each in subjects] if request.target else subjects


def _on_target(subject: Subject, target: str) -> Subject:
    return replace(subject, spec=replace(subject.spec, label=on_target(subject.spec.label, target)))


def _under_contract(subjects: Sequence[Subject], request: Request, variant: Variant) -> Iterator[Subject]:
    """Yields each under the request's contract and tolerance, whose fields are named as their flags are."""
    contract, tolerance = (_given_fields(request, kind) for kind in (Contract, Tolerance))
    names = [f"--{name.replace('_', '-')}" for name in (*contract, *tolerance)]
    flags = request.repro_flags(*names, "--lanes")
    for_quarter = (*flags, *request.repro_flags("--fp8-format", "--fp8-scale"))
    domains = dict(contract.pop("domain", ()))
    contract |= {"domain": domains.pop("", None), "domains": tuple(domains.items())}
    if request.require:
        contract["require"] = tuple(_requirement(text, variant, subjects[0]) for text in request.require)
    terms = Contract(**contract), Tolerance(max_ulp=request.max_ulp, **tolerance)
    for subject in subjects:
        has_quarter = any(operand.format.name == QUARTER.name for operand in subject.spec.values.operands)
        yield subject.with_contract(*terms, for_quarter if has_quarter else flags)


def _requirement(text: str, variant: Variant, subject: Subject) -> "Arithmetic":
    from codelet_test.expr.arithmetic import read_arithmetic  # Most runs are spared its imports.

    span, signature = Span.of("--require", text), subject.spec.signature
    constants = {name: value for name, value in variant.constants.items() if isinstance(value, int)}
    rule = read_arithmetic(span).with_constants(constants)
    known = (*signature.variables, *signature.strides) if signature.is_shaped else ("n",)
    for name in (each for each in rule.names if each not in known):
        found = re.search(rf"\b{re.escape(name)}(?!\w)", span.text)
        raise (span.part(*found.span()) if found else span).error(
            f"{name} is no size; there is {', '.join(known) or 'none'}"
        )
    return rule


def _given_fields(request: Request, kind: type[Contract | Tolerance]) -> dict[str, Any]:
    # --max-ulp is among the VERDICT_FLAGS, and 0 is a value of it.
    names = (field.name for field in fields(kind) if field.name not in ("max_ulp", "domains"))
    return {name: value for name in names if (value := getattr(request, name))}


def _fitted(subjects: list[Subject], request: Request, settings: Settings, mode: Mode) -> list[Subject]:
    """Returns them with the inputs and the sizes that only running their references can show to be right."""
    if subjects[0].spec.signature.is_shaped:
        from codelet_test.resolve.empty_sizes import without_undefined_sizes  # Most runs are spared its imports.

        return [without_undefined_sizes(subject, settings) for subject in subjects] if mode == "watch" else subjects
    if not (request.rounding or request.saturate or request.reference_call):
        return subjects
    from codelet_test.resolve.quantising import quantised  # Most runs are spared its imports.

    return [quantised(subject, settings, mode) for subject in subjects]


def _one_for_each_function(subjects: list[Subject], request: Request) -> list[Subject]:
    """Built-in vertices of all forms share their arithmetic, so one is enough, unless forms were named."""
    named = {word.lower() for word in request.vertex}
    first: dict[object, Subject] = {}
    for subject in subjects:
        spec, name = subject.spec, subject.naming.name
        form = name if name.lower() in named else None
        if form or len(spec.signature.outputs) == 1:
            first.setdefault((form, spec.operation, spec.data_type, spec.output_type), subject)
    return list(first.values()) or subjects
