/* The x86-64 part of abi.h. The trampoline's only scratch register is r11, so it serves ms_abi functions too. */

static const char *const register_names[] = {
    "rbx", "rbp", "r12", "r13", "r14", "r15", "the stack pointer rsp",
    /* Only ms_abi preserves these. */
    "rsi", "rdi", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", 0};

enum { SSE, AVX, AVX512, DIRECTION_FLAG = 0x400 };
/* The flags that any watched call returned with. */
FOR_ASSEMBLY uint64_t ct_flags;
/* Bits 128 to 255 of ymm0 to ymm15 after the last watched call, if they are wanted. */
FOR_ASSEMBLY uint64_t ct_wants_upper_halves, ct_upper_halves[16][2];

FOR_ASSEMBLY uint64_t ct_saved_vectors[10][2];

#define MS_SAVED_VECTORS "6, 7, 8, 9, 10, 11, 12, 13, 14, 15"
#define CALLEE_SAVED "rbx, rbp, r12, r13, r14, r15"
#define LOW_VECTORS "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15"
#define HIGH_VECTORS "16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31"

__asm__(
    ".pushsection .text\n"
    ".globl ct_arm\n"
    ".type ct_arm, @function\n"
    "ct_arm:\n"
    "  push %rax\n"
    "  call ct_choose_entry\n"
    "  pop %rcx\n"
    "  test %rdx, %rdx\n"
    "  jz 4f\n"
    "  movaps ct_poison(%rip), %xmm0\n"
    "  mov ct_poison(%rip), %r11\n"
    "  mov %rsp, %rsi\n"
    "  sub %rdx, %rsp\n"
    "  mov %rsp, %rdi\n"
    "1:\n"
    "  .irp at, 0, 16, 32, 48\n"
    "    movups %xmm0, \\at(%rdi)\n"
    "  .endr\n"
    "  add $64, %rdi\n"
    "  cmp %rsi, %rdi\n"
    "  jb 1b\n"
    "  mov %rsi, %rsp\n"
    "  cmpq $1, ct_vectors(%rip)\n"
    "  jb 2f\n"
    "  vzeroupper\n"
    "2:\n"
    "  .irp k, " LOW_VECTORS "\n"
    "    movaps %xmm0, %xmm\\k\n"
    "  .endr\n"
    "  cmp $256, %rdx\n" /* SHALLOW_POISON_BYTES */
    "  je 3f\n"
    "  cmpq $1, ct_vectors(%rip)\n"
    "  jb 3f\n"
    "  .irp k, " LOW_VECTORS "\n"
    "    vbroadcastf128 ct_poison(%rip), %ymm\\k\n"
    "  .endr\n"
    "  je 3f\n"
    "  .irp k, " LOW_VECTORS ", " HIGH_VECTORS "\n"
    "    vbroadcastf32x4 ct_poison(%rip), %zmm\\k\n"
    "  .endr\n"
    "  .irp k, 0, 1, 2, 3, 4, 5, 6, 7\n"
    "    kmovq %r11, %k\\k\n"
    "  .endr\n"
    "3:\n"
    "  .irp r, rcx, rdx, rsi, rdi, r8, r9, r10\n"
    "    mov %r11, %\\r\n"
    "  .endr\n"
    "4:\n"
    "  ret\n"

    ".balign 16\n"
    "ct_entries:\n"
    ".irp site, 0, 1, 2, 3, 4, 5, 6, 7\n"
    "  .balign 16\n"
    "  mov $\\site, %r11d\n"
    "  jmp ct_trampoline\n"
    ".endr\n"

    "ct_trampoline:\n"
    "  popq ct_return_address(%rip)\n"
    "  mov %rsp, ct_saved + 48(%rip)\n"
    "  bt %r11d, ct_ms_abi_sites(%rip)\n" /* The carry flag lasts until the call. */
    "  mov ct_targets(, %r11, 8), %r11\n" /* The program is linked at a fixed address. */
    "  .set .Lat, 0\n"
    "  .irp r, " CALLEE_SAVED "\n"
    "    mov %\\r, ct_saved + .Lat(%rip)\n"
    "    mov ct_canaries + .Lat(%rip), %\\r\n"
    "    .set .Lat, .Lat + 8\n"
    "  .endr\n"
    "  jc ct_call_ms_abi\n"
    "  call *%r11\n"
    "ct_returned:\n"
    "  .set .Lat, 0\n"
    "  .irp r, " CALLEE_SAVED "\n"
    "    xor ct_canaries + .Lat(%rip), %\\r\n"
    "    or %\\r, ct_changed + .Lat(%rip)\n"
    "    mov ct_saved + .Lat(%rip), %\\r\n"
    "    .set .Lat, .Lat + 8\n"
    "  .endr\n"
    "  mov %rsp, %r11\n"
    "  mov ct_saved + 48(%rip), %rsp\n"
    "  xor %rsp, %r11\n"
    "  or %r11, ct_changed + 48(%rip)\n"
    "  pushfq\n"
    "  pop %r11\n"
    "  or %r11, ct_flags(%rip)\n"
    "  cld\n"
    "  cmpq $0, ct_wants_upper_halves(%rip)\n"
    "  je 1f\n"
    "  .irp k, " LOW_VECTORS "\n"
    "    vextractf128 $1, %ymm\\k, ct_upper_halves + 16 * \\k(%rip)\n"
    "  .endr\n"
    "1:\n"
    "  pushq ct_return_address(%rip)\n"
    "  movq $0, ct_return_address(%rip)\n"
    "  ret\n"

    "ct_call_ms_abi:\n"
    "  mov %rsi, ct_saved + 56(%rip)\n"
    "  mov %rdi, ct_saved + 64(%rip)\n"
    "  mov ct_canaries + 56(%rip), %rsi\n"
    "  mov ct_canaries + 64(%rip), %rdi\n"
    "  .irp k, " MS_SAVED_VECTORS "\n"
    "    movaps %xmm\\k, ct_saved_vectors + 16 * (\\k - 6)(%rip)\n"
    "    movups ct_canaries + 8 * (\\k + 3)(%rip), %xmm\\k\n"
    "  .endr\n"
    "  call *%r11\n"
    "  xor ct_canaries + 56(%rip), %rsi\n"
    "  xor ct_canaries + 64(%rip), %rdi\n"
    "  or %rsi, ct_changed + 56(%rip)\n"
    "  or %rdi, ct_changed + 64(%rip)\n"
    "  .irp k, " MS_SAVED_VECTORS "\n"
    "    movq %xmm\\k, %rsi\n"
    "    movhlps %xmm\\k, %xmm\\k\n"
    "    movq %xmm\\k, %rdi\n"
    "    xor ct_canaries + 8 * (\\k + 3)(%rip), %rsi\n"
    "    xor ct_canaries + 8 * (\\k + 4)(%rip), %rdi\n"
    "    or %rdi, %rsi\n"
    "    or %rsi, ct_changed + 8 * (\\k + 3)(%rip)\n"
    "    movaps ct_saved_vectors + 16 * (\\k - 6)(%rip), %xmm\\k\n"
    "  .endr\n"
    "  mov ct_saved + 56(%rip), %rsi\n"
    "  mov ct_saved + 64(%rip), %rdi\n"
    "  jmp ct_returned\n"
    ".popsection\n");

static uint64_t find_vectors(void) {
  if (__builtin_cpu_supports("avx512bw")) return AVX512;
  return __builtin_cpu_supports("avx") ? AVX : SSE;
}

static void reset_processor_state(void) {
  __asm__ volatile("emms");
  ct_flags = 0;
  ct_wants_upper_halves = header->strict && ct_vectors != SSE;
}

static void report_x87_stack(void) {
  struct __attribute__((aligned(16))) {
    uint16_t control, status;
    uint8_t in_use, reserved[27];
    struct { uint16_t fraction[4], exponent, padding[3]; } registers[8];
    uint8_t rest[352];
  } state;
  __asm__ volatile("fxsave %0" : "=m"(state));
  if (!state.in_use) return;
  __asm__ volatile("fnclex; emms");
  /* An MMX instruction takes all eight registers, and sets the exponent of the one it writes. So does an overflow. */
  enum { STACK_FAULT = 0x40 };
  int has_mmx_value = 0;
  for (int i = 0; i < 8; i++) has_mmx_value |= state.registers[i].exponent == 0xFFFF;
  if (state.in_use == 0xFF && has_mmx_value && !(state.status & STACK_FAULT))
    report_abi("used MMX registers and returned without emms, so later x87 arithmetic gives NaN");
  else
    report_abi("left a value on the x87 stack, which must be empty but for a long double result");
}

/* An upper half that is zero or still poison was not left in use by the kernel. */
static int has_dirty_upper_half(void) {
  for (int i = 0; i < 16; i++) {
    const uint64_t *half = ct_upper_halves[i];
    if ((half[0] || half[1]) && (half[0] != ct_poison[0] || half[1] != ct_poison[1])) return 1;
  }
  return 0;
}

static void report_processor_state(void) {
  uint64_t flags = ct_flags | __builtin_ia32_readeflags_u64();
  __asm__ volatile("cld");
  if (ct_vectors != SSE) __asm__ volatile("vzeroupper");
  if (flags & DIRECTION_FLAG) report_abi("returned with the direction flag set; std needs a cld");
  report_x87_stack();
  if (ct_wants_upper_halves && armed_sites && !passes_wide_vectors && has_dirty_upper_half())
    report_abi("used ymm or zmm registers and returned without vzeroupper, which slows later SSE code (a --strict check)");
}
