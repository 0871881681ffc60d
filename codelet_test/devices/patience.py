"""How long to wait for a test. A codelet that hangs at most sizes must not cost the full wait for each."""

from dataclasses import dataclass

from codelet_test.plan.case import Case

_DEFAULT_SECONDS = 5.0
_SECONDS_AFTER_A_HANG = 0.1
# On top of either, so that size alone never makes a test late.
_SECONDS_PER_ELEMENT = 20e-6
_MOST_HANGS = 4


@dataclass
class Patience:
    """For one job. After `_MOST_HANGS` timeouts its remaining tests are not run, and count as unchecked."""

    timeout: float | None
    # Whether this codelet has ever timed out: its run has failed by then, whatever the other tests do.
    is_known_to_hang: bool = False
    hangs: int = 0

    @property
    def is_exhausted(self) -> bool:
        return self.hangs >= _MOST_HANGS

    def seconds(self, case: Case) -> float:
        by_size = _SECONDS_PER_ELEMENT * case.elements
        full = self.timeout or _DEFAULT_SECONDS + by_size
        return min(full, _SECONDS_AFTER_A_HANG + by_size) if self.is_known_to_hang else full

    def note_hang(self) -> None:
        self.hangs += 1
        self.is_known_to_hang = True
