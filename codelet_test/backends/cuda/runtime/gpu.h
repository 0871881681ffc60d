/* What the simulated GPU and a module of translated PTX know of each other. ptx/module.py writes the modules. */
#include <stddef.h>
#include <stdint.h>

enum { WARP = 32, MOST_THREADS = 1024, MOST_FRAMES = 64, MOST_GIVEN = 24 };

/* Returns the bits of a value as another type of the same size. */
#define BITS_AS(type, own_type, value) (((union { own_type own; type other; }){value}).other)

/* A site is an instruction in a module's code: its form, its place in the source, and then its operands. */
typedef const int32_t *site;

/* Each byte of a frame starts as this: its registers, and its local memory. */
enum { FRAME_POISON = 0xFE };
#define UNSET_REGISTER (FRAME_POISON * 0x0101010101010101ull)

enum space { GENERIC, GLOBAL, SHARED, LOCAL };
/* An address in shared or local memory has 32 bits, and is generic once its window is added. Each shared variable, and
   each frame of a thread, lies in the middle of a slot of its own, so that an overrun meets no other. */
#define SHARED_WINDOW (0x11ull << 56)
#define LOCAL_WINDOW (0x22ull << 56)
enum { SLOT = 1 << 20, SLOT_START = SLOT / 4 };
/* The slots of the memory that a launch asks for, and of what CUDA's own headers keep there. */
enum { DYNAMIC_SLOT = 1, RESERVED_SLOT, FIRST_STATIC_SLOT };

/* How memory is accessed. A sum, say, is a load and then a store with UPDATES. */
enum { PLAIN = 0, VOLATILE = 1, ATOMIC = 2, RELEASES = 4, UPDATES = 8, ONLY_SETTLES = 16, ASYNCHRONOUS = 32 };

struct parameter {
  int32_t offset, size;
};

struct function {
  const char *name;
  int32_t entry, registers;
  /* Of a frame's bytes, the first are those that an address can reach. A kernel's parameters are not among them. */
  int32_t frame_bytes, addressable_bytes;
  int32_t static_shared_bytes, most_threads, parameter_count;
  const struct parameter *parameters;
  struct parameter result;
};

struct variable {
  const char *symbol, *name;
  int64_t size;
  const char *initial;
  int32_t initial_size, is_constant;
  struct buffer *buffer;
};

/* Whether the next instruction can follow a form's, and whether its first operand is where it can jump to. */
enum { GOES_ON = 1, JUMPS = 2 };

struct thread;
struct module {
  site code;
  int64_t code_length;
  const uint8_t (*forms)[2]; /* Each one's length, and how it goes on. */
  const int64_t *places;     /* As ptx/module.py packs them. */
  const struct function *functions;
  struct variable *globals, *shared;
  int32_t function_count, global_count, shared_count, architecture;
  void (*link)(void);
  void (*run)(struct thread *);
};

struct frame {
  const struct function *function;
  int64_t at; /* In the thread's stack: its registers, and then its bytes. */
  site returns_to;
  int32_t result_at;
};

struct thread {
  site next; /* If it waits, the instruction at which it does, which runs again once it is released. */
  uint64_t *registers;
  uint8_t *locals;
  uint32_t tid[3], number, lane, carry, depth;
  enum { READY, AT_BARRIER, AT_WARP, EXITED } state;
  int is_released;
  /* What it waits for, and what it hands to the others there. */
  uint32_t mask, meeting, barrier, barrier_count, given_count;
  uint64_t given[MOST_GIVEN];
  /* Once released: the lanes that it met, what each gave, and how many threads of a barrier met and gave true. */
  uint32_t met, voters, votes;
  uint64_t (*received)[MOST_GIVEN];
  /* The rest is the runtime's own. */
  uint32_t who, polls;
  uint32_t ordered_anywhere, ordered_in_block, ordered_in_warp;
  struct warp *warp;
  site last_store;
  struct copy *copies;
  int32_t copy_count, copy_room, copy_groups;
  uint8_t *stack;
  int64_t stack_room;
  struct frame frames[MOST_FRAMES];
};

extern struct launch {
  uint32_t grid[3], block[3], block_index[3], dynamic_bytes, is_strict;
  const uint8_t *parameters;
  int64_t fuel; /* Each jump that is taken uses one. */
} gpu;

void **gpu_register(struct module *module);
/* Takes the pages that stand in for a variable which no file defines. */
enum { MISSING_BYTES = 1 << 16 };
void gpu_lacks_variable(void *pages, const char *name);
uint64_t gpu_address_of(const struct variable *variable);

void gpu_load(struct thread *, site, enum space, uint64_t address, int size, int how, void *to);
void gpu_store(struct thread *, site, enum space, uint64_t address, int size, int how, const void *from);
void gpu_check_alignment(struct thread *, site, enum space, uint64_t address, int size);
void gpu_fence(void);
void gpu_start_copy(struct thread *, site, uint64_t to, uint64_t from, int size, int read_size);
void gpu_await_copies(struct thread *, int groups_left);

/* After each of the first two, the module returns to the scheduler. A `meeting` is the same for one kind of
 * instruction. */
enum { ANY_LANES_HERE = 1, ORDERS_MEMORY = 2, AT_ONE_PLACE = 4, FIRST_MEETING = 8 };
void gpu_wait_for_warp(struct thread *, site, uint32_t mask, uint32_t meeting);
void gpu_wait_for_block(struct thread *, site, uint32_t barrier, uint32_t count, uint32_t meeting);
void gpu_arrive(struct thread *, uint32_t barrier, uint32_t count);
/* Returns what a shuffle gets from a lane that takes no part. */
uint32_t gpu_absent_lane(struct thread *, site, int lane);
/* Returns what a register holds that is read before it is written. */
uint64_t gpu_unset_register(struct thread *, site);

/* These return where the thread goes on, which is 0 once it has ended. */
site gpu_call(struct thread *, site, site next, uint64_t function, int32_t result_at, const int32_t *arguments_at);
site gpu_return(struct thread *);
int gpu_print(struct thread *, site, uint64_t format, uint64_t arguments);
uint64_t gpu_allocate(uint64_t size);
void gpu_free(uint64_t address);

__attribute__((noreturn)) void gpu_fail_assertion(struct thread *, site, uint64_t text);
__attribute__((noreturn)) void gpu_trap(struct thread *, site, const char *words);
__attribute__((noreturn)) void gpu_run_dry(void);
__attribute__((noreturn)) void gpu_refuse(site, const char *what);
