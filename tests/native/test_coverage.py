"""`--coverage` names exactly the lines and branches that no test reached."""

import json
import re
import shutil

import jsonschema
import pytest
from building import ADD as PLAIN_ADD
from building import CALL_ADD, each_compiler, folder, prebuild, write  # noqa: F401
from helpers import ADD_HALF, ROOT, cli, cli_process, refusal, report
from kernels import ADD, needs_compiler

pytestmark = [needs_compiler, pytest.mark.usefixtures("folder")]

# With the sizes 1 to 6, a line says what no test does there.
KERNEL = """#include <stdlib.h>
static float twice(float x) { return x + x; }  // missed
static float same(float x) { return x; }
static float (*const table[])(float) = {same, twice};
float unused(float x) { return x * 3; }
void plain(const float *a, const float *b, float *out, size_t n) {
  for (size_t i = 0; i < n; i++) out[i] = a[i] + b[i];
}
void add(const float *a, const float *b, float *out, size_t n) {
  if (n > 100) {  // 1 of 2
    out[0] = a[0] < b[0] ? 1 : 2;  // missed <b>&amp;
    return;  // missed
  }
  for (size_t i = 0; i < n; i++) {
    if (i == 50)  // 1 of 2
      break;  // missed
    out[i] = table[n > 9](a[i]) + b[i];
  }
  if (n < 50) out[0] = same(out[0]);  // 1 of 2
  switch (n) {  // 1 of 4
  case 2:
    out[1] = a[1] + b[1];
    break;
  case 5:
    out[2] = a[2] + b[2];
    *(volatile int *)0 = 0;
    out[3] = a[3] + b[3];  // missed
    break;  // missed
  case 77:
    abort();  // missed
  }
}
"""
LINES = list(enumerate(KERNEL.splitlines(), 1))
MISSED = [number for number, text in LINES if "// missed" in text]
PARTLY = [
    {"line": number, "missed": int(match[1]), "branches": int(match[2])}
    for number, text in LINES
    if (match := re.search(r"// (\d) of (\d)", text))
]
RUN = ("--codelet", "k.c", "--call", "add(a, b, out, n)", *ADD, "--coverage")


def assert_is_as_marked(written):
    (file,) = written["coverage"]
    assert (file["file"], file["missed_lines"], file["missed_branches"]) == ("k.c", MISSED, PARTLY)


@pytest.mark.usefixtures("each_compiler")
def test_it_is_exact_though_a_test_crashes_and_workers_share_the_tests():
    write({"k.c": KERNEL})
    done = cli_process(*RUN, "--size", "1..6", "--jobs", 2, "--group-tests", 1, "--cflags=-O3", "--json", "-")
    written = json.loads(done.out)
    assert [failure["kind"] for failure in written["failures"]] == ["crash"]
    assert_is_as_marked(written)
    jsonschema.validate(written, json.loads((ROOT / "docs/report.schema.json").read_text()))


@pytest.mark.skipif(
    not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")),
    reason="needs aarch64-linux-gnu-gcc and qemu-aarch64",
)
def test_it_is_the_same_under_a_runner():
    write({"k.c": KERNEL})
    assert_is_as_marked(report(*RUN, "--size", "1..6", "--cc", "aarch64-linux-gnu-gcc", "--runner", "qemu-aarch64"))


def test_the_terminal_and_the_page_show_the_source_as_text(folder):  # noqa: F811
    write({"k.c": "\ufeff" + KERNEL.replace("\n", "\r\n")})
    outcome = cli(*RUN, "--size", 3, "--quiet", "--html", "page.html")
    assert outcome.code == 0
    assert re.search(r"(?m)^  1 of 2 branches not taken +10: if \(n > 100\) \{  // 1 of 2$", outcome.out)
    assert re.search(r"(?m)^  not reached +12: return;", outcome.out)
    page = (folder / "page.html").read_text()
    assert re.search(r'line-missed">\s*<td class="number">11<.*// missed &lt;b&gt;&amp;amp;</code>', page)


def test_the_reference_call_is_not_the_kernel():
    write({"k.c": KERNEL})
    calls = ("--call", "plain(a, b, out, n)", "--reference-call", "add(a, b, out, n)", "--data-type", "float")
    (file,) = report("--codelet", "k.c", *calls, "--size", 3, "--coverage")["coverage"]
    assert (file["lines"], file["missed_lines"], file["missed_branches"]) == (2, [], [])


def test_a_batch_counts_what_any_file_reaches():
    options = "--codelet ../k.c --call 'add(a, b, out, n)' --operation add --data-type float --size "
    write({"k.c": KERNEL, "suite/1.opts": options + "1 2", "suite/2.opts": options + "5"})
    assert_is_as_marked(report("batch", "suite", "--coverage"))


def test_a_scan_covers_the_functions_that_it_tests():
    write({
        "k.c": """void add_generic(const float *a, const float *b, float *out, int n) {
          for (int i = 0; i < n; i++) out[i] = a[i] + b[i];
        }
        void add_sse(const float *a, const float *b, float *out, int n) {
          if (n < 0)
            out[0] = 0;
          for (int i = 0; i < n; i++) out[i] = a[i] + b[i];
        }"""
    })  # fmt: skip
    (file,) = report("scan", "k.c", "--match", "add_sse", "--coverage", "--jobs", 2)["coverage"]
    assert (file["missed_lines"], file["missed_branches"]) == ([6], [{"line": 5, "missed": 1, "branches": 2}])


def test_a_kernel_that_must_be_optimised_is_measured_with_a_note():
    immediate = 'static inline __attribute__((always_inline)) void mark(int k) { __asm__("" :: "i"(k)); }\n'
    write({"k.c": immediate + PLAIN_ADD.replace("{ for", "{ mark(3); if (n < 0)\n o[0] = 0;\n for")})
    written = report(*RUN, "--size", 3)
    assert written["coverage"][0]["missed_lines"] == [3] and "-Og" in written["notes"][0]


def test_it_says_where_it_cannot_be_had():
    prebuild("k.o", PLAIN_ADD)
    written = report("--link", "k.o", *CALL_ADD, "--size", 3, "--coverage")
    assert written["coverage"] == [] and any("--coverage was not measured in k.o" in each for each in written["notes"])
    assert "--coverage was not measured on the tile" in cli(*ADD_HALF, "--coverage").out
    assert "leave out --scheduler" in refusal(*ADD_HALF, "--coverage", "--scheduler", "unused")
