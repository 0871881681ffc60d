"""Repeats a kernel's tests with `out` being one of its inputs, or starting inside one, for `--alias` and `--strict`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from codelet_test.errors import UsageError, shortened
from codelet_test.inputs.domain import may_be_disallowed
from codelet_test.model.subject import Subject
from codelet_test.resolve.limits import BY_ALIAS, Alias, check, refusal
from codelet_test.resolve.request import Request

# The value of --alias that keeps --strict from adding any.
_NONE = "none"
_LONGEST_LEAD = 1024


def with_aliases(subjects: Iterable[Subject], request: Request) -> Iterator[Subject]:
    """Yields each subject with its operands apart, unless `--alias-only` is given, and then under each alias."""
    words = _words(request)
    for subject in subjects:
        named = (_alias_named(word, subject, request) for word in words if word != _NONE)
        asked = {(alias.name, alias.lead): alias for alias in named}
        if request.alias_only and not asked:
            raise UsageError("--alias-only needs --alias, with the input that out is to be", "--alias-only")
        apart, added = subject, list[Alias]()
        if request.strict and not request.alias_only:
            if _NONE not in words:
                added, notes = _strict_aliases(subject, request, taken=[name for name, lead in asked if not lead])
                apart = replace(apart, notes=(*apart.notes, *notes))
            if added or _NONE in words:
                # So that the repro line of such a test runs no other.
                apart = _with_flags(apart, "--alias", _NONE)
        if not request.alias_only:
            yield apart
        yield from map(_aliased, asked.values())
        for alias in added:
            note = f"a --strict check: out is {alias.name} here, and no restrict was found that forbids it"
            yield replace(_aliased(alias), fault_note=note)


def _words(request: Request) -> list[str]:
    if not request.alias:
        return []
    text = re.sub(r"\s*\+\s*", "+", " ".join(request.alias).lower())
    return re.split(r"[\s,]+", text.strip(", "))


def _alias_named(word: str, subject: Subject, request: Request) -> Alias:
    name, plus, digits = word.partition("+")
    if plus and not (re.fullmatch(r"[0-9]{1,9}", digits) and int(digits) <= _LONGEST_LEAD):
        cause = f"needs a number of elements from 0 to {_LONGEST_LEAD} after the +, as in a+1"
        raise UsageError(f"--alias {shortened(word)!r} {cause}", "--alias")
    name = next((each.name for each in subject.spec.signature.inputs if each.name.lower() == name), name)
    alias = Alias(subject, word, name, int(digits or 0))
    check(BY_ALIAS, request, alias)
    return alias


def _strict_aliases(subject: Subject, request: Request, taken: list[str]) -> tuple[list[Alias], list[str]]:
    """Returns those that --strict adds, and a note on those that the kernel's own declaration forbids."""
    names = (operand.name for operand in subject.spec.signature.inputs)
    candidates = (Alias(subject, name, name) for name in names if name not in taken)
    possible = [alias for alias in candidates if not refusal(BY_ALIAS, request, alias, implied="--alias")]
    obstacles = subject.kernel.alias_obstacles(subject.spec) if possible else {}
    forbidden: dict[str, list[str]] = {}
    for alias in possible:
        if alias.name in obstacles:
            forbidden.setdefault(obstacles[alias.name], []).append(alias.name)
    notes = [
        f"--strict did not test {subject.naming.name} with out in place of {' or '.join(inputs)}, since {cause}"
        for cause, inputs in forbidden.items()
    ]
    return [alias for alias in possible if alias.name not in obstacles], notes


def _aliased(alias: Alias) -> Subject:
    """Returns the subject under this alias. It runs the same program, so the compiler can't have known of it."""
    subject, out = alias.subject, replace(alias.out, same_as=alias.name, lead=alias.lead)
    signature = subject.spec.signature.changed(lambda operand: out if operand.name == out.name else operand)
    spec = replace(subject.spec, label=f"{subject.spec.label} out={out.alias_name}", signature=signature)
    subject = _with_flags(replace(subject, spec=spec), "--alias", out.alias_name, "--alias-only")
    if not (alias.lead and may_be_disallowed(spec, alias.name)):
        return subject
    note = (
        f"with out={out.alias_name} results become inputs; where one is undefined or outside the contract, "
        "its element is not judged, and a test that dies of it is unchecked"
    )
    return replace(subject, notes=(*subject.notes, note))


def _with_flags(subject: Subject, *flags: str) -> Subject:
    return replace(subject, naming=subject.naming._replace(flags=(*subject.naming.flags, *flags)))
