"""Whether a kernel starts threads, and what the race detector (runtime/races.h) can and can't tell of them."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from codelet_test.backends.common.build_inputs import expanded, values_of
from codelet_test.backends.native.build_spec import BuildSpec
from codelet_test.backends.native.target import target_of
from codelet_test.backends.native.toolchains import rust
from codelet_test.backends.native.toolchains.table import RUST, toolchains_of
from codelet_test.model.case import Layout
from codelet_test.model.kernel import Job, Observation

# What a program's `threading` may hold.
STARTS_THREADS = "starts threads"
_USES_LIBOMP = "uses libomp"

_THREAD_STARTERS = re.compile(rb"pthread_create|thrd_create|_M_start_thread|_ZN3tbb")
_BINARY = r"\.(a|o|so[.\d]*)$"
# Libraries that start no threads for a kernel, or whose ways to wait the detector knows.
_UNDERSTOOD = r"m|mvec|c|dl|rt|pthread|stdc\+\+|gomp|atomic|gcc|gcc_s"
# The detector takes four bytes for each that threads can write.
_MOST_OUTPUT_MIB = 96
_MOST_CALLS = 20


def threading_of(objects: Iterable[str], linked: Iterable[str], program: Path) -> list[str]:
    """Returns how a program uses threads, from the names of its symbols.

    The program itself has the sanitizer's, but under -flto only it has OpenMP's.
    """
    libraries = [path for path in linked if re.search(_BINARY, path)]
    own = [path for path in libraries if not re.match(rf"lib({_UNDERSTOOD})[.-]", os.path.basename(path))]
    whole = program.read_bytes()
    if b"__kmpc_fork" in whole:
        return [STARTS_THREADS, _USES_LIBOMP]
    if b"GOMP_parallel" in whole:
        return [STARTS_THREADS]
    if rust.has_standard_library(whole) and rust.starts_threads(program):
        return [STARTS_THREADS]
    for path in (*objects, *own):
        code = Path(path).read_bytes()
        if path.endswith(".a") and rust.has_standard_library(code):
            continue
        if _THREAD_STARTERS.search(code) or b"GOMP_parallel" in code or b"__kmpc_fork" in code:
            return [STARTS_THREADS]
    return []


def obstacle(build_spec: BuildSpec, threading: frozenset[str]) -> str:
    """Returns why the detector can't run, if it can't.

    Waiting that it does not see would make it raise false alarms.
    """
    words = expanded([*build_spec.libraries, *build_spec.flags])
    prebuilt = [os.path.basename(word) for word in words if re.search(_BINARY, word) and os.path.isfile(word)]
    prebuilt += [f"-l{name}" for name in values_of("-l", words) if not re.fullmatch(_UNDERSTOOD, name)]
    if build_spec.tools.runner:
        return "the race detector does not run under --runner"
    if prebuilt:
        return f"the race detector can't see into prebuilt code ({', '.join(prebuilt)}); give its sources"
    if crates := toolchains_of(build_spec.links).get(RUST):
        return f"the race detector can't see into Rust ({', '.join(crates)})"
    if _USES_LIBOMP in threading:
        return "the race detector knows gcc's OpenMP library, and not clang's; give --cc gcc"
    return ""


def unchecked_note(cause: str) -> str:
    start = "the kernel can start threads, and races between them were not looked for"
    return f"{start}: {cause}" if cause else f"{start}; --thorough does that"


def blind_spots(build_spec: BuildSpec) -> list[str]:
    """Returns the note for a kernel that has the detector."""
    unseen = [f"in tests with over {_MOST_OUTPUT_MIB} MiB of output", "in assembly", "in masked or streaming accesses"]
    if target_of(build_spec.tools, build_spec.language).is_clang:
        unseen.append("in vectors of over 16 bytes, of which gcc tells and clang does not")
    return [f"races between threads were looked for, but not {', nor '.join(unseen)}"]


def fits_detector(job: Job) -> bool:
    sizes = sum(job.layout.lengths(output) * output.format.size for output in job.spec.signature.outputs)
    return bool(np.max(sizes) <= _MOST_OUTPUT_MIB * 2**20)


def with_few_calls(job: Job) -> Job:
    # A race needs no luck to be found, so a long run of calls would only cost time.
    return replace(job, layout=Layout([case._replace(calls=min(case.calls, _MOST_CALLS)) for case in job.cases]))


def add_races(seen: Observation, detected: Observation) -> None:
    """Adds the detector's findings to `seen`.

    A sound test that ends early under the detector fails too, since it was not checked.
    """
    for test, events in detected.events.items():
        added = [event for event in events if event.kind == "race" and event.worker is None]
        if not added and test not in seen.events:
            deaths = [event for event in events if event.kind in ("crash", "timeout")]
            added = [replace(event, text=f"{event.text}, when run under the race detector") for event in deaths]
        if added:
            seen.events.setdefault(test, []).extend(added)
