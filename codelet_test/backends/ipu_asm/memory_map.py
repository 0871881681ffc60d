"""The addresses of a Mk2 tile's memory, and its elements."""

import numpy as np

from codelet_test.model.limits import TILE_BYTES, VECTOR_BYTES

FIRST_ADDRESS = 0x4C000
END_ADDRESS = FIRST_ADDRESS + TILE_BYTES
ELEMENT_BYTES = 0x4000
# From here on, elements come in pairs that hold the even and the odd 64-bit words.
INTERLEAVED_ADDRESS = 0x80000
MOST_PROGRAM_BYTES = 160 * 1024

_words = np.arange(0, 2**20, VECTOR_BYTES)
_linear = _words // ELEMENT_BYTES
# The element of each 64-bit word. One serves one access in a cycle.
ELEMENTS = np.where(_words < INTERLEAVED_ADDRESS, _linear, _linear & ~1 | _words >> 3 & 1).astype(np.uint8).tobytes()
