// Vertices that are not element-wise. add.S says how to run them.
#include "poplar/TileConstants.hpp"

.allow_optimizations

.macro VERTEX name
.section .text.\name
.global \name
.align 8
\name:
.endm

// correct: --call 'dot(a, b, out, u16(n))' --operation dot --data-type float
VERTEX dot
  ld32 $m0, $mvertex_base, $mzero, 0
  ld32 $m1, $mvertex_base, $mzero, 1
  ld32 $m2, $mvertex_base, $mzero, 2
  ldz16 $m3, $mvertex_base, $mzero, 6
  zero $a2:3
  ld32step $a0, $mzero, $m0+=, 1
  rpt $m3, 1
  {ld32step $a1, $mzero, $m1+=, 1;  f32add $a2, $a2, $a3}
  {ld32step $a0, $mzero, $m0+=, 1;  f32mul $a3, $a0, $a1}
  f32add $a2, $a2, $a3
  st32 $a2, $m2, $mzero, 0
  exitz $mzero

#define row m0
#define column m1
#define aPtr m2
#define bPtr m3
#define outPtr m4
#define inner m5
#define columns m6
#define scratch m7

// The state is a, b, out, m, k, n, and the bytes from one row of a to the next, and of out.
// Worker w takes the rows w, w + 6 and so on. `outStep` is the field that it takes for the step between rows of out.
.macro MATMUL outStep
  get $row, $WSR
  and $row, $row, CSR_W_WSR__CTXTID_M1__MASK
  ld32 $inner, $mvertex_base, $mzero, 4
  ld32 $columns, $mvertex_base, $mzero, 5
  bri 4f
1:
  ld32 $outPtr, $mvertex_base, $mzero, \outStep
  mul $outPtr, $outPtr, $row
  ld32 $scratch, $mvertex_base, $mzero, 2
  add $outPtr, $outPtr, $scratch
  mov $column, $columns
  bri 3f
2:
  ld32 $aPtr, $mvertex_base, $mzero, 6
  mul $aPtr, $aPtr, $row
  ld32 $scratch, $mvertex_base, $mzero, 0
  add $aPtr, $aPtr, $scratch
  ld32 $bPtr, $mvertex_base, $mzero, 1
  shl $scratch, $column, 2
  add $bPtr, $bPtr, $scratch
  zero $a2:3
  rpt $inner, 2
  {ld32step $a0, $mzero, $aPtr+=, 1;         f32add $a2, $a2, $a3}
  {ld32step $a1, $mzero, $bPtr+=, $columns;  fnop}
  {nop;                                      f32mul $a3, $a0, $a1}
  f32add $a2, $a2, $a3
  st32 $a2, $outPtr, $mzero, $column
3:
  brnzdec $column, 2b
  add $row, $row, CTXT_WORKERS
4:
  ld32 $scratch, $mvertex_base, $mzero, 3
  cmpult $scratch, $row, $scratch
  brnz $scratch, 1b
  exitz $mzero
.endm

// correct: --call 'matmul(a, b, out, m, k, n, stride_bytes(a), stride_bytes(out))' --operation matmul --data-type float --size 0..9
VERTEX matmul
  MATMUL 7

// overwrite unwritten: --call 'ignores_stride(a, b, out, m, k, n, stride_bytes(a), stride_bytes(out), 4 * n)' --operation matmul --data-type float --size 'm=2,k=3,n=2,stride(out)=4'
VERTEX ignores_stride                     // It takes each row of out to start where the one before it ends.
  MATMUL 8
