"""Makes tensor descriptors and block pointers come down to ordinary pointers and masks, alike in every version."""

from collections.abc import Callable
from typing import Any

import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import TensorHandle

from codelet_test.backends.python.triton.marks import REGION

_ALIGNMENT = 16


def patch_tiles() -> None:
    interpreter.TensorDescHandle.validate = _validate
    for name in ("TensorDescHandle", "BlockPointerHandle"):
        if kind := getattr(interpreter, name, None):
            kind.materialize_pointers = _keeping_the_region(kind.materialize_pointers)


def _validate(descriptor: Any) -> None:
    """Triton 3.4's own takes the strides for bytes."""
    *outer, innermost = (stride.data.item() for stride in descriptor.strides)
    width = descriptor.base.get_element_ty().primitive_bitwidth // 8
    if innermost != 1:
        raise ValueError("a tensor descriptor's last stride must be 1")
    if descriptor.base.data.item() % _ALIGNMENT or any(stride * width % _ALIGNMENT for stride in outer):
        raise ValueError(f"a tensor descriptor's address and strides must be multiples of {_ALIGNMENT} bytes")


def _keeping_the_region(materialize: Callable[..., tuple[Any, Any]]) -> Callable[..., tuple[Any, Any]]:
    def pointers_and_mask(tile: Any, *arguments: Any) -> tuple[Any, Any]:
        pointers, mask = materialize(tile, *arguments)
        pointers.attr[REGION] = tile.base.attr.get(REGION)
        return pointers, mask if isinstance(mask, TensorHandle) else TensorHandle(mask, tl.int1)

    return pointers_and_mask
