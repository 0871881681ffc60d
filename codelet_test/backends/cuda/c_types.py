"""Asks nvcc how the structs of a CUDA file are laid out."""

import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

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
    key = cache.key_of(text, flags, os.getcwd(), nvcc.identity())
    if not (found := cache.find(key)):
        with tempfile.TemporaryDirectory(dir=cache.folder()) as scratch:
            path, made, started = Path(scratch, "types.cu"), Path(scratch, "types.o"), time.time_ns()
            path.write_text(text, "utf-8", "surrogateescape")
            compiled = nvcc.compile_cuda(str(path), made, [*flags, "-Xcompiler", "-g2"], "unused")
            found = cache.keep(key, made, compiled.inputs, (), started)
    if not (formats := held_formats(types, found.path)):
        raise undescribed(types)
    return formats
