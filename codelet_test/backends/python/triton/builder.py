"""The interpreter's builder, through which every operation of a kernel goes, with each access shown to the watch."""

from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle, _interpreter

from codelet_test.backends.python.triton.arithmetic import NARROW, ArithmeticBuilder, numbers_in, numpy_type
from codelet_test.backends.python.triton.marks import REGION, UNDEFINED, any_causes, carrying_marks, causes_in, mark
from codelet_test.backends.python.triton.races import AccessKind
from codelet_test.backends.python.triton.watch import Watch
from codelet_test.numerics.formats import Array

# The methods that come down to the four accesses below, or that give no value.
_OF_MEMORY = ("load", "store", "atomic", "descriptor", "block_ptr", "advance", "print", "assert", "assume", "barrier")


class WatchedBuilder(ArithmeticBuilder):
    watch: Watch
    # Whether the running kernel's assertions are compiled.
    is_debugging = False

    def create_masked_load(self, pointers: Any, mask: Any, other: Any, *rest: Any, **more: Any) -> Any:
        dtype = pointers.get_element_ty()
        # A volatile load is how a program waits for a flag.
        is_volatile = more.get("is_volatile", rest and rest[-1] is True)
        if is_atomic := is_volatile and self._may_change(pointers):
            allowed = self._atomic(pointers, mask, None, "ACQUIRE").data
        else:
            allowed = self._allowed("read", pointers, mask)
        filler = np.zeros(pointers.data.shape, numpy_type(dtype)) if other is None else other.data
        result = TensorHandle(_interpreter.load(pointers.data, allowed, filler, numpy_type(dtype)), dtype)
        if is_atomic:
            self.watch.polled(pointers.data, result.data)
        return mark(result, self._undefined_lanes(pointers, mask, other))

    def create_descriptor_load(self, descriptor: Any, indices: Any, *rest: Any, **more: Any) -> Any:
        if hasattr(descriptor, "padding"):
            return super().create_descriptor_load(descriptor, indices, *rest, **more)
        pointers, mask = descriptor.materialize_pointers(indices)  # Triton 3.4 forgets that the rest is zero.
        zeros = self.rounded(np.zeros(mask.data.shape), pointers.get_element_ty())
        return self.create_masked_load(pointers, mask, zeros)

    def create_masked_store(self, pointers: Any, value: Any, mask: Any, *_: Any) -> None:
        values = self._used(pointers, value, mask)
        _interpreter.store(pointers.data, values, self._allowed("wrote", pointers, mask, values))

    def create_atomic_store(self, pointers: Any, value: Any, mask: Any, ordering: Any, _: Any) -> None:
        values = self._used(pointers, value, mask)
        _interpreter.store(pointers.data, values, self._atomic(pointers, mask, values, ordering).data)

    def create_atomic_rmw(self, operation: Any, pointers: Any, value: Any, mask: Any, ordering: Any, *rest: Any) -> Any:
        value = TensorHandle(np.ascontiguousarray(self._used(pointers, value, mask)), value.dtype)
        allowed = self._atomic(pointers, mask, value.data, ordering)
        if value.dtype.scalar.name in (*NARROW, "fp16") and "FADD" in str(operation):
            return self._added_one_by_one(pointers, value, allowed.data)
        old = super().create_atomic_rmw(operation, _dense(pointers), value, _dense(allowed), ordering, *rest)
        self.watch.polled(pointers.data, old.data)
        return old

    def create_atomic_cas(self, pointers: Any, expected: Any, value: Any, ordering: Any, *rest: Any) -> Any:
        mask = TensorHandle(np.ones(pointers.data.shape, bool), tl.int1)
        allowed = self._atomic(pointers, mask, self._used(pointers, value, mask), ordering).data
        # It takes no mask, so a stray lane gets memory of its own, in which it succeeds.
        spare = np.broadcast_to(expected.data, allowed.shape).copy()
        addresses = spare.ctypes.data + spare.itemsize * np.arange(spare.size, dtype=np.uint64).reshape(spare.shape)
        safe = TensorHandle(np.where(allowed, pointers.data, addresses), pointers.dtype)
        old = super().create_atomic_cas(_dense(safe), _dense(expected), _dense(value), ordering, *rest)
        self.watch.polled(pointers.data, old.data)
        return old

    def _undefined_lanes(self, pointers: Any, mask: Any, other: Any) -> Array | None:
        """Returns the causes for the lanes of the last load."""
        racing = self.watch.racing_lanes(pointers)
        if (other is not None or mask.data.all()) and any_causes((pointers, mask, other)) is None:
            return racing
        off = self.watch.masked_off() if other is None else causes_in(other)
        causes = np.maximum(np.where(mask.data, causes_in(pointers), off), causes_in(mask))
        return causes if racing is None else np.maximum(causes, racing)

    def _may_change(self, pointers: Any) -> bool:
        return not ((region := pointers.attr.get(REGION)) and region.is_input)

    def _allowed(self, kind: AccessKind, pointers: Any, mask: Any, values: Array | None = None) -> Array:
        lanes, width = np.asarray(mask.data, bool), numpy_type(pointers.get_element_ty()).itemsize
        if lanes.shape != pointers.data.shape:
            lanes = np.broadcast_to(lanes, pointers.data.shape)
        return self.watch.access(kind, pointers, lanes, width, values)

    def _atomic(self, pointers: Any, mask: Any, values: Array | None, ordering: Any) -> Any:
        allowed = self._allowed("updated atomically", pointers, mask, values)
        if allowed.any():
            self.watch.synchronise(int(pointers.data[allowed][0]), str(ordering))
        return TensorHandle(allowed, tl.int1)

    def _used(self, pointers: Any, value: Any, mask: Any) -> Array:
        """Returns the values to be stored, once any undefined ones among them have been noted."""
        values = (
            value.data if value.data.shape == pointers.data.shape else np.broadcast_to(value.data, pointers.data.shape)
        )
        if any_causes((pointers, mask)) is not None:
            self.watch.use(
                np.maximum(causes_in(mask), np.where(mask.data, causes_in(pointers), 0)), "decides where a store goes"
            )
        if UNDEFINED not in value.attr:
            return values
        causes = np.where(mask.data, value.attr[UNDEFINED], 0)
        if not self.watch.use(causes, "reaches this store", pointers.attr.get(REGION)):
            return values
        spoilt = self.rounded(np.nan, value.dtype).data if value.dtype.scalar.is_floating() else ~values
        return np.where(causes > 0, spoilt, values)

    def _added_one_by_one(self, pointers: Any, value: Any, allowed: Array) -> Any:
        old, dtype, one = np.zeros_like(value.data), value.data.dtype, np.ones(1, bool)
        for index in zip(*np.nonzero(allowed), strict=True):
            address = np.array([pointers.data[index]])
            there = TensorHandle(_interpreter.load(address, one, np.zeros(1, dtype), dtype), value.dtype)
            added = numbers_in(there) + numbers_in(TensorHandle(np.array([value.data[index]]), value.dtype))
            _interpreter.store(address, self.rounded(added, value.dtype).data, one)
            old[index] = there.data[0]
        return TensorHandle(old, value.dtype)


def _dense(handle: Any) -> Any:
    """The interpreter's atomics take no notice of an array's strides."""
    return TensorHandle(np.ascontiguousarray(handle.data), handle.dtype)


for _name in (each for each in dir(InterpreterBuilder) if each.startswith("create_")):
    if not any(word in _name for word in _OF_MEMORY):
        setattr(WatchedBuilder, _name, carrying_marks(_name.removeprefix("create_"), getattr(WatchedBuilder, _name)))
