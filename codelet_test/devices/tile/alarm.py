"""Interrupts a Python codelet that does not finish."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Overdue(BaseException):
    """Not an Exception, so that a codelet's own `except Exception` can't swallow it."""


def _ring(*_: object) -> None:
    raise Overdue


@contextmanager
def alarm_clock() -> Iterator[Callable[[float], object]]:
    """Gives a function that sets the alarm, or clears it for 0 seconds. Only the main thread gets signals."""
    if threading.current_thread() is not threading.main_thread():
        yield lambda seconds: None
        return
    handler = signal.signal(signal.SIGALRM, _ring)
    earlier = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *earlier)
