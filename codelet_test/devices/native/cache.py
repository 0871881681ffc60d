"""Keeps what was compiled, for as long as every file that went into it is unchanged."""

import atexit
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

_MOST_FILES = 400


class Entry(NamedTuple):
    path: str
    notes: Sequence[str]
    inputs: Sequence[str]


@cache
def folder() -> Path:
    path = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "codelet-test").absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
        if os.statvfs(path).f_flag & getattr(os, "ST_NOEXEC", 0):
            raise PermissionError("programs can't be run from there")
    except OSError:
        path = Path(tempfile.mkdtemp(prefix="codelet-test-"))
        atexit.register(shutil.rmtree, path, ignore_errors=True)
    return path


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]


def find(key: str) -> Entry | None:
    """The file kept under `key`, if its inputs still have the same contents."""
    try:
        entry = json.loads((folder() / f"{key}.json").read_bytes())
        path = folder() / _name(key, entry["inputs"])
        os.utime(path)
        return Entry(str(path), entry["notes"], entry["inputs"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def keep(key: str, built: Path, inputs: Iterable[str], notes: Sequence[str] = (), started: int | None = None) -> Entry:
    """Moves a file that was built in a folder inside the cache. Other runs may be doing the same.

    `started` is when the build began, in nanoseconds. What was made from a file that was saved since is used once only.
    """
    names = sorted(set(inputs))
    try:
        name = _name(key, names)
        is_current = started is None or all(os.stat(each).st_ctime_ns < started for each in names)
    except OSError:
        is_current = False
    path, entry = folder() / (name if is_current else key_of(built)), built.with_suffix(".json")
    built.replace(path)
    if is_current:
        entry.write_text(json.dumps({"inputs": names, "notes": list(notes)}), encoding="utf-8")
        entry.replace(folder() / f"{key}.json")
    with suppress(OSError):
        files = sorted((file for file in folder().iterdir() if file.is_file()), key=lambda file: file.stat().st_mtime)
        for old in files[:-_MOST_FILES]:
            old.unlink()
    return Entry(str(path), notes, names)


def _name(key: str, inputs: Sequence[str]) -> str:
    return key_of(key, [hashlib.sha256(Path(name).read_bytes()).digest() for name in inputs])
