"""A kernel can't end the run, hang it, corrupt its report or outlive it."""

import json
import os
import select
import signal
import subprocess

import pytest
from helpers import COMMAND, cli, cli_process, report
from kernels import adding, kinds_by_size, needs_compiler

pytestmark = needs_compiler

ENDINGS = {
    1: ("exit(0);", "exit(0)"),
    3: ("_exit(7);", "exit(7)"),
    5: ("abort();", "SIGABRT"),
    7: ("*(volatile int *)(n + 1) = 0;", "SIGSEGV"),
    9: ("raise(SIGFPE);", "SIGFPE"),
    11: ("raise(SIGKILL);", "SIGKILL"),
    13: ("volatile char big[n << 22]; for (size_t i = n << 22; i--;) big[i] = 0;", "SIGSEGV"),
}


def test_the_run_goes_on_after_every_way_of_dying(tmp_path):
    statements = "\n".join(f"if (n == {n}) {{ {statement} }}" for n, (statement, _) in ENDINGS.items())
    written = report(*adding(tmp_path, statements), "--size", "0..14", diagnose=False)
    assert kinds_by_size(written) == {n: {"crash"} for n in ENDINGS}
    assert written["summary"]["passed"] == 15 - len(ENDINGS)
    for n, (_, words) in ENDINGS.items():
        assert words in written["tests"][n]["faults"][0]["message"]


@pytest.mark.parametrize(
    "hang",
    ["for (;;) {}", "pause();", "sigset_t all; sigfillset(&all); sigprocmask(SIG_BLOCK, &all, 0); for (;;) {}"],
    ids=["spinning", "asleep", "with signals blocked"],
)
def test_the_run_goes_on_after_a_hang(tmp_path, hang):
    written = report(*adding(tmp_path, f"if (n == 2) {{ {hang} }}"), "--size", "1..4", "--timeout", 0.3, diagnose=False)
    assert kinds_by_size(written) == {2: {"timeout"}}
    assert written["summary"]["passed"] == 3


def test_a_kernel_that_kills_or_stops_its_parent_fails_that_one_test(tmp_path):
    calls = {1: "getppid(), SIGKILL", 3: "getppid(), SIGSTOP", 5: "0, SIGKILL", 7: "0, SIGSTOP", 9: "0, SIGTERM"}
    statements = "".join(f"if (n == {n}) kill({arguments});" for n, arguments in calls.items())
    written = report(*adding(tmp_path, f"{statements} if (n == 11) out[0] = 0;"), "--size", "0..12")
    assert kinds_by_size(written) == {
        1: {"crash"}, 3: {"timeout"}, 5: {"crash"}, 7: {"timeout"}, 9: {"crash"}, 11: {"mismatch"},
    }  # fmt: skip
    assert written["summary"]["passed"] == 7
    assert "its parent process, which died on SIGTERM" in written["tests"][9]["faults"][0]["message"]


def test_a_failed_assert_is_printed_once(tmp_path):
    outcome = cli(*adding(tmp_path, "assert(n % 2 == 0);"), "--include", "assert.h", "--size", "1..20")
    (line,) = outcome.err.splitlines()
    assert line.startswith("kernel: ") and "n % 2 == 0" in line
    assert outcome.out.endswith("; 10 failed\n")


def test_a_changed_mode_does_not_reach_the_next_test(tmp_path):
    args = adding(tmp_path, "if (n == 1) fesetround(FE_UPWARD);")
    assert kinds_by_size(report(*args, "--include", "fenv.h", "--size", 1, 1000, diagnose=False)) == {1: {"fp-state"}}


def test_prints_go_to_standard_error_and_are_cut_short(tmp_path):
    statements = r'printf("}] noise \xff\n"); fputs("more", stderr); write(1, "{", 1);'
    outcome = cli_process(*adding(tmp_path, statements), "--json", "-", "--quiet", "--jobs", 1)
    summary = json.loads(outcome.out)["summary"]
    assert outcome.code == 0 and summary["passed"] == summary["total"] > 0
    assert "}] noise" in outcome.err and len(outcome.err) < 20_000


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_no_process_outlives_the_run(tmp_path, number):
    os.mkfifo(tmp_path / "pids")
    hang = r'FILE *f = fopen("pids", "w"); fprintf(f, "%d %d", getpid(), getppid()); fclose(f); for (;;) pause();'
    with subprocess.Popen(
        [*COMMAND, *map(str, adding(tmp_path, hang)), "--timeout", "100"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        pipe = os.open(tmp_path / "pids", os.O_RDONLY | os.O_NONBLOCK)
        assert select.select([pipe], [], [], 60)[0], "the kernel never ran"
        handles = [os.pidfd_open(int(pid)) for pid in os.read(pipe, 100).split()]
        process.send_signal(number)
        process.communicate()
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert [bool(select.select([handle], [], [], 20)[0]) for handle in handles] == [True, True]
