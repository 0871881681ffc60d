"""What every data source gives: the inputs of tests, which depend only on the seed and on each test itself."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from codelet_test.model.case import Arrays, Case, Layout
from codelet_test.model.fault import Grade
from codelet_test.model.kernel import Traits
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array


class Landmarks(NamedTuple):
    """The positions of telling values, in data that is one long row of which each test takes a part."""

    edges: range
    moderate_start: int
    # From position 0, this many elements hold values of every kind.
    length: int
    # Returns each input's values from `moderate_start` on.
    moderate: Callable[[], Arrays]


class DataKind(NamedTuple):
    """What is special about all of a test's data, as in "rows with a NaN"."""

    text: str
    # The field of `Contract` or `Tolerance` that rules it out, if one does.
    flag: str = ""
    # It is false for a mixture, whose name points to no cause.
    is_telling: bool = True


class DataSource(Protocol):
    """It alone knows what a test's `data_start` means. Its arrays are for the inputs of `Spec.values`."""

    def draw(self, spec: Spec, layout: Layout, seed: int) -> Arrays:
        """Returns the inputs of a group of tests."""

    def typical(self, spec: Spec, layout: Layout, seed: int, evaluate: Callable[[Arrays], Array] | None) -> Arrays:
        """Returns ordinary inputs, as for timing. `evaluate` gives the results for equally long arrays of inputs."""

    def special_cases(
        self, spec: Spec, traits: Traits, settings: Settings, case_for_size: Callable[[int], Case]
    ) -> Iterator[list[Case]]:
        """Yields the default sweep's tests of edge values and uniform rows, in series that are each thinned if long.

        `case_for_size` makes the legal test that is nearest to a length.
        """

    def sweep_rounds(self, spec: Spec, traits: Traits, case: Case, is_first_placement: bool) -> Sequence[Case]:
        """Returns the tests that the default sweep runs for this size and placement."""

    def retries(self, spec: Spec, traits: Traits, case: Case) -> Iterable[Case]:
        """Returns the same test on other data, or `()` if one run shows enough. The first that fails stands for it."""

    def grade(self, spec: Spec, case: Case) -> Grade | None:
        """Returns how bad a gross error is in this test, or None if each value's own inputs say it."""

    def start_of(self, spec: Spec, case: Case, seed: int) -> int:
        """Returns the position of a test's first element in the data."""

    def moved(self, spec: Spec, case: Case, seed: int, failed: Case, position: int | None, at_end: bool) -> Case:
        """Returns `case` with data like that of `failed`, whose value at `position` is at its start or at its end."""

    def landmarks(self, spec: Spec, seed: int) -> Landmarks | None:
        """Returns None if no one value can be carried from one test to another."""

    def kind_of(self, spec: Spec, case: Case) -> DataKind | None:
        """Returns None if the test's data is ordinary, or has values of every kind."""

    def on_every_kind(self, spec: Spec, cases: Sequence[Case]) -> Iterable[Case]:
        """Returns these tests on each kind of data that `kind_of` tells apart, the ordinary one too."""
