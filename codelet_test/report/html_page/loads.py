"""The load on each tile: of each step of `tensor`, and of all the batches of other runs together."""

from collections.abc import Sequence

from codelet_test.model.result import Result
from codelet_test.report.html_page.text import packed, visible
from codelet_test.report.summary import RunSummary
from codelet_test.report.tiles import tile_loads


class Loads:
    # In all the charts together. The one that passes it is still whole.
    MOST_TILES = 500_000

    def __init__(self) -> None:
        self.charts: list[dict[str, str]] = []
        self.left_out = 0
        self._tiles_kept = 0
        # The chart that is being added to: its run and title, and each tile's cycles, memory and tests.
        self._chart: tuple[RunSummary, str] | None = None
        self._tiles: dict[int, tuple[int, int, int]] = {}

    def add(self, run: RunSummary, results: Sequence[Result]) -> None:
        first = results[0]
        title = f"step {first.batch}: {first.subject.spec.operation.name}" if first.detail else "all batches"
        if (run, title) != self._chart:
            self._pack()
            self._chart = (run, title)
        for tile, load in tile_loads(results).items():
            cycles, memory, tests = self._tiles.get(tile, (0, 0, 0))
            self._tiles[tile] = (cycles + load.cycles, max(memory, load.memory), tests + load.tests)

    def data(self) -> list[dict[str, str]]:
        self._pack()
        return self.charts

    def _pack(self) -> None:
        if not self._chart:
            return
        (run, title), tiles = self._chart, self._tiles
        self._chart, self._tiles = None, {}
        if self._tiles_kept >= self.MOST_TILES:
            self.left_out += 1
            return
        self._tiles_kept += len(tiles)
        rows = [(tile, *tiles[tile]) for tile in sorted(tiles)]
        self.charts.append({"label": visible(title), "file": visible(run.file), "tiles": packed(rows)})
