#include "base/memory.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* More than any machine has. Refusing it here keeps saturated sizes away from the allocator. */
#define ABSURD_BYTES ((int64_t)1 << 48)

void *shd_allocate_zeroed(int64_t bytes) {
  return bytes < ABSURD_BYTES ? calloc(1, (size_t)shd_max(bytes, 1)) : NULL;
}

void *shd_duplicate(const void *items, int64_t count, size_t size, shardeal_status *status,
                    shardeal_error *error) {
  void *copy = shd_allocate(count, size, status, error);
  if (copy && count > 0) memcpy(copy, items, (size_t)count * size);
  return copy;
}

char *shd_duplicate_text(const char *text, shardeal_status *status, shardeal_error *error) {
  return shd_duplicate(text, (int64_t)strlen(text) + 1, 1, status, error);
}

char **shd_duplicate_texts(const char *const *texts, int64_t count, shardeal_status *status,
                           shardeal_error *error) {
  int64_t bytes = shd_multiply(count + 1, sizeof *texts);
  for (int64_t i = 0; i < count; i++) bytes += 1 + (texts[i] ? (int64_t)strlen(texts[i]) : 0);
  char **copy = shd_allocate(bytes, 1, status, error);
  char *end = copy ? (char *)(copy + count + 1) : NULL;
  for (int64_t i = 0; copy && i < count; i++)
    end = stpcpy(copy[i] = end, texts[i] ? texts[i] : "") + 1;
  return copy;
}

void *shd_allocate_block(int64_t bytes) {
  if (bytes >= ABSURD_BYTES) return NULL;
  int64_t alignment = bytes >= 4 * SHD_HUGE_PAGE ? SHD_HUGE_PAGE : SHD_ALIGNMENT;
  size_t size = (size_t)shd_round_up(shd_max(bytes, 1), alignment);
  void *block = aligned_alloc((size_t)alignment, size);
#ifdef MADV_HUGEPAGE
  if (block && alignment == SHD_HUGE_PAGE) madvise(block, size, MADV_HUGEPAGE);
#endif
  return block;
}

void shd_free_block(void *block, int64_t bytes) {
  enum { PAGE = 65536 }; /* a multiple of any system's */
  int64_t lead = (int64_t)(-(uintptr_t)block % PAGE);
  if (bytes >= SHD_MIB)
    madvise((char *)block + lead, (size_t)((bytes - lead) / PAGE * PAGE), MADV_DONTNEED);
  free(block);
}

void *shd_buffer_grow(shd_buffer *buffer, int64_t count, int64_t kept, size_t size,
                      shardeal_status *status, shardeal_error *error) {
  if (*status) return NULL;
  int64_t bytes = shd_multiply(count, (int64_t)size);
  if (buffer->data && bytes <= buffer->capacity) return buffer->data;
  if (kept == 0) shd_buffer_free(buffer);
  int64_t capacity = shd_add(bytes, bytes / 4);
  void *grown = shd_allocate_block(capacity);
  if (!grown) {
    *status = shd_fail_memory(error, bytes);
    return NULL;
  }
  if (buffer->data) memcpy(grown, buffer->data, (size_t)kept * size);
  shd_buffer_free(buffer);
  *buffer = (shd_buffer){grown, capacity};
  return grown;
}

void shd_buffer_free(shd_buffer *buffer) {
  shd_free_block(buffer->data, buffer->capacity);
  *buffer = (shd_buffer){0};
}

shd_size_text shd_format_size(int64_t bytes) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = (double)bytes;
  int unit = 0;
  for (; value >= 1024; unit++) value /= 1024;
  shd_size_text size;
  snprintf(size.text, sizeof size.text, "%.*f %s", unit > 0, value, units[unit]);
  return size;
}
