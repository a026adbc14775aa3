#include "plan/permutation.h"

#include "base/simd.h"
#include "plan/random.h"

/* Halves of fewer than three bits mix too slowly. Wider ones would make tiny sizes walk long. */
enum { FEWEST_BITS = 6 };

/* LANES values go through the rounds together: enough to hide a multiplication's latency. */
enum { LANES = 32, CHUNK = 8 * LANES };

shd_permutation shd_permutation_make(int64_t size, uint64_t key, bool simd) {
  int bits = FEWEST_BITS;
  while (size > 1 && (size - 1) >> bits) bits++;
  shd_permutation permutation = {.size = size,
                                 .high_bits = bits / 2,
                                 .low_bits = bits - bits / 2,
                                 .rounds = SHD_ROUNDS,
                                 .avx2 = simd && shd_has_avx2()};
  key = shd_hash(key, (uint64_t)size);
  for (unsigned round = 0; round < SHD_ROUNDS; round++)
    permutation.keys[round] = (uint32_t)shd_hash(key, round);
  return permutation;
}

/* The top `bits` of a keyed hash of one half. The multipliers are the halves of 2^64 / phi. */
SHD_KERNEL uint32_t scramble(uint32_t half, uint32_t key, int bits) {
  uint32_t x = (half ^ key) * UINT32_C(0x9E3779B9);
  return (x ^ (x >> 15)) * UINT32_C(0x7F4A7C15) >> (32 - bits);
}

/* A round adds, where the textbook takes an exclusive or: that would give even permutations only.
 */
SHD_KERNEL void encrypt(const shd_permutation *permutation, uint64_t *values) {
  int high_bits = permutation->high_bits, low_bits = permutation->low_bits;
  uint32_t high_mask = UINT32_MAX >> (32 - high_bits), low_mask = UINT32_MAX >> (32 - low_bits);
  uint32_t high[LANES], low[LANES];
  for (int i = 0; i < LANES; i++) {
    high[i] = (uint32_t)(values[i] >> low_bits);
    low[i] = (uint32_t)values[i] & low_mask;
  }
  for (int round = 0; round < permutation->rounds; round += 2) {
    uint32_t first = permutation->keys[round], second = permutation->keys[round + 1];
    for (int i = 0; i < LANES; i++)
      high[i] = (high[i] + scramble(low[i], first, high_bits)) & high_mask;
    for (int i = 0; i < LANES; i++)
      low[i] = (low[i] + scramble(high[i], second, low_bits)) & low_mask;
  }
  for (int i = 0; i < LANES; i++) values[i] = (uint64_t)high[i] << low_bits | low[i];
}

/* Values that land beyond the size go round again. They share their lanes with fresh ones, so the
 * lanes stay full until the run ends. */
SHD_KERNEL void walk(const shd_permutation *permutation, int64_t *values, int64_t count) {
  uint64_t pending[CHUNK] = {0};
  int64_t places[CHUNK], taken = 0;
  for (int waiting = 0; waiting > 0 || taken < count;) {
    for (; waiting < CHUNK && taken < count; waiting++, taken++) {
      pending[waiting] = (uint64_t)values[taken];
      places[waiting] = taken;
    }
    for (int first = 0; first < waiting; first += LANES) encrypt(permutation, pending + first);
    int again = 0;
    for (int i = 0; i < waiting; i++) {
      uint64_t value = pending[i];
      values[places[i]] = (int64_t)value;
      pending[again] = value;
      places[again] = places[i];
      again += value >= (uint64_t)permutation->size;
    }
    waiting = again;
  }
}

SHD_AVX2 static void walk_with_avx2(const shd_permutation *permutation, int64_t *values,
                                    int64_t count) {
  shd_permutation copy = *permutation; /* which `values` can't alias */
  walk(&copy, values, count);
}

void shd_permute(const shd_permutation *permutation, int64_t *values, int64_t count) {
  if (permutation->avx2)
    walk_with_avx2(permutation, values, count);
  else
    walk(permutation, values, count);
}
