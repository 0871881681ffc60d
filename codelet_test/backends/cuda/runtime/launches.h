/* A launch: CUDA's limits on it, its parameters, and its blocks one after the other. The limits are those of an A100.
 */

enum { DEFAULT_SHARED_BYTES = 48 << 10, MOST_SHARED_BYTES = 163 << 10, MOST_PARAMETER_BYTES = 32764 };
enum { BLOCKS_IN_A_HUGE_GRID = 512, MOST_BLOCKS_ON_ZEROS = 20000 };
static const uint32_t LARGEST_GRID[] = {0x7FFFFFFF, 65535, 65535}, LARGEST_BLOCK[] = {1024, 1024, 64};

struct kernel {
  const void *stub; /* The host's function that launches it. */
  struct module *module;
  const struct function *function;
  int64_t most_dynamic_bytes;
};

/* In a test whose data is preceded by zeros: the length that the kernel is told, and the share of it that is data. */
static uint64_t preceded_length;
static double share_of_data;
static int has_launched_huge_grid;

/* Returns why CUDA would refuse the launch, or 0. */
static const char *flaw_of_launch(const struct kernel *kernel, const uint32_t *grid, const uint32_t *block,
                                  uint64_t dynamic_bytes) {
  static char words[140];
  long long count = (long long)block[0] * block[1] * block[2], most = kernel->function->most_threads;
  for (int axis = 0; axis < 3; axis++) {
    const char *what = grid[axis] > LARGEST_GRID[axis] ? "grid" : block[axis] > LARGEST_BLOCK[axis] ? "block" : 0;
    if (!what) continue;
    snprintf(words, sizeof words, "a %s of %u along %c, past the limit of %u", what,
             (*what == 'g' ? grid : block)[axis], "xyz"[axis], (*what == 'g' ? LARGEST_GRID : LARGEST_BLOCK)[axis]);
    return words;
  }
  if (count > most)
    snprintf(words, sizeof words, "a block of %lld threads, past its limit of %lld", count, most);
  else if (dynamic_bytes > (uint64_t)kernel->most_dynamic_bytes)
    snprintf(words, sizeof words,
             "%llu bytes of dynamic shared memory, past its limit of %lld; see cudaFuncSetAttribute",
             (unsigned long long)dynamic_bytes, (long long)kernel->most_dynamic_bytes);
  else
    return 0;
  return words;
}

static void pass_parameters(const struct function *function, void **arguments) {
  static struct buffer *buffer;
  if (!buffer) {
    buffer = checked(allocate_buffer(MOST_PARAMETER_BYTES, "its parameters", LASTING));
    buffer->is_read_only = 1;
  }
  int is_told_length = 0, is_told_part = 0;
  for (int i = 0; i < function->parameter_count; i++) {
    struct parameter parameter = function->parameters[i];
    __real_memmove(buffer->bytes + parameter.offset, arguments[i], parameter.size);
    buffer->size = parameter.offset + parameter.size;
    is_told_length |= parameter.size == 8 && !memcmp(arguments[i], &preceded_length, 8);
    is_told_part |= parameter.size >= 4 && !memcmp(arguments[i], &preceded_length, 4);
  }
  if (preceded_length >> 31 && is_told_part && !is_told_length) skip_test("the call passes the size on in 32 bits");
  gpu.parameters = buffer->bytes;
}

/* Past zeros, only the two ends of the grid's longest axis can matter. Returns that axis, and how many each end has. */
static int axis_to_thin(uint32_t *ends) {
  int longest = 0;
  for (int axis = 1; axis < 3; axis++)
    if (gpu.grid[axis] > gpu.grid[longest]) longest = axis;
  double blocks = (double)gpu.grid[0] * gpu.grid[1] * gpu.grid[2];
  *ends = 2 * gpu.grid[longest] * share_of_data + 8;
  if (!preceded_length || blocks <= BLOCKS_IN_A_HUGE_GRID || 2 * *ends >= gpu.grid[longest]) return -1;
  if (blocks / gpu.grid[longest] * 2 * *ends > MOST_BLOCKS_ON_ZEROS)
    skip_test("its grid is long along more than one axis");
  has_launched_huge_grid = 1;
  return longest;
}

static void run_grid(const struct kernel *kernel, const uint32_t *grid, const uint32_t *block, uint32_t dynamic_bytes,
                     void **arguments) {
  module = kernel->module;
  gpu.dynamic_bytes = dynamic_bytes;
  for (int axis = 0; axis < 3; axis++) {
    gpu.grid[axis] = grid[axis];
    gpu.block[axis] = block[axis];
  }
  pass_parameters(kernel->function, arguments);
  reserve_shared_memory(dynamic_bytes);
  uint32_t started = ++ticks, ends, *index = gpu.block_index;
  int thinned = axis_to_thin(&ends);
#define EACH_INDEX(axis)                          \
  for (index[axis] = 0; index[axis] < grid[axis]; \
       index[axis] = axis == thinned && index[axis] + 1 == ends ? grid[axis] - ends : index[axis] + 1)
  EACH_INDEX (2)
    EACH_INDEX (1)
      EACH_INDEX (0) run_block(kernel->function, started);
}
