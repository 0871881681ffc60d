"""Integer arithmetic, logic, moves and shuffles."""

from collections.abc import Iterator

from codelet_test.backends.ipu_asm.instructions.form import Form, signed

_X, _Y = signed("x"), signed("y")
# The kinds of the second source, and the result.
_BINARY = {
    "add": ("m|s16|u16", "x + y"),
    "sub": ("m|s16|u15", "x - y"),
    "mul": ("m|s16", "x * y"),
    "min": ("m|s16|u16", f"min({_X}, {_Y})"),
    "max": ("m|s16|u16", f"max({_X}, {_Y})"),
    "and": ("m|u12", "x & y"),
    "andc": ("m|u12", "x & ~y"),
    "or": ("m|u12|hi12", "x | y"),
    "xor": ("m", "x ^ y"),
    "xnor": ("m", "~(x ^ y)"),
    "shl": ("m|u12", "x << (y & 31)"),
    "shr": ("m|u12", "x >> (y & 31)"),
    "shrs": ("m|u12", f"{_X} >> (y & 31)"),
    "cmpeq": ("m|s16|u16", "x == y"),
    "cmpne": ("m", "x != y"),
    "cmpult": ("m|u16", "x < y"),
    "cmpslt": ("m|s16", f"{_X} < {_Y}"),
}
_UNARY = {
    "abs": f"abs({_X})",
    "clz": "32 - x.bit_length()",
    "cms": "31 - (x ^ -(x >> 31) & 0xFFFFFFFF).bit_length()",
    "popc": "x.bit_count()",
    "bitrev8": "int.from_bytes(int(f'{x:032b}'[::-1], 2).to_bytes(4, 'little'), 'big')",
}
# The bytes of the result, lowest first: 0 to 3 are those of x, and 4 to 7 those of y.
_SHUFFLES = {
    "roll8l": "3456", "roll8r": "1234", "roll16": "2345", "shuf8x8lo": "0415", "shuf8x8hi": "2637",
    "sort8x8lo": "0246", "sort8x8hi": "1357", "sort4x16lo": "0145", "sort4x16hi": "2367",
    "sort8": "0213", "swap8": "1032", "swap16": "2301",
}  # fmt: skip
_WORD_SHUFFLES = {"roll32": "x1, y0", "sort4x32lo": "x0, y0", "sort4x32hi": "x1, y1"}


def forms() -> Iterator[Form]:
    for name, (kinds, result) in _BINARY.items():
        yield Form(name, "main", f"d=m x=m y={kinds}", f"d = {result}")
    yield Form("sub", "main", "d=m x=s16|u16 y=m", "d = x - y")
    # These say how the constant is extended.
    for letter, kind in (("s", "s16"), ("z", "u16")):
        for name in ("add", "cmpeq", "max", "min"):
            yield Form(name + letter, "main", f"d=m x=m y={kind}", f"d = {_BINARY[name][1]}")
        yield Form(f"sub{letter}", "main", f"d=m x={kind} y=m", "d = x - y")
    for name, result in _UNARY.items():
        yield Form(name, "main", "d=m x=m", f"d = {result}")
    yield from _aux_logic()
    yield from _moves()
    yield from _shuffles()


def _aux_logic() -> Iterator[Form]:
    for name in ("and", "andc", "or"):
        yield Form(name, "aux", "d=a x=a y=a|u12|hi12", f"d = {_BINARY[name][1]}")
        yield Form(f"{name}64", "aux", "d=q x=q y=q", f"d = {_BINARY[name][1]}")
    yield Form("not", "aux", "d=a x=a", "d = ~x")
    yield Form("not64", "aux", "d=q x=q", "d = x ^ 0xFFFFFFFFFFFFFFFF")


def _moves() -> Iterator[Form]:
    yield Form("nop", "main", "", "")
    yield Form("fnop", "aux", "", "")
    yield Form("setzi", "main", "d=m x=u20", "d = x")
    yield Form("setzi", "aux", "d=a x=u20", "d = x")
    yield Form("zero", "main", "d=m", "d = 0")
    yield Form("zero", "aux", "d=a|q", "d = 0")
    yield Form("mov", "main", "d=m x=m|a", "d = x")
    yield Form("mov", "aux", "d=a x=a", "d = x")
    yield Form("mov", "aux", "d=q x=q", "d = x")
    yield Form("atom", "main", "d=m x=a", "d = x")
    # One instruction with two names: LLVM selects with movz as PopLibs does with movnz.
    for name in ("movz", "movnz"):
        yield Form(name, "main", "r=m c=m x=m", "r = x if c else r")


def _shuffles() -> Iterator[Form]:
    for name, order in _SHUFFLES.items():
        sources = list(map(int, order))
        result = " | ".join(f"({'xy'[at // 4]} >> {at % 4 * 8} & 255) << {8 * to}" for to, at in enumerate(sources))
        is_binary = max(sources) > 3
        yield Form(name, "main", "d=m x=m y=m" if is_binary else "d=m x=m", f"d = {result}")
        if name.endswith(("16", "16lo", "16hi")):  # The aux pipe moves nothing smaller than a half.
            yield Form(name, "aux", "d=a x=a y=a" if is_binary else "d=a x=a", f"d = {result}")
    yield Form("sort4x16lo", "aux", "d=a x=b2:BU y=a", "d = x0 | y << 16")
    yield Form("sort4x16hi", "aux", "d=a x=b2:BL y=a", "d = x1 | y & 0xFFFF0000")
    for name, result in _WORD_SHUFFLES.items():
        yield Form(name, "aux", "d=a2 x=a2 y=a2", f"d0, d1 = {result}")
