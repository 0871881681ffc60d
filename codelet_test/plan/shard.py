"""One machine's part of a run, in a CI matrix."""

import re
from typing import NamedTuple

from codelet_test.model.limits import MAX_TESTS


class Shard(NamedTuple):
    """Work is assigned round-robin, so that the parts are alike. `place` counts from 0."""

    place: int = 0
    shards: int = 1

    def of(self, units: int) -> range:
        """Returns which of so many units are this shard's."""
        return range(self.place, units, self.shards)

    def after(self, units: int) -> "Shard":
        """Returns the same shard, once so many units have been assigned."""
        return Shard((self.place - units) % self.shards, self.shards)

    def __str__(self) -> str:
        return f"{self.place + 1}/{self.shards}"


WHOLE = Shard()


def shard_named(text: str) -> Shard:
    if not (match := re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)):
        raise ValueError("is not K/N, such as 1/4")
    place, shards = map(int, match.groups())
    if not 1 <= shards <= MAX_TESTS:
        raise ValueError(f"has {shards:,} shards; the limit is 1 to {MAX_TESTS:,}")
    if not 1 <= place <= shards:
        raise ValueError(f"is no shard: they run from 1/{shards} to {shards}/{shards}")
    return Shard(place - 1, shards)
