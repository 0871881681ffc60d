"""A command that has been checked, and is ready to run."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from codelet_test.model.result import Result
from codelet_test.report.console import Console
from codelet_test.report.tally import Tally
from codelet_test.report.terminal import TextReport

if TYPE_CHECKING:
    from codelet_test.cli.command import Options
    from codelet_test.session.executors import Sharing

Batches = Generator[Sequence[Result], None, None]
Started = tuple[Batches, TextReport]


@dataclass(eq=False)
class Run:
    options: "Options"
    tally: Tally
    # Gives the results, which are computed as they are asked for, and what shows them.
    start: Callable[[Console, "Sharing"], Started]
    # Of the results, in their order, without running anything.
    names: Callable[[], Iterable[str]]
    has_cycles: bool = False
    warnings: Sequence[str] = ()

    def __post_init__(self) -> None:
        options, tally = self.options, self.tally
        tally.command, tally.seed, tally.shard = options.command_name, options.random_seed, options.shard
        tally.ignores_data = getattr(options, "ignore_data", False)  # `accuracy` has no such flag.
        tally.notes += options.repeats.values()


# What runs no test itself is a function that does the rest, and returns the exit code.
Plan = Run | Callable[[], int]
