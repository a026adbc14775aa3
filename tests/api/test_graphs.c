/* Graphs made in the batch. test_combinations.c has them under the other options. */
#include "support/atoms.h"
#include "support/collate.h"
#include "support/trace.h"

#include <math.h>
#include <string.h>

#define SIZE 48
#define EVERYTHING                                                                                 \
  "cutoff=2.8 max-neighbours=6 triplets edge-fields=offset,vector,length "                         \
  "rotate=forces=vector,axes=vector"

static synthetic *frames(void) {
  return atoms(1, SIZE, SHARDEAL_FLOAT64);
}

/* The model remembers each rotation, so they can't differ either. */
static void threads_and_simd_change_nothing(void) {
  const char *ways[] = {"prefetch=0", "threads=3", "threads=4 prefetch=0", "threads=2 simd=off"};
  source data = deriving(open_source(frames(), 2, ""), EVERYTHING);
  for (int k = 0; k < COUNT(ways); k++) {
    loader from =
        open_loader(data, text(EVERYTHING " batch-size=8 epochs=2 cost=edge %s", ways[k]));
    id_list all = ids_of_epoch(record(from, TO_THE_END), ALL_EPOCHS);
    int64_t cut = (int64_t)shardeal_sampler_statistic(from.sampler, SHARDEAL_STATISTIC_EDGES_CUT);
    assert_equal(all.count, 2 * SIZE);
    assert_true(sum_over_ranks(cut) > 0);
    assert_equal(sum_over_ranks(cut), edges_cut_from(data.data, all.ids, all.count));
  }
}

static void fetch_and_batch_at_make_graphs(void) {
  source data = deriving(open_source(frames(), 1, ""), EVERYTHING);
  loader from = open_loader(data, EVERYTHING " batch-size=5 epochs=2 threads=2");
  fetch_batch(from, (int64_t[]){SIZE - 1, 3, 3, job.rank}, job.rank == 1 ? 0 : 4);
  shardeal_batch *batch;
  assert_ok(shardeal_sampler_batch_at(from.sampler, 1, 1, &batch, &failure));
  check_batch(data.data, from.options, hold(batch));
  assert_ok(shardeal_sampler_seek(from.sampler, 1, 1, &failure));
  assert_same_arrays(next_batch(from), batch);
}

static void as_rank_gives_that_ranks_graphs(void) {
  const char *settings = EVERYTHING " max-rows=edge=90 cost=triplet";
  source data = deriving(open_source(frames(), 1, ""), settings);
  trace planned = plan_of(data, 3, settings);
  loader from = open_loader(data, text("%s as-rank=2/3", settings));
  for (int64_t step = 0; step < planned.count; step++) {
    const shardeal_batch *batch = next_batch(from);
    id_list all = ids_of_step(step_at(planned, step));
    assert_same_list(((id_list){shardeal_batch_size(batch), (int64_t *)shardeal_batch_ids(batch)}),
                     step_at(planned, step)->real[2]);
    assert_equal(shardeal_batch_total_rows(batch, "edge"),
                 rows_in(data.data, "edge", all.ids, all.count));
  }
}

/* Rank 0 has all the samples, so the others make graphs of what they receive. */
static loader stream_of(const synthetic *data, const char *settings) {
  loader stream = open_stream(data, settings);
  int64_t count = job.rank == 0 ? SIZE / job.size : 0;
  assert_ok(shardeal_stream_push(stream.sampler, samples_of(data, 0, count, job.size), &failure));
  shardeal_stream_finish(stream.sampler);
  return stream;
}

static void a_stream_makes_graphs(void) {
  loader stream = stream_of(frames(), EVERYTHING " batch-size=3 threads=2 owner=all");
  stream.data = derived_from(stream.data, stream.options);
  assert_equal(ids_of_epoch(record(stream, TO_THE_END), 0).count, SIZE / job.size);
  assert_null(shardeal_stream_note(stream.sampler, 0));
}

static void count_pass(void *passes, const char *pass, double fraction) {
  assert_string_equal(pass, "counting edges");
  *(int64_t *)passes += fraction == 1;
}

static int64_t passes_for(source from, const char *settings) {
  int64_t passes = 0;
  shardeal_options *options = options_of(settings);
  shardeal_options_set_progress(options, count_pass, &passes);
  assert_status(try_run_with(from, options), SHARDEAL_END, "");
  return sum_over_ranks(passes);
}

static void edges_are_counted_when_needed_and_once(void) {
  source data = open_source(frames(), 1, "");
  assert_equal(passes_for(data, "cutoff=2.5 batch-size=4 triplets"), 0);
  assert_equal(passes_for(data, "cutoff=2.5 batch-size=4 cost=node"), 0);
  assert_equal(passes_for(data, "cutoff=2.5 batch-size=4 cost=edge"), 1);
  assert_equal(passes_for(data, "cutoff=2.5 max-rows=near=500 edge-level=near rotate=axes=vector"),
               0);
  assert_equal(passes_for(data, "cutoff=2.5 max-rows=edge=500 split=1,1 part=1 shuffle=block"), 0);
  assert_equal(passes_for(data, "cutoff=2.6 batch-size=4 cost=edge"), 1);
  assert_equal(passes_for(data, "cutoff=2.5 batch-size=4 cost=edge max-neighbours=2"), 1);
  assert_equal(passes_for(data, "cutoff=2.5 batch-size=4 cost=edge"), 0);
}

static void other_positions_have_counts_of_their_own(void) {
  source data = open_source(frames(), 1, "roles=forces=none");
  const char *stored[] = {"pos", "forces"}, *ways[] = {"", "shuffle=block"};
  for (int way = 0; way < COUNT(ways); way++)
    for (int k = 0; k < COUNT(stored); k++) {
      shardeal_dataset *view;
      assert_ok(shardeal_dataset_select(data.dataset, (const char *[]){stored[k], "cell", "pbc"},
                                        (const char *[]){"pos", "cell", "pbc"}, 3, &view,
                                        &failure));
      assert_equal(passes_for(view_of(data, view),
                              text("cutoff=2.%d batch-size=4 cost=edge %s", way, ways[way])),
                   1);
    }
}

static void a_plan_gives_the_rows_of_made_levels(void) {
  source data = deriving(open_source(frames(), 2, ""), EVERYTHING);
  shardeal_plan *plan = open_plan(data, 2, EVERYTHING " batch-size=4");
  for (int level = 0; level < shardeal_schema_level_count(data.data->schema); level++) {
    const int32_t *counts;
    assert_ok(shardeal_plan_row_counts(plan, shardeal_schema_level(data.data->schema, level),
                                       &counts, &failure));
    for (int64_t id = 0; id < SIZE; id++) assert_equal(counts[id], rows_of(data.data, level, id));
  }
}

static void the_memory_estimate_covers_made_edges(void) {
  source data = open_source(frames(), 1, "");
  int64_t bare, wide, host;
  size_t bytes;
  shardeal_batch *batch;
  shardeal_plan_memory(open_plan(data, 1, "global-batch=all"), 1, &bare, &host);
  shardeal_plan_memory(open_plan(data, 1, "global-batch=all cutoff=20"), 1, &wide, &host);
  loader from = open_loader(data, "global-batch=all cutoff=20");
  assert_ok(shardeal_sampler_next(from.sampler, &batch, &failure));
  shardeal_batch_memory(hold(batch), &bytes);
  assert_true(bytes > 1 << 20);
  assert_in_range(wide - bare, bytes, 40 * bytes);
}

static int64_t periodic_frame(const synthetic *data) {
  int pbc = shardeal_schema_find_field(data->schema, "pbc");
  for (int64_t id = 0;; id += job.size)
    if (rows_of(data, 0, id) > 0 && value_of(data, pbc, id, 0, 0) != 0 &&
        value_of(data, pbc, id, 0, 1) != 0)
      return id;
}

static void a_bad_sample_is_named_and_harms_only_its_views(void) {
  const struct {
    const char *field;
    number value;
    const char *cause;
  } faults[] = {{"pos", NAN, "finite"}, {"cell", 0, "cell"}, {"cell", INFINITY, "finite"}};
  const char *ways[] = {"batch-size=4", "batch-size=4 threads=3", "max-rows=edge=900 threads=2",
                        "batch-size=4 shuffle=block cost=edge"};
  for (int k = 0; k < COUNT(faults); k++) {
    synthetic *data = frames();
    int64_t bad = periodic_frame(data);
    plant(data, faults[k].field, bad, faults[k].value);
    const char *words = text("cutoff&sample %" PRId64 ":&%s", bad, faults[k].cause);
    source from = open_source(data, 1, "");
    shardeal_dataset *rest;
    assert_ok(shardeal_dataset_slice(from.dataset, bad + 1, SIZE - bad - 1, 1, &rest, &failure));
    source good = view_of(from, rest);
    for (int way = 0; way < COUNT(ways); way++) {
      assert_status(try_run(good, text("cutoff=2.5 %s", ways[way])), SHARDEAL_END, "");
      assert_agreed(try_run(from, text("cutoff=2.5 %s", ways[way])), SHARDEAL_ERROR_DATA, words);
    }
    assert_agreed(run_out(stream_of(data, "cutoff=2.5 batch-size=2").sampler), SHARDEAL_ERROR_DATA,
                  words);
  }
}

static void bad_requests_are_refused_with_the_cause(void) {
  const shardeal_status bad_data = SHARDEAL_ERROR_DATA, bad_use = SHARDEAL_ERROR_ARGUMENT;
  const struct {
    const char *settings;
    shardeal_status status;
    const char *words;
  } cases[] = {
      {"cutoff=200", bad_data, "sample &neighbours"},
      {"cutoff=200 cost=edge", bad_data, "sample &neighbours"},
      {"cutoff=0", bad_use, "cutoff"},
      {"cutoff=nan", bad_use, "cutoff"},
      {"cutoff=2 fields=z", bad_data, "role positions"},
      {"cutoff=2 fields=pos,pbc", bad_data, "leave out&role cell"},
      {"cutoff=2 edge-level=bond", bad_use, "'bond' already&edge-level"},
      {"cutoff=2 edge-level=triplet triplets", bad_use, "'triplet' already"},
      {"cutoff=2 edge-level=sample", bad_use, "sample"},
      {"cutoff=2 edge-fields=angle", bad_use, "angle"},
      {"cutoff=2 remap=edge_shift", bad_use, "edge_shift"},
      {"cutoff=2 one-hot=edge_shift", bad_use, "edge_shift"},
      {"cutoff=2 keep-ties", bad_use, "max-neighbours"},
      {"max-neighbours=2", bad_use, "cutoff"},
      {"triplets", bad_use, "cutoff&edge_index"},
      {"rotate", bad_use, "'axes' may have a direction&axes=scalar"},
      {"rotate=z=vector", bad_use, "'z'&floats"},
      {"rotate=weight=vector", bad_use, "'weight' is no vector"},
      {"rotate=forces=tensor", bad_use, "'forces' has the role forces&vectors"},
      {"rotate=cell=tensor", bad_use, "'cell'&vector"},
      {"rotate=forces", bad_use, "forces=vector"},
      {"rotate=stress=tensor", bad_use, "stress"},
      {"cutoff=2 rotate=edge_vector=vector edge-fields=vector", bad_use, "edge_vector"},
  };
  source data = open_source(frames(), 1, "");
  for (int k = 0; k < COUNT(cases); k++)
    assert_agreed(try_run(data, text("batch-size=4 %s", cases[k].settings)), cases[k].status,
                  cases[k].words);
  assert_agreed(try_run(data, "cutoff=2.5 max-rows=edge=3"), bad_data, "sample &edge");
  assert_agreed(try_run(open_source(graphs(9), IN_MEMORY, ""), "batch-size=4 cutoff=2"), bad_data,
                "cutoff&'pos'");
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(threads_and_simd_change_nothing, ALONE | EXCHANGED),
      TEST(fetch_and_batch_at_make_graphs, EVERYWHERE),
      TEST(as_rank_gives_that_ranks_graphs, ALONE),
      TEST(a_stream_makes_graphs, ANY_STORE),
      TEST(edges_are_counted_when_needed_and_once, EVERYWHERE),
      TEST(other_positions_have_counts_of_their_own, ALONE),
      TEST(a_plan_gives_the_rows_of_made_levels, EVERYWHERE),
      TEST(the_memory_estimate_covers_made_edges, ALONE),
      TEST(a_bad_sample_is_named_and_harms_only_its_views, ALONE | EXCHANGED),
      TEST(bad_requests_are_refused_with_the_cause, SHARED),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
