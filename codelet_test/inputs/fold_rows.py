"""The kinds of row that a reduction is tested on. docs/reductions.md says why a lost element shows on them."""

import math
from collections.abc import Callable

import numpy as np

from codelet_test.inputs.domain import domain_of
from codelet_test.inputs.draws import KeyedDraws, indices_within
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array
from codelet_test.numerics.rounding import encode
from codelet_test.operations.reductions import SELECTIONS, SUMS

# Ordinary rows in which one element is replaced, and rows of one value.
PLANTED = {"a zero": 0.0, "a NaN": math.nan, "+inf": math.inf, "-inf": -math.inf, "both infinities": math.inf}
UNIFORM = {"only -0": -0.0, "only NaNs": math.nan, "only +inf": math.inf, "only -inf": -math.inf}
NOT_FINITE = tuple(kind for kind, value in (PLANTED | UNIFORM).items() if not math.isfinite(value))
KINDS = (
    "ordinary values", "random values", "negative values", "positive values", "large values", "subnormals",
    "only the identity", *PLANTED, *UNIFORM, "no identity",
)  # fmt: skip


def _given_range(spec: Spec) -> tuple[float, float] | None:
    return spec.contract.range_of(spec.values.inputs[0].name)


def kinds_for(spec: Spec) -> list[str]:
    """Returns the kinds that suit the operation and the type, and that the kernel's contract allows."""
    name, fmt, contract = spec.operation.name, spec.data_type, spec.contract
    is_extreme = name in ("MIN", "MAX")
    domain = _given_range(spec)
    low, high = domain or (-math.inf, math.inf)
    suits = {
        "negative values": is_extreme or (name in ("ADD", "LOG_ADD") and fmt.kind != "unsigned"),
        "positive values": is_extreme,
        "large values": is_extreme or (fmt.is_float and name != "MUL"),
        "subnormals": fmt.is_float and (is_extreme or name == "ADD") and not spec.tolerance.flush_subnormals,
        "only the identity": name in SELECTIONS,
        "no identity": name in ("LOGICAL_AND", "LOGICAL_OR"),
        "a zero": name == "MUL" and low <= 0 <= high,
        "only -0": fmt.is_float and name != "LOG_ADD" and low < 0 <= high,
    } | dict.fromkeys(NOT_FINITE, fmt.is_float and not contract.finite_only and not domain)
    return [kind for kind in KINDS if suits.get(kind, True)]


def capacity(spec: Spec, kind: str = KINDS[0]) -> int:
    """Returns how many elements of a row can count at once, with the loss of any one still beyond the limit."""
    name, source, target = spec.operation.name, spec.data_type, spec.output_type
    headroom = 4 if spec.signature.works_in_place or (not source.is_float and len(spec.values.inputs) > 1) else 1
    if name in SELECTIONS:
        return 1
    if not source.is_float:
        most = min(int(target.highest), 2**52)
        return max(most // headroom if name in SUMS or source.kind == "unsigned" else most.bit_length() - 3, 1)
    if name == "MUL":
        return min(source.max_exponent, target.max_exponent) - 6
    integers = 2 << min(source.mantissa_bits, target.mantissa_bits)
    if name == "LOG_ADD":
        return max(math.isqrt(integers // 64), 1)
    return math.isqrt(integers) if kind == "random values" else integers // headroom


def rows_of_kind(spec: Spec, kind: str, lengths: Array, phases: Array, seed: int) -> Array:
    """Returns rows of these lengths and phases, end to end."""
    whole = np.maximum(lengths, 1)
    strides = -(-whole // capacity(spec, kind))
    firsts, starts = (whole - 1 - phases) % strides, np.cumsum(lengths) - lengths
    # The rest of a sum's row is zeros, which need no drawing; but a --domain may rule them out.
    is_sparse = spec.operation.name in SUMS and kind not in UNIFORM and not _given_range(spec)
    steps, offsets = (strides, firsts) if is_sparse else (np.ones_like(strides), np.zeros_like(firsts))
    drawn = -((offsets - lengths) // steps)
    keys, counts, stride, first, step, offset, start = (
        np.repeat(each, drawn)
        for each in (phases * 2**28 + lengths, -(-whole // strides), strides, firsts, steps, offsets, starts)
    )
    index = indices_within(drawn) * step + offset
    rows = _Rows(spec, kind, KeyedDraws(seed, keys, index), counts, index % stride == first, index)
    stored = np.zeros(lengths.sum(), spec.data_type.dtype)
    stored[start + index] = rows.values()
    if kind == "both infinities":
        stored[starts[lengths > 0]] = encode(spec.data_type, np.array([-np.inf]))
    if kind in PLANTED:
        places = starts + (whole - 1 - phases) % whole
        stored[places[lengths > 0]] = encode(spec.data_type, np.array([PLANTED[kind]]))
    return stored


class _Rows:
    """It makes rows of one kind. Each array has an entry for every element."""

    def __init__(self, spec: Spec, kind: str, draws: KeyedDraws, counts: Array, live: Array, index: Array) -> None:
        """`live` marks the elements that count, of which a row has at most `counts`. `index` is for seed 0."""
        self.spec, self.kind, self.format = spec, kind, spec.data_type
        self._domain = _given_range(spec)
        self.draws, self.counts, self.live, self.index = draws, counts, live, index

    def values(self) -> Array:
        if self.kind in UNIFORM:
            return encode(self.format, np.full(len(self.live), UNIFORM[self.kind]))
        stored = _MAKERS[self.spec.operation.name](self)
        return domain_of(self.spec, 0).confine(stored, self.draws.fractions()) if self._domain else stored

    def _sum(self) -> Array:
        """Returns whole numbers of one sign, whose total every legal accumulator holds exactly."""
        fmt, target, is_square = self.format, self.spec.output_type, self.spec.operation.name != "ADD"
        if self.kind == "random values" and fmt.is_float:
            numbers = np.ldexp(self._signs() * (1 + self.draws.fractions()), -self.draws.below(4))
            return encode(fmt, self._fitted(self._live_only(numbers), 2))
        if self.kind == "random values" and fmt.kind == "unsigned" and fmt.size == target.size >= 4:
            return self.draws.wide(fmt)
        root = np.sqrt if is_square else np.asarray
        total = capacity(self.spec)
        top = np.minimum(root(total // self.counts), fmt.highest if fmt.is_float else max(self._reach, 1))
        numbers = np.where(self.live, self._up_to(top.astype(np.int64)), 0)
        if self.kind == "negative values":
            numbers = -numbers
        elif is_square or self.kind == "random values":
            numbers *= self._signs()
        if self.kind == "large values":
            numbers = numbers * 2.0 ** math.floor(math.log2(root(min(fmt.highest, target.highest) / 8 / total)))
        if self.kind == "subnormals":
            numbers = numbers * max(fmt.smallest_subnormal, target.smallest_subnormal)
        return encode(fmt, self._fitted(numbers, float(root(total))))

    def _product(self) -> Array:
        """No factor is 1, so each changes the product; and few differ from -1, so none leaves the range."""
        if self.format.kind == "unsigned":
            return encode(self.format, 1 + 2 * self._up_to(63))
        if self.kind == "random values" and self.format.is_float:
            return encode(self.format, self._signs() * np.where(self.live, 0.5 + 1.5 * self.draws.fractions(), 1))
        signs = -1 if self.kind == KINDS[0] and self._may_be_negative else self._signs()
        return encode(self.format, np.where(self.live, 2 if self._reach >= 2 else 0.5, 1) * signs)

    def _log_sum(self) -> Array:
        """Returns a few terms of about the same weight, among others too small to count."""
        spread = 16 if self.kind == "random values" else 0.25
        numbers = np.where(self.live, -np.log(self.counts), -128) - spread * self.draws.fractions()
        return encode(self.format, numbers + {"large values": 1000, "negative values": -1000}.get(self.kind, 0))

    def _extreme(self) -> Array:
        """The live element is beyond all others."""
        fmt, kind, is_max = self.format, self.kind, self.spec.operation.name == "MAX"
        if kind == "random values":
            return self.draws.wide(fmt)
        if kind == "only the identity":
            return encode(fmt, np.full(len(self.live), fmt.lowest if is_max else fmt.highest, self._number_type))
        steps = np.where(self.live, 100 + self._up_to(20), self._up_to(100))
        steps = (steps if is_max else 121 - steps).astype(self._number_type)
        if kind == "large values" or (kind == "negative values" and fmt.kind == "unsigned"):
            return encode(fmt, fmt.highest * (steps / 120) if fmt.is_float else fmt.highest - (120 - steps))
        if kind != "positive values" and self._may_be_negative:
            steps -= 121 if kind == "negative values" else 60
        unit = fmt.smallest_subnormal if kind == "subnormals" else 0.125 if fmt.is_float else 1
        return encode(fmt, self._fitted(steps * unit, 16))

    def _logical(self) -> Array:
        if self.kind == "random values":
            return self.draws.wide(self.format)
        decides = self.live & (self.kind != "only the identity") | (self.kind == "no identity")
        return encode(self.format, decides ^ (self.spec.operation.name == "LOGICAL_AND"))

    def _live_only(self, numbers: Array) -> Array:
        """Returns zeros of the same sign in place of the numbers that do not count."""
        return np.where(self.live, numbers, np.copysign(0, numbers))

    def _up_to(self, top: Array | int) -> Array:
        """Returns whole numbers from 1."""
        return 1 + ((self.draws.fractions() * top).astype(np.int64) if self.draws.is_random else self.index % top)

    def _signs(self) -> Array | int:
        return 1 - 2 * self.draws.below(2) if self._may_be_negative else 1

    def _fitted(self, numbers: Array, peak: float) -> Array:
        """Returns them scaled into --domain by a power of two, so that what was exact stays so."""
        if not self.format.is_float or not 0 < self._reach < peak:
            return numbers
        return np.ldexp(numbers, math.floor(math.log2(self._reach) - math.log2(peak)))

    @property
    def _reach(self) -> float:
        return min(self._domain[1], self.format.highest) if self._domain else self.format.highest

    @property
    def _may_be_negative(self) -> bool:
        return self.format.lowest < 0 and not (self._domain and self._domain[0] >= 0)

    @property
    def _number_type(self) -> np.dtype[np.generic]:
        return np.dtype(np.float64) if self.format.is_float else self.format.dtype


_MAKERS: dict[str, Callable[[_Rows], Array]] = {
    "ADD": _Rows._sum,
    "SQUARE_ADD": _Rows._sum,
    "MUL": _Rows._product,
    "LOG_ADD": _Rows._log_sum,
    "MIN": _Rows._extreme,
    "MAX": _Rows._extreme,
    "LOGICAL_AND": _Rows._logical,
    "LOGICAL_OR": _Rows._logical,
}
