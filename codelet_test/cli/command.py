"""A click command that is read by `Arguments`, and whose help is grouped by topic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace

import click

from codelet_test.cli.arguments import Arguments
from codelet_test.cli.flag import Flag
from codelet_test.model.subject import Param
from codelet_test.numerics.formats import QUARTER, QUARTER_LAYOUTS, Format
from codelet_test.session.run import Plan


class Options(SimpleNamespace):
    """A value for each flag, by its name with underscores; `given` holds the flags as they were written."""

    command_name: str
    given: list[str]
    options_files: list[str]
    # A note for each flag that takes one value, and was given more.
    repeats: dict[str, str]
    # Each file of a batch starts to deal at another shard, or small files would all go to the first.
    place_in_batch: int = 0
    # One value of each --param, while its vertices are made.
    params: tuple[Param, ...] = ()

    @property
    def constants(self) -> dict[str, int | float]:
        return {param.name: param.value for param in self.params}

    def with_metadata(self, fmt: Format) -> Format:
        """The same type; for quarter, in the format and at the scale that the options give."""
        return replace(QUARTER_LAYOUTS[self.fp8_format], scale=self.fp8_scale) if fmt == QUARTER else fmt

    def repeat(self, *flags: str) -> tuple[str, ...]:
        """These flags as the user gave them, for a command that repeats a test."""
        words: list[str] = []
        for argument in self.given:
            flag, _, value = argument.partition("=")
            if flag in flags:
                words += [flag] if value == "true" else [argument] if value[:1] in "-@" else [flag, value]
        return tuple(words)


class Command(click.Command):
    def __init__(
        self,
        name: str,
        plan: Callable[[Options], Plan],
        topics: Mapping[str, Sequence[Flag]],
        help: str,
        examples: str,
        usage: str = "[OPTIONS] [@FILE...]",
    ) -> None:
        self.plan, self.topics, self.examples = plan, topics, examples
        self.flags = [flag for flags in topics.values() for flag in flags]
        super().__init__(
            name,
            params=list(self.flags),
            help=help,
            add_help_option=False,
            options_metavar=usage,
        )

    def options(self, arguments: Arguments) -> Options:
        options = self.parsed(arguments.for_click(self.flags), arguments.files)
        options.repeats = arguments.repeats
        return options

    def parsed(self, given: Sequence[str], files: Sequence[str] = ()) -> Options:
        """From words of the form `--flag=value`."""
        values = self.make_context(self.name, list(given)).params
        name = str(self.name).partition(" ")[2] or "test"
        return Options(**values, command_name=name, given=list(given), options_files=list(files), repeats={})

    def help_text(self) -> str:
        return self.get_help(click.Context(self, info_name=self.name, max_content_width=110))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for line in self.examples.strip().splitlines():
                formatter.write(f"  {line.strip()}\n")
        for topic, flags in self.topics.items():
            with formatter.section(topic):
                formatter.write_dl([flag.get_help_record(ctx) for flag in flags], col_max=26)
