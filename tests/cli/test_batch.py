"""`batch`."""

import json

import pytest
from helpers import EXAMPLES, ROOT, cli, refusal, report

from codelet_test import run

ADD = "--vertex BinaryOp1D --operation add --data-type half --size 1..3"


@pytest.fixture
def suite(tmp_path):
    files = {
        "a.opts": f"\ufeff{ADD}\r\n",
        "deep/b.OPTS": "tensor --operation add --shape1 {3,4} --shape2 {4} --map1 0:{} 2:{1} --map2 0:{}",
        "deep/c.opts": "accuracy --operation sqrt --data-type half",
        "faulty.opts": f"--codelet '{EXAMPLES}/faulty.py' --vertexRE '^(un|cr)' --size 7",
        "list.opts": f"list {ADD}",
        "notes.txt": "no options",
        ".hidden/x.opts": "--wrong",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def test_it_reports_what_each_file_gives_alone(suite):
    names = ["a.opts", "deep/b.OPTS", "deep/c.opts", "faulty.opts"]
    alone = {name: report(f"@{name}", cwd=suite) for name in names}
    together = report("batch", ".", "a.opts", cwd=suite)
    assert together["tests"] == [test | {"file": name} for name in names for test in alone[name]["tests"]]
    assert {file["file"]: file["summary"] for file in together["files"]} == {n: alone[n]["summary"] for n in names}
    assert together["summary"]["failed"] == alone["faulty.opts"]["summary"]["failed"] > 0


def test_the_text_has_tables_and_one_summary(suite):
    outcome = cli("batch", "--quiet", "off", ".", cwd=suite)
    lines = [line.split() for line in outcome.out.splitlines()]
    assert outcome.code == 1 and outcome.out.count("codelets tests run in total") == 1
    assert ["BinaryOp1D", "3", "3", "0", "0"] in lines
    assert ["a.opts", "test", "3", "3", "0", "0"] in [line[:6] for line in lines]
    assert cli("batch", "--quiet", "a.opts", "--jobs", 1, "deep", cwd=suite).code == 0


def test_all_files_are_checked_before_any_runs(suite):
    (suite / "y.opts").write_text("# a comment\n--sise 3")
    (suite / "z.opts").write_text("--size 200000")
    outcome = cli("batch", ".", "--junit", "out.xml", cwd=suite)
    assert (outcome.code, outcome.out) == (2, "") and not (suite / "out.xml").exists()
    assert "y.opts:2: unknown flag '--sise'" in outcome.err and "z.opts:1: " in outcome.err


def test_a_files_own_reports_are_written_unless_the_command_line_wins(suite):
    (suite / "deep/own.opts").write_text(f"{ADD} --random-seed 5 --json own.json")
    assert report("batch", "deep/own.opts", "--random-seed", 7, cwd=suite)["seed"] == 7
    assert not (suite / "deep/own.json").exists()
    assert cli("batch", "deep", cwd=suite).code == 0
    own = json.loads((suite / "deep/own.json").read_text())
    assert (own["seed"], own["summary"]["total"]) == (5, 3)


def test_shards_of_a_batch_hold_every_test_once(suite):
    def names(*words):
        return [
            (test["file"], test["name"]) for test in report("batch", ".", *words, cwd=suite, diagnose=False)["tests"]
        ]

    assert sorted(name for k in (1, 2, 3) for name in names("--shard", f"{k}/3")) == sorted(names())


def test_bad_paths_are_refused(suite):
    (suite / "empty").mkdir()
    (suite / "nested.txt").write_text("batch a.opts")
    assert "needs options files" in refusal("batch")
    assert "does not exist" in refusal("batch", "b.opts", cwd=suite)
    assert "holds no *.opts" in refusal("batch", "empty", cwd=suite)
    assert "can't hold another" in refusal("batch", "nested.txt", cwd=suite)
    assert "own inputs" in refusal("batch", ".", "--json", "a.opts", cwd=suite)
    assert report("@nested.txt", cwd=suite)["summary"]["total"] == 3


def test_our_own_suites_are_usable_and_check_their_data():
    results = run("batch", ROOT / "configs", "--shard", "1/997")
    assert {result.status for result in results} == {"passed"}
