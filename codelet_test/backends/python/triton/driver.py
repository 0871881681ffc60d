"""What Triton is told of the GPU: an Ada card, which has FP8 and nothing that sends a kernel down a rare path."""

from types import SimpleNamespace
from typing import Any

from triton.backends.compiler import GPUTarget

CAPABILITY, CUDA_VERSION = (8, 9), "12.8"
# With so few multiprocessors, a persistent kernel's programs loop at sizes that can be afforded.
PROPERTIES = {"multiprocessor_count": 2, "warpSize": 32, "max_num_regs": 65536, "max_shared_mem": 101376}


def stand_in_driver(torch_device: object) -> Any:
    return SimpleNamespace(
        utils=SimpleNamespace(get_device_properties=lambda _: dict(PROPERTIES)),
        get_current_target=lambda: GPUTarget("cuda", 10 * CAPABILITY[0] + CAPABILITY[1], PROPERTIES["warpSize"]),
        get_active_torch_device=lambda: torch_device,
        get_device_capability=lambda _=None: CAPABILITY,
        get_current_device=lambda: 0,
        set_current_device=lambda _: None,
        get_current_stream=lambda _=None: 0,
        get_benchmarker=lambda: None,
    )
