// What codelets take for granted under popc, Graphcore's compiler. It is read before the user's file.
#pragma once
// A file that is also its own host program keeps its vertices behind this.
#ifndef __POPC__
#define __POPC__ 1
#endif

// The SDK's headers bring these in, so codelets seldom include them.
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifndef __clang__
#define __builtin_assume(condition) ((void)0)
#endif
