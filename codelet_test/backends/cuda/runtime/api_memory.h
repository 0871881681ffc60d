/* The part of CUDA's runtime library that allocates, copies and sets memory. */

enum { PITCH = 512 };
#define DEVICE_BYTES (40ull << 30)

static int is_setting_up;

static cudaError_t allocate(void **pointer, size_t size, const char *name, enum cudaMemoryType type) {
  struct buffer *buffer =
      size && size <= DEVICE_BYTES ? allocate_buffer(size, name, is_setting_up ? SET_UP : ALLOCATION) : 0;
  if (buffer && type == cudaMemoryTypeDevice && !hide_from_host(buffer)) {
    buffer->is_freed = 1;
    buffer = 0;
  }
  if (buffer) {
    /* What the host can write with no call to us counts as having values. */
    buffer->starts_undefined = type == cudaMemoryTypeDevice;
    buffer->host_type = type == cudaMemoryTypeDevice ? 0 : type;
  }
  *pointer = buffer ? (void *)buffer->start : 0;
  return buffer || !size ? cudaSuccess : fail(cudaErrorMemoryAllocation, "");
}

cudaError_t cudaMalloc(void **pointer, size_t size) {
  return allocate(pointer, size, "a buffer from cudaMalloc", cudaMemoryTypeDevice);
}
cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream) { return cudaMalloc(pointer, size); }
cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags) {
  return allocate(pointer, size, "a buffer from cudaMallocManaged", cudaMemoryTypeManaged);
}
cudaError_t cudaMallocHost(void **pointer, size_t size) {
  return allocate(pointer, size, "a buffer from cudaMallocHost", cudaMemoryTypeHost);
}
cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags) { return cudaMallocHost(pointer, size); }
cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned flags) {
  if (!buffer_near((uint64_t)host)) gpu_refuse(0, "the memory of cudaHostRegister in a kernel");
  *device = host;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *found, const void *pointer) {
  const struct buffer *buffer = buffer_near((uint64_t)pointer);
  *found = (struct cudaPointerAttributes){cudaMemoryTypeUnregistered, .hostPointer = (void *)pointer};
  if (buffer && !buffer->is_freed)
    *found = (struct cudaPointerAttributes){buffer->host_type ?: cudaMemoryTypeDevice, .devicePointer = (void *)pointer,
                                            .hostPointer = buffer->host_type ? (void *)pointer : 0};
  return cudaSuccess;
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
  return cudaMalloc(pointer, (*pitch = (width + PITCH - 1) / PITCH * PITCH) * height);
}

cudaError_t cudaFree(void *pointer) {
  return free_buffer((uint64_t)pointer)
             ? cudaSuccess
             : fail(cudaErrorInvalidValue, "gave cudaFree a pointer that is not from cudaMalloc, or is free");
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
    is_meaningless = 1;
    return (uint8_t *)0;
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

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                         enum cudaMemcpyKind kind) {
  for (size_t row = 0; row < height; row++)
    cudaMemcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width, kind);
  return cudaSuccess;
}

cudaError_t cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
  for (size_t row = 0; row < height; row++) cudaMemset((char *)to + row * pitch, value, width);
  return cudaSuccess;
}

cudaError_t cudaGetSymbolAddress(void **pointer, const void *symbol) {
  const struct buffer *buffer = buffer_of_symbol(symbol);
  return buffer               ? *pointer = buffer->bytes,
                  cudaSuccess : fail(cudaErrorInvalidSymbol, "named a symbol that is not the device's");
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
                               enum cudaMemcpyKind kind) {
  void *start;
  return cudaGetSymbolAddress(&start, symbol) ?: cudaMemcpy((char *)start + offset, from, size, kind);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind) {
  void *start;
  return cudaGetSymbolAddress(&start, symbol) ?: cudaMemcpy(to, (char *)start + offset, size, kind);
}

/* Each of these has a stream as its last argument, and is otherwise the same. The names of the symbols spare us the
 * types. */
#define ALSO_ASYNCHRONOUS(name) extern __typeof__(name) ct_##name __asm__(#name "Async") __attribute__((alias(#name)));
ALSO_ASYNCHRONOUS(cudaMemcpy)
ALSO_ASYNCHRONOUS(cudaMemcpy2D)
ALSO_ASYNCHRONOUS(cudaMemset)
ALSO_ASYNCHRONOUS(cudaMemset2D)
ALSO_ASYNCHRONOUS(cudaMemcpyToSymbol)
ALSO_ASYNCHRONOUS(cudaMemcpyFromSymbol)
