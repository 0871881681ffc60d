"""Loads a call in Python, once for each kind of view and each autotune configuration."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec

from codelet_test.backends.calls.call import Call
from codelet_test.backends.calls.language import Language
from codelet_test.backends.calls.load import load_call
from codelet_test.backends.python.call import PythonCall, statements_of
from codelet_test.backends.python.host import ImportedProgram
from codelet_test.backends.python.kernel import PythonKernel, traits_of
from codelet_test.backends.python.protocol import Facts, Inquiry, Program
from codelet_test.backends.python.views import KINDS, Views, has_view, strided_views
from codelet_test.errors import UsageError, attributed_to, shortened, unknown_name
from codelet_test.frozen import frozen
from codelet_test.model.signature import Signature
from codelet_test.model.source import Claims, Loaded, Source
from codelet_test.numerics.formats import Format

_OWN_NAMES = ("scalar", "stride", "stride_bytes", "nbytes", "i")


@frozen
class Python(Language):
    program: ImportedProgram

    def read(self, text: str) -> PythonCall:
        return PythonCall(text)

    def kernel(self, call: Call, signature: Signature, flag: str = "--call") -> PythonKernel:
        assert isinstance(call, PythonCall)
        given, whole = self.given, call.after(self.given.setup)
        sizes = signature.variables if signature.is_shaped else ("n",)
        names = (*sizes, *(each.name for each in signature.operands), *(each.name for each in given.params))
        own = frozenset((*names, *_OWN_NAMES))
        if setup := statements_of(given.setup):
            with attributed_to("--setup"):
                self.program.facts(Inquiry(setup, own))
        with attributed_to(flag):
            facts = self.program.facts(Inquiry(whole.text, own))
        if given.arrays == "jax":
            facts = facts._replace(libraries=facts.libraries | {"jax"}, compiles=True)
        return PythonKernel(
            self.program,
            statements_of(call.text),
            setup,
            flag,
            facts,
            given.arrays or _library_for(facts),
            traits_of(facts, call.is_element_wise and "i" not in names),
            returned=frozenset(each.name for each in signature.outputs if each.name not in whole.free_names),
            config=0 if facts.configs else None,
            notes=list(_notes_on_types(facts, signature)),
        )

    def formats_of(self, type_names: list[str], call: Call, flag: str) -> dict[str, Format]:
        cause = f"{flag} names the unknown type {type_names[0]}; a call in Python takes the types of --data-type"
        raise UsageError(cause, type_names[0])

    def refuse_lost_result(self, call: Call) -> None:
        """Only running it shows that, so the runner refuses it."""


def load(source: Source, claims: Claims) -> list[Loaded]:
    if not source.call:
        raise UsageError("say how the function is called, with --call 'out = torch.add(a, b)'", "--import")
    if setup := statements_of(source.setup):
        with attributed_to("--setup"):
            PythonCall(setup)
    program = ImportedProgram(Program(tuple(map(os.path.abspath, source.files)), source.imports, source.functions))
    return [each for loaded in load_call(Python(source, program), claims) for each in _variants(loaded, source)]


def _library_for(facts: Facts) -> str:
    return "torch" if "torch" in facts.libraries or ("triton" in facts.libraries and find_spec("torch")) else "numpy"


def _notes_on_types(facts: Facts, signature: Signature) -> Iterator[str]:
    if "triton" in facts.libraries and any(
        each.format.is_float and each.format.size == 1 for each in signature.outputs
    ):
        yield "a cast to FP8 overflows as in ml_dtypes, and under --saturate clamps as on NVIDIA's GPUs"


def _variants(loaded: Loaded, source: Source) -> Iterator[Loaded]:
    """Each view and each configuration is a subject of its own. Between them they get a few sweeps' worth of tests."""
    kernel = loaded.kernel
    assert isinstance(kernel, PythonKernel)
    all_views, notes = _views(kernel, loaded.spec.signature, source)
    configs = _configs(kernel.facts, source)
    traits = kernel.traits
    if traits.effort:
        budgets = traits.effort.budgets / math.sqrt(len(all_views) * len(configs))
        traits = replace(traits, effort=traits.effort._replace(budgets=budgets))
    for views in all_views:
        for config in configs:
            label, flags = loaded.spec.label, loaded.naming.flags
            if source.functions and not source.arrays:  # A callable's own file may bring in other libraries.
                flags = (*flags, "--arrays", kernel.library)
            if views:
                words = [f"{name}={kind}" for name, kind in views]
                label, flags = f"{label} view:{','.join(words)}", (*flags, "--view", *words)
            if len(kernel.facts.configs) > 1 and config is not None:
                label, flags = f"{label} {kernel.facts.configs[config]}", (*flags, "--config", str(config))
            # Views are slow to lay out, and have no place for what precedes a test or for an output in an input.
            supports = traits.supports - {"huge grids", "long rows", "alias"} if views else traits.supports
            own = replace(traits, supports=supports)
            yield loaded._replace(
                kernel=replace(kernel, traits=own, views=views, config=config, notes=[*kernel.notes, *notes]),
                spec=replace(loaded.spec, label=label),
                naming=loaded.naming._replace(flags=flags),
            )


def _configs(facts: Facts, source: Source) -> list[int | None]:
    for number in source.configs:
        if number >= len(facts.configs):
            has = f"those from 0 to {len(facts.configs) - 1}" if facts.configs else "no autotuned kernel"
            raise UsageError(f"--config {number} is no autotune configuration; the call has {has}", "--config")
    return [*(source.configs or range(len(facts.configs)))] or [None]


def _views(kernel: PythonKernel, signature: Signature, source: Source) -> tuple[list[Views], list[str]]:
    """Returns those to be tested, in which () is none, and notes on those that the library lacks."""
    passed = [each.name for each in signature.full if each.name not in kernel.returned]
    lacking = {"torch": {"reverse"}, "jax": set(KINDS)}.get(kernel.library, set())
    if source.views:
        chosen = tuple(dict(pair for word in source.views for pair in _named(word, signature, passed)).items())
        if kind := next((kind for _, kind in chosen if kind in lacking), None):
            raise UsageError(f"{kernel.library} has no view {KINDS[kind]}; give another --view or --arrays", "--view")
        return [chosen], []
    if not source.is_strided:
        return [()], []
    found = [views for views in dict.fromkeys(strided_views(signature, passed)) if views]
    notes = [
        f"--strided passed no view {KINDS[kind]}, since {kernel.library} has none" for kind in KINDS if kind in lacking
    ]
    return [(), *(views for views in found if views[0][1] not in lacking)], notes


def _named(word: str, signature: Signature, passed: list[str]) -> list[tuple[str, str]]:
    name, _, kind = (part.strip() for part in word.rpartition("="))
    if kind.lower() not in KINDS:
        raise unknown_name("view", kind, KINDS, f"The views are {', '.join(KINDS)}.")
    if name and name not in passed:
        raise unknown_name("array", name, passed, f"The call is given {', '.join(passed)}.")
    pairs = [(each, kind.lower()) for each in ([name] if name else passed) if has_view(signature[each], kind.lower())]
    if not pairs:
        raise UsageError(f"--view {shortened(word)!r} needs an operand of two dimensions or more", word)
    return pairs
