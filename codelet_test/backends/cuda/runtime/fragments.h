/* How the lanes of a warp hold a matrix for the tensor cores. This is the layout that PTX gives for `mma`.

   The matrix is cut into tiles of 8 rows, numbered downward first. Four lanes share a row of a tile, and each holds a
   run of neighbours. A lane's elements are its runs in the order of the tiles, packed into registers. */

struct fragment {
  int rows, bits, run;
};

struct position {
  int row, column;
};

static inline struct position position_of(struct fragment f, int lane, int element) {
  int tile = element / f.run, tiles_down = f.rows / 8;
  int row = tile % tiles_down * 8 + lane / 4, runs_before = tile / tiles_down * 4 + lane % 4;
  return (struct position){row, runs_before * f.run + element % f.run};
}

static inline int in_a_register(struct fragment f) { return f.bits < 32 ? 32 / f.bits : 1; }

static inline uint64_t element_of(struct fragment f, const uint64_t *registers, int element) {
  return registers[element / in_a_register(f)] >> element % in_a_register(f) * f.bits & low_bits(f.bits);
}

/* The registers start as zeros. */
static inline void put_element(struct fragment f, uint64_t *registers, int element, uint64_t value) {
  registers[element / in_a_register(f)] |= (value & low_bits(f.bits)) << element % in_a_register(f) * f.bits;
}

/* Returns an element from whichever lane holds it. Of what each has given, the matrix starts at `first`. */
__attribute__((always_inline)) static inline uint64_t element_at(struct fragment f, uint64_t given[][MOST_GIVEN],
                                                                 int first, unsigned row, unsigned column) {
  int lane = row % 8 * 4 + column / f.run % 4, tile = column / f.run / 4 * (f.rows / 8) + row / 8;
  return element_of(f, given[lane] + first, tile * f.run + column % f.run);
}
