"""--reference FILE.py:FUNCTION."""

import pytest
from building import assert_passes, error_of, folder, outcome_of, write  # noqa: F401
from helpers import report
from kernels import needs_compiler

pytestmark = [needs_compiler, pytest.mark.usefixtures("folder")]

IMPORTS = "import math, fractions, ml_dtypes, numpy as np\n"
HALVE = ("--call", "out[i] = a[i] / 2", "--data-type", "float", "--reference", "ref.py:f")


@pytest.fixture(scope="module")
def _shared_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("references")


@pytest.fixture
def tmp_path(_shared_folder):
    """The same for all, so that the call is compiled once."""
    return _shared_folder


def define(text):
    write({"ref.py": IMPORTS + text + "\n"})


@pytest.mark.parametrize(
    "function",
    [
        "lambda a: a / 2 if a.dtype == np.float64 else None",
        "lambda a: np.divide(a, 2, out=a)",
        "lambda a: [x / 2 for x in a]",
        "np.vectorize(lambda x: math.ldexp(x, -1))",
        "np.frompyfunc(lambda x: x / 2, 1, 1)",
    ],
)
def test_ways_to_write_it(function):
    define(f"f = {function}")
    assert_passes(*HALVE, "--size", 0)


@pytest.mark.parametrize(("ulps", "code"), [(0.9, 0), (1.6, 1)])
def test_the_limit_is_one_ulp(ulps, code):
    define(f"f = lambda a: a / 2 + {ulps} * 2.0**-24")
    assert outcome_of(*HALVE, "--domain", "1:1.5").code == code


def test_what_it_prints_stays_out_of_a_report():
    define("def f(a):\n    print('halving')\n    return a / 2")
    assert report(*HALVE, "--size", 5)["summary"]["passed"] == 1


def test_a_result_in_a_type_of_ml_dtypes():
    define("f = lambda a: (a / 2).astype(np.float32).astype(ml_dtypes.bfloat16)")
    assert_passes(*HALVE, "--output-type", "bfloat16")


def test_pythons_integers():
    define("f = lambda a, b, c: a.astype(object) * b.astype(object) - c.astype(object)")
    call = "out[i] = (unsigned long long)a[i] * b[i] - c[i]"
    assert_passes("--call", call, "--data-type", "int64", "--reference", "ref.py:f")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def f(a:", "does not import"),
        ("ff = abs", "did you mean ff?"),
        ("f = lambda a, b: a", "called with 1 NumPy array"),
        ("f = lambda a: 1 // 0", "ZeroDivisionError at line 2"),
        ("f = lambda a: math.exp(a)", "numpy.vectorize"),
        ("def f(a): raise SystemExit(0)", "SystemExit"),
        ("f = lambda a: None", "one real number for each"),
        ("f = lambda a: a.sum()", "one real number for each"),
        ("f = lambda a: a + 1j", "complex128"),
    ],
)
def test_a_function_that_is_unusable(text, words):
    define(text)
    assert words in error_of(*HALVE)
