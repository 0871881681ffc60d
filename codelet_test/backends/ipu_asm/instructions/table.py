"""All forms by mnemonic, and the choice of one for some operands."""

from collections.abc import Sequence

from codelet_test.backends.ipu_asm.instructions import control, floats, integers, transfers
from codelet_test.backends.ipu_asm.instructions.form import REGISTER_KINDS, Form, Operand, Parameter, Register

FORMS: dict[str, list[Form]] = {}
for _group in (integers, transfers, floats, control):
    for _form in _group.forms():
        FORMS.setdefault(_form.mnemonic, []).append(_form)


def form_for(mnemonic: str, operands: Sequence[Operand]) -> Form | None:
    forms = [form for form in FORMS[mnemonic] if len(form.parameters) == len(operands)]
    fitting = (form for form in forms if all(map(Parameter.kind_for, form.parameters, operands)))
    # $azero fits both files, and then the aux form is meant.
    return min(fitting, key=lambda form: form.pipe, default=None)


def mismatch(mnemonic: str, operands: Sequence[Operand]) -> str:
    """Returns why no form fits."""
    forms = [form for form in FORMS[mnemonic] if len(form.parameters) == len(operands)]
    if not forms:
        counts = sorted({len(form.parameters) for form in FORMS[mnemonic]})
        return f"{mnemonic} takes {' or '.join(map(str, counts))} operand(s), not {len(operands)}"
    # The first operand that no form accepts after those before it.
    for index, operand in enumerate(operands):
        kinds = [kind for form in forms for kind in form.parameters[index].kinds]
        if not (forms := [form for form in forms if form.parameters[index].kind_for(operand)]):
            break
    shown = operand if isinstance(operand, Register) or abs(operand) < 4096 else f"{operand:#x}"
    return f"operand {index + 1} of {mnemonic} is {shown}, but must be {' or '.join(dict.fromkeys(map(_words, kinds)))}"


def _words(kind: str) -> str:
    if kind == "hi12":
        return "a constant whose low 20 bits are zero"
    if kind[0] in "us":
        count = 2 ** int(kind[1:])
        return f"from {-count // 2} to {count // 2 - 1}" if kind[0] == "s" else f"from 0 to {count - 1}"
    name = kind.partition(":")[0].rstrip("+=@")
    lanes, suffix = REGISTER_KINDS[name], kind.removeprefix(name)
    return f"like {Register(lanes.file, 0, 1 if ':' in suffix else lanes.width, suffix)}"
