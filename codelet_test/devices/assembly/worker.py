"""One worker's registers."""

import math
import random
import struct
from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from codelet_test.devices.assembly.instructions.accumulators import ACCUMULATORS
from codelet_test.devices.assembly.instructions.control import CONTROL_REGISTERS, MOST_REPEATS
from codelet_test.devices.assembly.instructions.form import WORD
from codelet_test.devices.assembly.program import Instruction
from codelet_test.devices.assembly.stops import Trap, unsupported
from codelet_test.plan.limits import WORKERS

# The bits of $FP_STS, $FP_CLR and $FP_CTL.
INVALID, DIVIDED_BY_ZERO, OVERFLOW, ZERO_ACCUMULATORS = 1, 2, 4, 8
ROUNDING_BITS = 0xF0000
_FLAG_NAMES = {INVALID: "an invalid operation", DIVIDED_BY_ZERO: "a division by zero", OVERFLOW: "an overflow"}
_NAMES = {number: name for name, number in CONTROL_REGISTERS.items()}

# No word of it is a signalling NaN, as a float or as halves. About one in eight is a quiet NaN.
_source = random.Random(0)
GARBAGE = [_source.getrandbits(32) | 0x02400200 | 0x7F807C00 * (_source.random() < 1 / 8) for _ in range(4096)]
_GARBAGE_BYTES = struct.pack(f"<{len(GARBAGE)}I", *GARBAGE)
# Far from any address, even when one is added.
_MAIN_GARBAGE = [word & ~0x10000000 for word in GARBAGE]


class Worker:
    def __init__(self, id: int) -> None:
        self.id = id
        self.main = [0] * 16
        self.aux = bytearray(64)
        self._accumulators = array("f", [0] * ACCUMULATORS)
        view = memoryview(self.aux)
        self.words, self.halves = view.cast("I"), view.cast("H")
        # As `blocks.py` names them.
        self.views = (self.main, self.words, view.cast("Q"), self.halves, view.cast("f"), self._accumulators)

    def start(self, vertex_base: int, worker_base: int, variety: int) -> None:
        """`variety` picks the garbage in the registers."""
        at = (variety * WORKERS + self.id) * 29 % (len(GARBAGE) - 29)
        self.main[:] = [*_MAIN_GARBAGE[at : at + 12], worker_base, vertex_base, 0, 0]
        self.aux[:32] = _GARBAGE_BYTES[4 * at + 48 : 4 * at + 80]
        self._accumulators[:] = array("f", _GARBAGE_BYTES[4 * at + 80 : 4 * at + 112])
        self._set_scale(GARBAGE[at + 28])
        self.fp_status = self.fp_control = self.repeats = self.slots = 0
        self.fp_control_site: Instruction | None = None
        # How often it ran each block; and the 32-bit words that it wrote, and that it read where another may write.
        self.runs: dict[Any, int] = defaultdict(int)
        self.stored: set[int] = set()
        self.loaded: dict[int, Instruction] = {}

    def repeat(self, site: Instruction, count: int) -> None:
        if count > MOST_REPEATS:
            shown = f"{count:,}" if count < 2**31 else f"{count:#x} (that is {count - 2**32})"
            text = f"gave rpt the count {shown}, past the limit of {MOST_REPEATS:,} (TEXCPT_INVALID_OP)"
            raise Trap(site, "crash", text)
        self.repeats = count

    def get(self, site: Instruction, number: int) -> int:
        match _NAMES.get(number):
            case "WSR":
                return self.id
            case "WORKER_BASE":
                return self.main[12]
            case "VERTEX_BASE":
                return self.main[13]
            case "COUNT_L":
                return self.slots * WORKERS & WORD
            case "COUNT_U" | "FP_CLR":
                return 0
            case "FP_STS":
                return self.fp_status
            case "FP_CTL":
                return self.fp_control
            case "TAS":
                return self._scale_bits
        raise unsupported(site, f"reading the control register {_NAMES.get(number, number)} is not supported")

    def put(self, site: Instruction, number: int, value: int) -> None:
        match _NAMES.get(number):
            case "FP_CLR":
                self.fp_status &= ~value
                if value & ZERO_ACCUMULATORS:
                    self._accumulators[:] = array("f", [0] * ACCUMULATORS)
            case "FP_CTL":
                self.fp_control, self.fp_control_site = value, site
            case "TAS":
                self._set_scale(value)
            case name:
                raise unsupported(site, f"writing the control register {name or number} is not supported")

    def note_result(self, site: Instruction, result: float, sources: Sequence[float]) -> None:
        """Of one lane whose result is a NaN, or rounds to infinity."""
        if math.isnan(result):
            if not any(map(math.isnan, sources)):
                self.raise_flag(site, INVALID)
        elif all(map(math.isfinite, sources)):
            self.raise_flag(site, DIVIDED_BY_ZERO if math.isinf(result) and not all(sources) else OVERFLOW)

    def raise_flag(self, site: Instruction, flag: int) -> None:
        self.fp_status |= flag
        if self.fp_control & flag:
            raise Trap(site, "fp-exception", f"trapped on {_FLAG_NAMES[flag]}, as its $FP_CTL asks (TEXCPT_FP)")

    def _set_scale(self, bits: int) -> None:
        data = bits.to_bytes(4, "little")
        self._scale_bits, self.half_scales = bits, struct.unpack("<2e", data)
        (self.scale,) = struct.unpack("<f", data)
