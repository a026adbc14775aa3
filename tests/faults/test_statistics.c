/* Faults while taking statistics, reading and assigning columns, and splitting by labels. */
#include "faults.h"
#include "support/handles.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SIZE 14

/* A call gives a digest of its result, which must be that of a call without faults. */
typedef struct scenario {
  shardeal_status (*call)(shardeal_dataset *view, double *digest);
  const synthetic *data;
  int files;
  double expected;
} scenario;

static const shardeal_options *with_cutoff;

static shardeal_status take_statistics(shardeal_dataset *view, double *digest) {
  shardeal_statistics *found;
  shardeal_status status =
      shardeal_dataset_statistics(view, "pos=-1", with_cutoff, &found, &failure);
  assert_true(!status == (found != NULL));
  for (int f = 0; found && f < found->field_count; f++) *digest += found->fields[f].summary.sum;
  if (found) *digest += found->mean_neighbours;
  shardeal_statistics_destroy(found);
  return status;
}

static shardeal_status fit_references(shardeal_dataset *view, double *digest) {
  shardeal_values *found;
  shardeal_status status = shardeal_dataset_fit_references(view, "y", "z", NULL, &found, &failure);
  assert_true(!status == (found != NULL));
  for (int64_t i = 0; found && i < found->count; i++)
    *digest += (double)(found->values[i] * found->occurrences[i]) + found->references[i];
  shardeal_values_destroy(found);
  return status;
}

static shardeal_status assign_and_read(shardeal_dataset *view, double *digest) {
  int64_t size = shardeal_dataset_size(view), given[SIZE], read[SIZE];
  shardeal_dataset *assigned, *chosen = NULL;
  for (int64_t i = 0; i < size; i++) given[i] = i % 3;
  shardeal_status status =
      shardeal_dataset_assign(view, "w", SHARDEAL_INT64, 1, &size, given, &assigned, &failure);
  if (!status) status = shardeal_dataset_column(assigned, "w", read, sizeof read, &failure);
  if (!status) assert_true(memcmp(given, read, (size_t)size * sizeof *read) == 0);
  if (!status) status = shardeal_dataset_where(assigned, "w", &chosen, &failure);
  if (!status) *digest = (double)shardeal_dataset_size(chosen);
  shardeal_dataset_close(chosen);
  shardeal_dataset_close(assigned);
  return status;
}

static shardeal_status close_parts(shardeal_dataset **parts, int count, shardeal_status status,
                                   double *digest) {
  for (int k = 0; k < count; k++) {
    assert_true(!status == (parts[k] != NULL));
    if (parts[k]) *digest = 3 * *digest + (double)shardeal_dataset_size(parts[k]);
    shardeal_dataset_close(parts[k]);
  }
  return status;
}

static shardeal_status share_out(shardeal_dataset *view, double *digest) {
  const double weights[] = {2, 1};
  shardeal_dataset *parts[2];
  shardeal_status status = close_parts(
      parts, 2, shardeal_dataset_split_by(view, "y", weights, 2, 0, parts, &failure), digest);
  if (!status)
    status = close_parts(
        parts, 2, shardeal_dataset_split_stratified(view, "y", weights, 2, 0, parts, &failure),
        digest);
  if (status) return status;
  return close_parts(parts, shardeal_dataset_file_count(view),
                     shardeal_dataset_by_file(view, parts, &failure), digest);
}

static shardeal_status choose(shardeal_dataset *view, double *digest) {
  shardeal_dataset *views[4];
  double sums[SIZE];
  const shardeal_choice among = {
      .numbers = (int[]){1, 2}, .number_count = 2, .type = SHARDEAL_INT32};
  shardeal_status status = shardeal_dataset_reduce(view, "z", "sum", sums, &failure);
  if (!status) *digest = sums[0];
  if (!status)
    status = close_parts(views, 1, shardeal_dataset_where_among(view, "y", &among, views, &failure),
                         digest);
  if (!status)
    status = close_parts(
        views, 1,
        shardeal_dataset_with_elements(view, (const char *[]){"H"}, 1, "any", views, &failure),
        digest);
  if (!status)
    status = close_parts(
        views, 1, shardeal_dataset_unique(view, (const char *[]){"z"}, 1, views, &failure), digest);
  if (status) return status;
  return close_parts(
      views, 4,
      shardeal_dataset_folds(view, 2, &(shardeal_folding){.stable = true}, views, &failure),
      digest);
}

static shardeal_status take_statistics_by(shardeal_dataset *view, double *digest) {
  shardeal_statistics *found;
  int64_t count;
  shardeal_status status =
      shardeal_dataset_statistics_by(view, "z", NULL, with_cutoff, &found, &count, &failure);
  for (int64_t g = 0; g < count; g++)
    *digest += (double)found[g].samples + found[g].mean_neighbours;
  shardeal_statistics_destroy(found);
  return status;
}

static shardeal_status count_samples(void *digest, const shardeal_samples *samples,
                                     shardeal_error *error) {
  (void)error;
  *(double *)digest += 1 + (double)samples->count;
  return SHARDEAL_OK;
}

static shardeal_status visit(shardeal_dataset *view, double *digest) {
  return shardeal_dataset_visit(view, count_samples, digest, &failure);
}

/* The data set is opened afresh, since it keeps the edges' counts. */
static shardeal_status run_call(const scenario *s, bool has_faults, double *digest) {
  source opened = open_source(s->data, s->files, "");
  shardeal_dataset *parts[2];
  assert_ok(shardeal_dataset_split(opened.dataset, (double[]){6, 1}, 2, 0, parts, &failure));
  forget(opened.dataset);
  shardeal_dataset_close(opened.dataset);
  shardeal_dataset_close(parts[1]);
  if (has_faults) begin_faults();
  shardeal_status status = s->call(parts[0], digest);
  shardeal_dataset_close(parts[0]);
  if (has_faults) end_faults();
  return status;
}

static shardeal_status run_with_faults(void *context) {
  const scenario *s = context;
  double digest = 0;
  shardeal_status status = run_call(s, true, &digest);
  assert_true(status || digest == s->expected);
  return status;
}

static void sweep_call(const char *name, shardeal_status (*call)(shardeal_dataset *, double *),
                       int files) {
  synthetic *data = blank_data(22, SIZE);
  add_field(data, "pos", SHARDEAL_FLOAT32, "node", 3, NULL, 5);
  add_field(data, "z", SHARDEAL_UINT8, "node", 0, NULL, 3);
  add_field(data, "y", SHARDEAL_INT16, NULL, 0, NULL, 4);
  with_cutoff = options_of("cutoff=1.5");
  scenario s = {call, data, files, 0};
  assert_ok(run_call(&s, false, &s.expected));
  assert_true(s.expected > 0);
  sweep(name, run_with_faults, &s);
}

/* A pass is kept and cut by the data's mean sample, so the view can be small and quick. */
static int64_t huge_at_the_end(const synthetic *data, int level, int64_t id) {
  (void)data, (void)level;
  return id == SIZE - 1 ? 1 << 20 : 1 + id % 4;
}

typedef struct kept_scenario {
  MPI_Comm comm;
  const char *path, *entries;
  double expected;
} kept_scenario;

/* The first call finds the cache empty, and the second finds what the first has left. */
static shardeal_status run_kept(void *context) {
  kept_scenario *s = context;
  glob_t entries = {0};
  glob(s->entries, 0, NULL, &entries);
  for (size_t i = 0; i < entries.gl_pathc; i++) unlink(entries.gl_pathv[i]);
  globfree(&entries);
  shardeal_dataset *data, *view;
  assert_ok(shardeal_dataset_open(s->comm, &s->path, 1, NULL, &data, &failure));
  assert_ok(shardeal_dataset_slice(data, 8, 9, -1, &view, &failure));
  shardeal_dataset_close(data);
  double digests[2] = {0};
  begin_faults();
  shardeal_status status = take_statistics(view, &digests[0]);
  if (!status) status = take_statistics(view, &digests[1]);
  shardeal_dataset_close(view);
  end_faults();
  if (s->expected == 0) s->expected = digests[0];
  assert_true(status || (digests[0] == s->expected && digests[1] == s->expected));
  return shardeal_agree(job.comm, status, NULL, &failure);
}

static void kept_passes_of_ranks_and_of_workers_survive_every_fault(void) {
  synthetic *data = blank_data(22, SIZE);
  add_field(data, "pos", SHARDEAL_FLOAT32, "node", 3, NULL, 5);
  data->rows = huge_at_the_end;
  with_cutoff = options_of("cutoff=1.5");
  setenv("SHARDEAL_CACHE", scratch_path(job.rank ? "other" : "first"), 1);
  kept_scenario s = {job.comm, files_of(data, 1)[0], scratch_path(job.rank ? "other/*" : "first/*"),
                     0};
  sweep("kept by ranks", run_kept, &s);
  glob_t entries = {0};
  glob(s.entries, 0, NULL, &entries);
  assert_equal((int64_t)entries.gl_pathc, job.rank ? 0 : 2);
  globfree(&entries);
  s = (kept_scenario){MPI_COMM_SELF, s.path, s.entries, 0};
  sweep("kept by workers", run_kept, &s);
}

static void statistics_survive_every_fault(void) {
  sweep_call("statistics", take_statistics, IN_MEMORY);
  sweep_call("groups", take_statistics_by, IN_MEMORY);
}

static void references_from_files_survive_every_fault(void) {
  sweep_call("references", fit_references, 2);
}

static void columns_and_splits_survive_every_fault(void) {
  sweep_call("columns", assign_and_read, IN_MEMORY);
  sweep_call("splits", share_out, IN_MEMORY);
  sweep_call("choices", choose, IN_MEMORY);
  sweep_call("visits", visit, IN_MEMORY);
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(statistics_survive_every_fault, EXCHANGED),
      TEST(references_from_files_survive_every_fault, EXCHANGED),
      TEST(kept_passes_of_ranks_and_of_workers_survive_every_fault, SHARED),
      TEST(columns_and_splits_survive_every_fault, SHARED),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
