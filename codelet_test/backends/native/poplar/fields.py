"""Finds a vertex's fields, by a program that asks the compiler whether each name in the source is one."""

import os
import re
import subprocess
from enum import IntEnum
from functools import partial
from pathlib import Path

from codelet_test.backends.common.compiler import CompileError, call_compiler, identity
from codelet_test.backends.native import cache
from codelet_test.backends.native.poplar.classes import VertexType
from codelet_test.backends.native.poplar.source import PROBE_NAME, Source, compile_failure
from codelet_test.errors import UsageError
from codelet_test.frozen import frozen
from codelet_test.numerics.formats import FORMATS, Format

# A name after a type or a comma, and before what can follow a member's name.
_DECLARED = re.compile(r"(?:(?<=\w)\s+|[>,*&\]]\s*)([A-Za-z_]\w*)(?=\s*(?:[;,{\[]|=(?!=)|__attribute__|alignas))")
_KEYWORDS = """
    alignas auto bool break case char char8_t char16_t char32_t wchar_t class const constexpr continue default delete do
    double else enum extern false final float friend inline int long mutable namespace new noexcept nullptr operator
    override private protected public return short signed static struct template this throw true try typename union
    unsigned virtual void volatile and or not xor _Complex _Float16 _Float32 _Float64
"""
_SECONDS = 10


class Direction(IntEnum):
    STATE = 0
    INPUT = 1
    OUTPUT = 2
    IN_OUT = 3


@frozen
class Field:
    name: str
    direction: Direction
    # 0 for a scalar, 1 for a vector, 2 for rows.
    rank: int
    # None if its elements are no numbers.
    format: Format | None
    alignment: int
    has_size: bool
    is_short_span: bool
    # What its initialiser or the constructor gives it, if either does.
    initial_bytes: bytes

    @property
    def is_plain(self) -> bool:
        return self.direction == Direction.STATE and self.rank == 0


@frozen
class Declaration:
    type: VertexType
    workers: int
    # In the order of declaration, inherited ones first.
    fields: tuple[Field, ...]


def declaration_of(source: Source, vertex: VertexType) -> Declaration:
    probe = _probe(source, vertex)
    key = cache.key_of("fields", probe, source.flags, identity(source.tools, "c++"))
    printed = cache.contents(key, partial(_run_probe, probe, source)).decode(errors="replace")
    if obstacle := re.search(r"^obstacle (.*)", printed, re.MULTILINE):
        raise UsageError(f"{vertex.spelling} can't be run as a vertex: {obstacle[1]}", "--vertex")
    rows = sorted((line.split() for line in re.findall(r"^field (.*)", printed, re.MULTILINE)), key=lambda r: int(r[1]))
    workers = re.findall(r"^workers (\d+)$", printed, re.MULTILINE)[0]
    return Declaration(vertex, int(workers), tuple(map(_field, rows)))


def _field(words: list[str]) -> Field:
    name, _, direction, rank, kind, size, alignment, has_size, is_short, initial = words
    fitting = (
        f for f in FORMATS.values() if f.size == int(size) and kind == (f.name if f.name == "quarter" else f.kind)
    )
    return Field(
        name, Direction(int(direction)), int(rank), next(fitting, None), int(alignment), has_size == "1",
        is_short == "1", bytes.fromhex(initial[1:]),
    )  # fmt: skip


def _probe(source: Source, vertex: VertexType) -> str:
    names = sorted(name for name in set(_DECLARED.findall(source.code)) - set(_KEYWORDS.split()) if name[:2] != "__")
    lines = [f'# 1 "{PROBE_NAME}"']
    for name in names:
        lines += [
            f"template <class V> auto ct_try_{name}(ct_poplar::probe<V> &p, int) -> decltype(p.print(0, &V::{name}))",
            f'{{ p.print("{name}", &V::{name}); }} void ct_try_{name}(ct_any, long) {{}}',
        ]
    calls = "".join(f"ct_try_{name}(p, 0);\n" for name in names)
    lines.append(f"void ct_probe() {{ static ct_poplar::probe<ct_vertex> p;\n{calls}}}")
    classes = set(re.findall(r"\w+(?=\s*\(\s*(?:void)?\s*\)\s*;)", source.code))
    classes &= set(re.findall(r"\b(?:class|struct)\s+(?:\[\[.*?\]\]\s*)*(\w+)", source.code, re.DOTALL))
    undefined = sorted(classes - set(re.findall(r"::\s*(\w+)\s*\(\s*(?:void)?\s*\)\s*[{:=]", source.code)))
    return "\n".join(
        [
            source.edited(lambda text: _constructible(text, undefined)),
            "struct ct_any { template <class T> ct_any(T &) {} };",
            vertex.inside("\n".join(lines)),
            f"int main() {{ {vertex.namespace}::ct_probe(); }}",
        ]
    )


def _constructible(text: str, undefined: list[str]) -> str:
    """Lets the probe construct a vertex, and so see its initialisers. The code that is tested is never edited.

    Out go constructors that are never defined, the `const` of members with no initialiser, and, to save time, explicit
    instantiations. Lines keep their numbers.
    """
    start = r"(?:^|(?<=[;{}:])(?<!::))[ \t]*"
    patterns = [
        rf"{start}const\b(?=[\w:<>,\s]+;)",
        rf"{start}template\s+(?:class|struct)\s+[\w:]+\s*<[^;{{]*>\s*;",
        *(rf"{start}(?:explicit\s+)?{name}\s*\(\s*(?:void)?\s*\)\s*;" for name in undefined),
    ]
    return re.sub("|".join(patterns), lambda match: " " + "\n" * match[0].count("\n"), text, flags=re.MULTILINE)


def _run_probe(probe: str, source: Source, printed: Path) -> None:
    text, program = printed.with_name("probe.ii"), printed.with_name("probe")
    text.write_bytes(os.fsencode(probe))
    # Unoptimised, so that the bytes which a constructor leaves alone stay as they were.
    flags = [*source.flags, "-O0", "-w", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
    try:
        call_compiler(source.tools, "c++", [str(text), *flags, "-o", str(program)])
        done = subprocess.run(
            [*source.tools.runner, program], env=source.target.environment, stdin=subprocess.DEVNULL,
            capture_output=True, timeout=_SECONDS, check=True,
        )  # fmt: skip
    except CompileError as error:
        raise compile_failure(source.path, error) from None
    except (OSError, subprocess.SubprocessError) as error:
        cause = str(error).replace(str(program), "probe")
        if source.tools.runner:
            said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip()
            raise source.target.start_failure(said.replace(str(program), "probe") or cause) from None
        raise UsageError(f"the vertex of {source.path} could not be constructed: {cause}") from None
    if source.tools.runner and b"workers " not in done.stdout:
        raise source.target.start_failure("it ended, and had not run the program")
    printed.write_bytes(done.stdout)
