"""Tests past 2^31 and 2^32 elements. Most kernels here copy bytes, which gets there soonest."""

import shlex

import pytest

from tests.helpers import EXAMPLES, cli, refusal, report

COPY = ("--expr", "a", "--data-type", "uchar", "--thorough")
OFFSETS = ("--codelet", EXAMPLES / "huge" / "offsets.c", *COPY)
PAST_2_28, PAST_2_31, PAST_2_32 = (2**power + 2**20 + 4096 for power in (28, 31, 32))
KERNELS = """
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
typedef const uint8_t *in;
void wide(in a, uint8_t *o, size_t n) { memcpy(o, a, n); }
void as_int(in a, uint8_t *o, int n) { memcpy(o, a, n); }
void as_unsigned(in a, uint8_t *o, uint32_t n) { memcpy(o, a, n); }
#define HIDDEN(a, o, n) as_int(a, o, (int)(n))
void reads_back(in a, uint8_t *o, size_t n) {
  memset(o, 1, n);
  for (size_t i = 0; i < n; i += 4096) memcpy(o + i, a + i + o[i] - 1, 4096);
}
void scratch(in a, uint8_t *o, size_t n) {
  uint8_t *volatile copy = malloc(n);
  memcpy(copy, a, n), memcpy(o, copy, n), free(copy);
}
void refuses(in a, uint8_t *o, size_t n) { assert(n < 1 << 28); memcpy(o, a, n); }
void one_more(in a, uint8_t *o, size_t n) { memcpy(o, a, n); o[n] = ~o[n]; }
void stops(in a, uint8_t *o, size_t n) { memcpy(o, a, n < 1 << 28 ? n : 1 << 28); }
struct part { in a; uint8_t *o; size_t n; };
static void *work(void *p) { struct part *my = p; return memcpy(my->o, my->a, my->n); }
void threads(in a, uint8_t *o, size_t n) {
  pthread_t ids[4];
  struct part parts[4];
  for (size_t t = 0; t < 4; t++) {
    parts[t] = (struct part){a + n * t / 4, o + n * t / 4, n * (t + 1) / 4 - n * t / 4};
    pthread_create(&ids[t], 0, work, &parts[t]);
  }
  for (int t = 0; t < 4; t++) pthread_join(ids[t], 0);
}
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    path = tmp_path_factory.mktemp("huge") / "kernels.c"
    path.write_text(KERNELS)
    return ("--codelet", path, *COPY)


def rows(name):
    return (*OFFSETS, "--call", f"{name}(a, out, n / 4096, 4096)", "--size-multiple", 4096)


def test_a_row_offset_in_an_int_fails_in_the_sweep_and_its_repro_line_does():
    outcome = cli(*rows("copy_rows_int"))
    assert outcome.code == 1
    assert "[-21474" in outcome.out and "fails past 2^31 elements, and passes just past 2^30" in outcome.out
    repro = next(line for line in outcome.out.splitlines() if "codelet-test --" in line)
    assert cli(*shlex.split(repro[repro.index("codelet-test --") :])[1:], diagnose=False).code == 1


def test_its_twin_passes():
    assert report(*rows("copy_rows"), "--size", PAST_2_32)["tests"][0]["status"] == "passed"


def test_an_offset_that_wraps_to_the_start_gives_wrong_values_at_their_real_indices():
    (fault,) = report(*rows("copy_rows_unsigned"), "--size", PAST_2_32, diagnose=False)["tests"][0]["faults"]
    assert fault["kind"] == "mismatch" and "out[42949672" in fault["message"]


def test_a_counter_that_wraps_is_a_hang():
    (test,) = report(*OFFSETS, "--call", "copy_blocks_narrow(a, out, n)", "--size", PAST_2_32, diagnose=False)["tests"]
    assert [fault["kind"] for fault in test["faults"]] == ["timeout"]
    assert f"after element {2**32 - 1}" in test["faults"][0]["message"]


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("reads_back", "passed", ""),
        ("threads", "passed", ""),
        ("refuses", "unchecked", "SIGABRT"),
        ("one_more", "failed", f"wrote out[{PAST_2_28}]"),
        ("stops", "failed", f"{PAST_2_28 - 2**28} value(s) left unwritten"),
    ],
)
def test_repeated_pages_behave_as_memory_does(kernels, name, status, words):
    found = report(*kernels, "--call", f"{name}(a, out, n)", "--size", PAST_2_28, diagnose=False)
    assert found["tests"][0]["status"] == status and words in str(found)


def test_a_kernel_that_needs_scratch_memory_is_left_unchecked(kernels):
    found = report(*kernels, "--call", "scratch(a, out, n)", "--size", PAST_2_31)
    assert found["tests"][0]["status"] == "unchecked"
    assert any("memory in proportion to n" in note for note in found["notes"])


@pytest.mark.parametrize(
    ("call", "size"),
    [
        ("as_int(a, out, n)", PAST_2_31),
        ("as_int(a, out, (int)n)", PAST_2_31),
        ("as_unsigned(a, out, n)", PAST_2_32),
        ("int count = n; wide(a, out, count)", PAST_2_31),
        ("HIDDEN(a, out, n)", PAST_2_31),
    ],
)
def test_a_count_gets_no_size_that_its_type_does_not_hold(kernels, call, size):
    assert "type" in refusal(*kernels, "--call", call, "--size", size)


def test_such_a_size_needs_thorough(kernels):
    assert "2^28" in refusal(*kernels[:-1], "--call", "wide(a, out, n)", "--size", PAST_2_31)
