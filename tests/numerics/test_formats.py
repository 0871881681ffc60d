"""Every float format has gfloat's values, and both the reference and the built-in casts round to it as gfloat does."""

from types import SimpleNamespace

import gfloat
import ml_dtypes
import numpy as np
import pytest
from gfloat import formats as known
from helpers import report

from codelet_test.numerics.formats import FORMATS, format_named
from codelet_test.numerics.ordinals import all_ordinals, ordinals_of, values_at, values_in
from codelet_test.numerics.rounding import decode, encode
from codelet_test.poplibs.compute import narrowed


def layout(exponent_bits, mantissa_bits, bias, specials="ieee", is_signed=True):
    nans = {"ieee": 2**mantissa_bits - 1, "fn": 1, "fnuz": 0}[specials]
    return gfloat.FormatInfo(
        specials, is_signed + exponent_bits + mantissa_bits, mantissa_bits + 1, bias=bias, is_signed=is_signed,
        domain=gfloat.Domain.Extended if specials == "ieee" else gfloat.Domain.Finite,
        has_nz=is_signed and specials != "fnuz", num_high_nans=nans, has_subnormals=True, is_twos_complement=False,
    )  # fmt: skip


NARROW = {
    "f16": known.format_info_binary16,
    "bf16": known.format_info_bfloat16,
    "float8_e3m4": layout(3, 4, 3),
    "float8_e4m3": layout(4, 3, 7),
    "float8_e4m3b11fnuz": layout(4, 3, 11, "fnuz"),
    "float8_e4m3fn": known.format_info_ocp_e4m3,
    "float8_e4m3fnuz": layout(4, 3, 8, "fnuz"),
    "float8_e5m2": known.format_info_ocp_e5m2,
    "float8_e5m2fnuz": layout(5, 2, 16, "fnuz"),
    "float8_e5m3fnu": layout(5, 3, 15, "fn", is_signed=False),
    "float8_e8m0fnu": known.format_info_ocp_e8m0,
}
WIDE = {
    "f32": known.format_info_binary32,
    "nvtf32": layout(8, 10, 127),
    "amdfp24": layout(7, 16, 63),
    "pxr24": layout(8, 15, 127),
}
INFOS = NARROW | WIDE


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(np.signbit(actual) | np.isnan(actual), np.signbit(expected) | np.isnan(expected))


def by_gfloat(info, numbers):
    """What a format has no value for is NaN, as in ml_dtypes; gfloat refuses some of those inputs."""
    is_outside = np.zeros(len(numbers), bool) if info.is_signed else numbers < 0 if info.has_zero else numbers <= 0
    inside = np.where(is_outside, 1, numbers if info.is_signed else np.abs(numbers))
    with np.errstate(all="ignore"):
        rounded = gfloat.round_ndarray(info, inside)
    return np.where(is_outside, np.nan, rounded if info.has_zero else np.maximum(rounded, info.smallest))


def values_and_ties(info, neighbours_in):
    """All values or a sample; the tie above each, that to overflow too; and the numbers on either side of each tie."""
    top = gfloat.encode_float(info, info.max)
    codes = np.arange(top) if info.k <= 16 else np.r_[:99, np.random.default_rng(1).integers(0, top, 20_000), top - 1]
    low, high = gfloat.decode_ndarray(info, codes), gfloat.decode_ndarray(info, codes + 1)
    step_past_top = 2.0 ** (np.frexp(info.max)[1] - info.precision)
    with np.errstate(over="ignore"):
        ties = np.append((low + high) / 2, info.max + step_past_top / 2).astype(neighbours_in)
        beside = [np.nextafter(ties, neighbours_in(end)) for end in (0, np.inf)]
        far = [0, info.smallest / 4, info.max, info.max * 4, np.inf, np.nan]
        positive = np.concatenate([low, ties, *beside, far]).astype(neighbours_in)
    return np.concatenate([positive, -positive])


def by_built_in(fmt, numbers):
    row = SimpleNamespace(dtype=np.dtype(getattr(ml_dtypes, fmt.extension) if fmt.extension else fmt.dtype))
    with np.errstate(all="ignore"):
        return narrowed(numbers, fmt, row).astype(np.float64)


def test_every_8_bit_float_of_ml_dtypes_is_here():
    assert {name for name in dir(ml_dtypes) if name.startswith("float8_")} <= set(NARROW)


@pytest.mark.parametrize("name", NARROW)
def test_every_code_has_the_value_that_gfloat_and_ml_dtypes_give_it(name):
    fmt = format_named(name)
    codes = np.arange(2 ** NARROW[name].k, dtype=fmt.bits)
    values = decode(fmt, codes.view(fmt.dtype))
    assert_same(values, gfloat.decode_ndarray(NARROW[name], codes.astype(np.int64)))
    with np.errstate(invalid="ignore"):
        assert_same(values, codes.view(getattr(ml_dtypes, fmt.name, np.float16)).astype(np.float64))


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("name", INFOS)
def test_values_ties_and_their_neighbours_round_as_in_gfloat(name, source):
    fmt, numbers = format_named(name), values_and_ties(INFOS[name], source)
    expected = by_gfloat(INFOS[name], numbers.astype(np.float64))
    assert_same(decode(fmt, encode(fmt, numbers.astype(np.float64))), expected)
    assert_same(by_built_in(fmt, numbers), expected)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
@pytest.mark.parametrize("name", ["f64", "bf16", "float8_e8m0fnu", "f32", "nvtf32", "amdfp24", "pxr24"])
def test_a_long_integer_beside_a_tie_is_rounded_once(name, dtype):
    """By way of float64 or float32 each would land on the tie, and half of them would then go the wrong way."""
    fmt = format_named(name)
    cases = [
        (sign * (2**top + step * gap + gap // 2 + side), sign * (2**top + (step + (side > 0)) * gap))
        for top in range(55, 63 + (dtype is np.uint64))
        for gap in [2 ** (top - fmt.mantissa_bits)]
        for step in (0, 1)[: fmt.mantissa_bits + 1]
        for side in (-1, 1)
        for sign in (1, -1)[: 1 + (fmt.is_signed and dtype is np.int64)]
    ]
    integers, expected = np.array([case[0] for case in cases], dtype), np.array([float(case[1]) for case in cases])
    assert_same(decode(fmt, encode(fmt, integers)), expected)
    assert_same(by_built_in(fmt, integers), expected)


@pytest.mark.parametrize("name", INFOS)
def test_ordinals_walk_a_formats_values_in_order(name):
    fmt, info = format_named(name), INFOS[name]
    span = all_ordinals(fmt)
    assert len(span) == 2**info.k
    ordinals = np.unique(np.r_[span.start, 0, span.stop - 1, np.random.default_rng(1).integers(0, span.stop, 5000)])
    ordinals = np.union1d(ordinals, ~ordinals) if info.is_signed else ordinals
    codes = np.where(ordinals < 0, ~ordinals + 2 ** (info.k - 1), ordinals)
    assert_same(decode(fmt, values_at(fmt, ordinals)), gfloat.decode_ndarray(info, codes))
    assert (ordinals_of(fmt, values_at(fmt, ordinals)) == ordinals).all()
    for run in (span[:99], span[-99:], span[len(span) // 2 - 50 :][:99]):
        assert values_in(fmt, run).tobytes() == values_at(fmt, np.array(run)).tobytes()


def test_the_built_in_casts_of_every_half_and_every_8_bit_code_are_exact():
    floats = [name for name, fmt in FORMATS.items() if fmt.is_float]
    for sources, targets, count in ((["half"], floats, 65_536), (list(NARROW)[2:], ["bf16", "amdfp24", "e4m3"], 256)):
        tests = report("accuracy", "--data-type", *sources, "--cast", *targets, "--exhaustive", "--jobs", 1)["tests"]
        assert len(tests) == len(sources) * len(targets) - 1
        assert {(test["status"], test["inputs"], test["correctly_rounded"]) for test in tests} == {("passed", count, 1)}
