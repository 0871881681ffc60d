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

__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

/* The C library counts the blocks in its per-thread cache as in use, so process.py turns that cache off. */
static int64_t allocated_bytes(void) {
  if (__sanitizer_get_current_allocated_bytes) return __sanitizer_get_current_allocated_bytes();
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
