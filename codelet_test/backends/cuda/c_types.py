"""Asks nvcc how the structs of a CUDA file are laid out."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from codelet_test.backends.common.build_inputs import BuildInputs
from codelet_test.backends.cuda import nvcc
from codelet_test.backends.native import cache
from codelet_test.backends.native.c_types import held_formats, holder_lines, undescribed
from codelet_test.backends.native.shim import include_lines
from codelet_test.numerics.formats import Format

_OWN_HEADERS = ("stdint.h", "cuda_fp16.h", "cuda_bf16.h")


def formats_in(types: Sequence[str], source: str | None, headers: Sequence[str], flags: Sequence[str]) -> list[Format]:
    """Raises `CompileError` for a type that the files don't define."""
    includes = [*include_lines(headers, source), *(f"#include <{name}>" for name in _OWN_HEADERS)]
    text = "\n".join([*includes, *holder_lines(types), ""])

    def compile_to(target: Path) -> BuildInputs:
        path = target.with_name("types.cu")
        path.write_text(text, "utf-8", "surrogateescape")
        return nvcc.compile_cuda(str(path), target, [*flags, "-Xcompiler", "-g2"], "unused").inputs

    compiled = cache.file_for(cache.key_of(text, flags, os.getcwd(), nvcc.identity()), compile_to, time.time_ns())
    if not (formats := held_formats(types, compiled)):
        raise undescribed(types)
    return formats
