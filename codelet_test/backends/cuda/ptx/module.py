"""Writes the C of a module: its code as numbers, its functions and variables, and a loop with a case for each form."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence

from codelet_test.backends.cuda.ptx.encode import Constant, Encoded, Encoder, Program, number_in, split_sum
from codelet_test.backends.cuda.ptx.form import Form, UnsupportedError
from codelet_test.backends.cuda.ptx.parse import Function, Location, Ptx, Variable, bits_in, parse
from codelet_test.backends.cuda.ptx.table import meaning_of
from codelet_test.errors import UsageError

# A place holds two lines of the user's: the innermost, and the outermost that it was inlined into.
LINE_BITS, FILE_BITS = 21, 10
_MOST_SHARED_VARIABLES = 4000
_ENDS = ("ret", "exit", "trap")

# Returns the number, from 1, of one of the user's files; or 0 for a file that is not the user's.
FileNumbers = Callable[[str], int]


def module_source(text: str, registering: str, number_of: FileNumbers) -> str:
    """`registering` is the name by which nvcc's object asks for the module."""
    return "\n".join(_Module(parse(text), number_of).lines(registering))


def _literal(data: bytes) -> str:
    """A compiler reads a string many times faster than a list of numbers."""
    return '"' + "".join(map(_ESCAPES.__getitem__, data)) + '"'


_ESCAPES = [f"\\{byte:03o}" for byte in range(256)]


def plain_name(symbol: str) -> str:
    """Returns the last name in a mangled one. For a function's static variable that is the variable's own."""
    match = re.search(r"E(\d+)([A-Za-z_]\w*)$", symbol)
    while (
        match
        and len(re.sub(r"_+\d+$", "", match[2])) > int(match[1])
        and (later := re.search(r"E(\d+)([A-Za-z_]\w*)$", match[2]))
    ):
        match = later
    match = match or re.fullmatch(r"_ZL(\d+)(\w+)", symbol)
    return match[2][: int(match[1])] if match and symbol.startswith("_Z") else symbol[-40:]


class _Module:
    def __init__(self, ptx: Ptx, number_of: FileNumbers) -> None:
        self._ptx, self._files = ptx, {own: number_of(path) for own, path in ptx.files.items()}
        # By the locations of an instruction, its number; and by that, its place. Barriers are told apart by the number.
        self._numbers: dict[Sequence[Location], int] = {}
        self._places: list[int] = []
        self._program = Program(self._place_of)
        self._functions = {each: Encoder(each, self._program).encoded() for each in ptx.functions if each.is_defined}
        self._globals = [each for each in ptx.variables if each.space != "shared" and not each.is_extern]
        self._shared = [each for each in ptx.variables if each.space == "shared" and not each.is_extern]
        if len(self._shared) > _MOST_SHARED_VARIABLES:
            raise UsageError(f"the file's kernels are past the limit of {_MOST_SHARED_VARIABLES:,} shared variables")
        self._indices = {
            each: at for listed in (self._functions, self._globals, self._shared) for at, each in enumerate(listed)
        }

    def lines(self, registering: str) -> Iterator[str]:
        program = self._program
        yield from ('#include "gpu.h"', '#include "numbers.h"')
        yield f"static const char bytes[] __attribute__((aligned(4))) = {_literal(array('i', program.code).tobytes())};"
        yield f"static uint64_t k[] = {{{''.join(f'{each.value % 2**64}u,' for each in program.constants)} 0}};"
        yield f"static const int64_t places[] = {{{''.join(f'{each},' for each in self._places)} 0}};"
        flows = (
            f"{{{length}, {_flow_of(form)}}}," for form, length in zip(program.forms, program.lengths, strict=True)
        )
        yield f"static const uint8_t forms[][2] = {{{''.join(flows)} {{0}}}};"
        yield from (
            "static const struct function functions[] = {",
            *map(_function, self._functions, self._functions.values()),
            "{0}};",
        )
        links = [f"k[{at}] += {self._address_of(each.base)};" for each, at in program.constants.items() if each.base]
        yield from (
            "static struct variable globals[] = {",
            *(self._global(each, links) for each in self._globals),
            "{0}};",
        )
        names = (_literal(f"the shared {plain_name(each.name)}".encode()) for each in self._shared)
        yield from (
            "static struct variable shared[] = {",
            *(f"{{0, {name}, {each.size}}}," for name, each in zip(names, self._shared, strict=True)),
            "{0}};",
        )
        yield from ("static void link(void) {", *links, "}")
        yield "static void run(struct thread *t) { const site code = (site)bytes; uint64_t *r = t->registers;"
        yield "for (site i = t->next, next;; i = next) switch (*i) {"
        for (form, number), length in zip(program.forms.items(), program.lengths, strict=True):
            yield f"case {number}: next = i + {length}; {{ {_meaning(form)} }} break;"
        yield "default: __builtin_unreachable(); } }"
        counts = f"{len(self._functions)}, {len(self._globals)}, {len(self._shared)}, {self._ptx.architecture}"
        yield f"static struct module module = {{(site)bytes, {len(program.code)}, forms, places, functions, globals, shared, {counts}, link, run}};"
        yield f"void **{registering}(void *unused) {{ return gpu_register(&module); }}"

    def _place_of(self, locations: Sequence[Location]) -> int:
        if locations not in self._numbers:
            lines = [
                self._files[file] << LINE_BITS | line % 2**LINE_BITS
                for file, line, _ in locations
                if self._files.get(file) and line
            ]
            self._numbers[locations] = len(self._places)
            place = lines[0] | (lines[-1] if lines[-1] != lines[0] else 0) << (LINE_BITS + FILE_BITS) if lines else 0
            # The compiler gives line 0 to code that it has moved or merged. The line before is the best guess.
            self._places.append(place or (self._places or [0])[-1])
        return self._numbers[locations]

    def _address_of(self, thing: Variable | Function) -> str:
        if isinstance(thing, Function):
            return f"(uint64_t)&functions[{self._indices[thing]}]"
        if thing.space != "shared":
            return f"gpu_address_of(&globals[{self._indices[thing]}])"
        return f"({'DYNAMIC_SLOT' if thing.is_extern else f'FIRST_STATIC_SLOT + {self._indices[thing]}u'}) * SLOT + SLOT_START"

    def _global(self, variable: Variable, links: list[str]) -> str:
        """Returns its entry, and adds to `links` the statements that put addresses into it."""
        size, initial = bits_in(variable.type) // 8, bytearray()
        for text in variable.values:
            if text.isdigit():
                constant, shift = Constant(int(text)), 0
            else:
                constant, shift = self._initial(text, variable)
            if constant.base in self._indices and constant.base:
                value = f"({self._address_of(constant.base)} + {constant.value}u) >> {shift}"
                links.append(f"*(uint{8 * size}_t *)({self._address_of(variable)} + {len(initial)}) = {value};")
            initial += (constant.value % 2 ** (8 * size)).to_bytes(size, "little")
        names = (_literal(each.encode()) for each in (variable.name, f"the variable {plain_name(variable.name)}"))
        return f"{{{', '.join(names)}, {variable.size}, {_literal(bytes(initial))}, {len(initial)}, {int(variable.space == 'const')}}},"

    def _initial(self, text: str, variable: Variable) -> tuple[Constant, int]:
        """In a packed struct, `0xFF00(name)` is one byte of an address. Returns a value, and its shift to the right."""
        mask = re.fullmatch(r"0xFF((?:00)*)\((.*)\)", text, re.IGNORECASE)
        try:
            name, offset = split_sum(mask[2] if mask else text)
            base = self._ptx.scope.find(name)
            if isinstance(base, Variable | Function):
                return Constant(offset, base), 4 * len(mask[1]) if mask else 0
            return Constant(number_in(text, variable.type)), 0
        except UnsupportedError:
            raise UsageError(f"the initial value {text} of {variable.name}, in nvcc's PTX, can't be read") from None


def _function(function: Function, encoded: Encoded) -> str:
    parameters, results = (
        "".join(f"{{{encoded.offsets[each]}, {each.size}}}," for each in listed)
        for listed in (function.parameters, function.results)
    )
    numbers = (*encoded[:4], sum(each.size for each in encoded.shared), function.most_threads, len(function.parameters))
    return f"{{{_literal(function.name.encode())}, {', '.join(map(str, numbers))}, (const struct parameter[]){{{parameters} {{0}}}}, {results}}},"


def _flow_of(form: Form) -> str:
    if form.opcode == "bra":
        return "JUMPS | GOES_ON" if form.operands[1:] else "JUMPS"
    return "0" if form.words[0] in _ENDS else "GOES_ON"


def _meaning(form: Form) -> str:
    try:
        if " " in form.opcode:  # The encoder could not read an operand, and has left them all here.
            raise UnsupportedError
        return meaning_of(form)
    except UnsupportedError:
        return f"gpu_refuse(i, {_literal(('the PTX instruction ' + ' '.join(form.opcode.split()))[:150].encode())});"
