// out = a + b on n floats, for x86-64: void add(const float *a, const float *b, float *out, size_t n).
// The macro's arguments put one mistake into each of the other functions.

.macro ADD_FLOATS name, tail=addss, load=movss, store=movss, index=%rax
    .globl \name
    .type \name, @function
\name:
    xor \index, \index
1:  lea 4(\index), %r8
    cmp %rcx, %r8
    ja 2f
    movups (%rdi,\index,4), %xmm0
    movups (%rsi,\index,4), %xmm1
    addps %xmm1, %xmm0
    movups %xmm0, (%rdx,\index,4)
    mov %r8, \index
    jmp 1b
2:  cmp %rcx, \index
    jae 3f
    \load (%rdi,\index,4), %xmm0
    \tail (%rsi,\index,4), %xmm0
    \store %xmm0, (%rdx,\index,4)
    inc \index
    jmp 2b
3:  ret
    .size \name, . - \name
.endm

    .text
    ADD_FLOATS add
    ADD_FLOATS add_wrong_tail, tail=subss
    ADD_FLOATS add_overread, load=movups
    ADD_FLOATS add_overwrite, store=movups
    ADD_FLOATS add_spoiling_rbx, index=%rbx

    .section .note.GNU-stack, "", @progbits
