"""The instructions that move values, and that load, store and update memory."""

from codelet_test.backends.cuda.ptx.floats import FLOATS, in_each_lane
from codelet_test.backends.cuda.ptx.form import (
    BITS,
    INTEGERS,
    Direct,
    Form,
    Row,
    UnsupportedError,
    as_tuple,
    c_type,
    computed,
)

ANY = f"b8 u8 s8 {BITS} {INTEGERS} {FLOATS}"
SPACES = r"global|shared(::cta)?|local|const|param(::entry|::func)?"
HINTS = r"L[12]::\w+|c[agsv]|lu|nc|w[bt]"
_ORDERINGS = r"weak|volatile|relaxed|acquire|release|acq_rel|cta|cluster|gpu|sys"
_WINDOWS = {"shared": "SHARED_WINDOW", "shared::cta": "SHARED_WINDOW", "local": "LOCAL_WINDOW"}
# The new value, from the old one a and the operands b and c.
_UPDATES = {
    **{"add": "a + b", "and": "a & b", "or": "a | b", "xor": "a ^ b", "min": "a < b ? a : b", "max": "a > b ? a : b"},
    **{"inc": "a >= b ? 0 : a + 1", "dec": "a == 0 || a > b ? b : a - 1", "exch": "b", "cas": "a == b ? c : a"},
}


def space_of(form: Form, address: str) -> str:
    """Constants and a kernel's parameters lie in global memory, and a function's parameters in its frame."""
    if any(word.startswith("param") for word in form.words):
        return f"({address}) >> 32 ? GLOBAL : LOCAL"
    return form.choice(
        {"global": "GLOBAL", "const": "GLOBAL", "shared": "SHARED", "shared::cta": "SHARED", "local": "LOCAL"},
        "GENERIC",
    )


def _manner(form: Form, default: str = "PLAIN") -> str:
    releasing = dict.fromkeys(("release", "acq_rel"), "ATOMIC | RELEASES")
    return form.choice({"volatile": "VOLATILE", "relaxed": "ATOMIC", "acquire": "ATOMIC", **releasing}, default)


def _giving_way(manner: str) -> str:
    """A thread that looks at memory again and again may be waiting for another of its block."""
    return "" if manner == "PLAIN" else "if (++t->polls % 16 == 0) { t->next = next; return; }"


def _move(form: Form) -> str:
    """Either side may be a vector, whose first part is the lowest."""
    target, source = form.operands
    if isinstance(target, str) and isinstance(source, str):
        return computed(form, "a")
    width = form.bits // len(target if isinstance(target, tuple) else source)
    part = c_type(f"b{width}")
    if isinstance(source, tuple):
        parts = (f"(uint64_t)({part}){each} << {width * at}" for at, each in enumerate(source))
        return f"{target} = {' | '.join(parts)};"
    parts = (f"{each} = ({part})(a >> {width * at});" for at, each in enumerate(target))
    return f"uint64_t a = {source}; {' '.join(parts)}"


def _load(form: Form) -> str:
    targets, address, manner = as_tuple(form.operands[0]), form.operands[1], _manner(form)
    if isinstance(address, Direct):
        read = f"__builtin_memcpy(v, {address}, sizeof v);"
    else:
        read = f"gpu_load(t, i, {space_of(form, address)}, {address}, sizeof v, {manner}, v);"
    taken = " ".join(f"{target} = v[{at}];" for at, target in enumerate(targets))
    return f"{c_type(form.type)} v[{len(targets)}]; {read} {taken} {_giving_way(manner)}"


def _store(form: Form) -> str:
    address, values = form.operands[0], f"{c_type(form.type)} v[] = {{{', '.join(as_tuple(form.operands[1]))}}};"
    if isinstance(address, Direct):
        return f"{values} __builtin_memcpy({address}, v, sizeof v);"
    return f"{values} gpu_store(t, i, {space_of(form, address)}, {address}, sizeof v, {_manner(form)}, v);"


def _new_value(form: Form, sources: list[str]) -> str:
    """Returns the C that computes `new` from `old`."""
    operands, update = ("new", "old", *sources), form.choice(_UPDATES)
    if form.type not in FLOATS.split():
        return computed(Form(f"atom.{form.type}", operands), update)
    if not form.has("add"):
        raise UnsupportedError
    plain = in_each_lane(Form(f"add.{form.type}", operands), update)
    if form.type != "f32":
        return plain
    # In global memory a GPU flushes subnormals here, which no kernel has asked for.
    flushing = in_each_lane(Form("add.ftz.f32", operands), update)
    is_shared = "space == SHARED || address >> 56 == SHARED_WINDOW >> 56"
    return f"if (gpu.is_strict && !({is_shared})) {flushing} else {plain}"


def _update(form: Form) -> str:
    target, address, *sources = form.operands if form.name == "atom" else ("r[0]", *form.operands)
    compute = _new_value(form, sources[: 2 if form.has("cas") else 1])
    manner = f"{_manner(form, 'ATOMIC')} | UPDATES"
    manner += " | ONLY_SETTLES" if any(map(form.has, ("cas", "min", "max"))) else ""
    return (
        f"uint64_t address = {address}; enum space space = {space_of(form, address)}; {c_type(form.type)} old, new;"
        f"gpu_load(t, i, space, address, sizeof old, {manner}, &old); {{ {compute} }}"
        f"gpu_store(t, i, space, address, sizeof new, {manner}, &new); {target} = old; {_giving_way(manner)}"
    )


def _convert_address(form: Form) -> str:
    window = form.choice(_WINDOWS, "")
    if not window:
        return computed(form, "a")
    return computed(form, "(uint32_t)a" if form.has("to") else f"{window} + (uint32_t)a")


def _is_in_space(form: Form) -> str:
    window = form.choice(_WINDOWS, "0")
    return f"{form.operands[0]} = {form.operands[1]} >> 56 == {window} >> 56;"


ROWS = (
    Row("mov", f"pred {ANY}", _move),
    Row("ld ldu", ANY, _load, f"{SPACES}|{HINTS}|{_ORDERINGS}|v[248]"),
    Row("st", ANY, _store, f"{SPACES}|{HINTS}|{_ORDERINGS}|v[248]"),
    Row("atom red", ANY, _update, f"{SPACES}|{HINTS}|{_ORDERINGS}|{'|'.join(_UPDATES)}|noftz"),
    Row("cvta", "u64", _convert_address, f"{SPACES}|to"),
    Row("isspacep", "", _is_in_space, r"global|shared(::cta)?|local"),
    Row("membar fence", "", lambda _: "gpu_fence();", f"{_ORDERINGS}|gl|sc"),
    Row("prefetch prefetchu", "", lambda _: "", f"{SPACES}|L[12](::\\w+)?"),
    Row("createpolicy", "b64", lambda form: f"{form.operands[0]} = 0;", r"fractional|L2::\w+"),
    # One launch ends before the next starts.
    Row("griddepcontrol", "", lambda _: "", "wait|launch_dependents"),
)
