"""The commands of the manual run as they are written, page by page in an empty folder, and print what it shows."""

import os
import platform
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from docs.manual import PAGES, Step, first_line_missing, steps_of
from helpers import ROOT
from kernels import needs_compiler, needs_nvcc

# These set things up, measure speed or start servers. `.ci/run` and tests/executors/test_cluster.py do the like.
NOT_RUN = re.compile(r"^(pip|dask|scripts/test|scripts/benchmark)\b|--scheduler")
# By a pattern that a command has, the programs or else the Python library that it needs.
PROGRAMS = {
    r"\.rs\b": "rustc",
    r"\.asm\b": "nasm",
    r"aarch64|sve:": "aarch64-linux-gnu-gcc qemu-aarch64",
    r"rvv:": "riscv64-linux-gnu-gcc qemu-riscv64",
}
LIBRARIES = ("torch", "triton", "jax")


def skip_without_tools(commands):
    if platform.machine() != "x86_64" or "avx2" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("the manual's examples are for an x86-64 with AVX2")
    for pattern, programs in PROGRAMS.items():
        if re.search(pattern, commands) and not all(map(shutil.which, programs.split())):
            pytest.skip(f"needs {programs}")
    for library in LIBRARIES:
        if library in commands and not find_spec(library):
            pytest.skip(f"needs the extra `ci`, for {library}")


def complaint_about(step, folder):
    """Returns what is wrong with the step, if anything is."""
    done = subprocess.run(
        ["bash", "-c", step.command.replace("scripts/run", "codelet-test")],
        cwd=folder,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    if done.returncode != step.exit_code or "Traceback (most recent call last)" in done.stdout:
        return f"{step.command}\nexits with {done.returncode}:\n{done.stdout[-3000:]}"
    missing = first_line_missing(step.shown, done.stdout)
    return missing and f"{step.command}\ndoes not print\n{missing}\nbut:\n{done.stdout[-3000:]}"


def pages_with_commands():
    for page in PAGES:
        if steps := [step for step in steps_of(page.read_text()) if not NOT_RUN.search(step.command)]:
            has_cuda = any(".cu " in step.command for step in steps)
            yield pytest.param(steps, id=page.name, marks=[needs_nvcc] if has_cuda else [])


@needs_compiler
@pytest.mark.parametrize("steps", list(pages_with_commands()))
def test_a_page(steps, tmp_path):
    skip_without_tools("\n".join(step.command for step in steps))
    for name in ("configs", "examples", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    complaints = [complaint for step in steps if (complaint := complaint_about(step, tmp_path))]
    assert not complaints, "\n\n".join(complaints)


def test_commands_are_read_from_blocks_and_tables():
    page = (
        "```sh\none \\\n  --more\ncat > f <<'END'\n\nx\nEND\n```\n```text\nno\n```\n"
        "```console\n$ two\nout\n$ three\n```\n| [C](c.md) | `codelet-test four` |\n"
    )
    commands = ["one \\\n  --more", "cat > f <<'END'\n\nx\nEND", "two", "three", "codelet-test four"]
    assert list(steps_of(page)) == [Step(each, "out\n" if each == "two" else "") for each in commands]


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        (Step("codelet-test --no-such-flag"), "exits with 2"),
        (Step("true  # Fails."), "exits with 0"),
        (Step("echo a; echo b", "b\na\n"), "does not print\na"),
        (Step("echo 9 codelets tests", "8 codelets tests\n"), "does not print"),
    ],
)
def test_a_stale_page_is_found(step, complaint, tmp_path):
    assert complaint in complaint_about(step, tmp_path)
