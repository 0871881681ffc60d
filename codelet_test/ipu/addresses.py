"""Where a test's operands lie in a tile's memory, with guard bytes around every row."""

from codelet_test.errors import UsageError
from codelet_test.model.case import Case
from codelet_test.model.limits import VECTOR_BYTES, round_up
from codelet_test.model.settings import Settings
from codelet_test.model.subject import Operand

GUARD_BYTES = 48


def row_addresses(case: Case) -> tuple[list[list[int]], int]:
    """The address of every row, by operand, counted from the test's first byte; and the bytes used."""
    operands = case.vertex.operands
    addresses: list[list[int]] = [[] for _ in operands]
    address = GUARD_BYTES
    for place, index in enumerate(placement_order(case)):
        operand = operands[index]
        if place == 1 and case.operand_distance:
            address = _distant_address(case.operand_distance, address, operands[0])
        offset, size = case.offset_of(operand), operand.format.size
        for length in case.rows_of(operand):
            addresses[index].append(address + offset)
            address += round_up(offset + length * size + GUARD_BYTES, VECTOR_BYTES)
    return addresses, address


def footprint(case: Case) -> int:
    if case.vertex.is_native:
        return sum(case.at_full_length.rows) * case.vertex.bytes_per_element
    return row_addresses(case._replace(operand_distance=None) if case.vertex.placer else case)[1]


def fits(case: Case, settings: Settings) -> bool:
    if case.is_too_long or case.obstacle:
        return False
    return not settings.device.memory or footprint(case) <= settings.device.memory


def placement_order(case: Case) -> list[int]:
    """Operands by address. For a single scalar, --offset-operands is about the output, so that comes second."""
    vertex = case.vertex
    order = list(range(len(vertex.operands)))
    if case.operand_distance is not None and len(order) == 3 and vertex.operands[1].extent == "scalar":
        return [0, 2, 1] if vertex.data_type == vertex.output_type else order
    return order


def _distant_address(distance: int, first_free: int, first: Operand) -> int:
    if GUARD_BYTES + distance < first_free:
        raise UsageError(
            f"--offset-operands {distance} is less than the {first_free - GUARD_BYTES} bytes that "
            f"{first.name} takes with its guards; give at least that, or 0 for adjacent operands",
            "--offset-operands",
        )
    return GUARD_BYTES + distance
