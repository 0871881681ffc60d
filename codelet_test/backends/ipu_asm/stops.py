"""What ends a worker before its exit."""

from codelet_test.backends.ipu_asm.program import Instruction
from codelet_test.errors import UsageError
from codelet_test.model.kernel import Event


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
