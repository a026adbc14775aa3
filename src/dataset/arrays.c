/* A data set from the caller's memory. It is loaded at once, and its store is its source. */
#include "base/units.h"
#include "dataset/root.h"
#include "dataset/views.h"
#include "source/fingerprint.h"
#include "store/held.h"

#define WHAT "to count the samples"

static shardeal_status create_source(shd_root *root, const shardeal_schema *schema,
                                     shardeal_error *error) {
  if (!schema) return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "the schema is NULL");
  if (root->settings->copies > 1)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "option copies needs files: the ranks hand over one copy of the data");
  shardeal_status status = shardeal_schema_copy(schema, &root->schema, error);
  const shd_list *roles = &root->settings->roles, *units = &root->settings->units;
  if (!status) status = shd_schema_declare(root->schema, roles, units, error);
  if (!status) status = shd_check_declared(&root->schema, 1, roles, units, error);
  if (!status) status = shd_layout_init(&root->layout, root->schema, error);
  return status ? status : shd_held_open(&root->store, &root->layout, &root->source, error);
}

static uint64_t hash_probe(const shardeal_schema *schema, const shardeal_samples *samples,
                           int probe, int64_t sample) {
  shardeal_samples earlier = {sample, samples->rows, NULL};
  uint64_t sum = 0;
  for (int f = 0; f < schema->field_count; f++) {
    const shardeal_field *field = &schema->fields[f];
    const char *values = samples->fields ? samples->fields[f] : NULL;
    if (values) values += shd_samples_rows(&earlier, field->level) * shd_field_row_bytes(field);
    sum += shd_probe_hash(probe, field, shd_sample_rows(samples, field->level, sample), values);
  }
  return sum;
}

static shardeal_status take_fingerprint(shd_root *root, const shardeal_samples *samples,
                                        shd_id first_id, shardeal_error *error) {
  uint64_t sums[SHD_PROBES] = {0};
  for (int probe = 0; samples->count > 0 && probe < SHD_PROBES; probe++) {
    int64_t sample = shd_probe_id(root->source, probe) - first_id;
    if (sample >= 0 && sample < samples->count)
      sums[probe] = hash_probe(root->schema, samples, probe, sample);
  }
  uint64_t *all = root->source->fingerprints;
  shardeal_status status =
      shd_sum_fingerprint(&root->cluster.job, SHARDEAL_OK, root->source, sums, all, error);
  all[SHD_AS_STORED] = all[SHD_AS_DECODED] = all[SHD_AS_OPENED];
  return status;
}

static shardeal_status fill_store(shd_root *root, const shardeal_samples *samples,
                                  shardeal_error *error) {
  shd_extent own = {samples->count, {0}}, *all = &root->source->extent;
  for (int l = 0; l < root->schema->level_count; l++) own.rows[l] = shd_samples_rows(samples, l);
  *all = own;
  shd_shard_writer writer;
  shardeal_status status = shd_allreduce(&root->cluster.job, SHARDEAL_OK, WHAT, (int64_t *)all,
                                         sizeof *all / sizeof(int64_t), MPI_SUM, error);
  root->source->part_starts[1] = all->samples;
  status = shd_store_reserve(&root->store, &root->cluster, status, NULL, &root->layout, own.samples,
                             own.rows, &writer, &root->notes, error);
  if (!status) status = shd_shard_write(&writer, writer.first_id, samples, error);
  status = shd_region_publish(&root->cluster, status, WHAT, error);
  root->is_loaded = true;
  return status ? status : take_fingerprint(root, samples, writer.first_id, error);
}

shardeal_status shardeal_dataset_from_arrays(MPI_Comm comm, const shardeal_schema *schema,
                                             const shardeal_samples *samples,
                                             const shardeal_options *options,
                                             shardeal_dataset **dataset, shardeal_error *error) {
  shardeal_dataset *whole;
  shardeal_status status = shd_dataset_begin(comm, options, &whole, error);
  *dataset = NULL;
  if (!whole) return status;
  shd_root *root = whole->root;
  status = create_source(root, schema, error);
  if (!status && root->settings->spill)
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "option spill is for files: arrays are in memory already");
  if (!status) status = shd_samples_check(schema, samples, 0, error);
  status = shd_match(&root->cluster.job, status, "the schema", status ? 0 : shd_schema_hash(schema),
                     error);
  shd_team *job = &root->cluster.job;
  if (!status && job->size > 1)
    status = shd_refuse_same_samples(job, status, shd_samples_checksum(schema, samples), error);
  if (!status) status = fill_store(root, samples, error);
  status = shd_dataset_end(&whole, status, error);
  if (status) return status;
  /* All fields are kept, since there is no file to go back to for weights or costs. */
  status = shd_dataset_narrow(
      whole, &(shd_settings){.fields = root->settings->fields, .part = SHD_UNSET}, dataset, error);
  status = shd_agree(&root->cluster.job, status, "to choose the fields", error);
  shardeal_dataset_close(whole);
  return shd_keep_if_whole(dataset, status);
}
