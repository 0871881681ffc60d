"""What a worker read or wrote, and through which row."""

from typing import Protocol


class Place(Protocol):
    """A row of an operand."""

    name: str
    index: int
    address: int


# The addresses that a worker read or wrote through a row: first, one past the last, worker, row.
Access = tuple[int, int, int, Place]
