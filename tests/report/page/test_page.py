"""`--html` in a browser, against the JSON report of the same run."""

import json
import os
import re
import signal
import subprocess
import time

import pytest
from helpers import ADD_HALF, EXAMPLES, cli, codelet_file, elementwise, report
from kernels import adding, needs_compiler

from codelet_test.report import html_report

FAULTY = ("--codelet", EXAMPLES / "faulty.py", "--vertex")
HOSTILE = """</script><!--<script><img src=x onerror="document.title=1">'&amp;{{7*7}}"""


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def table(page, selector):
    rows = page.locator(f"{selector} tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))")


def listed(page):
    return page.locator(".test summary code").all_text_contents()


def readout(page, section, *keys):
    for key in keys:
        page.press(f"{section} .chart > svg", key)
    return page.text_content(f"{section} .readout")


def copied(page, button):
    page.press(button, "Enter")
    page.wait_for_selector(f"{button}:has-text('Copied')")
    return page.evaluate("navigator.clipboard.readText()")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


def test_failures_come_first_with_a_map_and_a_command(visit, browser, path):
    names = ("overwrite_whole_last_vector", "unwritten_odd_element")
    written = report(*FAULTY, *names, "--size", "1..8", "--html", path)
    failed = written["summary"]["failed"]
    [overwrite] = [failure for failure in written["failures"] if failure["kind"] == "overwrite"]
    card = ".failure:has-text('overwrite_whole')"
    without_scripts = browser.new_page(java_script_enabled=False)
    without_scripts.goto(path.as_uri())
    page = visit(path)
    for each in (page, without_scripts):
        assert each.inner_text("h1") == f"{failed} failed"
        assert each.inner_text("#counts") == f"16 tests: {16 - failed} passed, {failed} failed, 0 unchecked"
        assert each.locator("main section").first.get_attribute("id") == "failures"
        assert texts(each, f"{card} .kind") == ["overwrite in 6 tests"]
        assert (texts(each, f"{card} .cells .row"), texts(each, f"{card} .cells .fault")) == (["0"], ["1", "2", "3"])
        assert f"pattern: {overwrite['patterns'][0]}" in each.inner_text(card)
    assert without_scripts.locator("button:visible, select:visible").count() == 0
    without_scripts.close()
    assert copied(page, f"{card} .copy") == overwrite["repro"]
    page.press(f"{card} a", "Enter")
    assert listed(page) == [t["name"] for t in written["tests"] if t["faults"] and t["vertex"] == names[0]]


def test_the_list_filters_and_opens_tests_of_any_chunk(visit, path, monkeypatch):
    monkeypatch.setattr(html_report, "_CHUNK", 7)
    names = ("unwritten_odd_element", "crash_on_empty_input")
    tests = report(*FAULTY, *names, "--size", "0..39", "--html", path)["tests"]
    in_order = [test["name"] for test in sorted(tests, key=lambda test: test["status"])]
    page = visit(path)
    assert listed(page) == in_order[:50]
    page.press("[name=next]", "Enter")
    assert (listed(page), page.inner_text("[role=status]")) == (in_order[50:], "51 to 80 of 80")
    page.fill("[name=text]", " [39]  UNWRITTEN_odd ")
    [test] = [test for test in tests if test["size"] == [39] and test["vertex"] == names[0]]
    assert listed(page) == [test["name"]]
    page.press(".test summary", "Enter")
    assert page.inner_text(".test pre").startswith(test["faults"][0]["message"].split("\n")[0])
    assert copied(page, ".test .copy") == test["repro"]
    page.select_option("[name=status]", "passed")
    assert (listed(page), page.inner_text("[role=status]")) == ([], "No test matches")
    page.fill("[name=text]", "")
    page.select_option("[name=status]", "")
    page.select_option("[name=fault]", "crash")
    assert listed(page) == [test["name"] for test in tests if test["size"] == [0] and test["faults"]]


def test_cycles_stand_beside_the_estimate_and_the_baseline(visit, path, tmp_path):
    selection = ("--vertex", "BinaryOp1D", "--operation", "add", "mul", "--data-type", "half", "--size")
    baseline = tmp_path / "cycles.json"
    before = report(*selection, 4, 40, 900, "--save-baseline", baseline)["tests"]
    [slow] = [test for test in before if test["operation"] == "MULTIPLY" and test["size"] == [900]]
    entry = f"{json.dumps(slow['name'])}: "
    baseline.write_text(baseline.read_text().replace(f"{entry}{slow['cycles']}", f"{entry}100"))
    report(*selection, 5, 40, 900, "--baseline", baseline, "--html", path)
    page = visit(path)
    assert texts(page, "#baseline > p") == [f"{baseline}: 1 slower, 0 faster, 2 new, 2 missing, 3 unchanged"]
    assert table(page, "#baseline [open]") == [
        [slow["name"], "100", f"{slow['cycles']}", f"+{slow['cycles'] - 100}.00%"]
    ]
    # The plot starts with the vertex that is too slow.
    cost = f"{slow['cycles']} cycles, estimate {slow['estimated_cycles']}, baseline 100"
    assert readout(page, "#cycles", "End") == f"{slow['name']}: {cost}"
    marks = [page.get_attribute(f"#cycles .chart > svg > {mark}", "d").count("M") for mark in (".ring", ".dot.failed")]
    assert marks == [3, 1]
    page.select_option("#cycles select", "BinaryOp1D<ADD,half>")
    assert readout(page, "#cycles", "Home", "ArrowRight").startswith("BinaryOp1D<ADD,half> in1: [40]")


@needs_compiler
def test_a_native_kernel_shows_time_and_no_cycles(visit, path, tmp_path):
    test = report(*adding(tmp_path, ""), "--size", 8, 64, "--cycles", "--html", path)["tests"][-1]
    page = visit(path)
    shown = re.fullmatch(r"(.*): (\S+) ns/element ±\d+%", readout(page, "#times", "End"))
    assert (shown[1], float(shown[2])) == (test["name"], pytest.approx(test["ns_per_element"], rel=0.01))
    assert not re.search(r"(?i)cycle|\btile", page.inner_text("main"))


def test_a_batch_shows_files_errors_and_tiles_on_a_narrow_dark_screen(visit, path, tmp_path):
    (tmp_path / "a.opts").write_text("tensor --operation add --shape1 {3,400} --shape2 {400} --map1 0:{} 600:{1}")
    (tmp_path / "b.opts").write_text("accuracy --operation exp --data-type half --domain 0:4 --max-ulp 0.4")
    written = report("batch", "a.opts", "b.opts", "--html", path, cwd=tmp_path)
    *launched, function = written["tests"]
    page = visit(path, width=360, scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert max(map(int, re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor")))) < 50
    assert [row[:4] for row in table(page, "#files")] == [
        ["b.opts", "failed", "accuracy", "1"],
        ["a.opts", "passed", "tensor", str(len(launched))],
    ]
    counts = [int(row[1].replace(",", "")) for row in table(page, ".histogram")]
    assert counts == [each["inputs"] for each in function["histogram"] if each["inputs"]]
    page.focus("#accuracy .chart > svg")
    lines = page.evaluate("""() => Array.from({length: 128}, () => {
        document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));
        return document.querySelector("#accuracy .readout").textContent; })""")
    bars = [[float(figure) for figure in re.findall(r" (\d\S*?):? ", line)] for line in lines]
    [error] = [error for low, high, error in bars if low <= float.fromhex(function["worst_input"][0]) < high]
    assert error == max(bar[2] for bar in bars) == pytest.approx(function["max_ulp"], abs=1e-4)
    [far] = [test for test in launched if test["tile"] == 600]
    assert re.match(rf"Tile 600\b.*: {far['cycles']:,} cycles", readout(page, "#tiles", "End"))
    page.select_option("[name=file]", "b.opts")
    assert listed(page) == [function["name"]]


def test_what_users_wrote_stays_text(visit, path, tmp_path):
    folder = tmp_path / os.fsdecode(b"<b>caf\xe9\x1b\"'")
    folder.mkdir()

    def raising(a):
        raise ValueError(f"{HOSTILE}\x00\x1b[1m\u202e é")

    source = folder / "k.py"
    source.write_text(codelet_file(elementwise(raising, operation="negate", data_type="half")).read_text())
    (folder / "<i>.opts").write_text("--codelet k.py --size 0")
    written = report("batch", folder, "--html", path)
    page = visit(path)
    page.click(".test summary")
    for selector in (".failure pre", ".test pre"):
        assert f"{HOSTILE}\\x00\\x1b[1m\\u202e é" in page.text_content(selector)
    file = f"{tmp_path}/<b>caf\\udce9\\x1b\"'/<i>.opts"
    assert texts(page, "#files code") == texts(page, "[name=file] option")[1:] == [file]
    assert (page.locator("img, b, i").count(), page.locator("script").count()) == (0, 2)
    # A shell reads the same words from the page as from the JSON report.
    commands = (copied(page, ".failure .copy"), copied(page, ".test .copy"), written["tests"][0]["repro"])
    words = {subprocess.check_output(["bash", "-c", f"printf '%s\\n' {command}"]) for command in commands}
    assert len(words) == 1 and os.fsencode(source) in words.pop()


def test_past_its_limits_the_page_says_what_it_leaves_out(visit, path, monkeypatch):
    monkeypatch.setattr(html_report.Listing, "MOST_LISTED", 12)
    monkeypatch.setattr(html_report, "_CHUNK", 8)
    monkeypatch.setattr(html_report, "_DETAIL_BYTES", 1)
    tests = report(*FAULTY, "unwritten_odd_element", "--size", "1..40", "--html", path)["tests"]
    failed = [test for test in tests if test["faults"]]
    page = visit(path)
    # Failed tests have room of their own.
    assert listed(page) == [test["name"] for test in failed + [test for test in tests if not test["faults"]][:12]]
    assert "first 12 of 30 passed tests" in page.inner_text("#tests")
    assert "the last 8 failed tests show only the first line" in page.inner_text("#tests")
    page.locator(".test summary").nth(9).click()
    assert page.inner_text(".test pre") == failed[9]["faults"][0]["message"].split("\n")[0]


def test_an_interrupted_run_is_no_pass():
    def interrupted(a):
        if len(a) == 3:
            os.kill(os.getppid(), signal.SIGINT)
            time.sleep(4)
        return -a

    source = codelet_file(elementwise(interrupted, operation="negate", data_type="half"))
    outcome = cli("--codelet", source, "--size", "1..5", "--group-tests", 1, "--html", "-")
    assert outcome.code == 130
    assert re.search("<h1.*>Interrupted<", outcome.out) and re.search(r"after 2 of\s+5 tests", outcome.out)


def test_unchecked_tests_are_no_pass():
    assert re.search("<h1.*>Nothing was checked<", cli(*ADD_HALF, "--size", 4, "--ignore-data", "--html", "-").out)


def test_a_test_takes_few_bytes():
    small, large = (len(cli(*ADD_HALF, "--size", sizes, "--html", "-").out) for sizes in ("1", "1..1000"))
    assert small < 50_000 and large - small < 50 * 1000
