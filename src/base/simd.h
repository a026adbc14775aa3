/* Hot loops are written once, as SHD_KERNEL functions, and inlined into two callers: a portable one
 * and one marked SHD_AVX2. shd_has_avx2 picks between them at run time. */
#ifndef SHD_SIMD_H
#define SHD_SIMD_H

#include <stdbool.h>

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

#endif
