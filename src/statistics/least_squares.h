/* Small least-squares problems, from their normal equations. */
#pragma once

#include "base/sum.h"

#include <shardeal/status.h>
#include <stdint.h>

/* The solution of least norm. `products` is X^T X, [count, count], and `targets` is X^T y. */
shardeal_status shd_least_squares(int64_t count, const int64_t *products,
                                  const shd_wide_sum *targets, double *solution,
                                  shardeal_error *error);
