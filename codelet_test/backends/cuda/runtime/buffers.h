/* The memory that a kernel may touch: operands, allocations, a module's variables, and its block's shared memory. */

enum { ROOM_AROUND = 1 << 20, CACHED_SITES = 256 };
/* So far apart that an offset which has wrapped at 32 bits meets no other buffer. */
#define ROOM_AROUND_HUGE (1ll << 36)

struct buffer {
  uint64_t start; /* As the kernel knows it. */
  int64_t size, room;
  uint8_t *bytes;
  const char *name;
  struct arena *arena; /* If it is an operand. */
  const uint8_t *gaps;
  enum { OPERAND, ALLOCATION, SET_UP, LASTING, IN_BLOCK, MISSING } kind;
  int is_read_only, starts_undefined, is_freed, is_huge;
  int host_type;      /* Its cudaMemoryType, if it is pinned or managed. */
  struct cell *cells; /* See ordering.h: one for every 2^shift bytes. */
  int shift;
  struct event *reported[3]; /* By kind: an overread, an overwrite and a clobber, which later ones widen. */
};

static struct buffer **buffers, *buffer_by_site[CACHED_SITES];
static int64_t buffer_count;

static struct buffer *add_buffer(struct buffer buffer) {
  if (!(buffer_count & (buffer_count - 1)))
    buffers = checked(realloc(buffers, 2 * (buffer_count + 1) * sizeof *buffers));
  struct buffer *added = buffers[buffer_count++] = checked(malloc(sizeof *added));
  *added = buffer;
  added->shift = 2;
  return added;
}

static uint8_t *reserve_addresses(int64_t size) {
  return mmap(0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* Returns 0 if there is no memory for it. Pages cost nothing until they are touched. */
static struct buffer *allocate_buffer(int64_t size, const char *name, int kind) {
  int64_t room = size >> 28 ? ROOM_AROUND_HUGE : ROOM_AROUND;
  uint8_t *zone = size >> 40 ? MAP_FAILED : reserve_addresses(size + 2 * room);
  if (zone == MAP_FAILED || mprotect(zone + room, size, PROT_READ | PROT_WRITE)) return 0;
  return add_buffer(
      (struct buffer){(uint64_t)zone + room, size, room, zone + room, name, .kind = kind, .is_huge = size >> 28 != 0});
}

/* Gives the buffer an address at which the host faults, as it does on a machine with a GPU. */
static int hide_from_host(struct buffer *buffer) {
  uint8_t *zone = reserve_addresses(buffer->size + 2 * buffer->room);
  if (zone != MAP_FAILED) buffer->start = (uint64_t)zone + buffer->room;
  return zone != MAP_FAILED;
}

static int is_hidden(const struct buffer *buffer) { return buffer->room && buffer->start != (uint64_t)buffer->bytes; }

/* Forgets the operands, what --setup has allocated, and what has been freed. */
static void clear_buffers_away(void) {
  int64_t kept = 0;
  for (int64_t i = 0; i < buffer_count; i++) {
    struct buffer *buffer = buffers[i];
    __builtin_memset(buffer->reported, 0, sizeof buffer->reported);
    if (buffer->kind != OPERAND && buffer->kind != SET_UP && !buffer->is_freed) {
      buffers[kept++] = buffer;
      continue;
    }
    if (buffer->room) munmap(buffer->bytes - buffer->room, buffer->size + 2 * buffer->room);
    if (is_hidden(buffer)) munmap((uint8_t *)buffer->start - buffer->room, buffer->size + 2 * buffer->room);
    free(buffer->cells);
    free(buffer);
  }
  buffer_count = kept;
  __real_memset(buffer_by_site, 0, sizeof buffer_by_site);
}

/* Returns the buffer that an address is in, or else the one that it has most likely strayed from, or 0. */
static struct buffer *buffer_near(uint64_t address) {
  struct buffer *nearest = 0;
  uint64_t least = ~0ull;
  for (int64_t i = 0; i < buffer_count; i++) {
    struct buffer *buffer = buffers[i];
    uint64_t end = buffer->start + buffer->size, distance = address < buffer->start ? buffer->start - address
                                                            : address < end         ? 0
                                                                                    : address - end + 1;
    if (distance < least && distance <= (uint64_t)(buffer->room ? buffer->room : buffer->arena ? RESERVE : 1)) {
      nearest = buffer;
      least = distance;
    }
  }
  return nearest;
}

static struct buffer dynamic_shared = {DYNAMIC_SLOT * SLOT + SLOT_START, .name = "the dynamic shared memory",
                                       .kind = IN_BLOCK, .starts_undefined = 1, .shift = 2};
static struct buffer reserved_shared = {RESERVED_SLOT * SLOT + SLOT_START, 1024, .name = "CUDA's own shared memory",
                                        .kind = IN_BLOCK, .shift = 2};

static struct buffer *shared_buffer(uint32_t address) {
  int32_t slot = address / SLOT, index = slot - FIRST_STATIC_SLOT;
  if (slot < DYNAMIC_SLOT || index >= module->shared_count) return 0;
  if (index < 0) return slot == DYNAMIC_SLOT ? &dynamic_shared : &reserved_shared;
  struct variable *variable = &module->shared[index];
  if (!variable->buffer) {
    variable->buffer = checked(malloc(sizeof *variable->buffer));
    *variable->buffer = (struct buffer){(uint64_t)slot * SLOT + SLOT_START,
                                        variable->size,
                                        0,
                                        checked(calloc(variable->size + 1, 1)),
                                        variable->name,
                                        .kind = IN_BLOCK,
                                        .starts_undefined = 1,
                                        .shift = 2};
  }
  return variable->buffer;
}

static void reserve_shared_memory(int64_t dynamic_bytes) {
  if (!reserved_shared.bytes) reserved_shared.bytes = checked(calloc(reserved_shared.size, 1));
  if (dynamic_bytes == dynamic_shared.size && dynamic_shared.bytes) return;
  free(dynamic_shared.bytes);
  free(dynamic_shared.cells);
  dynamic_shared.size = dynamic_bytes;
  dynamic_shared.bytes = checked(calloc(dynamic_bytes + 1, 1));
  dynamic_shared.cells = 0;
  dynamic_shared.shift = 2;
}

uint64_t gpu_address_of(const struct variable *variable) { return variable->buffer->start; }

void gpu_lacks_variable(void *pages, const char *name) {
  mprotect(pages, MISSING_BYTES, PROT_NONE);
  add_buffer((struct buffer){(uint64_t)pages, MISSING_BYTES, 0, pages, name, .kind = MISSING});
}

/* nvcc's object calls this before main(). */
void **gpu_register(struct module *added) {
  for (struct variable *each = added->globals; each < added->globals + added->global_count; each++) {
    each->buffer = checked(allocate_buffer(each->size, each->name, LASTING));
    each->buffer->is_read_only = each->is_constant;
    __real_memmove(each->buffer->bytes, each->initial, each->initial_size);
  }
  added->link();
  return (void **)added;
}
