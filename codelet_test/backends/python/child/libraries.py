"""Hands NumPy arrays to a library as its own, with no copy, and takes its results back."""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from codelet_test.backends.python.protocol import Refusal
from codelet_test.numerics.formats import Array


def dtype_named(name: str) -> np.dtype[Any]:
    return np.dtype(getattr(np, name, None) or getattr(import_module("ml_dtypes"), name))


class NumPy:
    def array(self, values: Array) -> Any:
        return values

    def value(self, array: Any) -> Any:
        """Returns the first element, to be passed by value."""
        return array[0] if hasattr(array, "__len__") else array


class Torch(NumPy):
    def __init__(self) -> None:
        self._torch = _imported("torch")

    def array(self, values: Array) -> Any:
        if values.dtype.isbuiltin == 1:
            return self._torch.from_numpy(values)
        if not (dtype := getattr(self._torch, values.dtype.name, None)):
            raise Refusal(f"torch has no type {values.dtype.name}; give another type, or --arrays numpy", "--data-type")
        return self._torch.from_numpy(values.view(f"i{values.itemsize}")).view(dtype)

    def value(self, array: Any) -> Any:
        return array.item() if hasattr(array, "item") else array


class Jax(NumPy):
    def __init__(self) -> None:
        self._jax = _imported("jax")

    def array(self, values: Array) -> Any:
        return self._jax.device_put(values)


LIBRARIES = {"numpy": NumPy, "torch": Torch, "jax": Jax}


def _imported(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise Refusal(f"--arrays {name} needs {name}, which does not import: {error}", "--arrays") from None


def as_numpy(result: Any) -> Array | None:
    """Returns an array of any of the libraries as NumPy's, or None for anything else."""
    if isinstance(result, np.ndarray):
        return result
    if (torch := sys.modules.get("torch")) and isinstance(result, torch.Tensor):
        with torch._C.DisableTorchFunction():
            tensor, dtype = (
                result.detach().resolve_conj().resolve_neg(),
                dtype_named(str(result.dtype)[len("torch.") :]),
            )
            if dtype.isbuiltin == 1:
                return tensor.numpy()
            return tensor.view(getattr(torch, f"int{8 * dtype.itemsize}")).numpy().view(dtype)
    return np.asarray(result) if hasattr(result, "__array__") or isinstance(result, np.generic) else None


def make_ready(is_forked: bool, has_wide_types: bool) -> None:
    """Sets up the libraries that are there for a task."""
    if has_wide_types and (jax := sys.modules.get("jax")):  # It would narrow them to 32 bits without a word.
        jax.config.update("jax_enable_x64", True)
    if is_forked and (torch := sys.modules.get("torch")):  # Any threads that it had started are gone.
        torch.set_num_threads(1)
