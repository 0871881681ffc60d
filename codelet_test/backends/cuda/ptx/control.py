"""Jumps, calls and barriers. `t` is the thread, `i` the instruction, and `next` the one that is to follow it."""

from codelet_test.backends.cuda.ptx.form import Form, Row

_AFTER_A_CALL = "r = t->registers;"
# By name: the functions that CUDA gives to a kernel, with `{0}` for the first argument.
BUILT_IN = {
    "vprintf": "gpu_print(t, i, {0}, {1})",
    "__assertfail": "(gpu_fail_assertion(t, i, {0}), 0)",
    "malloc": "gpu_allocate({0})",
    "free": "(gpu_free({0}), 0)",
}
_VOTES = {"popc": "t->votes", "and": "t->votes == t->voters", "or": "t->votes > 0"}


def _jump(form: Form) -> str:
    """Its operands are the target and, if it has one, the condition."""
    target, condition = (*form.operands, "1")[:2]
    return f"if ({condition}) {{ t->next = i, next = {target}; if (--gpu.fuel < 0) gpu_run_dry(); }}"


def _call(form: Form) -> str:
    """Its operands are the function, and where in the frame the result and each argument lie."""
    function, result, *arguments = form.operands
    if function not in BUILT_IN:
        listed = f"(int32_t[]){{{', '.join([*arguments, '0'])}}}"
        return f"next = gpu_call(t, i, next, {function}, {result}, {listed}); {_AFTER_A_CALL}"
    value = BUILT_IN[function].format(*(f"*(uint64_t *)(t->locals + {each})" for each in arguments))
    size = 8 if function == "malloc" else 4
    return f"uint64_t value = {value}; if ({result} >= 0) __builtin_memcpy(t->locals + {result}, &value, {size});"


def _barrier(form: Form) -> str:
    operands, vote, result = list(form.operands), "0", ""
    if form.has("red"):
        vote, result = operands.pop(), f"{operands.pop(0)} = {form.choice(_VOTES)};"
    barrier, count = (*operands, "0")[:2]
    if form.has("arrive"):
        return f"gpu_arrive(t, {barrier}, {count});"
    meeting = "AT_ONE_PLACE" if form.name == "bar" or form.has("aligned") else "0"
    wait = f"t->given[0] = !!{vote}; return gpu_wait_for_block(t, i, {barrier}, {count}, {meeting});"
    return f"if (!t->is_released) {{ {wait} }} t->is_released = 0; {result}"


ROWS = (
    Row("bra", "", _jump, "uni"),
    Row("call", "", _call, "uni"),
    Row("ret", "", lambda _: f"if (!(next = gpu_return(t))) return; {_AFTER_A_CALL}", "uni"),
    Row("exit", "", lambda _: "t->state = EXITED; return;"),
    Row("trap brkpt", "", lambda _: 'gpu_trap(t, i, "ran into a trap");'),
    # No instruction of PTX: encode.py puts it before one that may read a register too early.
    Row(
        "check_set",
        "",
        lambda form: "if ({0} == UNSET_REGISTER) {0} = gpu_unset_register(t, i);".format(*form.operands),
    ),
    Row("nanosleep", "u32", lambda _: "t->next = next; return;"),
    Row("bar barrier", "u32 pred", _barrier, "cta|sync|arrive|red|aligned|popc|and|or"),
)
