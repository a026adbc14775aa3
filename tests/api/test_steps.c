/* Epochs, step sizes, schedules, and going to any step. */
#include "support/collate.h"
#include "support/dealing.h"

static source some_graphs(void) {
  return open_source(graphs(50), IN_MEMORY, "");
}

static void every_size_and_tail_follows_the_table(void) {
  const char *tails[] = {"balance", "keep", "drop", "pad"};
  for (int64_t size = 1; size <= 26; size++) {
    source from = open_source(bytes(size), IN_MEMORY, "");
    trace orders = orders_of(from, "epochs=2");
    for (int batch = 1; batch <= 9; batch++)
      for (int tail = 0; tail < COUNT(tails); tail++) {
        if (size < batch && tail == 2) continue;
        const char *settings = text("epochs=2 global-batch=%d tail=%s", batch, tails[tail]);
        check_steps(plan_of(from, 1 + batch % 4, settings), orders, options_of(settings));
      }
  }
}

static void epochs_advance_and_reshuffle_by_themselves(void) {
  source from = some_graphs();
  trace run = run_of(from, "batch-size=7 epochs=3");
  for (int64_t epoch = 0; epoch < 3; epoch++) {
    assert_same_set(ids_of_epoch(run, epoch), id_range(0, 50));
    assert_false(same_lists(ids_of_epoch(run, epoch), ids_of_epoch(run, (epoch + 1) % 3)));
  }
  assert_false(
      same_lists(ids_of_epoch(run_of(from, "batch-size=7 seed=1"), 0), ids_of_epoch(run, 1)));
}

static void an_endless_run_goes_on_until_its_step_limit(void) {
  source from = some_graphs();
  trace expected = run_of(from, "global-batch=20 epochs=9");
  assert_same_shares(record(open_loader(from, "global-batch=20 epochs=forever"), 27), expected);
  assert_same_shares(run_of(from, "global-batch=20 epochs=forever steps=8"),
                     steps_between(expected, 0, 8));
  assert_equal(run_of(from, "global-batch=20 steps=8").count, 3);
}

static void the_end_repeats(void) {
  loader from = open_loader(some_graphs(), "global-batch=30");
  assert_equal(record(from, TO_THE_END).count, 2);
  assert_equal(record(from, 1).status, SHARDEAL_END);
}

static void unshuffled_passes_keep_the_order_of_ids(void) {
  trace run = run_of(some_graphs(), "batch-size=4 shuffle=none epochs=2 seed=9");
  assert_same_list(ids_of_epoch(run, ALL_EPOCHS), joined(id_range(0, 50), id_range(0, 50)));
}

static void the_whole_set_can_be_one_step(void) {
  trace run = run_of(some_graphs(), "global-batch=all epochs=2");
  assert_equal(run.count, 2);
  assert_same_set(ids_of_step(run.last), id_range(0, 50));
}

static void a_random_seed_is_one_seed_and_can_be_replayed(void) {
  source from = some_graphs();
  loader drawn = open_loader(from, "batch-size=9 seed=random");
  uint64_t seed = shardeal_sampler_seed(drawn.sampler);
  assert_same_shares(record(drawn, TO_THE_END),
                     run_of(from, text("batch-size=9 seed=%" PRIu64, seed)));
  assert_true(shardeal_sampler_seed(open_loader(from, "batch-size=9 seed=random").sampler) != seed);
}

static void a_schedule_runs_across_epochs_and_repeats_its_last_size(void) {
  source from = some_graphs();
  trace orders = orders_of(from, "epochs=3");
  const char *schedules[] = {"1,2,4,8,16,3,5,7,30,9", "40,30,2,48,11", "5,44,16", "50,1,49,23"};
  const char *tails[] = {"balance", "keep", "pad", "drop"};
  for (int k = 0; k < COUNT(schedules); k++)
    for (int tail = 0; tail < COUNT(tails); tail++) {
      const char *settings = text("epochs=3 schedule=%s tail=%s", schedules[k], tails[tail]);
      check_steps(run_of(from, settings), orders, options_of(settings));
    }
}

/* Sizes 3, 6, 9, 12, 12, ...; and 0 at the step in `context`. */
static shardeal_status grow(void *context, int64_t run_step, int64_t *size, shardeal_error *error) {
  (void)error;
  const int64_t *bad_step = context;
  *size = run_step < 3 ? 3 * (run_step + 1) : 12;
  if (bad_step && run_step == *bad_step) *size = 0;
  return SHARDEAL_OK;
}

static shardeal_status give_up(void *context, int64_t run_step, int64_t *size,
                               shardeal_error *error) {
  *size = 5;
  if (run_step < 4 || job.rank != *(const int *)context) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_CALLBACK, "no size today");
}

static shardeal_options *scheduled(shardeal_schedule schedule, void *context) {
  shardeal_options *options = options_of("epochs=2");
  shardeal_options_set_schedule(options, schedule, context);
  return options;
}

static void a_schedule_can_be_a_callback(void) {
  source from = some_graphs();
  assert_same_shares(record(open_loader_with(from, scheduled(grow, NULL)), TO_THE_END),
                     run_of(from, "epochs=2 schedule=3,6,9,12"));
}

static void a_failing_schedule_fails_the_run_on_all_ranks(void) {
  int64_t bad_step = 2;
  int bad_rank = job.size - 1;
  assert_agreed(try_run_with(some_graphs(), scheduled(grow, &bad_step)), SHARDEAL_ERROR_ARGUMENT,
                "schedule&0&2");
  assert_agreed(try_run_with(some_graphs(), scheduled(give_up, &bad_rank)), SHARDEAL_ERROR_CALLBACK,
                "no size today");
}

static const char *const kinds[] = {"global-batch=12",
                                    "global-batch=12 tail=drop",
                                    "schedule=3,20,7,11",
                                    "batch-size=5 replace",
                                    "max-rows=node=20,edge=30",
                                    "batch-size=5 shuffle=local",
                                    "batch-size=5 cost=edge",
                                    "batch-size=5 columns=y=0.5",
                                    "batch-size=5 shuffle=block block=4 window=16"};

static void the_sampler_knows_its_place_and_the_length_of_each_epoch(void) {
  source data = open_source(graphs(50), 1, "");
  for (int k = 0; k < COUNT(kinds); k++) {
    trace run = plan_of(data, job.size, text("%s epochs=3", kinds[k]));
    loader from = open_loader(data, text("%s epochs=2", kinds[k]));
    int64_t run_step = 0, steps;
    for (const traced_step *step = run.first; step; step = step->next, run_step++) {
      if (step->ends_epoch) {
        assert_ok(shardeal_sampler_steps_in_epoch(from.sampler, step->epoch, &steps, &failure));
        assert_equal(steps, step->step + 1);
      }
      if (step->epoch == 2) continue;
      assert_equal(shardeal_sampler_epoch(from.sampler), step->epoch);
      assert_equal(shardeal_sampler_step(from.sampler), step->step);
      assert_equal(shardeal_sampler_run_step(from.sampler), run_step);
      next_batch(from);
    }
    close_now(from.sampler);
  }
}

static void any_step_can_be_had_without_moving_the_run(void) {
  source data = open_source(graphs(50), 1, "");
  uint64_t random = 1;
  for (int k = 0; k < COUNT(kinds); k++) {
    trace run = run_of(data, text("%s epochs=3", kinds[k]));
    loader from = open_loader(data, text("%s epochs=3", kinds[k]));
    for (int64_t done = 0; done < 4; done++) {
      int64_t wanted = done ? pick(&random, 0, run.count - 1) : run.count - 1;
      const traced_step *step = step_at(run, wanted);
      shardeal_batch *batch;
      trace got = {0};
      assert_ok(shardeal_sampler_batch_at(from.sampler, step->epoch, step->step, &batch, &failure));
      trace_batch(&got, from, hold(batch));
      assert_same_shares(got, steps_between(run, wanted, wanted + 1));
      assert_same_shares(record(from, 1), steps_between(run, done, done + 1));
    }
    close_now(from.sampler);
  }
}

static void a_seek_goes_forwards_and_backwards_even_after_the_end(void) {
  source data = open_source(graphs(50), 1, "");
  for (int k = 0; k < COUNT(kinds); k++) {
    trace run = run_of(data, text("%s epochs=3", kinds[k]));
    loader from = open_loader(data, text("%s epochs=3", kinds[k]));
    const int64_t targets[] = {run.count / 2, run.count - 2, 1, 0};
    for (int i = 0; i < COUNT(targets); i++) {
      const traced_step *step = step_at(run, targets[i]);
      assert_ok(shardeal_sampler_seek(from.sampler, step->epoch, step->step, &failure));
      assert_equal(shardeal_sampler_run_step(from.sampler), targets[i]);
      int64_t end = targets[i] + 3 < run.count ? targets[i] + 3 : run.count;
      assert_same_shares(record(from, 3), steps_between(run, targets[i], end));
    }
    close_now(from.sampler);
  }
}

static void a_far_epoch_is_reached_at_once(void) {
  loader from = open_loader(some_graphs(), "global-batch=10 epochs=forever");
  assert_ok(shardeal_sampler_seek(from.sampler, INT64_C(1) << 40, 0, &failure));
  assert_equal(shardeal_sampler_run_step(from.sampler), INT64_C(5) << 40);
  assert_same_set(ids_of_epoch(record(from, 5), INT64_C(1) << 40), id_range(0, 50));
}

static void a_step_that_does_not_exist_is_refused_and_the_run_goes_on(void) {
  loader from = open_loader(some_graphs(), "global-batch=10");
  shardeal_batch *batch;
  int64_t steps;
  assert_agreed(shardeal_sampler_seek(from.sampler, 0, 77, &failure), SHARDEAL_ERROR_ARGUMENT,
                "77");
  assert_agreed(shardeal_sampler_seek(from.sampler, -3, 0, &failure), SHARDEAL_ERROR_ARGUMENT,
                "-3");
  assert_agreed(shardeal_sampler_batch_at(from.sampler, 0, 5, &batch, &failure),
                SHARDEAL_ERROR_ARGUMENT, "5");
  assert_null(batch);
  assert_status(shardeal_sampler_steps_in_epoch(from.sampler, -1, &steps, &failure),
                SHARDEAL_ERROR_ARGUMENT, "-1");
  assert_same_set(ids_of_epoch(record(from, TO_THE_END), 0), id_range(0, 50));
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(every_size_and_tail_follows_the_table, ALONE),
      TEST(epochs_advance_and_reshuffle_by_themselves, EVERYWHERE),
      TEST(an_endless_run_goes_on_until_its_step_limit, EVERYWHERE),
      TEST(the_end_repeats, EVERYWHERE),
      TEST(unshuffled_passes_keep_the_order_of_ids, EVERYWHERE),
      TEST(the_whole_set_can_be_one_step, EVERYWHERE),
      TEST(a_random_seed_is_one_seed_and_can_be_replayed, EVERYWHERE),
      TEST(a_schedule_runs_across_epochs_and_repeats_its_last_size, EVERYWHERE),
      TEST(a_schedule_can_be_a_callback, EVERYWHERE),
      TEST(a_failing_schedule_fails_the_run_on_all_ranks, EVERYWHERE),
      TEST(the_sampler_knows_its_place_and_the_length_of_each_epoch, EVERYWHERE),
      TEST(any_step_can_be_had_without_moving_the_run, EVERYWHERE),
      TEST(a_seek_goes_forwards_and_backwards_even_after_the_end, EVERYWHERE),
      TEST(a_far_epoch_is_reached_at_once, EVERYWHERE),
      TEST(a_step_that_does_not_exist_is_refused_and_the_run_goes_on, EVERYWHERE),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
