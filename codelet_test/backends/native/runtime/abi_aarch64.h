/* The AArch64 part of abi.h. The trampoline's only scratch registers are x16, x17 and x30.

   It gives back the whole of z8 to z15, since the caller of a vector-PCS or SVE function counts on more than d8 to d15. */
#include <sys/auxv.h>

static const char *const register_names[] = {
    "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "the stack pointer sp",
    "d8",  "d9",  "d10", "d11", "d12", "d13", "d14", "d15", 0};

enum { NEON, SVE, LONGEST_VECTOR_BYTES = 256 };
FOR_ASSEMBLY uint8_t ct_saved_vectors[8 * LONGEST_VECTOR_BYTES];

#define CALLEE_SAVED "19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29"
#define SAVED_VECTORS "8, 9, 10, 11, 12, 13, 14, 15"
#define SCRATCH_VECTORS "0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31"

__asm__(
    ".pushsection .text\n"
    ".arch_extension sve\n"
    ".macro ct_address to, name\n"
    "  adrp \\to, \\name\n"
    "  add \\to, \\to, :lo12:\\name\n"
    ".endm\n"
    ".macro ct_load to, name\n"
    "  adrp \\to, \\name\n"
    "  ldr \\to, [\\to, :lo12:\\name]\n"
    ".endm\n"
    /* `move` is ldr or str. */
    ".macro ct_move_vectors move\n"
    "  ct_address x17, ct_saved_vectors\n"
    "  ct_load x30, ct_vectors\n"
    "  cbz x30, 8f\n"
    "  .irp k, " SAVED_VECTORS "\n"
    "    \\move z\\k, [x17, #\\k - 8, mul vl]\n"
    "  .endr\n"
    "  b 9f\n"
    "8:\n"
    "  .irp k, " SAVED_VECTORS "\n"
    "    \\move q\\k, [x17, #16 * (\\k - 8)]\n"
    "  .endr\n"
    "9:\n"
    ".endm\n"
    /* With ct_changed in x17. It overwrites `value`. */
    ".macro ct_compare value, expected, index\n"
    "  eor \\value, \\value, \\expected\n"
    "  ldr x30, [x17, #8 * (\\index)]\n"
    "  orr x30, x30, \\value\n"
    "  str x30, [x17, #8 * (\\index)]\n"
    ".endm\n"

    ".balign 4\n"
    ".globl ct_arm\n"
    ".type ct_arm, %function\n"
    "ct_arm:\n"
    "  stp x29, x30, [sp, #-16]!\n"
    "  bl ct_choose_entry\n"
    "  ldp x29, x30, [sp], #16\n"
    "  cbz x1, 3f\n"
    "  ct_address x16, ct_poison\n"
    "  ldr q0, [x16]\n"
    "  ldr x17, [x16]\n"
    "  sub sp, sp, x1\n"
    "1:\n"
    "  stp q0, q0, [sp], #32\n"
    "  subs x1, x1, #32\n"
    "  b.ne 1b\n"
    "  .irp k, " SCRATCH_VECTORS "\n"
    "    mov v\\k\\().16b, v0.16b\n"
    "  .endr\n"
    "  ct_load x16, ct_vectors\n"
    "  cbz x16, 2f\n"
    "  .irp k, " SCRATCH_VECTORS "\n"
    "    dup z\\k\\().q, z0.q[0]\n"
    "  .endr\n"
    "  .irp k, 0, 1, 2, 3, 4, 5, 6, 7, " SAVED_VECTORS "\n"
    "    ptrue p\\k\\().s, vl3\n"
    "  .endr\n"
    "2:\n"
    "  .irp k, 1, 2, 3, 4, 5, 6, 7, " SAVED_VECTORS "\n"
    "    mov x\\k, x17\n"
    "  .endr\n"
    "3:\n"
    "  ret\n"

    ".balign 16\n"
    "ct_entries:\n"
    ".irp site, 0, 1, 2, 3, 4, 5, 6, 7\n"
    "  .balign 16\n"
    "  ct_load x16, ct_targets+8*\\site\n"
    "  b ct_trampoline\n"
    ".endr\n"

    "ct_trampoline:\n"
    "  ct_address x17, ct_return_address\n"
    "  str x30, [x17]\n"
    "  ct_move_vectors str\n"
    "  ct_address x17, ct_saved\n"
    "  mov x30, sp\n"
    "  str x30, [x17, #8 * 11]\n"
    "  ct_address x30, ct_canaries\n"
    "  .irp k, " CALLEE_SAVED "\n"
    "    str x\\k, [x17, #8 * (\\k - 19)]\n"
    "    ldr x\\k, [x30, #8 * (\\k - 19)]\n"
    "  .endr\n"
    "  .irp k, " SAVED_VECTORS "\n"
    "    ldur q\\k, [x30, #8 * (\\k + 4)]\n"
    "  .endr\n"
    "  blr x16\n"
    "  ct_address x16, ct_canaries\n"
    "  ct_address x17, ct_changed\n"
    "  .irp k, " CALLEE_SAVED "\n"
    "    ldr x30, [x16, #8 * (\\k - 19)]\n"
    "    ct_compare x\\k, x30, \\k-19\n"
    "  .endr\n"
    "  .irp k, " SAVED_VECTORS "\n"
    "    fmov x19, d\\k\n"
    "    ldr x30, [x16, #8 * (\\k + 4)]\n"
    "    ct_compare x19, x30, \\k+4\n"
    "  .endr\n"
    "  ct_address x16, ct_saved\n"
    "  mov x19, sp\n"
    "  ldr x20, [x16, #8 * 11]\n"
    "  mov sp, x20\n"
    "  ct_compare x19, x20, 11\n"
    "  .irp k, " CALLEE_SAVED "\n"
    "    ldr x\\k, [x16, #8 * (\\k - 19)]\n"
    "  .endr\n"
    "  ct_move_vectors ldr\n"
    "  ct_address x17, ct_return_address\n"
    "  ldr x30, [x17]\n"
    "  str xzr, [x17]\n"
    "  ret\n"
    ".popsection\n");

static uint64_t find_vectors(void) {
  enum { HAS_SVE = 1 << 22 }; /* Older headers lack HWCAP_SVE. */
  return getauxval(AT_HWCAP) & HAS_SVE ? SVE : NEON;
}

static void reset_processor_state(void) {}
static void report_processor_state(void) {}
