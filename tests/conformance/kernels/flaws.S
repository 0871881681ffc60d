// The matrix's kernels, as flaws.h has them. Each vertex's state starts with a, out, n and the number of its flaw.

.section .rodata
.align 4
// For each flaw: inputs below this are flushed; this is added to the result; and it is multiplied by this.
flaws:
  .int 0,          0x80000000, 0x3F800000
  .int 0,          0x80000000, 0x3F7FFFFA
  .int 0x00800000, 0x80000000, 0x3F800000
  .int 0,          0,          0x3F800000
  .int 0,          0x80000000, 0x40000000

.macro VERTEX name, out=1
.section .text.\name
.global \name
.align 8
\name:
  ld32 $m0, $mvertex_base, $mzero, 0
  ld32 $m1, $mvertex_base, $mzero, \out
  ld32 $m2, $mvertex_base, $mzero, 2
  ld32 $m3, $mvertex_base, $mzero, 3
  mul $m3, $m3, 12
  setzi $m4, flaws
  ld32 $a5, $m3, $m4, 0
  ld32 $a6, $m3, $m4, 1
  ld32 $a7, $m3, $m4, 2
  or $a4, $azero, 0xBF800000
.endm

// Loads the next input into $a0.
.macro FLAWED_INPUT
  ld32step $a0, $mzero, $m0+=, 1
  f32absmax $a1, $a0, $a0
  f32cmplt $a1, $a1, $a5
  mov $m4, $a1
  brz $m4, .Lkept\@
  f32mul $a0, $a0, $azero
.Lkept\@:
.endm

.macro STORE_FLAWED_RESULT
  f32add $a0, $a0, $a6
  f32mul $a0, $a0, $a7
  st32step $a0, $mzero, $m1+=, 1
.endm

// Multiplies the row by $a4, and exits.
.macro SCALE
  bri 2f
1:
  FLAWED_INPUT
  f32mul $a0, $a0, $a4
  STORE_FLAWED_RESULT
2:
  brnzdec $m2, 1b
  exitz $mzero
.endm

VERTEX negate
  SCALE

VERTEX negate_in_place, out=0
  SCALE

VERTEX scale
  ld32 $a4, $mvertex_base, $mzero, 4
  SCALE

VERTEX sum
  zero $a2
  bri 2f
1:
  FLAWED_INPUT
  f32add $a2, $a2, $a0
2:
  brnzdec $m2, 1b
  mov $a0, $a2
  STORE_FLAWED_RESULT
  exitz $mzero
