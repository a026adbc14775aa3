/* Jacobi's rotations make the matrix diagonal, and directions whose eigenvalue is only rounding are
 * left out. Normal equations square the condition, but these are exact integers, and long double
 * gives back some digits. */
#include "statistics/least_squares.h"

#include "base/memory.h"

#include <float.h>
#include <stdbool.h>

enum { MOST_SWEEPS = 60 }; /* about ten are needed */

/* Turns two vectors of `count` numbers that lie `stride` apart. */
static void turn(long double *a, long double *b, int64_t count, int64_t stride, long double cosine,
                 long double sine) {
  for (int64_t i = 0; i < count * stride; i += stride) {
    long double first = a[i];
    a[i] = cosine * first - sine * b[i];
    b[i] = sine * first + cosine * b[i];
  }
}

/* Zeroes each entry off the diagonal in turn, and says whether any was above `noise`. */
static bool sweep(int64_t n, long double *matrix, long double *vectors, long double noise) {
  bool has_turned = false;
  for (int64_t p = 0; p < n; p++)
    for (int64_t q = p + 1; q < n; q++) {
      if (fabsl(matrix[p * n + q]) <= noise) continue;
      long double ratio = (matrix[q * n + q] - matrix[p * n + p]) / (2 * matrix[p * n + q]);
      long double tangent = copysignl(1, ratio) / (fabsl(ratio) + hypotl(ratio, 1));
      long double cosine = 1 / hypotl(tangent, 1), sine = tangent * cosine;
      turn(matrix + p * n, matrix + q * n, n, 1, cosine, sine);
      turn(matrix + p, matrix + q, n, n, cosine, sine);
      turn(vectors + p * n, vectors + q * n, n, 1, cosine, sine);
      matrix[p * n + q] = matrix[q * n + p] = 0;
      has_turned = true;
    }
  return has_turned;
}

shardeal_status shd_least_squares(int64_t count, const int64_t *products,
                                  const shd_wide_sum *targets, double *solution,
                                  shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int64_t n = count;
  long double *matrix = shd_allocate(2 * n * n + n, sizeof *matrix, &status, error), trace = 0;
  if (!matrix) return status;
  long double *vectors = matrix + n * n, *sum = vectors + n * n;
  for (int64_t i = 0; i < n * n; i++) matrix[i] = (long double)products[i];
  for (int64_t i = 0; i < n; i++) {
    vectors[i * n + i] = 1;
    trace += matrix[i * n + i];
  }
  long double rounding = trace * LDBL_EPSILON;
  for (int done = 0; done < MOST_SWEEPS && sweep(n, matrix, vectors, rounding * LDBL_EPSILON);)
    done++;
  for (int64_t k = 0; k < n; k++) {
    const long double *vector = vectors + k * n;
    long double along = 0;
    if (matrix[k * n + k] <= 8 * (long double)n * rounding) continue;
    for (int64_t i = 0; i < n; i++)
      along += vector[i] * ((long double)targets[i].high + targets[i].low);
    for (int64_t i = 0; i < n; i++) sum[i] += vector[i] * along / matrix[k * n + k];
  }
  for (int64_t i = 0; i < n; i++) solution[i] = (double)sum[i];
  free(matrix);
  return SHARDEAL_OK;
}
