/* The RISC-V part of abi.h. The trampoline's only scratch registers are t0, t1 and t3 to t6. */
#include <sys/auxv.h>

static const char *const register_names[] = {
    "s0",  "s1",  "s2",  "s3",  "s4",  "s5",  "s6",  "s7",  "s8",  "s9",  "s10",  "s11",
    "fs0", "fs1", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9", "fs10", "fs11",
    "the stack pointer sp", "gp", "tp", 0};

#define TWELVE "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11"

__asm__(
    ".pushsection .text\n"
    ".option push\n"
    /* Or the linker would reach the state through gp, which the kernel may have changed. */
    ".option norelax\n"
    ".macro ct_tables\n"
    "  lla t3, ct_saved\n"
    "  lla t4, ct_canaries\n"
    "  lla t5, ct_changed\n"
    ".endm\n"
    /* The expected value is in t0. */
    ".macro ct_compare value, index\n"
    "  xor t0, t0, \\value\n"
    "  ld t6, 8 * (\\index)(t5)\n"
    "  or t6, t6, t0\n"
    "  sd t6, 8 * (\\index)(t5)\n"
    ".endm\n"

    ".balign 4\n"
    ".globl ct_arm\n"
    ".type ct_arm, @function\n"
    "ct_arm:\n"
    "  addi sp, sp, -16\n"
    "  sd ra, 0(sp)\n"
    "  call ct_choose_entry\n"
    "  ld ra, 0(sp)\n"
    "  addi sp, sp, 16\n"
    "  beqz a1, 3f\n"
    "  ld t1, ct_poison\n"
    "  mv t0, sp\n"
    "  sub sp, sp, a1\n"
    "1:\n"
    "  sd t1, 0(sp)\n"
    "  sd t1, 8(sp)\n"
    "  addi sp, sp, 16\n"
    "  bne sp, t0, 1b\n"
    "  ld t0, ct_vectors\n"
    "  beqz t0, 2f\n"
    /* As numbers, for assemblers without the vector extension. */
    "  .4byte 0x0DB072D7\n" /* vsetvli t0, zero, e64, m8, ta, ma */
    "  .irp k, 0, 8, 16, 24\n"
    "    .4byte 0x5E034057 + 128 * \\k\n" /* vmv.v.x vk, t1 */
    "  .endr\n"
    "2:\n"
    "  .irp k, " TWELVE "\n"
    "    fmv.d.x ft\\k, t1\n"
    "  .endr\n"
    "  .irp k, 0, 1, 2, 3, 4, 5, 6, 7\n"
    "    fmv.d.x fa\\k, t1\n"
    "  .endr\n"
    "  .irp r, a1, a2, a3, a4, a5, a6, a7, t2\n"
    "    mv \\r, t1\n"
    "  .endr\n"
    "3:\n"
    "  ret\n"

    /* Without compressed instructions, each entry has 16 bytes. */
    ".option norvc\n"
    "ct_entries:\n"
    ".irp site, 0, 1, 2, 3, 4, 5, 6, 7\n"
    "  lla t1, ct_targets\n"
    "  ld t1, 8 * \\site(t1)\n"
    "  j ct_trampoline\n"
    ".endr\n"

    "ct_trampoline:\n"
    "  sd ra, ct_return_address, t0\n"
    "  ct_tables\n"
    "  .irp k, " TWELVE "\n"
    "    sd s\\k, 8 * \\k(t3)\n"
    "    ld s\\k, 8 * \\k(t4)\n"
    "    fsd fs\\k, 8 * (12 + \\k)(t3)\n"
    "    fld fs\\k, 8 * (12 + \\k)(t4)\n"
    "  .endr\n"
    "  sd sp, 8 * 24(t3)\n"
    "  sd gp, 8 * 25(t3)\n"
    "  sd tp, 8 * 26(t3)\n"
    "  ld t0, ct_poison\n"
    "  .irp r, t3, t4, t5, t6\n"
    "    mv \\r, t0\n"
    "  .endr\n"
    "  jalr t1\n"
    "  ct_tables\n"
    "  .irp k, " TWELVE "\n"
    "    ld t0, 8 * \\k(t4)\n"
    "    ct_compare s\\k, \\k\n"
    "    ld s\\k, 8 * \\k(t3)\n"
    "    ld t0, 8 * (12 + \\k)(t4)\n"
    "    fmv.x.d t1, fs\\k\n"
    "    ct_compare t1, 12+\\k\n"
    "    fld fs\\k, 8 * (12 + \\k)(t3)\n"
    "  .endr\n"
    "  .macro ct_restore pointer, index\n"
    "    ld t0, 8 * \\index(t3)\n"
    "    ct_compare \\pointer, \\index\n"
    "    ld \\pointer, 8 * \\index(t3)\n"
    "  .endm\n"
    "  ct_restore sp, 24\n"
    "  ct_restore gp, 25\n"
    "  ct_restore tp, 26\n"
    "  ld ra, ct_return_address\n"
    "  sd zero, ct_return_address, t0\n"
    "  ret\n"
    ".option pop\n"
    ".popsection\n");

static uint64_t find_vectors(void) { return getauxval(AT_HWCAP) >> ('V' - 'A') & 1; }
static void reset_processor_state(void) {}
static void report_processor_state(void) {}
