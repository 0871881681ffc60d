"""What a worker on another machine needs to rebuild a run: the command's words, and the user's files."""

import io
import os
import pickle
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codelet_test.errors import UsageError

MAX_BYTES = 2**28
_ENVIRONMENT = ("CC", "CXX")
# In a word such as `--link=/x/a.o`, `--reference=/x/f.py:f` or `--cflags=-I/x '-I/y z'`.
_ABSOLUTE_PATH = re.compile(r"""(?:^|(?<=[=\s'"])|(?<=-[IL])|(?<=-isystem)|(?<=-iquote)|(?<=-include))/""")


@dataclass(frozen=True)
class Parcel:
    # Makes, from the words, what all tasks share.
    rebuild: Callable[[Sequence[str]], object]
    words: Sequence[str]
    # Those words that may hold paths.
    path_words: Sequence[str]
    folder: str
    files: dict[str, bytes]
    environment: dict[str, str]

    @classmethod
    def of(
        cls,
        rebuild: Callable[[Sequence[str]], object],
        words: Sequence[str],
        path_words: Sequence[str],
        paths: Iterable[str],
    ) -> "Parcel":
        folder = os.getcwd()
        names = sorted({os.path.join(folder, path) for path in paths if os.path.isfile(path)})
        if sum(map(os.path.getsize, names)) > MAX_BYTES:
            raise UsageError("the codelet's files are past the limit of 256 MiB that go to a cluster", "--scheduler")
        environment = {name: os.environ[name] for name in _ENVIRONMENT if name in os.environ}
        return cls(rebuild, words, path_words, folder, {name: Path(name).read_bytes() for name in names}, environment)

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
        return self.rebuild([_moved(word, root) if word in self.path_words else word for word in self.words])


def _moved(word: str, root: str) -> str:
    """A path to something that did not travel, such as a system library, stays as it is."""

    def moved(start: re.Match[str]) -> str:
        rest = word[start.start() :]
        ends = [len(rest), *(end.start() for end in re.finditer(r"""[\s'":]""", rest))]
        return root * any(os.path.exists(root + rest[:end]) for end in ends) + "/"

    return _ABSOLUTE_PATH.sub(moved, word)


def unpickled(reply: bytes, root: str) -> Any:
    """What a worker sent, with the user's own paths in every message."""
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
