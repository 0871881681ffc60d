"""How long to wait for a test. A codelet that hangs at most sizes must not cost the full wait for each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_DEFAULT_SECONDS = 5.0
_SECONDS_AFTER_A_HANG = 0.05
_MOST_HANGS = 20
# A short wait counts CPU time, or a busy machine would make a sound test late. On the clock it is this much longer.
SLOWEST_CLOCK = 10
# It names no time, since that depends on which tests the same process ran before.
TIMEOUT_MESSAGE = "did not finish in time (see --timeout)"


@dataclass
class TimeoutPolicy:
    """The waits of one job. After `_MOST_HANGS` timeouts its remaining tests are not run, and count as unchecked."""

    timeout: float | None
    # Added to the waits above, so that size alone never makes a test late.
    seconds_per_element: float
    # Whether this codelet has ever timed out: its run has failed by then, whatever the other tests do.
    is_known_to_hang: bool = False
    hangs: int = 0

    @property
    def is_exhausted(self) -> bool:
        return self.hangs >= _MOST_HANGS

    def full_seconds(self, elements: Any) -> Any:
        """Returns the wait for a kernel that never hung, for one element count or an array of them."""
        return self.timeout + 0 * elements if self.timeout else _DEFAULT_SECONDS + self.seconds_per_element * elements

    def seconds(self, elements: Any) -> Any:
        full, short = self.full_seconds(elements), _SECONDS_AFTER_A_HANG + self.seconds_per_element * elements
        return np.minimum(full, short) if self.is_known_to_hang else full

    def seconds_on_the_clock(self, elements: Any) -> Any:
        return np.minimum(self.full_seconds(elements), SLOWEST_CLOCK * self.seconds(elements))

    def note_hang(self) -> None:
        self.hangs += 1
        self.is_known_to_hang = True
