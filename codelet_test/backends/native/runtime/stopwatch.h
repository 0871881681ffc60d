/* Times a kernel. docs/cycles.md describes the method.

   TIME_MANY_CALLS reads the clock around a run of calls. Where a set-up comes before each call, TIME_EACH_CALL reads it
   in ct_begin() and ct_end(). TIME_ON_FRESH_OUTPUTS does so too, and gives an in-place kernel its input back each time. */

enum { FEWEST_SAMPLES = 3, MOST_SAMPLES = 11, MOST_SEPARATE_CALLS = 32, EMPTY_LAPS = 32 };
enum { SAMPLE_NANOSECONDS = 20000, TEST_NANOSECONDS = 20000000, LEAST_PICOSECONDS = 1000 };

static int64_t lap_start, lap_total, lap_count;

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ll + time.tv_nsec;
}

static __attribute__((noinline)) void start_lap(void) { lap_start = now(); }

static __attribute__((noinline)) void end_lap(void) { lap_total += now() - lap_start, lap_count++; }

static void sort(int64_t *values, int count) {
  for (int next = 1; next < count; next++)
    for (int i = next; i && values[i - 1] > values[i]; i--) {
      int64_t larger = values[i - 1];
      values[i - 1] = values[i], values[i] = larger;
    }
}

/* Of a lap with nothing in it. A clock may tick in steps, so this is a mean; of three, in case one was interrupted. */
static int64_t clock_picoseconds(void) {
  int64_t means[3];
  for (int turn = 0; turn < 3; turn++) {
    lap_total = 0;
    for (int i = 0; i < EMPTY_LAPS; i++) start_lap(), end_lap();
    means[turn] = lap_total * 1000 / EMPTY_LAPS;
  }
  sort(means, 3);
  return means[1];
}

static void refresh_outputs(void) {
  for (int64_t i = 0; i < active_count; i++) {
    const struct row *row = active[i]->row;
    if (row->result) memcpy(active[i]->watched + active[i]->at, (uint8_t *)header + row->source, row->bytes);
  }
}

/* Returns the nanoseconds that it took, with all that is not timed. */
static int64_t take_sample(struct ct_call *call, int64_t calls) {
  int64_t started = now(), mode = header->mode, workers = header->workers;
  lap_total = lap_count = 0;
  if (mode == TIME_MANY_CALLS) start_lap();
  while (calls--) {
    if (mode == TIME_ON_FRESH_OUTPUTS) refresh_outputs();
    for (call->ct_worker = 0; call->ct_worker < workers; call->ct_worker++) ct_invoke(call);
  }
  if (mode == TIME_MANY_CALLS) end_lap();
  return now() - started;
}

static void time_calls(struct ct_call *call, int64_t quartiles[3]) {
  int64_t started = now(), calls = 1, samples[MOST_SAMPLES];
  /* The first call meets cold caches and unmapped pages, so it says how long the rest take only if it is very slow. */
  if (take_sample(call, 1) < TEST_NANOSECONDS)
    /* A set-up may leak memory, so it is not repeated without end. */
    while (take_sample(call, calls) < SAMPLE_NANOSECONDS && (header->mode == TIME_MANY_CALLS || calls < MOST_SEPARATE_CALLS))
      calls *= 2;
  int64_t overhead = clock_picoseconds();
  int count = 0;
  while (count < FEWEST_SAMPLES || (count < MOST_SAMPLES && now() - started < TEST_NANOSECONDS)) {
    take_sample(call, calls);
    samples[count++] = (lap_total * 1000 - lap_count * overhead) / calls;
  }
  sort(samples, count);
  quartiles[0] = samples[count / 4], quartiles[2] = samples[count - 1 - count / 4];
  quartiles[1] = samples[count / 2] > LEAST_PICOSECONDS ? samples[count / 2] : LEAST_PICOSECONDS;
}
