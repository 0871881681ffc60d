"""Notes on what the options ask for, and the run does not test."""

from collections.abc import Iterator, Sequence

from codelet_test.cli.command import Options
from codelet_test.errors import UsageError
from codelet_test.model.subject import Vertex
from codelet_test.operations.spellings import spelling_of
from codelet_test.operations.table import CAST, CONVERSIONS
from codelet_test.poplibs.choice import Choice


def idle_words(options: Options, vertices: Sequence[Vertex]) -> list[str]:
    """`vertices` are those that the options selected."""
    notes = []
    # The families of PopLibs' tools select, and print, exactly what those tools do.
    is_as_poplibs = options.family in ("unary", "binary", "cast")
    if not (is_as_poplibs or options.call or options.expr is not None or vertices[0].is_native):
        for flag, word in dict.fromkeys(_unmatched(options, vertices)):
            notes.append(f"{flag} {word} was left out: no vertex matches it together with the other flags")
    if options.param:
        from codelet_test.resolve.unused_params import unused_params  # Most runs are spared its imports.

        notes += unused_params(vertices[0], options)
    return notes


def sweep_only_checks(options: Options, vertices: Sequence[Vertex]) -> Iterator[str]:
    """What `--size` takes from --strict and --thorough. A user who also picks the data means just that one test."""
    if not options.size or options.input_value or options.data_start is not None or not vertices[0].is_native:
        return
    if options.strict and any(vertex.shape.family != "reduce" for vertex in vertices):
        yield (
            "with --size, --strict adds no rows of undefined inputs or of one edge value, "
            "so it can miss a trap or a false floating-point flag; leave out --size for those"
        )
    if options.thorough:
        yield "with --size, --thorough adds no huge sizes and no long run of calls; leave out --size for those"


def _unmatched(options: Options, vertices: Sequence[Vertex]) -> Iterator[tuple[str, str]]:
    """The flags and values that select nothing. A user's call needs no such search: it is refused."""
    names = {vertex.name.lower() for vertex in vertices}
    for word in options.vertex:
        if word.lower().removeprefix("popops::") not in names and not _is_performed(word, options.family, vertices):
            yield "--vertex", word
    reduces = all(vertex.shape.family == "reduce" for vertex in vertices)
    for flag, words in (("--operation", options.operation), ("--reduce", options.reduce)):
        for word in words:
            if not _is_performed(word, "reduce" if reduces else options.family, vertices):
                yield flag, word
    for flag, asked, found in (
        ("--data-type", options.data_type, {vertex.data_type.name for vertex in vertices}),
        ("--output-type", options.output_type, {vertex.output_type.name for vertex in vertices}),
        ("--cast", options.cast, {vertex.output_type.name for vertex in vertices if vertex.shape.family == "cast"}),
    ):
        yield from ((flag, fmt.name) for fmt in asked if fmt.name not in found)


def _is_performed(word: str, family: str | None, vertices: Sequence[Vertex]) -> bool:
    if kinds := CONVERSIONS.get(spelling_of(word)):
        casts = [vertex for vertex in vertices if vertex.operation.name == CAST.name]
        return any((vertex.data_type.kind, vertex.output_type.kind) == kinds for vertex in casts)
    try:
        meant = Choice(family=family).resolved((), [word]).operations
    except UsageError:  # It names a vertex, or an operation of another family.
        return False
    return not {operation.name for operation in meant}.isdisjoint(vertex.operation.name for vertex in vertices)
