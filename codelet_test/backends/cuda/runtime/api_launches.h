/* The part of CUDA's runtime library that registers kernels and variables, and launches kernels. */

/* With so few multiprocessors, a persistent kernel's blocks loop at sizes that can be afforded. */
enum { MULTIPROCESSORS = 4, THREADS_PER_MULTIPROCESSOR = 2048, MOST_PUSHED = 8 };

static struct kernel *kernels;
static struct symbol {
  const void *host;
  struct buffer *buffer;
} * symbols;
static int64_t kernel_count, symbol_count;
static int architecture = 80;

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

static struct kernel *kernel_of(const void *stub) {
  for (struct kernel *each = kernels; each < kernels + kernel_count; each++)
    if (each->stub == stub) return each;
  return 0;
}

static struct configuration {
  dim3 grid, block;
  size_t bytes;
  cudaStream_t stream;
} pushed[MOST_PUSHED];
static unsigned pushed_count;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t bytes, cudaStream_t stream) {
  pushed[pushed_count++ % MOST_PUSHED] = (struct configuration){grid, block, bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *bytes, cudaStream_t *stream) {
  struct configuration last = pushed[--pushed_count % MOST_PUSHED];
  *grid = last.grid;
  *block = last.block;
  *bytes = last.bytes;
  *stream = last.stream;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments, size_t bytes,
                             cudaStream_t stream) {
  const uint32_t blocks[] = {grid.x, grid.y, grid.z}, threads[] = {block.x, block.y, block.z};
  const struct kernel *kernel = kernel_of(stub);
  if (!kernel) return fail(cudaErrorInvalidDeviceFunction, "launched a function that is no kernel");
  if (!grid.x || !grid.y || !grid.z || !block.x || !block.y || !block.z) return cudaSuccess;
  const char *flaw = flaw_of_launch(kernel, blocks, threads, bytes);
  if (flaw && preceded_length) skip_test("CUDA would refuse a launch of that size");
  if (flaw)
    return fail(strstr(flaw, "shared") ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration, "was launched with %s",
                flaw);
  run_grid(kernel, blocks, threads, bytes, arguments);
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *stub) {
  *kernel = stub;
  return cudaSuccess;
}
cudaError_t __cudaLaunchKernel(const void *, dim3, dim3, void **, size_t, cudaStream_t)
    __attribute__((alias("cudaLaunchKernel")));

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *launch, const void *stub, void **arguments) {
  for (unsigned i = 0; i < launch->numAttrs; i++)
    if (launch->attrs[i].id == cudaLaunchAttributeCooperative ||
        launch->attrs[i].id == cudaLaunchAttributeClusterDimension)
      gpu_refuse(0, "a cooperative launch, or one of clusters");
  return cudaLaunchKernel(stub, launch->gridDim, launch->blockDim, arguments, launch->dynamicSmemBytes, launch->stream);
}

cudaError_t cudaFuncSetAttribute(const void *stub, enum cudaFuncAttribute attribute, int value) {
  struct kernel *kernel = kernel_of(stub);
  if (!kernel) return fail(cudaErrorInvalidDeviceFunction, "");
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value < 0 || value + kernel->function->static_shared_bytes > MOST_SHARED_BYTES)
    return fail(cudaErrorInvalidValue, "");
  kernel->most_dynamic_bytes = value;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *stub) {
  const struct kernel *kernel = kernel_of(stub);
  if (!kernel) return fail(cudaErrorInvalidDeviceFunction, "");
  *attributes = (struct cudaFuncAttributes){.sharedSizeBytes = kernel->function->static_shared_bytes,
                                            .localSizeBytes = kernel->function->addressable_bytes,
                                            .numRegs = 32,
                                            .maxThreadsPerBlock = kernel->function->most_threads,
                                            .maxDynamicSharedSizeBytes = kernel->most_dynamic_bytes,
                                            .ptxVersion = kernel->module->architecture,
                                            .binaryVersion = kernel->module->architecture};
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub, int threads,
                                                                   size_t bytes, unsigned flags) {
  const struct kernel *kernel = kernel_of(stub);
  if (!kernel || threads <= 0) return fail(cudaErrorInvalidValue, "");
  int by_threads = THREADS_PER_MULTIPROCESSOR / threads,
      by_memory = MOST_SHARED_BYTES / (bytes + kernel->function->static_shared_bytes + 1);
  *blocks = threads > kernel->function->most_threads ? 0
            : by_memory < by_threads                 ? by_memory
            : by_threads < 32                        ? by_threads
                                                     : 32;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub, int threads, size_t bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, stub, threads, bytes, 0);
}
