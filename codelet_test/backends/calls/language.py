"""What reading a call needs of the language that it is written in."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Self

from codelet_test.backends.calls.call import Call
from codelet_test.frozen import frozen
from codelet_test.model.kernel import Kernel
from codelet_test.model.signature import Signature
from codelet_test.model.source import Source
from codelet_test.numerics.formats import Format


@frozen
class Language(ABC):
    """The user's files in one language. The kernel's own call and its helper calls are all made into them."""

    given: Source

    def changed(self, **fields: object) -> Self:
        return replace(self, given=replace(self.given, **fields))  # type: ignore[arg-type]

    def read(self, text: str) -> Call:
        return Call(text)

    def for_helper(self, call: Call) -> Self:
        """Returns the files as a `--reference-call`, `--encode` or `--decode` needs them."""
        return self

    @abstractmethod
    def kernel(self, call: Call, signature: Signature, flag: str = "--call") -> Kernel:
        """Returns the kernel that makes the call of this flag."""

    @abstractmethod
    def formats_of(self, type_names: list[str], call: Call, flag: str) -> dict[str, Format]:
        """Returns the formats of types that the user's files define, and that this flag names."""

    @abstractmethod
    def refuse_lost_result(self, call: Call) -> None:
        """Refuses a slip that runs, and would make a sound kernel seem to write nothing."""
