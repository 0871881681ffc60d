"""Runs a command and reads what it cost."""

import ctypes
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

CODELET_TEST = str(Path(sys.executable).with_name("codelet-test"))
_ADOPT_ORPHANS = 36  # PR_SET_CHILD_SUBREAPER
if sys.platform == "linux":  # A worker's own children outlive it, and their time would be counted nowhere.
    ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1)


@dataclass(frozen=True)
class Cost:
    wall: float
    # User and system seconds, of the command and of every process that it started.
    cpu: float
    megabytes: float


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    # The target, as a relation and a number: (">=", 3).
    target: tuple[str, float]
    detail: str

    @property
    def is_met(self) -> bool:
        relation, bound = self.target
        return self.value >= bound if relation == ">=" else self.value <= bound


def measure(*command: object, repeats: int = 1, **environment: str) -> Cost:
    return _least([_once(list(map(str, command)), environment) for _ in range(repeats)])


def in_turns(*commands: Sequence[object], repeats: int) -> list[Cost]:
    """The quickest run of each. They alternate, since a shared machine's speed drifts by more than they may differ."""
    turns = [[measure(*command) for command in commands] for _ in range(repeats)]
    return list(map(_least, zip(*turns, strict=True)))


def _least(costs: Sequence[Cost]) -> Cost:
    """Other load on the machine only ever adds time. It adds no memory, so the highest peak counts."""
    return Cost(min(c.wall for c in costs), min(c.cpu for c in costs), max(c.megabytes for c in costs))


def _once(command: list[str], environment: dict[str, str]) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"exit code {process.returncode} from {' '.join(command)}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    wall, usages = time.perf_counter() - started, [usage]
    with suppress(ChildProcessError):
        while True:
            usages.append(os.wait4(-1, 0)[2])
    return Cost(wall, sum(each.ru_utime + each.ru_stime for each in usages), peak)
