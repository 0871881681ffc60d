"""A job as the runtime reads it, in shared memory. runtime/exchange.h describes the same records."""

import mmap
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum

import numpy as np

from codelet_test.backends.native.history import rotation_of
from codelet_test.model.case import Case
from codelet_test.model.kernel import Job
from codelet_test.model.limits import NATIVE_VECTOR_BYTES, WINDOW, round_up
from codelet_test.numerics.formats import Array


def _fields(names: str) -> list[tuple[str, str]]:
    return [(name, "i8") for name in names.split()]


_HEADER = np.dtype(
    _fields("tests_at rows_at events_at test_count operands workers allowed_overread boundary")
    + _fields("event_capacity event_count current is_between_tests printed_before child mode strict")
    + _fields("aliased overlapping lead_bytes jobs_at_this_size")
)
_TEST = np.dtype(
    [
        *_fields("first_row row_count n calls microseconds cpu_microseconds"),
        ("picoseconds", "i8", 3),
        *_fields("fp_flags judges_later_calls call first_changed_call kept_call"),
        *_fields("stretched_to rehearsed affordable_seconds excuse"),
    ]
)
_ROW = np.dtype(_fields("operand index bytes offset source result rotation"))
_EVENT = np.dtype(
    [
        *_fields("test kind operand index start stop worker pc detail damaged_bytes"),
        ("damage", "i8", (8, 3)),
        ("text", "S160"),
    ]
)
_EVENT_CAPACITY = 4096
_HUGE_PAGE = 2**21
# Past this size the exchange is written and read as a file, and gives its memory back after each job.
_LARGE = 2**27
# A stretched test's result, as in runtime/stretched.h: a byte for each window, then the distinct windows.
VERSION_TABLE_BYTES, MOST_VERSIONS = 2**17, 96
# It ends inside a window, where a small overrun does not stop it.
_REHEARSED = 2**26 + 77
AFFORDABLE_SECONDS = 25


class Mode(IntEnum):
    CHECK = 0
    TIME_MANY_CALLS = 1
    TIME_EACH_CALL = 2
    TIME_ON_FRESH_OUTPUTS = 3


class Exchange:
    def __init__(self) -> None:
        self.descriptor = os.memfd_create("codelet-test")
        self._bytes: Array = np.empty(0, np.uint8)
        self._jobs_at_this_size = 0

    def write(self, job: Job, mode: Mode) -> None:
        vertex, cases = job.cases[0].vertex, job.cases
        tests_at = _HEADER.itemsize
        events_at = tests_at + len(cases) * _TEST.itemsize
        data_at = events_at + _EVENT_CAPACITY * _EVENT.itemsize

        self._data_at = data_at
        tables, owners, self._results, sources = [], [], [], []
        for index, (operand, values) in enumerate(zip(vertex.operands, job.contents, strict=True)):
            table, owner = _rows(cases, index)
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
                self._results.append((data_at + room, size, values.dtype))
                data_at += round_up(size, 8)
            data_at += room
            tables.append(table)
            owners.append(owner)
        owner = np.concatenate(owners)
        rows = np.concatenate(tables)[np.argsort(owner, kind="stable")]

        self._reserve(data_at + rows.nbytes)
        for at, values in (*sources, (data_at, rows)):
            self._put(at, values)
        self._jobs_at_this_size += 1
        self.tests = self._bytes[tests_at:events_at].view(_TEST)
        self.tests["row_count"] = counts = np.bincount(owner)
        self.tests["first_row"] = np.cumsum(counts) - counts
        self.tests["calls"] = [case.calls for case in cases]
        self.tests["stretched_to"], self.tests["excuse"] = cases[0].stretched_to, 0
        self.tests["rehearsed"] = round_up(max(_REHEARSED, vertex.contract.min_size), vertex.contract.size_multiple)
        self.tests["affordable_seconds"] = max(job.settings.timeout or 0, AFFORDABLE_SECONDS)
        full = vertex.first_full
        self.tests["n"] = np.bincount(owners[full], tables[full]["bytes"]) // vertex.operands[full].format.size
        self.tests["n"] *= vertex.operands[full].per
        self._events = self._bytes[events_at : events_at + _EVENT_CAPACITY * _EVENT.itemsize].view(_EVENT)
        boundary = max(NATIVE_VECTOR_BYTES, *(operand.alignment for operand in vertex.operands))
        self.header = self._bytes[:tests_at].view(_HEADER)
        self.header[0] = (
            tests_at, data_at, events_at, len(cases), len(vertex.operands), vertex.shape.workers,
            vertex.contract.allow_overread, boundary, _EVENT_CAPACITY, 0, 0, 0, 0, 0, mode, job.settings.strict,
            *((vertex.alias.input, len(vertex.inputs), vertex.lead_bytes) if vertex.alias else (0, 0, 0)),
            self._jobs_at_this_size,
        )  # fmt: skip

    def take_events(self) -> Array:
        events = self._events[: self.header["event_count"][0]].copy()
        self.header["event_count"] = 0
        return events

    def outputs(self) -> list[Array]:
        """Views of the shared memory."""
        return [self._bytes[at : at + count].view(dtype) for at, count, dtype in self._results]

    def take_outputs(self) -> list[Array]:
        """Copies, after which the job's data is gone."""
        if len(self._bytes) <= _LARGE:
            return [each.copy() for each in self.outputs()]
        self._free(self._data_at, self._results[0][0])
        outputs = []
        for at, count, dtype in self._results:
            values = np.empty(count, np.uint8)
            for start in range(0, count, _HUGE_PAGE):
                os.preadv(self.descriptor, [values[start : start + _HUGE_PAGE].data], at + start)
            outputs.append(values.view(dtype))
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


def _rows(cases: Sequence[Case], index: int) -> tuple[Array, Array]:
    """One operand's rows in all tests, and the test that each belongs to."""
    operand = cases[0].vertex.operands[index]
    rows = [case.rows for case in cases] if operand.extent == "full" else [case.broadcast_rows for case in cases]
    counts = np.array([len(lengths) for lengths in rows])
    table = np.zeros(counts.sum(), _ROW)
    table["operand"] = index
    table["rotation"] = rotation_of(cases[0].vertex, operand)
    table["index"] = np.arange(len(table)) - np.repeat(np.cumsum(counts) - counts, counts)
    table["bytes"] = np.array([length for lengths in rows for length in lengths]) // operand.per * operand.format.size
    if operand.is_output:
        table["bytes"] += cases[0].vertex.lead_bytes
    table["offset"] = np.repeat(
        [case.offset_of(operand) if case.align or case.offsets else 0 for case in cases], counts
    )
    return table, np.repeat(np.arange(len(cases)), counts)
