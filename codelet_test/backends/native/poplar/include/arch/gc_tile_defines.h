// The constants of a Mk2 tile that C++ codelets use.
#pragma once
#include "../poplar/TileConstants.hpp"

#define CSR_W_WSR__INDEX 1
#define CSR_W_WSR__CTXTID_M1__SHIFT 0
#define CSR_W_WSR__CTXTID_M1__MASK 0x7
#define CSR_W_REPEAT_COUNT__VALUE__MASK 0xFFFF
#define TMEM_REGION0_BASE_ADDR 0x4C000
#define TMEM_ELEMSIZE 0x4000
#define TMEM_REGION1_BASE_ADDR 0x80000
#define TMEM_BASE_ADDR TMEM_REGION0_BASE_ADDR
#define TMEM_SIZE 0x9C000
#define CSR_W_FP_CLR__INDEX 0x101
#define CSR_W_FP_CLR__ZAACC__SHIFT 3
#define CSR_W_FP_CLR__ZAACC__MASK 1
#define CSR_W_FP_CTL__INDEX 0x102
#define CSR_W_TAS__INDEX 0x108
