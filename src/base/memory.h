/* Allocation. Everything here is released with free. */
#pragma once

#include "base/arithmetic.h"
#include "base/error.h"

#include <stddef.h>
#include <stdlib.h>

#define SHD_ALIGNMENT 64
#define SHD_MIB ((int64_t)1 << 20)
#define SHD_HUGE_PAGE (2 * SHD_MIB)

/* A size for messages, such as "1.5 GiB". */
typedef struct shd_size_text {
  char text[24];
} shd_size_text;
shd_size_text shd_format_size(int64_t bytes);

static inline shardeal_status shd_fail_memory(shardeal_error *error, int64_t bytes) {
  shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "out of memory: can't allocate %s",
                shd_format_size(bytes).text);
  return SHARDEAL_ERROR_MEMORY;
}

/* Zeroed. NULL on failure. */
void *shd_allocate_zeroed(int64_t bytes);

/* These do nothing and return NULL if *status is a failure already, and set it if they fail. So a
 * run of allocations needs one check. A count of 0 is fine. */
static inline void *shd_allocate(int64_t count, size_t size, shardeal_status *status,
                                 shardeal_error *error) {
  if (*status) return NULL;
  void *zeroed = shd_allocate_zeroed(shd_multiply(count, (int64_t)size));
  if (!zeroed) *status = shd_fail_memory(error, shd_multiply(count, (int64_t)size));
  return zeroed;
}
void *shd_duplicate(const void *items, int64_t count, size_t size, shardeal_status *status,
                    shardeal_error *error);
char *shd_duplicate_text(const char *text, shardeal_status *status, shardeal_error *error);

/* One allocation: the pointers, a NULL, and the texts in turn. A NULL among them becomes "". */
char **shd_duplicate_texts(const char *const *texts, int64_t count, shardeal_status *status,
                           shardeal_error *error);

/* Not zeroed, aligned to SHD_ALIGNMENT, and on huge pages if it is large. NULL on failure. */
void *shd_allocate_block(int64_t bytes);

/* As free, but a large block's pages go back to the system even where malloc would keep them. */
void shd_free_block(void *block, int64_t bytes);

/* A block that grows with headroom and never shrinks, so that a warm loop allocates nothing.
 * It starts out zeroed. */
typedef struct shd_buffer {
  void *data;
  int64_t capacity; /* bytes */
} shd_buffer;

/* Makes room for `count` items, keeping the first `kept`, and returns the data. It treats `status`
 * as shd_allocate does. */
void *shd_buffer_grow(shd_buffer *buffer, int64_t count, int64_t kept, size_t size,
                      shardeal_status *status, shardeal_error *error);

static inline void *shd_buffer_reserve(shd_buffer *buffer, int64_t count, size_t size,
                                       shardeal_status *status, shardeal_error *error) {
  return shd_buffer_grow(buffer, count, 0, size, status, error);
}

void shd_buffer_free(shd_buffer *buffer);
