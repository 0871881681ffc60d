// Adds an even number of floats: four instructions for two of them, and two fnops that are not counted.
.allow_optimizations
add:
  ld32 $m0, $mvertex_base, $mzero, 0
  ld32 $m1, $mvertex_base, $mzero, 1
  ld32 $m2, $mvertex_base, $mzero, 2
  ld32 $m3, $mvertex_base, $mzero, 3
  shr $m3, $m3, 1
  ld64step $a0:1, $mzero, $m0+=, 1
  rpt $m3, 2
  {ld64step $a2:3, $mzero, $m1+=, 1; fnop}
  {ld64step $a0:1, $mzero, $m0+=, 1; f32v2add $a2:3, $a0:1, $a2:3}
  {st64step $a2:3, $mzero, $m2+=, 1; fnop}
  exitz $mzero
