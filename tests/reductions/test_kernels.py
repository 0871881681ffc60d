"""Users' reductions: any order passes, and one lost or doubled element fails."""

import numpy as np
import pytest
from helpers import EXAMPLES, cli, kinds, refusal, run_codelet
from kernels import needs_compiler

from codelet_test import UsageError, codelet, run

pytestmark = pytest.mark.usefixtures("unforked")

STEPS = {
    "add": (np.add, 0),
    "square_add": (np.add, 0),
    "mul": (np.multiply, 1),
    "min": (np.fmin, np.inf),
    "max": (np.fmax, -np.inf),
    "log_add": (np.logaddexp, -np.inf),
    "logical_and": (np.logical_and, True),
    "logical_or": (np.logical_or, False),
}
FLOATS = [(name, data_type) for name in list(STEPS)[:6] for data_type in ("half", "float")]
EVERY = [*FLOATS, ("add", "int"), ("mul", "int"), ("logical_and", "bool"), ("logical_or", "bool")]


def in_turn(step, values):
    return step.accumulate(values, dtype=values.dtype)[-1]


def pairwise(step, values):
    while len(values) > 1:
        half = len(values) // 2
        values = np.concatenate([step(values[:half], values[half : 2 * half]), values[2 * half :]])
    return values[0]


def in_8_lanes(step, values):
    return in_turn(step, np.array([in_turn(step, values[lane::8]) for lane in range(min(len(values), 8))]))


def shuffled(step, values):
    return in_turn(step, np.random.default_rng(len(values)).permutation(values))


def widened(step, values):
    return in_turn(step, values.astype(np.float64) if values.dtype.kind == "f" else values)


def reducer(name, data_type, order=widened, change=lambda values: values, **declaration):
    def each_row(worker, rows, out):
        step, identity = STEPS[name]
        for index, row in enumerate(rows):
            values = change(worker.load(row, 0, len(row), row.itemsize))
            terms = np.append(values * values if name == "square_add" else values, np.array(identity, row.dtype))
            worker.store(out, index, order(step, terms), out.itemsize)

    return codelet(reduce=name, data_type=data_type, **declaration)(each_row)


def without_one(values):
    return np.delete(values, len(values) * 5 // 7) if len(values) else values


def with_one_twice(values):
    return np.append(values, values[len(values) * 5 // 7 :][:1])


def failing_sizes(results):
    """And all sizes but 0."""
    sizes = [(sum(result.as_dict()["size"]), result.status) for result in results]
    return {n for n, status in sizes if status == "failed"}, {n for n, _ in sizes} - {0}


@pytest.mark.parametrize(("name", "data_type"), FLOATS)
def test_any_order_and_any_accumulator_passes(name, data_type):
    orders = (in_turn, pairwise, in_8_lanes, shuffled, widened)

    def by_length(step, values):
        return orders[len(values) % len(orders)](step, values)

    rows = "[0,1,2,40,41,42,43,44]"
    assert kinds(run_codelet(reducer(name, data_type, by_length), "--size", rows, "--random-seed", len(name))) == set()


@pytest.mark.parametrize("name", ["add", "square_add", "mul", "log_add"])
def test_a_long_row_passes_in_a_half_accumulator(name):
    assert kinds(run_codelet(reducer(name, "half", in_turn), "--size", 4100)) == set()


@pytest.mark.parametrize(("name", "data_type"), EVERY)
def test_one_lost_or_doubled_element_fails(name, data_type):
    is_idempotent = name in ("min", "max", "logical_and", "logical_or")
    longest = 257 if is_idempotent or (name, data_type) == ("log_add", "half") else 70_001
    longest = 8193 if (name, data_type) == ("log_add", "float") else longest
    for change in (without_one, with_one_twice)[: 2 - is_idempotent]:
        results = run_codelet(reducer(name, data_type, change=change), "--size", 1, 7, longest)
        assert [{fault.kind for fault in result.faults} for result in results] == [{"mismatch"}] * 3


def test_a_sum_of_halves_that_loses_one_fails_at_every_size_of_the_sweep():
    failing, sizes = failing_sizes(run_codelet(reducer("add", "half", change=without_one)))
    assert failing == sizes and max(sizes) > 65_536


def test_a_maximum_that_loses_its_middle_element_fails_in_a_long_row():
    faulty = reducer("max", "half", change=lambda values: np.delete(values, len(values) // 2))
    assert kinds(run_codelet(faulty, "--size", 70_001)) == {"mismatch"}


@pytest.mark.parametrize("domain", ["0:1", "0.5:2"])
@pytest.mark.parametrize("name", ["add", "mul", "max"])
def test_a_domain_keeps_the_check_sharp(name, domain):
    sound, faulty = (reducer(name, "float", in_turn, change) for change in (np.asarray, without_one))
    found = [kinds(run_codelet(each, "--size", 290, f"--domain={domain}")) for each in (sound, faulty)]
    assert found == [set(), {"mismatch"}]


def test_max_ulp_can_demand_a_wide_accumulator():
    narrow, wide = (reducer("add", "half", order, output_type="float") for order in (in_turn, widened))
    assert kinds(run_codelet(narrow, "--size", 40)) == set()
    assert [kinds(run_codelet(each, "--size", 40, "--max-ulp", 64)) for each in (narrow, wide)] == [{"mismatch"}, set()]


def test_the_python_examples():
    results = list(run("--codelet", EXAMPLES / "reductions.py", "--size", "1..9", "3x5", "--compare-cycles"))
    failing = {result.as_dict()["vertex"] for result in results if result.faults}
    assert (failing, kinds(results)) == ({"sum_without_odd_element", "max_from_zero"}, {"mismatch"})


def test_a_report_names_the_rows_that_fail():
    outcome = cli("--codelet", EXAMPLES / "reductions.py", "--vertex", "max_from_zero", "--min-size", 1, "--size", 30)
    assert "mismatch in [1]" in outcome.out and "shrunk from [30]" in outcome.out
    assert "pattern: only for special rows, such as those with negative values" in outcome.out


def test_the_checks_of_memory_stay_on():
    @codelet(reduce="add", data_type="float")
    def stores_a_whole_vector(worker, rows, out):
        worker.store(out, 0, [worker.load(rows[0], 0, len(rows[0])).sum(), 0])

    assert kinds(run_codelet(stores_a_whole_vector, "--size", 4)) == {"overwrite"}


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ({"reduce": "add", "shape": "UnaryOp1D"}, "does not fit ADD"),
        ({"operation": "neg", "shape": "Reduce"}, "does not fit NEGATE"),
        ({"reduce": "max", "output_type": "float"}, "does not reduce half to float"),
        ({"operation": "add", "update": True}, "update= is for a reduction"),
    ],
)
def test_a_wrong_declaration_is_refused(declaration, words):
    with pytest.raises(UsageError, match=words):
        codelet(data_type="half", **declaration)


def in_c(call, *more):
    return ("--codelet", EXAMPLES / "reductions.c", "--call", call, *more)


@needs_compiler
def test_a_call_may_update_its_output():
    args = ("--family", "reduce", "--operation", "add", "--data-type", "float", "--update", "--size", "0..9")
    assert kinds(run(*in_c("sum_never_cleared(a, out, n)", *args))) == set()
    assert kinds(run(*in_c("out[0] = sum(a, n)", *args))) == {"mismatch"}


@needs_compiler
@pytest.mark.parametrize(
    ("call", "flags", "words"),
    [
        ("sum(a, n)", "--reduce add", "write it as 'out[0] = sum(a, n)'"),
        ("out = sum(a, n)", "--reduce add", "write it as 'out[0] = sum(a, n)'"),
        ("out[0] = dot(a, b, n)", "--reduce add", "turns the row a into the one value"),
        ("out[0] = sum(a, n)", "--operation add", "or give --reduce ADD"),
        ("out[0] = sum(a, n)", "--operation sum", "write --reduce ADD"),
        ("out[0] = sum(a, n)", "--reduce add --cast half", "leave it out for a reduction"),
        ("out[0] = sum(a, n)", "--reduce logical_or", "not defined for float"),
    ],
)
def test_a_call_that_is_no_reduction_is_refused(call, flags, words):
    assert words in refusal(*in_c(call, *flags.split(), "--data-type", "float"))


@needs_compiler
def test_a_poplar_vertex(tmp_path):
    path = tmp_path / "sums.cpp"
    path.write_text("""
        #include <poplar/Vertex.hpp>
        using namespace poplar;
        struct Sums : Vertex {
          Vector<Input<Vector<float>>> rows;
          Output<Vector<float>> sums;
          void compute() {
            for (unsigned row = 0; row < rows.size(); row++) {
              sums[row] = 0;
              for (unsigned i = 0; i < rows[row].size() && i < 8; i++) sums[row] += rows[row][i];
            }
          }
        };""")
    results = run("--codelet", path, "--reduce", "add", "--data-type", "float", "--size", 8, "[3,0,5]", 9, "[2,9]")
    assert [result.status for result in results] == ["passed", "passed", "failed", "failed"]


@pytest.mark.parametrize(("name", "decides"), [("logical_or", True), ("logical_and", False)])
def test_a_count_that_wraps_fails(name, decides):
    def by_a_byte(step, values):
        return (np.count_nonzero(values == decides) % 256 > 0) == decides

    assert kinds(run_codelet(reducer(name, "bool", by_a_byte), "--size", 255)) == set()
    assert kinds(run_codelet(reducer(name, "bool", by_a_byte), "--size", 256)) == {"mismatch"}
