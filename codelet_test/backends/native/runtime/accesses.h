/* Checks every load and store of a kernel under --runner, in place of AddressSanitizer's runtime.

   That one reserves terabytes of shadow memory, and is too slow under qemu. With -fsanitize=kernel-address the
   compiler calls these functions instead. They know the operands, but none of the kernel's own buffers. */

static inline __attribute__((always_inline)) void check_access(uint8_t *address, size_t size, int is_write, void *caller) {
  const struct arena *arena = is_in_kernel ? arena_around(address) : 0;
  if (!arena) return;
  const uint8_t *start = arena->watched + arena->at;
  if (arena->row->gaps || address < start || address + size > start + arena->row->bytes) poisoned_access(address, size, is_write, caller);
}

#define CHECKERS(suffix, parameters, size)                                                                          \
  void __asan_load##suffix##_noabort parameters { check_access(address, size, 0, __builtin_return_address(0)); }    \
  void __asan_store##suffix##_noabort parameters { check_access(address, size, 1, __builtin_return_address(0)); }
CHECKERS(1, (void *address), 1)
CHECKERS(2, (void *address), 2)
CHECKERS(4, (void *address), 4)
CHECKERS(8, (void *address), 8)
CHECKERS(16, (void *address), 16)
CHECKERS(N, (void *address, size_t size), size)

void __asan_handle_no_return(void) {}
void __asan_before_dynamic_init(const char *module) {}
void __asan_after_dynamic_init(void) {}
