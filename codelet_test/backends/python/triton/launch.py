"""Launches a kernel: binds its arguments as Triton's runtime does, and runs its programs one after the other."""

import inspect
import math
import re
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np
import triton.language as tl
from triton import knobs
from triton._utils import canonicalize_dtype
from triton.runtime import interpreter
from triton.runtime.interpreter import TensorHandle, interpreter_builder
from triton.runtime.jit import KernelInterface, _normalize_ty

from codelet_test.backends.python.protocol import LaunchOnImport, Refusal, Unchecked
from codelet_test.backends.python.triton.language import StaticAssertionError, runnable
from codelet_test.backends.python.triton.marks import REGION
from codelet_test.backends.python.triton.regions import Region
from codelet_test.backends.python.triton.watch import Program, Watch

_LARGEST_GRID = (2**31 - 1, 65_535, 65_535)
# A program takes about half a millisecond.
_MOST_SWEPT_PROGRAMS = 5000
_WHOLE_GRID_ON_ZEROS = 512


class CompiledKernel:
    """What a launch or a warm-up returns. Code that sizes its grid by a kernel's needs finds modest ones."""

    n_regs, n_spills, n_max_threads, asm = 64, 0, 1024, dict[str, str]()

    def __init__(self, kernel: Any, keywords: dict[str, Any]) -> None:
        self._kernel, self._keywords, self.name = kernel, keywords, kernel.fn.__name__
        self.metadata = SimpleNamespace(shared=32768, num_warps=keywords.get("num_warps", 4), name=self.name)

    def _init_handles(self) -> None:
        pass

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        def launch_again(*arguments: Any, **_: Any) -> None:
            given = list(_signature(self._kernel.fn).parameters)[: len(arguments)]
            launch(self._kernel, *arguments, grid=grid, **{k: v for k, v in self._keywords.items() if k not in given})

        return launch_again


def take_over(kind: Any) -> None:
    """Takes a class of which `triton.jit` makes objects."""
    # In Triton 3.4, each interpreted function gives itself a `run`, and goes round it when it is given a grid.
    kind.run = property(lambda kernel: partial(launch, kernel), lambda *_: None)
    kind.__getitem__ = KernelInterface.__getitem__
    kind.warmup = lambda kernel, *_, grid, **keywords: CompiledKernel(kernel, keywords)
    # Triton's own follows the names in the kernel's text, and refuses the functions that have been replaced here.
    kind.cache_key = property(lambda kernel: f"{id(kernel.fn):x}")
    kind.__call__, kind.__get__ = _call, _as_attribute


def launch(kernel: Any, /, *arguments: Any, grid: Any, warmup: bool = False, **keywords: Any) -> CompiledKernel:
    if warmup:
        return CompiledKernel(kernel, keywords)
    if not (watch := Watch.current):
        raise LaunchOnImport
    name, signature = kernel.fn.__name__, _signature(kernel.fn)
    try:
        bound = signature.bind(*arguments, **{k: v for k, v in keywords.items() if k in signature.parameters})
    except TypeError as error:
        raise Refusal(f"the launch of {name} does not suit its parameters: {error}", "--call") from None
    bound.apply_defaults()
    for hook in getattr(kernel, "pre_run_hooks", ()):
        hook(*arguments, **keywords)
    sizes = [int(each) for each in (grid({**keywords, **bound.arguments}) if callable(grid) else grid)]
    sizes += [1] * (3 - len(sizes))
    if len(sizes) > 3 or not all(0 <= size <= most for size, most in zip(sizes, _LARGEST_GRID, strict=True)):
        raise RuntimeError(f"the grid {tuple(sizes)} of {name} is past a GPU's limit of {_LARGEST_GRID}")
    values = {
        each.name: bound.arguments[each.name]
        if "constexpr" in str(each.annotation)
        else _passed(bound.arguments[each.name], each, watch)
        for each in signature.parameters.values()
    }
    function = runnable(kernel.fn)
    asked = keywords.get("debug", getattr(kernel, "debug", False))
    interpreter_builder.is_debugging = bool(asked or knobs.runtime.debug or watch.task.is_strict)
    interpreter_builder.set_grid_dim(*sizes)
    for program in watch.programs(name, _programs(sizes, watch)):
        interpreter_builder.set_grid_idx(*program)
        function(**values)
    return CompiledKernel(kernel, keywords)


def _call(kernel: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Calls one function of Triton's language from another."""
    return runnable(kernel.fn)(*arguments, **keywords)


def _as_attribute(kernel: Any, owner: Any, _: Any = None) -> Any:
    """Makes `block.sum(0)` a method's call, as the compiler does. A kernel in a class of Python's stays a kernel."""
    return MethodType(kernel, owner) if isinstance(owner, tl.core.base_value) else kernel


def launch_tuned(tuner: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Launches the task's own configuration, as Triton does once it has chosen that.

    It then no longer acts on `reset_to_zero`. Under --strict a timing run comes first, as it does in a first call.
    """
    if not (watch := Watch.current):
        raise LaunchOnImport
    if watch.task.config is None and len(tuner.configs) > 1 and watch.task.flag == "--call":
        raise Refusal(
            f"the autotuned {tuner.base_fn.__name__} was not found before the run; name it in --setup", "--call"
        )
    tuner.nargs = dict(zip(tuner.arg_names, arguments, strict=False))
    tuner.best_config = config = tuner.configs[(watch.task.config or 0) % len(tuner.configs)]
    if len(tuner.configs) > 1 and tuner.early_config_prune:
        kept = tuner.early_config_prune(list(tuner.configs), tuner.nargs, **keywords)
        if all(config.all_kwargs() != each.all_kwargs() for each in kept):
            raise Unchecked("the kernel's early_config_prune rules this configuration out")
    everything = {**tuner.nargs, **keywords, **config.all_kwargs()}
    undoes_timing_runs = tuner.reset_to_zero or tuner.restore_value or tuner.user_defined_pre_hook

    def run() -> Any:
        if config.pre_hook:
            config.pre_hook(everything)
        return tuner.fn.run(*arguments, **keywords, **config.all_kwargs())

    try:
        if watch.task.is_strict and len(tuner.configs) > 1 and not undoes_timing_runs:
            run()
        return run()
    except StaticAssertionError:
        if len(tuner.configs) > 1:
            raise Unchecked("this configuration fails a static_assert, so the autotuner would pass it over") from None
        raise


_signature = cache(inspect.signature)


def _programs(sizes: list[int], watch: Watch) -> Sequence[Program]:
    """Past the zeros that precede a test's data, only the two ends of the grid's longest axis can matter."""
    axes: list[Sequence[int]] = list(map(range, sizes))
    if watch.preceded_by and math.prod(sizes) > _WHOLE_GRID_ON_ZEROS:
        longest = max(sizes)
        share = 1 - watch.preceded_by / max(len(each.array) for each in watch.operands if each.preceded_by)
        ends = min(2 * math.ceil(longest * share) + 8, longest // 2)
        axes[sizes.index(longest)] = [*range(ends), *range(longest - ends, longest)]
    count = math.prod(map(len, axes))
    if count > _MOST_SWEPT_PROGRAMS and (watch.task.is_sweep or watch.preceded_by):
        raise Unchecked(f"its {count:,} programs are too many for a sweep; --size runs any number")
    return [(x, y, z) for z, y, x in product(*reversed(axes))]


def _passed(value: Any, parameter: inspect.Parameter, watch: Watch) -> Any:
    """Returns an argument as the kernel sees it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, tuple):
        items = [_passed(each, parameter, watch) for each in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if isinstance(value, int | float):
        dtype = _declared_type(parameter.annotation) or _type_of(value)
        return tl.tensor(interpreter_builder.rounded([value], dtype), dtype)
    if isinstance(value, np.ndarray) or hasattr(value, "data_ptr"):
        address, region = memory_of(value, parameter.name, watch)
        dtype = _pointer_to(value.dtype)
        return tl.tensor(TensorHandle(np.array([address], np.uint64), dtype, {REGION: region}), dtype)
    if hasattr(value, "block_shape") and hasattr(value, "base"):
        memory_of(value.base, parameter.name, watch)
    return interpreter._implicit_cvt(value)


@cache
def _pointer_to(dtype: Any) -> Any:
    """Takes a type of NumPy's, torch's or Triton's own."""
    try:
        return tl.pointer_type(dtype if isinstance(dtype, tl.dtype) else _type_named(canonicalize_dtype(dtype)))
    except KeyError:
        raise Refusal(f"Triton has no type {dtype}; give another --data-type", "--data-type") from None


@cache
def _declared_type(annotation: Any) -> Any:
    """Takes `tl.int64`, or a string such as "tl.int64" or "i64"."""
    name = _normalize_ty(annotation)
    return _type_named(name) if re.fullmatch(r"([iu]|fp|bf)\d+", name) else None


def _type_named(name: str) -> Any:
    """Takes a name as Triton writes it in a kernel's signature, such as "u8" or "fp32"."""
    if name[0] not in "iu":
        return tl.dtype(name)
    return tl.int1 if name[1:] == "1" else tl.dtype(f"{'uint' if name[0] == 'u' else 'int'}{name[1:]}")


def _type_of(number: float) -> Any:
    if isinstance(number, bool | float):
        return tl.int1 if isinstance(number, bool) else tl.float32
    return tl.int32 if -(2**31) <= number < 2**31 else tl.int64 if number < 2**63 else tl.uint64


def memory_of(tensor: Any, name: str, watch: Watch) -> tuple[int, Region]:
    """Returns the address of a tensor's first element, and the buffer that it lies in."""
    if isinstance(tensor, np.ndarray):
        whole = tensor.base if isinstance(tensor.base, np.ndarray) else tensor
        address, (start, stop) = tensor.ctypes.data, np.lib.array_utils.byte_bounds(whole)
    else:
        pointer, tensor = tensor, _tensor_within(tensor, name)
        storage = tensor.untyped_storage()
        start, stop = storage.data_ptr(), storage.data_ptr() + storage.nbytes()
        address = start + tensor.storage_offset() * tensor.itemsize if pointer is tensor else pointer.data_ptr()
    label = f"{name}, a buffer of {(stop - start) // tensor.itemsize} element(s) that the call has made"
    return address, watch.region_at(start, stop - start, label, tensor)


def _tensor_within(pointer: Any, name: str) -> Any:
    """Triton takes any object with a `data_ptr` and a `dtype`, but only a tensor tells where its memory ends."""
    kind = getattr(sys.modules.get("torch"), "Tensor", ())
    for each in (pointer, *getattr(pointer, "__dict__", {}).values()):
        if isinstance(each, kind):
            return each
    raise Refusal(
        f"the argument {name} is a {type(pointer).__name__}, which holds no tensor to take its bounds from", "--call"
    )
