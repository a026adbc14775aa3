/* Draws with and without replacement, and explicit ids. */
#include "support/collate.h"
#include "support/dealing.h"

#include <math.h>

#define SIZE 45
#define FILES 4 /* of 11, 0, 14 and 20 samples */

/* Runs a little of it for real, and takes the many draws that a test needs from the plan. */
static void assert_drawn_by(source from, const char *choice, const double *shares) {
  const char *settings = text("%s global-batch=20 epochs=2", choice);
  check_steps(run_of(from, settings), orders_of(from, text("%s epochs=2", choice)),
              options_of(settings));
  id_list drawn = ids_of_epoch(orders_of(from, text("%s draws=50000", choice)), 0);
  int64_t counts[SIZE] = {0};
  assert_equal(drawn.count, 50000);
  for (int64_t i = 0; i < drawn.count; i++) counts[drawn.ids[i]]++;
  double score = chi_squared_score(counts, shares, SIZE);
  require(fabs(score) < SCORE_LIMIT, "the draws have the score %.1f", score);
}

static double *weights_of(const synthetic *data, const char *field) {
  double *shares = scratch(SIZE, sizeof *shares);
  for (int64_t id = 0; id < SIZE; id++) shares[id] = field ? (double)scalar_of(data, field, id) : 1;
  return shares;
}

/* Scales the samples' shares so that each file's add up to its own. */
static double *mixed(const synthetic *data, double *shares, const double *by_file) {
  for (int file = 0; file < FILES; file++) {
    int64_t first = part_start(data, FILES, file), end = part_start(data, FILES, file + 1);
    double sum = 0;
    for (int64_t id = first; id < end; id++) sum += shares[id];
    for (int64_t id = first; id < end; id++) shares[id] *= by_file[file] / sum;
  }
  return shares;
}

static source four_files(void) {
  return open_source(graphs(SIZE), FILES, "");
}

static void uniform_draws_are_uniform(void) {
  assert_drawn_by(four_files(), "replace", NULL);
}

static void a_draw_says_nothing_about_the_next_one_or_the_next_epoch(void) {
  trace orders = orders_of(open_source(bytes(12), IN_MEMORY, ""), "replace draws=20000 epochs=2");
  const int64_t *first = ids_of_epoch(orders, 0).ids, *second = ids_of_epoch(orders, 1).ids;
  int64_t neighbours[144] = {0}, epochs[144] = {0};
  for (int i = 0; i < 20000; i += 2) {
    neighbours[first[i] * 12 + first[i + 1]]++;
    epochs[first[i] * 12 + second[i]]++;
  }
  assert_true(fabs(chi_squared_score(neighbours, NULL, 144)) < SCORE_LIMIT);
  assert_true(fabs(chi_squared_score(epochs, NULL, 144)) < SCORE_LIMIT);
}

static void weighted_draws_follow_a_field_of_any_type(void) {
  const char *fields[] = {"weight", "label", "train"};
  source from = four_files();
  for (int k = 0; k < COUNT(fields); k++)
    assert_drawn_by(from, text("weights=%s", fields[k]), weights_of(from.data, fields[k]));
}

static void a_mix_gives_each_file_its_share(void) {
  source from = four_files();
  const double by_file[] = {3, 0, 0.5, 1};
  assert_drawn_by(from, "mix=3,0,0.5,1", mixed(from.data, weights_of(from.data, NULL), by_file));
  assert_drawn_by(from, "mix=3,0,0.5,1 weights=weight",
                  mixed(from.data, weights_of(from.data, "weight"), by_file));
}

static void draws_from_a_split_stay_inside_it(void) {
  source from = four_files();
  id_list left_out = ids_of_epoch(orders_of(from, "split=2,1 part=1"), 0);
  const char *choices[] = {"replace", "weights=weight", "mix=1,0,2,1",
                           "mix=1,0,2,1 weights=weight"};
  for (int k = 0; k < COUNT(choices); k++) {
    double *shares = weights_of(from.data, k % 2 ? "weight" : NULL);
    for (int64_t i = 0; i < left_out.count; i++) shares[left_out.ids[i]] = 0;
    if (k >= 2) mixed(from.data, shares, (double[]){1, 0, 2, 1});
    assert_drawn_by(from, text("%s split=2,1 part=0", choices[k]), shares);
  }
}

static void weighted_draws_do_not_depend_on_the_partition(void) {
  synthetic *data = blank_data(5, 500);
  add_field(data, "w", SHARDEAL_UINT64, NULL, 0, NULL, 0);
  id_list alone = id_range(0, 500);
  if (enter_ranks(1))
    alone = ids_of_epoch(run_of(open_source(data, 1, ""), "weights=w batch-size=99 tail=keep"), 0);
  leave_ranks();
  MPI_Bcast(alone.ids, 500, MPI_INT64_T, 0, job.comm);
  for (int files = 0; files <= 3; files += 3)
    assert_same_list(
        ids_of_epoch(run_of(open_source(data, files, ""), "weights=w batch-size=64"), 0), alone);
}

static void weights_of_any_magnitude_work(void) {
  synthetic *data = blank_data(6, SIZE);
  add_field(data, "w", SHARDEAL_FLOAT64, NULL, 0, NULL, 1);
  const number magnitudes[] = {1e-310L, 1e-30L, 1.7e308L};
  for (int k = 0; k < COUNT(magnitudes); k++) {
    plant(data, "w", 31, magnitudes[k]);
    id_list drawn =
        ids_of_epoch(run_of(open_source(data, IN_MEMORY, ""), "weights=w batch-size=9"), 0);
    assert_equal(drawn.count, SIZE);
    for (int64_t i = 0; i < SIZE; i++) assert_equal(drawn.ids[i], 31);
  }
}

static void one_draw_without_replacement_is_distinct_and_capped(void) {
  source from = four_files();
  id_list few = sorted(ids_of_step(run_of(from, "draws=10 global-batch=all").first));
  assert_equal(few.count, 10);
  for (int64_t i = 1; i < few.count; i++) assert_true(few.ids[i - 1] < few.ids[i]);
  assert_same_set(ids_of_epoch(run_of(from, "draws=900 global-batch=all"), 0), id_range(0, SIZE));
  assert_equal(ids_of_step(run_of(from, "draws=900 global-batch=all replace").first).count, 900);
}

static void short_draws_favour_no_sample(void) {
  source from = open_source(graphs(SIZE), 1, "");
  id_list drawn = ids_of_epoch(orders_of(from, "draws=2 epochs=2000"), ALL_EPOCHS);
  int64_t counts[SIZE] = {0};
  for (int64_t i = 0; i < drawn.count; i++) counts[drawn.ids[i]]++;
  assert_true(fabs(chi_squared_score(counts, NULL, SIZE)) < SCORE_LIMIT);
}

static void bad_weights_are_named(void) {
  const struct {
    number value;
    const char *words;
  } cases[] = {{-2.5, "-2.5"}, {NAN, "nan"}, {INFINITY, "inf"}};
  synthetic *data = graphs(SIZE);
  for (int k = 0; k < COUNT(cases); k++) {
    plant(data, "weight", 40, cases[k].value);
    assert_agreed(try_run(open_source(data, k, ""), "weights=weight batch-size=2"),
                  SHARDEAL_ERROR_DATA, text("weight&40&%s", cases[k].words));
  }
  synthetic *zeros = blank_data(6, SIZE);
  add_field(zeros, "w", SHARDEAL_FLOAT32, NULL, 0, NULL, 1);
  assert_agreed(try_run(open_source(zeros, IN_MEMORY, ""), "weights=w batch-size=2"),
                SHARDEAL_ERROR_DATA, "'w'&0");
}

static void a_bad_mix_is_named(void) {
  source from = four_files();
  assert_agreed(try_run(from, "mix=1,1 batch-size=2"), SHARDEAL_ERROR_ARGUMENT, "mix&2&4");
  assert_agreed(try_run(from, "mix=0,0,0,0 batch-size=2"), SHARDEAL_ERROR_ARGUMENT, "mix&0");
  assert_agreed(try_run(from, "mix=1,1,1,1 batch-size=2"), SHARDEAL_ERROR_DATA, "mix");
}

static void each_rank_fetches_any_ids_in_any_order_or_none(void) {
  loader from = open_loader(four_files(), "");
  uint64_t random = (uint64_t)job.rank;
  for (int64_t call = 0; call < 8; call++) {
    id_list wanted = id_range(0, call % 4 == job.rank || call == 7 ? 0 : pick(&random, 1, 90));
    for (int64_t i = 0; i < wanted.count; i++) wanted.ids[i] = pick(&random, 0, SIZE - 1);
    shardeal_batch *batch = fetch_batch(from, wanted.ids, wanted.count);
    trace_batch(&(trace){0}, from, batch);
    assert_equal(shardeal_batch_epoch(batch), -1);
    assert_equal(shardeal_batch_step(batch), call);
  }
  assert_agreed(run_out(from.sampler), SHARDEAL_ERROR_ARGUMENT, "batch-size");
}

static void a_fetch_leaves_the_run_in_place_and_reaches_outside_the_view(void) {
  source data = four_files();
  const char *settings = "batch-size=2 split=1,1 part=0 cast=float32 pad=node";
  trace expected = run_of(data, settings);
  loader from = open_loader(data, settings);
  for (int64_t done = 0; done < expected.count; done++) {
    fetch_batch(from, id_range(0, SIZE).ids, SIZE);
    assert_same_shares(record(from, 1), steps_between(expected, done, done + 1));
  }
}

static void an_id_out_of_range_on_one_rank_fails_that_fetch_on_all(void) {
  loader from = open_loader(four_files(), "");
  const int64_t bad[] = {SIZE, -1, INT64_C(1) << 32};
  for (int k = 0; k < COUNT(bad); k++) {
    shardeal_batch *batch;
    int64_t id = job.rank == job.size - 1 ? bad[k] : 0;
    assert_agreed(shardeal_sampler_fetch(from.sampler, &id, 1, &batch, &failure),
                  SHARDEAL_ERROR_ARGUMENT, text("%" PRId64, bad[k]));
    assert_null(batch);
    fetch_batch(from, (int64_t[]){44, 0}, 2);
  }
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(uniform_draws_are_uniform, EVERYWHERE),
      TEST(a_draw_says_nothing_about_the_next_one_or_the_next_epoch, ALONE),
      TEST(weighted_draws_follow_a_field_of_any_type, EVERYWHERE),
      TEST(a_mix_gives_each_file_its_share, EVERYWHERE),
      TEST(draws_from_a_split_stay_inside_it, EVERYWHERE),
      TEST(weighted_draws_do_not_depend_on_the_partition, TOGETHER),
      TEST(weights_of_any_magnitude_work, EVERYWHERE),
      TEST(one_draw_without_replacement_is_distinct_and_capped, EVERYWHERE),
      TEST(short_draws_favour_no_sample, ALONE),
      TEST(bad_weights_are_named, EVERYWHERE),
      TEST(a_bad_mix_is_named, ANY_STORE),
      TEST(each_rank_fetches_any_ids_in_any_order_or_none, EVERYWHERE),
      TEST(a_fetch_leaves_the_run_in_place_and_reaches_outside_the_view, EVERYWHERE),
      TEST(an_id_out_of_range_on_one_rank_fails_that_fetch_on_all, EVERYWHERE),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
