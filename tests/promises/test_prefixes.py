"""Each released flag still answers to its shortest prefix, in each command."""

import re
from pathlib import Path

import pytest
from helpers import cli


def recorded_prefixes():
    """Returns each command with its flags, which are written as `--ope[ration]`."""
    text = (Path(__file__).parent / "recorded/prefixes.txt").read_text()
    paragraphs = [paragraph.partition(":") for paragraph in text.split("\n\n")[1:]]
    return {command: flags.split() for command, _, flags in paragraphs}


def flag_meant(command, prefix):
    """Returns the flag that a complaint names: of a missing value, of one value too many, or of a bad one."""
    for words in ((prefix, "--no-such-flag"), (prefix, "x", "y", "--no-such-flag"), (f"{prefix}=x",)):
        error = cli(*command.split()[1:], *words).err
        if match := re.search(r"(--\S+) (needs a value|takes one value at most|'x' is)", error):
            return match[1]
    return None


@pytest.mark.parametrize("command", recorded_prefixes())
def test_each_flag_answers_to_its_shortest_prefix(command):
    flags = recorded_prefixes()[command]
    expected = {flag.partition("[")[0]: flag.replace("[", "").replace("]", "") for flag in flags}
    assert expected
    assert {prefix: flag_meant(command, prefix) for prefix in expected} == expected
