"""Casts and exactly defined operations round as gfloat does, in every format."""

import math
import operator
from fractions import Fraction

import gfloat
import numpy as np
import pytest
from gfloat import RoundMode
from gfloat.formats import format_info_binary16, format_info_binary32
from helpers import EVERY_EDGE, buffers, elementwise, kinds, messages, run_codelet

from codelet_test import run

pytestmark = pytest.mark.usefixtures("unforked")

IEEE = {"half": format_info_binary16, "float": format_info_binary32}


def quarter(layout, scale):
    precision, bias = {"F143": (4, 8), "F152": (3, 16)}[layout]
    return gfloat.FormatInfo(
        layout, 8, precision, bias=bias - scale, is_signed=True, domain=gfloat.Domain.Finite,
        has_nz=False, num_high_nans=0, has_subnormals=True, is_twos_complement=False,
    )  # fmt: skip


def rounded(info, numbers, mode=RoundMode.TiesToEven):
    """Overflow gives NaN where there is no infinity; gfloat has no such rule for these 8-bit formats."""
    numbers = np.asarray(numbers, np.float64)
    if info.domain != gfloat.Domain.Finite:
        return gfloat.round_ndarray(info, numbers, mode)
    halfway_to_overflow = info.max + 2.0 ** (math.frexp(info.max)[1] - info.precision - 1)
    return np.where(np.abs(numbers) >= halfway_to_overflow, np.nan, gfloat.round_ndarray(info, numbers, mode, sat=True))


@pytest.mark.parametrize("mode", [RoundMode.TiesToEven, RoundMode.TiesToAway, RoundMode.TowardZero])
@pytest.mark.parametrize(
    ("source", "target"), [("float", "half"), ("int", "half"), ("int", "float"), ("uint", "float")]
)
def test_a_cast_rounds_to_nearest_with_ties_to_even_and_no_other_way(source, target, mode):
    cast = elementwise(lambda a: rounded(IEEE[target], a, mode), data_type=source, cast=target)
    assert kinds(run_codelet(cast, *EVERY_EDGE)) == (set() if mode == RoundMode.TiesToEven else {"mismatch"})


@pytest.mark.parametrize("data_type", IEEE)
@pytest.mark.parametrize(
    ("operation", "function"),
    [("add", operator.add), ("subtract", operator.sub), ("multiply", operator.mul), ("divide", operator.truediv)],
)
def test_arithmetic_is_correctly_rounded(operation, function, data_type):
    def one(a, b):
        """Float64 has over twice the digits, so that rounding to it first changes no result."""
        if math.isfinite(a) and math.isfinite(b) and a and b:
            return float(function(Fraction(a), Fraction(b)))
        return function(np.float64(a), b)

    def exact(a, b):
        return rounded(IEEE[data_type], list(map(one, a.tolist(), b.tolist())))

    results = run_codelet(elementwise(exact, operation=operation, data_type=data_type), *EVERY_EDGE)
    assert kinds(results) == set(), messages(results)


QUARTERS = [(layout, scale) for layout in ("F143", "F152") for scale in (0, -1, 5, -32, 31)]


@pytest.mark.parametrize(("layout", "scale"), QUARTERS)
def test_casts_to_and_from_quarter_agree_with_gfloat(layout, scale):
    info = quarter(layout, scale)
    values = gfloat.decode_ndarray(info, np.arange(256))
    code_of = {value: code for code, value in enumerate(values.tolist())}

    def to_quarter(a):
        codes = [code_of.get(value, 0x80) for value in rounded(info, a).tolist()]
        return np.array(codes, np.uint8).view({"F143": "float8_e4m3fnuz", "F152": "float8_e5m2fnuz"}[layout])

    def from_quarter(a):
        return rounded(IEEE["half"], values[a.view(np.uint8)])

    for cast in (
        elementwise(to_quarter, data_type=["half", "float", "char", "uchar"], cast="quarter"),
        elementwise(from_quarter, data_type="quarter", cast="half"),
    ):
        results = run_codelet(cast, *EVERY_EDGE, "--fp8-format", layout, "--fp8-scale", scale)
        assert kinds(results) == set(), messages(results)


@pytest.mark.parametrize(("layout", "scale"), QUARTERS)
def test_the_built_in_quarter_casts_pass(layout, scale):
    for side in ("--data-type", "--cast"):
        results = list(run("--vertex", "Cast1D", side, "quarter", *EVERY_EDGE, "--fp8-f", layout, "--fp8-s", scale))
        assert kinds(results) == set(), messages(results)


@pytest.mark.parametrize(("layout", "scale", "largest"), [("F143", 0, 240), ("F143", -3, 30), ("F152", -10, 56)])
def test_quarter_data_reaches_the_limit_of_its_format_and_scale(layout, scale, largest):
    cast = ("--vertex", "Cast1D", "--data-type", "quarter", "--cast", "half", *EVERY_EDGE)
    assert np.nanmax(buffers(*cast, "--fp8-format", layout, f"--fp8-scale={scale}")["dst"]) == largest


def test_a_cast_that_ignores_the_scale_is_caught():
    cast = elementwise(lambda a: a.astype(np.float32), data_type="quarter", cast="half")
    assert kinds(run_codelet(cast, "--size", 50)) == set()
    assert kinds(run_codelet(cast, "--size", 50, "--fp8-scale", 1)) == {"mismatch"}
