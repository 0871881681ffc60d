"""One record for each kind of kernel. A new backend joins both suites in this folder by adding one.

All flags are written as on a command line that runs in kernels/, where `{examples}` stands for the folder of examples.
"""

import shlex
from contextlib import chdir
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import pytest
from assembling import needs_preprocessor
from helpers import EXAMPLES
from kernels import needs_compiler, needs_nvcc

from codelet_test import run

KERNELS = Path(__file__).parent / "kernels"


@dataclass(frozen=True, kw_only=True)
class Record:
    name: str
    # Its name in codelet_test/backends/registry.py.
    backend: str
    # Marks that skip its tests without a tool.
    needs: tuple[pytest.MarkDecorator, ...] = ()

    # For test_faults.py. The flags of a kernel that is right at the sizes 0 to 9, with no `--size`.
    correct: str
    # For each kind of fault, the flags of one size of a kernel that has that fault and no other.
    faults: dict[str, str]
    # For each other kind, why it can't have it.
    inapplicable: dict[str, str]

    # For test_matrix.py. The flags that call its kernel for each kind of operand in matrix.py.
    operands: dict[str, str]
    # Its cells that the table of limits refuses: kinds of operand, and references.
    refused: set[str] = field(default_factory=set)
    # Whether its `--reference-call` is in Python, and not in C.
    is_python: bool = False

    def case(self, *values, id=""):
        """Returns the parameters of a test of this record."""
        return pytest.param(self, *values, marks=self.needs, id=f"{self.name}-{id}" if id else self.name)


def results_of(flags):
    words = [word.replace("{examples}", str(EXAMPLES)) for word in shlex.split(flags)]
    with chdir(KERNELS):
        results = list(run(*words))
    assert results, "no test ran"
    return results


_ADD = "--operation add --data-type float"
# The sizes at which faults.h has each fault.
_BY_SIZE = {
    "mismatch": "--size 11",
    "unwritten": "--size 12",
    "overwrite": "--size 13",
    "overread": "--size 14",
    "clobber": "--size 15",
    "misaligned": "--size 16",
    "fp-state": "--size 17",
    "leak": "--size 18",
    "crash": "--size 19",
    "timeout": "--size 20 --timeout 0.1",
    "fp-exception": "--size 21 --input-value a=1 b=1 --strict --alias none",
    "undefined": "--size 22 --strict --alias none",
}
_NO_MASKS = "it has no masked lanes and no shared memory"
_NO_BARRIERS = "it has no blocks of threads that wait for each other"
_PYTHON_BLOCKS = "--operand out:uint64:2 --decode 'values = out.view(np.float32)'"
_BLOCKS = "--include blocks.h --operand out:pair:2 --decode 'unpack(out, values, n)'"


def _with_faulty_helpers(negate):
    """Returns the flags that give a correct negation a helper call in C which crashes."""
    flags = f"{negate} --operation negate --data-type float --size 10"
    return {
        "reference": f"{flags} --reference-call '__builtin_trap(); out[i] = -a[i]'",
        "encode": f"{flags} --operand a:float --encode '__builtin_trap(); a[i] = values[i]'",
        "decode": f"{flags} --operand out:float --decode '__builtin_trap(); values[i] = out[i]'",
    }


def _with_faulty_python_helpers(negate):
    """Returns the flags that give a correct negation a helper call in Python which raises."""
    flags = f"{negate} --operation negate --data-type float --size 10"
    return {
        "reference": f"{flags} --reference-call '1 / 0; out = -a'",
        "encode": f"{flags} --operand a:float --encode '1 / 0; a = values'",
        "decode": f"{flags} --operand out:float --decode '1 / 0; values = out'",
    }


def _python():
    faulty = "--codelet {examples}/faulty.py --vertex"
    negate = "--codelet flaws.py --vertex negate_row"
    return Record(
        name="python",
        backend="Python codelets",
        correct="--codelet {examples}/correct.py --vertex add --data-type half",
        faults={
            "mismatch": f"{faulty} mismatch_nan_in_tail --size 1 --input-value in1=1 in2=nan",
            "unwritten": f"{faulty} unwritten_odd_element --size 3",
            "overwrite": f"{faulty} overwrite_whole_last_vector --size 2",
            "overread": f"{faulty} overread_next_iteration --size 4",
            "clobber": f"{faulty} clobber_input_as_scratch --size 1",
            "race": f"{faulty} race_on_shared_word --size 6",
            "misaligned": f"{faulty} misaligned_vector_access --size 4 --align-start 4",
            "fp-exception": f"{faulty} fp_exception_on_padding --size 2",
            "crash": f"{faulty} crash_on_empty_input --size 0",
            "timeout": "--codelet faults.py --size 2 --timeout 0.1",
            "cycles": f"{faulty} cycles_off_the_vector_path --size 1001 --compare-cycles",
        },
        inapplicable={
            "fp-state": "a codelet can't reach the tile's control register",
            "uninitialised": _NO_MASKS,
            "barrier": _NO_BARRIERS,
            **dict.fromkeys(("abi", "leak", "undefined"), "it is not compiled code"),
            **dict.fromkeys(("reference", "encode", "decode"), "a codelet takes no helper call"),
        },
        operands={
            "rows": negate,
            "scalar": "--codelet flaws.py --vertex scale --input-value B=-1024",
            "in place": "--codelet flaws.py --vertex negate_in_place",
            "alias": f"{negate} --alias a --alias-only",
            # Only comparisons can be declared with one.
            "second output": f"{negate} --operand out2:float",
            "blocks": f"{negate} {_BLOCKS}",
            "reduction": "--codelet flaws.py --vertex sum_rows",
            "shaped": negate,
            "complex": negate,
        },
        refused={"alias", "second output", "blocks", "shaped", "complex", "--expr", "--reference", "--reference-call"},
    )


def _c():
    add, flaws = f"--codelet faults.h --call 'add(a, b, out, n)' {_ADD}", "--codelet flaws.h --call"
    negate = f"{flaws} 'scale(a, -1, out, n)'"
    return Record(
        name="c",
        backend="C and C++",
        needs=(needs_compiler,),
        correct=add,
        faults={
            **{kind: f"{add} {size}" for kind, size in _BY_SIZE.items()},
            **_with_faulty_helpers(negate),
            "race": "--codelet {examples}/threads.c --call 'add_in_overlapping_halves(a, b, out, n)' "
            f"{_ADD} --size 9 --strict --alias none",
            "abi": "--codelet {examples}/faulty_abi.c --call 'out[i] = add_in_a_saved_register(a[i], b[i])' "
            f"{_ADD} --size 2",
        },
        inapplicable={
            "cycles": "no cycles are counted on the host",
            "uninitialised": _NO_MASKS,
            "barrier": _NO_BARRIERS,
        },
        operands={
            "rows": negate,
            "scalar": f"{flaws} 'scale(a, b[0], out, n)' --input-value b=-1024",
            "in place": f"{flaws} 'scale(a, -1, a, n)'",
            "alias": f"{negate} --alias a --alias-only",
            "second output": f"{flaws} 'negate_and_scale(a, out, out2, n)'",
            "blocks": f"{flaws} 'scale(a, -1, (float *)out, n)' {_BLOCKS}",
            "reduction": f"{flaws} 'out[0] = sum(a, n)'",
            "shaped": negate,
            "complex": f"{flaws} 'conjugate(a, out, n)'",
        },
    )


def _poplar():
    add, flaws = f"--codelet faults.cpp {_ADD}", "--codelet flaws.cpp --call"
    negate = f"{flaws} 'Negate(a, out)'"
    return Record(
        name="poplar",
        backend="C and C++",
        needs=(needs_compiler,),
        correct=add,
        faults={
            **{kind: f"{add} {size}" for kind, size in _BY_SIZE.items()},
            "race": f"{add} --size 23",
            "reference": _with_faulty_helpers(negate)["reference"],
        },
        inapplicable={
            "abi": "a vertex is compiled together with its caller",
            "uninitialised": _NO_MASKS,
            "barrier": _NO_BARRIERS,
            "cycles": "no cycles are counted on the host",
            **dict.fromkeys(("encode", "decode"), "a vertex takes no blocks"),
        },
        operands={
            "rows": negate,
            "scalar": f"{flaws} 'Scale(a, b, out)' --input-value by=-1024",
            "in place": f"{flaws} 'NegateInPlace(a)'",
            "alias": f"{negate} --alias a --alias-only",
            "second output": f"{flaws} 'NegateAndScale(a, out, out2)'",
            "blocks": f"{negate} {_BLOCKS}",
            "reduction": f"{flaws} 'Sum(a, out)'",
            "shaped": negate,
            "complex": negate,
        },
        refused={"alias", "blocks", "complex"},
    )


def _assembly():
    def faulty(symbol, flags=f"{_ADD} --size 3"):
        return f"--codelet {{examples}}/faulty.S --call '{symbol}(a, b, out, n)' {flags}"

    flaws = "--codelet flaws.S --offset-operands 0 --call"
    negate = f"{flaws} 'negate(a, out, n, n % 10 / 2)'"
    return Record(
        name="assembly",
        backend="assembly",
        needs=(needs_preprocessor, needs_compiler),
        correct="--codelet {examples}/add.S --call 'add_half(a, b, out, n)' --operation add --data-type half",
        faults={
            "mismatch": faulty("stale_accumulator", "--operation multiply --data-type float --size 3"),
            "unwritten": faulty("no_tail"),
            "overwrite": faulty("whole_last_word", "--operation bitwise_or --data-type ushort --size 3"),
            "overread": faulty("loads_far_ahead"),
            "clobber": faulty("spills_to_input"),
            "race": faulty("shares_a_word", "--operation add --data-type half --size 2 --ignore-data"),
            "misaligned": faulty("wide_last_load"),
            "fp-exception": faulty("adds_padding"),
            "fp-state": faulty("leaves_stochastic_rounding"),
            "crash": faulty("no_exit"),
            "timeout": faulty("steps_past_zero", f"{_ADD} --size 3 --timeout 0.01"),
            "cycles": faulty("one_at_a_time", f"{_ADD} --size 1000 --compare-cycles --offset-operands 0"),
            **_with_faulty_helpers(negate),
        },
        inapplicable={
            "abi": "a vertex has no caller whose registers it must keep",
            "leak": "a tile has no heap",
            "undefined": "it is not C",
            "uninitialised": _NO_MASKS,
            "barrier": _NO_BARRIERS,
        },
        operands={
            "rows": negate,
            "scalar": f"{flaws} 'scale(a, out, n, n % 10 / 2, b[0])' --input-value b=-1024",
            "in place": f"{flaws} 'negate_in_place(a, 0, n, n % 10 / 2)'",
            "alias": f"{negate} --alias a --alias-only",
            "second output": f"{flaws} 'negate(a, out, n, n % 10 / 2, out2)'",
            "blocks": f"{negate} {_BLOCKS}",
            "reduction": f"{flaws} 'sum(a, out, n, n % 10 / 2)'",
            "shaped": negate,
            "complex": negate,
        },
        refused={"second output", "complex"},
    )


def _arrays():
    add, flaws = f"--codelet arrays.py --call 'add(a, b, out)' {_ADD}", "--codelet arrays.py --call"
    negate = f"{flaws} 'out = scale(a, -1)'"
    kinds = ("mismatch", "unwritten", "overwrite", "overread", "clobber", "fp-state", "crash", "timeout")
    return Record(
        name="arrays",
        backend="Python functions",
        is_python=True,
        correct=add,
        faults={**{kind: f"{add} {_BY_SIZE[kind]}" for kind in kinds}, **_with_faulty_python_helpers(negate)},
        inapplicable={
            **dict.fromkeys(("race", "misaligned", "abi", "undefined"), "it is not built with the harness's checks"),
            "fp-exception": "NumPy clears the flags itself",
            "leak": "Python and its libraries keep memory of their own",
            "cycles": "no cycles are counted on the host",
            "uninitialised": _NO_MASKS,
            "barrier": _NO_BARRIERS,
        },
        operands={
            "rows": negate,
            "scalar": f"{flaws} 'out = scale(a, b[0])' --input-value b=-1024",
            "in place": f"{flaws} 'a[:] = scale(a, -1)'",
            "alias": f"{flaws} 'out[:] = scale(a, -1)' --alias a --alias-only",
            "second output": f"{flaws} 'out, out2 = -a, scale(a, -1024)'",
            "blocks": f"{flaws} 'out = scale(a, -1).view(np.uint64)' {_PYTHON_BLOCKS}",
            "reduction": f"{flaws} 'out = total(a)'",
            "shaped": f"{flaws} 'out = scale(a.T, -1)'",
            "complex": f"{flaws} 'conjugate(a, out)'",
        },
    )


def _triton():
    flaws = "--codelet programs.py --arrays numpy --call"
    add, negate = f"{flaws} 'add[(2,)](a, b, out, n)' {_ADD}", f"{flaws} 'scale[(1,)](a, -1.0, out, n)'"
    kinds = ("mismatch", "unwritten", "overwrite", "overread", "clobber", "misaligned", "crash", "timeout")
    return Record(
        name="triton",
        backend="Python functions",
        needs=(pytest.mark.skipif(not find_spec("triton"), reason="needs the extra `triton`"),),
        is_python=True,
        correct=add,
        faults={
            **{kind: f"{add} {_BY_SIZE[kind]}" for kind in kinds},
            **_with_faulty_python_helpers(negate),
            "race": f"{add} --size 23",
            "uninitialised": f"{add} --size 24",
        },
        inapplicable={
            **dict.fromkeys(("fp-state", "fp-exception"), "a GPU has no such modes or flags"),
            **dict.fromkeys(("abi", "leak", "undefined"), "it is not compiled"),
            "cycles": "no cycles are counted in the interpreter",
            "barrier": "a program is one thread of control",
        },
        operands={
            "rows": negate,
            "scalar": f"{flaws} 'scale[(1,)](a, b[0], out, n)' --input-value b=-1024",
            "in place": f"{flaws} 'scale[(1,)](a, -1.0, a, n)'",
            "alias": f"{negate} --alias a --alias-only",
            "second output": f"{flaws} 'out = -a; scale[(1,)](a, -1024.0, out2, n)'",
            "blocks": f"{flaws} 'scale[(1,)](a, -1.0, out.view(np.float32), n)' {_PYTHON_BLOCKS}",
            "reduction": f"{flaws} 'total[(1,)](a, out, n)'",
            "shaped": negate,
            "complex": f"{flaws} 'conjugate(a, out)'",
        },
    )


def _cuda():
    def on_the_gpu(statement):
        return f"--codelet threads.cu --call 'ON_THE_GPU({statement})'"

    add, negate = f"--codelet threads.cu --call 'add(a, b, out, n)' {_ADD}", on_the_gpu("scale(a, -1, out, n)")
    kinds = ("mismatch", "unwritten", "overwrite", "overread", "clobber", "misaligned", "leak", "crash", "timeout")
    return Record(
        name="cuda",
        backend="CUDA",
        needs=(needs_nvcc,),
        correct=add,
        faults={
            **{kind: f"{add} {_BY_SIZE[kind]}" for kind in kinds},
            **_with_faulty_helpers(negate),
            **{kind: f"{add} --size {size}" for size, kind in enumerate(("race", "uninitialised", "barrier"), 23)},
        },
        inapplicable={
            **dict.fromkeys(("fp-state", "fp-exception"), "a GPU has no such modes or flags"),
            **dict.fromkeys(("abi", "undefined"), "PTX does not show it"),
            "cycles": "no cycles are counted on the simulated GPU",
        },
        operands={
            "rows": negate,
            "scalar": f"{on_the_gpu('scale(a, b[0], out, n)')} --input-value b=-1024",
            "in place": on_the_gpu("scale(a, -1, a, n)"),
            "alias": f"{negate} --alias a --alias-only",
            "second output": on_the_gpu("negate_and_scale(a, out, out2, n)"),
            "blocks": f"{on_the_gpu('scale(a, -1, (float *)out, n)')} {_BLOCKS}",
            "reduction": on_the_gpu("out[0] = sum(a, n)"),
            "shaped": negate,
            "complex": on_the_gpu("conjugate((float *)a, (float *)out, n)"),
        },
    )


RECORDS = [_python(), _c(), _poplar(), _assembly(), _arrays(), _triton(), _cuda()]
