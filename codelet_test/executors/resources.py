"""What Linux lets this process have: cores, and memory."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_PROC = Path("/proc")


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
