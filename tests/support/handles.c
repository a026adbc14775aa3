#include "handles.h"

#include "collate.h"

#include <string.h>

static void destroy_options(void *options) {
  shardeal_options_destroy(options);
}

static void close_dataset(void *dataset) {
  shardeal_dataset_close(dataset);
}

static void close_sampler(void *sampler) {
  assert_ok(shardeal_sampler_close(sampler, &failure));
}

static void close_plan(void *plan) {
  shardeal_plan_close(plan);
}

static void release_batch(void *batch) {
  shardeal_batch_release(batch);
}

shardeal_options *options_of(const char *settings) {
  shardeal_options *options;
  assert_ok(shardeal_options_create(&options, &failure));
  close_later(options, destroy_options);
  /* A hang then fails the test with a message, well before CTest's time-out. */
  const char *defaults = job.exchanges ? "timeout=60 shared-memory=off" : "timeout=60";
  char *position, *line = (char *)text("threads=1 %s %s", defaults, settings);
  for (char *name = strtok_r(line, " ", &position); name; name = strtok_r(NULL, " ", &position)) {
    char *equals = strchr(name, '=');
    if (equals) *equals = '\0';
    shardeal_options_set(options, name, equals ? equals + 1 : "on", NULL);
  }
  return options;
}

source view_of(source parent, shardeal_dataset *view) {
  close_later(view, close_dataset);
  return (source){parent.data, view};
}

shardeal_status try_source(const synthetic *data, int files, const char *settings, source *opened) {
  const shardeal_options *options = options_of(settings);
  shardeal_dataset *dataset;
  shardeal_status status;
  if (files == IN_MEMORY) {
    int64_t first = part_start(data, job.size, job.rank);
    int64_t count = part_start(data, job.size, job.rank + 1) - first;
    status = shardeal_dataset_from_arrays(job.comm, data->schema, samples_of(data, first, count, 1),
                                          options, &dataset, &failure);
  } else {
    status =
        shardeal_dataset_open(job.comm, files_of(data, files), files, options, &dataset, &failure);
  }
  assert_equal(dataset == NULL, status != SHARDEAL_OK);
  *opened = view_of((source){.data = data}, dataset);
  return status;
}

source open_source(const synthetic *data, int files, const char *settings) {
  source opened;
  assert_ok(try_source(data, files, settings, &opened));
  return opened;
}

loader open_loader_with(source from, const shardeal_options *options) {
  loader opened = {.data = from.data, .options = options};
  assert_ok(shardeal_sampler_open(from.dataset, options, &opened.sampler, &failure));
  close_later(opened.sampler, close_sampler);
  return opened;
}

loader open_loader(source from, const char *settings) {
  note_case("%" PRId64 " samples of seed %" PRIu64 ", %s", from.data->size, from.data->seed,
            settings);
  return open_loader_with(from, options_of(settings));
}

loader open_stream(const synthetic *data, const char *settings) {
  note_case("a stream with %s", settings);
  loader opened = {.data = data, .options = options_of(settings)};
  assert_ok(
      shardeal_stream_open(job.comm, data->schema, opened.options, &opened.sampler, &failure));
  close_later(opened.sampler, close_sampler);
  return opened;
}

shardeal_status run_out(shardeal_sampler *sampler) {
  shardeal_batch *batch;
  shardeal_status status;
  while ((status = shardeal_sampler_next(sampler, &batch, &failure)) == SHARDEAL_OK)
    shardeal_batch_release(batch);
  assert_null(batch);
  return status;
}

shardeal_status try_run_with(source from, const shardeal_options *options) {
  shardeal_sampler *sampler;
  shardeal_status status = shardeal_sampler_open(from.dataset, options, &sampler, &failure);
  assert_equal(sampler == NULL, status != SHARDEAL_OK);
  if (status == SHARDEAL_OK) status = run_out(sampler);
  shardeal_sampler_close(sampler, NULL);
  return status;
}

shardeal_status try_run(source from, const char *settings) {
  note_case("%s", settings);
  return try_run_with(from, options_of(settings));
}

shardeal_plan *open_plan(source from, int ranks, const char *settings) {
  note_case("a plan of %" PRId64 " samples for %d ranks, %s", from.data->size, ranks, settings);
  shardeal_plan *plan;
  assert_ok(shardeal_plan_open(from.dataset, options_of(settings), ranks, &plan, &failure));
  close_later(plan, close_plan);
  return plan;
}

shardeal_batch *hold(shardeal_batch *batch) {
  close_later(batch, release_batch);
  return batch;
}

shardeal_batch *next_batch(loader from) {
  shardeal_batch *batch;
  assert_ok(shardeal_sampler_next(from.sampler, &batch, &failure));
  check_batch(from.data, from.options, batch);
  return hold(batch);
}

shardeal_batch *fetch_batch(loader from, const int64_t *ids, int64_t count) {
  shardeal_batch *batch;
  assert_ok(shardeal_sampler_fetch(from.sampler, ids, count, &batch, &failure));
  assert_equal(shardeal_batch_rows(batch, "sample"), count);
  for (int64_t i = 0; i < count; i++) assert_equal(shardeal_batch_ids(batch)[i], ids[i]);
  check_batch(from.data, from.options, batch);
  return hold(batch);
}
