"""The names of `--target`."""

import re

NATIVE_TARGET = "native"
# The vector lengths that qemu can emulate, in bits.
_BITS = {"sve": (128, 256, 512, 1024, 2048), "rvv": (128, 256, 512, 1024)}
_NAME = re.compile(r"\s*(?:(native|aarch64|riscv64)|(sve|rvv)(?:\s*:\s*([0-9]{1,9}))?)\s*", re.IGNORECASE)


def target_named(text: str) -> str:
    """Returns the name as reports spell it."""
    if not (match := _NAME.fullmatch(text.lower())):
        raise ValueError("is not one of native, aarch64, sve:BITS, riscv64, rvv:BITS; spaces separate several")
    plain, family, bits = match.groups()
    if plain:
        return plain
    if int(bits or 0) not in _BITS[family]:
        choices = ", ".join(f"{family}:{each}" for each in _BITS[family])
        raise ValueError(f"needs a vector length in bits: one of {choices}")
    return f"{family}:{int(bits)}"


def is_target(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def on_target(name: str, target: str) -> str:
    """Returns the name of a kernel or a file, with its target if it has one."""
    return f"{name} @{target}".lstrip() if target else name
