"""Each instruction's meaning: integers against values worked out by hand, floats against NumPy."""

import re

import numpy as np
import pytest
from assembling import UNCHECKED, needs_preprocessor, steps, written
from scipy.special import expit

from codelet_test.backends.ipu_asm.instructions.table import FORMS

pytestmark = needs_preprocessor
X, Y, MINUS_5 = 0x83828180, 0x07060504, 2**32 - 5
# The registers at the start, the code, and those that it must leave. $m9 is scratch, and $m10 is interleaved memory.
CASES = []


def case(before, code, **after):
    CASES.append((before, code, {name: value % 2**32 for name, value in after.items()}))


def packed(first, dtype, values):
    words = np.array(values, dtype).view(np.uint32).tolist()
    return {f"a{first + index}": word for index, word in enumerate(words)}


def group(first, words):
    return f"$a{first}" + f":{first + words - 1}" * (words > 1)


for name, x, y, result in [
    ("add", MINUS_5, 7, 2), ("sub", 3, 7, -4), ("mul", MINUS_5, 7, -35), ("min", MINUS_5, 7, -5),
    ("max", MINUS_5, 7, 7), ("and", 12, 10, 8), ("andc", 12, 10, 4), ("or", 12, 10, 14), ("shl", X, 4, 0x38281800),
    ("shr", X, 4, 0x08382818), ("shrs", X, 4, 0xF8382818), ("cmpeq", 7, 7, 1), ("cmpeq", 6, 7, 0),
    ("cmpult", MINUS_5, 7, 0), ("cmpult", 6, 7, 1), ("cmpult", 7, 7, 0), ("cmpslt", MINUS_5, 7, 1), ("cmpslt", 7, 7, 0),
]:  # fmt: skip
    case({"m1": x, "m2": y}, f"{name} $m0, $m1, $m2; {name} $m3, $m1, {y}", m0=result, m3=result)
for code, result in {
    "xor $m0, $m1, $m2": 0x84848484, "xnor $m0, $m1, $m2": 0x7B7B7B7B, "cmpne $m0, $m1, $m2": 1,
    "cmpne $m0, $m1, $m1": 0, "sub $m0, 2, $m3": 7, "add $m0, $m3, 65535": 65530, "add $m0, $m3, -1": -6,
    "adds $m0, $m3, -2": -7, "addz $m0, $m3, 40000": 39995, "subs $m0, -1, $m3": 4, "subz $m0, 40000, $m3": 40005,
    "cmpeqs $m0, $m3, -5": 1, "cmpeqz $m0, $m3, 65531": 0, "maxs $m0, $m3, -9": -5, "maxz $m0, $m3, 65535": 65535,
    "mins $m0, $m3, -9": -9, "minz $m0, $m3, 65535": -5, "or $m0, $m2, 0xF0000000": 0xF7060504, "abs $m0, $m3": 5,
    "clz $m0, $m2": 5, "clz $m0, $mzero": 32, "cms $m0, $m3": 28, "cms $m0, $m2": 4, "popc $m0, $m1": 8,
    "bitrev8 $m0, $m2": 0xE060A020, "setzi $m0, 0xFFFFF": 0xFFFFF, "zero $m0": 0, "mov $m0, $m1": X, "nop; fnop": 1,
    "movnz $m0, $m3, $m1": X, "movnz $m0, $mzero, $m1": 1, "movz $m0, $m3, $m1": X, "movz $m0, $mzero, $m1": 1,
    "setzi $mzero, 3; mov $m0, $mzero": 0, "setzi $a0, -2.0h; atom $m0, $a0": 0xC000, "setzi $a0, 9; mov $m0, $a0": 9,
}.items():  # fmt: skip
    case({"m0": 1, "m1": X, "m2": Y, "m3": MINUS_5}, code, m0=result)
for name, result in {
    "roll8l": 0x06050483, "roll8r": 0x04838281, "roll16": 0x05048382, "shuf8x8lo": 0x05810480,
    "shuf8x8hi": 0x07830682, "sort8x8lo": 0x06048280, "sort8x8hi": 0x07058381, "sort4x16lo": 0x05048180,
    "sort4x16hi": 0x07068382, "sort8": 0x83818280, "swap8": 0x82838081, "swap16": 0x81808382,
}.items():  # fmt: skip
    for file in "ma" if "16" in name else "m":
        code = f"{name} ${file}0, ${file}1" + f", ${file}2" * (name not in ("sort8", "swap8", "swap16"))
        case({f"{file}1": X, f"{file}2": Y}, code, **{f"{file}0": result})
for code, low, high in [
    ("and $a0, $a2, $a4; andc $a1, $a2, $a4", 8, 4), ("or $a0, $a2, 0x80000000; not $a1, $a2", 0x8000000C, ~12),
    ("and64 $a0:1, $a2:3, $a4:5", 8, 1), ("andc64 $a0:1, $a2:3, $a4:5", 4, 2), ("or64 $a0:1, $a2:3, $a4:5", 14, 7),
    ("not64 $a0:1, $a2:3", ~12, ~3), ("mov $a0:1, $a4:5", 10, 5), ("zero $a0:1", 0, 0),
    ("roll32 $a0:1, $a2:3, $a4:5", 3, 10), ("sort4x32lo $a0:1, $a2:3, $a4:5", 12, 10),
    ("sort4x32hi $a0:1, $a2:3, $a4:5", 3, 5), ("or $a2, $a2, 0x70000000; sort4x16lo $a0, $a2:BU, $a4", 0xA7000, 1),
    # Each half of a bundle sees what the other overwrites.
    ("st32 $a4, $m9, 0; {ld32 $a0, $m9, 0; mov $a1, $a0}", 10, 9),
    ("{st32 $a0, $m9, 0; mov $a0, $a2}; ld32 $a1, $m9, 0", 12, 9),
]:  # fmt: skip
    case({"a0": 9, "a1": 1, "a2": 12, "a3": 3, "a4": 10, "a5": 5}, code, a0=low, a1=high)

# `bytes` holds X, Y, and then the words 1 to 6.
for name, size, after in [
    ("ldz8", 1, {"m0": 0x81}), ("lds8", 1, {"m0": -0x7F}), ("ldb8", 1, {"a0": 0x81818181}),
    ("ldz16", 2, {"m0": 0x8382}), ("lds16", 2, {"m0": -0x7C7E}), ("ldb16", 2, {"a0": 0x83828382}),
    ("ld32", 4, {"m0": Y}), ("ld32", 4, {"a0": Y}), ("ld64", 8, {"a0": 1, "a1": 2}),
]:  # fmt: skip
    target, before = "$" + next(iter(after)) + ":1" * (size == 8), dict.fromkeys(after, 0)
    case(before | {"m1": "bytes - 8", "m2": 8, "m3": 1}, f"{name} {target}, $m1, $m2, $m3", **after)
    case(before | {"m1": "bytes"}, f"{name} {target}, $m1, 1", **after)
    case(before | {"m1": "bytes", "m2": size}, f"{name}step {target}, $m1, $m2+=, -3", m2=-2 * size, **after)
    case(before | {"m1": "bytes", "m2": size, "m3": 5}, f"{name}step {target}, $m1, $m2+=, $m3", m2=6 * size, **after)
for code, after in {
    "st32 $m0, $m9, $m1, 1; ld32 $m3, $m9, 3": {"m3": X},
    "st32 $a0, $m9, $m1, $m2; ld32 $m3, $m9, 4": {"m3": 1},
    "stm32 $m0, $m9, $m1; ld32 $m3, $m9, 8": {"m3": X},
    "st32step $a1, $m9, $m1+=, $m2; ld32 $m3, $m9, 2": {"m3": 2, "m1": 16},
    "add $m1, $m9, 40; stm32step $m0, $m1+=, $m2; sub $m1, $m1, $m9; ld32 $m3, $m9, 10": {"m3": X, "m1": 48},
    "st64 $a2:3, $m9, $m1, 5; ld32 $m3, $m9, 13": {"m3": 4},
    "st64step $a0:1, $m9, $m1+=, -1; ld32 $m3, $m9, 2": {"m3": 1, "m1": 0},
    "st64 $a0:1, $m10, 2; st64 $a2:3, $m10, 3; ld128 $a4:7, $m10, 1": {"a4": 1, "a5": 2, "a6": 3, "a7": 4},
    "st64 $a2:3, $m10, 0; st64 $a0:1, $m10, 1; zero $m1; ld128step $a4:7, $m10, $m1+=, 2": {"a4": 3, "a7": 2, "m1": 32},
}.items():
    case({"m0": X, "m1": 8, "m2": 2, "a0": 1, "a1": 2, "a2": 3, "a3": 4}, code, **after)
for name, after in (("ldd16b16", {"a0": 0x10001}), ("ldd16a32", {"a0": 1}), ("ldd16a64", {"a0": 1, "a1": 2})):
    code = f"st32 $m3, $m9, 0; mov $m0, $m9; {name} {group(0, len(after))}, $m0++, $m1, $m2@; sub $m0, $m0, $m9"
    case({"m1": "bytes", "m2": 8, "m3": 0x70018}, code, m0=2, m2=0x18, **after)
case({"m2": 0x80008, "m3": 0x90010, "m4": 0xABCDE}, "tapack $m0:1, $m2, $m3, $m4", m0=0x9BC80008, m1=0x2AE90010)
# The strides are 2, -1 and 3, and each instruction runs twice.
for code, after in {
    "ld2x64pace $a0:1, $a2:3, $m0:1+=, $m4, 0b1001": {"a0": 3, "a1": 4, "a2": 5, "a3": 6},
    "ld2xst64pace $a0:3, $a6:7, $m0:1+=, $m4, 0b111000": {"a0": 1, "a1": 2, "a2": 5, "a3": 6, "m5": 0, "m6": 8},
    "ld64a32pace $a0:1, $a2, $m0:1+=, $m4, 0b1001": {"a0": 3, "a1": 4, "a2": 6},
    "ld64b16pace $a0:1, $a2, $m0:1+=, $m4, 0b1000": {"a0": 1, "a1": 2, "a2": 0},
    "ldst64pace $a0:1, $a6:7, $m0:1+=, $m4, 0b0011": {"a0": 5, "a1": 6, "m5": 8, "m6": 0},
    "st64pace $a6:7, $m0:1+=, $m4, 0b11": {"m5": 0, "m6": 8},
}.items():
    start = "st64 $a4:5, $m10, 0; add $m3, $m10, 8; st64 $azeros, $m9, 1; st64 $azeros, $m9, 3"
    code = f"{start}; tapack $m0:1, $m2, $m3, $m9; {code}; {code}; ld32 $m5, $m9, 3; ld32 $m6, $m9, 7"
    case({"m2": "bytes", "m4": 3 << 20 | 1023 << 10 | 2, "a4": 5, "a5": 6, "a6": 7, "a7": 8}, code, **after)
case(
    {"m0": "bytes", "m2": 0x70006, "a2": 0},
    "st32 $m2, $m10, 0; mov $m1, $m10; " + "ld64b16pace $a0:1, $a2, $m0:1+=, $mzero, 0; " * 2,
    a2=0x70007,
)
case({"a1": X, "a2": Y}, "sort4x16hi $a0, $a1:BL, $a2", a0=0x07068180)
for code, low, high, classes in [
    ("f32class $a0, $a2", 0xFFC00000, 0, 2), ("f32v2class $a0, $a2:3", 0x7F800001, 0x80000000, 0x0501),
    ("f16v2class $a0, $a2", 0x7C00FC00, 0, 0x0803), ("f16v4class $a0, $a2:3", 0x7E00BC00, 0x00003C00, 0x06070204),
]:  # fmt: skip
    case({"a2": low, "a3": high}, code, a0=classes)

for name, taken, not_taken in (("brz", 0, 1), ("brnz", X, 0), ("brneg", X, 0), ("brpos", 0, X), ("brnzdec", 1, 0)):
    for value, result in ((taken, 1), (not_taken, 2)):
        case({"m0": 1, "m1": value}, f"{name} $m1, 1f; setzi $m0, 2; 1:", m0=result)
case({"m0": 0, "m1": 3}, "1: add $m0, $m0, 1; brnzdec $m1, 1b", m0=4, m1=0)
case({"m0": 1}, "bri 1f; setzi $m0, 2; 1:", m0=1)
case({"m0": 1}, "call $m1, 1f; shl $m0, $m0, 4; bri 2f; 1: add $m0, $m0, 2; br $m1; 2:", m0=48)
for count in (0, 5):
    body = "{add $m0, $m0, 1; fnop}; {add $m0, $m0, 16; fnop}"
    case({"m0": 0, "m1": count}, f"rpt $m1, 1; {body}; rpt {count}, 0; {body}", m0=18 * count + 16, m1=count)
case({}, "get $m0, $WSR; get $m1, $WORKER_BASE; sub $m1, $m1, $m9", m0=0, m1=0)
case({}, "1: get $m0, $PC; setzi $m1, 1b; sub $m0, $m0, $m1", m0=0)
case({}, "get $m0, $COUNT_L; bri 1f; 1: get $m1, $COUNT_L; sub $m0, $m1, $m0", m0=12)
case({"a0": X, "a1": Y}, "uput $TAS, $a0; get $a2, $TAS; put 8, $a1; uget $a3, 8", a2=X, a3=Y)

INF, NAN = np.inf, np.nan
FIRSTS = [1.5, -0.1, 65504, -0.0, NAN, 2, 6e-8, -INF]
SECONDS = [1.5, 3.3, 65504, 7, 1, NAN, 0.4, INF]
VECTORS = {"f32": (np.float32, 1), "f32v2": (np.float32, 2), "f16v2": (np.float16, 2), "f16v4": (np.float16, 4)}
BINARY = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "max": np.fmax, "min": np.fmin, "div": np.divide,
    "absadd": lambda x, y: abs(x) + abs(y), "absmax": lambda x, y: np.fmax(abs(x), abs(y)), "cmpeq": np.equal,
    "cmpne": np.not_equal, "cmplt": np.less, "cmple": np.less_equal, "cmpgt": np.greater, "cmpge": np.greater_equal,
}  # fmt: skip
UNARY = {
    "oox": np.reciprocal, "oorx": lambda x: 1 / np.sqrt(x), "sqrt": np.sqrt, "exp": np.exp, "exp2": np.exp2,
    "ln": np.log, "log2": np.log2, "tanh": np.tanh, "sigm": expit,
}  # fmt: skip


def results(first, dtype, values):
    """A comparison gives masks, and every NaN is the usual one."""
    values = np.asarray(values)
    if values.dtype == bool:
        return packed(first, f"i{np.dtype(dtype).itemsize}", -values.astype(int))
    return packed(first, dtype, np.where(np.isnan(values), NAN, values))


def computed(function, dtype, *sources):
    """A half that overflows clips. The logarithm of 0 is no overflow."""
    values = function(*(source.astype(float) for source in sources))
    if dtype is np.float16 and values.dtype != bool:
        overflows = (abs(values) > 65504) & np.isfinite(sources).all(axis=0) & (sources[0] != 0)
        values = np.where(overflows, np.copysign(65504, values), values)
    return results(0, dtype, values)


@np.errstate(all="ignore")
def add_float_cases(prefix, dtype, lanes):
    words = lanes * np.dtype(dtype).itemsize // 4
    d, first, second = (group(at, words) for at in (0, 2, 4))
    for x, y in zip(*(np.array(values, dtype).reshape(-1, lanes) for values in (FIRSTS, SECONDS)), strict=True):
        before = packed(2, dtype, x) | packed(4, dtype, y)
        for name in (name for name in BINARY if prefix + name in FORMS):
            case(before, f"{prefix}{name} {d}, {first}, {second}", **computed(BINARY[name], dtype, x, y))
        for name in (name for name in UNARY if prefix + name in FORMS):
            case(before, f"{prefix}{name} {d}, {first}", **computed(UNARY[name], dtype, x))
        bounds = packed(6, dtype, [-0.05, 1.75])
        code = f"{prefix}clamp {d}, {first}, {group(6, len(bounds))}"
        case(before | bounds, code, **results(0, dtype, np.clip(x, dtype(-0.05), dtype(1.75))))
    x, y = np.array([10, 20], dtype), np.arange(lanes, dtype=dtype)
    for suffix, lane in {"f32": {}, "f32v2": {"B": 0}}.get(prefix, {"BL": 0, "BU": 1}).items():
        code = f"{prefix}sub {d}, $a2:{suffix}, {second}"
        case(packed(2, dtype, x) | packed(4, dtype, y), code, **results(0, dtype, x[lane] - y))


for prefix, vector in VECTORS.items():
    add_float_cases(prefix, *vector)


def floats(first, *values):
    return packed(first, np.float32, values)


def halves(first, *values):
    return packed(first, np.float16, values)


for code, after in {
    "f16tof32 $a0, $a2": floats(0, 1.5), "f16v2tof32 $a0:1, $a3": floats(0, -4, 8),
    "f16v2sum $a0, $a2": floats(0, 4), "f16v4sum $a0:1, $a2:3": floats(0, 4, 4),
    "f16v2maxc $a0, $a2": halves(0, 2.5, 2.5), "f16v4maxc $a0, $a2:3": halves(0, 2.5, 8),
    "f32tof16 $a0, $a4": halves(0, 2048, 2048), "f32v2tof16 $a0, $a4:5": halves(0, 2048, 2052),
    "f32v4tof16 $a0:1, $a4:7": halves(0, 2048, 2052, -65504, -2.5),
    "f32toi32 $a0, $a7; f32toui32 $a1, $a4; f32toui32 $a2, $a7": {"a0": -2, "a1": 2049, "a2": 0},
    "not $a2, $azero; f32fromi32 $a0, $a2; f32fromui32 $a1, $a2": floats(0, -1, 2**32),
    **{f"f32int $a0, $a7, {mode}": floats(0, value) for mode, value in enumerate((-2, -2, -3, -2, -3))},
    "f32sub $a7, $azero, $a7; f32int $a0, $a7, 1; f32int $a1, $a7, 3": floats(0, 3, 2),
}.items():  # fmt: skip
    case(halves(2, 1.5, 2.5, -4, 8) | floats(4, 2049, 2051, -65520, -2.5), code, **after)

# What the first six accumulators hold after the instruction has run twice.
SOME_HALVES, SOME_FLOATS = halves(0, 1, -2, 3, 4, 5, 6, 7, 8), floats(0, 1, -2, 3, 4)
for before, code, sums in [
    (SOME_HALVES, "f16v4acc $a0:1", (2, -4, 6, 8, 0, 0)), (SOME_HALVES, "f16v8acc $a0:3", (2, -4, 6, 8, 10, 12)),
    (SOME_HALVES, "f16v4absacc $a0:1", (2, 4, 6, 8, 0, 0)), (SOME_HALVES, "f16v8absacc $a0:3", (2, 4, 6, 8, 10, 12)),
    (SOME_HALVES, "f16v8sqacc $a0:3", (2, 8, 18, 32, 50, 72)),
    (SOME_HALVES, "f16v2cmac $a0, $a1", (-10, 0, 0, 0, 0, 0)),
    (SOME_HALVES, "f16v4cmac $a0:1, $a2:3", (-14, 106, 0, 0, 0, 0)),
    (SOME_FLOATS, "f32v4acc $a0:3", (2, -4, 6, 8, 0, 0)), (SOME_FLOATS, "f32v4absacc $a0:3", (2, 4, 6, 8, 0, 0)),
    (SOME_FLOATS, "f32v4sqacc $a0:3", (2, 8, 18, 32, 0, 0)), (SOME_FLOATS, "f32mac $a1, $a2", (-12, 0, 0, 0, 0, 0)),
    (SOME_FLOATS, "f32v2mac $a0:1, $a2:3", (6, -16, 0, 0, 0, 0)),
]:  # fmt: skip
    reads = "; ".join(f"f32v2gina {group(at, 2)}, $azeros, 0" for at in (0, 2, 4))
    case(before | {"a7": 8}, f"uput $FP_CLR, $a7; {code}; {code}; {reads}", **floats(0, *sums))
case(SOME_FLOATS | floats(7, 10), "uput $TAS, $a7; " + "f32v2axpy $a4:5, $a0:1, $a2:3; " * 2, **floats(4, 13, -16))
case(
    SOME_HALVES | halves(7, 10, -1),
    "uput $TAS, $a7; f16v4mix $azeros, $a0:1, $a2:3; f16v4gacc $a6:7; f16v4mix $a4:5, $azeros, $azeros",
    **halves(4, 5, -26, 23, 32, 5, -26, 23, 32),
)
case(SOME_HALVES, "f16v2gina $a4, $a1, 0; " + "f16v2gina $a4, $azero, 0; " * 4, **halves(4, 3, 4))
for code, flags in (("f32div $a0, $a1, $azero", 2), ("f32div $a0, $azero, $azero", 1), ("f32tof16 $a0, $a1", 4)):
    case(floats(1, 1e5) | {"a7": 7}, f"uput $FP_CLR, $a7; uget $a2, $FP_STS; {code}; uget $a3, $FP_STS", a2=0, a3=flags)

ENDINGS = ("exitz", "exitnz", "exitneg", "exitpos", "trap")


def mnemonics(code):
    return set(re.findall(r"(?:^|[;{:] *)([a-z]\w+)", code)) & FORMS.keys()


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """The registers after each case. One vertex runs them all, a line each."""
    lines = [".allow_optimizations; start: mov $m9, $mworker_base; ld32 $m10, $mvertex_base, 0"]
    for before, code, _ in CASES:
        lines.append("".join(f"ldconst ${name}, {value}; " for name, value in before.items()) + code)
    lines.append(f"exitz $mzero; .data; bytes: .word {X}, {Y}, 1, 2, 3, 4, 5, 6")
    file = written(tmp_path_factory.mktemp("instructions"), "\n".join(lines))
    found = steps(*file, "--call", "start(a)", *UNCHECKED, "--size", 16, "--workers", 1)
    return {line - 2: registers for _, line, registers in found}


def test_each_instruction_has_its_meaning(outcomes):
    wrong = [
        (before, code, after, got)
        for index, (before, code, after) in enumerate(CASES)
        if (got := {name: outcomes[index][name] for name in after}) != after
    ]
    assert not wrong


def test_no_instruction_lacks_a_case():
    assert FORMS.keys() - set().union(*(mnemonics(code) for _, code, _ in CASES)) == set(ENDINGS)


@pytest.mark.parametrize("name", ENDINGS[:-1])
def test_an_exit_ends_the_worker_whatever_its_condition(tmp_path, name):
    for value in (0, 1, -1):
        file = written(tmp_path, f"start: add $m0, $mzero, {value}; {name} $m0; trap 0")
        assert len(steps(*file, "--call", "start(a)", *UNCHECKED, "--size", 1)) == 2


def test_a_slot_takes_six_cycles_and_a_bundle_as_long_as_its_slower_half(tmp_path):
    code = "start: nop; f32div $a0, $azero, $azero; {nop; f32tanh $a0, $azero}; ldconst $m0, -1; exitz $mzero"
    found = steps(*written(tmp_path, code), "--call", "start(a)", *UNCHECKED, "--size", 1)
    assert [cycle for cycle, _, _ in found] == [0, 6, 24, 54, 60, 66]
