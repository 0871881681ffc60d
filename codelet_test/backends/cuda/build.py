"""Builds a program of a user's CUDA files: their host code, their PTX as C, and the runtime with its simulated GPU."""

import os
import re
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from codelet_test.backends.common.build_inputs import BuildInputs, existing
from codelet_test.backends.common.compiler import CompileError, call_compiler, identity
from codelet_test.backends.cuda import nvcc
from codelet_test.backends.native import cache
from codelet_test.backends.native.build import RUNTIME as NATIVE_RUNTIME
from codelet_test.backends.native.build import Executable
from codelet_test.backends.native.build_spec import BuildSpec, is_cuda, is_source
from codelet_test.backends.native.c_types import readelf
from codelet_test.backends.native.link import link
from codelet_test.errors import UsageError

RUNTIME = Path(__file__).with_name("runtime")
_C_FLAGS = ("-O2", "-w", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-U_FORTIFY_SOURCE", f"-I{RUNTIME}")
_MOST_ERROR_LINES = 12


class CudaProgram(NamedTuple):
    executable: Executable
    # The user's files, in the order of the numbers by which events name them.
    sources: Sequence[str]


def build(build_spec: BuildSpec) -> CudaProgram:
    own_files = sorted(
        path
        for folder in (RUNTIME.parent, NATIVE_RUNTIME)
        for path in folder.rglob("*.[chp]*")
        if path.suffix != ".pyc"
    )
    versions = [path.stat().st_mtime_ns for path in own_files]
    key = cache.key_of(build_spec, os.getcwd(), nvcc.identity(), identity(build_spec.tools, "c"), versions)
    if not (found := cache.find(key)):
        with tempfile.TemporaryDirectory(dir=cache.folder()) as scratch:
            try:
                found = _Build(build_spec, Path(scratch)).kept_as(key)
            except CompileError as error:
                raise explained(build_spec.source, str(error).replace(f"{scratch}/", "")) from None
    executable = Executable(found.path, (*found.notes, *cache.notes()), tuple(sorted(found.inputs.files)), None)
    return CudaProgram(executable, found.threading)


class _Build:
    def __init__(self, build_spec: BuildSpec, scratch: Path) -> None:
        self._spec, self._scratch = build_spec, scratch
        self._flags = nvcc.flags_for(build_spec.flags, build_spec.tools.cxx)
        self._sources: dict[str, int] = {}

    def kept_as(self, key: str) -> cache.CacheEntry:
        started, spec = time.time_ns(), self._spec
        linked = [path for path in spec.links if is_cuda(path) or is_source(path)]
        with ThreadPoolExecutor() as pool:
            runtime = pool.submit(self._runtime_object)
            others = pool.map(self._compiled_source, linked, range(1, 1 + len(linked)))
            compiled = [self._compiled_shim(), *others]
            objects = [runtime.result()]
        inputs = BuildInputs()
        for number, each in enumerate(compiled):
            objects += [str(self._scratch / f"{number}.o"), self._module_object(each.ptx, number)]
            inputs |= each.inputs
        # CUDA's own libraries need a GPU. A call into one is refused if it is ever made.
        libraries = tuple(word for word in spec.links if word not in linked and not re.match(r"-l(cu|nv|nccl)", word))
        inputs |= self._link(replace(spec, links=libraries), objects)
        return cache.keep(key, self._scratch / "program", inputs, (), started, list(self._sources))

    def _compiled_shim(self) -> nvcc.Compiled:
        shim, path = self._spec.shim, self._scratch / "shim.cu"

        def attempt(applied: frozenset[str]) -> nvcc.Compiled:
            path.write_text(shim.text(applied), encoding="utf-8", errors="surrogateescape")
            return nvcc.compile_cuda(str(path), self._scratch / "0.o", self._flags, "ct_register_0")

        try:
            return attempt(frozenset())
        except CompileError as error:
            retries = frozenset(each.name for each in shim.retries if re.search(each.pattern, str(error)))
            if not retries:
                raise
            try:
                return attempt(retries)
            except CompileError:
                raise error from None

    def _compiled_source(self, path: str, number: int) -> nvcc.Compiled:
        flags = [*self._flags, f"-Dmain=ct_users_main{number}"]
        return nvcc.compile_cuda(os.path.abspath(path), self._scratch / f"{number}.o", flags, f"ct_register_{number}")

    def _number_of(self, path: str) -> int:
        is_users = nvcc.is_users(path) and not path.startswith(str(self._scratch))
        return self._sources.setdefault(path, len(self._sources) + 1) if is_users else 0

    def _module_object(self, ptx: str, number: int) -> str:
        from codelet_test.backends.cuda.ptx.module import module_source  # A run that finds its program is spared these.

        return self._object_of(module_source(ptx, f"ct_register_{number}", self._number_of), f"module{number}")

    def _object_of(self, text: str, name: str) -> str:
        source, target = self._scratch / f"{name}.c", self._scratch / f"{name}.o"
        source.write_text(text, encoding="ascii")
        call_compiler(self._spec.tools, "c", [*_C_FLAGS, "-c", str(source), "-o", str(target)])
        return str(target)

    def _runtime_object(self) -> str:
        tools = self._spec.tools
        key = cache.key_of("GPU runtime", str(RUNTIME), nvcc.identity(), identity(tools, "c"))
        if found := cache.find(key):
            return found.path
        target = self._scratch / "runtime.o"
        folders = [f"-I{each}" for each in (NATIVE_RUNTIME, *nvcc.include_folders())]
        call_compiler(tools, "c", [*_C_FLAGS, *folders, "-c", str(RUNTIME / "device.c"), "-o", str(target)])
        return cache.keep(key, target, existing(map(str, (*RUNTIME.iterdir(), *NATIVE_RUNTIME.iterdir())))).path

    def _link(self, spec: BuildSpec, objects: list[str]) -> BuildInputs:
        """What nothing defines gets a stand-in that refuses it by name, since a test may never reach it."""
        flags = ["-Wl,--no-demangle", "-pthread", *(each for each in spec.flags if each == "-fopenmp")]
        program = self._scratch / "program"
        try:
            return link(spec, "c++", objects, flags, program).inputs
        except CompileError as error:
            if not (missing := sorted(set(re.findall(r"undefined (?:reference to [`']|symbol: )(\w+)", str(error))))):
                raise
        called = set(re.findall(r"R_\w*(?:PLT|CALL|JUMP)\w* +\w+ +(\w+)", readelf("--relocs", "--wide", *objects)))
        lines = ['#include "gpu.h"', *(_refusing(symbol, symbol in called) for symbol in missing)]
        stubs = self._object_of("\n".join(lines), "missing")
        return link(spec, "c++", [*objects, stubs], flags, program).inputs


def _refusing(symbol: str, is_function: bool) -> str:
    """Returns the C for a symbol. Of a mangled one, it tells the names and not the types."""
    names, rest = [], re.sub(r"^_Z[NKL]*", "", symbol)
    while length := re.match(r"\d+", rest):
        names.append(rest[length.end() :][: int(length[0])])
        rest = rest[length.end() + int(length[0]) :] if symbol.startswith("_ZN") else ""
    name = "::".join(names) or symbol
    if is_function:
        return f'void {symbol}(void) {{ gpu_refuse(0, "the function {name}"); }}'
    return (
        f"__attribute__((aligned(MISSING_BYTES))) char {symbol}[MISSING_BYTES]; __attribute__((constructor)) "
        f'static void ct_hide_{symbol}(void) {{ gpu_lacks_variable({symbol}, "{name}"); }}'
    )


def explained(source: str | None, errors: str) -> UsageError:
    lines = [line for line in errors.splitlines() if line.strip() and "detected in the compilation" not in line]
    first = next((line for line in lines if "error" in line), "")
    flag = next((each for each in ("--call", "--setup") if first.startswith(each)), None)
    shown = [*lines[:_MOST_ERROR_LINES], *(["..."] if lines[_MOST_ERROR_LINES:] else [])]
    if header := re.search(r"fatal error: (\S+): No such file", errors):
        is_nvidias = re.match(r"cu(blas|rand|dnn|sparse|fft)|nv|nccl", header[1])
        shown.append(f"{header[1]} is part of one of NVIDIA's libraries; install that, and " if is_nvidias else "")
        shown[-1] += "name its folder with --cflags=-IFOLDER"
    return UsageError("\n  ".join([f"{flag or source or 'the kernel'} does not compile with nvcc:", *shown]), flag)
