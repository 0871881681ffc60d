/* The rest of CUDA's runtime library. Everything is done at once, so all streams are one and events have passed. */

/* Streams, events and settings that change nothing here. */
cudaError_t ct_succeed(void) { return cudaSuccess; }
cudaError_t ct_make_handle(uintptr_t *handle) {
  static uintptr_t count = 16; /* The first few name the default streams. */
  *handle = count++;
  return cudaSuccess;
}
#define SAME_AS(model, name) extern __typeof__(model) ct_##name __asm__(#name) __attribute__((alias(#model)));
#define SUCCEEDS(name) SAME_AS(ct_succeed, name)
#define MAKES_HANDLE(name) SAME_AS(ct_make_handle, name)
SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaStreamSynchronize)
SUCCEEDS(cudaStreamDestroy)
SUCCEEDS(cudaStreamQuery)
SUCCEEDS(cudaStreamWaitEvent)
SUCCEEDS(cudaEventRecord)
SUCCEEDS(cudaEventRecordWithFlags)
SUCCEEDS(cudaEventSynchronize)
SUCCEEDS(cudaEventQuery)
SUCCEEDS(cudaEventDestroy)
SUCCEEDS(cudaFuncSetCacheConfig)
SUCCEEDS(cudaDeviceSetCacheConfig)
SUCCEEDS(cudaDeviceSetLimit)
SUCCEEDS(cudaSetDeviceFlags)
SUCCEEDS(cudaMemPrefetchAsync)
SUCCEEDS(cudaMemAdvise)
SUCCEEDS(cudaHostRegister)
SUCCEEDS(cudaHostUnregister)
SUCCEEDS(cudaProfilerStart)
SUCCEEDS(cudaProfilerStop)
MAKES_HANDLE(cudaStreamCreate)
MAKES_HANDLE(cudaStreamCreateWithFlags)
MAKES_HANDLE(cudaStreamCreateWithPriority)
MAKES_HANDLE(cudaEventCreate)
MAKES_HANDLE(cudaEventCreateWithFlags)

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  *milliseconds = 1;
  return cudaSuccess;
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = 0;
  return cudaSuccess;
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
  function(data);
  return cudaSuccess;
}

/* The device. */
cudaError_t cudaGetDeviceCount(int *count) {
  *count = 1;
  return cudaSuccess;
}
cudaError_t cudaGetDevice(int *device) {
  *device = 0;
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int device) { return device ? fail(cudaErrorInvalidDevice, "") : cudaSuccess; }
cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  *available = *total = DEVICE_BYTES;
  return cudaSuccess;
}
cudaError_t cudaRuntimeGetVersion(int *version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}
cudaError_t cudaDriverGetVersion(int *version) { return cudaRuntimeGetVersion(version); }

/* Each one's name as an attribute, its field among the properties, and its value. */
#define PROPERTIES(X)                                                                       \
  X(ComputeCapabilityMajor, major, architecture / 10)                                       \
  X(ComputeCapabilityMinor, minor, architecture % 10)                                       \
  X(WarpSize, warpSize, WARP)                                                               \
  X(MaxThreadsPerBlock, maxThreadsPerBlock, MOST_THREADS)                                   \
  X(MultiProcessorCount, multiProcessorCount, MULTIPROCESSORS)                              \
  X(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor, 32)                             \
  X(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor, THREADS_PER_MULTIPROCESSOR)   \
  X(MaxBlockDimX, maxThreadsDim[0], LARGEST_BLOCK[0])                                       \
  X(MaxBlockDimY, maxThreadsDim[1], LARGEST_BLOCK[1])                                       \
  X(MaxBlockDimZ, maxThreadsDim[2], LARGEST_BLOCK[2])                                       \
  X(MaxGridDimX, maxGridSize[0], LARGEST_GRID[0])                                           \
  X(MaxGridDimY, maxGridSize[1], LARGEST_GRID[1])                                           \
  X(MaxGridDimZ, maxGridSize[2], LARGEST_GRID[2])                                           \
  X(MaxSharedMemoryPerBlock, sharedMemPerBlock, DEFAULT_SHARED_BYTES)                       \
  X(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin, MOST_SHARED_BYTES)                \
  X(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor, MOST_SHARED_BYTES + 1024) \
  X(ReservedSharedMemoryPerBlock, reservedSharedMemPerBlock, 1024)                          \
  X(TotalConstantMemory, totalConstMem, 65536)                                              \
  X(MaxRegistersPerBlock, regsPerBlock, 65536)                                              \
  X(MaxRegistersPerMultiprocessor, regsPerMultiprocessor, 65536)                            \
  X(L2CacheSize, l2CacheSize, 40 << 20)                                                     \
  X(UnifiedAddressing, unifiedAddressing, 1)                                                \
  X(ManagedMemory, managedMemory, 1)                                                        \
  X(CooperativeLaunch, cooperativeLaunch, 0)                                                \
  X(Integrated, integrated, 0)

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
  *properties = (struct cudaDeviceProp){.name = "codelet-test's stand-in", .totalGlobalMem = DEVICE_BYTES};
#define SET_PROPERTY(attribute, field, value) properties->field = value;
  PROPERTIES(SET_PROPERTY)
  return cudaSetDevice(device);
}

cudaError_t cudaDeviceGetAttribute(int *result, enum cudaDeviceAttr asked, int device) {
  char words[64];
#define GIVE_ATTRIBUTE(attribute, field, value) \
  if (asked == cudaDevAttr##attribute) return *result = value, cudaSetDevice(device);
  PROPERTIES(GIVE_ATTRIBUTE)
  sprintf(words, "cudaDeviceGetAttribute for attribute %d", asked);
  gpu_refuse(0, words);
}
