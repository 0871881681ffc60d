"""The instructions on integers, bits and predicates. Signed arithmetic wraps, since the C is built with -fwrapv."""

from codelet_test.backends.cuda.ptx.form import BITS, INTEGERS, SIGNED, Form, Row, c_type, computed, typed

_WORDS, _LOGIC = "u32 s32 u64 s64", f"pred {BITS}"
_CLAMPED_SUM = "limited((int64_t){}, INT32_MIN, INT32_MAX)"
# By the two low bits of the selector: the selectors of the general form.
_PERMUTATIONS = {
    "f4e": "0x3210, 0x4321, 0x5432, 0x6543",
    "b4e": "0x5670, 0x6701, 0x7012, 0x0123",
    "rc8": "0x0000, 0x1111, 0x2222, 0x3333",
    "ecl": "0x3210, 0x3211, 0x3222, 0x3333",
    "ecr": "0x0000, 0x1110, 0x2210, 0x3210",
    "rc16": "0x1010, 0x3232, 0x1010, 0x3232",
}


def _product(form: Form) -> str:
    """Returns the part of a * b that it asks for."""
    wide = "__int128" if form.type[0] == "s" else "unsigned __int128"
    return form.choice({"lo": "(uint64_t)a * b", "hi": f"({wide})a * b >> BITS", "wide": "(int64_t)a * b"})


def _multiply(form: Form) -> str:
    result = f"{form.type[0]}{2 * form.bits}" if form.has("wide") else form.type
    added = " + c" if len(form.operands) > 3 else ""
    return computed(form, f"({_product(form)}){added}", result, f"T T {result}")


def _with_carry(form: Form) -> str:
    """A difference adds the complement, so the flag is set if there was no borrow.

    The ISA calls it the borrow, but nvcc's own 128-bit division reads it with `addc`, and needs it this way round.
    """
    first, second = (_product(form), "c") if form.name.startswith("mad") else ("a", "b")
    subtracts, unsigned = form.name.startswith("sub"), c_type(f"u{form.bits}")
    carry = "t->carry" if form.name.endswith("c") else int(subtracts)
    exact = f"(__int128)({unsigned})({first}) + ({unsigned}){'~' if subtracts else ''}{second} + {carry}"
    keep = "t->carry = exact >> BITS & 1;" if form.has("cc") else ""
    return computed(form, f"{{ __int128 exact = {exact}; {keep} exact; }}")


def _multiply_24_bits(form: Form) -> str:
    first, second = (f"(int64_t)field_of({name}, 0, 24, 32, {int(form.type == 's32')})" for name in "ab")
    added = " + c" if len(form.operands) > 3 else ""
    return computed(form, f"({first} * {second} >> {16 if form.has('hi') else 0}){added}")


def _dot_product(form: Form) -> str:
    count, first_byte = (4, 0) if form.name == "dp4a" else (2, 2 if form.has("hi") else 0)
    left, right = c_type(f"{form.types[0][0]}{32 // count}"), c_type(f"{form.types[1][0]}8")
    terms = (f"({left})(a >> {32 // count * at}) * ({right})(b >> {8 * (first_byte + at)})" for at in range(count))
    return computed(form, f"c + {' + '.join(terms)}")


def _find_top_bit(form: Form) -> str:
    bits = "(uint64_t)(a < 0 ? ~a : a)"
    position = f"__builtin_clzll({bits}) - (64 - BITS)" if form.has("shiftamt") else f"63 - __builtin_clzll({bits})"
    return computed(form, f"{bits} ? {position} : -1", "u32")


def _funnel_shift(form: Form) -> str:
    count, both = form.choice({"clamp": "(c < 32 ? c : 32)", "wrap": "(c & 31)"}), "((uint64_t)b << 32 | a)"
    return computed(form, form.choice({"l": f"{both} << {count} >> 32", "r": f"{both} >> {count}"}))


def _permute(form: Form) -> str:
    selectors = form.choice({mode: f"(int[]){{{text}}}[c & 3]" for mode, text in _PERMUTATIONS.items()}, "c")
    return computed(form, f"permuted((uint64_t)b << 32 | a, {selectors})")


def _extend(form: Form) -> str:
    width = form.choice({"clamp": "b < 32 ? b : 32", "wrap": "b & 31"})
    return computed(form, f"field_of(a, 0, {width}, 32, {int(form.type == 's32')})", sources="T u32")


def _bit_mask(form: Form) -> str:
    clamped = "a < 32 ? low_bits(b < 32 ? b : 32) << a : 0"
    return computed(form, form.choice({"clamp": clamped, "wrap": "low_bits(b & 31) << (a & 31)"}))


ROWS = (
    Row("add", INTEGERS, "a + b"),
    Row("sub", INTEGERS, "a - b"),
    Row("add.sat", "s32", _CLAMPED_SUM.format("a + b")),
    Row("sub.sat", "s32", _CLAMPED_SUM.format("a - b")),
    Row("add.cc sub.cc addc subc", _WORDS, _with_carry, "cc"),
    Row("mul mad", INTEGERS, _multiply, "lo|hi|wide"),
    Row("mad.cc madc", _WORDS, _with_carry, "lo|hi|cc"),
    Row("mul24 mad24", "u32 s32", _multiply_24_bits, "lo|hi"),
    Row("dp4a dp2a", "u32 s32", _dot_product, "lo|hi"),
    Row("sad", INTEGERS, "c + (a < b ? b - a : a - b)"),
    # PTX leaves the result of a division by zero to the machine. The second test keeps the host from trapping.
    Row("div", INTEGERS, "!b ? -1 : b < 0 && b == -1 ? -a : a / b"),
    Row("rem", INTEGERS, "!b ? -1 : b < 0 && b == -1 ? 0 : a % b"),
    Row("abs", SIGNED, "a < 0 ? -a : a"),
    Row("neg", SIGNED, "-a"),
    Row("min", INTEGERS, "a < b ? a : b"),
    Row("max", INTEGERS, "a > b ? a : b"),
    Row("min.relu", "s32", "a < 0 || b < 0 ? 0 : a < b ? a : b"),
    Row("max.relu", "s32", "a < 0 && b < 0 ? 0 : a > b ? a : b"),
    Row("popc", "b32 b64", typed("__builtin_popcountll(a)", "u32")),
    Row("clz", "b32 b64", typed("a ? __builtin_clzll(a) - (64 - BITS) : BITS", "u32")),
    Row("bfind", _WORDS, _find_top_bit, "shiftamt"),
    Row("fns", "b32", "nth_set_bit(a, b, c)"),
    Row("brev", "b32 b64", "reversed(a, BITS)"),
    Row("bfe", "u32 u64", typed("field_of(a, b, c, BITS, 0)", sources="T u8 u8")),
    Row("bfe", "s32 s64", typed("field_of(a, b, c, BITS, 1)", sources="T u8 u8")),
    Row("bfi", "b32 b64", typed("c < BITS ? with_field(b, a, c, e) : b", sources="T T u8 u8")),
    Row("szext", "u32 s32", _extend, "clamp|wrap"),
    Row("bmsk", "b32", _bit_mask, "clamp|wrap"),
    Row("and", _LOGIC, "a & b"),
    Row("or", _LOGIC, "a | b"),
    Row("xor", _LOGIC, "a ^ b"),
    Row("not", BITS, "~a"),
    Row("not", "pred", "!a"),
    Row("cnot", BITS, "!a"),
    Row("lop3", "b32", "by_truth_table(a, b, c, e)"),
    Row("shl", BITS, typed("b < BITS ? (uint64_t)a << b : 0", sources="T u32")),
    Row("shr", f"{BITS} {INTEGERS}", typed("b < BITS ? a >> b : a < 0 ? -1 : 0", sources="T u32")),
    Row("shf", "b32", _funnel_shift, "l|r|clamp|wrap"),
    Row("prmt", "b32", _permute, "|".join(_PERMUTATIONS)),
)
