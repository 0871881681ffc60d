"""Report files, which are replaced whole or not at all."""

import fcntl
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from codelet_test.errors import UsageError

# A file's name, and so a message, can hold bytes that are no UTF-8.
_TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace"}


def check_writable(path: str, flag: str) -> None:
    """Refuses a path before the run, not after it."""
    if path == "-":
        return
    with _explained(path, flag):
        if os.path.isdir(path) or path.endswith(os.sep) or not path:
            raise IsADirectoryError(0, "it is a folder; give a file's name")
        with suppress(FileNotFoundError):
            os.stat(path)  # Raises for a name that is too long, and for a loop of links.
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise PermissionError(0, "Permission denied")
        if not _is_stream(path):
            tempfile.NamedTemporaryFile(dir=Path(path).resolve().parent).close()


@contextmanager
def replacing(path: str, flag: str) -> Iterator[IO[str]]:
    """Gives a stream whose text takes the file's place once all of it is written. `-` is standard output."""
    if path == "-":
        yield sys.stdout
        sys.stdout.flush()
        return
    with _explained(path, flag):
        if _is_stream(path):
            with open(path, "w", **_TEXT) as stream:
                yield stream
            return
        target = Path(path).resolve()
        draft = target.with_name(f".codelet-test-{os.getpid()}.tmp")
        try:
            with open(draft, "w", **_TEXT) as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())  # Some file systems tell of a full disk only now.
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def locking_folder(path: str) -> Iterator[None]:
    """Shards may finish together, and each must add to what the last one wrote."""
    folder = os.open(Path(path).resolve().parent, os.O_RDONLY)
    try:
        with suppress(OSError):  # Not every file system has locks.
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


class Spool:
    """Holds a report's entries while the run goes on. It has no name, so a run that is killed leaves nothing."""

    def __init__(self, path: str, flag: str) -> None:
        self._path, self._flag = path, flag
        # Beside the report, since the folder for temporary files is often in memory.
        folder = None if path == "-" or _is_stream(path) else Path(path).resolve().parent
        with _explained(path, flag):
            self._file = tempfile.TemporaryFile("w+", newline="", dir=folder, **_TEXT)  # noqa: SIM115

    def write(self, text: str) -> None:
        with _explained(self._path, self._flag):
            self._file.write(text)
            self._file.flush()

    def reading(self) -> IO[str]:
        """Returns the file, at its start. The caller closes it."""
        self._file.seek(0)
        return self._file


def _is_stream(path: str) -> bool:
    """Returns whether it is a device or a pipe, which must be written to, not replaced."""
    return (os.path.exists(path) and not os.path.isfile(path)) or path.startswith(("/dev/std", "/dev/fd/"))


@contextmanager
def _explained(path: str, flag: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise UsageError(f"{flag} {path!r} can't be written: {cause}", path) from None
