"""Turns options into a selection of tests."""

import os
from collections.abc import Callable, Iterator
from dataclasses import fields, replace

from codelet_test.cli.command import Options
from codelet_test.codelets import builtin
from codelet_test.codelets.python_file import PythonFile
from codelet_test.errors import UsageError
from codelet_test.numerics.formats import QUARTER, QUARTER_LAYOUTS
from codelet_test.plan.choice import Candidate, Choice
from codelet_test.plan.selection import Selection
from codelet_test.plan.settings import Settings
from codelet_test.plan.shapes import SHAPES
from codelet_test.plan.sizes import parse_sizes
from codelet_test.plan.vertex import Contract, Vertex

_DEFAULT_SIZE = "[25,12,21]"
_VERDICT_FLAGS = (
    "--device-type", "--random-seed", "--max-ulp", "--ignore-data", "--disable-fp-exceptions", "--timeout",
    "--compare-cycles", "--cycle-threshold",
)  # fmt: skip

Builder = Callable[[Candidate, tuple[str, ...]], Vertex]


def selection_from(options: Options) -> Selection:
    sizes = parse_sizes(options.size or (() if options.codelet else (_DEFAULT_SIZE,)))
    second_sizes, settings = parse_sizes(options.size2), settings_from(options)
    return Selection(
        vertices=vertices_from(options),
        settings=settings,
        sizes=sizes,
        second_sizes=second_sizes,
        align_starts=options.align_start,
        slices=options.b_slices,
        operand_distance=options.offset_operands,
        data_start=options.data_start,
    )


def settings_from(options: Options) -> Settings:
    for device in (options.device_type, options.compare_cycles):
        if options.compare_cycles and not device.cycles:
            raise UsageError(f"--compare-cycles needs cycles, and {device.name} has none; use Sim2", "--compare-cycles")
    return Settings(
        device=options.device_type,
        compare_with=options.compare_cycles,
        cycle_threshold=options.cycle_threshold,
        seed=options.random_seed,
        batch_size=options.group_tests or Settings.batch_size,
        tiles=options.num_tiles or Settings.tiles,
        check_values=not options.ignore_data,
        max_ulp=options.max_ulp,
        trap_padding=not options.disable_fp_exceptions,
        keep_buffers=options.print_buffers,
        timeout=options.timeout,
        flags=options.repeat(*_VERDICT_FLAGS),
    )


def vertices_from(options: Options) -> list[Vertex]:
    if options.vertex and options.vertexre:
        raise UsageError("--vertex and --vertexRE both select vertices; give one of them", "--vertexRE")
    files = [_loaded(path) for path in options.codelet]
    choice = Choice(
        family=options.family,
        names=options.vertex,
        pattern=options.vertexre,
        data_types=options.data_type,
        output_types=options.output_type,
        casts=options.cast,
        allow_misaligned=options.allow_misaligned,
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


def _loaded(path: str) -> PythonFile:
    if not os.path.isfile(path):
        raise UsageError(f"--codelet {path!r} {'is a folder' if os.path.isdir(path) else 'does not exist'}", path)
    if not path.lower().endswith(".py"):
        raise UsageError(f"--codelet {path!r} is of no kind that can be run; give a .py file", path)
    return PythonFile(path)


def _vertex(candidate: Candidate, build: Builder, options: Options) -> Vertex:
    """The vertex, with the metadata of quarter data and the kernel's contract that the options give."""
    given = {field.name: value for field in fields(Contract) if (value := getattr(options, field.name))}
    flags = options.repeat(*(f"--{name.replace('_', '-')}" for name in given))
    if QUARTER in (candidate.data_type, candidate.output_type):
        quarter = replace(QUARTER_LAYOUTS[options.fp8_format], scale=options.fp8_scale)
        source, target = (quarter if fmt == QUARTER else fmt for fmt in (candidate.data_type, candidate.output_type))
        candidate = candidate._replace(data_type=source, output_type=target)
        flags += options.repeat("--fp8-format", "--fp8-scale")
    return build(candidate, flags).under(Contract(**given))


def _nothing_matches(options: Options, choice: Choice, pick: Callable[[Choice], list[Candidate]]) -> UsageError:
    """Names the one flag without which something would match, and the values that it could have."""
    selecting = "--family --vertex --vertexRE --operation --data-type --cast --output-type --allow-misaligned"
    message = f"no vertex matches {' '.join(options.repeat(*selecting.split()))}"
    loosenings: list[tuple[str, Choice, Callable[[Candidate], str]]] = [
        ("--data-type", replace(choice, data_types=()), lambda c: c.data_type.name),
        (
            "--cast",
            replace(choice, casts=()),
            lambda c: c.output_type.name if c.shape.family == "cast" else "",
        ),
        ("--output-type", replace(choice, output_types=()), lambda c: c.output_type.name),
        ("--family", replace(choice, family="all"), lambda c: "all"),
        ("--vertex", replace(choice, names=(), pattern=None), lambda c: c.name),
        ("--operation", replace(choice, operations=()), lambda c: c.operation.name),
    ]
    for flag, wider, value_of in loosenings:
        if values := [value for value in dict.fromkeys(map(value_of, pick(wider))) if value]:
            shown = ", ".join(values[:13]) + ", ..." * (len(values) > 13)
            return UsageError(f"{message}; with the rest as it is, {flag} can be {shown}", flag)
    return UsageError(f"{message}; `codelet-test list` shows what there is")
