"""Asks the compiler which operands of a `--call` go to `restrict` parameters."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from codelet_test.backends.calls.call import Call, name_pattern
from codelet_test.backends.native.build import build
from codelet_test.backends.native.build_spec import BuildSpec
from codelet_test.backends.native.c_types import DwarfEntry, describing_flags, entries_of
from codelet_test.backends.native.shim import CallShim
from codelet_test.backends.native.target import target_of
from codelet_test.errors import UsageError

_MARK = "ct-expanded-call:"


class _Passed(NamedTuple):
    """An operand that is used in an argument, and the parameter that gets it."""

    operand: str
    function: DwarfEntry
    parameter: DwarfEntry


def restricted_inputs(build_spec: BuildSpec, names: Sequence[str]) -> list[str]:
    """Returns the inputs that `restrict`, on them or on `out`, keeps apart from `out`. In doubt, there are none."""
    if not isinstance(build_spec.shim, CallShim) or not (build_spec.has_source or build_spec.links):
        return []
    output = next(operand.name for operand in build_spec.shim.operands if operand.is_output)
    # Unless they optimise, compilers describe no function that is only declared.
    build_spec = replace(build_spec, flags=(*describing_flags(build_spec), "-O1"), sanitize=False)
    if not (passed := _passed(build_spec)):
        return []  # If the kernel does not compile, its own build says why.
    restricted = {each.operand for each in passed if each.parameter.is_restrict}
    if output not in restricted and _may_hide_restrict(build_spec, passed):
        restricted |= _on_prototypes(build_spec, passed, names)
    return [name for name in names if restricted & {name, output}]


def _passed(build_spec: BuildSpec) -> list[_Passed] | None:
    """Returns where the call's operands go, by a build's debugging information; None if there is no such build."""
    assert isinstance(build_spec.shim, CallShim)
    try:
        program = build(_keeping_the_call(build_spec)).path
        call, entries = _expanded_call(program), entries_of(program)
    except UsageError:
        return None
    passed = []
    for name, arguments in _calls(call):
        for function in _signatures(entries, name, len(arguments)):
            for argument, parameter in zip(arguments, _parameters(function), strict=False):
                used = [operand.name for operand in build_spec.shim.operands if argument.uses(operand.name)]
                passed += [_Passed(operand, function, parameter) for operand in used]
    return passed


def _may_hide_restrict(build_spec: BuildSpec, passed: list[_Passed]) -> bool:
    # g++ leaves `restrict` out when it describes a prototype.
    if not (build_spec.source or build_spec.includes) or all(_is_definition(each.function) for each in passed):
        return False
    is_c = (build_spec.source or "").endswith(".c") and build_spec.language == "c"
    return not is_c and not target_of(build_spec.tools, build_spec.language).is_clang


def _on_prototypes(build_spec: BuildSpec, passed: list[_Passed], names: Sequence[str]) -> set[str]:
    """Returns the operands that go to a prototype's `restrict` parameters.

    The keyword is defined as something that g++ does describe: it makes the parameter a reference. Not all code
    compiles so. Then -Wrestrict serves, though it overlooks pointers to const.
    """
    flags = (*build_spec.flags, "-D__restrict=const&", "-D__restrict__=const&")
    if marked := _passed(replace(build_spec, flags=flags, links=())):
        return _by_reference(marked) - _by_reference(passed)
    return {name for name in names if _draws_warning(build_spec, name)}


def _by_reference(passed: list[_Passed]) -> set[str]:
    return {each.operand for each in passed if any(kind.tag == "reference_type" for kind in each.parameter.type_chain)}


def _keeping_the_call(build_spec: BuildSpec) -> BuildSpec:
    """Returns a build whose program holds the call as a string, with its macros expanded."""
    shim = build_spec.shim
    assert isinstance(shim, CallShim)
    lines = (
        "#define CT_QUOTED(...) #__VA_ARGS__",
        "#define CT_EXPANDED(...) CT_QUOTED(__VA_ARGS__)",
        f'__asm__ volatile("" : : "r"("{_MARK}" CT_EXPANDED({shim.call.text}\n)));',
    )
    return replace(build_spec, shim=replace(shim, prelude=(*shim.prelude, *lines)))


def _expanded_call(program: str) -> Call:
    text = Path(program).read_bytes().partition(_MARK.encode())[2].partition(b"\0")[0]
    return Call(text.decode(errors="replace"))


def _calls(call: Call) -> Iterator[tuple[str, list[Call]]]:
    """Yields each function's name, without its namespace, and its arguments."""
    while function := call.function:
        yield function[1].rpartition(":")[2], [Call(call.text[start:stop]) for start, stop in call.arguments()]
        call = Call(call.text[: function.start()] + call.text[function.end() - 1 :])


def _signatures(entries: Sequence[DwarfEntry], name: str, count: int) -> list[DwarfEntry]:
    """Returns the functions of this name, or the types of such function pointers, that best fit so many arguments."""
    found = []
    for entry in entries:
        if entry.declared_name.partition("<")[0] != name:
            continue
        if entry.tag == "subprogram":
            found.append(entry)
        elif entry.tag in ("variable", "member"):
            found += [each for each in entry.type_chain if each.tag == "subroutine_type"][:1]
    exact = [each for each in found if len(_parameters(each)) == count]
    return exact or found


def _parameters(function: DwarfEntry) -> list[DwarfEntry]:
    """Returns those that a call's arguments go to, which `this` is not."""
    return [
        each for each in function.children if each.tag == "formal_parameter" and "artificial" not in each.attributes
    ]


def _is_definition(function: DwarfEntry) -> bool:
    return function.tag == "subprogram" and "declaration" not in function.attributes


def _draws_warning(build_spec: BuildSpec, name: str) -> bool:
    """Returns whether gcc's -Wrestrict objects to the call with `out` in place of this input."""
    shim = build_spec.shim
    assert isinstance(shim, CallShim)
    aliased = shim.call.substituted(name_pattern(name), f"((__typeof__({name}))out)")
    # In dead code only the call's own arguments are looked at, and not those of a memcpy that is inlined into it.
    dead = Call(f"if (0) {{{aliased.text}\n;}}")
    prelude = (*shim.prelude, '#pragma GCC diagnostic error "-Wrestrict"')
    try:
        build(replace(build_spec, shim=replace(shim, call=dead, prelude=prelude), links=()))
    except UsageError as error:
        return bool(re.search(r"restrict.-qualified parameter aliases", str(error)))
    return False
