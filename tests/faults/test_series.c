/* Faults while joining data sets, and in runs with windows, crops, labels and regrouping. */
#include "faults.h"
#include "support/handles.h"

/* A run gives a digest of its batches, which must be that of a run without faults. */
typedef struct scenario {
  const synthetic *data;
  int files;
  bool joins;
  const shardeal_options *options;
  uint64_t expected;
} scenario;

static void digest_batch(const shardeal_batch *batch, uint64_t *digest) {
  const shardeal_array *array;
  for (int a = 0; (array = shardeal_batch_array(batch, a)); a++) {
    size_t bytes = (size_t)shardeal_array_elements(array) * shardeal_type_size(array->type);
    for (size_t i = 0; i < bytes; i++) *digest = 31 * *digest + ((const uint8_t *)array->data)[i];
  }
}

/* The data set is opened afresh, since it keeps its samples and tables. */
static shardeal_status run(const scenario *s, bool has_faults, uint64_t *digest) {
  shardeal_dataset *parts[2] = {open_source(s->data, s->files, "").dataset}, *joined = NULL;
  shardeal_sampler *sampler = NULL;
  forget(parts[0]);
  assert_ok(shardeal_dataset_select(parts[0], (const char *[]){"z"}, NULL, 1, &parts[1], &failure));
  if (has_faults) begin_faults();
  shardeal_status status =
      s->joins ? shardeal_dataset_concat(parts, NULL, 2, NULL, &joined, &failure) : SHARDEAL_OK;
  if (!status)
    status = shardeal_sampler_open(joined ? joined : parts[0], s->options, &sampler, &failure);
  for (shardeal_batch *batch;
       !status && !(status = shardeal_sampler_next(sampler, &batch, &failure));) {
    digest_batch(batch, digest);
    shardeal_batch_release(batch);
  }
  shardeal_sampler_close(sampler, NULL);
  shardeal_dataset_close(joined);
  shardeal_dataset_close(parts[1]);
  shardeal_dataset_close(parts[0]);
  if (has_faults) end_faults();
  return status == SHARDEAL_END ? SHARDEAL_OK : status;
}

static shardeal_status run_with_faults(void *context) {
  const scenario *s = context;
  uint64_t digest = 0;
  shardeal_status status = run(s, true, &digest);
  assert_true(status || digest == s->expected);
  return status;
}

static void sweep_run(int files, bool joins, const char *settings) {
  synthetic *data = blank_data(23, 12);
  add_field(data, "z", SHARDEAL_UINT8, "node", 0, NULL, 3);
  add_field(data, "y", SHARDEAL_INT16, NULL, 0, NULL, 4);
  scenario s = {data, files, joins, options_of(settings), 0};
  assert_ok(run(&s, false, &s.expected));
  assert_true(s.expected != 0);
  sweep(settings, run_with_faults, &s);
}

static void joined_sources_survive_every_fault(void) {
  sweep_run(IN_MEMORY, true,
            "global-batch=9 repeat=1,0.5 lookup=z=2/1/0/3 normalize=y=1:2 prefetch=0");
}

static void windows_survive_every_fault(void) {
  sweep_run(1, false, "global-batch=6 fields=y windows=x=y:-1/1 shuffle=block window=6 prefetch=0");
}

static void crops_and_regrouping_survive_every_fault(void) {
  sweep_run(IN_MEMORY, false,
            "max-padded-rows=node=9 pad=node crop=node=3 positions=node regroup=8 prefetch=0");
}

typedef struct two_files {
  const char *paths[2];
  const shardeal_options *options;
} two_files;

static shardeal_status join_by_role(void *context) {
  const two_files *files = context;
  shardeal_dataset *data = NULL, *converted = NULL, *windows = NULL;
  begin_faults();
  shardeal_status status =
      shardeal_dataset_open(job.comm, files->paths, 2, files->options, &data, &failure);
  if (!status)
    status = shardeal_dataset_windows(data, "x=energy:0", NULL, false, &windows, &failure);
  if (!status) status = shardeal_dataset_in_units(windows, "energy=meV", &converted, &failure);
  shardeal_dataset_close(converted);
  shardeal_dataset_close(windows);
  shardeal_dataset_close(data);
  end_faults();
  return status;
}

static void files_that_join_by_role_survive_every_fault(void) {
  const char *names[] = {"energy", "REF_energy"};
  two_files files = {.options = options_of("missing=fill fields=energy,time")};
  for (int k = 0; k < 2; k++) {
    synthetic *data = blank_data(23, 3 + k);
    add_field(data, names[k], SHARDEAL_FLOAT32, NULL, 0, NULL, 0);
    add_field(data, "time", SHARDEAL_INT16, NULL, 0, NULL, 4);
    files.paths[k] = files_of(data, 1)[0];
  }
  sweep("joining by role", join_by_role, &files);
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(joined_sources_survive_every_fault, EXCHANGED),
      TEST(files_that_join_by_role_survive_every_fault, ALONE),
      TEST(windows_survive_every_fault, EXCHANGED),
      TEST(crops_and_regrouping_survive_every_fault, EXCHANGED),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
