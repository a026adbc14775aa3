/* The inner loops of collating. A sample's part of a field is often a few hundred bytes, where a
 * call to memcpy, or a loop with a scalar tail, costs as much as the work. So each of these ends
 * with one whole vector that overlaps the one before. None touches a byte outside its range. */
#pragma once

#include "base/simd.h"

#include <stdint.h>
#include <string.h>

#define SHD_CACHE_LINE 64

typedef int32_t shd_int32x4 __attribute__((vector_size(16)));
typedef int64_t shd_int64x4 __attribute__((vector_size(32)));

SHD_KERNEL void shd_copy_vector(char *to, const char *from) {
  shd_int64x4 vector;
  memcpy(&vector, from, sizeof vector);
  memcpy(to, &vector, sizeof vector);
}

SHD_KERNEL void shd_copy_short(char *to, const char *from, int64_t bytes) {
  if (bytes >= 16) {
    memcpy(to, from, 16);
    memcpy(to + bytes - 16, from + bytes - 16, 16);
  } else if (bytes >= 8) {
    memcpy(to, from, 8);
    memcpy(to + bytes - 8, from + bytes - 8, 8);
  } else if (bytes >= 4) {
    memcpy(to, from, 4);
    memcpy(to + bytes - 4, from + bytes - 4, 4);
  } else if (bytes > 0) {
    to[0] = from[0];
    to[bytes / 2] = from[bytes / 2];
    to[bytes - 1] = from[bytes - 1];
  }
}

SHD_KERNEL void shd_copy(char *to, const char *from, int64_t bytes) {
  if (bytes < 32) {
    shd_copy_short(to, from, bytes);
  } else if (bytes > 4096) {
    memcpy(to, from, (size_t)bytes);
  } else {
    for (int64_t at = 0; at < bytes - 64; at += 64) {
      shd_copy_vector(to + at, from + at);
      shd_copy_vector(to + at + 32, from + at + 32);
    }
    int64_t last_pair = bytes > 64 ? bytes - 64 : 0;
    shd_copy_vector(to + last_pair, from + last_pair);
    shd_copy_vector(to + bytes - 32, from + bytes - 32);
  }
}

SHD_KERNEL void shd_widen_vector(int64_t *to, const char *from, int64_t shift) {
  shd_int32x4 narrow;
  memcpy(&narrow, from, sizeof narrow);
  shd_int64x4 wide = {narrow[0], narrow[1], narrow[2], narrow[3]};
  wide += shift & ~(wide < 0);
  memcpy(to, &wide, sizeof wide);
}

/* int32 row numbers to int64, with `shift` added to all but -1. */
SHD_KERNEL void shd_widen(int64_t *to, const char *from, int64_t count, int64_t shift) {
  for (int64_t i = 0; count < 4 && i < count; i++) {
    int32_t value;
    memcpy(&value, from + 4 * i, sizeof value);
    to[i] = value + (value < 0 ? 0 : shift);
  }
  if (count < 4) return;
  for (int64_t i = 0; i < count - 4; i += 4) shd_widen_vector(to + i, from + 4 * i, shift);
  shd_widen_vector(to + count - 4, from + 4 * (count - 4), shift);
}

SHD_KERNEL void shd_fill(int64_t *to, int64_t count, int64_t value) {
  shd_int64x4 vector = {value, value, value, value};
  for (int64_t i = 0; count < 4 && i < count; i++) to[i] = value;
  if (count < 4) return;
  for (int64_t i = 0; i < count - 4; i += 4) memcpy(to + i, &vector, sizeof vector);
  memcpy(to + count - 4, &vector, sizeof vector);
}

SHD_KERNEL void shd_prefetch(const char *from, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += SHD_CACHE_LINE) __builtin_prefetch(from + at);
  if (bytes > 0) __builtin_prefetch(from + bytes - 1);
}
