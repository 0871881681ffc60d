// Kernels that break the calling convention, or count on what a register or the stack holds, and their correct twins.
// The assembly is for x86-64, AArch64 and RISC-V.
#include "simd.h"

#define FUNCTION(name, body) __asm__(".pushsection .text\n.balign 4\n.globl " #name "\n" #name ":\n" body "\n.popsection")

#if defined __x86_64__
#define ADD_THROUGH_SAVED "movd %xmm1, %ebx; movd %ebx, %xmm1; addss %xmm1, %xmm0;"
#define SAVE "push %rbx;"
#define RESTORE "pop %rbx;"
#define CLEAR "xorps %xmm5, %xmm5;"
#define SUM "1: sub $1, %rsi; jb 2f; add (%rdi), %eax; add $4, %rdi; jmp 1b; 2: movd %xmm5, %ecx; add %ecx, %eax; ret"
#define START "xor %eax, %eax;"
#elif defined __aarch64__
#define ADD_THROUGH_SAVED "fmov s8, s1; fadd s0, s0, s8;"
#define SAVE "str d8, [sp, #-16]!;"
#define RESTORE "ldr d8, [sp], #16;"
#define CLEAR "movi v16.4s, #0;"
#define SUM "1: cbz x1, 2f; ldr s0, [x2], #4; add v16.2s, v16.2s, v0.2s; sub x1, x1, #1; b 1b; 2: fmov w0, s16; ret"
#define START "mov x2, x0;"
#elif defined __riscv
#define ADD_THROUGH_SAVED "fmv.s fs0, fa1; fadd.s fa0, fa0, fs0;"
#define SAVE "addi sp, sp, -16; fsd fs0, 0(sp);"
#define RESTORE "fld fs0, 0(sp); addi sp, sp, 16;"
#define CLEAR "li t3, 0;"
#define SUM "1: beqz a1, 2f; lw t0, 0(a2); addw t3, t3, t0; addi a2, a2, 4; addi a1, a1, -1; j 1b; 2: mv a0, t3; ret"
#define START "mv a2, a0;"
#endif

// abi: --call 'out[i] = add_in_a_saved_register(a[i], b[i])' --operation add --data-type float
float add_in_a_saved_register(float a, float b);
FUNCTION(add_in_a_saved_register, ADD_THROUGH_SAVED "ret");

// correct: --call 'out[i] = add_and_restore(a[i], b[i])' --operation add --data-type float
float add_and_restore(float a, float b);
FUNCTION(add_and_restore, SAVE ADD_THROUGH_SAVED RESTORE "ret");

// mismatch: --call 'out[0] = sum_never_cleared(a, n)' --reduce add --data-type uint
unsigned sum_never_cleared(const unsigned *a, size_t n);
FUNCTION(sum_never_cleared, START SUM);

// correct: --call 'out[0] = sum_cleared(a, n)' --reduce add --data-type uint
unsigned sum_cleared(const unsigned *a, size_t n);
FUNCTION(sum_cleared, START CLEAR SUM);
