"""Keeps what was compiled, for as long as every file that went into it is unchanged."""

import atexit
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from codelet_test.backends.common.build_inputs import BuildInputs
from codelet_test.errors import UsageError

_MOST_FILES = 400


class CacheEntry(NamedTuple):
    path: str
    notes: Sequence[str]
    inputs: BuildInputs
    # Whatever else its builder wants to remember of it.
    threading: Sequence[str] = ()


def folder() -> Path:
    return _folder_and_notes()[0]


def notes() -> list[str]:
    """Says so if nothing can be kept."""
    return _folder_and_notes()[1]


@cache
def _folder_and_notes() -> tuple[Path, list[str]]:
    wanted = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "codelet-test").absolute()
    if not (flaw := _flaw_of(wanted)):
        return wanted, []
    cause, retry = f"the cache folder {wanted} {flaw}", "name another in $XDG_CACHE_HOME"
    try:
        spare = Path(tempfile.mkdtemp(prefix="codelet-test-"))
    except OSError:
        raise UsageError(f"{cause}, and no temporary folder can be made; {retry}") from None
    atexit.register(shutil.rmtree, spare, ignore_errors=True)
    if flaw := _flaw_of(spare):
        raise UsageError(f"{cause}, and the temporary folder {spare.parent} {flaw}; {retry}")
    return spare, [f"{cause}, so every run compiles afresh; {retry}"]


def _flaw_of(path: Path) -> str:
    try:
        path.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path) as probe:
            with suppress(OSError):  # Some file systems have no modes.
                os.chmod(probe.name, 0o700)
            if os.statvfs(path).f_flag & getattr(os, "ST_NOEXEC", 0) or not os.access(probe.name, os.X_OK):
                return "can't execute programs (is it mounted noexec?)"
    except OSError as error:
        return f"can't be written ({error.strerror})"
    return ""


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]


def find(key: str) -> CacheEntry | None:
    """Returns the file kept under `key`, if its inputs are as they were."""
    try:
        record = folder() / f"{key}.json"
        entry = json.loads(record.read_bytes())
        inputs = BuildInputs(frozenset(entry["inputs"]), frozenset(entry["watched"]))
        path = folder() / _name(key, inputs)
        # The files that were used longest ago are cleared away first.
        os.utime(path)
        os.utime(record)
        return CacheEntry(str(path), entry["notes"], inputs, entry["threading"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def contents(key: str, make: Callable[[Path], BuildInputs | None]) -> bytes:
    return Path(file_for(key, make)).read_bytes()


def file_for(key: str, make: Callable[[Path], BuildInputs | None], started: int | None = None) -> str:
    """Returns the file kept under `key`. Failing that, `make` writes one at a path, and returns what it has read."""
    if not (found := find(key)):
        with tempfile.TemporaryDirectory(dir=folder()) as scratch:
            target = Path(scratch, "made")
            found = keep(key, target, make(target) or BuildInputs(), (), started)
    return found.path


def keep(
    key: str,
    built: Path,
    inputs: BuildInputs,
    notes: Sequence[str] = (),
    started: int | None = None,
    threading: Sequence[str] = (),
) -> CacheEntry:
    """Moves a file that was built in a folder inside the cache. Other runs may be doing the same.

    `started` is when the build began, in nanoseconds. What was made from a file that was saved since is used once only.
    """
    inputs = BuildInputs(inputs.files, inputs.watched - inputs.files)
    try:
        name = _name(key, inputs)
        present = [*inputs.files, *_stamps(inputs)]
        is_current = started is None or all(os.stat(each).st_ctime_ns < started for each in present)
    except OSError:
        is_current = False
    path, entry = folder() / (name if is_current else key_of(built)), built.with_suffix(".json")
    built.replace(path)
    if is_current:
        record = {"inputs": [*inputs.files], "watched": [*inputs.watched], "notes": [*notes], "threading": [*threading]}
        entry.write_text(json.dumps(record), encoding="utf-8")
        entry.replace(folder() / f"{key}.json")
    with suppress(OSError):
        files = sorted((file for file in folder().iterdir() if file.is_file()), key=lambda file: file.stat().st_mtime)
        for old in files[:-_MOST_FILES]:
            old.unlink()
    return CacheEntry(str(path), notes, inputs, threading)


def _name(key: str, inputs: BuildInputs) -> str:
    digests = [hashlib.sha256(Path(name).read_bytes()).digest() for name in sorted(inputs.files)]
    return key_of(key, digests, sorted(_stamps(inputs).items()))


def _stamps(inputs: BuildInputs) -> dict[str, tuple[int, int]]:
    """Returns the size and the time of the last change of each watched path that is a file."""
    stamps = {}
    for path in inputs.watched:
        # Most are missing, which this call tells without the cost of an exception.
        if "\0" not in path and os.access(path, os.F_OK) and stat.S_ISREG((status := os.stat(path)).st_mode):
            stamps[path] = status.st_size, status.st_ctime_ns
    return stamps
