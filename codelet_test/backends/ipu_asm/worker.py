"""One worker's registers, and what ends it before its exit."""

import math
import random
import struct
from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NoReturn

from codelet_test.backends.ipu_asm.instructions.control import (
    CONTROL_REGISTERS,
    DIVIDED_BY_ZERO,
    INVALID,
    MOST_REPEATS,
    NAN_ON_OVERFLOW,
    OVERFLOW,
    mode_name,
    rounding_of,
    unknown_part,
)
from codelet_test.backends.ipu_asm.instructions.floats import ACCUMULATORS
from codelet_test.backends.ipu_asm.instructions.form import WORD
from codelet_test.backends.ipu_asm.program import Instruction
from codelet_test.errors import UsageError
from codelet_test.model.kernel import Event
from codelet_test.model.limits import WORKERS
from codelet_test.numerics.formats import HALF

# A bit of $FP_CLR.
ZERO_ACCUMULATORS = 8
# The least sizes that overflow, by the view of the registers: as halves and as floats.
OVERFLOWS = {"H": 65520.0, "F": 2.0**128 - 2.0**103}
_FLAG_NAMES = {INVALID: "an invalid operation", DIVIDED_BY_ZERO: "a division by zero", OVERFLOW: "an overflow"}
_NAMES = {number: name for name, number in CONTROL_REGISTERS.items()}

# No word of it is a signalling NaN, as a float or as halves. About one in eight is a quiet NaN.
_source = random.Random(0)
GARBAGE = [_source.getrandbits(32) | 0x02400200 | (0x7F807C00 if _source.random() < 1 / 8 else 0) for _ in range(4096)]
_GARBAGE_BYTES = struct.pack(f"<{len(GARBAGE)}I", *GARBAGE)
# Far from any address, even when one is added.
_MAIN_GARBAGE = [word & ~0x10000000 for word in GARBAGE]


class Trap(Exception):
    """A fault after which the test can't go on, as after an exception on the tile."""

    def __init__(
        self, site: Instruction, kind: str, text: str, place: tuple[str | None, int, int, int] = (None, 0, 0, 0)
    ) -> None:
        """`place` is the operand, row, start and stop of an `Event`."""
        self.event = Event(kind, text, *place, source=str(site.statement))


def unsupported(site: Instruction, cause: str) -> UsageError:
    """Returns the error for code that has reached something that can't be run here, which is no fault of its own."""
    return site.statement.error(cause)


def double_write(site: Instruction) -> Trap | UsageError:
    """Two loads into one aux register trap on the tile. What two writes of a main register do is not documented."""
    name = site.written_twice[0]
    if name.startswith("a"):
        return Trap(site, "crash", f"gave both of its loads the destination ${name} (TEXCPT_INVALID_OP)")
    return unsupported(site, f"two results go to ${name}, which is not modelled; give each its own register")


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
        self.fp_status = self.fp_control = self.rounding = self.repeats = self.slots = 0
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
                if part := unknown_part(value):
                    raise unsupported(site, f"{part} is not modelled, and the value {value:#x} sets it")
                self.fp_control, self.fp_control_site = value, site
                self.rounding = rounding_of(value)
            case "TAS":
                self._set_scale(value)
            case name:
                raise unsupported(site, f"writing the control register {name or number} is not supported")

    def refuse_modes(self, site: Instruction, bits: int) -> NoReturn:
        """Ends the run, since the instruction is not modelled with these bits of $FP_CTL as they are."""
        assert site.form
        assert self.fp_control_site
        mode, place = mode_name(self.fp_control & bits), self.fp_control_site.statement.origin.place
        raise unsupported(site, f"{mode} is not modelled for {site.form.mnemonic}; it was set at {place}")

    def in_half_range(self, value: float) -> float:
        """A half never overflows to infinity: it clips, or becomes a NaN."""
        if not OVERFLOWS["H"] <= abs(value) < math.inf:
            return value
        return math.nan if self.fp_control & NAN_ON_OVERFLOW else math.copysign(HALF.highest, value)

    def note_result(self, site: Instruction, result: float, sources: Sequence[float], is_half: bool) -> None:
        """Raises the flags of one lane whose result is a NaN, or too large."""
        if math.isnan(result):
            if not any(map(math.isnan, sources)):
                self.raise_flag(site, INVALID)
        elif all(map(math.isfinite, sources)):
            self.raise_flag(site, DIVIDED_BY_ZERO if math.isinf(result) and not all(sources) else OVERFLOW)
            if is_half and math.isnan(self.in_half_range(result)):
                self.raise_flag(site, INVALID)

    def raise_flag(self, site: Instruction, flag: int) -> None:
        self.fp_status |= flag
        if self.fp_control & flag:
            raise Trap(site, "fp-exception", f"trapped on {_FLAG_NAMES[flag]}, as its $FP_CTL asks (TEXCPT_FP)")

    def _set_scale(self, bits: int) -> None:
        data = bits.to_bytes(4, "little")
        self._scale_bits, self.half_scales = bits, struct.unpack("<2e", data)
        (self.scale,) = struct.unpack("<f", data)
