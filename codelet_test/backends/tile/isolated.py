"""Runs a user's Python codelet in a forked process, so that nothing it does can end or hang the run."""

import os
import signal
import sys
from collections.abc import Iterator
from multiprocessing.connection import Pipe

from codelet_test.backends.common.timeouts import TIMEOUT_MESSAGE, TimeoutPolicy
from codelet_test.backends.tile.execution import Outcome
from codelet_test.backends.tile.kernel import TileKernel
from codelet_test.backends.tile.row import register_type
from codelet_test.executors.system import death_of, fork
from codelet_test.model.kernel import Event, Job

# The child's own alarm comes first, and can name the line. This is for a hang that no Python signal handler ends.
_GRACE_SECONDS = 1.0


class IsolatedKernel(TileKernel):
    def outcomes(self, job: Job, first: int, timeouts: TimeoutPolicy) -> Iterator[Outcome]:
        """Yields the outcomes of the tests from `first` on, as far as the first that times out or ends the process."""
        for operand in job.spec.signature.operands:
            register_type(operand.format)  # May import ml_dtypes, which no child should have to repeat.
        receiver, sender = Pipe(duplex=False)
        outcomes = super().outcomes(job, first, timeouts)

        def work() -> None:
            receiver.close()
            try:
                for outcome in outcomes:
                    sys.stderr.flush()
                    sender.send(outcome)
            except MemoryError as error:
                sender.send(MemoryError(str(error)))
            sender.send(None)

        child = fork(work)
        sender.close()
        is_dead = False
        try:
            for case in job.cases[first:]:
                seconds = float(timeouts.seconds_on_the_clock(case.elements))
                # A test with a suspected race runs twice.
                if not receiver.poll(2 * seconds + _GRACE_SECONDS + case.elements * 1e-6):
                    yield Outcome([Event("timeout", TIMEOUT_MESSAGE)])
                    return
                if (outcome := receiver.recv()) is None:
                    return
                if isinstance(outcome, MemoryError):
                    raise outcome
                yield outcome
        except EOFError:
            is_dead = True
        finally:
            receiver.close()
            if not is_dead:
                os.kill(child, signal.SIGKILL)
            status = os.waitpid(child, 0)[1]
        if is_dead:
            yield Outcome([Event("crash", death_of(os.waitstatus_to_exitcode(status)))])
