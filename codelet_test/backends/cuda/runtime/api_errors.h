/* The stand-in for CUDA's runtime library starts here, with its errors. */
#include <cuda_runtime_api.h>

/* The last error. If the call never asks for it, it is the test's fault, in these words. */
static cudaError_t last_error;
static char unasked_error[160];

__attribute__((format(printf, 2, 3))) static cudaError_t fail(cudaError_t error, const char *format, ...) {
  va_list values;
  va_start(values, format);
  if (*format) vsnprintf(unasked_error, sizeof unasked_error, format, values);
  return last_error = error;
}

cudaError_t cudaPeekAtLastError(void) {
  *unasked_error = 0;
  return last_error;
}

cudaError_t cudaGetLastError(void) {
  cudaError_t error = cudaPeekAtLastError();
  last_error = cudaSuccess;
  return error;
}

#define ERRORS(X)                                                    \
  X(cudaSuccess, "no error")                                         \
  X(cudaErrorInvalidValue, "invalid argument")                       \
  X(cudaErrorMemoryAllocation, "out of memory")                      \
  X(cudaErrorInvalidConfiguration, "invalid configuration argument") \
  X(cudaErrorInvalidSymbol, "invalid device symbol")                 \
  X(cudaErrorInvalidDeviceFunction, "invalid device function")       \
  X(cudaErrorInvalidDevice, "invalid device ordinal")
#define NAME_OF_ERROR(error, words) code == error ? #error:
#define WORDS_FOR_ERROR(error, words) code == error ? words:
const char *cudaGetErrorName(cudaError_t code) { return ERRORS(NAME_OF_ERROR) "unrecognized error code"; }
const char *cudaGetErrorString(cudaError_t code) { return ERRORS(WORDS_FOR_ERROR) "unrecognized error code"; }
