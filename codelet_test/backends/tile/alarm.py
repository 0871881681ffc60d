"""Interrupts a Python codelet that does not finish."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from codelet_test.backends.common.timeouts import SLOWEST_CLOCK

# Signals that come faster than they are handled would leave no time for anything else.
_SHORTEST_INTERVAL = 0.005


class Overdue(BaseException):
    """It is no Exception, so that a codelet's own `except Exception` can't swallow it."""


@contextmanager
def alarm_clock(counts_cpu_time: bool) -> Iterator[Callable[[float], object]]:
    """Gives a function that sets the alarm, or clears it for 0 seconds. Only the main thread gets signals."""
    if threading.current_thread() is not threading.main_thread():
        yield lambda seconds: None
        return
    cpu_deadline = deadline = 0.0

    def ring(*_: object) -> None:
        if time.process_time() >= cpu_deadline or time.monotonic() >= deadline:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Overdue

    def set_cpu_alarm(seconds: float) -> None:
        nonlocal cpu_deadline, deadline
        signal.setitimer(signal.ITIMER_REAL, seconds, max(seconds / 4, _SHORTEST_INTERVAL))
        cpu_deadline, deadline = time.process_time() + seconds, time.monotonic() + SLOWEST_CLOCK * seconds

    handler = signal.signal(signal.SIGALRM, ring)
    earlier = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        yield set_cpu_alarm if counts_cpu_time else lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *earlier)
