/* A centre p and a point q have the *excess* |q|^2 - 2 p.q + |p|^2 - (1 + margin), which is
 * negative for a hit.
 *
 * Let u be 2^-24, and R the radius that holds all points. A point is rounded once, and moved twice
 * by at most 2R, so it is off by at most 7uR, and the centre by uR. Near the cutoff, that and the
 * slack change the square by less than 20uR + 2.5 slack + uR^2. The excess's own sums and products
 * add less than u (28R^2 + 8). Together that stays below the margin, 48u (R^2 + 1) + 3 slack.
 *
 * So no neighbour is missed, and a hit with an excess below -2 margins is one. A point at the
 * centre has an excess of -1 at most. That holds in any order of operations, fused or not, and so
 * the two codes need not round alike. */
#include "geometry/sieve.h"

#include "base/simd.h"

#include <math.h>
#include <string.h>

/* For each mask of 8 bits, the places of those that are set. BIT_k doubles the rows that it is
 * given: without k, and with k in front. */
#define ROW(a, b, c, d, e, f, g, h, ...)                                                           \
  { a, b, c, d, e, f, g, h }
#define BIT_0(...) ROW(__VA_ARGS__), ROW(0, __VA_ARGS__)
#define BIT_1(...) BIT_0(__VA_ARGS__), BIT_0(1, __VA_ARGS__)
#define BIT_2(...) BIT_1(__VA_ARGS__), BIT_1(2, __VA_ARGS__)
#define BIT_3(...) BIT_2(__VA_ARGS__), BIT_2(3, __VA_ARGS__)
#define BIT_4(...) BIT_3(__VA_ARGS__), BIT_3(4, __VA_ARGS__)
#define BIT_5(...) BIT_4(__VA_ARGS__), BIT_4(5, __VA_ARGS__)
#define BIT_6(...) BIT_5(__VA_ARGS__), BIT_5(6, __VA_ARGS__)
#define BIT_7(...) BIT_6(__VA_ARGS__), BIT_6(7, __VA_ARGS__)
typedef uint16_t lane_numbers __attribute__((vector_size(2 * SHD_LANES)));
static const lane_numbers set_bits[256] = {BIT_7(0, 0, 0, 0, 0, 0, 0, 0, 0)};

#define COUNTS_2(n) (n), (n) + 1, (n) + 1, (n) + 2
#define COUNTS_4(n) COUNTS_2(n), COUNTS_2((n) + 1), COUNTS_2((n) + 1), COUNTS_2((n) + 2)
#define COUNTS_6(n) COUNTS_4(n), COUNTS_4((n) + 1), COUNTS_4((n) + 1), COUNTS_4((n) + 2)
static const uint8_t bit_counts[256] = {COUNTS_6(0), COUNTS_6(1), COUNTS_6(1), COUNTS_6(2)};

#define MASKS_AT_ONCE 4
#define MOST_MASKS (SHD_MOST_POINTS / SHD_LANES + MASKS_AT_ONCE)

typedef float four_floats __attribute__((vector_size(16)));
typedef int32_t four_integers __attribute__((vector_size(16)));

/* What the excess takes from the centre. */
typedef struct probe {
  float x, y, z; /* -2p */
  float rest;    /* |p|^2 - (1 + margin) */
  /* The bits of -2 margins. As integers, those of the negative floats nearer to 0 are the only ones
   * that are lower, so one comparison finds a close call. */
  int32_t sure;
} probe;

void shd_sieve_close(shd_sieve *sieve, int64_t count, double slack) {
  const float *x = sieve->x, *y = sieve->y, *z = sieve->z;
  float *squares = sieve->squares, widest = 0;
#pragma omp simd reduction(max : widest)
  for (int64_t k = 0; k < count; k++) {
    float square = squares[k] = x[k] * x[k] + y[k] * y[k] + z[k] * z[k];
    widest = square > widest ? square : widest;
  }
  for (int64_t k = count; k < count + SHD_LANES; k++) {
    sieve->x[k] = sieve->y[k] = sieve->z[k] = 0;
    squares[k] = INFINITY;
  }
  sieve->margin = (float)(48 * 0x1p-24 * (widest + 1) + 3 * slack);
}

SHD_KERNEL probe probe_at(const shd_sieve *sieve, const float p[3]) {
  probe made = {-2 * p[0], -2 * p[1], -2 * p[2],
                .rest = p[0] * p[0] + p[1] * p[1] + p[2] * p[2] - (1 + sieve->margin)};
  memcpy(&made.sure, &(float){-2 * sieve->margin}, sizeof made.sure);
  return made;
}

SHD_KERNEL int64_t count_hits(const uint8_t *masks, int64_t count) {
  int64_t hits = 0;
  uint32_t some;
  for (int64_t k = 0; k < count; k += MASKS_AT_ONCE, hits += __builtin_popcount(some))
    memcpy(&some, masks + k, MASKS_AT_ONCE);
  return hits;
}

/* Turns a run of masks, a byte each, into the numbers of their bits. A mask's place in `hits`
 * follows from the masks before it. Done in the loop that makes them, that would stall its loads.
 */
SHD_KERNEL int64_t list_hits(uint8_t *masks, int64_t count, int64_t first, uint16_t *hits,
                             bool has_popcount) {
  lane_numbers numbers = (lane_numbers){0} + (uint16_t)first;
  uint16_t *next = hits;
  memset(masks + count, 0, MASKS_AT_ONCE);
  if (!hits) return count_hits(masks, count);
  for (const uint8_t *end = masks + count; masks < end; masks += MASKS_AT_ONCE) {
    unsigned some[MASKS_AT_ONCE];
    for (int k = 0; k < MASKS_AT_ONCE; k++) some[k] = masks[k];
    for (int k = 0; k < MASKS_AT_ONCE; k++, numbers += SHD_LANES) {
      lane_numbers set = set_bits[some[k]] + numbers;
      memcpy(next, &set, sizeof set);
      next += has_popcount ? __builtin_popcountll(some[k]) : bit_counts[some[k]];
    }
  }
  return next - hits;
}

static four_floats load(const float *values) {
  four_floats four;
  memcpy(&four, values, sizeof four);
  return four;
}

SHD_KERNEL four_integers excess_bits(const shd_sieve *s, const probe *p, int64_t k) {
  return (four_integers)((load(s->x + k) * p->x + load(s->y + k) * p->y) +
                         (load(s->z + k) * p->z + (load(s->squares + k) + p->rest)));
}

static shd_sifted sift_portable(const shd_sieve *sieve, const float centre[3], int64_t first,
                                int64_t end, uint16_t *hits) {
  shd_sieve s = *sieve;
  probe p = probe_at(sieve, centre);
  four_integers sure = {-1, -1, -1, -1};
  uint8_t masks[MOST_MASKS], *mask = masks;
  for (int64_t k = first; k < end; k += SHD_LANES) {
    four_integers low = excess_bits(&s, &p, k), high = excess_bits(&s, &p, k + 4);
    sure &= (low > p.sure) & (high > p.sure) & ((four_floats)low > -1) & ((four_floats)high > -1);
    four_integers bits =
        (low >> 31 & (four_integers){1, 2, 4, 8}) | (high >> 31 & (four_integers){16, 32, 64, 128});
    uint64_t halves[2];
    memcpy(halves, &bits, sizeof halves);
    uint64_t pair = halves[0] | halves[1];
    *mask++ = (uint8_t)(pair | pair >> 32);
  }
  return (shd_sifted){list_hits(masks, mask - masks, first, hits, false),
                      sure[0] & sure[1] & sure[2] & sure[3]};
}

#ifdef __x86_64__
#include <immintrin.h>

typedef int32_t eight_integers __attribute__((vector_size(32)));

bool shd_sieve_has_simd(void) {
  return shd_has_avx2() && __builtin_cpu_supports("fma");
}

__attribute__((target("avx2,fma"))) static shd_sifted sift_avx2(const shd_sieve *sieve,
                                                                const float centre[3],
                                                                int64_t first, int64_t end,
                                                                uint16_t *hits) {
  shd_sieve s = *sieve;
  probe p = probe_at(sieve, centre);
  eight_integers lowest = {0};
  eight_integers highest = {0}; /* as unsigned, the bits of the most negative float win */
  uint8_t masks[MOST_MASKS], *mask = masks;
  for (int64_t k = first; k < end; k += SHD_LANES) {
    __m256 excess = _mm256_loadu_ps(s.squares + k) + p.rest;
    excess = _mm256_fmadd_ps(_mm256_loadu_ps(s.x + k), _mm256_set1_ps(p.x), excess);
    excess = _mm256_fmadd_ps(_mm256_loadu_ps(s.y + k), _mm256_set1_ps(p.y), excess);
    excess = _mm256_fmadd_ps(_mm256_loadu_ps(s.z + k), _mm256_set1_ps(p.z), excess);
    lowest = (eight_integers)_mm256_min_epi32((__m256i)lowest, (__m256i)excess);
    highest = (eight_integers)_mm256_max_epu32((__m256i)highest, (__m256i)excess);
    *mask++ = (uint8_t)_mm256_movemask_ps(excess);
  }
  eight_integers sure = (lowest > p.sure) & ((__m256)highest > -1);
  return (shd_sifted){list_hits(masks, mask - masks, first, hits, true),
                      _mm256_movemask_epi8((__m256i)sure) == -1};
}
#else
bool shd_sieve_has_simd(void) {
  return false;
}
#define sift_avx2 sift_portable
#endif

shd_sifted shd_sift(const shd_sieve *sieve, const float centre[3], int64_t own, int64_t first,
                    int64_t end, uint16_t *hits) {
  float unused = 0, *hidden = own >= 0 ? &sieve->squares[own] : &unused, square = *hidden;
  *hidden = INFINITY;
  first &= -SHD_LANES;
  shd_sifted found = sieve->simd ? sift_avx2(sieve, centre, first, end, hits)
                                 : sift_portable(sieve, centre, first, end, hits);
  *hidden = square;
  return found;
}
