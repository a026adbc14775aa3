/* Proportions that a user gives as real numbers, turned into whole numbers so that cuts are exact.
 */
#pragma once

#include "base/text.h"

/* Sets sums[0 .. count] to running sums, from 0, that are in the proportion of the weights. */
shardeal_status shd_proportion_sums(const double *weights, int count, int64_t *sums,
                                    shardeal_error *error);

/* floor(total x fraction), where 0.29 is 29/100 and not the double just below. */
int64_t shd_fraction_of(int64_t total, double fraction);
