/* The floating-point exception flags that a call raises, for --strict. Only the calling thread's can be read. */

/* A bit for each, in the order of _FP_FLAGS in execution.py. */
static const int fp_exceptions[] = {FE_OVERFLOW, FE_INVALID, FE_DIVBYZERO};
static int64_t raised_fp_flags;

static void clear_fp_flags(void) { feclearexcept(FE_ALL_EXCEPT); }

static void note_fp_flags(void) {
  int raised = fetestexcept(FE_ALL_EXCEPT);
  for (size_t i = 0; i < sizeof fp_exceptions / sizeof *fp_exceptions; i++)
    if (raised & fp_exceptions[i]) raised_fp_flags |= 1 << i;
}
