"""A click command that makes a `Request` of words, and whose help is grouped by topic."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import click

from codelet_test.cli.arguments import Arguments
from codelet_test.cli.flag import Flag
from codelet_test.resolve.request import CommandName, Request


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
    ) -> None:
        self.word, self.topics, self.examples = word, topics, examples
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

    def help_text(self) -> str:
        return self.get_help(click.Context(self, info_name=self.name, max_content_width=110))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for line in self.examples.strip().splitlines():
                formatter.write(f"  {line.strip()}\n")
        for topic, flags in self.topics.items():
            with formatter.section(topic):
                formatter.write_dl([flag.get_help_record(ctx) for flag in flags], col_max=26)
