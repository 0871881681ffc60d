"""--scheduler, on a real Dask scheduler and two workers on loopback."""

import json
import platform
import shutil
import signal
import socket
import subprocess
import sys

import pytest
from helpers import COMMAND, cli, refusal, report
from processes import Family, until

CODELET = """
import os, pathlib, time
from codelet_test import codelet
from beside import FLIP

@codelet(operation="negate", data_type="half", shape="UnaryOp2D")
def negate(worker, rows, outs):
    for a, out in zip(rows, outs):
        {extra}
        worker.store(out, 0, FLIP * worker.load(a, 0, len(a) - (len(a) == 7), 2), 2)
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    pytest.importorskip("distributed", reason="needs the extra `distributed`")
    folder, family = tmp_path_factory.mktemp("cluster"), Family()

    def start(program, *words):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", "--host=127.0.0.1", "--no-dashboard"]
        words += ("--dashboard-address=127.0.0.1:0", "--scheduler-file=scheduler.json")
        return subprocess.Popen([*command, *words], cwd=folder, env=family.environment, stderr=subprocess.DEVNULL)

    scheduler = start("scheduler", "--port=0")
    workers = [start("worker", "--no-nanny", "--nthreads=1", f"--local-directory={folder}") for _ in range(2)]
    try:
        file = folder / "scheduler.json"
        text = until(lambda: file.exists() and file.read_text().strip().endswith("}") and file.read_text())
        yield json.loads(text)["address"], workers, family
    finally:
        for process in (*workers, scheduler):
            process.kill()
            process.wait()


def project(folder, extra="pass"):
    (folder / "beside.py").write_text("FLIP = -1\n")
    (folder / "negate.py").write_text(CODELET.format(extra=extra))
    return folder / "negate.py"


def test_a_c_kernel_travels_with_its_headers(cluster, tmp_path, monkeypatch):
    for folder in ("configs", "my include"):
        (tmp_path / folder).mkdir()
    (tmp_path / "my include/last.h").write_text("#define LAST (n - (n != 5))\n")
    (tmp_path / "k.c").write_text(
        '#include "last.h"\nvoid f(float *a, float *out, long n) { for (long i = 0; i <= LAST; i++) out[i] = -a[i]; }\n'
    )
    (tmp_path / "configs/k.opts").write_text(
        f"--codelet ../k.c --call 'f(a, out, n)' --cflags '-I{tmp_path}/my include' --operation negate "
        "--data-type float --size 1..20 --group-tests 4"
    )
    alone = report("@configs/k.opts", "--jobs", 1, cwd=tmp_path)
    assert alone["summary"]["failed"] == 1

    # Once the payload is packed, the originals go, so that a worker on this machine can't read them.
    from codelet_test.executors.cluster import ClusterExecutor

    start = ClusterExecutor.__init__

    def without_originals(self, *arguments):
        (tmp_path / "my include").rename(tmp_path / "gone")
        start(self, *arguments)

    monkeypatch.setattr(ClusterExecutor, "__init__", without_originals)
    assert report("@configs/k.opts", "--scheduler", cluster[0], cwd=tmp_path) == alone


@pytest.mark.skipif(platform.machine() != "x86_64", reason="is for x86-64")
@pytest.mark.skipif(not (shutil.which("nasm") and shutil.which("rustc")), reason="needs nasm and rustc")
def test_nasm_and_rust_travel_with_their_includes_and_modules(cluster, tmp_path):
    (tmp_path / "k.asm").write_text('%include "flip.inc"\nglobal flip\nflip: mov eax, edi\nFLIP eax\nret\n')
    (tmp_path / "flip.inc").write_text("%define FLIP not\n")
    (tmp_path / "k.rs").write_text("mod plain;\n")
    (tmp_path / "plain.rs").write_text('#[no_mangle] pub extern "C" fn plain(x: i32) -> i32 { !x }\n')
    calls = ("--call", "out[i] = flip(a[i])", "--reference-call", "out[i] = plain(a[i])", "--data-type", "int")
    # A worker has only its copies to go by, since these paths are relative.
    written = report("--codelet", "k.asm", "k.rs", *calls, "--size", 3, "--scheduler", cluster[0], cwd=tmp_path)
    assert written["summary"]["passed"] == 1


def test_an_exhaustive_sweep_spreads_too(cluster):
    words = ("accuracy", "--operation", "sqrt", "--data-type", "float", "--exhaustive", "--domain", "1:1.5")
    assert cli(*words, "--scheduler", cluster[0]) == cli(*words, "--jobs", 1)


def test_a_codelet_that_kills_its_worker_fails_as_that_one_test(cluster, tmp_path):
    path = project(tmp_path, "len(a) == 3 and os.kill(os.getppid(), 9)")
    tests = report("--codelet", path, "--size", 2, 3, 4, "--scheduler", cluster[0])["tests"]
    assert [[fault["kind"] for fault in test["faults"]] for test in tests] == [[], ["crash"], []]


def test_a_worker_that_is_killed_changes_no_result(cluster, tmp_path):
    address, workers, family = cluster
    # The first test of size 9 says which Dask worker has it, and waits to be killed.
    note, stat = tmp_path / "victim", "pathlib.Path(f'/proc/{os.getppid()}/stat').read_text().split()[3]"
    wait = f"pathlib.Path({str(note)!r}).write_text({stat} + '.'); time.sleep(100)"
    path = project(tmp_path, f"if len(a) == 9 and not os.path.exists({str(note)!r}): {wait}")
    words = ["--codelet", str(path), "--size", "1..40", "--group-tests", "3", "--timeout", "100", "--json", "-"]
    with subprocess.Popen([*COMMAND, *words, "--scheduler", address], stdout=subprocess.PIPE, text=True) as process:
        victim = int(until(lambda: note.exists() and note.read_text()).rstrip("."))
        next(worker for worker in workers if worker.pid == victim).send_signal(signal.SIGKILL)
        shared = json.load(process.stdout)
    assert shared["summary"] == {"total": 40, "passed": 39, "failed": 1, "unchecked": 0}
    assert shared == report(*words[:-2], "--jobs", 1)
    until(lambda: len(family.members()) == 2, 10)  # The scheduler and the other worker.


def test_an_unreachable_scheduler_is_refused():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "can't be reached" in refusal("--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


@pytest.mark.parametrize("address", ["", "127.0.0.1", "ftp://127.0.0.1:1"])
def test_a_malformed_address_is_refused(address):
    assert "such as tcp://127.0.0.1:8786" in refusal("--scheduler", address)


@pytest.mark.parametrize("has_just_joined", [False, True])
def test_every_workers_version_is_checked(cluster, monkeypatch, has_just_joined):
    from distributed import Client

    def pretend(other):
        from codelet_test.executors import remote

        remote.own_version = (lambda: other) if other else (lambda: remote.version("codelet-test"))

    words = ("--vertex", "Add", "--size", "1..50", "--quiet", "--scheduler", cluster[0])
    if not has_just_joined:
        monkeypatch.setattr("codelet_test.executors.remote.own_version", lambda: "0.0")
        assert "the worker tcp://127.0.0.1" in refusal(*words)
        return
    # One worker passes the check of the whole cluster, and differs only when it takes a task.
    with Client(cluster[0], set_as_default=False) as client:
        client.run(pretend, "0.0", workers=list(client.nthreads())[:1])
        try:
            assert "a worker has codelet-test 0.0" in refusal(*words)
        finally:
            client.run(pretend, None)
