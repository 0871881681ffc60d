"""The instructions at which lanes of a warp meet. Each runs twice: to hand its values over and wait, and to go on."""

from collections.abc import Sequence
from zlib import crc32

from codelet_test.backends.cuda.ptx.form import Form, Row, as_tuple, c_type

_EACH_LANE = "for (int lane = 0; lane < WARP; lane++) if (t->met >> lane & 1)"
# The lane that is read, and whether it is in range.
_SHUFFLES = {
    "up": "j = (int)t->lane - b, is_in = j >= last",
    "down": "j = t->lane + b, is_in = j <= last",
    "bfly": "j = t->lane ^ b, is_in = j <= last",
    "idx": "j = first | b & ~segment, is_in = j <= last",
}
_VOTES = {"all": "ayes == t->met", "any": "ayes != 0", "uni": "ayes == t->met || !ayes", "ballot": "ayes"}
_FOLDS = {"add": "a + b", "min": "a < b ? a : b", "max": "a > b ? a : b", "and": "a & b", "or": "a | b", "xor": "a ^ b"}


def meeting(form: Form, mask: str, given: Sequence[str], flags: str = "0") -> str:
    """Returns the C after which `t->received[lane]` holds what each lane in `t->met` has given."""
    kind = f"{crc32(form.opcode.encode()) >> 4}u * FIRST_MEETING | {flags}"
    giving = " ".join(f"t->given[{at}] = {value};" for at, value in enumerate(given))
    wait = f"t->given_count = {len(given)}; return gpu_wait_for_warp(t, i, {mask}, {kind});"
    return f"if (!t->is_released) {{ {giving} {wait} }} t->is_released = 0;"


def _shuffle(form: Form) -> str:
    targets, value, lane, limits, mask = form.operands
    target, in_range = (*as_tuple(targets), "r[0]")[:2]
    return (
        f"{meeting(form, mask, [value])} int b = {lane} & 31, segment = {limits} >> 8 & 31, first = t->lane & segment,"
        f"last = first | {limits} & 31 & ~segment, {form.choice(_SHUFFLES)}; if (!is_in) j = t->lane;"
        f"{target} = t->met >> j & 1 ? t->received[j][0] : gpu_absent_lane(t, i, j); {in_range} = is_in;"
    )


def _vote(form: Form) -> str:
    target, vote, mask = form.operands
    counted = f"uint32_t ayes = 0; {_EACH_LANE} ayes |= t->received[lane][0] << lane;"
    return f"{meeting(form, mask, [f'!!{vote}'])} {counted} {target} = {form.choice(_VOTES)};"


def _match(form: Form) -> str:
    targets, value, mask = form.operands
    target, are_all = (*as_tuple(targets), "r[0]")[:2]
    alike = f"uint32_t alike = 0; {_EACH_LANE} alike |= (uint32_t)(t->received[lane][0] == t->given[0]) << lane;"
    result = form.choice({"any": "alike", "all": "alike == t->met ? alike : 0"})
    met = meeting(form, mask, [f"({c_type(form.type)}){value}"])
    return f"{met} {alike} {target} = {result}; {are_all} = alike == t->met;"


def _reduce(form: Form) -> str:
    target, value, mask = form.operands
    step = f"if (lane != t->lane) b = t->received[lane][0], a = {form.choice(_FOLDS)};"
    return f"{meeting(form, mask, [value])} {c_type(form.type)} a = t->given[0], b; {_EACH_LANE} {step} {target} = a;"


ROWS = (
    Row("bar.warp.sync", "", lambda form: meeting(form, form.operands[0], [], "ORDERS_MEMORY")),
    Row("shfl.sync", "b32", _shuffle, "|".join(_SHUFFLES)),
    Row("vote.sync", "pred b32", _vote, "|".join(_VOTES)),
    Row("match.sync", "b32 b64", _match, "any|all"),
    Row("redux.sync", "u32 s32 b32", _reduce, "|".join(_FOLDS)),
    # It takes the lanes that reach it before any of the warp can go on.
    Row("activemask", "b32", lambda form: f"{meeting(form, '~0u', [], 'ANY_LANES_HERE')} {form.operands[0]} = t->met;"),
)
