// out = a + b on n floats, for 64-bit Arm: void add(const float *a, const float *b, float *out, size_t n).
// The macro's arguments put one mistake into each of the other functions.

.macro ADD_FLOATS name, tail=fadd, loaded=s0, stored=s0, left=x4
    .globl \name
    .type \name, %function
\name:
    mov \left, x3
1:  cmp \left, #4
    b.lo 2f
    ldr q0, [x0], #16
    ldr q1, [x1], #16
    fadd v0.4s, v0.4s, v1.4s
    str q0, [x2], #16
    sub \left, \left, #4
    b 1b
2:  cbz \left, 3f
    ldr \loaded, [x0], #4
    ldr s1, [x1], #4
    \tail s0, s0, s1
    str \stored, [x2], #4
    sub \left, \left, #1
    b 2b
3:  ret
    .size \name, . - \name
.endm

    .text
    ADD_FLOATS add
    ADD_FLOATS add_wrong_tail, tail=fsub
    ADD_FLOATS add_overread, loaded=q0
    ADD_FLOATS add_overwrite, stored=q0
    ADD_FLOATS add_spoiling_x19, left=x19

    .section .note.GNU-stack, "", %progbits
