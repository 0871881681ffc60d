"""Where a test's operands lie in a tile's memory, with guard bytes around every row."""

from codelet_test.errors import UsageError
from codelet_test.model.case import Case
from codelet_test.model.limits import VECTOR_BYTES, round_up
from codelet_test.model.signature import Operand, Signature

GUARD_BYTES = 48


def row_addresses(signature: Signature, case: Case) -> tuple[list[list[int]], int]:
    """Returns the address of every row, by operand, counted from the test's first byte; and the bytes used."""
    operands = signature.operands
    addresses: list[list[int]] = [[] for _ in operands]
    address = GUARD_BYTES
    for place, index in enumerate(_placement_order(operands, case)):
        operand = operands[index]
        if place == 1 and case.operand_distance:
            address = _distant_address(case.operand_distance, address, operands[0])
        offset, size = case.offset_of(operand) if case.align or case.offsets else 0, operand.format.size
        for length in operand.rows(case.dims):
            addresses[index].append(address + offset)
            address = round_up(address + offset + length * size + GUARD_BYTES, VECTOR_BYTES)
    return addresses, address


def _placement_order(operands: tuple[Operand, ...], case: Case) -> range | list[int]:
    """Returns the operands' indices by address. With a single scalar, --offset-operands is about the output."""
    if case.operand_distance is not None and len(operands) == 3:
        first, second, third = operands
        output = first if first.is_output else third
        if not second.axes and first.format == output.format:
            return [0, 2, 1]
    return range(len(operands))


def _distant_address(distance: int, first_free: int, first: Operand) -> int:
    if GUARD_BYTES + distance < first_free:
        raise UsageError(
            f"--offset-operands {distance} is less than the {first_free - GUARD_BYTES} bytes that "
            f"{first.name} takes with its guards; give at least that, or 0 for adjacent operands",
            "--offset-operands",
        )
    return GUARD_BYTES + distance
