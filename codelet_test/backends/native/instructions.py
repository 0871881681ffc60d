"""Names the instructions that a processor lacks, from the one that it refused or from a compiler's errors.

An instruction that is not known here, or that the processor does have, stays a crash. So does a deliberate trap.
"""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from codelet_test.backends.native.target import Target
from codelet_test.errors import LacksInstructionsError

# The starts of x86 instructions in hex, up to the opcode: with a VEX or an EVEX prefix, in each opcode map.
_VEX2, _VEX3, _EVEX2 = "c4[02468ace]2..", "c4[02468ace]3..", "62.[2a]...."
# Each has its name, its flag in /proc/cpuinfo and its encodings. The first that matches and is lacking counts.
_X86 = (
    ("AMX", "amx_tile", f"{_VEX2}(49|4b|5c|5e|6c)"),
    ("AMX-FP16", "amx_fp16", "c4[02468ace]2.[3b]5c"),
    ("FMA4", "fma4", f"{_VEX3}(5[c-f]|[67][89a-f])"),
    ("TBM", "tbm", "8f[02468ace](9..0[12]|a..10)"),
    ("XOP", "xop", f"8f[02468ace][89a]|{_VEX3}4[89]"),
    ("AVX-VNNI", "avx_vnni", f"{_VEX2}5[0-3]"),
    ("AVX-VNNI-INT8", "avx_vnni_int8", "c4[02468ace]2.[^159d]5[01]"),
    ("AVX-IFMA", "avx_ifma", f"{_VEX2}b[45]"),
    ("AVX-NE-CONVERT", "avx_ne_convert", f"{_VEX2}(72|b[01])"),
    ("FMA", "fma", f"{_VEX2}[9ab][6-9a-f]"),
    ("F16C", "f16c", f"{_VEX2}13|{_VEX3}1d"),
    ("BMI2", "bmi2", f"{_VEX2}f[2-7]|{_VEX3}f0"),
    ("GFNI", "gfni", f"(0f38|{_VEX2}|{_EVEX2})cf|(0f3a|{_VEX3}|62.[3b]....)c[ef]"),
    ("AVX-512", "avx512f", "62|c5..(4[1-7ab]|9[0-389])|c4[02468ace]1..(4[1-7ab]|9[0-389])"),
    ("AVX512-FP16", "avx512_fp16", "62.[56de]|62.[3b].[048c]..(08|0a|26|27|56|57|66|67|c2)|62.[3b].[6e]..c2"),
    ("AVX512-BF16", "avx512_bf16", "62.[2a].[67ef]..72|62.[2a].[6e]..52"),
    ("AVX512-4FMAPS", "avx512_4fmaps", "62.[2a].[7f]..[9a][ab]"),
    ("AVX512-4VNNIW", "avx512_4vnniw", "62.[2a].[7f]..5[23]"),
    ("AVX512-VNNI", "avx512_vnni", f"{_EVEX2}5[0-3]"),
    ("AVX512-VP2INTERSECT", "avx512_vp2intersect", f"{_EVEX2}68"),
    ("AVX512-VBMI", "avx512vbmi", f"{_EVEX2}(75|7d|83|8d)"),
    ("AVX512-VBMI2", "avx512_vbmi2", f"{_EVEX2}6[23]|62.[23ab]....7[0-3]"),
    ("AVX512-IFMA", "avx512ifma", f"{_EVEX2}b[45]"),
    ("AVX512-BITALG", "avx512_bitalg", f"{_EVEX2}(54|8f)"),
    ("AVX512-VPOPCNTDQ", "avx512_vpopcntdq", f"{_EVEX2}55"),
    ("AVX512-ER", "avx512er", f"{_EVEX2}c[8a-d]"),
    ("AVX512-PF", "avx512pf", f"{_EVEX2}c[67]"),
    ("AVX or AVX2", "avx2", "c[45]"),
    ("SHA", "sha_ni", "0f38c[89a-d]|0f3acc"),
    ("SSE4a", "sse4a", "0f7[89]|0f2b"),
    ("3DNow!", "3dnow", "0f0[ef]"),
    ("SSSE3 or SSE4", "sse4_2", "0f3[8a]"),
)
_X86_PREFIXES = "(?:66|67|f2|f3|[23][6e]|6[45]|4.)*+"
# Each has its name, its bit in AT_HWCAP with AT_HWCAP2 above that, and pairs of a mask and a value.
_AARCH64 = (
    ("SVE", 22, ((0x1E000000, 0x04000000),)),
    ("SME", 64 + 23, ((0x9E000000, 0x80000000), (0xFFFFF8FF, 0xD503407F), (0xFFFFF800, 0x04BF5800))),
    ("SVE2", 64 + 1, ((0x1E000000, 0x04000000),)),
    ("Arm's dot product", 20, ((0x9FE0FC00, 0x0E809400), (0x9FC0F400, 0x0F80E000))),
    ("Arm's I8MM", 64 + 13, ((0xDFE0F400, 0x4E80A400), (0xBFE0FC00, 0x0E809C00), (0xBF40F400, 0x0F00F000))),
    ("Arm's BF16", 64 + 14, ((0xBF60EC00, 0x2E40EC00), (0xBF40F400, 0x0F40F000), (0xBFFFFC00, 0x0EA16800))),
    ("Arm's FP16", 10, ((0x9F60C400, 0x0E400400), (0x9F7E0C00, 0x0E780800), (0x5EC00000, 0x1EC00000))),
    ("Arm's LSE", 8, ((0x3F200C00, 0x38200000), (0x3FA07C00, 0x08A07C00))),
)
# Vector code starts with a vsetvl or by reading vlenb, and neither is ever illegal where there are vectors.
_RISCV = (
    ("RVV", ((0x707F, 0x7057), (0xFFF0207F, 0xC2202073))),
    ("Zfh", ((0x707F, 0x1007), (0x707F, 0x1027), (0x0600007F, 0x04000053))),
)
# What a compiler says of code for another kind of processor, by the name of its instructions.
_FOREIGN = {
    "x86": r"\b(\w*intrin|cpuid)\.h'?:? (No such|file not)|only meant to be used on x86"
    r"|(unrecognized|unsupported).*option.*'-m(s?sse|avx|fma|amx|f16c)",
    "NEON": r"arm_(neon|fp16)\.h'?:? (No such|file not)|NEON (support|intrinsics) not",
    "SVE": r"arm_sve\.h'?:? (No such|file not)|requires ISA extension 'sve|SVE support not|requires the SVE",
    "RVV": r"riscv_vector\.h'?:? (No such|file not)|intrinsics require the vector ext",
}
_REFUSED_INTRINSIC = r"/(fma4|xop|amx\w+|avx\w+?)(?:vl)?intrin\.h:\d+:\d+: error: inlin|target feature '([\w.-]+)'"


def lacking_error(kernel: str, instructions: str, evidence: str) -> LacksInstructionsError:
    error = LacksInstructionsError(
        f"{kernel} needs {instructions} instructions, which the processor lacks; run it on one that has them, "
        f"or under an emulator with --target or --runner\n{evidence}".strip()
    )
    error.instructions = instructions
    return error


def lacking_at(record: str, is_emulated: bool) -> str | None:
    """`record` is what runtime/traps.h notes of an illegal instruction."""
    processor, code, *capabilities = record.split()
    word, (low, high) = int.from_bytes(bytes.fromhex(code)[:4], "little"), (int(each, 16) for each in capabilities)
    if processor == "x86_64":
        present = frozenset() if is_emulated else _host_flags()
        names = (name for name, flag, start in _X86 if flag not in present and _starts(code, start))
    elif processor == "aarch64":
        names = (name for name, bit, forms in _AARCH64 if not (high << 64 | low) >> bit & 1 and _is_of(word, forms))
    else:
        names = (name for name, forms in _RISCV if processor == "riscv64" and _is_of(word, forms))
    return next(names, None)


def lacking_in(errors: str, target: Target) -> str | None:
    """Returns the instructions for want of which a file does not compile, if that is the cause."""
    # Where the processor has them, it is the compiler or its flags that are at fault.
    processor, runner = target.processor, " ".join(target.tools.runner)
    has = {
        "x86": processor in ("x86_64", "i386"),
        "NEON": processor in ("aarch64", "arm"),
        "SVE": processor == "aarch64" and not re.search("sve=off|cortex-|neoverse-n1", runner),
        "RVV": processor == "riscv64" and (not runner or bool(re.search("v=(true|on)|max", runner))),
    }
    for name, pattern in _FOREIGN.items():
        if not has[name] and re.search(pattern, errors):
            return name
    refused = (header or feature for header, feature in re.findall(_REFUSED_INTRINSIC, errors))
    known = {_plain(flag): (name, flag) for name, flag, _ in _X86} | {"amxint8": _X86[0][:2], "amxbf16": _X86[0][:2]}
    found = (known[_plain(each)] for each in refused if _plain(each) in known and processor == "x86_64")
    return next((name for name, flag in found if flag not in _host_flags()), None)


def _starts(code: str, start: str) -> bool:
    return bool(re.match(f"{_X86_PREFIXES}(?:{start})", code))


def _is_of(word: int, forms: tuple[tuple[int, int], ...]) -> bool:
    return any(word & mask == value for mask, value in forms)


def _plain(name: str) -> str:
    return re.sub("[_.-]", "", name)


@cache
def _host_flags() -> frozenset[str]:
    with suppress(OSError):
        if found := re.search(r"(?m)^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(errors="replace")):
            return frozenset(found[1].split())
    return frozenset()
