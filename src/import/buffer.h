/* The importers' memory. */
#pragma once

#include <shardeal/type.h>

#define IMPORT_MIB ((int64_t)1 << 20)

/* Zeroed memory, released with free. It does nothing and returns NULL if *status is a failure
 * already, and sets it if it fails, so a run of allocations needs one check. A count of 0 is fine.
 */
void *import_allocate(int64_t count, size_t size, shardeal_status *status, shardeal_error *error);

/* Bytes that grow at their end. A zeroed buffer is empty, and so is one whose size is set to 0. */
typedef struct import_buffer {
  void *data;
  size_t size, capacity;
} import_buffer;

/* Adds zeroed items, and returns the first. It treats `status` as import_allocate does. */
void *import_buffer_extend(import_buffer *buffer, int64_t count, size_t size,
                           shardeal_status *status, shardeal_error *error);
shardeal_status import_buffer_append(import_buffer *buffer, const void *bytes, size_t size,
                                     shardeal_error *error);
/* Drops the contents, and returns room for so many bytes. It treats `status` likewise. */
void *import_buffer_resize(import_buffer *buffer, size_t size, shardeal_status *status,
                           shardeal_error *error);
/* Drops the contents, and then does as import_buffer_extend. */
void *import_buffer_renew(import_buffer *buffer, int64_t count, size_t size,
                          shardeal_status *status, shardeal_error *error);
void import_buffer_free(import_buffer *buffer);
