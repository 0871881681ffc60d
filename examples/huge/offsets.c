/* Kernels that are right up to 2^31 or 2^32 elements, each beside one that is right at any size.

   codelet-test --codelet examples/huge/offsets.c --call 'copy_rows_int(a, out, n / 4096, 4096)' --size-multiple 4096 \
       --expr a --data-type uchar --thorough */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The counts fit an int, but their product does not. */
void copy_rows_int(const uint8_t *from, uint8_t *to, int rows, int columns) {
  for (int row = 0; row < rows; row++) memcpy(to + row * columns, from + row * columns, columns);
}

/* This one wraps to the start of the operands, and so touches nothing outside them. */
void copy_rows_unsigned(const uint8_t *from, uint8_t *to, unsigned rows, unsigned columns) {
  for (unsigned row = 0; row < rows; row++) memcpy(to + (size_t)row * columns, from + row * columns, columns);
}

void copy_rows(const uint8_t *from, uint8_t *to, int rows, int columns) {
  for (size_t row = 0; row < (size_t)rows; row++) memcpy(to + row * columns, from + row * columns, columns);
}

/* The counter never reaches an n of 2^32 or more. */
void copy_blocks_narrow(const uint8_t *from, uint8_t *to, size_t n) {
  for (uint32_t i = 0; i < n; i += 4096) memcpy(to + i, from + i, n - i < 4096 ? n - i : 4096);
}

void copy_blocks(const uint8_t *from, uint8_t *to, size_t n) {
  for (size_t i = 0; i < n; i += 4096) memcpy(to + i, from + i, n - i < 4096 ? n - i : 4096);
}
