"""`--json`: every test, one to a line. docs/report.schema.json describes it."""

import json
import shutil
from collections.abc import Sequence
from typing import Any

from codelet_test.diagnosis.diagnose import survey_in
from codelet_test.model.result import Result
from codelet_test.report.baseline import Baseline
from codelet_test.report.files import Spool, replacing
from codelet_test.report.record import Record
from codelet_test.report.tally import Cause, Tally

SCHEMA = 1
_encode = json.JSONEncoder(allow_nan=False).encode


class JsonReport:
    def __init__(self, path: str) -> None:
        self._path, self._tests = path, Spool(path, "--json")
        self._separator = "\n  "

    def add(self, tally: Tally, results: Sequence[Result]) -> None:
        file = _file_field(tally)
        self._tests.write(self._separator + ",\n  ".join(_encode(result.as_dict() | file) for result in results))
        self._separator = ",\n  "

    def finish(self, record: Record) -> None:
        first = record.tallies[0]
        head: dict[str, Any] = {
            "schema": SCHEMA,
            "seed": first.seed,
            "interrupted": record.is_interrupted,
            "summary": record.summary(),
            "notes": record.notes,
            "failures": [_failure(c) | _file_field(tally) for tally in record.tallies for c in tally.causes.values()],
        }
        if first.shard.shards > 1:
            head["shard"] = str(first.shard)
        if record.baselines:
            head["baselines"] = list(map(_comparison, record.baselines))
        if record.is_batch:
            head["files"] = [
                {"file": tally.file, "command": tally.command, "seed": tally.seed, "summary": tally.summary()}
                for tally in record.tallies
            ]
        with self._tests.reading() as tests, replacing(self._path, "--json") as stream:
            stream.write(_encode(head)[:-1] + ',\n "tests": [')
            shutil.copyfileobj(tests, stream)
            stream.write("\n]}\n")


def _file_field(tally: Tally) -> dict[str, object]:
    return {"file": tally.file} if tally.file else {}


def _failure(cause: Cause) -> dict[str, object]:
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
        **_leads(cause),
    }


def _leads(cause: Cause) -> dict[str, object]:
    leads: dict[str, object] = {}
    if cause.diagnosis:
        leads["fails_alone"] = cause.diagnosis.reruns.failures > 0
    if cause.worst and (survey := survey_in(cause.worst)):
        leads |= {"classes": cause.classes, "worst": {"message": survey.line, "repro": cause.worst.repro}}
    return leads


def _comparison(baseline: Baseline) -> dict[str, object]:
    return {
        "file": baseline.path,
        "slower": [change._asdict() for change in baseline.slower],
        "faster": [change._asdict() for change in baseline.faster],
        "new": baseline.new,
        "missing": baseline.missing,
        "unchanged": baseline.unchanged,
    }
