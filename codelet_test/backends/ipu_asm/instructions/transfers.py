"""Loads and stores. The usual access goes straight to the bytes, and any other through `memory.py`."""

from collections.abc import Iterator

from codelet_test.backends.ipu_asm.instructions.form import Form, signed

# The kinds of the destination, the size in bytes, and the result from the value v.
_LOADS = {
    "ldz8": ("m", 1, "v"),
    "lds8": ("m", 1, signed("v", 8)),
    "ldb8": ("a", 1, "v * 0x01010101"),
    "ldz16": ("m", 2, "v"),
    "lds16": ("m", 2, signed("v", 16)),
    "ldb16": ("a", 2, "v * 0x10001"),
    "ld32": ("m|a", 4, "v"),
    "ld64": ("q", 8, "v"),
}
# Three addresses of 21 bits in a pair of registers. The third lies on top of the other two.
_UNPACK = ["p0 = pack0 & 0x1FFFFF", "p1 = pack1 & 0x1FFFFF", "p2 = pack0 >> 21 | pack1 >> 10 & 0x1FF800"]
_PACK = "pack0 = p0 & 0x1FFFFF | p2 << 21; pack1 = p1 & 0x1FFFFF | (p2 & 0x1FF800) << 10"


def _load(result: str, size: int, address: str = "p") -> str:
    """IS_USED_D is false if the result d is thrown away, and the load is there to move a pointer."""
    usual = f"not {address} & {0xFFF00000 | size - 1:#x} and loadable[{address} >> 3]"
    value = f"M{size}[{address} >> {size.bit_length() - 1}]"
    return f"{result} = {value} if {usual} else memory.load(w, SITE, {address}, {size}, IS_USED_{result[0].upper()})"


def _store(size: int, address: str = "p") -> str:
    logged = f"word = {address} >> 2; stored(word)"
    if size == 8:
        logged += "; stored(word + 1)"
    return (
        f"if not {address} & {0xFFF00000 | size - 1:#x} and storable[{address} >> 3]: "
        f"M{size}[{address} >> {size.bit_length() - 1}] = x; {logged}\n"
        f"else: memory.store(w, SITE, {address}, {size}, x)"
    )


def _apart(*addresses: str) -> str:
    """The accesses of one instruction must go to different memory elements."""
    pairs = [(first, second) for index, first in enumerate(addresses) for second in addresses[index + 1 :]]
    return "\n".join(
        f"if ELEMENTS[{first} >> 3] == ELEMENTS[{second} >> 3]: memory.conflict(SITE, {first}, {second})"
        for first, second in pairs
    )


def _addressed(name: str, register: str, size: int, access: str, index: str = "m|") -> Iterator[Form]:
    """Yields the forms by base, delta and offset; the same without the delta; and with a pointer that moves on."""
    for delta, added in (("delta=m", "+ delta"), ("", "")):
        address = f"p = base {added} + offset * {size} & 0xFFFFFFFF"
        yield Form(name, "main", f"{register} base=m {delta} offset={index}u12", f"{address}\n{access}")
    meaning = f"p = base + pointer & 0xFFFFFFFF\n{access}\npointer += step * {size}"
    yield Form(f"{name}step", "main", f"{register} base=m pointer=m+= step={index}s8", meaning)


def _paced(name: str, registers: str, accesses: dict[str, str], sizes: tuple[int, ...] = (8, 8, 8)) -> Form:
    """Each address then moves by its size times the stride that its two bits of `choice` pick: 1, or a 10-bit field."""
    lines = [*_UNPACK, *accesses.values(), _apart(*accesses)]
    for index, (address, size) in enumerate(zip(accesses, sizes, strict=False)):
        field = signed(f"strides >> 10 * (choice >> {2 * index} & 3) - 10 & 1023", 10)
        lines.append(f"{address} += {size} * {field} if choice & {3 << 2 * index} else {size}")
    return Form(name, "main", f"{registers} pack=m2+= strides=m choice=u8", "\n".join([*lines, _PACK]))


def forms() -> Iterator[Form]:
    for name, (kinds, size, result) in _LOADS.items():
        access = _load("d", size)
        if result != "v":
            access += f"\nv = d; d = {result}"
        yield from _addressed(name, f"d={kinds}", size, access)
    wide = ["if p & 15: memory.check(SITE, 'load', p, 16)", "p1 = p + 8", _load("d0", 8), _load("d1", 8, "p1")]
    yield from _addressed("ld128", "d=q2", 16, "\n".join([*wide, _apart("p", "p1")]))

    yield from _addressed("st32", "x=a", 4, _store(4))
    yield from _addressed("st32", "x=m", 4, _store(4), index="")
    yield from _addressed("st64", "x=q", 8, _store(8))
    yield Form("stm32", "main", "x=m base=m offset=m", f"p = base + offset * 4 & 0xFFFFFFFF\n{_store(4)}")
    yield Form("stm32step", "main", "x=m pointer=m+= step=m", f"p = pointer\n{_store(4)}\npointer += step * 4")

    # Loads at base + delta, and the next delta from a list of 16-bit ones.
    for name, kind, size, factor in (("ldd16b16", "a", 2, 0x10001), ("ldd16a32", "a", 4, 1), ("ldd16a64", "q", 8, 1)):
        loads = f"p = base + delta & 0xFFFFFFFF\n{_load('d', size)}\n{_load('next_delta', 2, 'deltas')}"
        meaning = f"{loads}\n{_apart('p', 'deltas')}\nd *= {factor}; delta = next_delta; deltas += 2"
        yield Form(name, "main", f"d={kind} deltas=m++ base=m delta=m@", meaning)

    yield Form("tapack", "main", "d=m2 x=m y=m z=m", f"p0, p1, p2 = x, y, z\n{_PACK}\nd0, d1 = pack0, pack1")
    yield _paced("ld2x64pace", "d=q e=q", {"p0": _load("d", 8, "p0"), "p1": _load("e", 8, "p1")})
    for name, size, factor in (("ld64a32pace", 4, 1), ("ld64b16pace", 2, 0x10001)):
        narrow = f"{_load('e', size, 'p1')}\ne *= {factor}"
        yield _paced(name, "d=q e=a", {"p0": _load("d", 8, "p0"), "p1": narrow}, (8, size))
    yield _paced("ldst64pace", "d=q x=q", {"p0": _load("d", 8, "p0"), "p2": _store(8, "p2")})
    yield _paced("st64pace", "x=q", {"p2": _store(8, "p2")})
    both = {"p0": _load("d0", 8, "p0"), "p1": _load("d1", 8, "p1")}
    yield _paced("ld2xst64pace", "d=q2 x=q", both | {"p2": _store(8, "p2")})
