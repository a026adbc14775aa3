/* The inner loop of both searches: which of a run of points may lie within the cutoff of one more.
 * It works in float32, misses none, and tells when float64 must have the last word. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The points that are tried at a time. Arrays of points and of hits need room for as many more. */
#define SHD_LANES 8
#define SHD_MOST_POINTS 16384

/* At most SHD_MOST_POINTS, in cutoffs from an origin near them. The exact place of each may have
 * been rounded to float32, and moved twice by a rounded vector from one of the points to another.
 */
typedef struct shd_sieve {
  float *x, *y, *z;
  float *squares; /* of their distances from the origin */
  float margin;   /* a bound on the error of a squared distance near the cutoff */
  bool simd;
} shd_sieve;

typedef struct shd_sifted {
  int64_t count;
  bool is_sure; /* that all of them are within the cutoff, and none at the centre */
} shd_sifted;

/* Whether the processor can run the vector code. */
bool shd_sieve_has_simd(void);

/* Sets the squares and the margin, once `count` points are in. `slack` bounds the error that their
 * distances had in float64, in cutoffs. It is below 1/16. */
void shd_sieve_close(shd_sieve *sieve, int64_t count, double slack);

/* Lists the numbers of the points near `centre`, rising, from `first` up to `end`. It may try a few
 * beyond either. `centre` is one of the points, or could be; `own` is its number, or -1. That
 * point is left out. If `hits` is NULL, it only counts them. */
shd_sifted shd_sift(const shd_sieve *sieve, const float centre[3], int64_t own, int64_t first,
                    int64_t end, uint16_t *hits);

/* A short cut for a cap, given more hits than `rank` + 1. It keeps those up to the one of that rank
 * by distance, or with a `tolerance` those whose square is at most that much above its own, and
 * returns their number. If float32 can't tell, it changes nothing and returns -1. `scratch` has
 * room for the hits' floats. */
int64_t shd_sift_nearest(const shd_sieve *sieve, const float centre[3], uint16_t *hits,
                         int64_t count, int64_t rank, float tolerance, float *scratch);
