"""Compiles one source or header with all of its functions kept, to learn what they are. Nothing is run."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path

from codelet_test.backends.common.compiler import CompileError, Language, call_compiler, tools_of
from codelet_test.backends.native.build import STRICT_FLAGS, usable_flags
from codelet_test.backends.native.build_spec import is_header
from codelet_test.backends.native.instructions import lacking_in
from codelet_test.backends.native.library.declarations import declared_functions
from codelet_test.backends.native.library.guards import (
    FEATURES,
    Guard,
    Guards,
    available_macros,
    flags_of,
    widest_architecture,
)
from codelet_test.backends.native.library.headers import included_texts, taken_for_granted
from codelet_test.backends.native.library.prototypes import Symbols, functions_in, symbols_of
from codelet_test.backends.native.shim import STANDARD_HEADERS, include_lines, standard_include_lines
from codelet_test.backends.native.sources import Sources
from codelet_test.backends.native.target import target_of
from codelet_test.frozen import frozen
from codelet_test.model.scanned import Function
from codelet_test.model.source import Source

_DESCRIBING = ("-g2", "-gdwarf-4", "-gno-split-dwarf", "-fno-lto", "-ffunction-sections", "-fdata-sections")
_KEEPING_FOR_GCC = ("-fkeep-inline-functions", "-fkeep-static-functions")
# The preprocessor's line that says which file the following ones are from. One of a system header has the flag 3.
_LINE_MARKER = re.compile(rb'(?m)^(# \d+ ".*)')
_STATIC_OR_INLINE = re.compile(rb"(?<!\[)(?<!asm )\b(static|inline|__inline|__inline__)\b(?!\s*namespace)")
_NEEDS_INSTRUCTIONS = "target specific option mismatch|(needs|requires) target feature|needs isa option"
_NEEDS_OPTIMISING = "must be an? .*(immediate|constant)|impossible constraint|cannot be used in 'asm'"
_NO_SUCH_HEADER = r"\.h'?:? (No such file|file not found)"
_SYSTEM_LIBRARIES = ("-lm", "-lpthread", "-ldl", "-lrt")
_MOST_ERROR_LINES, _MOST_ADDED_HEADERS = 3, 8


@frozen
class Unit:
    """One file as it compiles. `source` has it as its only file, with the flags that enable all that can run here."""

    source: Source
    functions: Sequence[Function] = ()
    symbols: Symbols = field(default_factory=lambda: Symbols(frozenset(), {}))
    # Why it does not compile, if it does not.
    error: str = ""
    # The instructions that it needs and the processor lacks, if that is why.
    lacks: str = ""

    @property
    def path(self) -> str:
        return self.source.files[0]


def read_unit(source: Source) -> Unit:
    """Where the file does not compile with all its instructions enabled, it is tried with fewer."""
    path, tools = source.files[0], tools_of(source)
    processor = target_of(tools, Sources(source).language).processor
    guards = Guards(Path(path).read_text(encoding="utf-8-sig", errors="replace"), processor, included_texts(source))
    present = available_macros(tools, source.cflags)
    usable = [guard for guard in guards.every if guard.feature.macro in present]
    first_error, unit = "", None
    narrow = sum(each.feature.vector_bytes < 64 for each in usable)
    plain = sum(not each.feature.macro for each in usable)
    for count in dict.fromkeys((len(usable), narrow, plain, 0)):
        enabled = usable[:count]
        try:
            unit = _compiled(replace(source, cflags=(*flags_of(enabled), *source.cflags)))
            break
        except CompileError as error:
            first_error = first_error or in_short(str(error))
    if not unit:
        return Unit(source, error=first_error, lacks=lacking_in(first_error, target_of(tools, "c")) or "")
    has_library = is_header(path) and any(each not in _SYSTEM_LIBRARIES for each in source.links)
    declared = declared_functions(unit.source) if has_library else []
    functions = [_with_flags(each, guards, enabled) for each in (*unit.functions, *declared)]
    if first_error:
        macros = " and ".join(guard.macro for guard in usable[len(enabled) :])
        refusal = f"it does not compile with {macros}: {first_error}"
        functions.append(Function(os.path.basename(path), os.path.realpath(path), 0, path, refusal=refusal))
    elif len(usable) < len(guards.every):
        functions += _for_other_processors(source, guards, usable, {each.name for each in functions})
    return replace(unit, functions=functions)


def _with_flags(function: Function, guards: Guards, enabled: Sequence[Guard]) -> Function:
    """A function that no condition is around may have some inside, so it gets the flags of all."""
    is_own = function.path == os.path.realpath(function.unit)
    around = [guard for guard in guards.around(function.line) if guard in enabled] if is_own else []
    rank = max((FEATURES.index(guard.feature) for guard in around), default=len(FEATURES))
    flags = flags_of(guard for guard in enabled if FEATURES.index(guard.feature) <= rank)
    return function._replace(flags=flags, vector_bytes=max((each.feature.vector_bytes for each in around), default=0))


def _for_other_processors(
    source: Source, guards: Guards, usable: Sequence[Guard], known: set[str]
) -> Iterator[Function]:
    """Yields the functions whose instructions this processor lacks."""
    with suppress(CompileError):
        flags = (*flags_of(guards.every), *source.cflags, *widest_architecture(guards.every))
        for function in _compiled(replace(source, cflags=flags)).functions:
            lacking = [each.feature.name for each in guards.around(function.line) if each not in usable]
            if function.name not in known and lacking:
                yield function._replace(lacks=" and ".join(dict.fromkeys(lacking)))


def _compiled(source: Source) -> Unit:
    """A header may be C++, and may take other headers for granted. Its unit's source then includes those."""
    given, tools, path = source, tools_of(source), source.files[0]
    language: Language = Sources(source).language
    target, retries, first_error = target_of(tools, language), set[str](), None
    further = ["-O0"]
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, "unit.o")
        while True:
            printed, has_failed = _compile(source, language, frozenset(retries), further, made)
            if has_failed:
                first_error = first_error or CompileError(printed)
            # Of a function that is not declared, C may only warn, and then take its result for an int.
            may_lack_headers = is_header(path) and len(source.includes) < len(given.includes) + _MOST_ADDED_HEADERS
            if may_lack_headers and (headers := taken_for_granted(source, printed, has_failed)):
                # One of the library's may take one of the system's for granted in turn.
                added = sorted((*source.includes[len(given.includes) :], *headers), key=os.path.isfile)
                source = replace(source, includes=(*given.includes, *added))
            elif not has_failed:
                functions = [each for each in functions_in(str(made), path) if each.name != "ct_users_main"]
                return Unit(source, functions, symbols_of(str(made)))
            elif re.search(_NEEDS_INSTRUCTIONS, printed) and target.all_instructions not in further:
                further.append(target.all_instructions)
            elif re.search(_NEEDS_OPTIMISING, printed) and "-O1" not in further:
                further.append("-O1")
            elif re.search(STANDARD_HEADERS.pattern, printed) and STANDARD_HEADERS.name not in retries:
                retries.add(STANDARD_HEADERS.name)
            elif is_header(path) and language == "c" and not re.search(_NO_SUCH_HEADER, printed):
                language, source = "c++", given
            else:
                raise first_error or CompileError(printed)


def _compile(
    source: Source, language: Language, retries: frozenset[str], further: Sequence[str], made: Path
) -> tuple[str, bool]:
    """Returns what the compiler printed, and whether it failed."""
    text = made.with_suffix("")
    lines = [*standard_include_lines(retries), *include_lines(Sources(source).headers, source.files[0]), ""]
    text.write_text("\n".join(lines), encoding="utf-8", errors="surrogateescape")
    flags = [flag for flag in usable_flags(source.cflags, language) if not re.fullmatch(STRICT_FLAGS, flag)]
    tools, flags = tools_of(source), [*flags, *_DESCRIBING, *further]
    try:
        if not target_of(tools, language).is_clang:
            arguments = [*flags, *_KEEPING_FOR_GCC, "-x", language, str(text)]
        else:
            expanded = made.with_suffix(".ii" if language == "c++" else ".i")
            call_compiler(tools, language, [*flags, "-E", "-x", language, str(text), "-o", str(expanded)])
            expanded.write_bytes(_with_functions_kept(expanded.read_bytes()))
            arguments = [*flags, "-Wno-unused-command-line-argument", str(expanded)]
        return call_compiler(tools, language, [*arguments, "-c", "-o", str(made)]), False
    except CompileError as error:
        # An error at the end of the file, as for a missing brace, is given a place in the text that includes it.
        place = rf"{re.escape(str(text))}(:\d+)+(?=: (fatal )?error)"
        return re.sub(place, lambda _: source.files[0], str(error)), True


def _with_functions_kept(expanded: bytes) -> bytes:
    """Marks the user's functions as used. Clang's own flag for that also takes intrinsics, which don't compile."""
    parts = _LINE_MARKER.split(expanded)
    for at in range(1, len(parts), 2):
        if b"3" not in parts[at].rpartition(b'"')[2]:
            parts[at + 1] = _STATIC_OR_INLINE.sub(rb"\1 __attribute__((used))", parts[at + 1])
    return b"".join(parts)


def in_short(errors: str) -> str:
    lines = [line for line in errors.splitlines() if "error:" in line] or errors.splitlines()
    return "; ".join(line.replace(os.getcwd() + os.sep, "") for line in list(dict.fromkeys(lines))[:_MOST_ERROR_LINES])
