// Vertices with one bug each. add.S says how to run them.
#include "poplar/TileConstants.hpp"

.allow_optimizations

#define aPtr m0
#define bPtr m1
#define outPtr m2
#define size m3

// Starts a vertex whose state is (a, b, out, n).
.macro VERTEX name
.section .text.\name
.global \name
.align 8
\name:
.irp field, 0, 1, 2, 3
  ld32 $m\field, $mvertex_base, $mzero, \field
.endr
.endm

// Adds $size floats, one at a time, and leaves the pointers past them.
.macro ADD_FLOATS
  bri .Ltest\@
.Lloop\@:
  ld32step $a0, $mzero, $aPtr+=, 1
  ld32step $a1, $mzero, $bPtr+=, 1
  f32add $a0, $a0, $a1
  st32step $a0, $mzero, $outPtr+=, 1
.Ltest\@:
  brnzdec $size, .Lloop\@
.endm

// mismatch: --call 'stale_accumulator(a, b, out, n)' --operation multiply --data-type float
VERTEX stale_accumulator                  // The accumulators are never zeroed.
  bri 2f
1:
  ld32step $a0, $mzero, $aPtr+=, 1
  ld32step $a1, $mzero, $bPtr+=, 1
  f32mac $a0, $a1
  f32v2gina $a0:1, $azeros, 0
  st32step $a0, $mzero, $outPtr+=, 1
2:
  brnzdec $size, 1b
  exitz $mzero

// unwritten: --call 'no_tail(a, b, out, n)' --operation add --data-type float
VERTEX no_tail
  andc $size, $size, 1
  ADD_FLOATS
  exitz $mzero

// overwrite: --call 'whole_last_word(a, b, out, n)' --operation bitwise_or --data-type ushort
VERTEX whole_last_word                    // An odd size loses the neighbour of the last element.
  add $size, $size, 1
  shr $size, $size, 1
  ld32step $a0, $mzero, $aPtr+=, 1
  rpt $size, 2
  {ld32step $a1, $mzero, $bPtr+=, 1;      fnop}
  {ld32step $a0, $mzero, $aPtr+=, 1;      or $a2, $a0, $a1}
  {st32step $a2, $mzero, $outPtr+=, 1;    fnop}
  exitz $mzero

// overread: --call 'loads_far_ahead(a, b, out, n)' --operation add --data-type float
VERTEX loads_far_ahead
  ADD_FLOATS
  ld32 $a0, $aPtr, $mzero, 14
  exitz $mzero

// clobber: --call 'spills_to_input(a, b, out, n)' --operation add --data-type float
VERTEX spills_to_input
  brz $size, 1f
  ADD_FLOATS
  add $bPtr, $bPtr, -4
  not $a1, $a1
  st32 $a1, $bPtr, $mzero, 0
1:
  exitz $mzero

// race unwritten: --call 'shares_a_word(a, b, out, n)' --operation add --data-type half
VERTEX shares_a_word                      // Worker w takes the halves w, w + 6 and so on.
  get $m4, $WSR
  and $m4, $m4, CSR_W_WSR__CTXTID_M1__MASK
1:
  cmpult $m5, $m4, $size
  brz $m5, 3f
  ldb16 $a0, $aPtr, $mzero, $m4
  ldb16 $a1, $bPtr, $mzero, $m4
  shr $m6, $m4, 1
  and $m5, $m4, 1
  {ld32 $a2, $outPtr, $mzero, $m6;        f16v2add $a0, $a0, $a1}
  {brnz $m5, 2f;                          sort4x16lo $a3, $a2, $a0}
  sort4x16hi $a3, $a0, $a2
2:
  st32 $a3, $outPtr, $mzero, $m6
  add $m4, $m4, CTXT_WORKERS
  bri 1b
3:
  exitz $mzero

// misaligned: --call 'wide_last_load(a, b, out, n)' --operation add --data-type float
VERTEX wide_last_load
  ADD_FLOATS
  ld64 $a0:1, $aPtr, $mzero, 0
  exitz $mzero

// fp-exception: --call 'adds_padding(a, b, out, n)' --operation add --data-type float
VERTEX adds_padding                       // As a pipelined loop does that runs its last stage once too often.
  ADD_FLOATS
  ld32 $a0, $aPtr, $mzero, 0
  f32add $a0, $a0, $a0
  exitz $mzero

// fp-exception: --call 'traps_on_overflow(a, b, out, n)' --operation add --data-type float
VERTEX traps_on_overflow
  setzi $a0, CSR_W_FP_CTL__OFLO__MASK << CSR_W_FP_CTL__OFLO__SHIFT
  uput $FP_CTL, $a0
  ADD_FLOATS
  exitz $mzero

// fp-state: --call 'leaves_stochastic_rounding(a, b, out, n)' --operation add --data-type float
VERTEX leaves_stochastic_rounding
  ADD_FLOATS
  setzi $a0, CSR_W_FP_CTL__ESR__MASK << CSR_W_FP_CTL__ESR__SHIFT
  uput $FP_CTL, $a0
  exitz $mzero

// crash: --call 'unset_base(a, b, out, n)' --operation add --data-type float
VERTEX unset_base                         // Nothing was put in $m9.
  add $aPtr, $aPtr, $m9
  ADD_FLOATS
  exitz $mzero

// crash: --call 'element_conflict(a, b, out, n)' --operation add --data-type float --size-multiple 2
VERTEX element_conflict                   // It is right only if a and b lie in different memory elements.
  shr $size, $size, 1
  rpt $size, 2
  {ld2x64pace $a0:1, $a2:3, $m0:1+=, $mzero, 0; fnop}
  {nop;                                   f32v2add $a0:1, $a0:1, $a2:3}
  {st64step $a0:1, $mzero, $outPtr+=, 1;  fnop}
  exitz $mzero

// crash: --call 'repeats_minus_one(a, b, out, n)' --operation add --data-type float
VERTEX repeats_minus_one                  // The first element is peeled off, even if there is none.
  add $size, $size, -1
  ld32step $a0, $mzero, $aPtr+=, 1
  ld32step $a1, $mzero, $bPtr+=, 1
  rpt $size, 2
  {ld32step $a0, $mzero, $aPtr+=, 1;      f32add $a2, $a0, $a1}
  {ld32step $a1, $mzero, $bPtr+=, 1;      fnop}
  {st32step $a2, $mzero, $outPtr+=, 1;    fnop}
  f32add $a2, $a0, $a1
  st32 $a2, $outPtr, $mzero, 0
  exitz $mzero

// crash: --call 'no_exit(a, b, out, n)' --operation add --data-type float
VERTEX no_exit
  ADD_FLOATS

// timeout: --call 'steps_past_zero(a, b, out, n)' --operation add --data-type float
VERTEX steps_past_zero                    // It counts the pairs first, and an odd size never comes to zero.
  mov $m4, $size
  bri 2f
1:
  add $m4, $m4, -2
2:
  brnz $m4, 1b
  ADD_FLOATS
  exitz $mzero

// cycles: --call 'one_at_a_time(a, b, out, n)' --operation add --data-type float --size 1000 --compare-cycles
VERTEX one_at_a_time
  ADD_FLOATS
  exitz $mzero
