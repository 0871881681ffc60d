"""The commands, by the word that names them."""

from collections.abc import Sequence

from codelet_test.cli.accuracy_command import ACCURACY
from codelet_test.cli.arguments import Arguments
from codelet_test.cli.batch_command import BATCH
from codelet_test.cli.command import Command
from codelet_test.cli.list_command import LIST
from codelet_test.cli.tensor_command import TENSOR
from codelet_test.cli.test_command import TEST

COMMANDS = {"list": LIST, "tensor": TENSOR, "accuracy": ACCURACY, "batch": BATCH}


def command_named(word: str | None) -> Command:
    return COMMANDS.get(word or "", TEST)


def read(words: Sequence[str]) -> tuple[Command, Arguments]:
    arguments = Arguments(words, list(COMMANDS))
    return command_named(arguments.command), arguments
