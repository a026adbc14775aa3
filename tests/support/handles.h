/* The library's handles, opened in a line each and closed with the test.
 * `settings` is a line of options, such as "batch-size=4 tail=drop replace". */
#pragma once

#include "synthetic.h"

/* A setting that is refused stays in the object, for the call that takes it to report. */
shardeal_options *options_of(const char *settings);

/* A data set or view, and what it holds. */
typedef struct source {
  const synthetic *data;
  shardeal_dataset *dataset;
} source;

/* Collective. From that many files, or from memory, with shards as part_start cuts them. */
#define IN_MEMORY 0
source open_source(const synthetic *data, int files, const char *settings);
shardeal_status try_source(const synthetic *data, int files, const char *settings, source *opened);

/* Takes over a view of `parent`. */
source view_of(source parent, shardeal_dataset *view);

typedef struct loader {
  const synthetic *data;
  const shardeal_options *options;
  shardeal_sampler *sampler;
} loader;

/* Collective. */
loader open_loader(source from, const char *settings);
loader open_loader_with(source from, const shardeal_options *options);
loader open_stream(const synthetic *data, const char *settings);

/* Collective. The status of opening a sampler and running it to its end, SHARDEAL_END at best. */
shardeal_status try_run(source from, const char *settings);
shardeal_status try_run_with(source from, const shardeal_options *options);
shardeal_status run_out(shardeal_sampler *sampler);

shardeal_plan *open_plan(source from, int ranks, const char *settings);

/* Collective. These check the batch against the naive collate. */
shardeal_batch *next_batch(loader from);
shardeal_batch *fetch_batch(loader from, const int64_t *ids, int64_t count);

/* Has a batch released with the test. */
shardeal_batch *hold(shardeal_batch *batch);
