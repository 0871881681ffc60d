/* Finds races between a kernel's threads. Code built with -fsanitize=thread calls these functions at each access.

   Two accesses race if they share a byte, one is a write, not both are atomic, and neither happens before the other
   (clocks.h). So a race is found however the threads were scheduled. ThreadSanitizer's own library is not used: it
   does not know OpenMP's barriers, and does not start under every kernel's address randomisation. */
#include <malloc.h>

#include "clocks.h"

enum { SHADOWED = 4096, REMEMBERED = 4, SITES = 1 << 16, PAGE_BUCKETS = 1 << 18 };
enum access_kind { READS, WRITES, ATOMIC };

/* An access to some of eight aligned bytes. */
struct access {
  uint64_t bytes : 8, kind : 2, thread : 10, step : 28, site : 16;
};

struct shadow_page {
  uintptr_t number;
  struct shadow_page *next;
  char lock;
  struct access (*words)[REMEMBERED]; /* None for an input, to which a write is a fault already. */
};

static struct shadow_page **bucket_of(uintptr_t number) {
  static struct shadow_page *buckets[PAGE_BUCKETS];
  return &buckets[number % PAGE_BUCKETS];
}

static struct shadow_page *known_page(uintptr_t number) {
  struct shadow_page *page = __atomic_load_n(bucket_of(number), __ATOMIC_ACQUIRE);
  while (page && page->number != number) page = page->next;
  return page;
}

static struct shadow_page *shadow_page(uintptr_t number) {
  static char lock;
  struct shadow_page *page = known_page(number);
  if (page) return page;
  take(&lock);
  if (!(page = known_page(number))) {
    struct arena *arena = is_in_kernel ? arena_around((uint8_t *)(number * SHADOWED)) : 0;
    page = checked(__libc_calloc(1, sizeof *page));
    page->number = number, page->next = *bucket_of(number);
    if (!arena || arena->row->result) page->words = checked(__libc_calloc(SHADOWED / 8, sizeof *page->words));
    __atomic_store_n(bucket_of(number), page, __ATOMIC_RELEASE);
  }
  give(&lock);
  return page;
}

/* The instructions that made accesses, by a short number. 0 stands for one that found no room. */
static uintptr_t sites[SITES];

static unsigned site_of(uintptr_t pc) {
  for (unsigned tries = 0, site = pc * 2654435761u >> 8; tries < 64; tries++, site++) {
    uintptr_t *entry = &sites[site % SITES], found = __atomic_load_n(entry, __ATOMIC_RELAXED);
    if (site % SITES && (found == pc || (!found && __sync_bool_compare_and_swap(entry, 0, pc)))) return site % SITES;
  }
  return 0;
}

/* A test's first. The write is named first, whichever came first. execution.py reads the other's place from `damage`. */
static void report_thread_race(uintptr_t address, struct access one, struct access other) {
  static const char *const names[] = {"a read", "a write", "an atomic read", "an atomic write"};
  static int64_t last_test = -1;
  if (!is_in_kernel || __atomic_exchange_n(&last_test, header->current, __ATOMIC_RELAXED) == header->current) return;
  if (!(one.kind & WRITES) || (one.kind == other.kind && sites[other.site] < sites[one.site])) {
    struct access first = other;
    other = one, one = first;
  }
  struct arena *arena = arena_around((uint8_t *)address);
  int64_t start = arena ? (uint8_t *)address - (arena->watched + arena->at) : 0;
  struct span span = {start, start + 1, sites[one.site], -1};
  struct event *event = arena ? report_span(RACE, arena, &span) : report(RACE, span.pc);
  event->worker = -1, event->damage[0][0] = sites[other.site];
  snprintf(event->text, sizeof event->text, "%s in one thread and %s in another", names[one.kind], names[other.kind]);
}

static inline int is_ordered(struct access earlier) { return earlier.step <= self->steps[earlier.thread]; }

/* How much is lost if it is forgotten. Forgetting can hide a race, and never makes one up. */
static inline int worth(struct access old) {
  return (is_ordered(old) ? 0 : 4) + (old.kind & WRITES ? 2 : 0) + (old.step == self->steps[old.thread] ? 1 : 0);
}

static inline void check_word(struct access *cells, uintptr_t word, struct access new) {
  struct access *place = cells;
  for (struct access *old = cells; old < cells + REMEMBERED && old->bytes; old++) {
    unsigned shared = old->bytes & new.bytes;
    if (shared && (old->kind | new.kind) & WRITES && !(old->kind & new.kind & ATOMIC) && !is_ordered(*old))
      report_thread_race(word + __builtin_ctz(shared), *old, new);
  }
  /* An access stands for the earlier ones like it that it covers, and joins its neighbours from the same instruction. */
  for (struct access *old = cells; old < cells + REMEMBERED; old++) {
    int is_alike = old->bytes && old->kind == new.kind && is_ordered(*old);
    if (is_alike && old->thread == new.thread && old->step == new.step && old->site == new.site) new.bytes |= old->bytes;
    if (!old->bytes || (is_alike && !(old->bytes & ~new.bytes))) {
      place = old;
      break;
    }
    if (worth(*old) < worth(*place)) place = old;
  }
  *place = new;
}

static void watch_access(const volatile void *start, size_t size, unsigned kind, void *return_address) {
  /* All that was done before the first thread started happens before whatever threads do. */
  if (!self || places_used == 1) return;
  unsigned thread = self - threads;
  for (uintptr_t at = (uintptr_t)start, end = at + size, stop; at < end; at = stop) {
    struct shadow_page *page = shadow_page(at / SHADOWED);
    stop = (page->number + 1) * SHADOWED < end ? (page->number + 1) * SHADOWED : end;
    if (!page->words) continue;
    struct access new = {0, kind, thread, self->steps[thread], site_of((uintptr_t)return_address - 1)};
    take(&page->lock);
    for (; at < stop; at = (at | 7) + 1) {
      unsigned count = stop - at < 8 ? stop - at : 8;
      new.bytes = ((1u << count) - 1) << at % 8;
      check_word(page->words[at % SHADOWED / 8], at & -8, new);
    }
    give(&page->lock);
  }
}

/* For memory that changes hands by ways of the C library's own. */
static void forget_accesses(const void *start, size_t size) {
  for (uintptr_t at = (uintptr_t)start, end = at + size, stop; at < end; at = stop) {
    struct shadow_page *page = known_page(at / SHADOWED);
    stop = (at / SHADOWED + 1) * SHADOWED < end ? (at / SHADOWED + 1) * SHADOWED : end;
    if (!page || !page->words) continue;
    take(&page->lock);
    __real_memset(page->words[at % SHADOWED / 8], 0, ((stop + 7) / 8 - at / 8) * sizeof *page->words);
    give(&page->lock);
  }
}

void free(void *block) {
  forget_accesses(block, malloc_usable_size(block));
  __libc_free(block);
}

void *realloc(void *block, size_t size) {
  forget_accesses(block, malloc_usable_size(block));
  return __libc_realloc(block, size);
}

#define CALLER __builtin_return_address(0)
#define WATCHERS(prefix, size)                                                                 \
  void __tsan_##prefix##read##size(void *address) { watch_access(address, size, READS, CALLER); } \
  void __tsan_##prefix##write##size(void *address) { watch_access(address, size, WRITES, CALLER); }
#define WATCHERS_OF_SIZE(size) WATCHERS(, size) WATCHERS(unaligned_, size)
WATCHERS_OF_SIZE(1) WATCHERS_OF_SIZE(2) WATCHERS_OF_SIZE(4) WATCHERS_OF_SIZE(8) WATCHERS_OF_SIZE(16)
void __tsan_read_range(void *address, size_t size) { watch_access(address, size, READS, CALLER); }
void __tsan_write_range(void *address, size_t size) { watch_access(address, size, WRITES, CALLER); }

/* Clang calls these from version 15. */
void *__tsan_memcpy(void *, const void *, size_t) __attribute__((alias("__wrap_memcpy")));
void *__tsan_memmove(void *, const void *, size_t) __attribute__((alias("__wrap_memmove")));
void *__tsan_memset(void *, int, size_t) __attribute__((alias("__wrap_memset")));

void __tsan_init(void) {
  if (places_used == 1) self = threads;
}
void __tsan_func_entry(void *caller) {}
void __tsan_func_exit(void) {}
void __tsan_vptr_read(void **pointer) {}
void __tsan_vptr_update(void **pointer, void *value) {}
void __tsan_ignore_thread_begin(void) {}
void __tsan_ignore_thread_end(void) {}
/* With these a kernel tells of waiting that the detector can't see, as in assembly. */
void __tsan_acquire(void *address) { acquire(address); }
void __tsan_release(void *address) { release(address); }

/* gcc adds flags above the memory order. */
static int acquires(int order) { return (order &= 7) != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE; }
static int releases(int order) { return (order & 7) >= __ATOMIC_RELEASE; }

/* Ends an atomic operation, which was made with the clocks locked. */
static void end_atomic(const volatile void *address, size_t size, int loads, int stores, int order, void *caller) {
  if (self) {
    struct clock *clock = &sync_at(address)->clock;
    if (loads && acquires(order)) learn_from(clock);
    else if (loads) merge(&self->for_fence, clock->steps, clock->count);
    watch_access(address, size, ATOMIC | (stores ? WRITES : READS), caller);
    if (stores && releases(order)) pass_on_to(clock);
    else if (stores) merge(clock, self->at_fence.steps, self->at_fence.count);
  }
  give(&clocks_lock);
}

void __tsan_atomic_signal_fence(int order) {}
void __tsan_atomic_thread_fence(int order) {
  take(&clocks_lock);
  if (self && acquires(order)) learn_from(&self->for_fence);
  if (self && releases(order)) pass_on_to(&self->at_fence);
  give(&clocks_lock);
}

#define ATOMIC_UPDATE(bits, type, name, builtin)                                  \
  type __tsan_atomic##bits##_##name(volatile type *address, type value, int order) { \
    take(&clocks_lock);                                                           \
    type old = builtin(address, value, __ATOMIC_SEQ_CST);                         \
    end_atomic(address, sizeof old, 1, 1, order, CALLER);                         \
    return old;                                                                   \
  }
#define ATOMIC_SWAP(bits, type, name, result, expected_type, expected_address, returned)                               \
  result __tsan_atomic##bits##_compare_exchange_##name(volatile type *address, expected_type expected, type value,     \
                                                       int order, int failure_order) {                                 \
    take(&clocks_lock);                                                                                                \
    int swapped = __atomic_compare_exchange_n(address, expected_address, value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
    end_atomic(address, sizeof value, 1, swapped, swapped ? order : failure_order, CALLER);                            \
    return returned;                                                                                                   \
  }
#define ATOMICS(bits, type)                                                          \
  type __tsan_atomic##bits##_load(const volatile type *address, int order) {         \
    take(&clocks_lock);                                                              \
    type value = __atomic_load_n(address, __ATOMIC_SEQ_CST);                         \
    end_atomic(address, sizeof value, 1, 0, order, CALLER);                          \
    return value;                                                                    \
  }                                                                                  \
  void __tsan_atomic##bits##_store(volatile type *address, type value, int order) {  \
    take(&clocks_lock);                                                              \
    __atomic_store_n(address, value, __ATOMIC_SEQ_CST);                              \
    end_atomic(address, sizeof value, 0, 1, order, CALLER);                          \
  }                                                                                  \
  ATOMIC_UPDATE(bits, type, exchange, __atomic_exchange_n)                           \
  ATOMIC_UPDATE(bits, type, fetch_add, __atomic_fetch_add)                           \
  ATOMIC_UPDATE(bits, type, fetch_sub, __atomic_fetch_sub)                           \
  ATOMIC_UPDATE(bits, type, fetch_and, __atomic_fetch_and)                           \
  ATOMIC_UPDATE(bits, type, fetch_or, __atomic_fetch_or)                             \
  ATOMIC_UPDATE(bits, type, fetch_xor, __atomic_fetch_xor)                           \
  ATOMIC_UPDATE(bits, type, fetch_nand, __atomic_fetch_nand)                         \
  ATOMIC_SWAP(bits, type, strong, int, type *, expected, swapped)                    \
  ATOMIC_SWAP(bits, type, weak, int, type *, expected, swapped)                      \
  ATOMIC_SWAP(bits, type, val, type, type, &expected, expected)
ATOMICS(8, uint8_t) ATOMICS(16, uint16_t) ATOMICS(32, uint32_t) ATOMICS(64, uint64_t)

#include "races_pthread.h"
#include "races_openmp.h"
