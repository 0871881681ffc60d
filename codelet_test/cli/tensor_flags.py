"""The flags of `codelet-test tensor`."""

from codelet_test.cli.flag import Flag, switch, whole
from codelet_test.cli.flags import BASELINES, CHECKS, DATA, DEVICE, GENERAL, OUTPUT, SHARING, named
from codelet_test.model.limits import MAX_TILES
from codelet_test.numerics.formats import format_named

# fmt: off
TENSOR_TOPICS = {
    "What to compute": [
        Flag("--operation", "NAME", "An operation, or cast<TYPE>, or just the type.", tools="UB"),
        Flag("--expr", "EXPRESSION", "An expression in a, b and c, such as 'tanh(a) * 2 + b'."),
        Flag("--reduce", "NAME", "A reduction of one operand, such as ADD, MAX or SQUARE_ADD."),
        Flag("--dims", "DIM", "The dimensions that it reduces, counted from 0. Default: all.", many=True,
             holds="braces"),
        Flag("--output-type", "TYPE", "The type that it or a variance conversion gives.", format_named),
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
                 tools="B" * (index < 3), holds="braces")
            for index, place in enumerate(("first", "second", "third"), 1)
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
    "Sharing the work (one process of one shard does all of a tensor operation)": SHARING,
    "Output": [
        switch("--print", "Show the operands and the result.", tools="UB"),
        *(flag for flag in OUTPUT if flag.flag != "--print-buffers"),
    ],
    "General": GENERAL,
}
# fmt: on
