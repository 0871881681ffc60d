/* Every load and store of a kernel. One that strays is reported, and is not made. */

static const char *const VERBS[] = {[OVERREAD] = "read", [OVERWRITE] = "wrote"};
static int is_misaligned_on_device, has_strayed_elsewhere;

static inline enum space space_of(enum space space, uint64_t address) {
  if (space != GENERIC) return space;
  return address >> 56 == SHARED_WINDOW >> 56 ? SHARED : address >> 56 == LOCAL_WINDOW >> 56 ? LOCAL : GLOBAL;
}

static inline void copy_value(void *to, const void *from, int size) {
  if (size == 4)
    __builtin_memcpy(to, from, 4);
  else if (size == 2)
    __builtin_memcpy(to, from, 2);
  else
    __real_memmove(to, from, size);
}

/* Returns the buffer that the address is in or near, and sets the offset in that. A thread's frame is made up as one.
 */
static inline struct buffer *buffer_at(struct thread *thread, site at, enum space space, uint64_t address,
                                       int64_t *offset) {
  static struct buffer frame = {.name = "its local memory", .kind = LASTING, .is_huge = 1};
  struct buffer *buffer;
  if (space == GLOBAL) {
    struct buffer **cached = &buffer_by_site[(uintptr_t)at / sizeof *at % CACHED_SITES];
    buffer =
        *cached && address - (*cached)->start < (uint64_t)(*cached)->size ? *cached : (*cached = buffer_near(address));
  } else if (address = (uint32_t)address, space == SHARED) {
    buffer = shared_buffer(address);
  } else {
    if (address / SLOT - 1 > thread->depth) return 0;
    const struct frame *own = &thread->frames[address / SLOT - 1];
    buffer = &frame;
    frame.start = address / SLOT * SLOT + SLOT_START;
    frame.size = own->function->addressable_bytes;
    frame.bytes = thread->stack + own->at + own->function->registers * sizeof(uint64_t);
  }
  if (buffer) *offset = address - buffer->start;
  return buffer;
}

static void report_operand(enum kind kind, struct thread *thread, site at, struct buffer *buffer, int64_t offset,
                           int64_t size, const uint8_t *value) {
  struct event **event = &buffer->reported[kind];
  int side = offset < 0 ? -1 : offset + size > buffer->size;
  if (!*event) {
    *event = tell(kind, at, ", in %s", name_of(thread));
    locate(*event, buffer, offset, size);
    (*event)->index = 0;
  } else if (side != ((*event)->start < 0 ? -1 : (*event)->stop > buffer->size) || (!side && kind != CLOBBER))
    return;
  if (offset < (*event)->start) (*event)->start = offset;
  if (offset + size > (*event)->stop) (*event)->stop = offset + size;
  for (int64_t i = 0; value && i < size; i++) {
    int64_t position = offset + i, beyond = position < 0 ? position % MARGIN + MARGIN : position - buffer->size;
    int is_inside = position >= 0 && position < buffer->size;
    if (kind == CLOBBER || !is_inside || !side)
      add_damage(*event, position, is_inside ? buffer->bytes[position] : guard_of(buffer->arena->row)[beyond % MARGIN],
                 value[i]);
  }
}

/* `value` is what a store would write, and is 0 for a load. */
static void report_stray(struct thread *thread, site at, struct buffer *buffer, uint64_t address, int64_t offset,
                         int64_t size, const uint8_t *value) {
  enum kind kind = value ? OVERWRITE : OVERREAD;
  if (buffer && buffer->arena && !buffer->is_huge) return report_operand(kind, thread, at, buffer, offset, size, value);
  is_meaningless = 1;
  if (has_strayed_elsewhere & 1 << kind) return;
  has_strayed_elsewhere |= 1 << kind;
  long long before = -offset, past = buffer ? offset + size - buffer->size : 0;
  if (!buffer)
    tell(kind, at, "%s %s, in %s", VERBS[kind],
         address < 4096 ? "through a null pointer" : "through a pointer that is wild, or to the host's memory",
         name_of(thread));
  else if (buffer->is_freed)
    tell(kind, at, "%s memory that had been freed, in %s", VERBS[kind], name_of(thread));
  else if (before > 0)
    tell(kind, at, "%s %lld byte(s) before the start of %s, in %s", VERBS[kind], before, buffer->name, name_of(thread));
  else if (past > 0)
    tell(kind, at, "%s %lld byte(s) past the end of %s, which has %lld bytes, in %s", VERBS[kind], past, buffer->name,
         (long long)buffer->size, name_of(thread));
  else
    tell(kind, at, "wrote to %s, which a kernel can only read, in %s", buffer->name, name_of(thread));
}

static int is_in_gap(const struct buffer *buffer, int64_t offset, int64_t size) {
  return memchr(buffer->gaps + offset, 1, size) != 0;
}

/* Returns whether the access is the buffer's own. A scan only wants to know how far a kernel reaches. */
static inline int is_within(struct buffer *buffer, int64_t offset, int64_t size, int is_write) {
  if (!buffer || offset < 0 || offset + size > buffer->size || buffer->is_freed) return 0;
  if (!buffer->gaps) return 1;
  if (header->measures_reach) {
    note_gap_access(buffer->arena, offset, offset + size, is_write, 0);
    return 1;
  }
  return !is_in_gap(buffer, offset, size);
}

static int is_excused(const struct buffer *buffer, int64_t offset, int64_t size) {
  int64_t allowed = header->allowed_overread, end = offset + size;
  if (!buffer || !buffer->arena || !allowed || offset < 0 || end > buffer->size + allowed) return 0;
  return end > buffer->size || end <= allowed || memchr(buffer->gaps + end - allowed - 1, 0, allowed + 1);
}

void gpu_check_alignment(struct thread *thread, site at, enum space space, uint64_t address, int size) {
  if (!(address & (size - 1)) || is_misaligned_on_device) return;
  int64_t offset;
  struct buffer *buffer = buffer_at(thread, at, space_of(space, address), address, &offset);
  struct event *event =
      tell(MISALIGNED, at, "%d-bit access at an address not aligned for it, in %s", 8 * size, name_of(thread));
  if (buffer) locate(event, buffer, offset, size);
  is_misaligned_on_device = 1;
}

/* As in PTX, a volatile access is a relaxed atomic one. But in shared memory, with no fence, it is only how code was
   once written for warps that ran in step. */
static inline int as_ordered(const struct buffer *buffer, int how) {
  return how & VOLATILE && (buffer->kind != IN_BLOCK || has_fenced) ? how | ATOMIC : how;
}

void gpu_load(struct thread *thread, site at, enum space space, uint64_t address, int size, int how, void *to) {
  int64_t offset = 0;
  if (address & (size - 1)) gpu_check_alignment(thread, at, space, address, size);
  struct buffer *buffer = buffer_at(thread, at, space_of(space, address), address, &offset);
  if (is_within(buffer, offset, size, 0)) {
    copy_value(to, buffer->bytes + offset, size);
    if (!buffer->is_read_only && !buffer->is_huge)
      note_read(thread, at, buffer, offset, size, as_ordered(buffer, how), to);
    return;
  }
  if (!(how & UPDATES) && !is_excused(buffer, offset, size)) report_stray(thread, at, buffer, address, offset, size, 0);
  for (int i = 0; i < size; i++)
    ((uint8_t *)to)[i] = buffer && offset + i >= 0 && offset + i < buffer->size ? buffer->bytes[offset + i] : 0x7B;
}

void gpu_store(struct thread *thread, site at, enum space space, uint64_t address, int size, int how,
               const void *from) {
  int64_t offset = 0;
  if (address & (size - 1)) gpu_check_alignment(thread, at, space, address, size);
  if ((space = space_of(space, address)) != LOCAL) thread->last_store = at;
  struct buffer *buffer = buffer_at(thread, at, space, address, &offset);
  if (!is_within(buffer, offset, size, 1) || (buffer->is_read_only && (!buffer->arena || buffer->is_huge))) {
    report_stray(thread, at, buffer, address, offset, size, from);
    /* The part of a vector that is inside is stored, so that the one fault is not also told as values left unwritten.
     */
    for (int64_t i = offset; buffer && !buffer->is_read_only && i < offset + size; i++)
      if (is_within(buffer, i, 1, 1)) buffer->bytes[i] = ((const uint8_t *)from)[i - offset];
    return;
  }
  if (buffer->is_read_only)
    report_operand(CLOBBER, thread, at, buffer, offset, size, from);
  else if (!buffer->is_huge)
    note_write(thread, at, buffer, offset, size, as_ordered(buffer, how), from);
  copy_value(buffer->bytes + offset, from, size);
}

/* cp.async copies at once, but what it writes is ordered before nothing until its thread has waited for it. */
struct copy {
  uint32_t address;
  int32_t size, group;
};

void gpu_start_copy(struct thread *thread, site at, uint64_t to, uint64_t from, int size, int read_size) {
  uint8_t value[16] = {0};
  if (read_size > size) gpu_trap(thread, at, "gave cp.async more bytes to read than to copy");
  if (read_size) gpu_check_alignment(thread, at, GLOBAL, from, size);
  if (read_size == size)
    gpu_load(thread, at, GLOBAL, from, size, PLAIN, value);
  else
    for (int i = 0; i < read_size; i++) gpu_load(thread, at, GLOBAL, from + i, 1, PLAIN, value + i);
  gpu_store(thread, at, SHARED, to, size, ASYNCHRONOUS, value);
  if (thread->copy_count == thread->copy_room)
    thread->copies = checked(realloc(thread->copies, (thread->copy_room += 16) * sizeof *thread->copies));
  thread->copies[thread->copy_count++] = (struct copy){to, size, thread->copy_groups};
}

void gpu_await_copies(struct thread *thread, int groups_left) {
  int kept = 0;
  for (struct copy *copy = thread->copies; copy < thread->copies + thread->copy_count; copy++) {
    struct buffer *buffer = shared_buffer(copy->address);
    int64_t offset = buffer ? copy->address - buffer->start : 0;
    if (copy->group >= thread->copy_groups - groups_left)
      thread->copies[kept++] = *copy;
    else if (is_within(buffer, offset, copy->size, 1)) {
      struct cell *cell = cells_of(buffer, offset, copy->size);
      for (int i = 0; i < copy->size >> buffer->shift; i++) {
        cell[i].write.time = ticks;
        cell[i].write.site_and_flags &= ~IN_FLIGHT;
      }
    }
  }
  thread->copy_count = kept;
}

/* CUDA leaves the value undefined. But NVIDIA's own reductions count on 0 from a lane that their mask or their block
   leaves out, so only a lane that was to take part and has ended counts by default. */
uint32_t gpu_absent_lane(struct thread *thread, site at, int lane) {
  int exists = thread->number - thread->lane + lane < gpu.block[0] * gpu.block[1] * gpu.block[2];
  int has_ended = exists && thread->mask >> lane & 1;
  if (!has_ended && !gpu.is_strict) return 0;
  const char *why = has_ended ? "has ended" : "is not in the mask or the block (a --strict check)";
  suspect(UNINITIALISED, at, "used what a shuffle gets from lane %d, which %s, in %s", lane, why, name_of(thread));
  return is_spoilt(UNINITIALISED, at) ? spoiling.pattern * 0x01010101u : 0;
}
