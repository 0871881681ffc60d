"""The user's files: which of them the shim includes, which are linked, and the build that makes a call into them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from codelet_test.backends.calls.call import Call
from codelet_test.backends.calls.language import Language
from codelet_test.backends.common.compiler import Language as CLanguage
from codelet_test.backends.common.compiler import tools_of
from codelet_test.backends.native.build_spec import BuildSpec, is_header, is_source, language_of
from codelet_test.backends.native.c_types import formats_of_c_types
from codelet_test.backends.native.kernel import NativeKernel, traits_of
from codelet_test.backends.native.lanes import with_lanes
from codelet_test.backends.native.shim import CallShim, constant_lines, spelt_for_the_shim
from codelet_test.backends.native.target import char_notes
from codelet_test.errors import UsageError, attributed_to
from codelet_test.frozen import frozen
from codelet_test.model.signature import Signature
from codelet_test.numerics.formats import Format


@frozen
class Sources(Language):
    @property
    def main(self) -> str | None:
        """Returns the file that the shim includes, so that its static functions and templates can be called."""
        sources = [path for path in self.given.files if is_source(path)]
        return next((path for path in sources if not is_header(path)), sources[-1] if sources else None)

    @property
    def headers(self) -> tuple[str, ...]:
        """Returns the files that the shim includes before the main one."""
        named = [path for path in (*self.given.files, *self.given.links) if is_header(path)]
        return self._distinct((*self.given.includes, *named))

    @property
    def linked(self) -> tuple[str, ...]:
        return self._distinct(path for path in (*self.given.files, *self.given.links) if not is_header(path))

    @property
    def language(self) -> CLanguage:
        """Returns the shim's language. A .h file may be either, and a library with no header needs no C++."""
        main = self.main
        if "c++" in map(language_of, filter(None, (main, *self.headers))):
            return "c++"
        asks_for_cxx = any(re.match(r"--?std=.*\+\+", flag) for flag in self.given.cflags)
        return "c++" if asks_for_cxx and (not main or is_header(main)) else "c"

    def for_helper(self, call: Call) -> Self:
        """Returns them with the file that has the call's function as the main one, so that it needs no header."""
        if not (call.function and self.main):
            return self
        mention = re.compile(rf"\b{call.function[1].rpartition(':')[2]}\s*\(".encode())
        candidates = [self.main, *(path for path in self.given.files if is_source(path) and not is_header(path))]
        home = next((path for path in candidates if mention.search(Path(path).read_bytes())), self.main)
        return self if home == self.main else self.changed(files=(home, *self.given.files))

    def kernel(self, call: Call, signature: Signature, flag: str = "--call") -> NativeKernel:
        if not signature.is_shaped:
            return NativeKernel(self.build_spec(call, signature, flag == "--reference-call"), traits_of(call))
        setup = self.given.setup and spelt_for_the_shim(Call(self.given.setup), signature, "--setup").text
        own = self.changed(setup=setup, params=tuple(each for each in self.given.params if each.name not in signature))
        return NativeKernel(own.build_spec(spelt_for_the_shim(call, signature, flag), signature), traits_of(call))

    def formats_of(self, type_names: list[str], call: Call, flag: str) -> dict[str, Format]:
        try:
            with attributed_to(flag):
                formats = formats_of_c_types(type_names, self.build_spec(call, Signature(())))
        except UsageError as error:
            heading, _, errors = str(error).partition("\n")
            if heading != f"{flag} does not compile:":
                raise
            name = next((each for each in type_names if each.split()[-1] in errors), " or ".join(type_names))
            raise UsageError(f"{flag} names the unknown or incomplete C type {name}:\n{errors}", name) from None
        return dict(zip(type_names, formats, strict=True))

    def refuse_lost_result(self, call: Call) -> None:
        if re.match(r"\s*(out|a)\s*=[^=]", call.code):
            raise UsageError(f"--call {call.text!r} sets a pointer; write it as 'out[i] = f(a[i])'", "--call")
        # A function could take its argument by reference, or be a macro.
        if call.function and (self.language == "c++" or call.function[1].isupper()):
            return
        if call.is_element_wise and not re.search(r"(?<![=!<>])=(?!=)|\+\+|--|&|\b(out\b|a\b(?!\s*\[))", call.code):
            raise UsageError(f"--call {call.text!r} stores no result; write 'out[i] = {call.text}'", "--call")

    def build_spec(self, call: Call, signature: Signature, prefers_elements: bool = False) -> BuildSpec:
        """Returns the build of a call. With `prefers_elements`, `a[i]` is a vector only if it can't be a number."""
        given, main, headers, linked = self.given, self.main, self.headers, self.linked
        prelude = tuple(line for param in given.params for line in constant_lines(param))
        shim = CallShim(
            call,
            signature.operands,
            main,
            headers,
            given.setup,
            has_library=bool(linked),
            prelude=prelude,
            dims=signature.dims,
        )
        has_char = any(operand.format.name == "char" for operand in signature.operands)
        return BuildSpec(
            shim=with_lanes(shim, signature.lanes, prefers_elements),
            language=self.language,
            source=main,
            includes=headers,
            links=linked,
            flags=given.cflags,
            functions=call.functions if main or headers or linked else (),
            tools=tools_of(given),
            has_setup=bool(given.setup),
            notes=char_notes(tools_of(given), self.language, given.cflags) if has_char else (),
        )

    def _distinct(self, words: Iterable[str]) -> tuple[str, ...]:
        """Returns each file once, and not the main one, which `--link *.c` names too. Flags and archives may repeat."""
        seen, kept = {os.path.realpath(self.main or "")}, []
        for word in words:
            if os.path.realpath(word) not in seen or word.startswith("-") or word.endswith(".a"):
                kept.append(word)
            seen.add(os.path.realpath(word))
        return tuple(kept)
