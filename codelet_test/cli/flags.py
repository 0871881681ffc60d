"""Every flag of every command, by topic. Each has a field of the same name in `Request`."""

import math
import re
from functools import partial

from codelet_test.cli.flag import Flag, amount, boolean, one_of, switch, whole
from codelet_test.model.limits import MAX_ALIGN_START, MAX_ELEMENTS, MAX_LANES, MAX_TESTS, MAX_TILES, WORKERS
from codelet_test.model.settings import DEVICE_TYPES, ESTIMATED, device_named
from codelet_test.model.targets import target_named
from codelet_test.numerics.conversion import ROUNDINGS
from codelet_test.numerics.formats import QUARTER_LAYOUTS, Format, any_format_named, format_named
from codelet_test.numerics.text import read_number
from codelet_test.plan.shard import shard_named
from codelet_test.poplibs.choice import FAMILIES


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None


def _domain(text: str) -> tuple[str, tuple[int | float, int | float]]:
    name, _, text = text.rpartition("=")
    try:
        low, high = map(read_number, text.split(":"))
    except (ValueError, OverflowError):
        low = high = math.nan
    if math.isnan(low) or math.isnan(high):
        raise ValueError("is not LOW:HIGH, two decimal or hex numbers such as -1:1 or 0x1p-8:inf")
    if low > high:
        raise ValueError(f"runs backwards: write {':'.join(reversed(text.split(':')))}")
    return name.strip(), (low, high)


def _types(text: str) -> tuple[Format, ...]:
    return tuple(format_named(word) for word in text.strip(", ").split(","))


def _power_of_two(text: str, most: int = MAX_ALIGN_START) -> int:
    value = whole(1, most)(text)
    if value & (value - 1):
        raise ValueError(f"is not a power of two; the next is {1 << value.bit_length()}")
    return value


def _operand_offset(text: str) -> tuple[str, int]:
    name, has_offset, offset = text.partition("=")
    if not (name.strip() and has_offset):
        raise ValueError("is not NAME=BYTES, such as a=4")
    return name.strip(), whole(0, MAX_ALIGN_START)(offset)


def _input_value(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise ValueError("is not NAME=VALUE, such as a=-1 or b=lowest")
    return name, value.lower()


def _percent(text: str) -> float:
    return amount(text.removesuffix("%"))


def _seconds(text: str) -> float:
    if not 0 < amount(text) <= 10**6:
        raise ValueError("is not a time from above 0 to 1,000,000 seconds")
    return amount(text)


def _address(text: str) -> str:
    if not text.strip():  # Dask would start a cluster of its own.
        raise ValueError("is no address; give one such as tcp://127.0.0.1:8786")
    return text.strip()


# fmt: off
SELECTING = [
    Flag("--family", "NAME", "unary, binary or cast: what that PopLibs tool selects. Default: the three. Also "
         "ternary, reduce, scaled and all.", one_of(*FAMILIES)),
    Flag("--vertex", "NAME", "Built-in vertices, by name or by operation; `list` shows them.", many=True, tools="UBC"),
    Flag("--vertexRE", "REGEX", "Vertices whose name this is found in.", _pattern, tools="UB"),
    Flag("--operation", "NAME", "What is computed, such as add, exp or softmax.", many=True, tools="UB"),
    Flag("--data-type", "TYPE", "The inputs' type, such as half, float, bfloat16 or int8.", any_format_named,
         many=True, tools="UBC"),
    Flag("--input-types", "TYPE", "For scaled_add and its like: the types of a, b and the scales, such as half half "
         "float.", _types, many=True, shortest="--inp"),
    Flag("--cast", "TYPE", "Destination types of casts.", format_named, many=True, tools="C"),
    Flag("--output-type", "TYPE", "Output types of the DualOutput vertex, of reductions, or of your kernel.",
         any_format_named, many=True, tools="B"),
    Flag("--allow-misaligned", "BOOL", "Which VectorOuter vertices; alone, it selects only those.", boolean,
         many=True, tools="B"),
    Flag("--reduce", "NAME", "Reductions: short for --family reduce --operation NAME.", many=True),
    Flag("--update", "[BOOL]", "Which reductions: those that add to their output, or the others.", boolean,
         many=True, bare="true"),
]
SIZES = [
    Flag("--size", "SIZE", "N, [a,b,c], RxC, A..B or m=3,k=5..9; each is a test. Default: [25,12,21], or a sweep "
         "for --codelet.",
         many=True, tools="UBC", holds="sizes"),
    Flag("--size2", "SIZE", "The length of B for VectorInner and VectorOuter; one for each --size.",
         many=True, tools="B", holds="sizes"),
    Flag("--b-slices", "N", "Cut data and B of VectorInner1D into N parts.", whole(1, MAX_ELEMENTS), default="1",
         tools="B"),
    Flag("--align-start", "N", "Start operands N bytes past an aligned address; each is a test.",
         whole(0, MAX_ALIGN_START), many=True, tools="UBC"),
    Flag("--align-only", "OPERAND", "--align-start is for this operand alone; the others are aligned."),
    Flag("--align-each", "NAME=N", "Start each of these operands N bytes past an aligned address: a=4 b=8.",
         _operand_offset, many=True, release=2),
    Flag("--calls", "N", "Make a --call N times in each test, in one process.", whole(1, 10**7), default="1",
         release=2),
    Flag("--preceded-by", "N", "Put N elements or rows of zeros before the data, and run only the ends of the grid.",
         whole(0, 2**33), default="0", release=4),
    Flag("--offset-operands", "[BYTES]", "The distance from the first operand to the second; 0 is adjacent.",
         whole(0, 2**31, multiple=8), bare="0", tools="B"),
]
DATA = [
    Flag("--random-seed", "[N]", "0 gives counting data.", whole(0, 2**64 - 1), default="1", bare="1", tools="UBC"),
    Flag("--data-start", "N", "Take the data from this place in the seed's stream of values.", whole(0, 2**40)),
    Flag("--input-value", "NAME=VALUE", "Give every element of that input this value: a number, lowest or highest.",
         _input_value, many=True, release=2),
    Flag("--plant", "NAME=VALUE", "Give that input this value in two elements: one in its body, and the last.",
         _input_value, many=True, release=3),
    Flag("--fp8-format", "[F143|F152]", "The format of quarter data.", one_of(*QUARTER_LAYOUTS), default="F143",
         bare="F143", tools="UBC"),
    Flag("--fp8-scale", "[N]", "Quarter data is scaled by 2^N.", whole(-32, 31), default="0", bare="0", tools="UBC"),
]
CHECKS = [
    Flag("--max-ulp", "X", "Allow a float to be off by X units in its last place. Default: the operation's limit.",
         amount),
    switch("--ignore-data", "Skip the checks of values.", tools="UBC"),
    switch("--disable-fp-exceptions", "Don't trap arithmetic on padding.", tools="UBC"),
    Flag("--timeout", "SECONDS", "Fail a test that takes longer. Default: 5, and more for large sizes.", _seconds),
]
FURTHER_CHECKS = [
    switch("--strict", "Add checks that a sound kernel may fail, such as working in place.", release=2),
    switch("--thorough", "Spend up to about a minute: huge sizes, long runs of calls, races between threads.",
           release=2),
]
OWN_CODELETS = [
    Flag("--codelet", "FILE", "Your kernel's file: .c, .cpp, .h, .cu, .py, .S, .asm, .rs, .o, .a or .so. Without one, "
         "the built-in vertices are tested.", many=True, holds="paths"),
    Flag("--backend", "native", "Read a .S file as assembly for this machine, or for that of --runner, not for an IPU.",
         one_of("native"), release=2),
    Flag("--call", "CALL", "How a kernel is called: 'add(a, b, out, n)' or 'out[i] = f(a[i])'; in Python, "
         "'out = f(a, b)'."),
    Flag("--signature", "OPERANDS", "Its operands' types and shapes: 'x: float[n], y: float[n] -> s: float'.",
         release=2),
    Flag("--lanes", "N", "In 'out[i] = f(a[i])', pass vectors of N lanes in registers.",
         partial(_power_of_two, most=MAX_LANES)),
    Flag("--expr", "EXPRESSION", "What it must compute, such as 'a / (1 + exp(-a))'. Alone: the fused codelet."),
    Flag("--reference", "FILE.py:FUNCTION", "What it must compute, if no --operation or --expr does.", holds="paths"),
    Flag("--reference-call", "CALL", "Another call whose output it must match: 'add_scalar(a, b, out, n)'.",
         shortest="--reference-"),
    Flag("--operand", "NAME:TYPE[:PER]", "That operand holds items of a C type, one for each PER elements: "
         "out:block_q8:32.", many=True, shortest="--operan"),
    Flag("--encode", "CALL", "Makes such an input from values: 'quantize(values, a, n)'.", many=True, shortest="--en"),
    Flag("--decode", "CALL", "Turns such an output into the values that are compared: 'dequantize(out, values, n)'.",
         many=True, shortest="--dec"),
    Flag("--include", "HEADER", "Headers that declare what the call uses.", many=True, holds="paths or names"),
    Flag("--link", "FILE", "Further sources (C, C++, .S, .asm, .rs), objects and libraries, or -lNAME.",
         many=True, holds="paths or names"),
    Flag("--cflags", "FLAGS", "For the compiler, $CC or $CXX. nasm and rustc get those that they have a use for.",
         many=True, holds="compiler flags"),
    Flag("--cc", "COMMAND", "The C compiler, in place of $CC."),
    Flag("--cxx", "COMMAND", "The C++ compiler, in place of $CXX."),
    Flag("--runner", "COMMAND", "Run the kernel's process under this, such as qemu-aarch64 with a cross compiler."),
    Flag("--target", "NAME", "Build for and run on native, aarch64, sve:BITS, riscv64 or rvv:BITS; each is a run.",
         target_named, many=True, release=2),
    Flag("--setup", "STATEMENTS", "Code that runs before each call, whose variables the call can use.", many=True),
    Flag("--param", "NAME=VALUE", "A constant for the call, set-up, expression and reference; each value is a test.",
         many=True),
    switch("--ignore-races", "Run a Poplar MultiVertex's workers in turn, and look for no race between them."),
    Flag("--workers", "N", "How many workers run an assembly vertex. Default: 6 if it reads $WSR, else 1.",
         whole(1, WORKERS)),
]
PYTHON = [
    Flag("--import", "MODULE", "Modules that a --call in Python uses, such as torch or scipy.special.", many=True,
         release=4),
    Flag("--arrays", "numpy|torch|jax", "What the operands are. Default: torch if that or Triton is imported.",
         one_of("numpy", "torch", "jax"), release=4),
    switch("--strided", "Also pass views that step, run backwards, are transposed or have gaps between rows.",
           release=4),
    Flag("--view", "[NAME=]KIND", "Pass just these views: step, reverse, transpose or rows.", many=True, release=4),
    Flag("--config", "N", "Launch just these autotune configurations of a Triton kernel, counted from 0.",
         whole(0, 10**6), many=True, release=4),
]
CONTRACT = [
    Flag("--alignment", "BYTES", "It needs operands aligned to this.", _power_of_two),
    Flag("--min-size", "N", "It needs at least N elements.", whole(0, MAX_ELEMENTS)),
    Flag("--max-size", "N", "It takes at most N elements.", whole(1, MAX_ELEMENTS), release=2),
    switch("--separate-operands", "An assembly vertex needs its operands in separate memory elements.", release=2),
    Flag("--size-multiple", "N", "It needs a multiple of N elements.", whole(1, 2**20)),
    Flag("--require", "RULE", "It needs sizes that meet this: 'k % 4 == 0'.", many=True, release=2),
    Flag("--allow-overread", "BYTES", "It may read this far past the end of an operand.", whole(0, 2**16)),
    Flag("--domain", "LOW:HIGH", "It takes inputs in this range only, both ends included. x=LOW:HIGH is for one input.",
         _domain, many=True, holds="by name"),
    switch("--finite-only", "It takes no infinity or NaN."),
    switch("--flush-subnormals", "It may treat a subnormal input or result as zero."),
    switch("--no-signed-zeros", "A result of zero may have either sign."),
]
QUANTISING = [
    Flag("--rounding", "|".join(ROUNDINGS), "How the result is rounded to the output's type. Default: as by a C cast.",
         one_of(*ROUNDINGS), shortest="--ro"),
    switch("--saturate", "Results out of range clamp, and inputs that give them are tested."),
    Flag("--max-abs-error", "X", "A value also passes within X of the expected one.", amount, shortest="--max-a"),
    Flag("--max-rel-error", "X", "A value also passes within X times the expected one's magnitude.", amount, release=2),
]
ALIASING = [
    Flag("--alias", "INPUT", "Repeat the tests with out being this input: a, b or c.", many=True, shortest="--alia"),
    Flag("--alias-only", "", "Leave out the tests in which out is no input.", boolean, default="false", bare="true",
         shortest="--alias-"),
]
DEVICE = [
    Flag("--device-type", "DEVICE", "Sim, Sim2, Sim21: cycles counted. IpuModel, IpuModel2, IpuModel21: cycles "
         "estimated, no memory limit. Cpu: no cycles.", device_named, default="Sim2", tools="UBC"),
    switch("--cycles", "Show each test's tile cycles; for a function, its measured time per element.", tools="UBC"),
    Flag("--compare-cycles", "[estimated|DEVICE]",
         "Fail a vertex whose cycles differ from the estimate, or from a device's.",
         partial(device_named, choices=(ESTIMATED, *DEVICE_TYPES)), bare="estimated", tools="UBC"),
    Flag("--cycle-threshold", "PCT", "The difference that fails, in percent.", _percent, default="10", tools="UBC"),
    Flag("--group-tests", "[N]", "Tests in a batch; 0 is the default.", whole(0, MAX_TESTS), default="400", bare="0",
         tools="UBC"),
    Flag("--num-tiles", "N", "Tiles for a batch; 0 is the default.", whole(0, MAX_TILES), default="4", tools="UBC"),
]
BASELINES = [
    Flag("--baseline", "FILE", "Fail a test that is slower than in FILE by the threshold or more.", holds="paths"),
    Flag("--save-baseline", "FILE", "Record the cycles of the tests that pass; other entries stay.", holds="paths"),
]
KNOWN_FAILURES = [
    Flag("--known-failures", "FILE", "The faults listed in FILE don't fail the run; one that has gone does.",
         holds="paths", release=2),
    Flag("--save-known-failures", "FILE", "List this run's faults in FILE; entries of other kernels stay.",
         holds="paths", release=2),
]
REPORT_FILES = [
    Flag("--json", "FILE", "Write a JSON report. For any report, - is standard output.", holds="paths"),
    Flag("--junit", "FILE", "Write JUnit XML, for a CI server.", holds="paths"),
    Flag("--markdown", "FILE", "Write a summary in Markdown.", holds="paths"),
    Flag("--html", "FILE", "Write one self-contained page.", holds="paths"),
]
OUTPUT = [
    switch("--quiet", "Show only failures and the summary."),
    switch("--report", "Show memory, tests, cycles and the workers' balance for each batch and tile.", tools="UBC"),
    Flag("--trace", "", "Show what each worker of an assembly vertex executed, for one --size.", boolean,
         default="false", bare="true", shortest="--tr"),
    switch("--coverage", "Show the lines and branches of your C or C++ kernel that no test reached.", release=3),
    switch("--print-buffers", "Show inputs and outputs, row by row.", tools="UBC"),
    *REPORT_FILES,
]
SHARING = [
    Flag("--jobs", "N", "Processes to use. Default: one for each core, once the run is long enough to gain.",
         whole(1, 1024)),
    Flag("--shard", "K/N", "Run part K of N, counted from 1.", shard_named, default="1/1"),
    Flag("--scheduler", "ADDRESS", "Run on the Dask cluster there, such as tcp://127.0.0.1:8786.", _address),
]
GENERAL = [
    Flag("--options-file", "FILE", "Read options from FILE, as @FILE does; the command line wins.", many=True,
         tools="UBC"),
    Flag("--completion", "bash|zsh|fish", "Print the script that completes flags and names in that shell.",
         one_of("bash", "zsh", "fish")),
    switch("--version", "Show the version."),
    switch("--help", "Show the help; `--help TOPIC` or `--help all` shows more.", tools="UBC"),
]
# fmt: on


def named(flags: list[Flag], names: str) -> list[Flag]:
    return [flag for flag in flags if flag.flag in names.split()]


TEST_TOPICS = {
    "Selecting vertices": SELECTING,
    "Sizes and placement": SIZES,
    "Data": DATA,
    "Checks": [*CHECKS, *FURTHER_CHECKS],
    "Your own codelets": [*OWN_CODELETS, *ALIASING],
    "Python functions and Triton": PYTHON,
    "Quantised results": QUANTISING,
    "What your kernel does not handle": CONTRACT,
    "Device and cycles": DEVICE,
    "Cycle baselines": BASELINES,
    "Known failures": KNOWN_FAILURES,
    "Sharing the work": SHARING,
    "Output": OUTPUT,
    "General": GENERAL,
}
ACCURACY_TOPICS = {
    "Selecting functions": SELECTING,
    "Inputs": [
        switch("--exhaustive", "Take every input in --domain, up to 2^32."),
        *named(DATA, "--random-seed --fp8-format --fp8-scale"),
    ],
    "Checks": named(CHECKS, "--max-ulp --timeout"),
    "Your own codelets": OWN_CODELETS,
    "Python functions and Triton": PYTHON,
    "Quantised results": QUANTISING,
    "What your kernel does not handle": CONTRACT,
    "Known failures": KNOWN_FAILURES,
    "Sharing the work": SHARING,
    "Output": [*named(OUTPUT, "--quiet"), *REPORT_FILES],
    "General": GENERAL,
}
_FOR_EVERY_FILE = [
    *named(DATA, "--random-seed"),
    *named(CHECKS, "--timeout --ignore-data"),
    *named(DEVICE, "--device-type --cycle-threshold"),
    *named(OUTPUT, "--coverage"),
    *named(OWN_CODELETS, "--target"),
]
# What a batch hands on to each of its files.
BATCH_WIDE = [*_FOR_EVERY_FILE, *BASELINES, *KNOWN_FAILURES, *SHARING, *REPORT_FILES]
# fmt: off
TENSOR_TOPICS = {
    "What to compute": [
        Flag("--operation", "NAME", "An operation, or cast<TYPE>, or just the type.", tools="UB"),
        Flag("--expr", "EXPRESSION", "An expression in a, b and c, such as 'tanh(a) * 2 + b'."),
        Flag("--reduce", "NAME", "A reduction of one operand, such as ADD, MAX or SQUARE_ADD."),
        Flag("--dims", "DIM", "The dimensions that it reduces, counted from 0. Default: all.", many=True,
             holds="braces"),
        Flag("--output-type", "TYPE", "The type of the result.", format_named),
        Flag("--data-type", "TYPE", "The operands' type, or one for each. Default: half.", format_named, many=True,
             tools="UB"),
        switch("--in-place", "Leave the result in the first operand.", tools="UB"),
    ],
    "Shapes and mappings": [
        Flag("--shape", "SHAPE", "The shape of a lone operand, {d1,d2,...} or one number.", many=True, tools="U",
             holds="braces"),
        Flag("--map", "ENTRY", "Its mapping. T:{i,j} puts that slice on tile T, and T:{} all of it; later entries "
             "override earlier ones. c or c:VALUE makes it a constant.", many=True, tools="U", holds="braces"),
        *(
            Flag(f"--{name}{index}", metavar, f"As --{name}, for the {place} operand.", many=True,
                 tools=tools, holds="braces")
            for index, place, tools in ((1, "first", "B"), (2, "second", "B"), (3, "third", ""))
            for name, metavar in (("shape", "SHAPE"), ("map", "ENTRY"))
        ),
        Flag("--tiles", "N", "Spread each operand over N tiles before its mapping applies; with 0, the mappings "
             "say how many there are.", whole(0, MAX_TILES), default="0", tools="UB"),
    ],
    "Lowering": [
        switch("--enable-optimisations", "Use the scalar, inner and outer broadcast vertices. Default: true.",
               default="true", tools="UB"),
        switch("--enable-expression-optimisations", "Fold constants, and simplify where that is exact. Default: true.",
               default="true"),
        switch("--fuse", "Compute everything in one generated codelet."),
        switch("--print-codelet", "Print that codelet as a file for --codelet, and run nothing."),
        switch("--popnn-non-linearity", "Changes nothing: popnn runs the same vertices as popops.", tools="U"),
    ],
    "Data": named(DATA, "--random-seed --fp8-format --fp8-scale"),
    "Checks": CHECKS,
    "Device and cycles": named(DEVICE, "--device-type --cycles --compare-cycles --cycle-threshold"),
    "Cycle baselines": BASELINES,
    "Known failures": KNOWN_FAILURES,
    "Sharing the work (one process of one shard does all of a tensor operation)": SHARING,
    "Output": [
        switch("--print", "Show the operands and the result.", tools="UB"),
        *(flag for flag in OUTPUT if flag.flag not in ("--print-buffers", "--coverage")),
    ],
    "General": GENERAL,
}
SCAN_TOPICS = {
    "What to scan": [
        Flag("--path", "PATH", "Sources, headers and folders of them, or .py files. The flag may be left out.",
             many=True, holds="paths"),
        Flag("--import", "MODULE", "Python modules, such as torch, numpy or your own.", many=True, release=4),
        Flag("--match", "GLOB", "Only the functions whose names match one of these.", many=True),
        switch("--dry-run", "Name the functions that would be called, and call none."),
        Flag("--save", "FOLDER", "Write an options file for each kernel, which `batch` runs.", holds="paths"),
    ],
    "Building": [
        Flag("--compile-commands", "FILE", "Take each source's flags from this compile_commands.json.", holds="paths"),
        *named(OWN_CODELETS, "--cflags --include --link --cc --cxx --runner --target"),
    ],
    "Checks": [*named(DATA, "--random-seed"), *named(CHECKS, "--timeout"), *FURTHER_CHECKS],
    "What none of the kernels handles": named(
        CONTRACT, "--alignment --min-size --size-multiple --allow-overread --domain --finite-only --flush-subnormals"
    ),
    "Speed": [
        switch("--cycles", "Time each kernel, and show variants side by side with their speed-ups over the twin."),
        Flag("--save-baseline", "FILE", "Record those speed-ups; other entries stay.", holds="paths"),
        Flag("--baseline", "FILE", "Fail a variant whose speed-up has fallen by the threshold.", holds="paths"),
        *named(DEVICE, "--cycle-threshold"),
    ],
    "Known failures": KNOWN_FAILURES,
    "Sharing the work": named(SHARING, "--jobs --shard"),
    "Output": [*named(OUTPUT, "--quiet --coverage"), *REPORT_FILES],
    "General": GENERAL,
}
BATCH_TOPICS = {
    "What to run": [
        Flag("--path", "PATH", "Options files, and folders to search for *.opts. The flag itself may be left out.",
             many=True, holds="paths"),
        switch("--keep-going", "Report an unusable file and run the rest; the exit code is then 2.", release=2),
    ],
    "For every file, in place of its own": _FOR_EVERY_FILE,
    "Cycle baselines": BASELINES,
    "Known failures": KNOWN_FAILURES,
    "Sharing the work": SHARING,
    "Output": [
        *named(OUTPUT, "--quiet"),
        switch("--verbose", "Show what each file would show alone, such as a line for each test."),
        *REPORT_FILES,
    ],
    "General": GENERAL,
}
# fmt: on
