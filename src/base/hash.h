/* Hashing. Orders, fingerprints and saved states rest on these values: they must never change. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A bijection in which every input bit reaches every output bit. The shifts and multipliers are
 * David Stafford's "Mix13". */
static inline uint64_t shd_mix(uint64_t x) {
  x = (x ^ (x >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
  x = (x ^ (x >> 27)) * UINT64_C(0x94D049BB133111EB);
  return x ^ (x >> 31);
}

/* Folds one more word into a hash. */
static inline uint64_t shd_hash(uint64_t hash, uint64_t word) {
  return shd_mix(hash ^ shd_mix(word + UINT64_C(0x9E3779B97F4A7C15)));
}

uint64_t shd_hash_bytes(uint64_t hash, const void *bytes, size_t count);
uint64_t shd_hash_text(uint64_t hash, const char *text); /* NULL differs from every text */
