/* For --coverage: notes each edge from one basic block to the next, in the file PROGRAM.edges that code/tracing.py makes.
   All processes of a run share that file, and an edge is in it at once, so a crash loses nothing. */
#include <fcntl.h>

/* As in code/tracing.py. An edge is two addresses of 32 bits; that of a crash has CRASHED for its first. */
enum { EDGE_BITS = 18, CRASHED = 1, FRAMES = 4096 };

static uint64_t *open_edges(void) {
  char path[4096];
  snprintf(path, sizeof path, "%s.edges", (const char *)getauxval(AT_EXECFN));
  int file = open(path, O_RDWR);
  void *table = mmap(0, sizeof(uint64_t) << EDGE_BITS, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (table == MAP_FAILED) give_up("can't open the file for --coverage");
  close(file);
  return table;
}

static inline __attribute__((always_inline)) void note_edge(uint64_t from, uint32_t to) {
  static uint64_t *edges;
  if (!edges) edges = open_edges();
  uint64_t edge = from << 32 | to, slot = edge * 0x9E3779B97F4A7C15u >> (64 - EDGE_BITS);
  for (int tries = 0; edges[slot] != edge && tries < 1 << EDGE_BITS; tries++) {
    uint64_t held = __sync_val_compare_and_swap(&edges[slot], 0, edge);
    if (held && held != edge) slot = (slot + 1) % (1 << EDGE_BITS);
  }
}

static void note_crash(int64_t pc) {
  if (pc >> 32 == 0) note_edge(CRASHED, pc);
}

/* The compiler calls this at the start of each block. The last block is kept for each frame, so a call hides no edge. */
void __sanitizer_cov_trace_pc(void) {
  static __thread uint32_t last_block[FRAMES];
#if defined __x86_64__ || defined __aarch64__
  uintptr_t frame = (uintptr_t)__builtin_frame_address(1); /* The caller's own, which alloca does not move. */
#else
  uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
#endif
  uint32_t block = (uintptr_t)__builtin_return_address(0), *last = &last_block[frame / 16 % FRAMES];
  note_edge(*last, block);
  *last = block;
}
