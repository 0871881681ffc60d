"""Codelets that raise, exit, hang or print."""

import itertools
import json
import os
import signal
import sys

import pytest
from helpers import cli_process, elementwise, kinds, messages, run_codelet

from codelet_test import codelet


def negating_after(mishap, *args):
    def negate(a):
        mishap(len(a))
        return -a

    return run_codelet(elementwise(negate, operation="negate", data_type="half"), *args)


def hang():
    while True:
        try:  # noqa: SIM105
            signal.pause()
        except Exception:
            pass


def recurse():
    recurse()


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [(lambda: 1 // 0, "ZeroDivisionError"), (lambda: sys.exit(0), "SystemExit"), (recurse, "RecursionError")],
)
def test_a_crash_fails_its_own_test_alone(mishap, cause):
    results = negating_after(lambda size: size == 2 and mishap(), "--size", 1, 2, 3)
    assert [kinds([result]) for result in results] == [set(), {"crash"}, set()]
    assert cause in messages(results)
    assert results[1].cycles is None


@pytest.mark.parametrize(
    ("misuse", "advice"),
    [
        (lambda worker, row: row[0], "worker.load(row, start, stop)"),
        (lambda worker, row: row.__setitem__(0, 1), "worker.store(row, start, values)"),
        (lambda worker, row: worker.load(row, 0, 4, width=3), "1, 2, 4 or 8 bytes"),
        (lambda worker, row: worker.load(row, 0, 4, width=0), "1, 2, 4 or 8 bytes"),
        (lambda worker, row: worker.store(row, 0, [1], width=16), "1, 2, 4 or 8 bytes"),
        (lambda worker, row: worker.load(row, 0, 2**40), "longer than the address space"),
    ],
)
def test_a_misused_row_gives_advice_and_the_codelets_line(misuse, advice):
    @codelet(operation="sin", data_type="half")
    def mistaken(worker, a, out):
        misuse(worker, out)

    results = run_codelet(mistaken, "--size", 4)
    assert kinds(results) == {"crash"}
    assert advice in messages(results).splitlines()[0]
    assert f"{__file__}:{misuse.__code__.co_firstlineno}" in messages(results)


def test_a_hang_is_a_timeout_and_the_run_goes_on():
    handler = signal.getsignal(signal.SIGALRM)
    results = negating_after(lambda size: hang() if size == 2 else 1 // 0, "--size", 2, 3, "--timeout", 0.3)
    assert [kinds([result]) for result in results] == [{"timeout"}, {"crash"}]
    assert signal.getsignal(signal.SIGALRM) == handler
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_a_codelet_that_always_hangs_is_given_up_on_and_never_passes():
    statuses = [result.status for result in negating_after(lambda size: hang(), "--size", "1..50", "--timeout", 0.02)]
    assert (statuses[0], statuses[-1], len(statuses)) == ("failed", "unchecked", 50)
    assert "passed" not in statuses


def test_what_a_codelet_prints_stays_out_of_the_report(tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import sys\n"
        "from codelet_test import codelet\n"
        "print('on import')\n"
        "@codelet(operation='negate', data_type='half')\n"
        "def noisy(worker, a, out):\n"
        "    print('printed')\n"
        "    sys.stdout.write('written')\n"
    )
    outcome = cli_process("--codelet", "noisy.py", "--size", 0, "--json", "-", cwd=tmp_path)
    assert json.loads(outcome.out)["summary"]["passed"] == 1
    assert [outcome.err.count(text) for text in ("on import", "printed", "written")] == [1, 6, 6]


@pytest.mark.parametrize(
    ("end", "words"), [(lambda: os._exit(0), "called exit(0)"), (lambda: os.kill(os.getpid(), 9), "SIGKILL")]
)
def test_a_codelet_that_ends_its_process_fails_that_one_test(end, words):
    ending = elementwise(lambda a: end() if len(a) == 3 else -a, operation="negate", data_type="half")
    results = run_codelet(ending, "--size", "1..5")
    assert [result.status for result in results] == ["passed", "passed", "failed", "passed", "passed"]
    assert kinds(results) == {"crash"} and words in messages(results)


def test_a_hang_that_no_signal_handler_can_end_is_a_timeout():
    stuck = elementwise(lambda a: sum(itertools.count()) if len(a) == 1 else -a, operation="negate", data_type="half")
    results = run_codelet(stuck, "--size", 1, 2, "--timeout", 0.05)
    assert [[fault.kind for fault in result.faults] for result in results] == [["timeout"], []]
