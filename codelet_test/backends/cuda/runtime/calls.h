/* A thread's frames, and the functions that CUDA gives to a kernel: printf, assert, malloc and free. */

enum { LONGEST_STRING = 1024 };

static inline void enter_frame(struct thread *thread) {
  const struct frame *frame = &thread->frames[thread->depth];
  thread->registers = (uint64_t *)(thread->stack + frame->at);
  thread->locals = (uint8_t *)(thread->registers + frame->function->registers);
}

static inline int64_t bytes_in_frame(const struct function *function) {
  return function->registers * sizeof(uint64_t) + function->frame_bytes;
}

static inline void push_frame(struct thread *thread, struct frame frame) {
  int64_t top = frame.at + bytes_in_frame(frame.function);
  if (top > thread->stack_room) thread->stack = checked(realloc(thread->stack, thread->stack_room = top));
  thread->frames[thread->depth] = frame;
  enter_frame(thread);
  __real_memset(thread->registers, FRAME_POISON, bytes_in_frame(frame.function));
}

uint64_t gpu_unset_register(struct thread *thread, site at) {
  suspect(UNINITIALISED, at, "used a variable that was never given a value, in %s", name_of(thread));
  return is_spoilt(UNINITIALISED, at) ? spoiling.pattern * 0x0101010101010101ull : 0;
}

site gpu_call(struct thread *thread, site at, site next, uint64_t address, int32_t result_at,
              const int32_t *arguments_at) {
  uint64_t offset = address - (uint64_t)module->functions;
  if (offset >= module->function_count * sizeof(struct function) || offset % sizeof(struct function))
    gpu_trap(thread, at, "called through a pointer that is no function's");
  if (thread->depth + 1 == MOST_FRAMES) gpu_refuse(at, "calls that are nested more than 63 deep");
  const struct function *function = (const struct function *)address;
  const struct frame *caller = &thread->frames[thread->depth++];
  push_frame(thread, (struct frame){function, caller->at + bytes_in_frame(caller->function), next, result_at});
  const uint8_t *theirs = thread->stack + caller->at + caller->function->registers * sizeof(uint64_t);
  for (int i = 0; i < function->parameter_count; i++)
    __real_memmove(thread->locals + function->parameters[i].offset, theirs + arguments_at[i],
                   function->parameters[i].size);
  return module->code + function->entry;
}

site gpu_return(struct thread *thread) {
  if (!thread->depth) {
    thread->state = EXITED;
    return (site)0;
  }
  const struct frame *frame = &thread->frames[thread->depth--];
  const uint8_t *result = thread->locals + frame->function->result.offset;
  enter_frame(thread);
  if (frame->result_at >= 0) __real_memmove(thread->locals + frame->result_at, result, frame->function->result.size);
  return frame->returns_to;
}

static char *read_string(struct thread *thread, site at, uint64_t address, char *text) {
  for (int i = 0; i < LONGEST_STRING - 1; i++) {
    text[i] = text[i + 1] = 0;
    if (address) gpu_load(thread, at, GENERIC, address + i, 1, PLAIN, text + i);
    if (!text[i]) break;
  }
  return text;
}

static uint64_t next_argument(struct thread *thread, site at, uint64_t *address, int size) {
  uint64_t value = 0;
  *address = (*address + size - 1) / size * size + size;
  gpu_load(thread, at, GENERIC, *address - size, size, PLAIN, &value);
  return value;
}

int gpu_print(struct thread *thread, site at, uint64_t format, uint64_t arguments) {
  char text[LONGEST_STRING], piece[LONGEST_STRING], string[LONGEST_STRING];
  int count = 0;
  for (const char *rest = read_string(thread, at, format, text); *rest && !spoiling.is_on;) {
    size_t plain = strcspn(rest, "%");
    fwrite(rest, 1, plain, stdout);
    if (!*(rest += plain)) break;
    size_t length = 1 + strspn(rest + 1, "#0123456789-+ .hlzjt");
    char kind = rest[length];
    length += kind != 0;
    snprintf(piece, sizeof piece, "%.*s", (int)length, rest);
    rest += length;
    count += kind != '%';
    int is_wide = kind == 'p' || strpbrk(piece, "lzjt");
    if (kind == 's')
      printf(piece, read_string(thread, at, next_argument(thread, at, &arguments, 8), string));
    else if (kind && strchr("aAeEfFgG", kind))
      printf(piece, BITS_AS(double, uint64_t, next_argument(thread, at, &arguments, 8)));
    else if (kind && strchr("cdiouxXp", kind))
      printf(piece, next_argument(thread, at, &arguments, is_wide ? 8 : 4));
    else
      fputs(kind == '%' ? "%" : piece, stdout);
  }
  return count;
}

void gpu_fail_assertion(struct thread *thread, site at, uint64_t address) {
  char text[LONGEST_STRING], words[120];
  snprintf(words, sizeof words, "failed the assertion `%.80s`", read_string(thread, at, address, text));
  gpu_trap(thread, at, words);
}

uint64_t gpu_allocate(uint64_t size) {
  struct buffer *buffer = allocate_buffer(size, "a buffer from malloc", ALLOCATION);
  return buffer ? buffer->starts_undefined = 1, buffer->start : 0;
}

static int free_buffer(uint64_t address) {
  struct buffer *buffer = buffer_near(address);
  if (!buffer || buffer->start != address || buffer->is_freed || (buffer->kind != ALLOCATION && buffer->kind != SET_UP))
    return !address;
  return buffer->is_freed = 1;
}

void gpu_free(uint64_t address) { free_buffer(address); }
