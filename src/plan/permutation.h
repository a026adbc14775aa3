/* A keyed permutation of 0 .. size - 1 with no table: a Feistel network with cycle walking. */
#pragma once

#include "base/arithmetic.h"

#include <stdbool.h>

#define SHD_ROUNDS 16

typedef struct shd_permutation {
  int64_t size;
  int high_bits, low_bits;
  int rounds; /* even, and at most SHD_ROUNDS. Only tests lower it */
  bool avx2;
  uint32_t keys[SHD_ROUNDS];
} shd_permutation;

/* `simd` allows vector code, which gives the same values. */
shd_permutation shd_permutation_make(int64_t size, uint64_t key, bool simd);

/* Replaces each value, from 0 to size - 1, by its image. Long runs are much cheaper per value. */
void shd_permute(const shd_permutation *permutation, int64_t *values, int64_t count);
