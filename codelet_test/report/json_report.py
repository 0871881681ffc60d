"""`--json`: every test, one to a line."""

import json
import shutil
from collections.abc import Sequence

from codelet_test.check.result import Result
from codelet_test.report.files import replacing, spool
from codelet_test.report.tally import Cause, Tally

SCHEMA = 1
_encode = json.JSONEncoder(allow_nan=False).encode


class JsonReport:
    def __init__(self, path: str, seed: int) -> None:
        self._path, self._seed = path, seed
        self._tests = spool()
        self._separator = "\n  "

    def add(self, results: Sequence[Result]) -> None:
        self._tests.write(self._separator + ",\n  ".join(_encode(result.as_dict()) for result in results))
        self._separator = ",\n  "

    def finish(self, tally: Tally) -> None:
        head = {
            "schema": SCHEMA,
            "seed": self._seed,
            "interrupted": tally.is_interrupted,
            "summary": tally.summary(),
            "notes": tally.notes,
            "failures": [_entry(cause) for cause in tally.causes.values()],
        }
        with self._tests, replacing(self._path, "--json") as stream:
            stream.write(_encode(head)[:-1] + ',\n "tests": [')
            self._tests.seek(0)
            shutil.copyfileobj(self._tests, stream)
            stream.write("\n]}\n")


def _entry(cause: Cause) -> dict[str, object]:
    smallest, diagnosis = cause.smallest, cause.diagnosis
    return {
        "vertex": smallest.case.vertex.label,
        "kind": cause.kind,
        "tests": cause.count,
        "size": list(smallest.case.rows),
        "align": smallest.case.align,
        "patterns": diagnosis.patterns if diagnosis else (),
        "contract_flags": diagnosis.excuses if diagnosis else (),
        "repro": smallest.repro,
    }
