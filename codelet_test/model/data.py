"""What every data source gives: the inputs of tests, which depend only on the seed and on each test itself."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from codelet_test.model.case import Arrays, Case, Layout
from codelet_test.model.fault import Grade
from codelet_test.model.kernel import Traits
from codelet_test.model.settings import Settings
from codelet_test.model.spec import Spec
from codelet_test.numerics.formats import Array


class DataSource(Protocol):
    """It alone knows what a test's `data_start` means. Its arrays are for the inputs of `Spec.values`."""

    def draw(self, spec: Spec, layout: Layout, seed: int) -> Arrays:
        """Returns the inputs of a group of tests."""

    def typical(self, spec: Spec, layout: Layout, seed: int, evaluate: Callable[[Arrays], Array] | None) -> Arrays:
        """Returns ordinary inputs, as for timing. `evaluate` gives the results for equally long arrays of inputs."""

    def special_cases(
        self, spec: Spec, traits: Traits, settings: Settings, sized: Callable[[int], Case]
    ) -> Iterator[list[Case]]:
        """Yields the default sweep's tests of edge values and uniform rows, in series that are each thinned if long.

        `sized` makes the legal test that is nearest to a length.
        """

    def sweep_rounds(self, spec: Spec, traits: Traits, case: Case, is_first_placement: bool) -> Sequence[Case]:
        """Returns the tests that the default sweep runs for this size and placement."""

    def retries(self, spec: Spec, traits: Traits, case: Case) -> Iterable[Case]:
        """Returns the same test on other data, or `()` if one run shows enough. The first that fails stands for it."""

    def grade(self, spec: Spec, case: Case) -> Grade | None:
        """Returns how bad a gross error is in this test, or None if each value's own inputs say it."""
