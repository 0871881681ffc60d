"""`--junit`: the XML that GitHub's actions, GitLab and Jenkins read. An options file of a batch is a test suite."""

import re
from collections import Counter
from collections.abc import Sequence
from html import escape

from codelet_test.model.result import Result
from codelet_test.model.scanned import KernelRow
from codelet_test.report.failure import faults_text, headline, report_lines
from codelet_test.report.files import Spool, replacing
from codelet_test.report.remarks import HEADING, Remark, remarks_of
from codelet_test.report.scan_table import rank_of, speed_lines
from codelet_test.report.summary import RunSummary, SessionSummary

# XML 1.0 can't hold the first, even as references. A parser would turn the second into something else.
_FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_WHITE_SPACE = re.compile(r"[\t\n\r]")
_CHUNK = 2**20
# By a remark's status: its element, and what it counts as.
_OUTCOMES = {"stale": ("failure", "failed"), "unusable": ("error", "errors"), "skipped": ("skipped", "unchecked")}


class JunitReport:
    def __init__(self, path: str) -> None:
        self._path, self._cases = path, Spool(path, "--junit")
        self._lengths: Counter[RunSummary] = Counter()

    def add(self, run: RunSummary, results: Sequence[Result]) -> None:
        if run.kernels:  # A scan's cases are its rows.
            return
        # GitLab keeps one test of each class and name, so a batch's classes name their file.
        prefix = f"{run.file}: " if run.file else ""
        subjects = {result.subject for result in results}
        classes = {subject: _class_name(prefix + subject.spec.label) for subject in subjects}
        text = "".join(_case(result, classes[result.subject]) for result in results)
        self._cases.write(text)
        self._lengths[run] += len(text)

    def finish(self, session: SessionSummary) -> None:
        # A known failure has its own tests, which are skipped.
        remarks = [each for each in remarks_of(session) if each.status in _OUTCOMES]
        of_remarks = Counter(_OUTCOMES[each.status][1] for each in remarks) + Counter(total=len(remarks))
        totals = _counts(sum(map(_summary, session.runs), of_remarks), sum(run.seconds for run in session.runs))
        with self._cases.reading() as cases, replacing(self._path, "--junit") as stream:
            stream.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="codelet-test" {totals}>\n')
            for run in session.runs:
                name, length = _text(run.title or "codelet-test"), self._lengths[run]
                stream.write(f' <testsuite name="{name}" {_counts(_summary(run), run.seconds)}>\n')
                for start in range(0, length, _CHUNK):
                    stream.write(cases.read(min(_CHUNK, length - start)))
                stream.writelines(_kernel_case(row, run) for row in run.kernels)
                if lines := _findings(run):
                    stream.write(f"  <system-out>{_lines(chr(10).join(lines))}</system-out>\n")
                stream.write(" </testsuite>\n")
            if remarks:
                stream.write(f' <testsuite name="{HEADING}" {_counts(of_remarks, 0)}>\n')
                stream.write("".join(map(_remark_case, remarks)) + " </testsuite>\n")
            stream.write("</testsuites>\n")


def _class_name(label: str) -> str:
    """Jenkins takes all before the last dot for a Java package, which would cut `s=0.5` or `add.opts` in two."""
    return _text(label.replace(".", "_"))


def _case(result: Result, class_name: str) -> str:
    start = f'  <testcase classname="{class_name}" name="{_text(result.name)}"'
    if result.faults:
        kinds, first = ", ".join(dict.fromkeys(fault.kind for fault in result.faults)), result.faults[0]
        message = _text(f"{first.kind}: {first.message.partition(chr(10))[0]}")
        failure = f'<failure type="{kinds}" message="{message}">{_lines(faults_text(result))}</failure>'
        return f"{start}>{failure}</testcase>\n"
    if result.known_faults:
        kinds = ", ".join(dict.fromkeys(fault.kind for fault in result.known_faults))
        return f'{start}><skipped message="known failure: {kinds}"/></testcase>\n'
    if result.status == "unchecked":
        return f'{start}><skipped message="Result not checked for correctness"/></testcase>\n'
    return f"{start}/>\n"


def _remark_case(remark: Remark) -> str:
    outcome = f'<{_OUTCOMES[remark.status][0]} message="{_text(remark.text)}"/>'
    return f'  <testcase classname="{remark.status}" name="{_text(remark.name)}">{outcome}</testcase>\n'


def _kernel_case(row: KernelRow, run: RunSummary) -> str:
    """Its class is its source file. The line is left out, so that a kernel keeps its history when it moves."""
    source = re.sub(r":\d+$", "", row.place)
    class_name = _class_name(f"{run.file}: {source}" if run.file else source)
    start = f'  <testcase classname="{class_name}" name="{_text(row.title)}">'
    held_to = f", held to {row.held_to}" if row.held_to else ""
    text = _lines("\n".join(filter(None, (row.place + held_to, row.reason, str(row.timing or ""), row.command))))
    if rank_of(row).tone == "failed":
        return (
            f'{start}<failure type="{", ".join(row.kinds)}" message="{_text(row.reason)}">{text}</failure></testcase>\n'
        )
    message = _text(f"{'known failure' if row.is_known else rank_of(row).word}: {row.reason}")
    skipped = "" if row.status == "passed" else f'<skipped message="{message}"/>'
    return f"{start}{skipped}<system-out>{text}</system-out></testcase>\n"


def _findings(run: RunSummary) -> list[str]:
    if run.kernels:
        lines = speed_lines(run.kernels)
    else:
        lines = [line for groups in run.failures() for line in (headline(groups), *report_lines(groups))]
    lines += [f"Note: {note}" for note in run.notes]
    return [*lines, "Interrupted"] if run.is_interrupted else lines


def _summary(run: RunSummary) -> Counter[str]:
    if not run.kernels:
        return Counter(run.summary())
    return Counter(rank_of(row).tone for row in run.kernels) + Counter(total=len(run.kernels))


def _counts(summary: dict[str, int], seconds: float) -> str:
    return 'tests="{total}" failures="{failed}" errors="{errors}" skipped="{unchecked}" time="{:.3f}"'.format(
        seconds, **{name: summary.get(name, 0) for name in ("total", "failed", "errors", "unchecked")}
    )


def _text(text: str) -> str:
    """Returns the text as an attribute can hold it."""
    if text.isprintable():
        return escape(text)
    return _WHITE_SPACE.sub(lambda match: f"&#{ord(match[0])};", escape(_legal(text)))


def _lines(text: str) -> str:
    return escape(_legal(text), quote=False)


def _legal(text: str) -> str:
    return _FORBIDDEN.sub(lambda match: ascii(match[0])[1:-1], text)
