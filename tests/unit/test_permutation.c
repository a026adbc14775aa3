/* The quality of the order. Each measure gives a score in standard deviations. The shuffle must
 * stay within SCORE_LIMIT, and a weakened one must not: that shows that the measure can see. */
#include "plan/permutation.h"
#include "plan/random.h"
#include "support/checks.h"
#include "support/numbers.h"

#include <math.h>
#include <string.h>

#define LONGEST 4097

typedef struct shuffle {
  int rounds;
  bool adds_epoch_to_seed;
} shuffle;

static const shuffle shipped = {SHD_ROUNDS, false};

static shd_permutation make(shuffle kind, int64_t size, int64_t seed, int64_t epoch) {
  uint64_t key = kind.adds_epoch_to_seed ? shd_key((uint64_t)(seed + epoch), SHD_FOR_SHUFFLE, 0)
                                         : shd_key((uint64_t)seed, SHD_FOR_SHUFFLE, epoch);
  shd_permutation permutation = shd_permutation_make(size, key, true);
  permutation.rounds = kind.rounds;
  return permutation;
}

static void fill(shd_permutation permutation, int64_t first, int64_t count, int64_t *order) {
  for (int64_t i = 0; i < count; i++) order[i] = first + i;
  shd_permute(&permutation, order, count);
}

static void sizes_around_powers_of_two_are_permuted(void **state) {
  (void)state;
  enum { MOST_BITS = 20 };
  static int64_t order[(1 << MOST_BITS) + 1];
  static bool seen[COUNT(order)];
  for (int bits = 1; bits <= MOST_BITS; bits++)
    for (int64_t size = (1 << bits) - 1; size <= (1 << bits) + 1; size++) {
      fill(make(shipped, size, bits, 0), 0, size, order);
      memset(seen, 0, (size_t)size);
      for (int64_t i = 0; i < size; i++) {
        require(order[i] >= 0 && order[i] < size && !seen[order[i]],
                "%" PRId64 " is out of range or comes twice among %" PRId64, order[i], size);
        seen[order[i]] = true;
      }
    }
}

static void huge_orders_are_distinct_and_spread_over_their_range(void **state) {
  (void)state;
  const int64_t sizes[] = {INT32_MAX,        UINT32_MAX,
                           INT64_C(1) << 32, (INT64_C(1) << 32) + 1,
                           INT64_C(3) << 40, (INT64_C(1) << 62) + 1,
                           INT64_MAX};
  for (int k = 0; k < COUNT(sizes); k++) {
    int64_t order[LONGEST], high[32] = {0}, low[32] = {0};
    fill(make(shipped, sizes[k], k, 0), sizes[k] - LONGEST, LONGEST, order);
    for (int i = 0; i < LONGEST; i++) {
      assert_in_range(order[i], 0, sizes[k] - 1);
      for (int j = 0; j < i; j++) require(order[i] != order[j], "an id comes twice");
      high[order[i] / (sizes[k] / 32 + 1)]++;
      low[order[i] % 32]++;
    }
    assert_true(fabs(chi_squared_score(high, NULL, 32)) < SCORE_LIMIT);
    assert_true(fabs(chi_squared_score(low, NULL, 32)) < SCORE_LIMIT);
  }
}

static void runs_single_values_and_portable_code_agree(void **state) {
  (void)state;
  for (int bits = 0; bits <= 62; bits++) {
    int64_t size = (INT64_C(1) << bits) + bits % 2, count = size < 700 ? size : 700 - bits;
    int64_t run[700], portable_run[700], single;
    shd_permutation vector = shd_permutation_make(size, 5, true);
    fill(vector, size - count, count, run);
    fill(shd_permutation_make(size, 5, false), size - count, count, portable_run);
    for (int64_t i = 0; i < count; i++) {
      fill(vector, size - count + i, 1, &single);
      assert_equal(run[i], single);
      assert_equal(portable_run[i], single);
    }
  }
}

/* The order's number among all orders of its size. */
static int64_t order_number(const int64_t *order, int64_t size) {
  int64_t total = 0;
  for (int64_t i = 0; i < size; i++) {
    total *= size - i;
    for (int64_t j = i + 1; j < size; j++) total += order[j] < order[i];
  }
  return total;
}

static double all_orders(shuffle kind, int64_t size) {
  int64_t counts[720] = {0}, order[6], cells = 1;
  for (int64_t k = 2; k <= size; k++) cells *= k;
  for (int64_t trial = 0; trial < 40000; trial++) {
    fill(make(kind, size, trial % 200, trial / 200), 0, size, order);
    counts[order_number(order, size)]++;
  }
  return chi_squared_score(counts, NULL, cells);
}

/* A plain Feistel network makes even permutations only. */
static double parity(shuffle kind, int64_t size) {
  enum { TRIALS = 400 };
  int64_t order[LONGEST], odd = 0;
  for (int64_t trial = 0; trial < TRIALS; trial++) {
    int64_t swaps = 0;
    fill(make(kind, size, 0, trial), 0, size, order);
    for (int64_t i = 0; i < size; i++)
      for (int64_t home = order[i]; home != i; home = order[i], swaps++) {
        order[i] = order[home];
        order[home] = home;
      }
    odd += swaps % 2;
  }
  return (double)(2 * odd - TRIALS) / sqrt(TRIALS);
}

/* Scores a sum of permutation matrices, whose rows and columns have fixed totals. */
static double table_score(const int64_t *counts, int64_t size, int64_t trials) {
  double sum = 0, n = (double)size, expected = (double)trials / n;
  for (int64_t cell = 0; cell < size * size; cell++)
    sum += pow((double)counts[cell] - expected, 2) / expected;
  return normal_score(sum * (n - 1) / n, (n - 1) * (n - 1));
}

static double position_by_value(shuffle kind, int64_t size) {
  enum { TRIALS = 10000 };
  int64_t order[130], counts[130 * 130] = {0};
  for (int64_t trial = 0; trial < TRIALS; trial++) {
    fill(make(kind, size, trial, 0), 0, size, order);
    for (int64_t i = 0; i < size; i++) counts[i * size + order[i]]++;
  }
  return table_score(counts, size, TRIALS);
}

/* The difference of two neighbours, modulo the size, is anything but 0. Few pairs are taken from
 * each order, so that they are independent. */
static double neighbour_differences(shuffle kind, int64_t size) {
  enum { CELLS = 1024 };
  int64_t order[32], counts[CELLS] = {0};
  double shares[CELLS];
  for (int64_t cell = 0; cell < CELLS; cell++) {
    int64_t differences = size / CELLS + (cell < size % CELLS) - (cell == 0);
    shares[cell] = (double)differences;
  }
  for (int64_t trial = 0; trial < 30000; trial++) {
    fill(make(kind, size, 1, trial), trial % (size - 32), 32, order);
    for (int i = 0; i < 32; i += 2) counts[(order[i + 1] - order[i] + size) % size % CELLS]++;
  }
  return chi_squared_score(counts, shares, CELLS);
}

/* Each sample has BATCH - 1 companions, which takes `size` degrees of freedom from the pairs. */
static double shared_batches(shuffle kind, int64_t size) {
  enum { TRIALS = 5000, BATCH = 8 };
  static int64_t counts[264][264];
  int64_t order[264];
  memset(counts, 0, sizeof counts);
  for (int64_t trial = 0; trial < TRIALS; trial++) {
    fill(make(kind, size, 2, trial), 0, size, order);
    for (int64_t i = 0; i < size; i++)
      for (int64_t j = i - i % BATCH; j < i; j++) counts[order[i]][order[j]]++;
  }
  double n = (double)size, chance = (BATCH - 1) / (n - 1), sum = 0;
  for (int64_t a = 0; a < size; a++)
    for (int64_t b = 0; b < a; b++)
      sum += pow((double)(counts[a][b] + counts[b][a]) - TRIALS * chance, 2);
  return normal_score(sum / (TRIALS * chance * (1 - chance)) * (n - 3) / (n - 1), n * (n - 3) / 2);
}

/* One order must say nothing about that of the next seed, the next epoch, or a trade of the two. */
static double adjacent_runs(shuffle kind, int64_t size) {
  enum { TRIALS = 3000 };
  const int64_t pairs[][4] = {{0, 0, 1, 0}, {0, 0, 0, 1}, {1, 0, 0, 1}};
  double worst = 0;
  for (int k = 0; k < COUNT(pairs); k++) {
    int64_t one[64], other[64], counts[64 * 64] = {0};
    for (int64_t trial = 0; trial < TRIALS; trial++) {
      int64_t seed = trial % 50 * 2, epoch = trial / 50 * 2;
      fill(make(kind, size, seed + pairs[k][0], epoch + pairs[k][1]), 0, size, one);
      fill(make(kind, size, seed + pairs[k][2], epoch + pairs[k][3]), 0, size, other);
      for (int64_t i = 0; i < size; i++) counts[one[i] * size + other[i]]++;
    }
    worst = fmax(worst, fabs(table_score(counts, size, TRIALS)));
  }
  return worst;
}

/* `sizes` ends with 0. */
static void check_measure(double (*measure)(shuffle, int64_t), const int64_t *sizes,
                          shuffle weakened) {
  double weakened_score = 0;
  for (; *sizes; sizes++) {
    double score = measure(shipped, *sizes);
    require(fabs(score) < SCORE_LIMIT, "the score for %" PRId64 " samples is %.1f", *sizes, score);
    if (weakened_score < 2 * SCORE_LIMIT) weakened_score = fabs(measure(weakened, *sizes));
  }
  require(weakened_score >= 2 * SCORE_LIMIT, "the weakened shuffle passes");
}

static void all_orders_of_up_to_six_samples_are_equally_likely(void **state) {
  (void)state;
  check_measure(all_orders, (int64_t[]){2, 3, 4, 5, 6, 0}, (shuffle){.rounds = 2});
}

static void odd_and_even_orders_are_equally_likely(void **state) {
  (void)state;
  check_measure(parity, (int64_t[]){8, 16, 64, 255, 256, 1024, 4096, 0}, (shuffle){.rounds = 0});
}

static void any_sample_is_equally_likely_at_any_position(void **state) {
  (void)state;
  check_measure(position_by_value, (int64_t[]){7, 16, 33, 100, 129, 0}, (shuffle){.rounds = 2});
}

static void neighbours_differ_by_any_amount(void **state) {
  (void)state;
  const int64_t sizes[] = {256, 1000, 1025, 65537, INT64_C(5000000000), 0};
  check_measure(neighbour_differences, sizes, (shuffle){.rounds = 4});
}

static void any_two_samples_share_a_batch_equally_often(void **state) {
  (void)state;
  check_measure(shared_batches, (int64_t[]){16, 40, 64, 256, 264, 0}, (shuffle){.rounds = 2});
}

static void adjacent_seeds_and_epochs_are_unrelated(void **state) {
  (void)state;
  check_measure(adjacent_runs, (int64_t[]){10, 64, 0}, (shuffle){SHD_ROUNDS, true});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sizes_around_powers_of_two_are_permuted),
      cmocka_unit_test(huge_orders_are_distinct_and_spread_over_their_range),
      cmocka_unit_test(runs_single_values_and_portable_code_agree),
      cmocka_unit_test(all_orders_of_up_to_six_samples_are_equally_likely),
      cmocka_unit_test(odd_and_even_orders_are_equally_likely),
      cmocka_unit_test(any_sample_is_equally_likely_at_any_position),
      cmocka_unit_test(neighbours_differ_by_any_amount),
      cmocka_unit_test(any_two_samples_share_a_batch_equally_often),
      cmocka_unit_test(adjacent_seeds_and_epochs_are_unrelated),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
