"""Words as faults what a backend saw a kernel do: its events, and the floating-point flags that it raised."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from codelet_test.engine.places import elements_label, row_label
from codelet_test.model.case import Case, Layout
from codelet_test.model.fault import MOST_LINES, Fault, MemoryMap
from codelet_test.model.kernel import Event
from codelet_test.model.limits import ceil_div
from codelet_test.model.reference import Column, Expectation, Inputs
from codelet_test.model.signature import Signature
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array, Format
from codelet_test.numerics.parts import parts_of
from codelet_test.numerics.rounding import decode
from codelet_test.printable import printable


def faults_of(spec: Spec, case: Case, events: Sequence[Event], who: str = "the kernel") -> list[Fault]:
    signature = spec.in_memory.signature
    by_kind: dict[str, list[Event]] = {}
    for event in dict.fromkeys(events):
        by_kind.setdefault(event.kind, []).append(event)
    return [
        Fault(
            kind,
            printable("\n".join(_lines(signature, case, alike, who))),
            _map(signature, case, alike),
            reach=_reach(signature, case, alike),
            by_guard_page=all(event.by_guard_page for event in alike),
        )
        for kind, alike in by_kind.items()
    ]


def _reach(signature: Signature, case: Case, events: list[Event]) -> int:
    """Returns the most bytes past the end of a row; 0 if any event is of another sort."""
    reaches = [event.stop - math.prod(_dimensions(signature, case, event)) if event.operand else 0 for event in events]
    return max(reaches) if min(reaches) > 0 else 0


def _lines(signature: Signature, case: Case, events: list[Event], who: str) -> list[str]:
    kind = events[0].kind
    lines = [_headline(signature, case, event, who) for event in events[: 1 if kind in ("overwrite", "clobber") else 3]]
    if events[0].source:
        lines.insert(1, f"  at {events[0].source}")
    if events[0].by_guard_page:
        lines.append("it reached a guard page; at other alignments the same read may go unseen")
    if events[0].note:
        lines.append(events[0].note)
    if kind not in ("overwrite", "clobber") or not events[0].operand:
        return lines
    damage = [_damage_line(signature, case, event, *byte) for event in events for byte in event.damage[:MOST_LINES]]
    count = sum(event.damaged_bytes or event.stop - event.start for event in events)
    if all(old == new for event in events for _, old, new in event.damage) and damage:
        lines.append(
            "the bytes that were already there were written back, which loses what a neighbour writes meanwhile"
        )
    lines += damage[:MOST_LINES]
    if count > MOST_LINES and damage:
        lines.append(f"... and {count - MOST_LINES} more")
    return [*lines, f"Failed: {kind} detected on {count} byte(s)"]


def _headline(signature: Signature, case: Case, event: Event, who: str) -> str:
    who = who if event.worker is None else f"worker {event.worker}"
    if event.operand is None:
        return f"{who} {event.text}"
    size, length = _dimensions(signature, case, event)
    place = elements_label(signature[event.operand], event.row, event.start // size, ceil_div(event.stop, size), case)
    row = f"{row_label(signature[event.operand], event.row)}, which has {length} element(s)"
    if signature[event.operand].strides:
        row = event.operand
    if event.start < 0:
        reach = f"up to {-event.start} byte(s) before the start of {row}"
    elif event.stop > length * size:
        reach = f"up to {event.stop - length * size} byte(s) past the end of {row}"
    elif signature[event.operand].strides:
        reach = f"which reaches into a gap that a stride of {event.operand} leaves"
    else:
        reach = "which is an input"
    is_unchanged = event.damage and all(old == new for _, old, new in event.damage)
    return {
        "overwrite": f"{who} wrote {place}, {reach}{event.text}",
        "overread": f"{who} read {place}, {reach}{event.text}",
        "clobber": f"{who} {'wrote' if is_unchanged else 'changed'} {place}, which is an input",
        "fp-exception": f"{who} fed {place}, signalling NaNs that pad {row}, to {event.text}",
        "misaligned": f"{who} made a {event.text}, at {place}",
    }.get(event.kind, f"{event.text}, at {place}")


def _damage_line(signature: Signature, case: Case, event: Event, position: int, old: int, new: int) -> str:
    size, length = _dimensions(signature, case, event)
    if position < 0:
        offset = case.offset_of(signature[event.operand or ""])
        where = f"overwrite in initial padding, at offset {position + offset if -position <= offset else position}"
    elif position >= length * size:
        where = f"overwrite past the end of row {event.row}, at offset {position - length * size}"
    elif event.kind == "overwrite" and signature[event.operand or ""].strides:
        where = f"overwrite in a gap, at offset {position}"
    else:
        where = f"{event.kind} in row {event.row}, at offset {position}"
    line = f"{where}: expected:{old} (0x{old:x});  actual:{new} (0x{new:x})"
    return f"{line}  (written back unchanged)" if old == new else line


def _map(signature: Signature, case: Case, events: list[Event]) -> MemoryMap | None:
    first = events[0]
    if first.operand is None or signature[first.operand].strides:
        return None
    size, length = _dimensions(signature, case, first)
    same_row = [event for event in events if (event.operand, event.row) == (first.operand, first.row)]
    marks = tuple((event.start // size, ceil_div(event.stop, size)) for event in same_row)
    return MemoryMap(row_label(signature[first.operand], first.row), length, marks)


def _dimensions(signature: Signature, case: Case, event: Event) -> tuple[int, int]:
    """Returns the element size and the length of the event's row."""
    operand = signature[event.operand or ""]
    return operand.format.size, case.rows_of(operand)[event.row]


def false_flag_faults(
    spec: Spec, layout: Layout, inputs: Inputs, expectation: Expectation, test: int, raised: Collection[str]
) -> list[Fault]:
    """Returns the fault of one test of a group, if it has raised such a flag."""
    given = [(each.format, inputs.values[each.name][layout.part(each, test)]) for each in spec.values.inputs]
    expected = [
        (each.field.format, each.stored.reshape(-1, each.field.length)[layout.part(each.operand, test)])
        for each in expectation.outputs
    ]
    false = sorted(set(raised) - _called_for([each for each in given if each[1].dtype == each[0].dtype], expected))
    if not false:
        return []
    flags = f"{' and '.join(false)} flag{'s' if len(false) > 1 else ''}"
    message = f"the kernel raised the {flags}, which no element's exact result calls for (a --strict check)"
    return [Fault("fp-exception", message)]


def _called_for(inputs: Sequence[Column], expected: Sequence[Column]) -> set[str]:
    """Returns the flags that these values call for. In doubt one is allowed, as `<` raises invalid for a NaN."""
    given = [_numbers(*each) for each in inputs if each[0].part.is_float]
    flags = {"invalid"} if any(np.isnan(numbers).any() for numbers in given) else set()
    has_finite = all(np.isfinite(numbers).any() for numbers in given if numbers.size)
    has_zero = any((numbers == 0).any() for numbers in given)
    for fmt, stored in expected:
        if not fmt.part.is_float:
            continue
        results = _numbers(fmt, stored)
        if np.isnan(results).any():
            flags.add("invalid")
        is_unbounded = np.isinf(results) if fmt.part.has_infinity else np.isnan(results)
        if has_finite and (is_unbounded | (np.abs(results) == fmt.part.highest)).any():
            flags.add("overflow")
        if (has_finite or has_zero) and is_unbounded.any():
            flags.add("divide-by-zero")
    return flags


def _numbers(fmt: Format, stored: Array) -> Array:
    return parts_of(decode(fmt, stored.ravel()))
