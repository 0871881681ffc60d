"""The tile's dimensions, and the limits on a run."""

WORKERS = 6
WORD_BYTES = 4  # The narrowest store.
VECTOR_BYTES = 8  # The data path.
NATIVE_VECTOR_BYTES = 64  # The widest of any host: AVX-512.
TILE_BYTES = 624 * 1024

MAX_ELEMENTS = 2**28
# With --thorough, a longer test repeats PERIOD windows of drawn elements. Since PERIOD is odd, an index that is off by
# a power of two meets other data. As in the native backend's runtime/stretched.h.
MAX_STRETCHED = 2**33
WINDOW, PERIOD = 2**17, 3
MAX_REDUCED = 2**25
MAX_ROWS = 2**20
MAX_RANK = 32
MAX_TESTS = 10_000_000
MAX_TILES = 65_536
MAX_ALIGN_START = 4096
MAX_LANES = 64
# Past two 64-byte vectors of bytes, and past two rounds of six workers.
SMALL_SIZES = 136


def ceil_div(count: int, unit: int) -> int:
    return -(-count // unit)


def round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit
