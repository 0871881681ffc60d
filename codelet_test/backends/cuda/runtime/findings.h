/* Reports what a kernel has done, with its place, block and thread. ../kernel.py reads these events.

   A read of an undefined value, or one that races, is only a suspect: it is a fault if it is used. checking.h finds
   that out by making the call again with such reads spoilt. In that run, anything that would be reported ends the call.
 */

enum { ON_THE_DEVICE = -2, MOST_SUSPECTS = 32 };

static struct suspect {
  site at;
  struct event event;
} suspects[MOST_SUSPECTS];
static int suspect_count;

/* Which reads give `pattern` in each byte: those of this kind of suspect, and at this site unless it is 0. */
static struct {
  int is_on, has_failed;
  enum kind kind;
  site at;
  uint8_t pattern;
} spoiling;

/* Whether the results depend on an order of threads or on memory that a GPU would not have given. */
static int is_meaningless;

static void abandon_spoilt_run(void) {
  if (!spoiling.is_on) return;
  spoiling.has_failed = 1;
  running = 0;
  siglongjmp(escape, 1);
}

static int64_t place_of(site at) { return at ? module->places[at[1]] : 0; }

static char *put_index(char *text, const char *noun, uint64_t number, const uint32_t *sizes) {
  unsigned x = number % sizes[0], y = number / sizes[0] % sizes[1], z = number / sizes[0] / sizes[1];
  return text + sprintf(text, sizes[2] > 1 ? "%s (%u,%u,%u)" : sizes[1] > 1 ? "%s (%u,%u)" : "%s %u", noun, x, y, z);
}

static uint64_t block_number(void) {
  return gpu.block_index[0] + gpu.grid[0] * (gpu.block_index[1] + (uint64_t)gpu.grid[1] * gpu.block_index[2]);
}

/* Two names can be in use at once. */
static const char *name_in(uint64_t block, uint32_t thread) {
  static char texts[2][80];
  static int turn;
  char *text = texts[turn ^= 1];
  put_index(put_index(text, "thread", thread, gpu.block), " of block", block, gpu.grid);
  return text;
}

static const char *name_of(const struct thread *thread) {
  return thread ? name_in(block_number(), thread->number) : "the host's cudaMemcpy or cudaMemset";
}

static struct event event_of(enum kind kind, site at, const char *format, va_list values) {
  struct event event = {header->current, kind, NO_ROW, .worker = ON_THE_DEVICE, .pc = place_of(at)};
  vsnprintf(event.text, sizeof event.text, format, values);
  return event;
}

static struct event *publish(struct event event) {
  abandon_spoilt_run();
  struct event *published = report(event.kind, 0);
  *published = event;
  return published;
}

__attribute__((format(printf, 3, 4))) static struct event *tell(enum kind kind, site at, const char *format, ...) {
  va_list values;
  va_start(values, format);
  return publish(event_of(kind, at, format, values));
}

/* Returns 0 if that site is under suspicion already. */
__attribute__((format(printf, 3, 4))) static struct event *suspect(enum kind kind, site at, const char *format, ...) {
  for (int i = 0; i < suspect_count; i++)
    if (suspects[i].at == at && suspects[i].event.kind == kind) return 0;
  if (spoiling.is_on || suspect_count == MOST_SUSPECTS) return 0;
  va_list values;
  va_start(values, format);
  suspects[suspect_count] = (struct suspect){at, event_of(kind, at, format, values)};
  return &suspects[suspect_count++].event;
}

static int is_spoilt(enum kind kind, site at) {
  return spoiling.is_on && spoiling.kind == kind && (!spoiling.at || spoiling.at == at);
}

/* Says which bytes an event is about: as an operand's, which Python words, or else in words. */
static void locate(struct event *event, const struct buffer *buffer, int64_t offset, int size) {
  size_t used = strlen(event->text);
  if (buffer->arena && !buffer->is_huge) {
    event->operand = buffer->arena->row->operand;
    event->start = offset;
    event->stop = offset + size;
  } else
    snprintf(event->text + used, sizeof event->text - used, ", at byte %lld of %s", (long long)offset, buffer->name);
}

static __attribute__((noreturn)) void end_call(void) {
  abandon_spoilt_run();
  fflush(0);
  end_test_process();
  __builtin_unreachable();
}

/* The test is left unchecked. */
static __attribute__((noreturn)) void skip_test(const char *reason) {
  tell(REFUSED, 0, "%s", reason)->detail = 1;
  end_call();
}

void gpu_refuse(site at, const char *what) {
  tell(REFUSED, at, "%s", what);
  end_call();
}
void gpu_trap(struct thread *thread, site at, const char *words) {
  tell(SIGNAL, at, "%s, in %s", words, name_of(thread));
  end_call();
}
void gpu_run_dry(void) { skip_test("each of its threads walks through too much of the operands"); }

static void describe_on_device(struct event *event) {
  const struct buffer *touched = event->kind == SIGNAL ? buffer_near(event->start) : 0;
  if (touched && touched->kind == MISSING) {
    *event = (struct event){event->test, REFUSED, NO_ROW, .worker = ON_THE_DEVICE};
    snprintf(event->text, sizeof event->text, "the variable %s", touched->name);
  } else if (touched && is_hidden(touched))
    snprintf(event->text, sizeof event->text, "the host can't touch memory from cudaMalloc");
  if (event->kind != TIMEOUT || !running) return;
  event->worker = ON_THE_DEVICE;
  event->pc = place_of(running->next);
  snprintf(event->text, sizeof event->text, ", in %s", name_of(running));
}
