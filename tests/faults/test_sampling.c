/* Faults while opening, sampling, streaming and working on batches. */
#include "faults.h"
#include "support/atoms.h"
#include "support/collate.h"
#include "support/internal/change_over.h"
#include "support/trace.h"

#define SIZE 14

typedef struct scenario {
  const synthetic *data;
  int files;
  const shardeal_options *options;
  trace expected;
  const synthetic *delivered; /* what the graph options make of the data */
} scenario;

/* Few arrays keep a sweep short. */
static const synthetic *small_graphs(void) {
  synthetic *data = blank_data(20, SIZE);
  add_field(data, "pairs", SHARDEAL_INT16, "node", 2, "node", 0);
  add_field(data, "label", SHARDEAL_UINT8, NULL, 0, NULL, 4);
  return data;
}

static shardeal_status open_dataset(const scenario *s, shardeal_dataset **dataset) {
  int64_t first = part_start(s->data, job.size, job.rank);
  int64_t count = part_start(s->data, job.size, job.rank + 1) - first;
  const char *const *paths = s->files ? files_of(s->data, s->files) : NULL;
  begin_faults();
  if (paths) return shardeal_dataset_open(job.comm, paths, s->files, s->options, dataset, &failure);
  return shardeal_dataset_from_arrays(job.comm, s->data->schema,
                                      samples_of(s->data, first, count, 1), s->options, dataset,
                                      &failure);
}

/* The steps that do come must be the right ones. */
static shardeal_status take_all(const scenario *s, shardeal_sampler *sampler) {
  trace run = record((loader){s->delivered, s->options, sampler}, TO_THE_END);
  assert_same_shares(run, run.status < 0 ? steps_between(s->expected, 0, run.count) : s->expected);
  return run.status == SHARDEAL_END ? SHARDEAL_OK : run.status;
}

static shardeal_status an_epoch(void *context) {
  const scenario *s = context;
  shardeal_dataset *dataset;
  shardeal_sampler *sampler = NULL;
  shardeal_batch *batch = NULL;
  shardeal_status status = open_dataset(s, &dataset);
  if (!status) status = shardeal_sampler_open(dataset, s->options, &sampler, &failure);
  if (!status) status = take_all(s, sampler);
  if (!status)
    status = shardeal_sampler_fetch(sampler, (int64_t[]){SIZE - 1, 0}, 2, &batch, &failure);
  if (!status) check_batch(s->delivered, s->options, batch);
  shardeal_batch_release(batch);
  shardeal_sampler_close(sampler, NULL);
  shardeal_dataset_close(dataset);
  end_faults();
  return status;
}

static void sweep_epoch_of(const synthetic *data, const synthetic *delivered, int files,
                           const char *settings) {
  scenario s = {data, files, options_of(settings), {0}, delivered};
  s.expected = plan_of(open_source(s.data, files, files ? settings : ""), job.size, settings);
  sweep(text("%s, %s, %s", files ? "files" : "memory", job.exchanges ? "exchanged" : "shared",
             settings),
        an_epoch, &s);
}

static void sweep_epoch(int files, const char *settings) {
  const synthetic *data = small_graphs();
  sweep_epoch_of(data, data, files, settings);
}

static void an_epoch_from_a_file_survives_every_fault(void) {
  sweep_epoch(1, "global-batch=4");
}

/* The filling has ended, for whatever reason, before the second step is asked for. */
static shardeal_status an_epoch_of_large_data(void *context) {
  const scenario *s = context;
  shardeal_dataset *dataset;
  shardeal_sampler *sampler;
  assert_ok(
      shardeal_dataset_open(job.comm, files_of(s->data, 1), 1, s->options, &dataset, &failure));
  read_in_small_slabs(dataset);
  begin_faults();
  shardeal_status status = shardeal_sampler_open(dataset, s->options, &sampler, &failure);
  if (!status) {
    trace first = record((loader){s->data, s->options, sampler}, 1);
    await_filling(sampler);
    scenario rest = *s;
    rest.expected = steps_between(s->expected, first.count, s->expected.count);
    status = first.status ? first.status : take_all(&rest, sampler);
  }
  shardeal_sampler_close(sampler, NULL);
  shardeal_dataset_close(dataset);
  end_faults();
  return status;
}

static void a_store_that_grows_survives_every_fault(void) {
  const synthetic *data = small_graphs();
  const char *settings = text("global-batch=2 split=4,1 part=0 prefetch=0 shared-memory=%s",
                              job.exchanges ? "off" : "auto");
  scenario s = {data, 1, options_of(settings),
                plan_of(open_source(data, 1, ""), job.size, settings), data};
  sweep(settings, an_epoch_of_large_data, &s);
  s.options = options_of(text("%s hold=memory", settings));
  if (!job.exchanges) sweep("a view is loaded", an_epoch_of_large_data, &s);
}

static void a_block_shuffle_survives_every_fault(void) {
  sweep_epoch(1, "global-batch=5 shuffle=block block=4 window=8 fields=label");
}

static void a_spill_survives_every_fault(void) {
  sweep_epoch(1, text("global-batch=5 fields=pairs spill=%s", scratch_path(".")));
}

static void every_kind_of_plan_and_output_survives_every_fault(void) {
  sweep_epoch(IN_MEMORY,
              "max-rows=node=5,sample=3 skip-oversized cost=node split=4,1 part=0 prefetch=0");
  sweep_epoch(IN_MEMORY,
              "global-batch=6 weights=label remap=label one-hot=label pad=node tail=pad");
  sweep_epoch(IN_MEMORY, "schedule=2,5 shuffle=local markers=node=1");
}

static void graphs_made_in_the_batch_survive_every_fault(void) {
  const char *kinds[] = {"global-batch=7 cost=triplet cutoff=2.5 max-neighbours=3 triplets "
                         "edge-fields=length rotate=forces=vector,axes=vector prefetch=0",
                         "global-batch=14 edge-level=bond triplets"};
  const synthetic *data = atoms(21, SIZE, SHARDEAL_FLOAT32);
  for (int k = 0; k < COUNT(kinds); k++)
    sweep_epoch_of(data, derived_from(data, options_of(kinds[k])), IN_MEMORY, kinds[k]);
}

/* All ranks are one group, so each gets every whole step. */
static shardeal_status an_epoch_of_replicas(void *context) {
  const scenario *s = context;
  shardeal_dataset *dataset;
  shardeal_sampler *sampler = NULL;
  shardeal_status status = open_dataset(s, &dataset);
  if (!status) status = shardeal_sampler_open(dataset, s->options, &sampler, &failure);
  int64_t steps = 0;
  for (shardeal_batch *batch;
       !status && !(status = shardeal_sampler_next(sampler, &batch, &failure));) {
    check_batch(s->data, s->options, batch);
    assert_same_list(((id_list){shardeal_batch_size(batch), (int64_t *)shardeal_batch_ids(batch)}),
                     ids_of_step(step_at(s->expected, steps++)));
    shardeal_batch_release(batch);
  }
  if (status == SHARDEAL_END) assert_equal(steps, s->expected.count);
  shardeal_sampler_close(sampler, NULL);
  shardeal_dataset_close(dataset);
  end_faults();
  return status == SHARDEAL_END ? SHARDEAL_OK : status;
}

static void replicas_survive_every_fault(void) {
  scenario s = {.data = small_graphs(),
                .options = options_of(text("batch-size=4 replicas=%d", job.size))};
  s.expected = plan_of(open_source(s.data, IN_MEMORY, ""), 1, "batch-size=4");
  sweep("replicas", an_epoch_of_replicas, &s);
}

static shardeal_status a_stream(void *context) {
  const scenario *s = context;
  shardeal_sampler *stream;
  begin_faults();
  shardeal_status status =
      shardeal_stream_open(job.comm, s->data->schema, s->options, &stream, &failure);
  if (!status) {
    status = shardeal_stream_push(
        stream, samples_of(s->data, job.rank, 2 + 7 * (int64_t)job.rank, job.size), &failure);
    status = shardeal_agree(job.comm, status, NULL, &failure);
    shardeal_stream_finish(stream);
  }
  if (!status) {
    trace run = record((loader){s->data, s->options, stream}, TO_THE_END);
    status = run.status == SHARDEAL_END ? SHARDEAL_OK : run.status;
    if (!status)
      assert_same_set(ids_of_epoch(run, 0),
                      ((id_list){11, (int64_t[]){0, 2, 1, 3, 5, 7, 9, 11, 13, 15, 17}}));
  }
  shardeal_sampler_close(stream, NULL);
  end_faults();
  return status;
}

static void a_stream_survives_every_fault(void) {
  sweep("a stream", a_stream,
        &(scenario){.data = small_graphs(), .options = options_of("batch-size=2")});
}

static shardeal_status views_and_a_plan(void *context) {
  const scenario *s = context;
  shardeal_dataset *views[7] = {0};
  shardeal_plan *plan = NULL;
  const shardeal_share *share = NULL;
  const int32_t *counts;
  shardeal_status status = open_dataset(s, &views[0]);
  if (!status) status = shardeal_dataset_row_counts(views[0], "node", &counts, &failure);
  if (!status) status = shardeal_dataset_where(views[0], "label", &views[1], &failure);
  if (!status)
    status = shardeal_dataset_subset(views[0], (int64_t[]){9, 2, 5}, 3, &views[2], &failure);
  if (!status) status = shardeal_dataset_slice(views[2], 2, 2, -2, &views[3], &failure);
  if (!status)
    status =
        shardeal_dataset_select(views[3], (const char *[]){"pairs"}, NULL, 1, &views[4], &failure);
  if (!status)
    status = shardeal_dataset_split(views[4], (double[]){1, 0}, 2, 0, &views[5], &failure);
  status = shardeal_agree(job.comm, status, NULL, &failure);
  if (!status) status = shardeal_plan_open(views[5], s->options, 1, &plan, &failure);
  if (!status) status = shardeal_plan_next(plan, &failure);
  if (!status) status = shardeal_plan_share(plan, 0, &share, &failure);
  if (!status)
    assert_same_set(((id_list){share->samples, (int64_t *)share->ids}),
                    ((id_list){2, (int64_t[]){5, 9}}));
  shardeal_plan_close(plan);
  for (int k = 0; k < COUNT(views); k++) shardeal_dataset_close(views[k]);
  end_faults();
  return shardeal_agree(job.comm, status, NULL, &failure);
}

static void views_and_plans_survive_every_fault(void) {
  sweep("views and a plan", views_and_a_plan,
        &(scenario){.data = small_graphs(), .options = options_of("batch-size=4 cost=node")});
}

static shardeal_status local_calls(void *context) {
  shardeal_batch *batch = context, *made[SIZE + 4] = {0};
  shardeal_options *options = NULL;
  shardeal_schema *schema = NULL;
  begin_faults();
  shardeal_status status = shardeal_batch_unbatch(batch, made + 4, &failure);
  if (!status) status = shardeal_batch_join(made + 4, SIZE, NULL, 0, &made[0], &failure);
  if (!status) status = shardeal_batch_split(made[0], NULL, 2, &made[1], &failure);
  if (!status)
    status =
        shardeal_batch_join(made + 1, 2, (const char *[]){"pairs", "label"}, 2, &made[3], &failure);
  if (!status) assert_same_arrays(made[3], batch);
  if (!status)
    status =
        shardeal_batch_overwrite(made[3], 0, "label", &(double){3}, SHARDEAL_FLOAT64, 1, &failure);
  if (!status)
    status =
        shardeal_schema_copy(shardeal_spec_schema(shardeal_batch_spec(batch)), &schema, &failure);
  if (!status)
    status =
        shardeal_schema_add_field(schema, "more", SHARDEAL_INT8, "edge", 0, NULL, NULL, &failure);
  if (!status) status = shardeal_options_create(&options, &failure);
  if (!status) status = shardeal_options_set(options, "cast", "a=int8,float16", &failure);
  shardeal_options_destroy(options);
  shardeal_schema_destroy(schema);
  for (int k = 0; k < COUNT(made); k++) shardeal_batch_release(made[k]);
  end_faults();
  return status;
}

static void operations_schemas_and_options_survive_every_fault(void) {
  sweep("local calls", local_calls,
        next_batch(open_loader(open_source(small_graphs(), IN_MEMORY, ""),
                               "global-batch=all prefetch=0")));
}

static void check_warm_samplers(const synthetic *samples, const char *const *kinds, int count) {
  source data = open_source(samples, IN_MEMORY, "");
  for (int k = 0; k < count; k++) {
    loader from = open_loader(data, text("%s epochs=forever", kinds[k]));
    int64_t before = 0;
    for (int step = 0; step < 2000; step++) {
      if (step == 1000) before = allocations_so_far();
      shardeal_batch *batch;
      assert_ok(shardeal_sampler_next(from.sampler, &batch, &failure));
      shardeal_batch_release(batch);
    }
    /* A batch that is larger than all before it may still grow a buffer. */
    assert_true(before > 0);
    assert_in_range(allocations_so_far() - before, 0, 20);
    close_now(from.sampler);
  }
}

static void a_warm_sampler_allocates_nothing(void) {
  const char *kinds[] = {
      "batch-size=16", "batch-size=16 prefetch=0 cost=edge cast=float16 columns=y=0.5 owner=all",
      "max-rows=node=50", "batch-size=16 weights=weight pad=node", "batch-size=16 shuffle=local"};
  check_warm_samplers(graphs(500), kinds, COUNT(kinds));
}

static void making_graphs_allocates_nothing_once_warm(void) {
  const char *kinds[] = {"max-rows=edge=400 cutoff=2.5 max-neighbours=9 triplets "
                         "edge-fields=vector rotate=axes=vector cast=float16",
                         "batch-size=16 edge-level=bond triplets"};
  check_warm_samplers(atoms(22, 500, SHARDEAL_FLOAT32), kinds, COUNT(kinds));
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(an_epoch_from_a_file_survives_every_fault, TOGETHER),
      TEST(a_store_that_grows_survives_every_fault, TOGETHER),
      TEST(a_block_shuffle_survives_every_fault, EXCHANGED),
      TEST(a_spill_survives_every_fault, TOGETHER),
      TEST(every_kind_of_plan_and_output_survives_every_fault, EXCHANGED),
      TEST(graphs_made_in_the_batch_survive_every_fault, EXCHANGED),
      TEST(replicas_survive_every_fault, EXCHANGED),
      TEST(a_stream_survives_every_fault, SHARED),
      TEST(views_and_plans_survive_every_fault, TOGETHER),
      TEST(operations_schemas_and_options_survive_every_fault, ALONE),
      TEST(a_warm_sampler_allocates_nothing, EVERYWHERE),
      TEST(making_graphs_allocates_nothing_once_warm, ALONE),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
