// Vectors for the examples, as gcc and clang offer them on any processor.
//
// The comment line right above each example has the faults that it gives, or "correct", and the flags that run it:
//   codelet-test --codelet FILE FLAGS --quiet
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef float f32x4 __attribute__((vector_size(16)));
typedef double f64x2 __attribute__((vector_size(16)));
typedef uint8_t u8x16 __attribute__((vector_size(16)));
typedef int8_t i8x16 __attribute__((vector_size(16)));
typedef uint16_t u16x8 __attribute__((vector_size(16)));
typedef int32_t i32x4 __attribute__((vector_size(16)));
typedef uint32_t u32x4 __attribute__((vector_size(16)));
typedef uint64_t u64x2 __attribute__((vector_size(16)));

// These need no alignment.
#define LOAD(type, from) ({ type loaded; memcpy(&loaded, from, sizeof loaded); loaded; })
#define STORE(to, vector) ({ __typeof__(vector) stored = (vector); memcpy(to, &stored, sizeof stored); })

static inline f32x4 load4(const float *from) { return LOAD(f32x4, from); }
static inline f32x4 blend4(i32x4 mask, f32x4 yes, f32x4 no) { return (f32x4)(((i32x4)yes & mask) | ((i32x4)no & ~mask)); }
static inline uint32_t bits_of(float value) { return LOAD(uint32_t, &value); }
static inline float float_of(uint32_t bits) { return LOAD(float, &bits); }
