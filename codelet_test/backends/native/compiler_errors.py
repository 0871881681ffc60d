"""Words a failed build: the compiler's own message about the user's lines, and the flag that may mend it."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from shlex import quote
from urllib.parse import unquote

from codelet_test.backends.common.dialects import processor_of
from codelet_test.backends.native.build_spec import BuildSpec
from codelet_test.backends.native.target import target_of
from codelet_test.backends.native.toolchains.table import ASSEMBLY, toolchain_of, toolchains_of

_MOST_LINES = 25
_LINKER = r"ld returned|linker command failed"
# The start of a message, as opposed to the lines that quote the source below it.
_HEADING = r"\S.*?: (fatal error|error|warning|note):|In file included|\s+from \S+[:,]$|\S.*: (In|At) |\S*ld\S*:"
_NOISE = (
    r"(In file included|\s+) ?from shim:|shim: (In|At) |ct_invoke.*:$|.*/runtime/\w+\.h:.* (note|warning):"
    r"|.*note: .*(macro 'CT_|to silence earlier)|shim:.* (note|warning):"
)
_TRAILER = (
    rf"{_LINKER}|treated as errors|^compilation terminated|^At (top level|global scope):"
    r"|^\d+ (warning|error)s?.* generated|reference to \w+$"
)
_UNCLOSED = r"error: expected (declaration or statement at end of input|'}')"
_FOLDERS_UP = 4
_MOST_HEADERS = 500
_MISSING_HEADER = r"fatal error: (?:'(.+)' file not found|(.+): No such file)"
_PROCESSOR_OF_HEADER = {f"arm_{name}.h": "aarch64" for name in ("neon", "sve", "fp16", "acle")} | {
    f"{name}intrin.h": "x86_64" for name in ("imm", "x86", "xmm", "emm", "smm", "tmm")
}
_UNKNOWN_NAME = (
    r"(?:implicit declaration of function|undeclared (?:function|identifier)|unknown type name) '(\w+)'"
    r"|'(\w+)' (?:undeclared|was not declared|does not name a type)"
)


def is_progress(before: str, after: str) -> bool:
    """Returns whether the later errors are those of a build that got further."""
    return _distance(after) < _distance(before)


def not_run_symbol(name: str) -> str:
    """Returns a symbol that nothing defines. Code that the host cannot run refers to it, and so is refused by name."""
    return "ct_not_run_" + re.sub(r"[^\w]", lambda match: f".{ord(match[0]):02x}", name, flags=re.ASCII)


def explained(build_spec: BuildSpec, errors: str) -> str:
    if symbols := re.findall(r"undefined (?:reference to|symbol:) \W?ct_not_run_([\w.]+)", errors):
        names = ", ".join(list(dict.fromkeys(unquote(symbol.replace(".", "%")) for symbol in symbols))[:5])
        return (
            f"this vertex of {build_spec.source} reaches {names}, which only an IPU can run; "
            "give it a plain C++ path for other targets, or test the file's other vertices"
        )
    if wrong_size := re.match(r'static.assert.*"(with --lanes [^"]*)"', errors.partition("error: ")[2]):
        return "; ".join([wrong_size[1], *_advice(build_spec, wrong_size[1])])
    is_linker = bool(re.search(_LINKER, errors))
    lines = list(_of_the_linker(errors) if is_linker else _of_the_compiler(errors))
    first_error = next((index for index, line in enumerate(lines) if "error: " in line), 0)
    shown = [line.replace(f"{os.getcwd()}/", "") for line in lines[max(first_error - 3, 0) :][:_MOST_LINES]]
    name = build_spec.source or (*build_spec.includes, *build_spec.links, "the call")[0]
    if not is_linker:
        name = next((path for path in build_spec.linked_sources if f"{os.path.abspath(path)}:" in errors), name)
    # The code that follows the user's is then taken for part of a function, and has all the errors.
    if re.search(_UNCLOSED, errors) and re.search(r"/runtime/\w+\.h:", lines[first_error]):
        return f"{name} does not compile:\nit ends inside a function; a closing brace is missing"
    if flag := re.match(r"--(call|setup):", shown[min(first_error, 3)] if shown else ""):
        name = f"--{flag[1]}"
    verb = "link" if is_linker else "compile"
    return "\n".join([f"{name} does not {verb}:", *shown, *_advice(build_spec, errors)])


def _distance(errors: str) -> tuple[bool, int]:
    return not re.search(_LINKER, errors), len(re.findall("error: |undefined", errors))


def _of_the_linker(errors: str) -> Iterator[str]:
    # The rest is the linker's trace of files and symbols.
    lines = (re.sub(r"^\S*ld\S*: |\S*:\(\.\S+\): ", "", line) for line in errors.splitlines() if ": " in line)
    noise = rf"{_LINKER}|ct_invoke|in function .*:$|: (reference to|(shared )?definition of) \w+$|warning: "
    return iter(dict.fromkeys(line for line in lines if not re.search(noise, line)))


def _of_the_compiler(errors: str) -> Iterator[str]:
    hides_quote = False
    for line in errors.splitlines():
        if re.search(_TRAILER, line):
            continue
        if re.match(_HEADING, line):
            is_noise = bool(re.match(_NOISE, line) or re.match(r"\S+: In function .*ct_invoke", line))
            # The call that is quoted would be the rewritten one.
            hides_quote = is_noise or bool(re.match("shim:|--call:", line))
            if not is_noise:
                line = re.sub(r"^shim:[\d:]+ |(?<=^--call:)[\d:]+| \[-Werror[=,][\w-]+\](?<=declaration\])", "", line)
                yield re.sub(r"'ct_value_\w+' [{(]aka ('[^']*')[})]", r"\1", line)
        elif not hides_quote:
            yield line


def unknown_names(errors: str) -> list[str]:
    return ["".join(groups) for groups in re.findall(_UNKNOWN_NAME, errors)]


def _advice(build_spec: BuildSpec, errors: str) -> Iterator[str]:
    """Yields the flag that may mend the build, found by a look at the user's files and those around them."""
    unknown = unknown_names(errors)
    if missing := re.search(_MISSING_HEADER, errors):
        if processor := _PROCESSOR_OF_HEADER.get(missing[1] or missing[2]):
            yield f"that header is for {processor}: give CC={processor}-linux-gnu-gcc and --runner qemu-{processor}"
        else:
            yield include_advice(errors, _own_files(build_spec))
    elif re.search("file in wrong format|skipping incompatible|is incompatible with", errors):
        yield "it is for another processor than the compiler; $CC chooses the compiler, and --runner runs its code"
    elif other := _other_processor(build_spec, errors):
        yield f"it looks like assembly for {other}: give --cc {other}-linux-gnu-gcc and --runner qemu-{other}"
    elif undefined := re.search(r"undefined (?:reference to|symbol:?) \W?([\w.$]*)", errors):
        yield "add the source, object or library that defines it with --link"
        for toolchain, names in (foreign := toolchains_of(build_spec.links)).items():
            yield f"if {' or '.join(names)} does, it needs `{toolchain.exporting.format(name=undefined[1])}`"
        if len(build_spec.links) > sum(map(len, foreign.values())):
            yield 'if one of those does, C and C++ may disagree on its name: declare it extern "C" for both'
    elif unknown and (conditions := _conditions_around(unknown[0], build_spec)):
        yield f"{unknown[0]} is under {' and '.join(conditions)}; --cflags=-DNAME defines a macro"
    elif unknown and (header := _header_to_add(unknown[0], build_spec)):
        yield f"{unknown[0]} is defined in a header that is not included; add --include {quote(_short(header))}"
    elif unknown and "--call:" in errors:
        yield (
            "--include adds a header, --cflags=-DNAME turns on code under #ifdef, --setup declares variables, "
            "and --param NAME=VALUE a constant"
        )
    elif re.search(r"ct_(any_)?lanes|with --lanes", errors):
        yield "--lanes must be the number of elements in the function's vectors, and --data-type their type"
    elif "--call:" in errors and re.search(r"'__m\d+|vector of \d|__vector\(|'\w+\dx\d+_t'", errors):
        yield "a function that takes vectors needs --lanes N"
    elif re.search(r"null character|UTF-16", errors):
        yield "save the file as UTF-8"


def _other_processor(build_spec: BuildSpec, errors: str) -> str | None:
    """Returns the processor that an assembly file with errors seems to be for, unless it is the compiler's."""
    own = target_of(build_spec.tools, build_spec.language).processor
    failed = (path for path in build_spec.links if toolchain_of(path) is ASSEMBLY and os.path.abspath(path) in errors)
    if re.search(_LINKER, errors):
        return None
    return next((each for each in map(processor_of, failed) if each not in (None, own)), None)


def include_advice(errors: str, files: Iterable[Path]) -> str:
    """Returns the flag that finds the header which these errors miss, by a look around the files; or else nothing."""
    if not (missing := re.search(_MISSING_HEADER, errors)) or (missing[1] or missing[2]) in _PROCESSOR_OF_HEADER:
        return ""
    flags = " ".join(quote(f"-I{_short(folder)}") for folder in _folders_for(missing[1] or missing[2], files))
    return f"add --cflags={quote(flags)}" if flags else "give the folder that holds it with --cflags=-IFOLDER"


def _folders_for(header: str, files: Iterable[Path]) -> list[Path]:
    """Returns the folder that holds the header, and those that hold what it includes in turn."""
    parents = [parent for file in files for parent in file.parents[:_FOLDERS_UP]]
    nearby = [folder for parent in parents for folder in (parent, parent / "include", parent / "src")]
    folders: list[Path] = []
    names = [header]
    for name in names:
        if folder := next((each for each in (*folders, *nearby) if os.path.isfile(each / name)), None):
            folders.append(folder)
            included = re.findall(r"""(?m)^\s*#\s*include\s*["<](.+?)[">]""", _text(folder / name))
            beside = (folder / name).parent
            names += [each for each in included if each not in names and not os.path.isfile(beside / each)]
    return list(dict.fromkeys(folders))


def _conditions_around(function: str, build_spec: BuildSpec) -> list[str]:
    """Returns the `#if` lines that its first definition or declaration depends on, but for an include guard."""
    for file in _own_files(build_spec):
        conditions: list[str] = []
        for line in _text(file).replace("\\\n", " ").splitlines():
            directive, rest = match.groups() if (match := re.match(r"\s*#\s*(\w+)(.*)", line)) else ("", "")
            rest = " ".join(re.split(r"/[/*]", rest)[0].split())
            if directive.startswith("if"):
                conditions.append(f"`#{directive} {rest}`")
            elif directive.startswith("el") and conditions:
                conditions[-1] = f"`#{directive} {rest}`" if rest else f"the `#else` of {conditions[-1]}"
            elif directive == "endif":
                del conditions[-1:]
            elif directive == "define" and conditions[-1:] == [f"`#ifndef {rest}`"]:
                conditions[-1] = ""
            elif re.match(rf"(\w[\w\s*]*[\s*])?{function}\s*\(", line):
                return list(filter(None, conditions))
    return []


def _header_to_add(name: str, build_spec: BuildSpec) -> Path | None:
    header = header_defining(name, re.findall(r"(?m)^-I\n?(.+)", "\n".join(build_spec.flags)))
    return None if header and header.absolute() in _own_files(build_spec) else header


def header_defining(name: str, folders: list[str]) -> Path | None:
    """Returns the header in these folders that defines this macro, type or inline function."""
    definition = rf"#\s*define\s+{name}\b|(typedef[^;{{]*|\}}\s*)\b{name};|inline[\w\s*]*\b{name}\s*\("
    headers = (header for folder in folders for header in Path(folder).rglob("*.h"))
    for header in islice(headers, _MOST_HEADERS):
        if name in (text := _text(header)) and re.search(definition, text):
            return header
    return None


def _own_files(build_spec: BuildSpec) -> list[Path]:
    return [
        Path(path).absolute() for path in (build_spec.source, *build_spec.includes, *build_spec.linked_sources) if path
    ]


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def _short(path: Path) -> str:
    return min(str(path), os.path.relpath(path), key=len)
