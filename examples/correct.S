// Sound one-worker vertices, each with another kind of state. add.S says how to run them.
#include "poplar/TileConstants.hpp"

// The assembler aligns the body of each rpt.
.allow_optimizations

.macro VERTEX name
.section .text.\name
.global \name
.align 8
\name:
.endm

// correct: --call 'relu_rows(spans(a), rows)' --operation relu --data-type float --alignment 4
VERTEX relu_rows
  ld32 $m0, $mvertex_base, $mzero, 0
  ld32 $m1, $mvertex_base, $mzero, 1
  bri 3f
0:
  ld32step $m2, $mzero, $m0+=, 1          // The row's address,
  ld32step $m3, $mzero, $m0+=, 1          // and its length.
  ld32 $a0, $m2, $mzero, 0
  rpt $m3, (3f - 1f) / 8 - 1
1:
  {ld32 $a0, $m2, $mzero, 1;              f32max $a1, $a0, $azero}
  {st32step $a1, $mzero, $m2+=, 1;        fnop}
3:
  brnzdec $m1, 0b
  exitz $mzero

// correct: --call 'axpy(a, b, ptr128(s), u16(n))' --operation scaled_add --data-type float --size-multiple 2 --separate-operands
VERTEX axpy
  ld32 $m0, $mvertex_base, $mzero, 0
  ld32 $m1, $mvertex_base, $mzero, 1
  ldz16 $m2, $mvertex_base, $mzero, 4
  shl $m2, $m2, 4
  ld32 $a4, $m2, $mzero, 0
  ldz16 $m3, $mvertex_base, $mzero, 5
  shr $m3, $m3, 1
  // One instruction loads from both, so they must lie in different memory elements.
  tapack $m4:5, $m0, $m1, $m0
  ld2x64pace $a0:1, $a2:3, $m4:5+=, $mzero, 0
  rpt $m3, (2f - 1f) / 8 - 1
1:
  {nop;                                           f32v2mul $a2:3, $a4:B, $a2:3}
  {ld2x64pace $a0:1, $a2:3, $m4:5+=, $mzero, 0;   f32v2add $a6:7, $a0:1, $a2:3}
  {st64pace $a6:7, $m4:5+=, $mzero, 0;            fnop}
2:
  exitz $mzero

// correct: --call 'shift_by(shortspan(a), out, b[0])' --operation shift_left --data-type uint
VERTEX shift_by
  ld32 $m0, $mvertex_base, $mzero, 0
  shr $m3, $m0, 20                        // The length lies above the address.
  shl $m0, $m0, 12
  shr $m0, $m0, 12
  ld32 $m1, $mvertex_base, $mzero, 1
  ld32 $m2, $mvertex_base, $mzero, 2
  bri 2f
1:
  ld32step $m4, $mzero, $m0+=, 1
  shl $m4, $m4, $m2
  st32step $m4, $mzero, $m1+=, 1
2:
  brnzdec $m3, 1b
  exitz $mzero

// correct: --call 'sum(a, out, n)' --reduce add --data-type float
VERTEX sum
  ld32 $m0, $mvertex_base, $mzero, 0
  ld32 $m1, $mvertex_base, $mzero, 1
  ld32 $m2, $mvertex_base, $mzero, 2
  setzi $a0, CSR_W_FP_CLR__ZAACC__MASK << CSR_W_FP_CLR__ZAACC__SHIFT
  uput $FP_CLR, $a0
  {ld32step $a0, $mzero, $m0+=, 1;        or $a1, $azero, 0x3F800000}
  rpt $m2, 0
  {ld32step $a0, $mzero, $m0+=, 1;        f32mac $a0, $a1}
  f32v2gina $a0:1, $azeros, 0
  st32 $a0, $m1, $mzero, 0
  exitz $mzero
