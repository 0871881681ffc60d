"""Writes the C of a module: its code as numbers, its functions and variables, and a loop with a case for each form.

runtime/gpu.h declares the structs. The C grows with the number of forms, and not with that of instructions, so a file
of hundreds of kernels compiles in a second or two.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from codelet_test.backends.cuda.ptx.encode import Encoded, Program, encode
from codelet_test.backends.cuda.ptx.form import Form, UnsupportedError
from codelet_test.backends.cuda.ptx.literals import c_string
from codelet_test.backends.cuda.ptx.parse import Function, Location, Ptx, Variable, parse
from codelet_test.backends.cuda.ptx.table import meaning_of
from codelet_test.backends.cuda.ptx.variables import Variables

# A place holds two lines of the user's: the innermost, and the outermost that it was inlined into.
LINE_BITS, FILE_BITS = 21, 10
_ENDS = ("ret", "exit", "trap")
_LONGEST_REFUSAL = 150

# Returns the number, from 1, of one of the user's files; or 0 for a file that is not the user's.
FileNumbers = Callable[[str], int]


def module_source(text: str, registering: str, number_of: FileNumbers) -> str:
    """`registering` is the name by which nvcc's object asks for the module."""
    return "\n".join(_Module(parse(text), number_of).lines(registering))


class _Places:
    """Numbers the locations of instructions. Barriers are told apart by these numbers."""

    def __init__(self, files: dict[int, int]) -> None:
        self._files = files
        self._numbers: dict[Sequence[Location], int] = {}
        self.packed: list[int] = []

    def number_of(self, locations: Sequence[Location]) -> int:
        if locations not in self._numbers:
            self._numbers[locations] = len(self.packed)
            self.packed.append(self._pack(locations))
        return self._numbers[locations]

    def _pack(self, locations: Sequence[Location]) -> int:
        users = [(self._files[file], line) for file, line, _ in locations if self._files.get(file) and line]
        if not users:
            # The compiler gives line 0 to code that it has moved or merged. The line before is the best guess.
            return self.packed[-1] if self.packed else 0
        inner, outer = (file << LINE_BITS | line % 2**LINE_BITS for file, line in (users[0], users[-1]))
        return inner if inner == outer else inner | outer << (LINE_BITS + FILE_BITS)


class _Module:
    def __init__(self, ptx: Ptx, number_of: FileNumbers) -> None:
        self._architecture, self._variables = ptx.architecture, Variables(ptx)
        self._places = _Places({own: number_of(path) for own, path in ptx.files.items()})
        self._program = Program(self._places.number_of)
        self._functions = {each: encode(each, self._program) for each in ptx.functions if each.is_defined}

    def lines(self, registering: str) -> Iterator[str]:
        yield from (f'#include "{name}"' for name in ("gpu.h", "numbers.h", "fragments.h"))
        yield from self._tables()
        yield from self._link()
        yield from self._run()
        yield f"static struct module module = {{{self._fields()}}};"
        yield f"void **{registering}(void *unused) {{ return gpu_register(&module); }}"

    def _tables(self) -> Iterator[str]:
        program = self._program
        # A compiler reads a string many times faster than a list of numbers.
        code = c_string(array("i", program.code).tobytes())
        yield f"static const char bytes[] __attribute__((aligned(4))) = {code};"
        yield _array("uint64_t k[]", (f"{each.value % 2**64}u" for each in program.constants), "0")
        yield _array("const int64_t places[]", map(str, self._places.packed), "0")
        forms = (f"{{{program.lengths[number]}, {_flow_of(form)}}}" for form, number in program.forms.items())
        yield _array("const uint8_t forms[][2]", forms)
        yield _array("const struct function functions[]", (_function(*each) for each in self._functions.items()))
        yield _array("struct variable globals[]", self._variables.global_entries())
        yield _array("struct variable shared[]", self._variables.shared_entries())

    def _link(self) -> Iterator[str]:
        yield "static void link(void) {"
        for constant, index in self._program.constants.items():
            if constant.base:
                yield f"k[{index}] += {self._variables.address_of(constant.base)};"
        yield from self._variables.links
        yield "}"

    def _run(self) -> Iterator[str]:
        yield "static void run(struct thread *t) {"
        yield "const site code = (site)bytes; uint64_t *r = t->registers;"
        yield "for (site i = t->next, next;; i = next) switch (*i) {"
        for form, number in self._program.forms.items():
            yield f"case {number}: next = i + {self._program.lengths[number]}; {{ {_meaning(form)} }} break;"
        yield "default: __builtin_unreachable(); } }"

    def _fields(self) -> str:
        fields = {
            **{name: name for name in ("forms", "places", "functions", "globals", "shared", "link", "run")},
            "code": "(site)bytes",
            "code_length": len(self._program.code),
            "function_count": len(self._functions),
            "global_count": len(self._variables.globals),
            "shared_count": len(self._variables.shared),
            "architecture": self._architecture,
        }
        return _designated(fields)


def _array(declaration: str, entries: Iterable[str], spare: str = "{0}") -> str:
    """It ends with a spare entry, since C has no empty arrays."""
    return f"static {declaration} = {{{', '.join([*entries, spare])}}};"


def _designated(fields: Mapping[str, object]) -> str:
    return ", ".join(f".{name} = {value}" for name, value in fields.items())


def _function(function: Function, encoded: Encoded) -> str:
    layout = encoded.layout

    def listed(parameters: list[Variable]) -> list[str]:
        return [*(f"{{{layout.offsets[each]}, {each.size}}}" for each in parameters), "{0}"]

    fields = {
        "name": c_string(function.name.encode()),
        "entry": encoded.entry,
        "registers": layout.register_count,
        "frame_bytes": layout.frame_bytes,
        "addressable_bytes": layout.addressable_bytes,
        "static_shared_bytes": sum(each.size for each in layout.shared),
        "most_threads": function.most_threads,
        "parameter_count": len(function.parameters),
        "parameters": f"(const struct parameter[]){{{', '.join(listed(function.parameters))}}}",
        "result": listed(function.results)[0],
    }
    return f"{{{_designated(fields)}}}"


def _flow_of(form: Form) -> str:
    if form.opcode == "bra":
        return "JUMPS | GOES_ON" if form.operands[1:] else "JUMPS"
    return "0" if form.name in _ENDS else "GOES_ON"


def _meaning(form: Form) -> str:
    try:
        return meaning_of(form)
    except UnsupportedError:
        words = " ".join(["the PTX instruction", *form.opcode.split()])
        return f"gpu_refuse(i, {c_string(words[:_LONGEST_REFUSAL].encode())});"
