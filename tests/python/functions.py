"""Additions that misbehave in ways that examples/array_functions.py and the conformance suite don't show."""

import ctypes
import os
import signal
import sys

import numpy as np

libc = ctypes.CDLL(None)
calls = 0


def reads_before(a, b):
    ctypes.string_at(a.ctypes.data - 1, 1)
    return a + b


def reads_after(a, b):
    ctypes.string_at(b.ctypes.data + b.nbytes, 1)
    return a + b


def writes_before(a, b, out):
    np.add(a, b, out=out)
    ctypes.memset(out.ctypes.data - 2, 0, 2)


def writes_back(a, b, out):
    np.add(a, b, out=out)
    end = out.ctypes.data + out.nbytes
    ctypes.memmove(end, ctypes.string_at(end, 1), 1)


def ignores_strides(a, b, out):
    ctypes.memmove(out.ctypes.data, (a + b).tobytes(), out.nbytes)


def ends(a, b, how):
    """Only the size 3 ends."""
    if len(a) == 3:
        {"segfault": segfault, "abort": abort, "_exit": lambda: os._exit(7), "exit": sys.exit}[how]()
    return a + b


def segfault():
    ctypes.string_at(8, 1)


def abort():
    print("the last words")
    libc.abort()


def hangs_in_c(a, b):
    """No signal handler of Python's gets to run."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
    if path := os.environ.get("TELL_HANG"):
        open(path, "w").close()
    while len(a) >= 3:
        libc.pause()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    return a + b


def prints(a, b):
    print("from Python \x1b[2J")
    libc.puts(b"from C")
    return a + b


def wrong_in_call(a, b, number):
    global calls
    calls += 1
    return a - b if calls == number else a + b
