/* Bytes for the baselines to move: an array too large for the CPU's cache. */
#pragma once

#include "bench.h"

typedef struct bench_source {
  char *array, *target;
  size_t size, place;
} bench_source;

/* An array of at least `size` bytes, and a target for pieces of up to `piece` bytes. */
shardeal_status bench_source_open(bench_source *source, size_t size, size_t piece,
                                  shardeal_error *error);
void bench_source_close(bench_source *source);

/* The pieces in sequence. */
const char *bench_source_next(bench_source *source, size_t piece);

/* Steps a generator that costs next to nothing. `count` is below 2^32. */
static inline int64_t bench_random_below(uint64_t *state, int64_t count) {
  *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (int64_t)((*state >> 32) * (uint64_t)count >> 32);
}
