"""The further calls that runtime/history.h makes in a test: the data that they get, and the words for them."""

from typing import Any

from codelet_test.model.subject import Operand, Vertex

# As in runtime/exchange.h.
_FROM_FIRST_INPUT = -1
# As in runtime/history.h.
_MOST_ELEMENTS_REPEATED = 2**22


def rotation_of(vertex: Vertex, operand: Operand) -> int:
    """By how many bytes its rows are rotated to make other data. Values that went together must still do so."""
    if vertex.alias or vertex.shape.second in ("inner", "outer"):
        return 0
    if operand.extent == "full":
        return vertex.block // operand.per * operand.format.size
    # One value can't be rotated. A float of the first input can stand in for it, but an integer may be no divisor.
    is_alike = operand.format == vertex.operands[0].format and operand.format.kind == "float"
    return _FROM_FIRST_INPUT if is_alike and operand.extent == "scalar" and not operand.is_output else 0


def change_note(test: Any) -> str:
    """For a test's record, if a later call's result is wrong and the first call's is right."""
    first, shown, calls = int(test["first_changed_call"]), int(test["kept_call"]), int(test["calls"])
    if first > calls:
        return (
            "the first call was right. These values are from a later one, after a call with other data at the same "
            "addresses; look for a cache that is keyed on an address, or for state that a call leaves behind"
        )
    note = f"the first call was right; the result first changed in call {first} of {calls}"
    return note if shown == first else f"{note}, and these values are from call {shown}"


def stop_note(test: Any) -> str:
    """For a test's record, if it ended with a fault: in which call, unless that goes without saying."""
    call, calls = int(test["call"]), int(test["calls"])
    is_repeated = test["judges_later_calls"] and (calls > 1 or test["n"] <= _MOST_ELEMENTS_REPEATED)
    if call == calls + 1 and is_repeated:
        return f"that was in call {call}, which gets the test's inputs in another order"
    if 1 < call <= calls:
        return f"that was in call {call} of {calls}"
    return f"that was in call {call}" if call > calls + 2 else ""
