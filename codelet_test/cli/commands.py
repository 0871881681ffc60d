"""The commands. Each makes a `Request` of words, and has help by topic. What each one does is in `session/`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import click

from codelet_test.cli.arguments import Arguments
from codelet_test.cli.flag import Flag
from codelet_test.cli.flags import ACCURACY_TOPICS, BATCH_TOPICS, SCAN_TOPICS, TENSOR_TOPICS, TEST_TOPICS
from codelet_test.errors import unknown_name
from codelet_test.operations.reductions import REDUCTIONS
from codelet_test.operations.rows import COMPLEX_OPERATIONS, SCALED_OPERATIONS
from codelet_test.operations.shaped import SHAPED_OPERATIONS
from codelet_test.operations.table import OPERATIONS
from codelet_test.resolve.request import CommandName, Request

_MOST_NEEDED = (
    "--vertex --operation --data-type --size --compare-cycles --codelet --import --call --signature --expr --param "
    "--max-ulp --quiet --json"
)
# By a topic's title, where its first word will not do.
_TOPIC_WORDS = {
    "Selecting vertices": "vertices",
    "Selecting functions": "functions",
    "Your own codelets": "kernels",
    "What your kernel does not handle": "contract",
    "What none of the kernels handles": "contract",
    "Device and cycles": "cycles",
    "Cycle baselines": "baselines",
    "Known failures": "failures",
    "What to compute": "computing",
    "What to scan": "files",
    "What to run": "files",
    "For every file, in place of its own": "overriding",
}


class Query(NamedTuple):
    """What the words ask about the program itself. If they ask anything, no test runs."""

    help: bool
    version: bool
    completion: str | None


class Command(click.Command):
    def __init__(
        self,
        word: CommandName,
        topics: Mapping[str, Sequence[Flag]],
        help: str,
        examples: str,
        usage: str = "[OPTIONS] [@FILE...]",
        common: str = "",
    ) -> None:
        """`common` names the flags that most runs need. Without any, the help shows all."""
        self.word, self.topics, self.examples, self.common = word, topics, examples, common.split()
        self.flags = [flag for flags in topics.values() for flag in flags]
        name = "codelet-test" if word == "test" else f"codelet-test {word}"
        super().__init__(name, params=list(self.flags), help=help, add_help_option=False, options_metavar=usage)

    def read(self, arguments: Arguments) -> tuple[Request, Query]:
        given = arguments.for_click(self.flags)
        values = self.make_context(self.name, list(given)).params
        query = Query(*map(values.pop, Query._fields))
        del values["options_file"]
        for flag in self.flags:
            # In one command, a flag may take only one of the values that it takes many of in another.
            if not flag.multiple and getattr(Request, flag.field, None) == ():
                values[flag.field] = () if values[flag.field] is None else (values[flag.field],)
        files = tuple(arguments.files)
        request = Request(
            command=self.word, given=tuple(given), options_files=files, repeats=arguments.repeats, **values
        )
        return request, query

    def help_text(self, asked: str = "") -> str:
        """`asked` is a topic's word, or "all". Without one, it tells what most runs need."""
        context = click.Context(self, info_name=self.name, max_content_width=110)
        formatter = context.make_formatter()
        by_word = {_word_for(title): title for title in self.topics}
        words = [*by_word, "operations"]
        if asked not in ("", "all", *words):
            raise unknown_name("topic", asked, words, f"The topics are {', '.join(words)} and all.")
        if asked == "operations":
            return _operations_text(formatter)
        sections = {by_word[asked]: self.topics[by_word[asked]]} if asked in by_word else self.topics
        if asked not in by_word:
            self.format_usage(context, formatter)
            self.format_help_text(context, formatter)
            with formatter.section("Examples"):
                for line in self.examples.strip().splitlines():
                    formatter.write(f"  {line.strip()}\n")
        if is_short := bool(self.common and not asked):
            by_name = {flag.flag: flag for flag in self.flags}
            sections = {"What most runs need": [by_name[name] for name in self.common]}
        for title, flags in sections.items():
            with formatter.section(title):
                formatter.write_dl([flag.get_help_record(context) for flag in flags], col_max=26)
        if is_short:
            with formatter.section(f"More flags, with `{self.name} --help TOPIC`"):
                formatter.write_text(f"{', '.join(words)}; or all")
        return formatter.getvalue().rstrip()


def _operations_text(formatter: click.HelpFormatter) -> str:
    for title, rows in (
        ("Element by element", OPERATIONS.values()),
        ("With scales, and fill", SCALED_OPERATIONS),
        ("Only of complex numbers", COMPLEX_OPERATIONS),
        ("Of rows and matrices; `list --operation NAME` shows one's formula", SHAPED_OPERATIONS),
        ("For --reduce", REDUCTIONS.values()),
    ):
        with formatter.section(title):
            formatter.write_text(", ".join(sorted(row.name.lower() for row in rows)))
    formatter.write_paragraph()
    formatter.write_text("C's and NumPy's names work too, such as fmod and np.maximum. For any other, write an --expr.")
    return formatter.getvalue().rstrip()


def _word_for(title: str) -> str:
    """Returns what `--help` calls a topic: the word in its title that tells most."""
    return _TOPIC_WORDS.get(title, title.split()[0].lower())


TEST = Command(
    "test",
    TEST_TOPICS,
    help="""Tests compute kernels for wrong values, stray reads and writes, races and slowdowns.

    \b
    Other commands, each with its own --help:
      codelet-test scan      find the kernels of a library, and test each
      codelet-test list      what a selection holds, without running it
      codelet-test accuracy  a function's largest error, and the input that causes it
      codelet-test tensor    an operation or expression on whole tensors, mapped over tiles
      codelet-test batch     many options files as one run, with one report

    Exit code 0: nothing failed. 1: a test failed. 2: the call or an input is unusable.
    """,
    examples="""
    codelet-test --vertex Add --data-type half --size 7x5
    codelet-test --vertex Add --data-type half --size 4096 --compare-cycles
    codelet-test @configs/smoke.opts --json results.json
    codelet-test --codelet examples/add.c --call 'add_f32(a, b, out, n)' --operation add --data-type float --quiet
    codelet-test --import numpy --call 'out = np.tanh(a)' --operation tanh --data-type float --quiet
    """,
    common=_MOST_NEEDED,
)

LIST = Command(
    "list",
    TEST_TOPICS,
    help="Shows the vertices, operations, types and number of tests of a selection, without running it.",
    examples="""
    codelet-test list --family unary --data-type half
    codelet-test list @configs/smoke.opts
    """,
    common="--family --vertex --operation --data-type --codelet --json",
)

TENSOR = Command(
    "tensor",
    TENSOR_TOPICS,
    help="""Lowers an operation on whole tensors to vertices on tiles, and checks each vertex and the result.

    Exit code 0: nothing failed. 1: a vertex or the whole tensor is wrong. 2: the call is unusable.
    """,
    examples="""
    codelet-test tensor --operation add --shape1 {3,4} --shape2 {4} --map1 0:{} 2:{1} --map2 0:{}
    codelet-test tensor --shape1 {64,64} --shape2 {64} --tiles 4 --expr 'select(tanh(a) * 2, clamp(b, -1, 1), a > b)'
    codelet-test tensor --operation 'cast<float>' --shape 1000 --tiles 4 --report
    codelet-test tensor --reduce add --shape {64,100} --dims 0 --tiles 4
    """,
    common="--operation --expr --reduce --dims --data-type --shape --shape1 --shape2 --map --tiles --report --quiet",
)

ACCURACY = Command(
    "accuracy",
    ACCURACY_TOPICS,
    help="""Measures a function's largest error in ULP, and finds the input that causes it.

    It samples every binade and the hard cases, then searches around the worst; --exhaustive takes every input.
    Exit code 0: within the limit. 1: past it. 2: the call or an input is unusable.
    """,
    examples="""
    codelet-test accuracy --operation exp tanh --data-type half float
    codelet-test accuracy --call 'out[i] = logf(a[i])' --operation log --data-type float --exhaustive --domain 1:2
    """,
    common="--codelet --import --call --operation --expr --data-type --domain --exhaustive --max-ulp --quiet --json",
)

BATCH = Command(
    "batch",
    BATCH_TOPICS,
    help="""Runs options files of any command as one run, with one report and one exit code.

    All files are checked before any runs. Exit code 0: nothing failed. 1: a test failed. 2: a file is unusable.
    """,
    examples="""
    codelet-test batch configs/ --junit results.xml --html report.html
    codelet-test batch configs/smoke.opts configs/cycles.opts --shard 1/2
    """,
    usage="PATH... [OPTIONS]",
)

SCAN = Command(
    "scan",
    SCAN_TOPICS,
    help="""Finds the kernels in C, C++ and CUDA sources or in Python modules, and tests each.

    A variant is held to its plain twin, such as add_avx2 to add_ref, and any other to the operation that it is seen
    to compute. Exit code 0: nothing failed. 1: a kernel failed. 2: the call is unusable, or nothing can be tested.
    """,
    examples="""
    codelet-test scan examples/library.c
    codelet-test scan kernels/ --compile-commands build/compile_commands.json --save suite/
    codelet-test scan --import numpy --match "log*"
    """,
    usage="PATH... [OPTIONS]",
)

COMMANDS = {"list": LIST, "tensor": TENSOR, "accuracy": ACCURACY, "batch": BATCH, "scan": SCAN}


def command_named(word: str | None) -> Command:
    """Returns the command of that name, or else the one that tests."""
    return COMMANDS.get(word or "", TEST)
