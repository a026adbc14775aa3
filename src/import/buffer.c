#include "import/buffer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool measure(int64_t count, size_t size, size_t *bytes) {
  return count >= 0 && !__builtin_mul_overflow((size_t)count, size, bytes) &&
         *bytes < (size_t)PTRDIFF_MAX / 4;
}

static void *fail_memory(int64_t count, size_t size, shardeal_status *status,
                         shardeal_error *error) {
  shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "out of memory for %" PRId64 " x %zu bytes", count,
                size);
  *status = SHARDEAL_ERROR_MEMORY;
  return NULL;
}

void *import_allocate(int64_t count, size_t size, shardeal_status *status, shardeal_error *error) {
  if (*status) return NULL;
  size_t bytes;
  void *memory = measure(count, size, &bytes) ? calloc(1, bytes ? bytes : 1) : NULL;
  return memory ? memory : fail_memory(count, size, status, error);
}

static bool make_room(import_buffer *buffer, size_t bytes) {
  if (buffer->data && bytes <= buffer->capacity - buffer->size) return true;
  size_t capacity = buffer->size + bytes + buffer->size / 2 + 64;
  void *data = realloc(buffer->data, capacity);
  if (!data) return false;
  buffer->data = data;
  buffer->capacity = capacity;
  return true;
}

static void *grow(import_buffer *buffer, int64_t count, size_t size, shardeal_status *status,
                  shardeal_error *error) {
  if (*status) return NULL;
  size_t bytes;
  if (!measure(count, size, &bytes) || !make_room(buffer, bytes))
    return fail_memory(count, size, status, error);
  buffer->size += bytes;
  return (char *)buffer->data + (buffer->size - bytes);
}

void *import_buffer_extend(import_buffer *buffer, int64_t count, size_t size,
                           shardeal_status *status, shardeal_error *error) {
  void *items = grow(buffer, count, size, status, error);
  return items ? memset(items, 0, (size_t)count * size) : NULL;
}

shardeal_status import_buffer_append(import_buffer *buffer, const void *bytes, size_t size,
                                     shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  void *room = grow(buffer, 1, size, &status, error);
  if (room && size) memcpy(room, bytes, size);
  return status;
}

void *import_buffer_resize(import_buffer *buffer, size_t size, shardeal_status *status,
                           shardeal_error *error) {
  buffer->size = 0;
  return grow(buffer, 1, size, status, error);
}

void *import_buffer_renew(import_buffer *buffer, int64_t count, size_t size,
                          shardeal_status *status, shardeal_error *error) {
  buffer->size = 0;
  return import_buffer_extend(buffer, count, size, status, error);
}

void import_buffer_free(import_buffer *buffer) {
  free(buffer->data);
  *buffer = (import_buffer){0};
}
