"""The state that a call describes, the shape that follows from it, and where the operands lie."""

import pytest
from assembling import ADD_HALF, needs_preprocessor, steps, written
from helpers import refusal, report

pytestmark = needs_preprocessor
ADD = ("--operation", "add", "--data-type", "half", "--ignore-data")
IDLE = "start: exitz $mzero"
FIRST = 0x80000


def words(folder, fields, size, *args, table=None):
    """The first words of the state; or, with `table`, of the memory at the address which that code leaves in $m8."""
    loads = "".join(f"ld32 $m{index}, $m8, {index}; " for index in range(6))
    file = written(folder, f"start: mov $m8, $mvertex_base; {table or ''}; {loads} exitz $mzero")
    found = steps(*file, "--call", f"start({fields})", *(args or ADD), "--size", size, "--offset-operands", 4096)
    return [found[-1][2][f"m{index}"] for index in range(6)]


def test_fields_lie_in_order_at_their_natural_alignment(tmp_path):
    state = words(tmp_path, "u8(3), count=u16(n / 2 - 1), b, ptr128(a), -1, 1.5f, i16(-2), half(1.0)", 10)
    assert state == [0x40003, FIRST, (FIRST + 4096) >> 4, 2**32 - 1, 0x3FC00000, 0x3C00FFFE]
    state = words(tmp_path, "span(a), shortspan(b), nbytes, ptr32(out), u16(0x10u)", 10)
    assert state[:5] == [FIRST, 10, 10 << 20 | FIRST + 4096, 20, 16 << 16 | (FIRST + 8192 - 0x4C000) >> 2]


def test_tables_hold_each_row(tmp_path):
    def table(layout, code="ld32 $m8, $m8, 0"):
        return words(tmp_path, f"{layout}(a), ptrs(b)", "[3,5]", table=code)

    first, length, second, other_length = table("spans")[:4]
    assert (first, length, other_length) == (FIRST, 3, 5) and second > first + 6 and second % 8 == 0
    assert table("ptrs")[:2] == [first, second]
    assert table("shortspans")[:2] == [3 << 20 | first, 5 << 20 | second]
    base, list_word = table("deltanelements", "")[:2]
    assert (base, list_word >> 24) == (first, 2)
    low_24 = "ld32 $m8, $m8, 1; shl $m8, $m8, 8; shr $m8, $m8, 8"
    assert table("deltanelements", low_24)[:2] == [3 << 20, 5 << 20 | (second - first) // 2]
    aligned = words(tmp_path, "deltanelements(a, 16), ptrs(b)", "[3,5]", table=low_24)
    assert aligned[:2] == [3 << 17, 5 << 17 | -(-(second - first) // 16)]
    assert table("deltan", "")[0] == 2 << 20 | first
    scaled = "ldz16 $m8, $m8, 2; shl $m8, $m8, 2; setzi $m9, 0x4C000; add $m8, $m8, $m9"
    assert table("deltan", scaled)[:2] == [3 << 18, 5 << 18 | second - first]


def test_broadcast_vectors_have_their_counts(tmp_path):
    assert words(tmp_path, "rows, columns, len(b), a, b", "3x8", *ADD, "--size2", 2)[:3] == [3, 8, 2]
    inner = (*ADD, "--size2", 8, "--b-slices", 2)
    assert words(tmp_path, "slices - 1, len(b) / slices, repeats, a, b", 24, *inner)[:3] == [1, 4, 3]
    fields, inner = "worklist, ptrs(a), ptrs(b)", (*ADD, "--size2", "[2,5]")
    first, second, third = words(tmp_path, fields, "[6,20]", *inner, table="ld32 $m8, $m8, 0")[:3]
    assert (first, second, third & 0xFFFF) == (2 << 16 | 1, 5 << 16 | 3, 4)


@pytest.mark.parametrize(
    ("fields", "sizes"),
    [
        ("a, b, out, n", "a: [6];  b: [6]"),
        ("a, scalar(b), n", "a: [6];  b: [1]"),
        ("a, &b[0], n", "a: [6];  b: [1]"),
        ("ptrs(a), spans(b), rows", "a: [2x3];  b: [3,3]"),
        ("spans(a), rows, b", "a: [2x3];  b: [1]"),
        ("spans(a), rows, per_row(b)", "a: [2x3];  b: [2]"),
    ],
)
def test_the_shape_follows_from_the_call(tmp_path, fields, sizes):
    (test, *_) = report(*written(tmp_path, IDLE), "--call", f"start({fields})", *ADD, "--size", "2x3")["tests"]
    assert test["name"].startswith(f"start<ADD,half> {sizes}")


def test_a_fill_holds_its_value_in_the_state(tmp_path):
    code = "start: ld64 $a0:1, $mvertex_base, 1; ld32 $m0, $mvertex_base, 0; st64 $a0:1, $m0, 0; exitz $mzero"
    args = ("--call", "start(out, s)", "--operation", "fill", "--data-type", "longlong", "--size", 1)
    written_report = report(*written(tmp_path, code), *args)
    assert written_report["summary"]["passed"] == 1
    assert written_report["notes"] == ["start runs on 1 worker; its state, by byte offset, is 0: out, 8: s"]


def test_operands_lie_adjacent_and_apart_unless_that_is_fixed(tmp_path):
    def distances(symbol, *args):
        # It takes a slot longer for each KiB between a and b.
        code = "ld32 $m0, $mvertex_base, 0; ld32 $m1, $mvertex_base, 1; sub $m0, $m1, $m0; shr $m0, $m0, 10"
        file = written(
            tmp_path, f"__runCodelet_{symbol.replace('<', '___').rstrip('>')}: {code}; 1: brnzdec $m0, 1b; exitz $m0"
        )
        return [test["cycles"] // 6 - 6 for test in report(*file, "--call", f"{symbol}(a, b)", *ADD, *args)["tests"]]

    assert distances("Add", "--size", 8, 40_000) == [0, 64, 78, 96]
    assert distances("Add", "--size", 8, "--offset-operands", 2048) == [2]
    assert distances("ScaledAdd<true>", "--size", 8) == [0, 64]
    assert distances("Add", "--size", 8, "--separate-operands") == [64]


@pytest.mark.parametrize(("fields", "longest"), [("shortspan(a)", 4095), ("a, u16(n)", 65_535), ("a, u8(n + 1)", 254)])
def test_a_sweep_goes_up_to_what_the_state_holds(tmp_path, fields, longest):
    args = (*written(tmp_path, IDLE), "--call", f"start({fields})", "--operation", "negate", *ADD[2:])
    assert max(test["size"][0] for test in report(*args, "--jobs", 1)["tests"]) == longest
    assert "can't hold" in refusal(*args, "--size", longest + 1)


def test_a_sweep_stays_within_the_limit_of_rpt(tmp_path):
    file = written(tmp_path, "start: ld32 $m0, $mvertex_base, 1; rpt $m0, 0; {nop; fnop}; exitz $mzero")
    args = (*file, "--call", "start(a, n)", "--operation", "negate", *ADD[2:], "--jobs", 1)
    swept = report(*args)
    assert (swept["summary"]["failed"], max(test["size"][0] for test in swept["tests"])) == (0, 65_535)
    assert report(*args, "--size", 65_536)["failures"][0]["kind"] == "crash"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("--call", "add_hlaf(a, b, out, n)"), "did you mean add_half?"),
        (("--call", "out[i] = a[i]"), "is not SYMBOL(FIELD, ...)"),
        (("--call", "add_half(a, out, n)"), "does not use b"),
        (("--call", "add_half(a, b, out, nbyte)"), "did you mean nbytes?"),
        (("--call", "add_half(a, b, out, ptrs(n))"), "needs one of the operands"),
        (("--call", "add_half(a, b, out, len(c))"), "does not pass c"),
        (("--call", "add_half(a, b, out, 1 / 0)"), "has no value"),
        (("--call", "add_half(ptrs(a), ptrs(b), out, n)"), "such as ptrs(out)"),
        (("--call", "add_half(a, b, out, __import__('os'))"), "unknown name"),
        (("--size", 110_000), "past the limit of 638,976"),
        (("--size", 100, "--offset-operands", 64), "less than the 328 bytes that a takes"),
        (("--setup", "int x;"), "--setup is for C and C++ kernels"),
        (("--trace",), "give one --size"),
        (("--workers", 7), "past the limit of 6"),
    ],
)
def test_an_unusable_call_is_refused(args, message):
    assert message in refusal(*ADD_HALF, *args)
