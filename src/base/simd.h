/* Hot loops are written once, as SHD_KERNEL functions, and inlined into two callers: a portable one
 * and one marked SHD_AVX2. shd_has_avx2 picks between them at run time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define SHD_KERNEL static inline __attribute__((always_inline))

#if defined(__x86_64__)
#define SHD_AVX2 __attribute__((target("avx2")))
static inline bool shd_has_avx2(void) {
  return __builtin_cpu_supports("avx2");
}
#else
#define SHD_AVX2
static inline bool shd_has_avx2(void) {
  return false;
}
#endif

/* memcpy for a large destination that is in no cache, which an ordinary store would first read. */
static inline void *shd_copy_past_cache(void *to, const void *from, size_t bytes) {
  size_t done = 0;
#ifdef __SSE2__
  done = -(uintptr_t)to % 64 < bytes ? -(uintptr_t)to % 64 : 0;
  memcpy(to, from, done);
  for (; done + 64 <= bytes; done += 64)
    for (size_t at = done; at < done + 64; at += 16)
      _mm_stream_si128((void *)((char *)to + at),
                       _mm_loadu_si128((const void *)((const char *)from + at)));
  _mm_sfence();
#endif
  memcpy((char *)to + done, (const char *)from + done, bytes - done);
  return to;
}
