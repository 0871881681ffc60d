; out = a + b on n floats, for nasm: void add_sse(const float *a, const float *b, float *out, size_t n).
; Each of the macros below can be defined otherwise, which puts in a mistake: -DTAIL=subss, -DLOAD=movups,
; -DSTORE=movups or -DINDEX=rbx.

%ifndef TAIL
  %define TAIL addss
%endif
%ifndef LOAD
  %define LOAD movss
%endif
%ifndef STORE
  %define STORE movss
%endif
%ifndef INDEX
  %define INDEX rax
%endif

section .text
global add_sse:function
add_sse:
    xor INDEX, INDEX
.vectors:
    lea r8, [INDEX + 4]
    cmp r8, rcx
    ja .tail
    movups xmm0, [rdi + 4 * INDEX]
    movups xmm1, [rsi + 4 * INDEX]
    addps xmm0, xmm1
    movups [rdx + 4 * INDEX], xmm0
    mov INDEX, r8
    jmp .vectors
.tail:
    cmp INDEX, rcx
    jae .done
    LOAD xmm0, [rdi + 4 * INDEX]
    TAIL xmm0, [rsi + 4 * INDEX]
    STORE [rdx + 4 * INDEX], xmm0
    inc INDEX
    jmp .tail
.done:
    ret

section .note.GNU-stack noalloc noexec nowrite progbits
