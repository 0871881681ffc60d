"""How tests are run and judged, as opposed to which tests there are."""

from typing import Literal

from codelet_test.errors import UsageError, unknown_name
from codelet_test.frozen import frozen
from codelet_test.model.limits import TILE_BYTES


@frozen
class DeviceType:
    name: str
    cycles: Literal["counted", "estimated"] | None
    memory: int | None = None


ESTIMATED = DeviceType("estimated", "estimated")
NATIVE = DeviceType("this machine", None)
DEVICE_TYPES = (
    *(DeviceType(name, "counted", TILE_BYTES) for name in ("Sim2", "Sim", "Sim21")),
    *(DeviceType(name, "estimated") for name in ("IpuModel2", "IpuModel", "IpuModel21")),
    DeviceType("Cpu", None),
)


def device_named(word: str, choices: tuple[DeviceType, ...] = DEVICE_TYPES) -> DeviceType:
    for device in choices:
        if device.name.lower() == word.lower():
            return device
    if word.lower() == "hw":
        raise UsageError("the device Hw needs an IPU and Graphcore's SDK, which are never used; use Sim2", word)
    raise unknown_name("device", word, [device.name for device in choices])


@frozen(kw_only=True)
class Settings:
    device: DeviceType = DEVICE_TYPES[0]
    compare_with: DeviceType | None = None
    cycle_threshold: float = 10
    # Whether the sizes are those of the default sweep, and not the user's.
    is_sweep: bool = False
    seed: int = 1
    batch_size: int = 400
    tiles: int = 4
    check_values: bool = True
    trap_padding: bool = True
    strict: bool = False
    thorough: bool = False
    # Whether the kernel runs under --runner, and so many times more slowly.
    is_emulated: bool = False
    keep_buffers: bool = False
    # If not, a mismatch is a fault with no values in its message, which is much quicker where many tests fail.
    words_mismatches: bool = True
    measures_time: bool = False
    # Whether a kernel and its reference call take turns several times, as they must if their ratio is to be relied on.
    times_in_rounds: bool = False
    profiles: bool = False
    traces: bool = False
    coverage: bool = False
    timeout: float | None = None
    # The flags behind those of the above that can change a test's verdict, for the command that repeats it.
    flags: tuple[str, ...] = ()
    # As `Request.callables`: with them, a test is repeated from Python.
    callables: tuple[str, ...] = ()
