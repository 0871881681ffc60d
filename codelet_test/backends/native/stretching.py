"""Runs a test whose rows are repeated to billions of elements. runtime/stretched.h is the other side."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np

from codelet_test.backends.calls.call import Call, name_pattern
from codelet_test.backends.native.build import build
from codelet_test.backends.native.build_spec import UNWATCHED, BuildRetry, BuildSpec
from codelet_test.backends.native.exchange import MOST_VERSIONS, VERSION_TABLE_BYTES, Exchange
from codelet_test.backends.native.shim import CallShim
from codelet_test.frozen import frozen
from codelet_test.model.kernel import Event, Job, Observation, Window
from codelet_test.model.limits import PERIOD, WINDOW, ceil_div

# As `enum skip_reason` in runtime/exchange.h.
_SKIP_REASONS = (
    "",
    "at the kernel's speed it would take too long; a longer --timeout allows it",
    "the kernel takes memory in proportion to n",
    "the kernel's results don't repeat as its inputs do",
    "the address space is limited (ulimit -v)",
)
_UNKNOWN_COUNT = "the compiler could not tell the type of the call's count; a header that declares the function helps"
_SETUP = '#line 1 "--setup"'
_INT_MAX = 2**31 - 1
_CONVERSION = r"\[-W[^]\n]*(conversion|overflow|narrowing|shorten-64-to-32)"
_CHANGED_CONSTANT = r"(changes value|narrowing conversion of .\d|cannot be narrowed to|overflow in expression)"
_FROM_A_SIZE = r"(size_t|long)"
_WARNINGS = ("conversion", "sign-conversion", "overflow")
_IGNORED_WARNINGS = ("pragmas", "unknown-warning-option", "float-conversion", "implicit-int-float-conversion")
_OPERAND = r"n\b|nbytes\b|\((?:[^()]|\([^()]*\))*\)"
_INTEGER = r"int|unsigned|short|\w+_t"
# A cast hides a change of value, which the same type with braces shows.
_CASTS = (
    rf"(?<![\w)\]>])\(\s*((?!void\b|float\b|double\b)[A-Za-z_][\w: ]*)\)\s*({_OPERAND})",
    rf"\bstatic_cast\s*<((?!float\b|double\b)[\w: ]+)>\s*({_OPERAND})",
    rf"(?<![\w:])((?:std::)?(?:{_INTEGER}))\s*(\((?=[^()]*\bn\b)[^()]*\))",
)


def stretching_build(build_spec: BuildSpec) -> BuildSpec:
    # Signed overflow wraps in it. Otherwise the compiler may widen an `int`, and hide the bug in this build alone.
    return replace(
        build_spec, sanitize=False, checks_undefined=False, stretches=True, flags=(*build_spec.flags, "-fwrapv")
    )


@lru_cache
def why_not_stretched(build_spec: BuildSpec, length: int) -> str | None:
    """Returns why the kernel can't be called at this length, if it can't."""
    if build_spec.tools.runner:
        return "they would take too long under a runner"
    if not isinstance(build_spec.shim, CallShim):
        return "a Poplar vertex is meant for a tile's memory"
    if build_spec.shim.call.is_element_wise:
        return "the call is about one element or vector, so the loop is not the kernel's"
    notes = build(replace(stretching_build(build_spec), shim=_CountingShim(build_spec.shim, length))).notes
    if _too_long(length) in notes:
        return _too_long(length)
    return _UNKNOWN_COUNT if _UNKNOWN_COUNT in notes and length >= 2**31 else None


def stretched_observation(job: Job, seen: Observation, exchange: Exchange) -> Observation:
    """Returns what the runtime saw of the job's one test, with the output as its distinct windows."""
    events = seen.events.get(0, [])
    skip_reason = _SKIP_REASONS[exchange.tests["skip_reason"][0]] or next(
        filter(None, map(_skip_reason_in, events)), ""
    )
    if skip_reason:
        return Observation({}, unfinished={0}, skip_reasons={0: skip_reason})
    if seen.unfinished:
        return seen
    case, (result,) = job.cases[0], exchange.outputs().values()
    count = ceil_div(case.stretched_to, WINDOW)
    numbers = result.view(np.uint8)[:count].astype(np.int64)
    versions = result.view(np.uint8)[VERSION_TABLE_BYTES:].view(result.dtype).reshape(MOST_VERSIONS, WINDOW)
    # The last window stands alone, since it reaches past the row's end.
    keys = numbers[:-1] * PERIOD + np.arange(count - 1) % PERIOD
    _, firsts, repeats = np.unique(keys, return_index=True, return_counts=True)
    found = [*sorted(zip(firsts.tolist(), repeats.tolist(), strict=True)), (count - 1, 1)]
    windows = [Window(first * WINDOW, times, versions[numbers[first]].copy()) for first, times in found]
    return replace(seen, windows=windows)


def _skip_reason_in(event: Event) -> str:
    # A kernel that stops itself, as an `assert` on n or a failed `new` does, has given no wrong answer.
    if event.kind == "timeout" and not event.start:
        return _SKIP_REASONS[1]
    if event.kind == "crash" and " at address " not in event.text and "SIGFPE" not in event.text:
        return f"the kernel {event.text}"
    return ""


def _too_long(length: int) -> str:
    return f"the call passes n on in a type that does not hold {length:,}"


@frozen
class _CountingShim:
    """Learns from the compiler whether a call can pass a size on: a parameter of type `int` does not hold 2^31.

    The call is written once more, with the size as a constant for `n`, where it never runs. A conversion that changes
    a value is an error there, and its retry takes that copy out and leaves a note.
    """

    shim: CallShim
    length: int

    @property
    def retries(self) -> list[BuildRetry]:
        # A variable that is narrowed has no known value, so it is taken to be an `int`.
        cause = _CHANGED_CONSTANT if self.length <= _INT_MAX else _FROM_A_SIZE
        narrowed = rf"(?m)^size-\d+:.*error(?=.*{cause})(?=.*({_FROM_A_SIZE}|\d{{10}})).*{_CONVERSION}"
        return [
            BuildRetry("too long", narrowed, _too_long(self.length), is_certain=True),
            BuildRetry("no copies", rf"(?m)\A(?!(?s:.*)error:(?!.*{_CONVERSION}))(?s:.*){_CONVERSION}"),
            *self.shim.retries,
            BuildRetry("unknown count", r"size-\d+|ct_macro", _UNKNOWN_COUNT),
        ]

    def text(self, applied: frozenset[str]) -> str:
        text = self.shim.text(applied | {UNWATCHED.name})
        if applied & {"no copies", "unknown count"}:
            return text
        end = text.rindex("}")
        body = re.sub(r"(?m)^#line .*", "", text[text.rindex(_SETUP) : end])
        lines = ["#pragma GCC diagnostic push"]
        lines += [f'#pragma GCC diagnostic error "-W{name}"' for name in _WARNINGS]
        lines += [f'#pragma GCC diagnostic ignored "-W{name}"' for name in _IGNORED_WARNINGS]
        if "prototype" in applied:
            lines.append("#error ct_macro: no header declares the function")
        for name in self.shim.call.functions:
            lines += [f"#ifdef {name}", "#error ct_macro: a macro may hide a cast", "#endif"]
        if "too long" not in applied:
            lines += [f'#line 1 "size-{self.length}"', "if (0) {", self._copy(body), "}"]
        start = text.rindex(_SETUP)
        return "\n".join([text[:start], *lines, "#pragma GCC diagnostic pop", text[start:]])

    def _copy(self, body: str) -> str:
        copy = Call(body)
        for cast in _CASTS:
            copy = copy.substituted(cast, "(({1}){{{2}}})")
        size = next(operand.format.size for operand in self.shim.operands if operand.is_full)
        for name, value in (("n", self.length), ("nbytes", self.length * size)):
            copy = copy.substituted(name_pattern(name), f"{value}ul")
        return copy.text
