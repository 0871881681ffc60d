"""The axes of the matrix, other than the backends.

A kernel of the matrix has the flaw `FLAWS[n % 10 // 2]` at the size n. So one build and one run show a right kernel,
a wrong one, and those that only some flag allows.
"""

from typing import NamedTuple

FLAWS = (
    "none",
    "few ulp",  # It multiplies each result by 1 - 3 * 2**-23, which is 3 to 6 ULP.
    "flushes",  # It takes a subnormal input for zero.
    "loses sign of zero",  # It gives +0 for -0.
    "gross",  # It doubles each result.
)
# The flaws that each flag allows.
TOLERANCES = {
    "": set(),
    "--max-ulp 9": {"few ulp"},
    "--max-rel-error 1e-6": {"few ulp", "loses sign of zero"},
    "--max-abs-error 1e-30": {"flushes", "loses sign of zero"},
    "--flush-subnormals": {"flushes"},
    "--no-signed-zeros": {"loses sign of zero"},
}
REFERENCES = ("--operation", "--expr", "--reference", "--reference-call")
_FLOATS = "--data-type float --data-start 0"


class Operands(NamedTuple):
    """One kind of operands, and what a kernel that has them computes."""

    data: str
    # The value of each flag of `REFERENCES`.
    operation: str
    expr: str
    function: str
    call: str
    # The last of them for a kernel in Python.
    python_call: str
    # The references that the table of limits refuses with these operands, on every backend.
    refused: tuple[str, ...] = ()
    # The flaws that are not tried, since the bounds for these operands allow them.
    untried: tuple[str, ...] = ()
    # Further ones for a reference in Python or C, whose order of summation is not known.
    untried_against_code: tuple[str, ...] = ()
    # A multiple of 10 from which on the data holds a zero, subnormals and ordinary numbers.
    least_size: int = 20

    def flaws_by_size(self, reference):
        untried = self.untried + (self.untried_against_code if reference.startswith("--reference") else ())
        return {self.least_size + 2 * index: flaw for index, flaw in enumerate(FLAWS) if flaw not in untried}

    def flags(self, reference, is_python):
        call = self.python_call if is_python else self.call
        values = (self.operation, self.expr, f"references.py:{self.function}", call)
        sizes = " ".join(map(str, self.flaws_by_size(reference)))
        return f"{self.data} --size {sizes} {reference}='{values[REFERENCES.index(reference)]}'"


_NEGATION = Operands(_FLOATS, "negate", "-a", "negated", "out[i] = -a[i]", "out = -a")
OPERANDS = {
    "rows": _NEGATION,
    # The record gives the scalar the value -1024, under the name that its backend has for it.
    "scalar": Operands(_FLOATS, "multiply", "a * b", "product", "out[i] = a[i] * b[0]", "out = a * b[0]"),
    "in place": _NEGATION,
    "alias": _NEGATION,
    # Only the second output is flawed. Its factor makes a subnormal normal, so flushing the input shows.
    "second output": _NEGATION._replace(
        function="negated_and_scaled",
        call="out[i] = -a[i]; out2[i] = -1024 * a[i]",
        python_call="out, out2 = -a, -1024 * a",
        refused=("--operation", "--expr"),
    ),
    # `out` holds the pairs of kernels/blocks.h.
    "blocks": _NEGATION._replace(call="negate_pairs(a, out, n)", python_call="out = (-a).view(np.uint64)"),
    "reduction": Operands(
        "--data-type float --family reduce --operation add",
        "add",
        "a",
        "total",
        "float s = 0; for (size_t k = n; k--;) s += a[k]; out[0] = s",
        "out = a[::-1].sum()",
        untried=("loses sign of zero",),
    ),
    # A row becomes a column.
    "shaped": Operands(
        "--signature 'a: float[1,n] -> out: float[n,1]'",
        "negate",
        "-a",
        "negated_column",
        "for (size_t k = 0; k < n; k++) out[k] = -a[k]",
        "out = -a.T",
        untried=("loses sign of zero",),
        untried_against_code=("few ulp", "flushes"),
    ),
    "complex": Operands(
        # Beside a part that is not finite, the other must be exact, whatever the tolerance.
        "--data-type complex64 --data-start 0 --finite-only",
        "conjugate",
        "a",
        "conjugated",
        "out[i] = a[i]; ((float *)&out[i])[1] *= -1",
        "out = a.conj()",
        untried=("loses sign of zero",),
        least_size=3000,
        refused=("--expr",),
    ),
}
