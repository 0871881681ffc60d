"""A CPU quota, a lack of memory, and SIGTERM."""

import errno
import json
import os
import subprocess

import pytest
from helpers import ADD_HALF, COMMAND, codelet_file, elementwise, refusal, report
from processes import Family, until

from codelet_test.executors import system

V1 = "cgroup cgroup rw,cpu,cpuacct"
V2 = "cgroup2 cgroup2 rw"


@pytest.mark.parametrize(
    "group, root, mounted, files, cores",
    [
        ("0::/a/b", "/", V2, {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/", "/", V2, {"cpu.max": "max 100000"}, 16),
        ("4:cpu,cpuacct:/pod/b", "/pod", V1, {"b/cpu.cfs_quota_us": "50000", "b/cpu.cfs_period_us": "100000"}, 1),
        ("4:cpu,cpuacct:/", "/", V1, {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_the_default_jobs_heed_a_quota(tmp_path, monkeypatch, group, root, mounted, files, cores):
    files = files | {"self/cgroup": group, "self/mountinfo": f"30 25 0:26 {root} {tmp_path} rw - {mounted}"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(system, "_PROC", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    assert system.all_cores() == cores


def negate():
    return codelet_file(elementwise(lambda a: -a, operation="negate", data_type="half"))


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.ENOMEM, "Cannot allocate memory")])
def test_running_out_of_memory_is_one_line(monkeypatch, jobs, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("codelet_test.session.testing.judge", fail)
    assert "out of memory" in refusal("--codelet", negate(), "--size", 3, "--jobs", jobs)


def test_a_codelet_that_asks_for_too_much_memory_crashes():
    path = codelet_file(elementwise(lambda a: bytes(2**60), operation="negate", data_type="half"))
    assert report("--codelet", path, "--size", 3)["tests"][0]["faults"][0]["kind"] == "crash"


def test_sigterm_reports_what_has_finished_and_leaves_no_process(tmp_path):
    family = Family()
    command = [*COMMAND, *ADD_HALF, "--size", *["1..1000"] * 1000, "--jobs", "2", "--json", tmp_path / "out.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, env=family.environment) as process:
        while len(family.members()) < 2:
            assert process.stdout.read(2**16)
        process.terminate()
        out = process.stdout.read()
    written = json.loads((tmp_path / "out.json").read_text())
    assert process.returncode == 143 and written["interrupted"]
    assert out.endswith(f"\n{len(written['tests'])} codelets tests run in total; 0 failed\n".encode())
    until(lambda: not family.members())
