"""The load on each tile: of each step of `tensor`, and of all the batches of other runs together."""

from collections.abc import Sequence

from codelet_test.model.result import Result
from codelet_test.report.html_page.text import packed, visible
from codelet_test.report.tally import Tally
from codelet_test.report.tiles import tile_loads


class Loads:
    # In all the charts together. The one that passes it is still whole.
    MOST_TILES = 500_000

    def __init__(self) -> None:
        self.charts: list[dict[str, str]] = []
        self.left_out = 0
        self._tiles_kept = 0
        # The chart that is being added to: its run and title, and each tile's cycles, memory and tests.
        self._subject: tuple[Tally, str] | None = None
        self._tiles: dict[int, tuple[int, int, int]] = {}

    def add(self, tally: Tally, results: Sequence[Result]) -> None:
        first = results[0]
        title = (
            f"step {first.batch}: {first.case.vertex.operation.name}" if tally.command == "tensor" else "all batches"
        )
        if (tally, title) != self._subject:
            self._pack()
            self._subject = (tally, title)
        for tile, load in tile_loads(results).items():
            cycles, memory, tests = self._tiles.get(tile, (0, 0, 0))
            self._tiles[tile] = (cycles + load.cycles, max(memory, load.memory), tests + load.tests)

    def data(self) -> list[dict[str, str]]:
        self._pack()
        return self.charts

    def _pack(self) -> None:
        if not self._subject:
            return
        (tally, title), tiles = self._subject, self._tiles
        self._subject, self._tiles = None, {}
        if self._tiles_kept >= self.MOST_TILES:
            self.left_out += 1
            return
        self._tiles_kept += len(tiles)
        rows = [(tile, *tiles[tile]) for tile in sorted(tiles)]
        self.charts.append({"label": visible(title), "file": visible(tally.file), "tiles": packed(rows)})
