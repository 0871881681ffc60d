"""Watches the processes that a run starts."""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


class Family:
    """All processes that inherit this environment, whoever their parent is by now."""

    def __init__(self):
        self._mark = uuid.uuid4().hex
        self.environment = os.environ | {"TEST_FAMILY": self._mark}

    def members(self):
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                found += [int(path.parent.name)] * (self._mark.encode() in path.read_bytes())
        return found
