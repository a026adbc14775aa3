/* Opening and loading a data set on one core, against reading its fields with HDF5 alone. */
#include "clock.h"
#include "sampling.h"

#include <hdf5.h>
#include <stdlib.h>

/* Reads a field into fresh memory, which the caller frees. */
static bool read_field(hid_t file, const char *name, void **values) {
  hid_t field = H5Dopen2(file, name, H5P_DEFAULT);
  if (field < 0) return false;
  hid_t space = H5Dget_space(field), type = H5Dget_type(field);
  size_t size = (size_t)H5Sget_simple_extent_npoints(space) * H5Tget_size(type);
  *values = malloc(size + 1);
  bool done = *values && H5Dread(field, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, *values) >= 0;
  H5Tclose(type);
  H5Sclose(space);
  H5Dclose(field);
  return done;
}

static shardeal_status time_file(const char *path, const shardeal_schema *schema,
                                 bench_trial *trial, shardeal_error *error) {
  void *values[SHARDEAL_MAX_FIELDS] = {0};
  int fields = shardeal_schema_field_count(schema);
  double started = cli_now();
  hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
  bool done = file >= 0;
  for (int i = 0; done && i < fields; i++)
    done = read_field(file, shardeal_schema_field(schema, i)->name, &values[i]);
  if (file >= 0) H5Fclose(file);
  trial->seconds += cli_now() - started;
  for (int i = 0; i < fields; i++) free(values[i]);
  if (done) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_IO, "a plain H5Dread of '%s' failed", path);
}

static shardeal_status time_plain_read(void *dataset, bench_trial *trial, shardeal_error *error) {
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0; !status && i < trial->session->path_count; i++)
    status = time_file(trial->session->paths[i], shardeal_dataset_schema(dataset), trial, error);
  trial->amount = (double)trial->session->bytes; /* as for the opening, so that times compare */
  return status;
}

static shardeal_status time_opening(void *context, bench_trial *trial, shardeal_error *error) {
  (void)context;
  shardeal_dataset *dataset = NULL;
  double started = cli_now();
  shardeal_status status = bench_open_dataset(
      trial->session, trial->comm, &(bench_settings){{{"copies", NULL}}}, &dataset, error);
  if (!status) status = shardeal_dataset_load(dataset, error);
  trial->seconds = cli_now() - started;
  trial->amount = (double)trial->session->bytes;
  shardeal_dataset_close(dataset);
  return status;
}

shardeal_status bench_open(const bench_session *session, shardeal_error *error) {
  if (!session->parts[BENCH_OPEN]) return SHARDEAL_OK;
  shardeal_dataset *dataset = NULL;
  shardeal_status status = bench_open_dataset(session, session->call->comm, NULL, &dataset, error);
  bench_case cases[] = {
      {"H5Dread", time_plain_read, dataset, .unit = BENCH_BYTES, .is_one_pass = true},
      {"open and load", time_opening, NULL, {"H5Dread"}, .unit = BENCH_BYTES, .is_one_pass = true},
  };
  if (!status) status = bench_compare(session, cases, 2, error);
  shardeal_dataset_close(dataset);
  return status;
}
