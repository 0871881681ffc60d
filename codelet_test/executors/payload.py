"""What a worker on another machine needs to rebuild a run: a way to make it again, and the user's files."""

import io
import os
import pickle
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from codelet_test.errors import UsageError

MAX_BYTES = 2**28
_ENVIRONMENT = ("CC", "CXX")
# In a value such as `/x/a.o`, `/x/f.py:f` or `-I/x '-I/y z'`.
_ABSOLUTE_PATH = re.compile(r"""(?:^|(?<=[=\s'"])|(?<=-[IL])|(?<=-isystem)|(?<=-iquote)|(?<=-include))/""")

# Makes what all tasks share. It is given a function that points the paths in a text at the worker's copies.
Rebuild = Callable[[Callable[[str], str]], object]


@dataclass(frozen=True)
class Payload:
    rebuild: Rebuild
    folder: str
    files: dict[str, bytes]
    environment: dict[str, str]

    @classmethod
    def of(cls, rebuild: Rebuild, paths: Iterable[str]) -> "Payload":
        folder = os.getcwd()
        names = sorted({os.path.join(folder, path) for path in paths if os.path.isfile(path)})
        if sum(map(os.path.getsize, names)) > MAX_BYTES:
            raise UsageError("the codelet's files are past the limit of 256 MiB that go to a cluster", "--scheduler")
        environment = {name: os.environ[name] for name in _ENVIRONMENT if name in os.environ}
        return cls(rebuild, folder, {name: Path(name).read_bytes() for name in names}, environment)

    def unpack(self, root: str) -> object:
        """Lays the files out under `root` as they lay under `/`, and moves this process there."""
        for name, contents in self.files.items():
            # A path such as configs/../add.c needs a folder that holds nothing.
            for folder in Path(name).parents:
                os.makedirs(root + os.path.normpath(folder), exist_ok=True)
            Path(root + os.path.normpath(name)).write_bytes(contents)
        os.makedirs(root + self.folder, exist_ok=True)
        os.chdir(root + self.folder)
        os.environ.update(self.environment)
        return self.rebuild(partial(_moved, root=root))


def _moved(word: str, root: str) -> str:
    """Puts `root` before each absolute path. One that did not travel, such as a system library's, stays as it is."""

    def moved(start: re.Match[str]) -> str:
        rest = word[start.start() :]
        ends = [len(rest), *(end.start() for end in re.finditer(r"""[\s'":]""", rest))]
        return f"{root}/" if any(os.path.exists(root + rest[:end]) for end in ends) else "/"

    return _ABSOLUTE_PATH.sub(moved, word)


def unpickled(reply: bytes, root: str) -> Any:
    """Returns what a worker sent, with the user's own paths in every message."""
    if root.encode() not in reply:
        return pickle.loads(reply)

    class Writer(pickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            return value.replace(root, "") if isinstance(value, str) and root in value else None

    class Reader(pickle.Unpickler):
        def persistent_load(self, text: str) -> str:
            return text

    stream = io.BytesIO()
    Writer(stream).dump(pickle.loads(reply))
    return Reader(io.BytesIO(stream.getvalue())).load()
