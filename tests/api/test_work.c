/* Even work: costs, budgets, static shapes, and plans that say the same as samplers. */
#include "support/collate.h"
#include "support/dealing.h"

#include <math.h>

static source some_graphs(int64_t size) {
  return open_source(graphs(size), 1, "");
}

static double cost_of(const synthetic *data, const char *cost, id_list samples) {
  if (shardeal_schema_find_level(data->schema, cost) >= 0)
    return (double)rows_in(data, cost, samples.ids, samples.count);
  double sum = 0;
  for (int64_t i = 0; i < samples.count; i++) sum += (double)scalar_of(data, cost, samples.ids[i]);
  return sum;
}

/* The busiest rank's cost over the mean, each summed over the steps. */
static double imbalance(trace run, const synthetic *data, const char *cost) {
  double busiest = 0, total = 0;
  for (const traced_step *step = run.first; step; step = step->next) {
    double most = 0;
    for (int rank = 0; rank < run.ranks; rank++)
      most = fmax(most, cost_of(data, cost, step->real[rank]));
    busiest += most;
    total += cost_of(data, cost, ids_of_step(step));
  }
  return busiest * run.ranks / total;
}

static void a_cost_evens_the_ranks_and_keeps_each_steps_samples(void) {
  source data = some_graphs(480);
  trace plain = run_of(data, "batch-size=16");
  const char *costs[] = {"edge", "weight"};
  for (int k = 0; k < COUNT(costs); k++) {
    loader from = open_loader(data, text("batch-size=16 cost=%s", costs[k]));
    trace run = record(from, TO_THE_END);
    assert_same_steps(run, plain);
    double even = imbalance(run, data.data, costs[k]);
    assert_true(even < 1.02 && imbalance(plain, data.data, costs[k]) > 1.08);
    assert_true(
        fabs(shardeal_sampler_statistic(from.sampler, SHARDEAL_STATISTIC_IMBALANCE) - even) < 1e-6);
  }
}

static void no_rank_is_left_empty_even_if_samples_cost_nothing(void) {
  synthetic *data = blank_data(12, 40);
  add_field(data, "free", SHARDEAL_FLOAT32, NULL, 0, NULL, 1);
  plant(data, "free", 3, 1e9);
  source from = open_source(data, IN_MEMORY, "");
  const char *sizes[] = {"batch-size=1", "global-batch=2", "global-batch=7 tail=pad"};
  for (int k = 0; k < COUNT(sizes); k++) {
    const char *settings = text("%s cost=free", sizes[k]);
    check_steps(run_of(from, settings), orders_of(from, ""), options_of(settings));
  }
}

static void a_cost_need_not_be_among_the_chosen_fields(void) {
  source all = some_graphs(60), few = open_source(all.data, 1, "fields=y");
  const char *choices[] = {"batch-size=4 cost=weight", "batch-size=4 cost=edge", "max-rows=node=20",
                           "batch-size=4 weights=weight"};
  for (int k = 0; k < COUNT(choices); k++)
    assert_same_shares(run_of(few, text("%s fields=y", choices[k])), run_of(all, choices[k]));
}

static void a_bad_cost_is_named(void) {
  synthetic *data = graphs(20);
  plant(data, "weight", 17, -3);
  assert_agreed(try_run(open_source(data, IN_MEMORY, ""), "batch-size=2 cost=weight"),
                SHARDEAL_ERROR_DATA, "weight&17&-3");
}

static void large_jobs_balance_within_groups_of_64_ranks(void) {
  source from = some_graphs(1500);
  shardeal_plan *plain = open_plan(from, 150, "batch-size=10"),
                *even = open_plan(from, 150, "batch-size=10 cost=edge");
  assert_ok(shardeal_plan_next(plain, &failure));
  assert_ok(shardeal_plan_next(even, &failure));
  for (int first = 0; first < 150; first += 64) {
    id_list by_count = {0}, by_cost = {0};
    double least = INFINITY, most = 0;
    for (int rank = first; rank < first + 64 && rank < 150; rank++) {
      const shardeal_share *share;
      assert_ok(shardeal_plan_share(plain, rank, &share, &failure));
      by_count = joined(by_count, (id_list){share->samples, (int64_t *)share->ids});
      assert_ok(shardeal_plan_share(even, rank, &share, &failure));
      id_list own = {share->samples, (int64_t *)share->ids};
      by_cost = joined(by_cost, own);
      assert_true(share->cost == cost_of(from.data, "edge", own));
      least = fmin(least, share->cost);
      most = fmax(most, share->cost);
    }
    assert_same_set(by_cost, by_count);
    assert_true(most - least <= 2);
  }
}

static trace check_budget(source from, const char *choice, const char *budget) {
  const char *settings = text("%s %s", choice, budget);
  trace run = run_of(from, settings);
  check_budgets(run, orders_of(from, choice), from.data, options_of(settings));
  return run;
}

static void ranks_fill_in_turn_up_to_their_budget(void) {
  source from = some_graphs(90);
  const char *budgets[] = {"max-rows=node=15",   "max-rows=node=6,edge=9 tail=keep",
                           "max-rows=sample=4",  "max-rows=sample=5,edge=20 cost=edge",
                           "max-rows=node=1000", "max-rows=node=20 markers=node=2"};
  for (int k = 0; k < COUNT(budgets); k++) check_budget(from, "epochs=2", budgets[k]);
  check_budget(from, "weights=weight draws=70", budgets[0]);
  check_budget(from, "shuffle=none split=2,1 part=0", budgets[3]);
}

static void batches_under_a_budget_are_nearly_full(void) {
  source from = some_graphs(4000);
  const char *budgets[] = {"max-rows=node=96", "max-rows=node=96 cost=node"}; /* 32 mean graphs */
  for (int k = 0; k < COUNT(budgets); k++) {
    trace run = plan_of(from, 4, budgets[k]);
    id_list ids = ids_of_epoch(steps_between(run, 0, run.count - 2), 0);
    assert_true(cost_of(from.data, "node", ids) >= 0.97 * 96 * 4 * (double)(run.count - 2));
  }
}

static void a_budgets_last_step_is_not_a_sliver(void) {
  source from = some_graphs(200);
  int slivers = 0;
  for (int seed = 0; seed < 30; seed++) {
    const char *settings = text("max-rows=node=%d seed=%d", 25 + seed, seed);
    trace kept = plan_of(from, 3, text("%s tail=keep", settings)),
          balanced = plan_of(from, 3, settings);
    assert_equal(balanced.count, kept.count);
    int64_t full = ids_of_step(step_at(kept, kept.count - 2)).count;
    slivers += 4 * ids_of_step(kept.last).count < full;
    assert_true(3 * ids_of_step(balanced.last).count >= full);
    for (int rank = 0; rank < 3; rank++) assert_true(balanced.last->real[rank].count > 0);
  }
  assert_true(slivers > 0);
}

static void an_oversized_sample_is_named_at_the_start_or_left_out_and_counted(void) {
  source data = some_graphs(90);
  int64_t first = -1, oversized = 0;
  for (int64_t id = 89; id >= 0; id--)
    if (rows_in(data.data, "edge", &id, 1) > 8) first = id, oversized++;
  shardeal_sampler *sampler;
  assert_agreed(
      shardeal_sampler_open(data.dataset, options_of("max-rows=edge=8"), &sampler, &failure),
      SHARDEAL_ERROR_DATA, text("sample %" PRId64 "&edge&skip-oversized", first));
  const char *budget = "max-rows=edge=8 skip-oversized";
  assert_equal(ids_of_epoch(check_budget(data, "epochs=2", budget), 1).count, 90 - oversized);
  assert_equal(
      shardeal_sampler_statistic(open_loader(data, budget).sampler, SHARDEAL_STATISTIC_OVERSIZED),
      oversized);
  assert_equal(shardeal_plan_oversized(open_plan(data, 5, budget)), oversized);
}

static void a_budget_that_no_sample_fits_is_an_error(void) {
  synthetic *data = graphs(20);
  data->shortest = 3;
  assert_agreed(
      try_run(open_source(data, IN_MEMORY, ""), "max-rows=node=2 skip-oversized epochs=forever"),
      SHARDEAL_ERROR_DATA, "");
}

static void static_shapes_pad_every_batch_to_one_shape(void) {
  source data = some_graphs(50);
  const char *extras[] = {"", "cost=edge owner=all index-layout=rows", "markers=node=1",
                          "pad-value=x=-1,y=2,label=-100 index-type=int32 one-hot=element"};
  for (int k = 0; k < COUNT(extras); k++) {
    const char *budget = text("max-rows=sample=6,node=16,edge=22 static-shapes %s", extras[k]);
    check_budget(data, "epochs=2", budget);
    loader from = open_loader(data, budget);
    const shardeal_spec *spec = shardeal_sampler_spec(from.sampler);
    shardeal_batch *empty = fetch_batch(from, NULL, 0);
    for (int i = 0; i < shardeal_spec_array_count(spec); i++)
      assert_equal(shardeal_array_elements(shardeal_spec_array(spec, i)),
                   shardeal_array_elements(shardeal_batch_array(empty, i)));
    assert_agreed(shardeal_sampler_fetch(from.sampler, id_range(0, 20).ids, 20, &empty, &failure),
                  SHARDEAL_ERROR_DATA, "budget");
  }
}

static void as_rank_delivers_one_ranks_part_without_a_job(void) {
  source data = some_graphs(50);
  const char *kinds[] = {
      "batch-size=3 tail=pad",      "global-batch=3",
      "batch-size=3 cost=edge",     "max-rows=node=12",
      "batch-size=3 shuffle=local", "batch-size=3 shuffle=block block=4 window=16"};
  for (int k = 0; k < COUNT(kinds); k++) {
    trace expected = plan_of(data, 4, text("%s epochs=2", kinds[k]));
    for (int rank = 0; rank < 4; rank += 3) {
      loader from = open_loader(data, text("%s epochs=2 as-rank=%d/4", kinds[k], rank));
      for (const traced_step *step = expected.first; step; step = step->next) {
        shardeal_batch *batch = next_batch(from);
        id_list all = ids_of_step(step),
                own = {shardeal_batch_size(batch), (int64_t *)shardeal_batch_ids(batch)};
        assert_same_list(own, joined(step->real[rank], step->filler[rank]));
        assert_equal(shardeal_batch_total_rows(batch, "edge"),
                     rows_in(data.data, "edge", all.ids, all.count));
        assert_true(fabs(shardeal_batch_weight(batch) -
                         4.0 * (double)step->real[rank].count / (double)all.count) < 1e-12);
      }
      assert_equal(run_out(from.sampler), SHARDEAL_END);
    }
  }
}

static void a_plan_seeks_and_describes_its_run(void) {
  source from = some_graphs(90);
  const char *settings = "max-rows=node=15,sample=9 fields=x,y seed=77 epochs=2";
  trace run = plan_of(from, 5, settings);
  shardeal_plan *plan = open_plan(from, 5, settings);
  const shardeal_share *share;
  int64_t steps, rank_bytes, host_bytes;
  assert_status(shardeal_plan_share(plan, 0, &share, &failure), SHARDEAL_ERROR_ARGUMENT, "");
  assert_ok(shardeal_plan_steps_in_epoch(plan, 0, &steps, &failure));
  assert_ok(shardeal_plan_seek(plan, 1, 2, &failure));
  assert_ok(shardeal_plan_next(plan, &failure));
  assert_ok(shardeal_plan_share(plan, 4, &share, &failure));
  assert_equal(share->run_step, steps + 2);
  assert_same_list(((id_list){share->samples, (int64_t *)share->ids}),
                   step_at(run, steps + 2)->real[4]);
  assert_status(shardeal_plan_share(plan, 5, &share, &failure), SHARDEAL_ERROR_ARGUMENT, "5");
  assert_status(shardeal_plan_seek(plan, 0, steps + 9, &failure), SHARDEAL_ERROR_ARGUMENT, "");

  assert_equal(shardeal_plan_seed(plan), 77);
  assert_equal(shardeal_schema_field_count(shardeal_plan_schema(plan)), 2);
  assert_true(shardeal_plan_budget(plan, "node") == 15 &&
              shardeal_plan_budget(plan, "sample") == 9);
  assert_equal(shardeal_plan_budget(plan, "edge"), -1);
  shardeal_plan_memory(plan, 5, &rank_bytes, &host_bytes);
  assert_true(rank_bytes > 0 && host_bytes >= rank_bytes &&
              host_bytes >= shardeal_dataset_total_bytes(from.dataset));
  assert_agreed(shardeal_plan_open(from.dataset, options_of(settings), 0, &plan, &failure),
                SHARDEAL_ERROR_ARGUMENT, "rank");
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(a_cost_evens_the_ranks_and_keeps_each_steps_samples, TOGETHER),
      TEST(no_rank_is_left_empty_even_if_samples_cost_nothing, EVERYWHERE),
      TEST(a_cost_need_not_be_among_the_chosen_fields, EVERYWHERE),
      TEST(a_bad_cost_is_named, EVERYWHERE),
      TEST(large_jobs_balance_within_groups_of_64_ranks, ALONE),
      TEST(ranks_fill_in_turn_up_to_their_budget, EVERYWHERE),
      TEST(batches_under_a_budget_are_nearly_full, ALONE),
      TEST(a_budgets_last_step_is_not_a_sliver, ALONE),
      TEST(an_oversized_sample_is_named_at_the_start_or_left_out_and_counted, EVERYWHERE),
      TEST(a_budget_that_no_sample_fits_is_an_error, ANY_STORE),
      TEST(static_shapes_pad_every_batch_to_one_shape, EVERYWHERE),
      TEST(as_rank_delivers_one_ranks_part_without_a_job, ALONE),
      TEST(a_plan_seeks_and_describes_its_run, ANY_STORE),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
