"""`--json`: every test, one to a line. docs/report.schema.json describes it."""

import json
import shutil
from collections.abc import Sequence
from typing import Any

from codelet_test.diagnosis.findings import survey_in
from codelet_test.model.result import Result
from codelet_test.report.baseline import Baseline
from codelet_test.report.coverage import coverage_entry
from codelet_test.report.files import Spool, replacing
from codelet_test.report.known_failures import KnownFailures, Standing
from codelet_test.report.summary import FailureGroup, RunSummary, SessionSummary

SCHEMA = 1
_encode = json.JSONEncoder(allow_nan=False).encode


class JsonReport:
    def __init__(self, path: str) -> None:
        self._path, self._tests = path, Spool(path, "--json")
        self._separator = "\n  "

    def add(self, run: RunSummary, results: Sequence[Result]) -> None:
        file = _file_field(run)
        self._tests.write(self._separator + ",\n  ".join(_encode(result.as_dict() | file) for result in results))
        self._separator = ",\n  "

    def finish(self, session: SessionSummary) -> None:
        first = session.runs[0]
        head: dict[str, Any] = {
            "schema": SCHEMA,
            "seed": first.seed,
            "interrupted": session.is_interrupted,
            "summary": session.summary(),
            "notes": session.notes,
            "failures": [_failure(c) | _file_field(run) for run in session.runs for c in run.groups.values()],
        }
        if first.shard.shards > 1:
            head["shard"] = str(first.shard)
        if session.baselines:
            head["baselines"] = list(map(_comparison, session.baselines))
        if any(run.command == "scan" for run in session.runs):
            head["kernels"] = [row.as_dict() | _file_field(run) for run in session.runs for row in run.kernels]
        if session.known_failures:
            head["summary"]["known"] = sum(run.known for run in session.runs)
            head["known_failures"] = [
                _standing(known, each) for known, own in session.standings.items() for each in own
            ]
        for status in ("skipped", "unusable"):
            if runs := session.left_out(status):
                head[status] = [_file_field(run) | {"reason": run.left_out.reason} for run in runs if run.left_out]
        if any(run.coverage is not None for run in session.runs):
            head["coverage"] = list(map(coverage_entry, session.coverage))
        if session.is_batch:
            head["files"] = [
                _file_field(run) | {"command": run.command, "seed": run.seed, "summary": run.summary()}
                for run in session.runs
            ]
        with self._tests.reading() as tests, replacing(self._path, "--json") as stream:
            stream.write(_encode(head)[:-1] + ',\n "tests": [')
            shutil.copyfileobj(tests, stream)
            stream.write("\n]}\n")


def _file_field(run: RunSummary) -> dict[str, object]:
    return {name: value for name, value in (("file", run.file), ("target", run.target)) if value}


def _standing(known: KnownFailures, standing: Standing) -> dict[str, object]:
    entry, failed_tests, is_stale = standing
    status = "stale" if is_stale else "known" if failed_tests else "not-seen"
    fields = {"kernel": entry.kernel, "kind": entry.kind, "status": status, "tests": failed_tests}
    return fields | {"file": known.path, "line": entry.line} | ({"target": entry.target} if entry.target else {})


def _failure(group: FailureGroup) -> dict[str, object]:
    smallest, diagnosis = group.smallest, group.diagnosis
    return {
        "vertex": smallest.subject.spec.label,
        "kind": group.kind,
        "tests": group.count,
        "size": list(smallest.case.rows),
        **{key: value for key, value in smallest.as_dict().items() if key in ("dims", "strides")},
        "align": smallest.case.align,
        "patterns": diagnosis.patterns if diagnosis else (),
        "contract_flags": diagnosis.suggested_flags if diagnosis else (),
        "repro": smallest.repro,
        **_leads(group),
    }


def _leads(group: FailureGroup) -> dict[str, object]:
    leads: dict[str, object] = {}
    if group.diagnosis:
        leads["fails_alone"] = group.diagnosis.reruns.failures > 0
    if group.worst and (survey := survey_in(group.worst)):
        leads |= {"classes": group.classes, "worst": {"message": survey.line, "repro": group.worst.repro}}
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
