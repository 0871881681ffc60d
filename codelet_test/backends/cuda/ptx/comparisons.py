"""The instructions that compare and select."""

from codelet_test.backends.cuda.ptx.floats import FLOATS, declared, lanes_of, value_of
from codelet_test.backends.cuda.ptx.form import BITS, INTEGERS, Form, Row, as_tuple, c_type, typed

_ORDERED = {"eq": "a == b", "ne": "a < b || a > b", "lt": "a < b", "le": "a <= b", "gt": "a > b", "ge": "a >= b"}
_RELATIONS = {
    **_ORDERED,
    **{f"{name}u": f"a != a || b != b || {test}" for name, test in _ORDERED.items()},
    **{"lo": "a < b", "ls": "a <= b", "hi": "a > b", "hs": "a >= b"},
    **{"num": "a == a && b == b", "nan": "a != a || b != b"},
}
_JOINS = {"and": "&", "or": "|", "xor": "^"}
_MODIFIERS = "|".join([*_RELATIONS, *_JOINS, "ftz"])
_ONE = {"f32": "0x3F800000u", "f16": "0x3C00u", "bf16": "0x3F80u"}
_ANY = f"{BITS} {INTEGERS} {FLOATS}"


def _truths(form: Form) -> list[str]:
    """Returns the C for the relation in each lane."""
    (single, shifts), sources, relation = lanes_of(form.type), form.operands[1:3], form.choice(_RELATIONS)
    if single in FLOATS.split():
        return [f"({{ {declared(sources, single, shift, form.has('ftz'))} {relation}; }})" for shift in shifts]
    return [f"({{ {c_type(single)} a = {sources[0]}, b = {sources[1]}; {relation}; }})"]


def _joined(form: Form, truth: str) -> str:
    operator = form.choice(_JOINS, "")
    return f"({truth} {operator} !!{form.operands[3]})" if operator else truth


def _set_predicates(form: Form) -> str:
    """A second predicate gets the second lane's truth, or else the opposite of the first's."""
    first, *others = _truths(form)
    second = others[0] if others else "!is_so"
    values = f"_Bool is_so = {first}, p = {_joined(form, 'is_so')}, q = {_joined(form, second)};"
    targets = zip(as_tuple(form.operands[0]), "pq", strict=False)
    return " ".join([values, *(f"{target} = {name};" for target, name in targets)])


def _set_number(form: Form) -> str:
    truths = _truths(form)
    true = _ONE.get(form.types[0].removesuffix("x2"), "0xFFFFu" if truths[1:] else "~0ull")
    lanes = (f"({_joined(form, truth)} ? {true} : 0) << {16 * at}" for at, truth in enumerate(truths))
    return f"{form.operands[0]} = {' | '.join(lanes)};"


def _select_by_sign(form: Form) -> str:
    target, first, second, chooser = form.operands
    value = value_of(chooser, "f32", form.has("ftz")) if form.type == "f32" else f"(int32_t){chooser}"
    return f"{target} = {value} >= 0 ? {first} : {second};"


ROWS = (
    Row("setp", _ANY, _set_predicates, _MODIFIERS),
    Row("set", _ANY, _set_number, _MODIFIERS),
    Row("selp", _ANY, typed("c ? a : b", sources="T T pred")),
    Row("slct", _ANY, _select_by_sign, "ftz"),
)
