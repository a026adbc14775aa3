/* Memory for the derived values of one share. What it hands out never moves, and goes all at once.
 */
#pragma once

#include "base/memory.h"

#include <shardeal/type.h>

/* Starts out zeroed. */
typedef struct shd_arena {
  struct shd_arena_block *block; /* the latest */
  int64_t used;                  /* of that */
  int64_t taken;                 /* of all */
} shd_arena;

/* Not zeroed, and aligned to SHD_ALIGNMENT. It treats `status` as shd_allocate does. */
void *shd_arena_take(shd_arena *arena, int64_t count, size_t size, shardeal_status *status,
                     shardeal_error *error);

/* The same, with a copy of `values` in another type. */
void *shd_arena_convert(shd_arena *arena, const void *values, shardeal_type from, shardeal_type to,
                        int64_t count, shardeal_status *status, shardeal_error *error);

/* Takes everything back. It keeps one block that suits what was taken, so a warm one allocates
 * nothing. */
void shd_arena_clear(shd_arena *arena);
void shd_arena_free(shd_arena *arena);
