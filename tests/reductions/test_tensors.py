"""`tensor --reduce`: it agrees with NumPy, and a wrong lowering is caught."""

import random
import re
import shlex

import numpy as np
import pytest
from helpers import cli, refusal, report

from codelet_test.tensor import reduction

NUMPY = {
    "add": np.sum,
    "mul": np.prod,
    "min": np.min,
    "max": np.max,
    "square_add": lambda values, axis: np.sum(values**2, axis),
    "log_add": lambda values, axis: np.log(np.sum(np.exp(values), axis)),
    "logical_and": np.all,
    "logical_or": np.any,
}


def braces(numbers):
    return "{" + ",".join(map(str, numbers)) + "}"


def faults(*args):
    return [fault for test in report("tensor", *args)["tests"] for fault in test["faults"]]


@pytest.mark.parametrize("seed", range(48))
def test_random_shapes_dimensions_and_mappings_agree_with_numpy(seed):
    draw, name = random.Random(seed), list(NUMPY)[seed % 8]
    shape = [draw.choice([1, 2, 3, 7, 12]) for _ in range(draw.randint(0, 2))] + [draw.choice([1, 5, 70])]
    draw.shuffle(shape)
    dims, tiles = draw.sample(range(len(shape)), draw.randint(0, len(shape))), draw.randint(1, 9)
    slices = [[draw.randrange(length) for length in shape[: draw.randint(1, 3)]] for _ in range(draw.randint(0, 3))]
    data_type = "bool" if "logical" in name else draw.choice(["half", "float", "int"][: 3 - (name == "log_add")])
    args = ["--shape", braces(shape), "--dims", braces(dims), "--tiles", tiles, "--data-type", data_type]
    args += [f"--map={draw.randrange(tiles)}:{braces(indices)}" for indices in slices]
    outcome = cli("tensor", "--reduce", name, *args, "--random-seed", seed, "--print", "--quiet", "--compare-cycles")
    assert outcome.code == 0, outcome

    printed = re.split(r"(?m)^(?:a|out): .*|^\d+ codelets.*", outcome.out)[1:3]
    dtype = {"half": np.float16, "float": np.float32}.get(data_type, np.float64)
    source, out = (np.array(re.findall(r"[^\s{},]+", text), dtype).astype(np.float64) for text in printed)
    expected = NUMPY[name](source.reshape(shape), tuple(dims))
    assert f"out: {braces(expected.shape)}" in outcome.out
    tolerance = 2 * np.finfo(dtype).eps * (name == "log_add")
    np.testing.assert_allclose(out, expected.reshape(-1), rtol=tolerance, atol=4 * tolerance)


def test_each_tile_makes_partials_and_a_second_step_combines_them():
    tests = report("tensor", "--reduce", "Square Add", "--shape", "{3,4}", "--dims", 0, "--map", "0:{}", "2:{1}")[
        "tests"
    ]
    assert [(t["batch"], t["tile"], t["operation"], t["data_type"], t["output_type"], t["size"]) for t in tests] == [
        (0, 0, "SQUARE_ADD", "half", "float", [8]),
        (0, 2, "SQUARE_ADD", "half", "float", [4]),
        (1, 0, "ADD", "float", "half", [8]),
    ]
    assert cli(*shlex.split(tests[0]["repro"])[1:]).out.endswith("3 codelets tests run in total; All passed\n")


def test_rows_that_lie_whole_on_a_tile_need_one_step():
    tests = report("tensor", "--reduce", "max", "--shape", "{64,64}", "--dims", 1, "--tiles", 4)["tests"]
    assert {(test["batch"], test["tile"]) for test in tests} == {(0, 0), (0, 1), (0, 2), (0, 3)}


SQUARE = ("--shape", "{40,40}", "--dims", 0, "--tiles", 3)


@pytest.mark.parametrize("name", NUMPY)
@pytest.mark.parametrize("mistake", [lambda x: np.delete(x, 100), lambda x: np.append(x, x[100])])
def test_an_element_that_is_lost_or_taken_twice_is_caught(monkeypatch, name, mistake):
    in_rows = reduction._in_rows

    def faulty(tile, positions, outputs):
        return in_rows(tile, *map(mistake, (positions, outputs))) if tile == 1 else in_rows(tile, positions, outputs)

    monkeypatch.setattr(reduction, "_in_rows", faulty)
    (fault,) = faults("--reduce", name, *SQUARE)
    assert fault["kind"] == "mismatch" and "not made from each of its 40 element(s) once" in fault["message"]


def test_the_wrong_dimension_is_caught(monkeypatch):
    outputs_of = reduction.outputs_of
    monkeypatch.setattr(reduction, "outputs_of", lambda positions, shape, dims: outputs_of(positions, shape, [1]))
    assert "ADD of 40 values" in faults("--reduce", "add", *SQUARE)[0]["message"]


def test_partials_that_are_combined_wrongly_are_caught(monkeypatch):
    monkeypatch.setattr(reduction, "REDUCTIONS", {"ADD": reduction.REDUCTIONS["MAX"]})
    message = faults("--reduce", "square_add", *SQUARE)[0]["message"]
    assert "the whole tensor is wrong" in message and "not made from" not in message


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--reduce add --dims 2", "its dimensions are 0 to 1"),
        ("--reduce add --dims -1", "its dimensions are 0 to 1"),
        ("--reduce add --dims 1 1", "twice"),
        ("--reduce add --dims 0.5", "malformed"),
        ("--operation abs --dims 0", "give --reduce"),
        ("--reduce add --expr a+1", "does not go with --reduce"),
        ("--reduce add --in-place", "does not go with --reduce"),
        ("--reduce add --shape2 4", "has only 1"),
        ("--reduce sub", "The reductions are"),
        ("--reduce any --data-type half", "not defined for half"),
        ("--reduce add --data-type bfloat16", "use half, float, double"),
    ],
)
def test_refusals(flags, words):
    assert words in refusal("tensor", "--shape", "{3,4}", *flags.split())


def test_limits():
    assert "2^25" in refusal("tensor", "--reduce", "add", "--shape", 2**25 + 1, "--tiles", 1472)
    assert "tile 0 is too small" in refusal("tensor", "--reduce", "add", "--shape", 400_000)
