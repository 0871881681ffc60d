"""Loads a call whose operands a `--signature` gives, with its `--reference-call`, `--encode` and `--decode`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from codelet_test.backends.calls.call import Call, name_pattern
from codelet_test.backends.calls.declarations import Coder, CoderRole
from codelet_test.backends.calls.language import Language
from codelet_test.errors import UsageError, attributed_to, shortened
from codelet_test.frozen import frozen
from codelet_test.model.kernel import Kernel
from codelet_test.model.shapes import strides_in
from codelet_test.model.signature import VALUES, Operand, Signature
from codelet_test.model.source import Inferred, Loaded
from codelet_test.model.subject import HelperKernel, HelperRole
from codelet_test.numerics.formats import FLOAT
from codelet_test.numerics.structs import Struct


@frozen
class ShapedCall:
    """What the user's files say of a kernel's operands, whichever backend runs the kernel itself."""

    sources: Language
    call: Call

    @cached_property
    def signature(self) -> Signature:
        """Returns the operands as the kernel gets them, with the formats of their C types."""
        given = self.sources.given.signature
        assert given
        c_types = list(dict.fromkeys(each.c_type for each in given.operands if each.c_type))
        formats = self.sources.formats_of(c_types, self.call, "--signature") if c_types else {}

        def typed(operand: Operand) -> Operand:
            fmt = formats.get(operand.c_type)
            return replace(operand, format=fmt, alignment=fmt.alignment) if fmt else operand

        return given.changed(typed)

    @cached_property
    def coders(self) -> list[Coder]:
        given = self.sources.given
        encoders = list(self._coders("encode", given.encode))
        return encoders + list(self._coders("decode", given.decode, {name for each in encoders for name in each.coded}))

    def coded(self, role: CoderRole) -> frozenset[str]:
        return frozenset(name for coder in self.coders if coder.role == role for name in coder.coded)

    @cached_property
    def values(self) -> Signature:
        """Returns the operands as they are drawn and compared. What one call codes together is one array of numbers."""
        companions = {name for coder in self.coders for name in coder.coded[1:]}
        coded = self.coded("encode") | self.coded("decode")
        operands = (self._plain(each) if each.name in coded else each for each in self.signature.operands)
        return replace(self.signature, operands=tuple(each for each in operands if each.name not in companions))

    def inferred(self, passes_sizes: bool = False) -> Inferred:
        """With `passes_sizes`, the kernel knows no size but those that the call names."""
        given, code = self.sources.given, self.call.after(self.sources.given.setup)
        for each in self.values.operands if given.reference_call is None else ():
            if isinstance(each.format, Struct):
                flags = "--encode CALL and --decode CALL" if each.is_input else "--decode CALL"
                raise UsageError(
                    f"{each.name} holds the struct {each.format.name}, and nothing says which numbers it stands for; "
                    f"give {flags}, or a --reference-call",
                    "--signature",
                )
        may_omit = not passes_sizes or self.call.is_element_wise or code.uses("nbytes") or self.signature.strides
        unused = () if may_omit else tuple(name for name in self.signature.variables if not code.uses(name))
        return Inferred(len(self.values.inputs), values=self.values, unused_sizes=unused)

    def kernel(self) -> Kernel:
        return self.sources.kernel(self.call, self.signature)

    def with_helpers(self, loaded: Loaded) -> Loaded:
        """Returns a kernel with its helper calls, and with what they make of its operands."""
        helpers = list(map(self._coder_helper, self.coders))
        if (text := self.sources.given.reference_call) is not None:
            with attributed_to("--reference-call"):
                helpers.insert(
                    0, self._helper("reference", "--reference-call", self.sources.read(text), self.signature.operands)
                )
        has_contents = self.coders or any(isinstance(each.format, Struct) for each in self.signature.outputs)
        contents = self.values if has_contents else None
        spec = replace(loaded.spec, contents=contents, encoded=self.coded("encode"), decoded=self.coded("decode"))
        return loaded._replace(spec=spec, helpers=tuple(helpers))

    def _plain(self, operand: Operand) -> Operand:
        fmt, axes = self.sources.given.values_format or FLOAT, tuple(axis._replace(per=1) for axis in operand.axes)
        return Operand(operand.name, fmt, axes, operand.role, fmt.alignment)

    def _coders(self, role: CoderRole, texts: tuple[str, ...], encoded: set[str] | None = None) -> Iterator[Coder]:
        """An operand of a struct type that has no call of its own gets that of one with the same type and shape."""
        flag, signature, found = f"--{role}", self.signature, dict[str, Coder]()
        arrays = [
            each
            for each in signature.full
            if (each.is_input if encoded is None else each.is_output or each.name in encoded)
        ]
        for text in texts:
            with attributed_to(flag):
                call = self.sources.read(text)
            named = sorted(
                (each for each in arrays if call.uses(each.name)),
                key=lambda each: (not isinstance(each.format, Struct), each.per),
            )
            if not (named and call.uses(VALUES)) or VALUES in signature:
                example = (
                    f"quantize(values, {signature.full[0].name}, n)"
                    if role == "encode"
                    else f"dequantize({signature.full[0].name}, values, n)"
                )
                need = "an input" if role == "encode" else "an output, or an input that --encode makes"
                raise UsageError(f"{flag} {shortened(text)!r} must use values and {need}, as in '{example}'", flag)
            if twice := [each.name for each in named if each.name in found]:
                raise UsageError(f"two {flag} calls are about {twice[0]}; keep one", flag)
            others = tuple(each.name for each in signature.inputs if call.uses(each.name) and each not in named)
            found |= dict.fromkeys(
                (each.name for each in named), Coder(role, call, tuple(each.name for each in named), others)
            )
        yield from (coders := list(dict.fromkeys(found.values())))
        for operand in (each for each in arrays if each.name not in found and isinstance(each.format, Struct)):
            for coder in coders:
                twin = signature[coder.coded[0]]
                if not coder.coded[1:] and (twin.format, twin.axes) == (operand.format, operand.axes):
                    yield coder._replace(
                        call=coder.call.substituted(name_pattern(twin.name), operand.name), coded=(operand.name,)
                    )
                    break

    def _coder_helper(self, coder: Coder) -> HelperKernel:
        def as_role(names: tuple[str, ...], is_input: bool) -> list[Operand]:
            return [replace(self.signature[name], role="in" if is_input else "out") for name in names]

        values, is_encoder = replace(self.values[coder.coded[0]], name=VALUES), coder.role == "encode"
        if is_encoder:
            operands = [replace(values, role="in"), *as_role(coder.others, True), *as_role(coder.coded, False)]
        else:
            operands = [*as_role(coder.coded, True), *as_role(coder.others, True), replace(values, role="out")]
        return self._helper(coder.role, f"--{coder.role}", coder.call, tuple(operands))

    def _helper(self, role: HelperRole, flag: str, call: Call, operands: tuple[Operand, ...]) -> HelperKernel:
        """It gets an operand with gaps only if it takes all the strides of it that the kernel does."""
        signature, whole = replace(self.signature, operands=operands), call.after(self.sources.given.setup)
        for output in signature.outputs:
            if not whole.uses(output.name):
                raise UsageError(f"{flag} {shortened(call.text)!r} does not use the output {output.name}", flag)
        asked = {(use.operand.name, use.axis) for use in strides_in(self.signature, whole.code, flag)}

        def as_asked(operand: Operand) -> Operand:
            takes_all = all((operand.name, axis) in asked for axis, stride in enumerate(operand.strides) if stride)
            return operand if takes_all else replace(operand, strides=())

        signature = signature.changed(as_asked)
        # The set-up belongs to the kernel's own operands, which a call that codes one of them does not have.
        sources = self.sources.for_helper(call)
        if role != "reference" and any(
            whole.uses(each.name) for each in self.signature.operands if each.name not in signature
        ):
            sources = sources.changed(setup="")
        return HelperKernel(role, flag, sources.kernel(call, signature, flag), signature)
