"""`codelet_test.run`."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import ADD_HALF, EXAMPLES, Log, codelet_file, elementwise, kinds, report

from codelet_test import UsageError, run


def test_it_gives_what_the_report_holds_and_prints_nothing(capsys):
    words = ("--codelet", EXAMPLES / "faulty.py", "--vertexRE", "^(un|cl|cy)", "--size", 4, 7)
    results = list(run(*words))
    assert capsys.readouterr() == ("", "")
    assert [result.as_dict() for result in results] == report(*words)["tests"]
    for result in results:
        public = ("name", "status", "cycles", "estimated_cycles", "repro")
        assert [getattr(result, name) for name in public] == [result.as_dict()[name] for name in public]


def test_an_unusable_selection_raises_before_the_first_result_is_asked_for():
    with pytest.raises(UsageError, match="624 KiB"):
        run(*ADD_HALF, "--size", 1, 200_000)
    with pytest.raises(UsageError, match="run no test"):
        run("--help")


def test_results_are_streamed():
    sizes = Log()
    path = codelet_file(elementwise(lambda a: sizes.append(len(a)) or -a, operation="negate", data_type="half"))
    assert next(run("--codelet", path, "--size", "1..1000", "--group-tests", 3)).status == "passed"
    assert set(sizes.entries()) == {1, 2, 3}


def test_it_works_outside_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: kinds(run(*ADD_HALF))).result() == set()


@pytest.mark.parametrize("words", [("--vertex", "BinaryOp1D", "--operation", "add"), ("--expr", "a + b * 2")])
def test_a_result_can_go_to_another_process(words):
    result = next(run(*words, "--data-type", "half", "--size", 3))
    assert pickle.loads(pickle.dumps(result)).as_dict() == result.as_dict()
