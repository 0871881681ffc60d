"""Tells which processor an assembly file seems to be for. It is a guess, which only words errors."""

import re
from pathlib import Path

_COMMENTS = rb"(?s:/\*.*?\*/)|//.*"
_IPU_REGISTER = rb"\$[ma](\d|zero|vertex_base|worker_base)"
_SIGNS = {
    "x86_64": rb"%[re](ax|bx|cx|dx|si|di|sp)\b|\b(r(ax|bx|cx|dx|si|di|sp)|[xyz]mm\d+)\b|\.intel_syntax",
    "riscv64": rb"\bvset\w+|\b[fv]\w+\.[sdv]+\s+[fv]\w+,|\([ast]\d\)|\b[at][0-6]\s*,\s*[at][0-6]\b",
    "aarch64": rb"\b[vz]\d+\.\d*[bhsd]\b|\[x\d+\b|\b[xwsd]\d+\s*,\s*[xwsd]\d+\b",
}


def processor_of(path: str) -> str | None:
    """Returns the processor whose registers the file names, or None if it names the IPU's, or none that is known."""
    try:
        code = re.sub(_COMMENTS, b"", Path(path).read_bytes()).lower()
    except OSError:
        return None
    if re.search(_IPU_REGISTER, code):
        return None
    return next((processor for processor, sign in _SIGNS.items() if re.search(sign, code)), None)
