// The constants of a Mk2 tile that C++ codelets use.
#pragma once
#include "../poplar/TileConstants.hpp"

#define CSR_W_WSR__INDEX 1
#define CSR_W_WSR__CTXTID_M1__SHIFT 0
#define CSR_W_WSR__CTXTID_M1__MASK 0x7
#define CSR_W_REPEAT_COUNT__VALUE__MASK 0xFFFF
#define TMEM_REGION0_BASE_ADDR 0x4C000
#define TMEM_ELEMSIZE 0x4000
