"""A module or a file that is scanned. Its functions are listed and tried in the process that has imported it."""

import os
import signal
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

from codelet_test.backends.python.child.members import Member, members_of
from codelet_test.backends.python.child.probing import Outputs, Probe, Trouble, outputs_in
from codelet_test.backends.python.host import ImportedProgram
from codelet_test.backends.python.protocol import Death, Inquiry, Program
from codelet_test.errors import UsageError
from codelet_test.executors.system import death_of


class Module:
    def __init__(self, text: str, is_file: bool) -> None:
        # A call names a module in full, so it needs no `as`.
        self.name, self.is_file = text if is_file else next(iter(text.split()), text), is_file
        self._program = ImportedProgram(Program((os.path.abspath(text),), ()) if is_file else Program((), (self.name,)))

    @property
    def words(self) -> tuple[str, str]:
        """Returns the flag that gives a call its names."""
        return "--codelet" if self.is_file else "--import", self.name

    def called(self, member: Member) -> str:
        return member.names[0] if self.is_file else f"{self.name}.{member.names[0]}"

    def members(self) -> list[Member]:
        self._program.facts(Inquiry("pass", frozenset()))  # It imports again what has been saved since.
        members = self._answer(partial(members_of, None if self.is_file else self.name))
        if isinstance(members, Death):
            raise UsageError(f"Python {death_of(members.ending)} while it listed the functions of {self.name}")
        return list(members)

    def outputs(self, probe: Probe) -> Outputs | Trouble:
        with tempfile.TemporaryDirectory(prefix="codelet-test-scan-") as folder:
            answer: Outputs | Trouble | Death = self._answer(partial(outputs_in, folder, probe))
        if not isinstance(answer, Death):
            return answer
        if answer.ending == -signal.SIGPROF:
            return Trouble("hangs", f"one call takes over {probe.cpu_seconds:g} s")
        if answer.ending == -signal.SIGALRM:
            return Trouble("hangs", "it does not finish in time")
        # The runner's own handler exits as a shell would report the signal.
        ending = 128 - answer.ending if answer.ending > 128 else answer.ending
        return Trouble("crashes", f"it {death_of(ending)}")

    def _answer(self, errand: Callable[..., object]) -> Any:
        host = self._program.host()
        try:
            answer = next(host.runner().answers(errand))
        except BaseException:
            host.drop_runner()  # It may be in the middle of the call.
            raise
        host.runner().take_printed()
        return answer
