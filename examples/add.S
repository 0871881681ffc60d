// Adds halves on six workers, four at a time. Copy this file to start your own.
//
// The comment line right above each assembly example has the faults that it gives, or "correct", and its flags:
//   codelet-test --codelet FILE FLAGS --quiet
#include "poplar/TileConstants.hpp"

#define aPtr m0
#define bPtr m1
#define outPtr m2
#define size m3
#define worker m4
#define passes m5
#define tail m6
#define scratch m7

// correct: --call 'add_half(a, b, out, n)' --operation add --data-type half
.section .text.add_half
.global add_half
.align 8
  nop                                     // So that the body of the rpt starts on a multiple of 8.
add_half:
  ld32 $aPtr, $mvertex_base, $mzero, 0
  ld32 $bPtr, $mvertex_base, $mzero, 1
  ld32 $outPtr, $mvertex_base, $mzero, 2
  ld32 $size, $mvertex_base, $mzero, 3
  get $worker, $WSR
  and $worker, $worker, CSR_W_WSR__CTXTID_M1__MASK

  // Worker w takes the vectors w, w + 6 and so on: (vectors + 5 - w) / 6 of them.
  shr $passes, $size, 2
  shl $tail, $passes, 3
  add $tail, $tail, $outPtr
  add $passes, $passes, CTXT_WORKERS - 1
  sub $passes, $passes, $worker
  setzi $scratch, 0xAAAB
  mul $passes, $passes, $scratch
  shr $passes, $passes, 18
  shl $scratch, $worker, 3
  add $aPtr, $aPtr, $scratch
  add $bPtr, $bPtr, $scratch
  add $outPtr, $outPtr, $scratch

  // Each pass loads the next one's a, so the last reads up to 48 bytes too far, which is allowed.
  ld64step $a0:1, $mzero, $aPtr+=, CTXT_WORKERS
  {rpt $passes, (2f - 1f) / 8 - 1;                 fnop}
1:
  {ld64step $a2:3, $mzero, $bPtr+=, CTXT_WORKERS;  fnop}
  {ld64step $a0:1, $mzero, $aPtr+=, CTXT_WORKERS;  f16v4add $a2:3, $a0:1, $a2:3}
  {st64step $a2:3, $mzero, $outPtr+=, CTXT_WORKERS; fnop}
2:
  // The worker that has arrived at the tail does it.
  cmpeq $scratch, $outPtr, $tail
  brz $scratch, 4f
  and $scratch, $size, 2
  brz $scratch, 3f
  ld32step $a2, $mzero, $bPtr+=, 1
  f16v2add $a2, $a0, $a2
  {st32step $a2, $mzero, $outPtr+=, 1;             mov $a0, $a1}
3:
  // A store is at least 32 bits, so the last half goes back with its neighbour.
  and $scratch, $size, 1
  brz $scratch, 4f
  ldb16 $a2, $bPtr, $mzero, 0
  {ldb16 $a3, $outPtr, $mzero, 1;                  f16v2add $a2, $a0:BL, $a2}
  sort4x16lo $a2, $a2, $a3
  st32 $a2, $outPtr, $mzero, 0
4:
  exitz $mzero
