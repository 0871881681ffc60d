"""Turns options into a selection of tests."""

import os
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from itertools import islice

from codelet_test.cli.command import Options
from codelet_test.cli.flags import NATIVE_FLAGS
from codelet_test.errors import UsageError
from codelet_test.expr.operation import Expression
from codelet_test.ipu.forms import SHAPES
from codelet_test.model.settings import NATIVE, DeviceType, Settings
from codelet_test.model.subject import Contract, Vertex
from codelet_test.numerics.formats import check_real
from codelet_test.operations.input_types import input_types_from
from codelet_test.plan.selection import Selection
from codelet_test.plan.sizes import parse_sizes
from codelet_test.poplibs import builtin
from codelet_test.poplibs.choice import Candidate, Choice

_DEFAULT_SIZE = "[25,12,21]"
VERDICT_FLAGS = (
    "--device-type", "--random-seed", "--max-ulp", "--ignore-data", "--disable-fp-exceptions", "--timeout",
    "--compare-cycles", "--cycle-threshold", "--baseline", "--strict", "--thorough",
)  # fmt: skip

Builder = Callable[[Candidate], Vertex]


def selection_from(options: Options) -> Selection:
    is_users = options.codelet or options.call
    sizes = parse_sizes(options.size or (() if is_users else (_DEFAULT_SIZE,)), options.thorough)
    second_sizes, vertices = parse_sizes(options.size2), vertices_from(options)
    settings = replace(
        settings_from(options, NATIVE if vertices[0].is_native else options.device_type),
        is_sweep=not sizes,
        strict=options.strict,
        thorough=options.thorough,
        is_emulated=bool(options.runner),
        batch_size=options.group_tests or Settings.batch_size,
        tiles=options.num_tiles or Settings.tiles,
        keep_buffers=options.print_buffers,
        profiles=options.report,
        traces=options.trace,
    )
    for vertex in vertices:
        if vertex.is_native:
            vertex.kernel.hold_to(settings)
    if options.trace and (len(list(islice(sizes, 2))) != 1 or len(vertices) > 1 or len(options.align_start) > 1):
        raise UsageError("--trace shows every instruction, so give one --size, of one operation and type", "--trace")
    return Selection(
        vertices=vertices,
        settings=settings,
        sizes=sizes,
        second_sizes=second_sizes,
        align_starts=options.align_start,
        slices=options.b_slices,
        operand_distance=options.offset_operands,
        data_start=options.data_start,
        align_only=options.align_only,
        offsets=tuple(sorted(dict(options.align_each).items())),
        calls=options.calls,
        input_values=tuple(dict(options.input_value).items()),
    )


def settings_from(options: Options, device: DeviceType) -> Settings:
    for each in (device, options.compare_cycles):
        if options.compare_cycles and not each.cycles:
            advice = "leave it out for a C or C++ kernel" if each is NATIVE else "use Sim2"
            raise UsageError(
                f"--compare-cycles needs tile cycles, and {each.name} has none; {advice}", "--compare-cycles"
            )
    return Settings(
        device=device,
        compare_with=options.compare_cycles,
        cycle_threshold=options.cycle_threshold,
        seed=options.random_seed,
        check_values=not options.ignore_data,
        max_ulp=options.max_ulp,
        trap_padding=not options.disable_fp_exceptions,
        measures_time=options.cycles and device is NATIVE and not options.runner,
        timeout=options.timeout,
        flags=options.repeat(*VERDICT_FLAGS),
    )


def vertices_from(options: Options) -> list[Vertex]:
    """With the kernel's contract that the options give. Most runs are spared the imports here."""
    if options.param:
        from codelet_test.resolve.params import with_params

        vertices = list(with_params(options, _under_contract))
    else:
        vertices = _under_contract(options)
    if options.rounding or options.saturate or options.reference_call:
        from codelet_test.resolve.quantising import quantised

        vertices = [quantised(vertex, options) for vertex in vertices]
    has_alias_flags = hasattr(options, "alias")  # `accuracy` has none.
    if has_alias_flags and (options.alias or options.alias_only or (options.strict and vertices[0].is_native)):
        from codelet_test.resolve.aliasing import with_aliases

        vertices = [each for vertex in vertices for each in with_aliases(vertex, options)]
    return vertices


def _under_contract(options: Options) -> list[Vertex]:
    if options.reduce:
        if options.operation or options.family not in (None, "reduce"):
            raise UsageError("--reduce NAME stands for --family reduce --operation NAME; give one of them", "--reduce")
        options = Options(**vars(options) | {"family": "reduce", "operation": options.reduce})
    options = _with_input_types(options)
    if not options.call or options.expr is not None or options.family == "reduce":
        for fmt in (*options.data_type, *options.output_type):
            check_real(fmt, "--data-type" if fmt in options.data_type else "--output-type")
    for path in options.codelet:
        if not os.path.isfile(path):
            raise UsageError(f"--codelet {path!r} {'is a folder' if os.path.isdir(path) else 'does not exist'}", path)
    python_files = [path for path in options.codelet if path.lower().endswith(".py")]
    native_flags = [flag for flag in (*NATIVE_FLAGS, "--lanes") if options.repeat(flag)]
    if python_files and (native_flags or len(python_files) < len(options.codelet)):
        other = native_flags[0] if native_flags else "a file of another kind"
        raise UsageError(f"{python_files[0]} declares its own codelets, and can't be run with {other}", "--codelet")
    is_assembly = any(path.lower().endswith(".s") for path in options.codelet)
    if not is_assembly and (flags := options.repeat("--workers", "--trace", "--separate-operands")):
        raise UsageError(f"{flags[0]} is for IPU assembly, in a --codelet file that ends in .S", flags[0])
    if native_flags == ["--expr"] and not options.codelet:
        from codelet_test.resolve.expressions import fused_vertices  # Most runs have no expression.

        vertices = fused_vertices(options)
    elif is_assembly:
        from codelet_test.backends.ipu_asm.selecting import assembly_vertices

        vertices = assembly_vertices(options)
    elif not python_files and (options.codelet or native_flags):
        from codelet_test.backends.native.selecting import native_vertices  # A run on the tile is spared its imports.

        vertices = native_vertices(options)
    else:
        vertices = _tile_vertices(options)
    given = {field.name: value for field in fields(Contract) if (value := getattr(options, field.name))}
    flags = options.repeat(*(f"--{name.replace('_', '-')}" for name in given))
    for_quarter = (*flags, *options.repeat("--fp8-format", "--fp8-scale"))
    return [
        vertex.under(
            Contract(**given), for_quarter if "quarter" in (vertex.data_type.name, vertex.output_type.name) else flags
        )
        for vertex in vertices
    ]


def _with_input_types(options: Options) -> Options:
    """With `input_types` as a `Choice` takes them, and the data type that they imply."""
    formats = [fmt for word in options.input_types for fmt in word]
    if not formats:
        return Options(**vars(options) | {"input_types": None})
    if set(options.data_type) - {formats[0]}:
        raise UsageError(f"--input-types says that the data is {formats[0].name}; leave --data-type out", "--data-type")
    input_types = input_types_from(formats)
    if input_types and options.expr is not None:
        raise UsageError("the operands of --expr have one type; give it as --data-type", "--input-types")
    return Options(**vars(options) | {"input_types": input_types, "data_type": (formats[0],)})


def _tile_vertices(options: Options) -> list[Vertex]:
    if options.vertex and options.vertexre:
        raise UsageError("--vertex and --vertexRE both select vertices; give one of them", "--vertexRE")
    files = []
    if options.codelet:
        from codelet_test.backends.tile.load import PythonFile  # Built-in vertices are spared its imports.

        files = [PythonFile(path) for path in options.codelet]
    choice = Choice(
        family=options.family,
        names=options.vertex,
        pattern=options.vertexre,
        data_types=options.data_type,
        input_types=options.input_types,
        output_types=options.output_type,
        casts=options.cast,
        allow_misaligned=options.allow_misaligned,
        updates=options.update,
    ).resolved([name for file in files for name in file.codelets] or SHAPES, options.operation)

    def picked(choice: Choice) -> Iterator[tuple[Candidate, Builder]]:
        for file in files:
            yield from ((candidate, file.build) for candidate in choice.pick(file.candidates()))
        if not files:
            yield from ((candidate, builtin.build) for candidate in choice.pick(builtin.candidates(choice)))

    vertices = [_vertex(candidate, build, options) for candidate, build in picked(choice)]
    if not vertices:
        raise _nothing_matches(options, choice, lambda wider: [candidate for candidate, _ in picked(wider)])
    return vertices


def _vertex(candidate: Candidate, build: Builder, options: Options) -> Vertex:
    source, target = (options.with_metadata(fmt) for fmt in (candidate.data_type, candidate.output_type))
    if isinstance(candidate.operation, Expression):
        from codelet_test.resolve.expressions import as_tested

        candidate = candidate._replace(operation=as_tested(candidate.operation, options))
    return build(candidate._replace(data_type=source, output_type=target))


def _nothing_matches(options: Options, choice: Choice, pick: Callable[[Choice], list[Candidate]]) -> UsageError:
    """Names the one flag without which something would match, and the values that it could have."""
    selecting = "--family --vertex --vertexRE --operation --data-type --cast --output-type --allow-misaligned"
    selecting += " --reduce --update --input-types"
    message = f"no vertex matches {' '.join(options.repeat(*selecting.split()))}"
    loosenings: list[tuple[str, Choice, Callable[[Candidate], str]]] = [
        (
            "--input-types",
            replace(choice, input_types=None),
            lambda c: ",".join(fmt.name for fmt in c.input_types or [c.data_type]),
        ),
        ("--data-type", replace(choice, data_types=()), lambda c: c.data_type.name),
        (
            "--cast",
            replace(choice, casts=()),
            lambda c: c.output_type.name if c.shape.family == "cast" else "",
        ),
        ("--output-type", replace(choice, output_types=()), lambda c: c.output_type.name),
        (
            "--family",
            replace(choice, family="all"),
            lambda c: "all" if choice.family in (None, c.shape.family) else c.shape.family,
        ),
        ("--vertex", replace(choice, names=(), pattern=None), lambda c: c.name),
        ("--operation", replace(choice, operations=()), lambda c: c.operation.name),
    ]
    for flag, wider, value_of in loosenings:
        if values := [value for value in dict.fromkeys(map(value_of, pick(wider))) if value]:
            shown = ", ".join(values[:13]) + ", ..." * (len(values) > 13)
            return UsageError(f"{message}; with the rest as it is, {flag} can be {shown}", flag)
    return UsageError(f"{message}; `codelet-test list` shows what there is")
