/* Bytes for the baselines to move: an array too large for the CPU's cache, read in sequence. */
#ifndef CLI_BENCH_SOURCE_H
#define CLI_BENCH_SOURCE_H

#include "bench.h"

typedef struct bench_source {
  char *array, *target;
  size_t size, place;
} bench_source;

/* An array of at least `size` bytes, and a target for pieces of up to `piece` bytes. */
shardeal_status bench_source_open(bench_source *source, size_t size, size_t piece,
                                  shardeal_error *error);
void bench_source_close(bench_source *source);

const char *bench_source_next(bench_source *source, size_t piece);

#endif
