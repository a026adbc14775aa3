#include "source/fingerprint.h"

#include "base/hash.h"

shardeal_status shd_sum_fingerprint(shd_team *job, shardeal_status status, const shd_source *source,
                                    uint64_t sums[SHD_PROBES], uint64_t *fingerprint,
                                    shardeal_error *error) {
  status = shd_allreduce(job, status, "to take the fingerprint", (int64_t *)sums, SHD_PROBES,
                         MPI_BOR, error);
  if (status) return status;
  const shardeal_schema *catalog = source->catalog;
  uint64_t sum = shd_hash(0, (uint64_t)source->extent.samples);
  for (int l = 0; l < catalog->level_count; l++)
    sum += shd_hash_text((uint64_t)source->extent.rows[l], catalog->levels[l]);
  for (int f = 0; f < catalog->field_count; f++)
    sum += shd_field_hash(catalog, &catalog->fields[f]);
  for (int probe = 0; probe < SHD_PROBES; probe++) sum += sums[probe];
  *fingerprint = sum;
  return SHARDEAL_OK;
}

shd_id shd_probe_id(const shd_source *source, int probe) {
  return shd_portion(source->extent.samples - 1, probe, SHD_PROBES - 1);
}

int64_t shd_probe_rows(const shardeal_field *field, int64_t rows) {
  int64_t bytes = shd_field_row_bytes(field);
  if (bytes == 0 || bytes > SHD_LARGEST_PROBED_ROW) return 0;
  return shd_min(rows, shd_divide_up(SHD_PROBE_BYTES, bytes));
}

uint64_t shd_probe_hash(int probe, const shardeal_field *field, int64_t rows, const void *values) {
  uint64_t hash = shd_hash(shd_hash_text((uint64_t)probe, field->name), (uint64_t)rows);
  return shd_hash_bytes(hash, values,
                        (size_t)(shd_probe_rows(field, rows) * shd_field_row_bytes(field)));
}

shd_range shd_digest_run(const shd_source *source, int64_t bytes, int run) {
  enum { MOST_SAMPLES = 1 << 18 };
  int64_t samples = source->extent.samples;
  int64_t count =
      shd_clamp(bytes / shd_source_mean_bytes(source, source->catalog), 1, MOST_SAMPLES);
  count = shd_min(count, samples);
  int64_t before = shd_portion(count, run, SHD_DIGEST_RUNS);
  shd_id first = before + shd_portion(samples - count, run, SHD_DIGEST_RUNS - 1);
  return (shd_range){first, first + shd_portion(count, run + 1, SHD_DIGEST_RUNS) - before};
}

uint64_t shd_digest_hash(shd_id id, const shardeal_field *field, int64_t rows, const void *values) {
  int64_t bytes = shd_field_row_bytes(field);
  if (bytes > SHD_LARGEST_PROBED_ROW) return 0;
  return shd_hash_bytes(shd_hash_text((uint64_t)id, field->name), values, (size_t)(rows * bytes));
}
