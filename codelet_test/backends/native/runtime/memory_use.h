/* How much memory this process holds: the allocator's own count, and what the kernel has mapped for itself. */
#include <malloc.h>
#include <stdarg.h>
#include <sys/syscall.h>

static int64_t mapped_bytes;

/* The program's own definitions come before the C library's, also for a prebuilt library. The C library's malloc does
   not call them, so nothing is counted twice. A sanitizer must still see each mapping. */
#if __SIZEOF_POINTER__ == 8 && !defined __s390__
__attribute__((weak)) void *__interceptor_mmap(void *, size_t, int, int, int, off_t);
__attribute__((weak)) int __interceptor_munmap(void *, size_t);

static void count_mapping(size_t added, size_t removed) {
  int64_t page = getpagesize(), pages = (added + page - 1) / page - (removed + page - 1) / page;
  __atomic_add_fetch(&mapped_bytes, pages * page, __ATOMIC_RELAXED);
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
  void *mapping = __interceptor_mmap ? __interceptor_mmap(address, size, protection, flags, file, offset)
                                     : (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
  /* A fixed mapping takes the place of another. */
  if (mapping != MAP_FAILED && !(flags & MAP_FIXED)) count_mapping(size, 0);
  return mapping;
}

void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));

int munmap(void *address, size_t size) {
  forget_accesses(address, size);
  int error = __interceptor_munmap ? __interceptor_munmap(address, size) : syscall(SYS_munmap, address, size);
  if (!error) count_mapping(0, size);
  return error;
}

void *mremap(void *address, size_t old_size, size_t size, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void *target = flags & MREMAP_FIXED ? va_arg(rest, void *) : 0;
  va_end(rest);
  void *mapping = (void *)syscall(SYS_mremap, address, old_size, size, flags, target);
  if (mapping != MAP_FAILED) count_mapping(target ? 0 : size, old_size);
  return mapping;
}
#endif

/* AddressSanitizer's own count is a sum over every thread that has ever run, which a kernel that starts one in each
   call would make slower and slower. So it is asked to tell of each block instead. */
__attribute__((weak)) int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                                                    void (*)(const volatile void *));
__attribute__((weak)) int __sanitizer_get_ownership(const volatile void *);
__attribute__((weak)) size_t __sanitizer_get_allocated_size(const volatile void *);

static int is_told_of_blocks;
static int64_t block_bytes;

static void on_malloc(const volatile void *block, size_t size) { __atomic_add_fetch(&block_bytes, size, __ATOMIC_RELAXED); }

/* A block that is not in use is left for the sanitizer to report. */
static void on_free(const volatile void *block) {
  if (__sanitizer_get_ownership(block)) __atomic_sub_fetch(&block_bytes, __sanitizer_get_allocated_size(block), __ATOMIC_RELAXED);
}

static void watch_allocator(void) {
  if (__sanitizer_install_malloc_and_free_hooks && __sanitizer_get_ownership)
    is_told_of_blocks = __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}

/* The C library counts the blocks in its per-thread cache as in use, so process.py turns that cache off. */
static int64_t allocated_bytes(void) {
  if (is_told_of_blocks) return __atomic_load_n(&block_bytes, __ATOMIC_RELAXED);
#if __GLIBC__ > 2 || __GLIBC_MINOR__ >= 33
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
#elif defined __GLIBC__
  struct mallinfo heap = mallinfo();
  return (int64_t)(unsigned)heap.uordblks + (unsigned)heap.hblkhd;
#else
  return 0;
#endif
}

static int64_t held_bytes(void) { return allocated_bytes() + __atomic_load_n(&mapped_bytes, __ATOMIC_RELAXED); }

/* What the calls themselves have kept since this process began: a set-up's memory is not in it. */
static int64_t kept_bytes, held_at_begin;

static void begin_counting_memory(void) { held_at_begin = held_bytes(); }

static void end_counting_memory(void) { kept_bytes += held_bytes() - held_at_begin; }
