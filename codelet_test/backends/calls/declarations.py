"""Reads `--operand`, `--encode` and `--decode`, which say what a call's own text can't of its operands."""

import re
from collections.abc import Collection, Iterator
from dataclasses import field
from typing import Literal, NamedTuple

from codelet_test.backends.calls.call import INPUT_NAMES, OUTPUT_NAMES, Call
from codelet_test.backends.calls.language import Language
from codelet_test.errors import UsageError, attributed_to, shortened, unknown_name
from codelet_test.frozen import frozen
from codelet_test.model.signature import VALUES
from codelet_test.numerics.formats import Format, find_format

CoderRole = Literal["encode", "decode"]

_NAMES = (*INPUT_NAMES, *OUTPUT_NAMES)
_MOST_PER_ITEM = 2**16
_SYNTAX = re.compile(r"\s*(\w+)\s*:\s*((?:::|[\w\s<>,*])+?)\s*(?::\s*([^:]*?)\s*)?", re.ASCII)
_EXAMPLES = {"encode": "quantize(values, a, n)", "decode": "dequantize(out, values, n)"}


class DeclaredType(NamedTuple):
    """What one `--operand` says: an item of this format stands for `per` elements."""

    format: Format
    per: int = 1
    c_type: str = ""


class Coder(NamedTuple):
    """One `--encode` or `--decode`."""

    role: CoderRole
    call: Call
    # The operands that it makes or decodes, and the others that it reads.
    coded: tuple[str, ...]
    others: tuple[str, ...]


@frozen
class Declarations:
    types: dict[str, DeclaredType] = field(default_factory=dict)
    coders: tuple[Coder, ...] = ()

    def coded(self, role: CoderRole) -> frozenset[str]:
        """Returns the names of the operands that an encode call makes, or that a decode call reads."""
        return frozenset(name for coder in self.coders if coder.role == role for name in coder.coded)

    def companions(self, role: CoderRole) -> frozenset[str]:
        """Returns those of them that have no values of their own, since one call codes them along with another."""
        return frozenset(name for coder in self.coders if coder.role == role for name in coder.coded[1:])


def declarations_of(sources: Language, call: Call) -> Declarations:
    given, whole = sources.given, call.after(sources.given.setup)
    inputs, outputs = whole.operands_among(INPUT_NAMES), whole.operands_among(OUTPUT_NAMES)
    if outputs == ("out2",):
        raise UsageError("--call uses out2 but not out; name the first output out", "--call")
    written: dict[str, tuple[str, int]] = {}
    for name, c_type, per in map(_read, dict.fromkeys(given.operands)):
        if name not in (*inputs, *outputs):
            raise UsageError(f"--operand declares {name}, which --call {call.text!r} does not use", "--operand")
        if name in written:
            raise UsageError(f"--operand declares {name} twice; keep one", "--operand")
        written[name] = c_type, per

    coders: list[Coder] = []
    calls: list[tuple[CoderRole, str]] = [("encode", text) for text in given.encode]
    calls += [("decode", text) for text in given.decode]
    for role, text in calls:
        candidates = inputs if role == "encode" else outputs or inputs[:1]
        with attributed_to(f"--{role}"):
            coding = sources.read(text)
        coded = _coded_by(coding, role, candidates, written, whole)
        if twice := [name for name in coded if name in Declarations(coders=tuple(coders)).coded(role)]:
            raise UsageError(f"two --{role} calls are about {twice[0]}; keep one", f"--{role}")
        others = tuple(name for name in inputs if coding.after(given.setup).uses(name) and name not in coded)
        coders.append(Coder(role, coding, coded, others))
    return Declarations(dict(_types(written, sources, call)), tuple(coders))


def _read(text: str) -> tuple[str, str, int]:
    """Returns the name, the type and the elements in an item that an `--operand` gives."""
    if not (match := _SYNTAX.fullmatch(text)) or not match[2].strip() or match[2].isdigit():
        raise UsageError(f"--operand {shortened(text)!r} is not NAME:TYPE[:PER], such as out:block_q8:32", text)
    name, c_type, per = match[1].lower(), " ".join(match[2].split()), "1" if match[3] is None else match[3]
    if name not in _NAMES:
        raise UsageError(f"--operand {text!r}: {unknown_name('operand', name, _NAMES)}", text)
    if not re.fullmatch(r"[0-9]{1,6}", per) or not 1 <= int(per) <= _MOST_PER_ITEM:
        raise UsageError(
            f"--operand {shortened(text)!r} needs the elements in an item as a number from 1 to {_MOST_PER_ITEM:,}",
            text,
        )
    return name, c_type, int(per)


def _coded_by(
    call: Call, role: CoderRole, candidates: tuple[str, ...], declared: Collection[str], kernel: Call
) -> tuple[str, ...]:
    """Returns those of the candidates that an encode call makes, or that a decode call reads."""
    flag, named = f"--{role}", call.operands_among(candidates)
    if not (named and call.uses(VALUES)):
        missing = VALUES if named else " or ".join(candidates)
        raise UsageError(
            f"{flag} {shortened(call.text)!r} does not use {missing}; write it as '{_EXAMPLES[role]}'", flag
        )
    if not any(name in declared for name in named):
        raise UsageError(f"{flag} needs the type of {named[0]}; give --operand {named[0]}:TYPE[:PER]", flag)
    coded = tuple(name for name in named if role == "decode" or (name in declared and not kernel.is_scalar(name)))
    if not coded:
        raise UsageError(f"{flag} makes an array, but the call uses only the first element of {named[0]}", flag)
    return coded


def _types(written: dict[str, tuple[str, int]], sources: Language, call: Call) -> Iterator[tuple[str, DeclaredType]]:
    unknown = list(dict.fromkeys(c_type for c_type, _ in written.values() if not find_format(c_type)))
    formats = sources.formats_of(unknown, call, "--operand") if unknown else {}
    for name, (c_type, per) in written.items():
        fmt = find_format(c_type)
        yield name, DeclaredType(fmt, per) if fmt else DeclaredType(formats[c_type], per, c_type)
