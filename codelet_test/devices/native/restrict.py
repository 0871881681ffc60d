"""Asks the compiler which operands of a `--call` go to `restrict` parameters."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from codelet_test.devices.native.build import build
from codelet_test.devices.native.c_types import describing_flags
from codelet_test.devices.native.call import Call, name_pattern
from codelet_test.devices.native.dwarf import Entry, entries_of
from codelet_test.devices.native.recipe import Recipe
from codelet_test.devices.native.shim import CallShim
from codelet_test.devices.native.target import target_of
from codelet_test.errors import UsageError

_MARK = "ct-expanded-call:"


def restricted_inputs(recipe: Recipe, names: Sequence[str]) -> list[str]:
    """Those of these inputs that `restrict`, on them or on `out`, keeps apart from `out`. In doubt, there are none."""
    if not recipe.has_source and not recipe.libraries:
        return []
    # Unless they optimise, compilers describe no function that is only declared.
    recipe = replace(recipe, flags=(*describing_flags(recipe), "-O1"), sanitize=False)
    try:
        program = build(_keeping_the_call(recipe)).path
        call, entries = _expanded_call(program), entries_of(program)
    except UsageError:
        return []  # If the kernel does not compile, its own build says why.
    restricted, is_defined = set[str](), False
    for function, arguments in _calls(call):
        signatures = _signatures(entries, function, len(arguments))
        is_defined |= bool(signatures) and all(map(_is_definition, signatures))
        for signature in signatures:
            for argument, parameter in zip(arguments, _parameters(signature), strict=False):
                if parameter.is_restrict:
                    restricted.update(name for name in (*names, "out") if argument.uses(name))
    if "out" in restricted:
        return list(names)
    # g++ leaves `restrict` out when it describes a prototype, but it warns of a call that breaks it.
    has_prototypes = bool(recipe.source or recipe.includes)
    may_warn = has_prototypes and not is_defined and not target_of(recipe.tools, recipe.language).is_clang
    return [name for name in names if name in restricted or (may_warn and _draws_warning(recipe, name))]


def _keeping_the_call(recipe: Recipe) -> Recipe:
    """A recipe whose program holds the call as a string, with its macros expanded."""
    shim = recipe.shim
    assert isinstance(shim, CallShim)
    lines = (
        "#define CT_QUOTED(...) #__VA_ARGS__",
        "#define CT_EXPANDED(...) CT_QUOTED(__VA_ARGS__)",
        f'__asm__ volatile("" : : "r"("{_MARK}" CT_EXPANDED({shim.call.text}\n)));',
    )
    return replace(recipe, shim=replace(shim, prelude=(*shim.prelude, *lines)))


def _expanded_call(program: str) -> Call:
    text = Path(program).read_bytes().partition(_MARK.encode())[2].partition(b"\0")[0]
    return Call(text.decode(errors="replace"))


def _calls(call: Call) -> Iterator[tuple[str, list[Call]]]:
    """Each function's name, without its namespace, and its arguments."""
    while function := call.function:
        yield function[1].rpartition(":")[2], [Call(call.text[start:stop]) for start, stop in call.arguments()]
        call = Call(call.text[: function.start()] + call.text[function.end() - 1 :])


def _signatures(entries: Sequence[Entry], name: str, count: int) -> list[Entry]:
    """The functions of this name, or the types of such pointers to functions, that best fit so many arguments."""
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


def _parameters(function: Entry) -> list[Entry]:
    """Those that a call's arguments go to, which `this` is not."""
    return [
        each for each in function.children if each.tag == "formal_parameter" and "artificial" not in each.attributes
    ]


def _is_definition(function: Entry) -> bool:
    return function.tag == "subprogram" and "declaration" not in function.attributes


def _draws_warning(recipe: Recipe, name: str) -> bool:
    """Whether gcc's -Wrestrict objects to the call with `out` in place of this input."""
    shim = recipe.shim
    assert isinstance(shim, CallShim)
    aliased = shim.call.substituted(name_pattern(name), f"((__typeof__({name}))out)")
    # In dead code only the call's own arguments are looked at, and not those of a memcpy that is inlined into it.
    dead = Call(f"if (0) {{{aliased.text}\n;}}")
    prelude = (*shim.prelude, '#pragma GCC diagnostic error "-Wrestrict"')
    try:
        build(replace(recipe, shim=replace(shim, call=dead, prelude=prelude), links=()))
    except UsageError as error:
        return bool(re.search(r"restrict.-qualified parameter aliases", str(error)))
    return False
