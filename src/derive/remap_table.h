/* Dense numbers for sparse values: 0 for 0, and from 1 on for the others, as they are added. */
#pragma once

#include "base/memory.h"

#include <stdint.h>

/* Starts out zeroed, and then holds nothing, not even 0. */
typedef struct shd_remap {
  int64_t count;
  shd_buffer values; /* int64_t, by number */
  int64_t *buckets;  /* numbers, open-addressed by the hash of the value; 0 for a free one */
  uint64_t bucket_mask;
} shd_remap;

/* Numbers those of the values that are new. */
shardeal_status shd_remap_add(shd_remap *remap, const int64_t *values, int64_t count,
                              shardeal_error *error);

/* 0 for a value that was never added. */
int64_t shd_remap_number(const shd_remap *remap, int64_t value);

void shd_remap_free(shd_remap *remap);
