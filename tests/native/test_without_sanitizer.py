"""Prebuilt code, and a compiler without AddressSanitizer: what is still found, and the note on what is not."""

import subprocess

import pytest
from helpers import EXAMPLES, cli, report
from kernels import CORPUS, needs_compiler

pytestmark = needs_compiler


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("prebuilt") / "libkernels.so"
    sources = [EXAMPLES / "faulty_memory.c", EXAMPLES / "add.c"]
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", *sources, "-o", path], check=True)
    return path


def test_a_pass_says_which_checks_did_not_run(library):
    outcome = cli("--codelet", library, *CORPUS["add_f32"].args[2:], "--quiet")
    assert outcome.code == 0
    assert "libkernels.so is prebuilt" in outcome.out and "over-reads that stay inside a page" in outcome.out


@pytest.mark.parametrize("name", ["not_whole_store", "square_blended_tail", "sub_negating_b", "sub_tail_before_start"])
def test_guards_find_stray_writes_in_a_library(library, name):
    failures = report("--codelet", library, *CORPUS[name].args[2:], "--size", 1)["failures"]
    assert CORPUS[name].kinds <= {failure["kind"] for failure in failures}


def test_an_overread_that_only_guard_pages_see_is_not_blamed_on_alignment(library):
    args = ("--codelet", library, *CORPUS["square_early_load"].args[2:])
    (failure,) = report(*args)["failures"]
    assert (failure["kind"], failure["size"]) == ("overread", [4])
    assert failure["patterns"] == ["fails when n >= 4", "reads up to 16 byte(s) past the end"]
    assert failure["contract_flags"] == ["--allow-overread 16"]


def test_a_missing_sanitizer_runtime_is_noted_and_guard_pages_still_work(tmp_path, monkeypatch):
    compiler = tmp_path / "cc-without-asan"
    compiler.write_text(
        '#!/bin/sh\ncase " $* " in *" -c "*) ;; *-fsanitize*) echo "ld: cannot find -lasan"; exit 1;; esac\n'
        'exec cc "$@"\n'
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", str(compiler))
    written = report(*CORPUS["square_early_load"].args, "--size", 16)
    assert [failure["kind"] for failure in written["failures"]] == ["overread"]
    assert "AddressSanitizer runtime is missing" in written["notes"][0]
