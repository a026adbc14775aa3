/* Faults while saving and loading a state, and while writing a data set. */
#include "faults.h"
#include "support/trace.h"
#include "target.h"

static shardeal_status save_and_load(void *context) {
  source *data = context;
  const shardeal_options *options = options_of("global-batch=4 prefetch=0");
  loader saver = open_loader_with(*data, options), resumer = open_loader_with(*data, options);
  const char *path = old_target();
  record(saver, 2);
  begin_faults();
  shardeal_status saved = shardeal_sampler_save_state(saver.sampler, path, &failure);
  shardeal_status status =
      saved ? saved : shardeal_sampler_load_state(resumer.sampler, path, &failure);
  end_faults();
  check_target(saved);
  int64_t step = shardeal_sampler_step(resumer.sampler);
  assert_true(step == 2 || (status && step == 0));
  assert_equal(sum_over_ranks(step), step * job.size);
  if (!status) assert_same_shares(record(resumer, 2), record(saver, 2));
  return status;
}

static void saving_and_loading_a_state_survives_every_fault(void) {
  source data = open_source(graphs(20), IN_MEMORY, "");
  sweep("a state", save_and_load, &data);
}

typedef struct writing {
  const synthetic *data;
  int gzip;
} writing;

static shardeal_status write_dataset(void *context) {
  const writing *w = context;
  const char *path = old_target();
  shardeal_writer *writer;
  int64_t first = part_start(w->data, job.size, job.rank);
  int64_t count = part_start(w->data, job.size, job.rank + 1) - first;
  begin_faults();
  shardeal_status status =
      shardeal_writer_open(job.comm, path, w->data->schema, NULL, &writer, &failure);
  if (!status) status = shardeal_writer_set_gzip(writer, w->gzip, &failure);
  if (!status)
    status = shardeal_writer_append(writer, samples_of(w->data, first, count, 1), &failure);
  if (!status)
    status = shardeal_writer_add_strings(writer, "names", (const char *[]){"a", "bc"}, 2, &failure);
  if (!status) status = shardeal_writer_commit(writer, &failure);
  shardeal_writer_close(writer);
  end_faults();
  check_target(status);
  if (status) return status;
  shardeal_dataset *dataset;
  assert_ok(shardeal_dataset_open(job.comm, &path, 1, NULL, &dataset, &failure));
  loader from =
      open_loader_with(view_of((source){.data = w->data}, dataset), options_of("global-batch=all"));
  assert_same_set(ids_of_epoch(record(from, TO_THE_END), 0), id_range(0, w->data->size));
  return status;
}

static void writing_a_data_set_survives_every_fault(void) {
  synthetic *data = blank_data(21, 12);
  add_field(data, "pairs", SHARDEAL_INT16, "node", 2, "node", 0);
  add_field(data, "flag", SHARDEAL_BOOL, NULL, 0, NULL, 0);
  sweep("the writer", write_dataset, &(writing){data, 0});
  sweep("the writer, with gzip", write_dataset, &(writing){data, 1});
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(saving_and_loading_a_state_survives_every_fault, EXCHANGED),
      TEST(writing_a_data_set_survives_every_fault, SHARED),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
