"""Writes the C for a module's variables in global, constant and shared memory, and for the addresses of things."""

import re
from collections.abc import Iterator

from codelet_test.backends.cuda.ptx.form import UnsupportedError
from codelet_test.backends.cuda.ptx.literals import c_string, number_in, split_sum
from codelet_test.backends.cuda.ptx.operands import Constant
from codelet_test.backends.cuda.ptx.parse import Function, Ptx, Variable, bits_in
from codelet_test.errors import UsageError

# Each has a slot of its own, and a shared address has 32 bits.
_MOST_SHARED_VARIABLES = 4000


def plain_name(symbol: str) -> str:
    """Returns the last name in a mangled one. For a function's static variable that is the variable's own."""
    for match in re.finditer(r"(?:E|^_ZL)(\d+)(?=([A-Za-z_]\w*)$)", symbol if symbol.startswith("_Z") else ""):
        length, rest = int(match[1]), match[2]
        # A number may follow, which tells variables of one name apart.
        if length <= len(rest) and re.fullmatch(r"(_+\d+_?)?", rest[length:]):
            return rest[:length]
    return symbol[-40:]


class Variables:
    def __init__(self, ptx: Ptx) -> None:
        self._scope = ptx.scope
        defined = [each for each in ptx.variables if not each.is_extern]
        self.globals = [each for each in defined if each.space != "shared"]
        self.shared = [each for each in defined if each.space == "shared"]
        if len(self.shared) > _MOST_SHARED_VARIABLES:
            raise UsageError(f"the file's kernels are past the limit of {_MOST_SHARED_VARIABLES:,} shared variables")
        functions = [each for each in ptx.functions if each.is_defined]
        self._indices: dict[object, int] = {
            each: at for listed in (functions, self.globals, self.shared) for at, each in enumerate(listed)
        }
        # The statements that put addresses into variables, once the runtime has chosen them.
        self.links: list[str] = []

    def address_of(self, thing: Variable | Function) -> str:
        if isinstance(thing, Function):
            return f"(uint64_t)&functions[{self._indices[thing]}]"
        if thing.space != "shared":
            return f"gpu_address_of(&globals[{self._indices[thing]}])"
        slot = "DYNAMIC_SLOT" if thing.is_extern else f"FIRST_STATIC_SLOT + {self._indices[thing]}u"
        return f"({slot}) * SLOT + SLOT_START"

    def global_entries(self) -> Iterator[str]:
        """Yields a `struct variable` for each, and adds to `links`."""
        for each in self.globals:
            initial, name = self._initial_bytes(each), f"the variable {plain_name(each.name)}"
            names = f"{c_string(each.name.encode())}, {c_string(name.encode())}"
            yield f"{{{names}, {each.size}, {c_string(initial)}, {len(initial)}, {int(each.space == 'const')}}}"

    def shared_entries(self) -> Iterator[str]:
        for each in self.shared:
            name = f"the shared {plain_name(each.name)}"
            yield f"{{0, {c_string(name.encode())}, {each.size}}}"

    def _initial_bytes(self, variable: Variable) -> bytes:
        bits, initial = bits_in(variable.type), bytearray()
        for text in variable.values:
            # A large table is nearly all plain numbers.
            (value, base), shift = (Constant(int(text)), 0) if text.isdigit() else self._initial_value(text, variable)
            if base and base in self._indices:
                target = f"*(uint{bits}_t *)({self.address_of(variable)} + {len(initial)})"
                self.links.append(f"{target} = ({self.address_of(base)} + {value}u) >> {shift};")
            initial += ((value >> shift) % 2**bits).to_bytes(bits // 8, "little")
        return bytes(initial)

    def _initial_value(self, text: str, variable: Variable) -> tuple[Constant, int]:
        """In a packed struct, `0xFF00(name)` is one byte of an address. Returns a value, and its shift to the right."""
        masked = re.fullmatch(r"0xFF((?:00)*)\((.*)\)", text, re.IGNORECASE)
        unmasked, shift = (masked[2], 4 * len(masked[1])) if masked else (text, 0)
        try:
            name, offset = split_sum(unmasked)
            base = self._scope.find(name)
            if isinstance(base, Variable | Function):
                return Constant(offset, base), shift
            return Constant(number_in(unmasked, variable.type)), shift
        except UnsupportedError:
            raise UsageError(f"the initial value {text} of {variable.name}, in nvcc's PTX, can't be read") from None
