"""No new operation changes what a name, an alias or a prefix has meant, or makes it ambiguous."""

from pathlib import Path

from helpers import refusal, report

from codelet_test.operations.reductions import REDUCTIONS
from codelet_test.operations.table import ALL_OPERATIONS, OPERATIONS, find_operation

# The operations among which a word is looked up: by `--family`, by the operands of `tensor`, and in an expression.
PLACES = {
    "any": ALL_OPERATIONS,
    "step": list(OPERATIONS.values()),
    **{f"family{n}": [each for each in ALL_OPERATIONS if each.arity == n or each.formulas] for n in (1, 2, 3)},
    **{f"tensor{n}": [each for each in OPERATIONS.values() if each.arity == n] for n in (1, 2, 3)},
    "expr": (),
}


def test_every_released_word_keeps_its_operation():
    lines = Path(__file__).with_name("released_words.txt").read_text().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    assert {row[0] for row in rows} == {each.name for each in ALL_OPERATIONS if each.release == 1}
    for name, places, *words in rows:
        for place in PLACES if places == "everywhere" else places.split(","):
            assert {word: find_operation(word, PLACES[place]).name for word in words} == dict.fromkeys(words, name)


def test_no_new_operation_answers_to_the_name_of_a_reduction():
    for reduction in REDUCTIONS.values():
        for word in (reduction.name, *reduction.aliases.split()):
            operation = find_operation(word, ALL_OPERATIONS)
            assert operation is None or operation.release == 1, word


def test_a_new_operation_has_the_prefixes_that_were_free():
    flags = ("--vertex", "BinaryOp1D", "--data-type", "float", "--size", 4, "--operation")
    assert [test["operation"] for test in report(*flags, "hy")["tests"]] == ["HYPOT"]
    assert "ambiguous" in refusal(*flags, "ieee")
