"""Guarded memory for one operand: pages that can't be touched on both sides, and a trap for whoever touches them."""

import ctypes
import mmap
import os
import signal
from collections import Counter
from collections.abc import Callable, Sequence
from threading import get_ident
from typing import NamedTuple

from codelet_test.model.limits import round_up

PAGE = mmap.PAGESIZE
# Of pages on each side, which no other memory takes.
_RESERVE = 2**24
_MAP_NORESERVE = 0x4000
_SA_SIGINFO = 4
# SEGV_MAPERR and SEGV_ACCERR.
_BAD_ADDRESS_CODES = (1, 2)
_MOST_OPEN_PAGES = 64
_libc = ctypes.CDLL(None)
_libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def zero_pages(size: int) -> mmap.mmap:
    """Returns memory that costs nothing until it is touched."""
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)


class Touch(NamedTuple):
    """An access to a guard page, so many bytes from the start of the arena's memory."""

    at: int
    is_write: bool
    source: str


class Arena:
    """Operands may lie in `memory` from `start` to `stop`."""

    def __init__(self, needed: int) -> None:
        self.start, self.stop = _RESERVE, _RESERVE + round_up(needed + min(needed // 2, _RESERVE) + 16 * PAGE, PAGE)
        self.memory = zero_pages(self.stop + _RESERVE)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        # By page: the last access that it has been opened for.
        self.touched: dict[int, Touch] = {}
        self.close_pages()

    def close_pages(self) -> None:
        self.touched = {}
        # How often each thread has been stopped at each page.
        self._traps = Counter[tuple[int, int]]()
        for at in (0, self.stop):
            _libc.mprotect(self.address + at, _RESERVE, 0)

    def let_through(self, address: int, source: str) -> bool:
        """Opens a guard page, so that the call can go on. It opens for reading first.

        So a thread's second trap is a write. Other threads may have been stopped at the same page before it opened.
        """
        at = address - self.address
        page = at - at % PAGE
        if not 0 <= at < len(self.memory):
            return False
        self._traps[page, get_ident()] += 1
        traps = self._traps[page, get_ident()]
        if traps > 1 or page not in self.touched:
            self.touched[page] = Touch(at, traps > 1, source)
        _libc.mprotect(
            self.address + page, PAGE, mmap.PROT_READ | (mmap.PROT_WRITE if self.touched[page].is_write else 0)
        )
        return traps <= 2 and len(self.touched) <= _MOST_OPEN_PAGES


class _SignalInfo(ctypes.Structure):
    _fields_ = (("numbers", ctypes.c_int * 3), ("address", ctypes.c_size_t))


_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(_SignalInfo), ctypes.c_void_p)


class _SignalAction(ctypes.Structure):
    _fields_ = (("handler", _Handler), ("mask", ctypes.c_ulong * 16), ("flags", ctypes.c_int), ("_", ctypes.c_void_p))


class Trap:
    """Catches the signals of a bad access. Python's own handlers would run too late, and would not know the address.

    `lines` returns where the user's code is. `on_death` gets a signal that is about no guard page, and its address.
    """

    def __init__(self, lines: Callable[[], str], on_death: Callable[[int, int | None], None]) -> None:
        self.arenas: Sequence[Arena] = ()
        self._lines, self._on_death = lines, on_death
        self._action = _SignalAction(_Handler(self._handle), flags=_SA_SIGINFO)
        for number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL):
            _libc.sigaction(number, ctypes.byref(self._action), None)

    def _handle(self, number: int, info: "ctypes._Pointer[_SignalInfo]", _: object) -> None:
        # A misaligned vector access, for one, tells no address.
        has_address = number == signal.SIGSEGV and info.contents.numbers[2] in _BAD_ADDRESS_CODES
        address = info.contents.address if has_address else None
        if address is not None and any(arena.let_through(address, self._lines()) for arena in self.arenas):
            return
        try:
            self._on_death(number, address)
        finally:
            os._exit(128 + number)
