"""Turns the runtime's records into events, with the line of the kernel's source where it is known."""

import linecache
import os
import re
import shutil
import signal
import subprocess
from functools import lru_cache
from typing import Any

from codelet_test.backends.common.processes import death_of
from codelet_test.backends.common.timeouts import TIMEOUT_MESSAGE
from codelet_test.errors import UsageError
from codelet_test.model.kernel import Event
from codelet_test.model.signature import Signature

# As in runtime/exchange.h.
_GAVE_UP = 125
# As `enum kind` in runtime/exchange.h.
KINDS = (
    "overread",
    "overwrite",
    "clobber",
    "misaligned",
    "race",
    "fp-state",
    "abi",
    "leak",
    "undefined",
    "crash",
    "timeout",
    "stopped",
)
# As in runtime/history.h.
_MOST_ELEMENTS_REPEATED = 2**22
# As in runtime/fp_flags.h.
FP_FLAGS = ("overflow", "invalid", "divide-by-zero")


def fp_flags_of(bits: int) -> frozenset[str]:
    return frozenset(name for index, name in enumerate(FP_FLAGS) if bits >> index & 1)


def event_of(record: Any, signature: Signature, program: str) -> Event:
    _, number, operand, row, start, stop, worker, pc, detail, damaged, damage, text = record
    kind, source = KINDS[number], _source_line(program, pc)
    if kind == "misaligned":
        words = f"{f'{8 * detail}-bit' if detail else 'vector'} access at an address not aligned for it"
        words = words if operand >= 0 else f"made a {words}"
    elif kind == "race" and text and worker >= 0:
        words = f"has a race: workers {detail} and {worker} both wrote the same 32-bit word of {text.decode()}"
    elif kind == "race" and text:
        words = f"{'has ' if operand < 0 else ''}a race between threads: nothing orders {text.decode()}"
        source += f"\n  and {_source_line(program, int(damage[0][0])) or 'in a system header'}" if source else ""
    elif kind == "race" and detail >= 0:
        words = f"workers {detail} and {worker} both wrote the same 32-bit word"
    elif kind == "race":
        words = "the result depends on the order of the workers: one used a value that another wrote"
    elif kind == "fp-state":
        modes = {
            "rounding mode": detail & 0xFF,
            "flush-to-zero mode": detail & 0xFF00,
            "trap or precision": detail >> 16,
        }
        words = f"returned with the {' and the '.join(mode for mode, bits in modes.items() if bits)} changed"
    elif kind in ("abi", "leak", "undefined"):
        words = text.decode(errors="replace")
    elif kind == "crash" and text == b"stack overflow":
        words = f"{death_of(-detail)} when its stack ran out; look for a large local array, alloca or deep recursion"
    elif kind == "crash":
        words = death_of(-detail) + (f" at address {start % 2**64:#x}" if detail == signal.SIGSEGV else "")
    elif kind == "timeout":
        words = TIMEOUT_MESSAGE
    elif operand < 0:
        access = "wrote" if kind == "overwrite" else "read"
        words = f"{access} outside its own {text.decode(errors='replace')}".strip()
    else:
        words = ""
    return Event(
        kind, words, signature.operands[operand].name if operand >= 0 else None, row, start, stop,
        worker if worker >= 0 else None, tuple(map(tuple, damage[:damaged].tolist())), damaged,
        source, kind == "overread" and bool(detail),
    )  # fmt: skip


def check_runtime(ending: object, printed: str, name: str) -> None:
    """Raises if the runtime gave up, which is no fault of the kernel that is called `name`."""
    if ending == _GAVE_UP and (found := re.search(r"codelet-test runtime: (.*)\s*\Z", printed)):
        raise UsageError(f"{name} can't be tested: {found[1]}; use a smaller --size or fewer --jobs, or raise `ulimit`")


def death_event(ending: int, printed: str) -> Event:
    """Returns the event for a process that ended silently. `ending` is an exit code, or minus a signal."""
    words = death_of(ending)
    if found := re.search(r"ERROR: AddressSanitizer: (.*?)(?: on | at |$)", printed, re.MULTILINE):
        return Event("crash", f"was stopped by AddressSanitizer: {found[1]}")
    last_line = printed.strip().rpartition("\n")[2][-300:]
    return Event("crash", f"{words}, after printing: {last_line}" if last_line else words)


def loss_event(ending: int | None) -> Event:
    """Returns the event for a test that ended the runtime's own process or, with no `ending`, stopped it."""
    if ending is None:
        return Event("timeout", "stopped its parent process, so the test could never end")
    return Event("crash", f"ended its parent process, which {death_of(ending)}")


def change_note(test: Any) -> str:
    """Returns the note for a test's record if a later call's result is wrong, and the first call's is right."""
    first, shown, calls = int(test["first_changed_call"]), int(test["kept_call"]), int(test["calls"])
    if first > calls:
        return (
            "the first call was right. These values are from a later one, after a call with other data at the same "
            "addresses; look for a cache that is keyed on an address, or for state that a call leaves behind"
        )
    note = f"the first call was right; the result first changed in call {first} of {calls}"
    return note if shown == first else f"{note}, and these values are from call {shown}"


def stop_note(test: Any) -> str:
    """Returns in which call the fault in a test's record came, unless that goes without saying."""
    call, calls = int(test["call"]), int(test["calls"])
    is_repeated = test["judges_later_calls"] and (calls > 1 or test["n"] <= _MOST_ELEMENTS_REPEATED)
    if call == calls + 1 and is_repeated:
        return f"that was in call {call}, which gets the test's inputs in another order"
    if 1 < call <= calls:
        return f"that was in call {call} of {calls}"
    return f"that was in call {call}" if call > calls + 2 else ""


@lru_cache(1024)
def _source_line(program: str, pc: int) -> str:
    """Returns the innermost line that is the user's own, not one of the compiler's headers or of the shim.

    If that line was inlined, the line that called it follows.
    """
    if not pc or not shutil.which("addr2line"):
        return ""
    frames = subprocess.run(["addr2line", "--inlines", "-e", program, hex(pc)], capture_output=True, check=False)
    lines = []
    for path, line in re.findall(r"^(/.*?):([1-9][0-9]*)", os.fsdecode(frames.stdout), re.MULTILINE):
        if os.path.isfile(path) and not re.search(
            r"/lib/.*/include/|^/usr/([\w-]+-linux-\w+/)?include/|/codelet_test/backends/", path
        ):
            shown = min(path, os.path.relpath(path), key=len)
            lines.append(f"{shown}:{line}: {linecache.getline(path, int(line)).strip()}")
    return "\n  from ".join(lines[:2])
