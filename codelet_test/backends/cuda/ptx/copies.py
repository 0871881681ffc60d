"""Asynchronous copies into shared memory, and the barriers in shared memory that threads can wait for them with."""

from codelet_test.backends.cuda.ptx.form import Form, Predicate, Row
from codelet_test.backends.cuda.ptx.memory import HINTS, space_of

_SHARED = "shared(::cta)?"
_ORDERED = f"{_SHARED}|release|acquire|relaxed|cta"
# The 64 bits of an mbarrier are opaque. Here they are this, and so is the state that an arrival returns.
_STATE = "union { uint64_t bits; struct { uint64_t pending : 24, expected : 24, phase : 16; }; } state"
_ARRIVE = "if (!(state.pending -= {})) state.pending = state.expected, state.phase++;"


def _start_copy(form: Form) -> str:
    """A fourth operand is the number of bytes to read, or a predicate that says to read none."""
    target, source, size, *rest = form.operands[:-1] if form.has("L2::cache_hint") else form.operands
    read = rest[0] if rest else size
    if isinstance(read, Predicate):
        read = f"{read} ? 0 : {size}"
    return f"gpu_start_copy(t, i, {target}, {source}, {size}, {read});"


def _access(form: Form, verb: str, address: str, manner: str) -> str:
    return f"gpu_{verb}(t, i, {space_of(form, address)}, {address}, 8, {manner}, &state);"


def _updated(form: Form, address: str, change: str) -> str:
    """Returns the C that changes a barrier, and keeps what it was in `before`."""
    load, store = (_access(form, verb, address, "ATOMIC | RELEASES | UPDATES") for verb in ("load", "store"))
    return f"{_STATE}; {load} uint64_t before = state.bits; {change} {store}"


def _initialise(form: Form) -> str:
    address, count = form.operands
    return f"{_STATE} = {{0}}; state.pending = state.expected = {count}; {_access(form, 'store', address, 'PLAIN')}"


def _arrive(form: Form) -> str:
    target, address, count = (*form.operands, "1")[:3]
    dropping = f"state.expected -= {count};" if form.has("arrive_drop") else ""
    return f"{_updated(form, address, dropping + _ARRIVE.format(count))} {target} = before;"


def _arrive_after_copies(form: Form) -> str:
    """The copies have been made already. Without `noinc`, the arrival is one more than the barrier expects."""
    change = _ARRIVE.format(1) if form.has("noinc") else ""
    return f"gpu_await_copies(t, -1); {_updated(form, form.operands[0], change)}"


def _test(form: Form) -> str:
    """A thread that finds the phase unfinished gives way to the others."""
    target, address, awaited = form.operands[:3]
    phase = awaited if form.has("parity") else f"{awaited} >> 48"
    load = _access(form, "load", address, "ATOMIC")
    return f"{_STATE}; {load} if (!({target} = (state.phase ^ {phase}) & 1)) {{ t->next = next; return; }}"


def _count_pending(form: Form) -> str:
    target, state = form.operands
    return f"{_STATE} = {{{state}}}; {target} = state.pending;"


ROWS = (
    Row("cp.async.global", "", _start_copy, f"{_SHARED}|{HINTS}"),
    Row("cp.async.commit_group", "", lambda _: "t->copy_groups++;"),
    Row("cp.async.wait_group", "", lambda form: f"gpu_await_copies(t, {form.operands[0]});"),
    Row("cp.async.wait_all", "", lambda _: "t->copy_groups++, gpu_await_copies(t, 0);"),
    Row("cp.async.mbarrier.arrive", "b64", _arrive_after_copies, f"{_SHARED}|noinc"),
    Row("mbarrier.init", "b64", _initialise, _SHARED),
    Row("mbarrier.inval", "b64", lambda _: "", _SHARED),
    Row("mbarrier.arrive mbarrier.arrive_drop", "b64", _arrive, f"{_ORDERED}|noComplete"),
    Row("mbarrier.test_wait mbarrier.try_wait", "b64", _test, f"{_ORDERED}|parity"),
    Row("mbarrier.pending_count", "b64", _count_pending),
)
