/* The promises, at several rank counts: exactly once, equal steps, any rank count. */
#include "support/collate.h"
#include "support/dealing.h"

static const int rank_counts[] = {1, 2, 3, 4, 7};
static const char *const tails[] = {"balance", "keep", "drop", "pad"};

static void on_every_rank_count(void (*check)(void)) {
  for (int k = 0; k < COUNT(rank_counts); k++) {
    if (enter_ranks(rank_counts[k])) check();
    leave_ranks();
  }
}

/* `choice` says which samples, and `steps` how they are cut. */
static trace check_run(source from, const char *choice, const char *steps) {
  trace orders = orders_of(from, choice);
  for (int64_t epoch = 0; epoch < orders.count; epoch++)
    assert_same_set(ids_of_epoch(orders, epoch), id_range(0, from.data->size));
  const char *settings = text("%s %s", choice, steps);
  trace run = run_of(from, settings);
  check_steps(run, orders, options_of(settings));
  return run;
}

static void check_tails(void) {
  source from = open_source(graphs(53), 1, "");
  for (int tail = 0; tail < COUNT(tails); tail++)
    for (int size = 10; size <= 11; size++) /* these leave 3 samples, and 9 */
      check_run(from, "seed=5 epochs=2", text("global-batch=%d tail=%s", size, tails[tail]));
}

static void every_tail_cuts_the_same_order_on_any_rank_count(void) {
  on_every_rank_count(check_tails);
}

static void check_tiny_sets(void) {
  for (int64_t size = 1; size <= 5; size += 4) {
    source from = open_source(graphs(size), size == 1 ? 1 : 3, "");
    check_run(from, "epochs=2", "batch-size=8 tail=balance");
    check_run(from, "epochs=2", "batch-size=8 tail=pad");
    check_run(from, "epochs=2", "global-batch=2 tail=keep");
    assert_agreed(try_run(from, "batch-size=8 tail=drop"), SHARDEAL_ERROR_ARGUMENT, "drop");
  }
}

static void fewer_samples_than_ranks_or_than_a_batch_work(void) {
  on_every_rank_count(check_tiny_sets);
}

static void check_ways_to_run(void) {
  source from = open_source(graphs(61), IN_MEMORY, "");
  const char *ways[] = {"prefetch=0", "prefetch=0 threads=3 simd=off", "prefetch=1 simd=off",
                        "prefetch=9 threads=3"};
  for (int k = 0; k < COUNT(ways); k++)
    check_run(from, "epochs=2", text("batch-size=4 %s", ways[k]));
  check_run(from, "epochs=2", text("batch-size=4 %s", ways[job.rank % COUNT(ways)]));
}

static void threads_prefetch_and_simd_change_nothing_and_may_differ_by_rank(void) {
  on_every_rank_count(check_ways_to_run);
}

static void files_and_memory_hold_the_same_data_set(void) {
  const synthetic *data = graphs(45);
  source memory = open_source(data, IN_MEMORY, "");
  trace expected = run_of(memory, "batch-size=3");
  for (int files = 1; files <= 4; files += 3) {
    source from = open_source(data, files, "");
    assert_same_shares(run_of(from, "batch-size=3"), expected);
    assert_equal(shardeal_dataset_fingerprint(from.dataset),
                 shardeal_dataset_fingerprint(memory.dataset));
  }
}

static void one_sample_over_a_full_step_does_not_hang(void) {
  if (enter_ranks(4)) {
    source from = open_source(bytes(4097), 1, "");
    assert_equal(check_run(from, "", "batch-size=1024 tail=keep").count, 2);
    assert_equal(ids_of_step(check_run(from, "", "batch-size=1024").last).count, 2048);
  }
  leave_ranks();
}

static void copies_do_not_change_the_batches(void) {
  const synthetic *data = graphs(70);
  const char *runs[] = {"global-batch=13 epochs=2", "batch-size=2 weights=weight cost=edge",
                        "max-rows=node=12 remap=token one-hot=label"};
  source one = open_source(data, 1, "");
  for (int copies = 2; copies <= 7; copies += copies - 1) {
    source many = open_source(data, copies == 3 ? 1 : 3, text("copies=%d", copies));
    for (int k = 0; k < COUNT(runs); k++)
      assert_same_shares(run_of(many, runs[k]), plan_of(one, job.size, runs[k]));
  }
}

static void with_a_copy_on_every_host_nothing_travels(void) {
  for (int copies = 1; copies <= job.size; copies += job.size - 1) {
    loader from =
        open_loader(open_source(graphs(70), 1, text("copies=%d", copies)), "batch-size=5");
    assert_same_set(ids_of_epoch(record(from, TO_THE_END), 0), id_range(0, 70));
    double bytes_in = shardeal_sampler_statistic(from.sampler, SHARDEAL_STATISTIC_BYTES_RECEIVED);
    assert_equal(sum_over_ranks((int64_t)bytes_in) > 0, copies == 1);
  }
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(every_tail_cuts_the_same_order_on_any_rank_count, TOGETHER),
      TEST(fewer_samples_than_ranks_or_than_a_batch_work, TOGETHER),
      TEST(threads_prefetch_and_simd_change_nothing_and_may_differ_by_rank, TOGETHER),
      TEST(files_and_memory_hold_the_same_data_set, EVERYWHERE),
      TEST(one_sample_over_a_full_step_does_not_hang, TOGETHER),
      TEST(copies_do_not_change_the_batches, EXCHANGED),
      TEST(with_a_copy_on_every_host_nothing_travels, EXCHANGED),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
