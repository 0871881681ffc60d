"""Options files."""

import shutil

import pytest
from helpers import ADD_HALF, EXAMPLES, cli, refusal, report

ADD = " ".join(ADD_HALF)


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    return write


def sizes(*args):
    return [test["size"][0] for test in report(*args)["tests"]]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(f"{ADD} --size 3 2x2", id="one line"),
        pytest.param(f"\ufeff{ADD}\r\n--size 3\r\n2x2\r\n", id="BOM and CRLF"),
        pytest.param(f"# comment\r{ADD}\r--size 3 2x2\r", id="CR"),
        pytest.param(f"# it's größer\n\n{ADD}  # --size 9\n\t--size 3 2x2 #9", id="comments"),
        pytest.param(f"{ADD} --size '[3, 9]' \"2 x 2\"", id="quotes"),
        pytest.param(f"{ADD} \\\n --size 3 \\\r\n 2x2 \\", id="continuation"),
        pytest.param(f"{ADD} --size=[3,\n 9] 2 x 2", id="a size over two lines"),
    ],
)
def test_syntax(write, text):
    write("a.opts", text)
    assert sizes("@a.opts") == [3, 4]


@pytest.mark.parametrize("words", ["@a.opts", "--options-file a.opts", "--options-file=a.opts", "--opt a.opts"])
def test_the_command_line_wins_wherever_the_file_stands(write, words):
    write("a.opts", f"{ADD} --size 1 2 --cycles")
    assert sizes(*words.split()) == [1, 2]
    assert sizes("--size", 7, *words.split()) == sizes(*words.split(), "--size", 7) == [7]
    assert "cycles:" in cli(*words.split()).out
    assert "cycles:" not in cli("--cycles", "off", *words.split()).out


def test_paths_are_relative_to_the_file_that_holds_them(write, tmp_path):
    write("suite/a.opts", "'@my parts/b.opts' --size 5 --json out.json")
    write("suite/my parts/b.opts", "--codelet '../k #1.py' --vertex to_half --size 9")
    shutil.copy(EXAMPLES / "correct.py", tmp_path / "suite/k #1.py")
    assert cli("@suite/a.opts").code == 0
    assert "to_half<float,half> [5]" in (tmp_path / "suite/out.json").read_text()


def test_a_file_that_is_named_twice_is_no_cycle(write):
    write("common.opts", "--random-seed 5")
    write("a.opts", f"@common.opts {ADD}")
    write("b.opts", "@common.opts --size 2")
    written = report("@a.opts", "@b.opts")
    assert (written["seed"], [test["size"] for test in written["tests"]]) == (5, [[2]])


def test_the_first_word_may_name_the_command(write):
    write("a.opts", f"list {ADD}")
    assert cli("@a.opts") == cli("list", *ADD_HALF)


def test_files_nest_16_deep_and_no_deeper(write):
    for depth in range(1, 17):
        write(f"{depth}.opts", f"@{depth + 1}.opts")
    write("17.opts", ADD)
    assert sizes("@2.opts") == [25]
    assert "limit of 16" in refusal("@1.opts")


def test_a_file_holds_1_mib_and_no_more(write):
    write("a.opts", f"{ADD} #".ljust(2**20, "x"))
    assert sizes("@a.opts") == [25]
    write("a.opts", f"{ADD} #".ljust(2**20 + 1, "x"))
    assert "1 MiB" in refusal("@a.opts")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"--sise 4", "did you mean --size"),
        (b"--size 4 7y5", "'7y5'"),
        (b"--data-type hlaf", "did you mean half"),
        (b"--operation ad_", "'ad_'"),
        (b"--num-tiles many", "'many'"),
        (b"--num-tiles", "needs a value"),
        (b"--num-tiles 2 3", "stray word '3'"),
        (b"--size '4", "never closed"),
        (b"--codelet missing.py", "does not exist"),
        (b"@missing.opts", "missing.opts"),
        (b"@inner.opts", "includes itself"),
        (b"@./outer.opts", "includes itself"),
        (b"\x00\x01", "binary"),
        (b"# caf\xe9", "UTF-8"),
    ],
)
def test_an_error_names_the_file_and_the_line(write, line, cause):
    write("outer.opts", "@inner.opts")
    write("inner.opts", b"# first\r\n--quiet \\\r\n" + line + b"\r\n")
    message = refusal("@outer.opts")
    assert "inner.opts:3: " in message and cause in message


def test_an_error_on_the_command_line_is_not_blamed_on_a_file(write):
    write("a.opts", f"{ADD} --size 4")
    assert "a.opts" not in refusal("@a.opts", "--size", "4y")
