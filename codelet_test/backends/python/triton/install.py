"""Takes Triton over in this process, whether or not TRITON_INTERPRET was set when it was imported."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import triton

from codelet_test.backends.python.child.frames import in_words
from codelet_test.backends.python.protocol import Refusal, Task

if TYPE_CHECKING:
    from codelet_test.backends.python.triton.watch import Watch

TESTED_VERSIONS = "3.4, 3.7 and 3.9"
_PLAIN_TASK = Task("", "", "", "", True, None, {}, (), {}, [0], [1], "watch", False, False, False, 1, 0, frozenset())


@cache
def install() -> None:
    try:
        flaw = _take_over()
    except Exception as error:
        flaw = in_words(error)
    if flaw:
        cause = f"Triton {triton.__version__} can't be checked, since its interpreter is not as expected ({flaw})"
        raise Refusal(f"{cause}; the versions tested are {TESTED_VERSIONS}")


def watch_for(task: Task, beat: Callable[[], None]) -> "Watch":
    install()
    return _start_watching(task, beat)


def survey(reached: Sequence[Any]) -> tuple[list[str], list[str]]:
    """Returns the autotune configurations of the kernels among these, in words, and notes on them."""
    install()
    tuners = [each for each in reached if isinstance(each, triton.runtime.Autotuner)]
    configs: list[Any] = max((each.configs for each in tuners), key=len, default=[])
    words = [" ".join(f"{name}={value}" for name, value in each.kwargs.items()) for each in configs]
    names = {name for each in reached if inspect.isfunction(each) for name in each.__code__.co_names}
    notes = ["tl.dot keeps all bits of float32 operands, which a GPU by default cuts to TF32"] if "dot" in names else []
    return [f"config:{number} ({text})" if text else f"config:{number}" for number, text in enumerate(words)], notes


def _start_watching(task: Task, beat: Callable[[], None]) -> "Watch":
    from triton.runtime.interpreter import interpreter_builder

    from codelet_test.backends.python.triton.watch import Watch

    Watch.current = interpreter_builder.watch = watch = Watch(task, beat)
    interpreter_builder.saturates = task.saturates
    return watch


def _take_over() -> str:
    """The imports are here since they fail for a Triton that is too different. Returns what the self-check finds."""
    import triton.testing
    from triton.runtime import interpreter

    from codelet_test.backends.python.triton import launch, self_check
    from codelet_test.backends.python.triton.arithmetic import numpy_type
    from codelet_test.backends.python.triton.builder import WatchedBuilder
    from codelet_test.backends.python.triton.driver import stand_in_driver
    from codelet_test.backends.python.triton.language import patch_language
    from codelet_test.backends.python.triton.tiles import patch_tiles

    # It builds a table at each call, and each operation calls it.
    interpreter._get_np_dtype = numpy_type
    builder = interpreter.interpreter_builder
    precisions = (*builder.options.allowed_dot_input_precisions, "bf16x3", "bf16x6")
    builder.options = replace(builder.options, sanitize_overflow=False, allowed_dot_input_precisions=precisions)
    builder.__class__ = WatchedBuilder
    patch_language()
    patch_tiles()
    for kind in (triton.runtime.JITFunction, interpreter.InterpretedFunction):
        launch.take_over(kind)
    triton.runtime.Autotuner.run = launch.launch_tuned
    triton.testing.Mark.run = lambda *_, **__: None  # A script's own benchmark.
    if cublas := getattr(getattr(triton._C.libtriton, "nvidia", None), "cublas", None):
        cublas.CublasLt = lambda *_: None  # And what that compares with.
    device = None
    if find_spec("torch"):
        from codelet_test.backends.python.triton import gpu

        device = gpu.DEVICE
        gpu.pretend()
    triton.runtime.driver.set_active(stand_in_driver(device))
    watch = _start_watching(_PLAIN_TASK, lambda: None)
    try:
        return self_check.flaw(watch)
    finally:
        type(watch).current = None
