"""A job as the runtime reads it, in shared memory. runtime/exchange.h describes the same records."""

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np

from codelet_test.model.case import Arrays, Layout
from codelet_test.model.kernel import Job
from codelet_test.model.limits import NATIVE_VECTOR_BYTES, WINDOW, round_up
from codelet_test.model.signature import Operand, Signature
from codelet_test.numerics.formats import Array


def _fields(names: str) -> list[tuple[str, str]]:
    return [(name, "i8") for name in names.split()]


_HEADER = np.dtype(
    _fields("tests_at rows_at events_at test_count operands workers allowed_overread boundary")
    + _fields("event_capacity event_count current is_between_tests printed_before child mode strict")
    + _fields("aliased overlapping lead_bytes jobs_at_this_size dims_at dim_count")
    + _fields("entry measures_reach")
)
_TEST = np.dtype(
    [
        *_fields("first_row row_count n calls microseconds cpu_microseconds"),
        ("picoseconds", "i8", 3),
        *_fields("fp_flags judges_later_calls call first_changed_call kept_call"),
        *_fields("stretched_to rehearsed affordable_seconds skip_reason"),
        *_fields("preceded_by leading_dim led_operands"),
    ]
)
_ROW = np.dtype(_fields("operand index bytes offset source result rotation gaps"))
_EVENT = np.dtype(
    [
        *_fields("test kind operand index start stop worker pc detail damaged_bytes"),
        ("damage", "i8", (8, 3)),
        ("text", "S160"),
    ]
)
_EVENT_CAPACITY = 4096
# A row's rotation, as in runtime/exchange.h.
_FROM_FIRST_INPUT = -1
_HUGE_PAGE = 2**21
# Past this size the exchange is written and read as a file, and gives its memory back after each job.
_LARGE = 2**27
# A stretched test's result, as in runtime/stretched.h: a byte for each window, then the distinct windows.
VERSION_TABLE_BYTES, MOST_VERSIONS = 2**17, 96
# It ends inside a window, where a small overrun does not stop it.
_REHEARSED = 2**26 + 77
AFFORDABLE_SECONDS = 25


class RuntimeMode(IntEnum):
    CHECK = 0
    TIME_MANY_CALLS = 1
    TIME_EACH_CALL = 2
    TIME_ON_FRESH_OUTPUTS = 3


class Exchange:
    def __init__(self) -> None:
        self.descriptor = os.memfd_create("codelet-test")
        self._bytes: Array = np.empty(0, np.uint8)
        self._jobs_at_this_size = 0
        # By an output's name: where it lies, its bytes and its type.
        self._results: dict[str, tuple[int, int, np.dtype[np.generic]]] = {}

    def write(self, job: Job, mode: RuntimeMode, workers: int) -> None:
        signature, contract, cases = job.spec.signature, job.spec.contract, job.cases
        tests_at = _HEADER.itemsize
        events_at = tests_at + len(cases) * _TEST.itemsize
        data_at = events_at + _EVENT_CAPACITY * _EVENT.itemsize

        self._data_at = data_at
        tables, owners, self._results, sources = [], [], {}, []
        for index, operand in enumerate(signature.operands):
            values, (table, owner) = job.arrays[operand.name], _rows(job.layout, operand)
            table["operand"], table["rotation"] = index, _rotation_of(signature, operand)
            starts = data_at + np.cumsum(table["bytes"]) - table["bytes"]
            # If one value is broadcast to all rows, one row is written, and they all start from it.
            is_uniform = values.strides == (0,)
            table["source"] = data_at if is_uniform else starts
            sources.append((data_at, values[: table["bytes"].max() // values.itemsize] if is_uniform else values))
            room = round_up(values.nbytes, 8)
            if operand.is_output:
                table["result"] = starts + room
                size = values.nbytes
                if cases[0].stretched_to:
                    size = VERSION_TABLE_BYTES + MOST_VERSIONS * WINDOW * values.itemsize
                self._results[operand.name] = data_at + room, size, values.dtype
                data_at += round_up(size, 8)
            data_at += room
            # The runtime notes each access to a gap, so to measure its reach an array is all gap.
            is_gap = np.ones(len(values), bool) if job.mode == "reach" and operand.axes else job.gaps.get(operand.name)
            if is_gap is not None:
                # Rotated, they would no longer be gaps.
                table["gaps"], table["rotation"] = data_at + np.cumsum(table["bytes"]) - table["bytes"], 0
                sources.append((data_at, np.repeat(is_gap, values.itemsize)))
                data_at += room
            tables.append(table)
            owners.append(owner)
        dims_at = data_at
        if signature.dims:
            sources.append((dims_at, np.array([case.dims for case in cases], np.int64).ravel()))
            data_at += sources[-1][1].nbytes
        owner = np.concatenate(owners)
        rows = np.concatenate(tables)[np.argsort(owner, kind="stable")]

        self._reserve(data_at + rows.nbytes)
        for at, values in (*sources, (data_at, rows)):
            self._put(at, values)
        self._jobs_at_this_size += 1
        self.tests = self._bytes[tests_at:events_at].view(_TEST)
        self.tests["row_count"] = counts = np.bincount(owner)
        self.tests["first_row"] = np.cumsum(counts) - counts
        self._describe_tests(job)
        self._events = self._bytes[events_at : events_at + _EVENT_CAPACITY * _EVENT.itemsize].view(_EVENT)
        boundary = max(NATIVE_VECTOR_BYTES, *(operand.alignment for operand in signature.operands))
        self.header = self._bytes[:tests_at].view(_HEADER)
        self.header[0] = (
            tests_at, data_at, events_at, len(cases), len(signature.operands), workers,
            contract.allow_overread, boundary, _EVENT_CAPACITY, 0, 0, 0, 0, 0, mode, job.settings.strict,
            *_aliasing(signature), self._jobs_at_this_size, dims_at, len(signature.dims),
            job.entry, job.mode == "reach",
        )  # fmt: skip

    def _describe_tests(self, job: Job) -> None:
        tests, contract, first = self.tests, job.spec.contract, job.spec.signature.full[0]
        tests["n"] = [case.work for case in job.cases] if first.is_shaped else job.layout.lengths(first) * first.per
        tests["calls"] = [case.calls for case in job.cases]
        tests["judges_later_calls"] = job.mode == "watch"
        tests["fp_flags"] = tests["call"] = tests["first_changed_call"] = tests["skip_reason"] = 0
        tests["preceded_by"] = tests["leading_dim"] = 0
        tests["stretched_to"] = job.cases[0].stretched_to
        tests["rehearsed"] = round_up(max(_REHEARSED, contract.min_size), contract.size_multiple)
        tests["affordable_seconds"] = max(job.settings.timeout or 0, AFFORDABLE_SECONDS)

    def take_events(self) -> Array:
        events = self._events[: self.header["event_count"][0]].copy()
        self.header["event_count"] = 0
        return events

    def outputs(self) -> Arrays:
        """Returns views of the shared memory."""
        return {name: self._bytes[at : at + count].view(dtype) for name, (at, count, dtype) in self._results.items()}

    def take_outputs(self) -> Arrays:
        """Returns copies, after which the job's data is gone."""
        if len(self._bytes) <= _LARGE:
            return {name: values.copy() for name, values in self.outputs().items()}
        self._free(self._data_at, min(at for at, _, _ in self._results.values()))
        outputs = {}
        for name, (at, count, dtype) in self._results.items():
            values = np.empty(count, np.uint8)
            for start in range(0, count, _HUGE_PAGE):
                os.preadv(self.descriptor, [values[start : start + _HUGE_PAGE].data], at + start)
            outputs[name] = values.view(dtype)
        # Later jobs are likely to be small again.
        os.ftruncate(self.descriptor, round_up(self._data_at, _HUGE_PAGE))
        self._bytes = self._bytes[: round_up(self._data_at, _HUGE_PAGE)]
        return outputs

    def close(self) -> None:
        os.close(self.descriptor)

    def _put(self, at: int, values: Array) -> None:
        # Pages that are new are filled quicker through the file: none has to be cleared or mapped.
        is_new = self._jobs_at_this_size == 0
        if len(self._bytes) <= _LARGE and not is_new:
            self._bytes[at : at + values.nbytes] = _bytes_of(values)
            return
        step = _HUGE_PAGE // values.itemsize
        with _as_memory_error():
            for start in range(0, len(values), step):
                os.pwrite(self.descriptor, _bytes_of(values[start : start + step]).data, at + start * values.itemsize)

    def _free(self, start: int, stop: int) -> None:
        start, stop = round_up(start, mmap.PAGESIZE), stop - stop % mmap.PAGESIZE
        if start < stop:
            self._mapping.madvise(mmap.MADV_REMOVE, start, stop - start)

    def _reserve(self, size: int) -> None:
        if size > len(self._bytes):
            # Some room to spare saves a series of small jobs from growing it each time.
            size = round_up(size + min(size // 4, _HUGE_PAGE), _HUGE_PAGE)
            with _as_memory_error():
                os.ftruncate(self.descriptor, size)
                self._mapping = mmap.mmap(self.descriptor, size)
            self._bytes = np.frombuffer(self._mapping, np.uint8)
            self._jobs_at_this_size = 0


def _bytes_of(values: Array) -> Array:
    return np.ascontiguousarray(values).view(np.uint8)


@contextmanager
def _as_memory_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MemoryError(error.strerror) from None


def _rows(layout: Layout, operand: Operand) -> tuple[Array, Array]:
    """Returns one operand's rows in all tests, and the test that each belongs to."""
    if operand.is_ragged:
        rows = [case.rows_of(operand) for case in layout.cases]
        owner = np.repeat(np.arange(len(layout)), list(map(len, rows)))
        lengths = np.array([length for each in rows for length in each])
    else:
        owner, lengths = np.arange(len(layout)), layout.lengths(operand)
    table = np.zeros(len(owner), _ROW)
    table["index"] = np.arange(len(owner)) - owner.searchsorted(owner)
    table["bytes"] = (lengths + operand.lead) * operand.format.size
    table["offset"] = layout.offsets(operand)[owner]
    return table, owner


def _rotation_of(signature: Signature, operand: Operand) -> int:
    """Returns by how many bytes runtime/history.h rotates its rows for other data. What went together still does."""
    if signature.aliased:
        return 0
    if signature.is_shaped:  # Each operand may have a domain of its own.
        return operand.format.size if operand.axes else 0
    if operand.is_full:
        return signature.block // operand.per * operand.format.size
    # One value can't be rotated. A float of the first input can stand in for it, but an integer may be no divisor.
    is_alike = operand.format == signature.operands[0].format and operand.format.kind == "float"
    return _FROM_FIRST_INPUT if is_alike and not operand.axes and not operand.is_output else 0


def _aliasing(signature: Signature) -> tuple[int, int, int]:
    """Returns the header's `aliased`, `overlapping` and `lead_bytes`."""
    out, names = signature.aliased, [operand.name for operand in signature.operands]
    if not (out and out.same_as):
        return 0, 0, 0
    return names.index(out.same_as), names.index(out.name), out.lead * out.format.size
