/* Random numbers as pure functions of a key and a counter. Their values must never change. */
#pragma once

#include "base/arithmetic.h"
#include "base/hash.h"

/* What a key is for. One seed gives unrelated keys for different purposes and epochs. */
typedef enum shd_purpose {
  SHD_FOR_SHUFFLE = 1,
  SHD_FOR_SPLIT = 2,
  SHD_FOR_DRAW = 3,
  SHD_FOR_MIX = 4,
  SHD_FOR_COLUMNS = 5,
  SHD_FOR_LANE = 6,
  SHD_FOR_BLOCKS = 7,
  SHD_FOR_BLOCK_EDGES = 8,
  SHD_FOR_WINDOW = 9,
  SHD_FOR_ROTATION = 10,
  SHD_FOR_STRATUM = 11,
  SHD_FOR_CROP = 12,
  SHD_FOR_GROUPS = 13
} shd_purpose;

static inline uint64_t shd_key(uint64_t seed, shd_purpose purpose, int64_t epoch) {
  return shd_hash(shd_hash(shd_hash(0, seed), purpose), (uint64_t)epoch);
}

/* Uniform from 0 to bound - 1, but for a bias of at most bound / 2^64. */
static inline int64_t shd_random_below(uint64_t key, int64_t counter, int64_t bound) {
  return (int64_t)((shd_uint128)shd_hash(key, (uint64_t)counter) * (uint64_t)bound >> 64);
}
