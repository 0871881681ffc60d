"""The public Python names are still there, and take the arguments that they took."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import codelet_test
from codelet_test import popops

RECORDED = Path(__file__).parent / "recorded"


def recorded_lines(name):
    return [line for line in (RECORDED / name).read_text().splitlines() if not line.startswith("#")]


def as_released(function, released):
    """Returns its parameters without the optional ones, and the defaults, that it has gained since the release."""
    has_default = {name: bool(sign) for name, sign in re.findall(r"(\w+)(=?)[^,]*", released)}
    kept = []
    for each in inspect.signature(function).parameters.values():
        is_optional = each.kind == each.VAR_KEYWORD or (each.kind == each.KEYWORD_ONLY and each.default != each.empty)
        if each.name in has_default or not is_optional:
            default = each.default if has_default.get(each.name) else each.empty
            kept.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(kept))


@pytest.mark.parametrize("line", recorded_lines("python_names.txt"))
def test_a_name_is_there_with_its_parameters(line):
    name, bracket, parameters = line.partition("(")
    found = pkgutil.resolve_name(name)
    if bracket:
        assert as_released(found, parameters) == bracket + parameters
    else:
        assert inspect.isclass(found)


def test_popops_has_three_functions_for_each_operation_and_alias():
    names = " ".join(recorded_lines("popops_operations.txt")).split()
    forms = {
        "": "(*operands, **options)",
        "_in_place": "(first, *others, **options)",
        "_with_output": "(*arrays, out=None, **options)",
    }
    for suffix, parameters in forms.items():
        assert {as_released(getattr(popops, name + suffix), parameters) for name in names} == {parameters}


def test_a_result_and_its_faults_have_their_members():
    path = RECORDED.parent / "codelets.py"
    (result,) = codelet_test.run("--codelet", path, "--vertex", "minimum_from_five", "--size", 6)
    assert isinstance(result, codelet_test.Result)
    assert (result.name, result.status) == ("minimum_from_five<MAXIMUM,float> in1: [6];  in2: [6]", "failed")
    assert (result.cycles, result.estimated_cycles) == (138, 84)
    assert result.repro == result.as_dict()["repro"]
    (fault,) = result.faults
    assert isinstance(fault, codelet_test.Fault)
    assert fault.kind == "mismatch" and "Failed: mismatch on" in fault.message
