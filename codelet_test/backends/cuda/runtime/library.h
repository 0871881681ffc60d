/* The stand-in for CUDA's runtime library. Everything is done at once, so all streams are one and events have passed. */
#include <cuda_runtime_api.h>

/* With so few multiprocessors, a persistent kernel's blocks loop at sizes that can be afforded. */
enum { MULTIPROCESSORS = 4, THREADS_PER_MULTIPROCESSOR = 2048, MOST_PUSHED = 8, PITCH = 512 };
#define DEVICE_BYTES (40ull << 30)

static struct kernel *kernels;
static struct symbol { const void *host; struct buffer *buffer; } *symbols;
static int64_t kernel_count, symbol_count;
static int architecture = 80, is_setting_up;

/* The last error. If the call never asks for it, it is the test's fault, in these words. */
static cudaError_t last_error;
static char unasked_error[160];

__attribute__((format(printf, 2, 3))) static cudaError_t fail(cudaError_t error, const char *format, ...) {
  va_list values;
  va_start(values, format);
  if (*format) vsnprintf(unasked_error, sizeof unasked_error, format, values);
  return last_error = error;
}

cudaError_t cudaPeekAtLastError(void) { return *unasked_error = 0, last_error; }

cudaError_t cudaGetLastError(void) {
  cudaError_t error = cudaPeekAtLastError();
  return last_error = cudaSuccess, error;
}

#define ERRORS(X)                                                                                         \
  X(cudaSuccess, "no error") X(cudaErrorInvalidValue, "invalid argument") X(cudaErrorMemoryAllocation, "out of memory") \
  X(cudaErrorInvalidConfiguration, "invalid configuration argument") X(cudaErrorInvalidSymbol, "invalid device symbol") \
  X(cudaErrorInvalidDeviceFunction, "invalid device function") X(cudaErrorInvalidDevice, "invalid device ordinal")
#define NAME_OF_ERROR(error, words) code == error ? #error:
#define WORDS_FOR_ERROR(error, words) code == error ? words:
const char *cudaGetErrorName(cudaError_t code) { return ERRORS(NAME_OF_ERROR) "unrecognized error code"; }
const char *cudaGetErrorString(cudaError_t code) { return ERRORS(WORDS_FOR_ERROR) "unrecognized error code"; }

/* What nvcc's object calls before main(). Each module defines its own __cudaRegisterFatBinary, under another name. */
void __cudaRegisterFatBinaryEnd(void **handle) { architecture = ((struct module *)handle)->architecture; }
void __cudaUnregisterFatBinary(void **handle) {}
char __cudaInitModule(void **handle) { return 1; }

void __cudaRegisterFunction(struct module *home, const void *stub, char *unused, const char *name) {
  for (const struct function *each = home->functions; each < home->functions + home->function_count; each++) {
    if (strcmp(each->name, name)) continue;
    kernels = checked(realloc(kernels, (kernel_count + 1) * sizeof *kernels));
    kernels[kernel_count++] = (struct kernel){stub, home, each, DEFAULT_SHARED_BYTES - each->static_shared_bytes};
  }
}

void __cudaRegisterVar(struct module *home, const void *host, char *unused, const char *name) {
  for (const struct variable *each = home->globals; each < home->globals + home->global_count; each++) {
    if (strcmp(each->symbol, name)) continue;
    symbols = checked(realloc(symbols, (symbol_count + 1) * sizeof *symbols));
    symbols[symbol_count++] = (struct symbol){host, each->buffer};
  }
}

static struct buffer *buffer_of_symbol(const void *host) {
  for (int64_t i = 0; i < symbol_count; i++)
    if (symbols[i].host == host) return symbols[i].buffer;
  return 0;
}

void __cudaRegisterManagedVar(struct module *home, void **pointer, char *unused, const char *name) {
  __cudaRegisterVar(home, pointer, unused, name);
  if (buffer_of_symbol(pointer)) *pointer = buffer_of_symbol(pointer)->bytes;
}

/* Launches. */
static struct kernel *kernel_of(const void *stub) {
  for (struct kernel *each = kernels; each < kernels + kernel_count; each++)
    if (each->stub == stub) return each;
  return 0;
}

static struct configuration { dim3 grid, block; size_t bytes; cudaStream_t stream; } pushed[MOST_PUSHED];
static unsigned pushed_count;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t bytes, cudaStream_t stream) {
  pushed[pushed_count++ % MOST_PUSHED] = (struct configuration){grid, block, bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *bytes, cudaStream_t *stream) {
  struct configuration last = pushed[--pushed_count % MOST_PUSHED];
  *grid = last.grid, *block = last.block, *bytes = last.bytes, *stream = last.stream;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments, size_t bytes, cudaStream_t stream) {
  const uint32_t blocks[] = {grid.x, grid.y, grid.z}, threads[] = {block.x, block.y, block.z};
  const struct kernel *kernel = kernel_of(stub);
  if (!kernel) return fail(cudaErrorInvalidDeviceFunction, "launched a function that is no kernel");
  if (!grid.x || !grid.y || !grid.z || !block.x || !block.y || !block.z) return cudaSuccess;
  const char *flaw = flaw_of_launch(kernel, blocks, threads, bytes);
  if (flaw && preceded_length) skip_test("CUDA would refuse a launch of that size");
  if (flaw) return fail(strstr(flaw, "shared") ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration, "was launched with %s", flaw);
  return run_grid(kernel, blocks, threads, bytes, arguments), cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *stub) { return *kernel = stub, cudaSuccess; }
cudaError_t __cudaLaunchKernel(const void *, dim3, dim3, void **, size_t, cudaStream_t) __attribute__((alias("cudaLaunchKernel")));

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *launch, const void *stub, void **arguments) {
  for (unsigned i = 0; i < launch->numAttrs; i++)
    if (launch->attrs[i].id == cudaLaunchAttributeCooperative || launch->attrs[i].id == cudaLaunchAttributeClusterDimension)
      gpu_refuse(0, "a cooperative launch, or one of clusters");
  return cudaLaunchKernel(stub, launch->gridDim, launch->blockDim, arguments, launch->dynamicSmemBytes, launch->stream);
}

cudaError_t cudaFuncSetAttribute(const void *stub, enum cudaFuncAttribute attribute, int value) {
  struct kernel *kernel = kernel_of(stub);
  if (!kernel) return fail(cudaErrorInvalidDeviceFunction, "");
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value < 0 || value + kernel->function->static_shared_bytes > MOST_SHARED_BYTES) return fail(cudaErrorInvalidValue, "");
  return kernel->most_dynamic_bytes = value, cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *stub) {
  const struct kernel *kernel = kernel_of(stub);
  if (!kernel) return fail(cudaErrorInvalidDeviceFunction, "");
  *attributes = (struct cudaFuncAttributes){
      .sharedSizeBytes = kernel->function->static_shared_bytes, .localSizeBytes = kernel->function->addressable_bytes, .numRegs = 32,
      .maxThreadsPerBlock = kernel->function->most_threads, .maxDynamicSharedSizeBytes = kernel->most_dynamic_bytes,
      .ptxVersion = kernel->module->architecture, .binaryVersion = kernel->module->architecture};
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub, int threads, size_t bytes, unsigned flags) {
  const struct kernel *kernel = kernel_of(stub);
  if (!kernel || threads <= 0) return fail(cudaErrorInvalidValue, "");
  int by_threads = THREADS_PER_MULTIPROCESSOR / threads, by_memory = MOST_SHARED_BYTES / (bytes + kernel->function->static_shared_bytes + 1);
  *blocks = threads > kernel->function->most_threads ? 0 : by_memory < by_threads ? by_memory : by_threads < 32 ? by_threads : 32;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub, int threads, size_t bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, stub, threads, bytes, 0);
}

/* Memory. What the host can write with no call to us counts as having values. */
static cudaError_t allocate(void **pointer, size_t size, const char *name, int starts_undefined) {
  struct buffer *buffer = size && size <= DEVICE_BYTES ? allocate_buffer(size, name, is_setting_up ? SET_UP : ALLOCATION) : 0;
  *pointer = buffer ? buffer->starts_undefined = starts_undefined, buffer->bytes : 0;
  return buffer || !size ? cudaSuccess : fail(cudaErrorMemoryAllocation, "");
}

cudaError_t cudaMalloc(void **pointer, size_t size) { return allocate(pointer, size, "a buffer from cudaMalloc", 1); }
cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream) { return cudaMalloc(pointer, size); }
cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags) { return allocate(pointer, size, "a buffer from cudaMallocManaged", 0); }
cudaError_t cudaMallocHost(void **pointer, size_t size) { return allocate(pointer, size, "a buffer from cudaMallocHost", 0); }
cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags) { return cudaMallocHost(pointer, size); }
cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned flags) { return *device = host, cudaSuccess; }

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
  return cudaMalloc(pointer, (*pitch = (width + PITCH - 1) / PITCH * PITCH) * height);
}

cudaError_t cudaFree(void *pointer) {
  return free_buffer((uint64_t)pointer) ? cudaSuccess : fail(cudaErrorInvalidValue, "gave cudaFree a pointer that is not from cudaMalloc, or is free");
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) { return cudaFree(pointer); }
cudaError_t cudaFreeHost(void *pointer) { return cudaFree(pointer); }

/* Returns where the host may read, or write `value` to, so many bytes; or 0 if that would stray. */
static uint8_t *for_the_host(const void *pointer, int64_t size, const uint8_t *value) {
  struct buffer *buffer = buffer_near((uint64_t)pointer);
  if (!buffer) return (uint8_t *)pointer;
  int64_t offset = (uint64_t)pointer - buffer->start;
  if (buffer->is_huge && size >> 28) skip_test("the host copies or sets all of a huge buffer");
  if (offset < 0 || size < 0 || offset + size > buffer->size || buffer->is_freed) {
    report_stray(0, 0, buffer, (uint64_t)pointer, offset, size, value && buffer->arena ? 0 : value);
    if (value && buffer->reported[OVERREAD]) buffer->reported[OVERREAD]->kind = OVERWRITE;
    return is_meaningless = 1, (uint8_t *)0;
  }
  if (header->measures_reach && buffer->gaps) note_gap_access(buffer->arena, offset, offset + size, value != 0, 0);
  if (value) note_host_write(buffer, offset, size);
  return value && buffer->is_read_only && buffer->arena ? (uint8_t *)pointer : buffer->bytes + offset;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
  uint8_t *source = size ? for_the_host(from, size, 0) : 0, *target = source ? for_the_host(to, size, source) : 0;
  if (target) __real_memmove(target, source, size);
  return size && !(from && to) ? fail(cudaErrorInvalidValue, "gave cudaMemcpy a null pointer") : cudaSuccess;
}

cudaError_t cudaMemset(void *to, int value, size_t size) {
  uint8_t byte = value, *target = size ? for_the_host(to, size, &byte) : 0;
  if (target) __real_memset(target, value, size);
  return size && !to ? fail(cudaErrorInvalidValue, "gave cudaMemset a null pointer") : cudaSuccess;
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, enum cudaMemcpyKind kind) {
  for (size_t row = 0; row < height; row++) cudaMemcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width, kind);
  return cudaSuccess;
}

cudaError_t cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
  for (size_t row = 0; row < height; row++) cudaMemset((char *)to + row * pitch, value, width);
  return cudaSuccess;
}

cudaError_t cudaGetSymbolAddress(void **pointer, const void *symbol) {
  const struct buffer *buffer = buffer_of_symbol(symbol);
  return buffer ? *pointer = buffer->bytes, cudaSuccess : fail(cudaErrorInvalidSymbol, "named a symbol that is not the device's");
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind) {
  void *start;
  return cudaGetSymbolAddress(&start, symbol) ?: cudaMemcpy((char *)start + offset, from, size, kind);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind) {
  void *start;
  return cudaGetSymbolAddress(&start, symbol) ?: cudaMemcpy(to, (char *)start + offset, size, kind);
}

/* Each of these has a stream as its last argument, and is otherwise the same. The names of the symbols spare us the types. */
#define ALSO_ASYNCHRONOUS(name) extern __typeof__(name) ct_##name __asm__(#name "Async") __attribute__((alias(#name)));
ALSO_ASYNCHRONOUS(cudaMemcpy) ALSO_ASYNCHRONOUS(cudaMemcpy2D) ALSO_ASYNCHRONOUS(cudaMemset) ALSO_ASYNCHRONOUS(cudaMemset2D)
ALSO_ASYNCHRONOUS(cudaMemcpyToSymbol) ALSO_ASYNCHRONOUS(cudaMemcpyFromSymbol)

/* Streams, events and settings that change nothing here. */
cudaError_t ct_succeed(void) { return cudaSuccess; }
cudaError_t ct_make_handle(uintptr_t *handle) {
  static uintptr_t count = 16; /* The first few name the default streams. */
  return *handle = count++, cudaSuccess;
}
#define SAME_AS(model, name) extern __typeof__(model) ct_##name __asm__(#name) __attribute__((alias(#model)));
#define SUCCEEDS(name) SAME_AS(ct_succeed, name)
#define MAKES_HANDLE(name) SAME_AS(ct_make_handle, name)
SUCCEEDS(cudaDeviceSynchronize) SUCCEEDS(cudaStreamSynchronize) SUCCEEDS(cudaStreamDestroy) SUCCEEDS(cudaStreamQuery)
SUCCEEDS(cudaStreamWaitEvent) SUCCEEDS(cudaEventRecord) SUCCEEDS(cudaEventRecordWithFlags) SUCCEEDS(cudaEventSynchronize)
SUCCEEDS(cudaEventQuery) SUCCEEDS(cudaEventDestroy) SUCCEEDS(cudaFuncSetCacheConfig) SUCCEEDS(cudaDeviceSetCacheConfig)
SUCCEEDS(cudaDeviceSetLimit) SUCCEEDS(cudaSetDeviceFlags) SUCCEEDS(cudaMemPrefetchAsync) SUCCEEDS(cudaMemAdvise)
SUCCEEDS(cudaProfilerStart) SUCCEEDS(cudaProfilerStop)
MAKES_HANDLE(cudaStreamCreate) MAKES_HANDLE(cudaStreamCreateWithFlags) MAKES_HANDLE(cudaStreamCreateWithPriority)
MAKES_HANDLE(cudaEventCreate) MAKES_HANDLE(cudaEventCreateWithFlags)

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t stop) { return *milliseconds = 1, cudaSuccess; }
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) { return *status = cudaStreamCaptureStatusNone, cudaSuccess; }

/* The device. */
cudaError_t cudaGetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int *device) { return *device = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return device ? fail(cudaErrorInvalidDevice, "") : cudaSuccess; }
cudaError_t cudaMemGetInfo(size_t *available, size_t *total) { return *available = *total = DEVICE_BYTES, cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int *version) { return cudaRuntimeGetVersion(version); }

/* Each one's name as an attribute, its field among the properties, and its value. */
#define PROPERTIES(X)                                                                                                        \
  X(ComputeCapabilityMajor, major, architecture / 10) X(ComputeCapabilityMinor, minor, architecture % 10)                      \
  X(WarpSize, warpSize, WARP) X(MaxThreadsPerBlock, maxThreadsPerBlock, MOST_THREADS)                                          \
  X(MultiProcessorCount, multiProcessorCount, MULTIPROCESSORS) X(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor, 32)   \
  X(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor, THREADS_PER_MULTIPROCESSOR)                                      \
  X(MaxBlockDimX, maxThreadsDim[0], LARGEST_BLOCK[0]) X(MaxBlockDimY, maxThreadsDim[1], LARGEST_BLOCK[1])                      \
  X(MaxBlockDimZ, maxThreadsDim[2], LARGEST_BLOCK[2]) X(MaxGridDimX, maxGridSize[0], LARGEST_GRID[0])                          \
  X(MaxGridDimY, maxGridSize[1], LARGEST_GRID[1]) X(MaxGridDimZ, maxGridSize[2], LARGEST_GRID[2])                              \
  X(MaxSharedMemoryPerBlock, sharedMemPerBlock, DEFAULT_SHARED_BYTES)                                                          \
  X(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin, MOST_SHARED_BYTES)                                                   \
  X(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor, MOST_SHARED_BYTES + 1024)                                    \
  X(ReservedSharedMemoryPerBlock, reservedSharedMemPerBlock, 1024) X(TotalConstantMemory, totalConstMem, 65536)                \
  X(MaxRegistersPerBlock, regsPerBlock, 65536) X(MaxRegistersPerMultiprocessor, regsPerMultiprocessor, 65536)                  \
  X(L2CacheSize, l2CacheSize, 40 << 20) X(UnifiedAddressing, unifiedAddressing, 1) X(ManagedMemory, managedMemory, 1)          \
  X(CooperativeLaunch, cooperativeLaunch, 0) X(Integrated, integrated, 0)

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
  *properties = (struct cudaDeviceProp){.name = "codelet-test's stand-in", .totalGlobalMem = DEVICE_BYTES};
#define SET_PROPERTY(attribute, field, value) properties->field = value;
  PROPERTIES(SET_PROPERTY)
  return cudaSetDevice(device);
}

cudaError_t cudaDeviceGetAttribute(int *result, enum cudaDeviceAttr asked, int device) {
  char words[64];
#define GIVE_ATTRIBUTE(attribute, field, value) if (asked == cudaDevAttr##attribute) return *result = value, cudaSetDevice(device);
  PROPERTIES(GIVE_ATTRIBUTE)
  sprintf(words, "cudaDeviceGetAttribute for attribute %d", asked);
  gpu_refuse(0, words);
}
