/* The local shuffle, and the block shuffle for data larger than memory. */
#include "support/collate.h"
#include "support/dealing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void a_local_shuffle_moves_only_the_surplus_and_only_at_the_end(void) {
  const synthetic *data = graphs(90); /* in shards of 40, 0 and 50 */
  source from = open_source(data, IN_MEMORY, "");
  trace run = run_of(from, "batch-size=5 shuffle=local epochs=2");
  check_steps(run, orders_of(from, "epochs=2"), options_of("batch-size=5 shuffle=local"));
  assert_false(same_lists(ids_of_epoch(run, 0), ids_of_epoch(run, 1)));
  for (int64_t epoch = 0; epoch < 2; epoch++) {
    assert_same_set(ids_of_epoch(run, epoch), id_range(0, 90));
    int64_t first = part_start(data, job.size, job.rank),
            end = part_start(data, job.size, job.rank + 1), taken = 0;
    for (const traced_step *step = run.first; step; step = step->next) {
      id_list own = step->real[job.rank];
      for (int64_t i = 0; step->epoch == epoch && i < own.count; i++, taken++)
        assert_equal(own.ids[i] >= first && own.ids[i] < end, taken < end - first);
    }
  }
}

static void a_local_shuffle_of_even_shards_uses_no_network(void) {
  const synthetic *data = graphs(20 * (int64_t)job.size);
  shardeal_dataset *dataset;
  assert_ok(shardeal_dataset_from_arrays(job.comm, data->schema,
                                         samples_of(data, 20 * (int64_t)job.rank, 20, 1),
                                         options_of(""), &dataset, &failure));
  loader from =
      open_loader(view_of((source){.data = data}, dataset), "batch-size=4 shuffle=local epochs=2");
  assert_same_set(ids_of_epoch(record(from, TO_THE_END), 1), id_range(0, data->size));
  assert_equal(shardeal_sampler_statistic(from.sampler, SHARDEAL_STATISTIC_BYTES_RECEIVED), 0);
}

static void a_local_shuffle_is_uniform_within_a_shard(void) {
  trace run = plan_of(open_source(bytes(12), 1, ""), 3, "batch-size=4 shuffle=local epochs=1500");
  int64_t pairs[16] = {0};
  for (const traced_step *step = run.first; step; step = step->next)
    pairs[step->real[0].ids[1] % 4 * 4 + step->real[2].ids[1] % 4]++;
  assert_true(fabs(chi_squared_score(pairs, NULL, 16)) < SCORE_LIMIT);
}

static void a_block_shuffle_is_exact_and_the_same_on_any_rank_count(void) {
  const char *shapes[] = {"block=1 window=1",   "block=7 window=30",    "block=8 window=32",
                          "block=5 window=500", "block=200 window=200", ""};
  source from = open_source(graphs(101), 3, "");
  for (int k = 0; k < COUNT(shapes); k++) {
    const char *choice = text("shuffle=block epochs=2 %s", shapes[k]);
    const char *settings =
        text("%s global-batch=%d tail=%s", choice, k % 2 ? 45 : 11, k % 3 ? "balance" : "pad");
    trace orders = orders_of(from, choice);
    assert_same_set(ids_of_epoch(orders, 1), id_range(0, 101));
    assert_false(same_lists(ids_of_epoch(orders, 0), ids_of_epoch(orders, 1)));
    check_steps(run_of(from, settings), orders, options_of(settings));
  }
}

static void a_window_mixes_a_few_runs_of_neighbours_from_all_over_the_set(void) {
  enum { SIZE = 4096, BLOCK = 16, WINDOW = 256 };
  id_list order = ids_of_epoch(
      orders_of(open_source(bytes(SIZE), 1, ""), "shuffle=block block=16 window=256"), 0);
  for (int64_t first = 0; first < SIZE; first += WINDOW) {
    const int64_t *mixed = order.ids + first, *ids = sorted(sublist(order, first, WINDOW)).ids;
    int64_t runs = 1, near = 0;
    for (int i = 1; i < WINDOW; i++) {
      runs += ids[i] != ids[i - 1] + 1;
      near += llabs(mixed[i] - mixed[i - 1]) < BLOCK;
    }
    assert_in_range(runs, WINDOW / BLOCK / 2, WINDOW / BLOCK + 1);
    assert_true(ids[WINDOW - 1] - ids[0] > SIZE / 2 && near < WINDOW / 5);
  }
}

/* 24 MiB in samples of 8 KiB, of which the naive collate checks a few columns. */
static const synthetic *large_data(void) {
  synthetic *data = blank_data(13, 3072);
  add_field(data, "row", SHARDEAL_INT64, NULL, 1024, NULL, 0);
  add_field(data, "token", SHARDEAL_INT16, "token", 0, NULL, 9);
  return data;
}

static void data_larger_than_the_cap_is_read_window_by_window_in_the_same_order(void) {
  const synthetic *data = large_data();
  source capped = open_source(data, 1, "memory=6M"), roomy = open_source(data, 1, "");
  const char *orders[] = {"shuffle=block block=16 window=64", "shuffle=none"};
  for (int k = 0; k < COUNT(orders); k++) {
    const char *settings = text("%s global-batch=30 columns=row=0.002 one-hot=token", orders[k]);
    loader from = open_loader(capped, settings);
    assert_same_shares(record(from, TO_THE_END), plan_of(roomy, job.size, settings));
    double read = shardeal_sampler_statistic(from.sampler, SHARDEAL_STATISTIC_BYTES_READ);
    assert_in_range(sum_over_ranks((int64_t)read), 24 << 20, 30 << 20);
    fetch_batch(from, (int64_t[]){3071, 0, 1500, 0}, 4);
    close_now(from.sampler);
  }
}

static void a_global_shuffle_that_does_not_fit_stays_in_the_files(void) {
  source from = open_source(large_data(), 1, "memory=6M");
  assert_same_shares(run_of(from, "batch-size=8"), plan_of(from, job.size, "batch-size=8"));
  assert_agreed(try_run(from, "batch-size=8 hold=memory"), SHARDEAL_ERROR_MEMORY, "hold=auto");
  assert_agreed(shardeal_dataset_load(from.dataset, &failure), SHARDEAL_ERROR_MEMORY, "hold=auto");
}

static void a_window_that_does_not_fit_is_refused_with_one_that_would(void) {
  source from = open_source(large_data(), 1, "memory=6M");
  const char *settings = "global-batch=30 shuffle=block block=16 steps=20";
  assert_agreed(try_run(from, text("%s window=3000", settings)), SHARDEAL_ERROR_MEMORY,
                "3000&option window=");
  long long advised = 0;
  for (const char *at = failure.message; (at = strstr(at, "window=")); at++)
    advised = strtoll(at + strlen("window="), NULL, 10);
  assert_in_range(advised, 16, 2999);
  assert_status(try_run(from, text("%s window=%lld", settings, advised)), SHARDEAL_END, "");
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(a_local_shuffle_moves_only_the_surplus_and_only_at_the_end, EVERYWHERE),
      TEST(a_local_shuffle_of_even_shards_uses_no_network, EXCHANGED),
      TEST(a_local_shuffle_is_uniform_within_a_shard, ALONE),
      TEST(a_block_shuffle_is_exact_and_the_same_on_any_rank_count, EVERYWHERE),
      TEST(a_window_mixes_a_few_runs_of_neighbours_from_all_over_the_set, ALONE),
      TEST(data_larger_than_the_cap_is_read_window_by_window_in_the_same_order, EVERYWHERE),
      TEST(a_global_shuffle_that_does_not_fit_stays_in_the_files, EVERYWHERE),
      TEST(a_window_that_does_not_fit_is_refused_with_one_that_would, EVERYWHERE),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
