"""Words a failed build: the compiler's own message about the user's lines, and what to do about it."""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

from codelet_test.backends.native.advice import advice
from codelet_test.backends.native.build_spec import BuildSpec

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
        return "; ".join([wrong_size[1], *advice(build_spec, wrong_size[1])])
    is_linker = bool(re.search(_LINKER, errors))
    lines = list(_of_the_linker(errors) if is_linker else _of_the_compiler(errors))
    first_error = next((index for index, line in enumerate(lines) if "error: " in line), 0)
    shown = [line.replace(f"{os.getcwd()}/", "") for line in lines[max(first_error - 3, 0) :][:_MOST_LINES]]
    name = build_spec.source or (*build_spec.includes, *build_spec.links, "the call")[0]
    if flag := re.match(r"--(call|setup):", shown[min(first_error, 3)] if shown else ""):
        name = f"--{flag[1]}"
    verb = "link" if is_linker else "compile"
    return "\n".join([f"{name} does not {verb}:", *shown, *advice(build_spec, errors)])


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
