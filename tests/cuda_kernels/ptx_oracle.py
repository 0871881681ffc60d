"""What PTX's instructions on single values give, by Python's integers and MPFR. It shares no code with the product."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import gmpy2
import ml_dtypes
import numpy as np

FLOATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
}
MODES = {"rn": gmpy2.RoundToNearest, "rz": gmpy2.RoundToZero, "rm": gmpy2.RoundDown, "rp": gmpy2.RoundUp}


class Case(NamedTuple):
    """Its types are the result's and then the sources'. A packed one, such as `f16x2`, is judged lane by lane."""

    text: str
    types: list[str]
    oracle: Callable


def width(name):
    single, _, count = name.partition("x")
    return int(count or 1) * (np.dtype(FLOATS[single]).itemsize * 8 if single in FLOATS else int(single[1:]))


def value_of(bits, name):
    """Returns a number, or a tuple of them for a packed type."""
    single, _, count = name.partition("x")
    if count:
        return tuple(value_of(bits >> width(single) * lane, single) for lane in range(int(count)))
    bits %= 2 ** width(name)
    if name in FLOATS:
        return float(np.array(bits, f"u{width(name) // 8}").view(FLOATS[name]))
    return bits - 2 ** width(name) if name[0] == "s" and bits >> width(name) - 1 else bits


def bits_of(value, name):
    """Takes a value that the type can hold, or any integer."""
    single, _, count = name.partition("x")
    if count:
        return sum(bits_of(each, single) << width(single) * lane for lane, each in enumerate(value))
    if name not in FLOATS:
        return int(value) % 2 ** width(name)
    return int(np.array(math.nan if value != value else float(value)).astype(FLOATS[name]).view(f"u{width(name) // 8}"))


def rounded(function, name, mode="rn"):
    """Returns the function of MPFR's, correctly rounded to a type."""
    info = ml_dtypes.finfo(FLOATS[name])
    context = gmpy2.context(
        precision=info.nmant + 1, emin=info.minexp - info.nmant + 1, emax=info.maxexp, subnormalize=True
    )
    context.round = MODES[mode]
    return lambda *values: float(getattr(context, function)(*(gmpy2.mpfr(each, 64) for each in values)))


def flushed(x, name="f32"):
    return math.copysign(0, x) if abs(x) < float(ml_dtypes.finfo(FLOATS[name]).smallest_normal) else x


def flushing(function, name="f32"):
    return lambda *values: flushed(function(*(flushed(each, name) for each in values)), name)


def in_lanes(function):
    return lambda *values: tuple(map(function, *values))


def clamp(x, name):
    least = -(2 ** (width(name) - 1)) if name[0] == "s" else 0
    return min(max(x, least), least + 2 ** width(name) - 1)


def case(opcode, oracle, types):
    names = types.split()
    return Case(f"{opcode} {', '.join(f'%{at}' for at in range(len(names)))};", names, oracle)


def same(opcode, count, oracle):
    return case(opcode, oracle, f"{opcode.rpartition('.')[2]} " * (count + 1))


def arithmetic():
    functions = {"add": 2, "sub": 2, "mul": 2, "fma": 3, "div": 2, "sqrt": 1}
    for name, mode, (function, count) in product(("f32", "f64"), MODES, functions.items()):
        yield same(f"{function}.{mode}.{name}", count, rounded(function, name, mode))
    for function, count in functions.items():
        yield same(f"{function}.rn.ftz.f32", count, flushing(rounded(function, "f32")))
    for function, name in [*product(("add", "sub", "mul", "fma"), ["f16"]), ("fma", "bf16")]:
        yield same(f"{function}.rn.{name}", functions[function], rounded(function, name))
        yield same(f"{function}.rn.{name}x2", functions[function], in_lanes(rounded(function, name)))
    yield same("mul.rn.ftz.f16", 2, flushing(rounded("mul", "f16"), "f16"))
    yield same("rcp.rz.f32", 1, lambda a: rounded("div", "f32", "rz")(1, a))
    yield same("mul.sat.f32", 2, lambda a, b: min(x, 1) if (x := rounded("mul", "f32")(a, b)) > 0 else 0)
    yield same("fma.rn.relu.f16", 3, lambda *each: 0 if (x := rounded("fma", "f16")(*each)) <= 0 else x)
    # The model gives the nearest value for an approximate instruction.
    for opcode, function in {"ex2": "exp2", "lg2": "log2", "sin": "sin", "cos": "cos", "tanh": "tanh"}.items():
        yield same(f"{opcode}.approx.f32", 1, rounded(function, "f32"))
    yield same("rsqrt.approx.f32", 1, lambda a: rounded("rec_sqrt", "f32")(a) if a else math.copysign(math.inf, a))
    for name, (opcode, choose) in product(("f16", "bf16", "f32", "f64"), {"min": min, "max": max}.items()):
        yield same(f"{opcode}.{name}", 2, lambda *each, choose=choose: extreme(choose, each))
    yield same("max.NaN.f32", 2, lambda a, b: math.nan if a != a or b != b else extreme(max, (a, b)))
    yield same("neg.f16x2", 1, in_lanes(lambda a: -a))
    yield same("abs.ftz.f32", 1, flushing(abs))
    yield same("copysign.f64", 2, lambda a, b: None if a != a else math.copysign(b, a))


def extreme(choose, values):
    return choose((x for x in values if x == x), key=lambda x: (x, math.copysign(1, x)), default=math.nan)


def to_integer(whole, target, source):
    def convert(x):
        if x != x:
            return 2 ** (width(target) - 1) if 64 in (width(target), width(source)) else 0
        return clamp(x if math.isinf(x) else whole(x), target)

    return convert


def conversions():
    def cvt(modifiers, target, source, oracle):
        return case(f"cvt{modifiers}.{target}.{source}", oracle, f"{target} {source}")

    pairs = [("f16", "f32"), ("f32", "f64"), ("f16", "f64"), ("f32", "s32"), ("f32", "u64"), ("f64", "s64")]
    for mode, (target, source) in product(MODES, [*pairs, ("f16", "u16")]):
        yield cvt(f".{mode}", target, source, rounded("plus", target, mode))
    for mode in ("rn", "rz"):
        yield cvt(f".{mode}", "bf16", "f32", rounded("plus", "bf16", mode))
    yield cvt("", "f32", "f16", float)
    yield cvt(".ftz", "f64", "f32", flushed)
    wholes = {"rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil}
    for (mode, whole), types in product(wholes.items(), [("s32", "f32"), ("u16", "f16"), ("u64", "f64")]):
        yield cvt(f".{mode}", *types, to_integer(whole, *types))
    yield cvt(".rni", "f32", "f32", np.rint)
    yield cvt("", "s64", "s16", int)
    yield cvt("", "u16", "s32", int)
    yield cvt(".sat", "u16", "s32", lambda a: clamp(a, "u16"))
    yield case("cvt.rn.bf16x2.f32", lambda a, b: tuple(map(rounded("plus", "bf16"), (b, a))), "bf16x2 f32 f32")
    yield case("cvt.pack.sat.s16.s32", lambda a, b: (clamp(b, "s16"), clamp(a, "s16")), "s16x2 s32 s32")
    for name, highest in (("e4m3", 448), ("e5m2", 57344)):

        def to_fp8(a, b, name=name, highest=highest):
            return tuple(rounded("plus", name)(np.clip(x, -highest, highest)) for x in (b, a))

        yield case(f"cvt.rn.satfinite.{name}x2.f32", to_fp8, f"{name}x2 f32 f32")
        yield cvt(".rn", "f16x2", f"{name}x2", tuple)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def permuted(a, b, c):
    def byte(selector):
        value = (b << 32 | a) >> 8 * (selector & 7) & 255
        return 255 * (value >> 7) if selector & 8 else value

    return sum(byte(c >> 4 * at & 15) << 8 * at for at in range(4))


def field(a, start, length, is_signed):
    start, length = start & 255, length & 255
    filler = a >> min(start + length - 1, 31) & 1 if is_signed and length else 0
    return sum((a >> start + at & 1 if at < length and start + at < 32 else filler) << at for at in range(32))


def inserted(a, b, start, length):
    start, length = start & 255, length & 255
    return sum((a >> at - start if start <= at < start + length else b >> at) % 2 << at for at in range(32))


def integers():
    for name in ("s16", "u32", "s32", "s64", "u64"):
        bits = width(name)
        yield same(f"add.{name}", 2, lambda a, b: a + b)
        yield same(f"sub.{name}", 2, lambda a, b: a - b)
        yield same(f"mul.hi.{name}", 2, lambda a, b, bits=bits: a * b >> bits)
        yield same(f"mad.lo.{name}", 3, lambda a, b, c: a * b + c)
        yield same(f"div.{name}", 2, lambda a, b: truncated(a, b) if b else None)
        yield same(f"rem.{name}", 2, lambda a, b: a - b * truncated(a, b) if b else None)
        yield same(f"min.{name}", 2, min)
        yield same(f"max.{name}", 2, max)
        yield same(f"sad.{name}", 3, lambda a, b, c: c + abs(a - b))
        yield case(f"shr.{name}", lambda a, b: a >> min(b, 64), f"{name} {name} u32")
        yield case(f"shl.b{bits}", lambda a, b: a << min(b, 64), f"{name} {name} u32")
    yield case("mul.wide.u32", lambda a, b: a * b, "u64 u32 u32")
    yield case("mad.wide.s32", lambda a, b, c: a * b + c, "s64 s32 s32 s64")
    yield same("add.sat.s32", 2, lambda a, b: clamp(a + b, "s32"))
    yield same("sub.sat.s32", 2, lambda a, b: clamp(a - b, "s32"))
    yield same("mul24.hi.s32", 2, lambda a, b: value_of(a, "s24") * value_of(b, "s24") >> 16)
    yield same("abs.s32", 1, abs)
    yield same("neg.s64", 1, lambda a: -a)
    yield case("dp4a.s32.u32", lambda a, b, c: c + sum(map(int.__mul__, a, b)), "s32 s8x4 u8x4 s32")
    yield case("dp2a.hi.s32.s32", lambda a, b, c: c + sum(map(int.__mul__, a, b[2:])), "s32 s16x2 s8x4 s32")
    yield case("popc.b64", int.bit_count, "u32 u64")
    yield same("clz.b32", 1, lambda a: 32 - a.bit_length())
    yield same("bfind.s32", 1, lambda a: (~a if a < 0 else a).bit_length() - 1)
    yield same("brev.b32", 1, lambda a: int(f"{a:032b}"[::-1], 2))
    yield same("bfe.u32", 3, lambda *each: field(*each, False))
    yield same("bfe.s32", 3, lambda *each: field(*each, True))
    yield same("bfi.b32", 4, inserted)
    yield same("bmsk.wrap.b32", 2, lambda a, b: 2 ** (b % 32) - 1 << a % 32)
    yield same("szext.wrap.u32", 2, lambda a, b: a % 2 ** (b % 32))
    yield same("and.b16", 2, int.__and__)
    yield same("or.b32", 2, int.__or__)
    yield same("xor.b64", 2, int.__xor__)
    yield same("not.b32", 1, int.__invert__)
    yield same("cnot.b32", 1, lambda a: not a)
    yield same("shf.l.wrap.b32", 3, lambda a, b, c: (b << 32 | a) << c % 32 >> 32)
    yield same("shf.r.clamp.b32", 3, lambda a, b, c: (b << 32 | a) >> min(c, 32))
    yield same("prmt.b32", 3, permuted)
    yield Case("lop3.b32 %0, %1, %2, %3, 0x6A;", ["u32"] * 4, lambda a, b, c: a & b ^ c)
    yield case("vsub4.s32.s32.s32.sat", in_lanes(lambda a, b, _: clamp(a - b, "s8")), "s8x4 s8x4 s8x4 s8x4")
    yield Case(
        "{ .reg .b32 a, b, c, d; mov.b64 {a, b}, %1; mov.b64 {c, d}, %2; "
        "add.cc.u32 a, a, c; addc.u32 b, b, d; mov.b64 %0, {a, b}; }",
        ["u64"] * 3,
        lambda a, b: a + b,
    )
    yield Case(
        "{ .reg .b32 a, b, c, d; mov.b64 {a, b}, %1; mov.b64 {c, d}, %2; "
        "sub.cc.u32 a, a, c; subc.u32 b, b, d; mov.b64 %0, {a, b}; }",
        ["u64"] * 3,
        lambda a, b: a - b,
    )


def comparisons():
    def test(text, types, oracle):
        return Case(f"{{ .reg .pred p; {text}; selp.b32 %0, 1, 0, p; }}", ["u32", *types.split()], oracle)

    relations = {
        "lt": lambda a, b: a < b,
        "ge": lambda a, b: a >= b,
        "ne": lambda a, b: a < b or a > b,
        "ltu": lambda a, b: not a >= b,
        "neu": lambda a, b: a != b,
        "nan": lambda a, b: a != a or b != b,
    }
    for relation, name in [*product(relations, ("f16", "f32")), *product(("lt", "ge", "ne"), ("s16", "u64"))]:
        yield test(f"setp.{relation}.{name} p, %1, %2", f"{name} {name}", relations[relation])
    yield test("setp.eq.ftz.f32 p, %1, %2", "f32 f32", lambda a, b: flushed(a) == flushed(b))
    yield test("testp.subnormal.f32 p, %1", "f32", lambda a: 0 < abs(a) < 2**-126)
    yield case("set.gt.f16x2.f16x2", in_lanes(lambda a, b: a > b), "f16x2 f16x2 f16x2")
    yield case("slct.b32.f32", lambda a, b, c: a if c >= 0 else b, "u32 u32 u32 f32")


# An oracle returns None where PTX leaves the result open.
CASES = [*arithmetic(), *conversions(), *integers(), *comparisons()]
