"""What the operating system gives: processes, their signals, and the cores and memory that they may have."""

import ctypes
import math
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

_PR_SET_PDEATHSIG = 1
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM)
_PROC = Path("/proc")


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C and SIGTERM back until the block has ended."""
    held: list[int] = []
    handlers = {each: signal.signal(each, lambda number, _: held.append(number)) for each in _INTERRUPTS}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        if held:
            signal.raise_signal(held[0])


def fork(work: Callable[[], object]) -> int:
    """Starts a copy of this process that does `work` and ends. It is deaf to Ctrl-C, and prints to standard error."""
    sys.stdout.flush()
    sys.stderr.flush()
    parent, mask = os.getpid(), signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTS)
    try:
        with warnings.catch_warnings(action="ignore"):  # About the idle threads of NumPy and JAX.
            child = os.fork()
        if child == 0:
            try:
                end_with(parent)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
                os.dup2(2, 1)
                work()
            finally:
                os._exit(1)
        return child
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def end_with(parent: int) -> None:
    """Has Linux kill this process when its parent ends. Elsewhere, it ends when it finds its pipe closed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def death_of(ending: int) -> str:
    """Returns how a process ended, from its exit code or minus its signal."""
    if ending >= 0:
        return f"called exit({ending})"
    name = signal.Signals(-ending).name if -ending in set(signal.Signals) else f"signal {-ending}"
    return f"died on {name} ({signal.strsignal(-ending)})"


def all_cores() -> int:
    """Returns how many cores this process may run on, or fewer if a container's CPU quota pays for fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        for folder in _cgroups():
            if quota := _quota(folder):
                cores = min(cores, math.ceil(quota))
    return cores


def kills_for_memory() -> int:
    """Returns how many processes Linux has killed for want of memory since it started."""
    with suppress(OSError):
        for line in (_PROC / "vmstat").read_text().splitlines():
            if line.startswith("oom_kill "):
                return int(line.split()[1])
    return 0


def _cgroups() -> Iterator[Path]:
    """Yields the folders of this process's control groups and of their parents, whose quotas hold too."""
    own = {}
    for line in (_PROC / "self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            own["cgroup2"] = PurePosixPath(path)
        elif "cpu" in controllers.split(","):
            own["cgroup"] = PurePosixPath(path)
    for line in (_PROC / "self/mountinfo").read_text(errors="replace").splitlines():
        mount, _, file_system = line.partition(" - ")
        if group := own.get(file_system.partition(" ")[0]):
            # A container is often shown only its own part of the tree.
            root, folder = mount.split()[3:5]
            inner = group.relative_to(root) if group.is_relative_to(root) else PurePosixPath()
            yield from (Path(folder, each) for each in (inner, *inner.parents))


def _quota(folder: Path) -> float | None:
    """Returns the quota in cores. Version 2 keeps it and its period in one file, and version 1 in two."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with suppress(OSError):
            quota, period = " ".join((folder / name).read_text() for name in names).split()
            if quota not in ("max", "-1"):
                return int(quota) / int(period)
    return None
