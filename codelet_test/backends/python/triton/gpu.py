"""A stand-in for one NVIDIA GPU, for Triton's driver and for torch. Its tensors are the CPU's in all but name."""

import math
import os
import re
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._device import DeviceContext

from codelet_test.backends.python.child.arena import zero_pages
from codelet_test.backends.python.child.libraries import as_numpy
from codelet_test.backends.python.protocol import Unchecked
from codelet_test.backends.python.triton.driver import CAPABILITY, CUDA_VERSION, PROPERTIES
from codelet_test.backends.python.triton.launch import memory_of
from codelet_test.backends.python.triton.watch import Watch

DEVICE = torch.device("cuda", 0)
_ATTRIBUTES = {"device": DEVICE, "is_cuda": True, "is_cpu": False}
_UNWRITTEN = ("empty", "empty_like", "new_empty", "empty_strided")
_ZEROS = ("zeros", "zeros_like", "new_zeros")
# What can be done to a tensor of billions of elements in no time.
_QUICK = re.compile(
    r"(view|reshape)(_as)?|(is_)?contiguous|flatten|(un)?squeeze|t|transpose|permute|expand|detach|stride|size|numel|dim"
    r"|nelement|element_size|data_ptr|untyped_storage|storage_offset|is_floating_point|requires_grad_|__(getitem|len)__"
)
# No ordinary test's tensors have so many elements.
_HUGE = 2**24


def pretend() -> None:
    # Threads would not survive a fork, so each runner would have to import the user's files again.
    torch.set_num_threads(1)
    # `torch.compile` would generate code for the GPU.
    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    _answer_for_cuda()
    _OnTheCpu().__enter__()
    torch.autograd._engine_run_backward = _in_the_mode(torch.autograd._engine_run_backward)
    _redirect_custom_operators()
    # For `with torch.device("cuda")` and `set_default_device`, which act after the mode.
    start_context = DeviceContext.__init__
    DeviceContext.__init__ = lambda context, device: start_context(context, "cpu" if _is_gpu(device) else device)


def _answer_for_cuda() -> None:
    properties = SimpleNamespace(
        name="stand-in",
        major=CAPABILITY[0],
        minor=CAPABILITY[1],
        multi_processor_count=PROPERTIES["multiprocessor_count"],
        warp_size=PROPERTIES["warpSize"],
        max_threads_per_multi_processor=1536,
        shared_memory_per_block_optin=PROPERTIES["max_shared_mem"],
        shared_memory_per_multiprocessor=PROPERTIES["max_shared_mem"] + 1024,
        shared_memory_per_block=48 * 1024,
        regs_per_multiprocessor=PROPERTIES["max_num_regs"],
        L2_cache_size=2**26,
        total_memory=2**36,
    )
    answers = {
        **dict.fromkeys(("synchronize", "set_device", "empty_cache", "init")),
        **dict.fromkeys(("is_available", "is_bf16_supported"), True),
        **dict.fromkeys(("current_stream", "default_stream"), _Stream()),
        **dict.fromkeys(("device", "device_of", "stream"), nullcontext()),
        "device_count": 1,
        "current_device": 0,
        "is_current_stream_capturing": False,
        "get_device_name": properties.name,
        "get_device_capability": CAPABILITY,
        "get_device_properties": properties,
        "mem_get_info": (properties.total_memory,) * 2,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _answering(answer))
    torch.cuda.Stream = torch.cuda.Event = _Stream
    torch.cuda.default_generators = (torch.default_generator,)
    torch.cuda.nvtx.range_push = torch.cuda.nvtx.range_pop = torch.accelerator.synchronize = _answering(None)
    torch.version.cuda = torch.version.cuda or CUDA_VERSION


class _Stream:
    """It is an event too. All work is done at once, so there is nothing to wait for."""

    cuda_stream, device = 0, DEVICE

    def __init__(self, *_: object, **__: object) -> None:
        self.synchronize = self.wait = self.wait_stream = self.wait_event = self.record = _answering(None)
        self.record_event, self.query = _answering(self), _answering(True)


def _in_the_mode(function: Callable[..., Any]) -> Callable[..., Any]:
    """For code that runs within a function which the mode has seen, such as `backward`. torch has left it by then."""

    @wraps(function)
    def entering(*arguments: Any, **keywords: Any) -> Any:
        with _OnTheCpu():
            return function(*arguments, **keywords)

    return entering


def _redirect_custom_operators() -> None:
    """An operator's function for the GPU is registered as that for the CPU, in the place of any other."""
    register, redirected = torch.library.Library.impl, set[tuple[str, str]]()

    def impl(library: Any, name: Any, fn: Any, dispatch_key: str = "", **more: Any) -> None:
        key, operator = dispatch_key or library.dispatch_key, (library.ns, str(name))
        if library.ns == "aten" or key not in ("CUDA", "CPU", "CompositeExplicitAutograd"):
            register(library, name, fn, dispatch_key, **more)
        elif key == "CUDA":
            redirected.add(operator)
            register(library, name, _in_the_mode(fn), "CPU", **{**more, "allow_override": True})
        elif key != "CPU" or operator not in redirected:
            register(library, name, _in_the_mode(fn), key, **more)

    torch.library.Library.impl = impl


def _answering(answer: object) -> Callable[..., object]:
    return lambda *_, **__: answer


class _OnTheCpu(TorchFunctionMode):
    def __torch_function__(self, function: Any, _: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name, watch = getattr(function, "__name__", ""), Watch.current
        if name == "__get__":
            attribute = getattr(function.__self__, "__name__", "")
            return _ATTRIBUTES[attribute] if attribute in _ATTRIBUTES else function(*arguments)
        if name in ("cuda", "pin_memory", "get_device"):
            return 0 if name == "get_device" else arguments[0]
        keywords = {key: _on_the_cpu(value) if key == "device" else value for key, value in (keywords or {}).items()}
        keywords.pop("pin_memory", None)
        if name == "to":
            arguments = tuple(map(_on_the_cpu, arguments))
        if watch and name == "data_ptr":  # The address may go into a table, which a kernel then reads.
            memory_of(arguments[0], "a tensor whose address was taken", watch)
        if watch and watch.preceded_by and (huge := _huge_result(name, function, arguments, keywords)) is not None:
            result = huge
        else:
            result = function(*arguments, **keywords)
        if watch and name in _UNWRITTEN and not result.is_meta:
            _fill(result, watch)
        return result


def _on_the_cpu(device: Any) -> Any:
    return "cpu" if _is_gpu(device) else device


def _is_gpu(device: Any) -> bool:
    return type(device) is int or (isinstance(device, str | torch.device) and str(device).startswith("cuda"))


def _huge_result(name: str, function: Any, arguments: Any, keywords: Any) -> Any:
    """Returns a huge buffer, as memory that costs nothing until it is touched. It refuses any work on one."""
    if name in (*_UNWRITTEN, *_ZEROS):
        like = function(*arguments, **{**keywords, "device": "meta"})
        if like.numel() < _HUGE:
            return None
        return torch.frombuffer(zero_pages(like.nbytes), dtype=like.dtype).view(like.shape)
    is_huge = any(isinstance(each, torch.Tensor) and each.numel() >= _HUGE for each in arguments)
    if not is_huge or _QUICK.fullmatch(name):
        return None
    if name in ("to", "float") and function(arguments[0][:0], *arguments[1:], **keywords).dtype == arguments[0].dtype:
        return arguments[0]
    raise Unchecked(f"its wrapper calls torch's {name} on all of a huge tensor")


def _fill(tensor: Any, watch: Watch) -> None:
    """A buffer that could be an output starts as that does, so that an element which is left unwritten shows."""
    values = as_numpy(tensor)
    assert values is not None
    for operand in (each for each in watch.operands if each.rows.is_output and not each.rows.is_input):
        if (values.size, values.dtype) == (operand.array.size, operand.dtype):
            first = operand.preceded_by * math.prod(operand.array.shape[1:])
            values.flat[first:] = operand.array.flat[first:]
            return
    if values.size < _HUGE or not watch.preceded_by:
        values[...] = np.frombuffer(b"\x01" if values.dtype == bool else b"\xff" * values.itemsize, values.dtype)[0]
