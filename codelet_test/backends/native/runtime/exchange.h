/* The memory that the runtime shares with Python. exchange.py describes the same records. */
#include <stdint.h>

/* What is done with a job's tests. stopwatch.h describes the ways to time them. */
enum mode { CHECK, TIME_MANY_CALLS, TIME_EACH_CALL, TIME_ON_FRESH_OUTPUTS };

/* The exit code of a runtime that can't go on, for a cause that is not the kernel's. execution.py knows it. */
enum { GAVE_UP = 125 };

struct header {
  int64_t tests_at, rows_at, events_at; /* Byte offsets of the three tables. */
  int64_t test_count, operands, workers, allowed_overread, boundary;
  int64_t event_capacity, event_count, current, is_between_tests;
  int64_t printed_before; /* The bytes that the kernel printed before the current test. */
  int64_t child;          /* The process that runs the tests. */
  int64_t mode, strict;
  /* Under --alias, operand `aliased` is given the row of operand `overlapping`, which starts `lead_bytes` into it. */
  int64_t aliased, overlapping, lead_bytes;
  int64_t jobs_at_this_size; /* Since the exchange last grew, this one included. */
  int64_t dims_at, dim_count; /* Under a --signature: a table with the values of each test's dimensions. */
  int64_t entry;              /* Which function to call, in a program that has several. */
  int64_t measures_reach;     /* Whether all accesses to gaps are noted, and not only the first. */
};

enum skip_reason { NOT_SKIPPED, TOO_SLOW, NEEDS_MEMORY, TOO_VARIED, NEEDS_ADDRESSES };

struct test {
  int64_t first_row, row_count, n, calls;
  int64_t microseconds, cpu_microseconds; /* The second is 0 for no limit. */
  int64_t picoseconds[3];                 /* Of a timed call: the lower quartile, the median and the upper quartile. */
  int64_t fp_flags;                       /* Under --strict, those that the call raised: see runtime/fp_flags.h. */
  int64_t judges_later_calls;             /* If not, only the first call's result counts, and no leak does. */
  int64_t call;                           /* The one that is running or ran last, counted from 1. */
  int64_t first_changed_call, kept_call;  /* See runtime/history.h. The first is 0 if all results were the same. */
  /* For stretched.h: the length that the kernel sees, or 0; that of its rehearsal; its budget; why it was given up. */
  int64_t stretched_to, rehearsed, affordable_seconds, skip_reason;
  /* For a device: the zeros before the data, the dimension that they lengthen, and a bit for each operand that has it. */
  int64_t preceded_by, leading_dim, led_operands;
};

/* One row of one operand. Its contents are at `source`; an output's results go to `result`, which is 0 for an input. */
struct row {
  int64_t operand, index, bytes, offset, source, result;
  int64_t rotation; /* In bytes, or FROM_FIRST_INPUT: how other data is made from its contents. */
  int64_t gaps;     /* Unless it is 0: where a table says of each of its bytes whether a stride steps over it. */
};
enum { FROM_FIRST_INPUT = -1 };

enum kind {
  OVERREAD, OVERWRITE, CLOBBER, MISALIGNED, RACE, FP_STATE, ABI, LEAK, UNDEFINED, UNINITIALISED, BARRIER,
  SIGNAL, TIMEOUT, STOPPED, REFUSED /* These end a test. */
};
enum { NO_ROW = -1, DAMAGE_SHOWN = 8 };

struct event {
  int64_t test, kind, operand, index, start, stop, worker, pc;
  /* MISALIGNED: the alignment needed. RACE: the other worker, or -1. FP_STATE: see fp_state(). SIGNAL: its number.
     OVERREAD: whether only a guard page saw it. */
  int64_t detail;
  int64_t damaged_bytes, damage[DAMAGE_SHOWN][3]; /* Position, old value, new value. */
  char text[160]; /* ABI, LEAK, UNDEFINED: what the kernel did, as it follows "the kernel" in a sentence. */
};
