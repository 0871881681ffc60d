"""What the harness and the processes that hold the user's Python send each other."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from codelet_test.model.kernel import Event, Mode, Timing

# The shared memory starts with these three numbers: the runner's process, its test or IDLE, and its signs of life.
PROCESS, CURRENT, BEATS = range(3)
HEADER_BYTES = 64
IDLE = -1
# With these a call may stand still for seconds, while it compiles.
COMPILING_LIBRARIES = ("numba", "llvmlite", "jax", "torch._dynamo", "torch._inductor")


class Program(NamedTuple):
    """What gives a call its names: modules, then files, and the callables of `codelet_test.check`."""

    files: tuple[str, ...]
    imports: tuple[str, ...]
    functions: tuple[tuple[str, Callable[..., Any]], ...] = ()


class Inquiry(NamedTuple):
    """Asks for the `Facts` about some code, whose names other than `own` must be the program's."""

    code: str
    own: frozenset[str]


class Facts(NamedTuple):
    # Those of torch, triton, jax and numba that the program has brought in.
    libraries: frozenset[str]
    # Whether the code reaches a loop that Python itself runs.
    has_loops: bool
    # Whether one of `COMPILING_LIBRARIES` is there. A new runner would then have to compile all again.
    compiles: bool
    # The autotune configurations of the Triton kernels that it reaches, in words.
    configs: Sequence[str]
    files: Sequence[str]
    notes: Sequence[str]


class Rows(NamedTuple):
    """One operand in each test of a job."""

    name: str
    # The type's name in NumPy or ml_dtypes, and the bytes of one item.
    type_name: str
    size: int
    is_input: bool
    is_output: bool
    is_by_value: bool
    # The names of its dimensions. A single value has none.
    axes: tuple[str, ...]
    # In the shared memory: where each test's bytes start, and then where the last one's end.
    starts: Sequence[int]
    # How far past an aligned address each is to start.
    offsets: Sequence[int]
    shapes: Sequence[tuple[int, ...]]
    # In items, unless they are those of C order.
    steps: Sequence[tuple[int, ...]] | None = None
    # Unless it is 0: where the shared memory says of each item, test after test, whether it is a gap.
    gaps_at: int = 0
    # Under --alias, as `Operand.same_as` and `Operand.lead`.
    same_as: str | None = None
    lead: int = 0
    # Whether `Task.preceded_by` lengthens its first axis.
    can_be_preceded: bool = False


class Task(NamedTuple):
    """A job, from the test `first` on. The runner answers with `Findings`, and at last with the next test's number."""

    call: str
    setup: str
    # The flag that gave the call.
    flag: str
    library: str
    uses_triton: bool
    # Which autotune configuration is launched; None if none is known of.
    config: int | None
    constants: Mapping[str, int | float]
    operands: Sequence[Rows]
    # By name, each size in each test. The first is the one that `preceded_by` adds to.
    sizes: Mapping[str, Sequence[int]]
    preceded_by: Sequence[int]
    calls: Sequence[int]
    mode: Mode
    is_strict: bool
    is_sweep: bool
    saturates: bool
    boundary: int
    allowed_overread: int
    skip: frozenset[int]
    seconds: Sequence[float] = ()
    first: int = 0


class Findings(NamedTuple):
    """What is to be said of one test. Most have none."""

    test: int
    events: Sequence[Event] = ()
    is_finished: bool = True
    skip_reason: str = ""
    timing: Timing | None = None
    # As `Observation.changes`; and then what each output held after the first call.
    change: str = ""
    first_results: Sequence[bytes] = ()

    @property
    def has_hung(self) -> bool:
        return any(event.kind == "timeout" for event in self.events)


class Death(NamedTuple):
    """The runner has ended, with this exit code or minus this signal. Another has taken its place."""

    ending: int


class Refusal(BaseException):
    """The call can't be tested, which is no fault of the kernel. No `except Exception` of the user's catches it."""


class LaunchOnImport(BaseException):
    """A file launches a kernel as it is imported, as a script does that tests or times its own kernel."""


class Unchecked(BaseException):
    """This one test can't be run, for the reason given."""
