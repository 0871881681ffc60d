"""Shares a library's functions among shards."""

from collections.abc import Iterator, Mapping, Sequence

from codelet_test.model.scanned import Function
from codelet_test.plan.shard import Shard
from codelet_test.scan.twins import Pairing

_MOST_IN_A_FAMILY = 16


def share_of(
    shard: Shard, functions: Sequence[Function], twins: Mapping[Function, Sequence[Pairing]]
) -> list[Function]:
    """A twin stays with its variants, since its row says how many agree. So do functions of one name."""
    leaders: dict[str, str] = {}

    def leader_of(name: str) -> str:
        while name in leaders:
            name = leaders[name]
        return name

    for function in functions:
        for pairing in twins.get(function, ()):
            if (own := leader_of(function.name)) != (other := leader_of(pairing.twin.name)):
                leaders[own] = other
    families = list(dict.fromkeys(leader_of(each.name) for each in functions))
    chosen = {families[at] for at in shard.of(len(families))}
    return [each for each in functions if leader_of(each.name) in chosen]


def families_of(functions: Sequence[Function], twins: Mapping[Function, Sequence[Pairing]]) -> Iterator[list[Function]]:
    """Yields each twin with its variants. One worker takes them all, so that it watches and runs the twin only once."""
    families: dict[Function, list[Function]] = {}
    for function in functions:
        families.setdefault(twins[function][0].twin if function in twins else function, []).append(function)
    for family in families.values():
        yield from (family[start : start + _MOST_IN_A_FAMILY] for start in range(0, len(family), _MOST_IN_A_FAMILY))
