#include "dealing.h"

#include "collate.h"

#include <stdlib.h>
#include <string.h>

trace orders_of(source from, const char *settings) {
  return plan_of(from, 1, text("%s global-batch=all", settings));
}

static int64_t planned_size(const shardeal_options *options, int ranks, int64_t run_step,
                            int64_t epoch_size) {
  const char *size = shardeal_options_get(options, "batch-size");
  if (size) return strtoll(size, NULL, 10) * ranks;
  size = shardeal_options_get(options, "global-batch");
  if (size) return strcmp(size, "all") == 0 ? epoch_size : strtoll(size, NULL, 10);
  size = shardeal_options_get(options, "schedule");
  for (; run_step > 0 && strchr(size, ','); run_step--) size = strchr(size, ',') + 1;
  return strtoll(size, NULL, 10);
}

/* The real samples of a step with `size` planned for it, `next` for the step after it, and `left`
 * in the epoch. */
static int64_t real_size(const shardeal_options *options, int64_t left, int64_t size,
                         int64_t next) {
  if (left <= size) return left;
  bool balances =
      !shardeal_options_get(options, "tail") || option_entry(options, "tail", "balance");
  int64_t rest = left - size;
  if (!balances || 2 * rest >= next) return size;
  int64_t half = (left + 1) / 2;
  if (left - half > next) return left - next; /* neither step may pass its planned size */
  return half < size ? half : size;
}

/* Under a local shuffle the ranks take turns at getting one more, so that all shards last. */
static void check_counts(const traced_step *step, int ranks, int64_t total, bool is_local) {
  for (int rank = 0; rank < ranks; rank++) {
    int64_t count = step->real[rank].count + step->filler[rank].count;
    if (is_local)
      assert_in_range(count, total / ranks, (total + ranks - 1) / ranks);
    else
      assert_equal(count, total / ranks + (rank < total % ranks));
  }
}

static void check_step(const traced_step *step, int ranks, const shardeal_options *options,
                       id_list order, id_list real, int64_t filler_count) {
  id_list filler = {0}, expected_filler = id_range(0, filler_count);
  for (int rank = 0; rank < ranks; rank++) filler = joined(filler, step->filler[rank]);
  for (int64_t i = 0; i < filler_count; i++) expected_filler.ids[i] = order.ids[i % order.count];
  assert_equal(ids_of_step(step).count, real.count);
  assert_equal(filler.count, filler_count);
  if (shardeal_options_get(options, "cost")) {
    assert_same_set(ids_of_step(step), real);
    assert_same_set(filler, expected_filler);
    for (int rank = 0; real.count >= ranks && rank < ranks; rank++)
      assert_true(step->real[rank].count + step->filler[rank].count > 0);
    return;
  }
  bool is_local = option_entry(options, "shuffle", "local");
  check_counts(step, ranks, real.count + filler_count, is_local);
  if (is_local) return;
  assert_same_list(ids_of_step(step), real);
  assert_same_list(filler, expected_filler);
}

void check_steps(trace run, trace orders, const shardeal_options *options) {
  bool drops = option_entry(options, "tail", "drop"), pads = option_entry(options, "tail", "pad");
  int64_t run_step = 0;
  for (int64_t epoch = 0; epoch < orders.count; epoch++) {
    id_list order = ids_of_epoch(orders, epoch);
    for (int64_t done = 0, ends = 0; !ends; run_step++) {
      int64_t size = planned_size(options, run.ranks, run_step, order.count);
      int64_t next = planned_size(options, run.ranks, run_step + 1, order.count);
      int64_t real = real_size(options, order.count - done, size, next);
      const traced_step *step = step_at(run, run_step);
      check_step(step, run.ranks, options, order, sublist(order, done, real),
                 pads ? size - real : 0);
      done += real;
      ends = order.count - done < (drops ? next : 1);
      assert_equal(step->epoch, epoch);
      assert_equal(step->ends_epoch, ends);
    }
  }
  assert_equal(run.count, run_step);
}

bool fits_budget(const synthetic *data, const shardeal_options *options, id_list samples) {
  for (int level = -1; level < shardeal_schema_level_count(data->schema); level++) {
    const char *name = level < 0 ? "sample" : shardeal_schema_level(data->schema, level);
    const char *budget = option_entry(options, "max-rows", name);
    const char *markers = option_entry(options, "markers", name);
    int64_t rows = rows_in(data, name, samples.ids, samples.count);
    for (int64_t i = 0; option_entry(options, "pad", name) && i < samples.count; i++) {
      int64_t padded = samples.count * rows_in(data, name, samples.ids + i, 1);
      if (padded > rows) rows = padded;
    }
    if (markers) rows += 2 * strtoll(markers, NULL, 10) * samples.count;
    if (budget && rows > strtoll(budget, NULL, 10)) return false;
  }
  return true;
}

static id_list without_oversized(id_list order, const synthetic *data,
                                 const shardeal_options *options) {
  id_list kept = {0, id_range(0, order.count).ids};
  for (int64_t i = 0; i < order.count; i++)
    if (fits_budget(data, options, sublist(order, i, 1))) kept.ids[kept.count++] = order.ids[i];
  return kept;
}

/* Each rank takes the next samples until one doesn't fit. */
static void check_filled_in_turn(const traced_step *step, int ranks, id_list left,
                                 const synthetic *data, const shardeal_options *options) {
  for (int rank = 0; rank < ranks; rank++) {
    id_list got = step->real[rank];
    assert_same_list(got, sublist(left, 0, got.count));
    if (got.count < left.count)
      assert_false(fits_budget(data, options, sublist(left, 0, got.count + 1)));
    left = sublist(left, got.count, left.count - got.count);
  }
}

void check_budgets(trace run, trace orders, const synthetic *data,
                   const shardeal_options *options) {
  int64_t run_step = 0;
  for (int64_t epoch = 0; epoch < orders.count; epoch++) {
    id_list left = without_oversized(ids_of_epoch(orders, epoch), data, options);
    while (left.count > 0) {
      const traced_step *step = step_at(run, run_step++);
      id_list got = ids_of_step(step);
      assert_true(got.count > 0);
      assert_same_set(got, sublist(left, 0, got.count));
      for (int rank = 0; rank < run.ranks; rank++)
        assert_true(fits_budget(data, options, step->real[rank]));
      bool is_near_end = step->ends_epoch || (step->next && step->next->ends_epoch);
      if (!is_near_end && !shardeal_options_get(options, "cost"))
        check_filled_in_turn(step, run.ranks, left, data, options);
      left = sublist(left, got.count, left.count - got.count);
      assert_equal(step->epoch, epoch);
      assert_equal(step->ends_epoch, left.count == 0);
    }
  }
  assert_equal(run.count, run_step);
}
