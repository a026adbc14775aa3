/* Elements of any type as long double, which holds them all exactly. Also random numbers and
 * statistics. None of this uses the library's own arithmetic. */
#pragma once

#include <shardeal/type.h>

typedef long double number;

#define FIRST_TYPE SHARDEAL_BOOL
#define LAST_TYPE SHARDEAL_FLOAT64

/* The finite range of a type. */
number type_lowest(shardeal_type type);
number type_highest(shardeal_type type);

number load_number(const void *array, shardeal_type type, int64_t at);

/* Floats round to the nearest value, ties to even. Integers must fit. */
void store_number(void *array, shardeal_type type, int64_t at, number value);

/* 64 random bits as a pure function of two words. */
uint64_t scramble(uint64_t key, uint64_t word);

/* The next number of a seeded sequence, from `low` to `high`, both included. */
int64_t pick(uint64_t *state, int64_t low, int64_t high);

/* How far Pearson's chi-squared lies from its mean, in standard deviations of a normal variable.
 * NULL for `shares` means equal ones. A count in a cell whose share is 0 gives infinity. */
double chi_squared_score(const int64_t *counts, const double *shares, int64_t cells);

/* The same for a chi-squared value with these degrees of freedom. */
double normal_score(double chi_squared, double freedom);

/* A fair source passes this score, up or down, about once in 150,000 tests. */
#define SCORE_LIMIT 4.5
