/* What a few small reads tell about files: their fingerprints and digest, and where shards start.
 */

#include "base/hash.h"
#include "base/record.h"
#include "source/files/slab.h"
#include "source/fingerprint.h"

static shardeal_status probe_field(shd_slab *slab, int probe, int64_t sample, int number,
                                   uint64_t *sum, shardeal_error *error) {
  const shardeal_field *field = &slab->wanted->fields[number];
  int64_t offsets[2] = {sample, sample + 1};
  shardeal_status status = SHARDEAL_OK;
  if (field->level != SHARDEAL_PER_SAMPLE)
    status = shd_reader_offsets(slab->reader, field->level, sample, 2, offsets, error);
  if (status || offsets[0] < 0 || offsets[1] < offsets[0]) return status;
  int64_t rows = offsets[1] - offsets[0], probed = shd_probe_rows(field, rows);
  void *values =
      shd_buffer_reserve(&slab->values, probed, (size_t)shd_field_row_bytes(field), &status, error);
  if (!status && probed > 0)
    status = shd_reader_rows(slab->reader, number, offsets[0], probed, values, error);
  if (!status) *sum += shd_probe_hash(probe, field, rows, values);
  return status;
}

/* A field that can't be read needn't be one that the user wants, and if it is, loading reports it.
 * So it just adds nothing, after a second try in case the trouble was passing. */
static shardeal_status take_probe(shd_slab *slab, int probe, uint64_t *sum, shardeal_error *error) {
  int64_t id = shd_probe_id(&slab->files->source, probe);
  int file = shd_file_of(slab->files, id);
  int64_t sample = id - shd_file_range(slab->files, file).first;
  shardeal_status status = shd_slab_enter(slab, file, NULL, error);
  for (int f = 0; !status && f < slab->wanted->field_count; f++) {
    if (probe_field(slab, probe, sample, f, sum, NULL))
      status = probe_field(slab, probe, sample, f, sum, error);
    if (status != SHARDEAL_ERROR_MEMORY) status = SHARDEAL_OK;
  }
  return slab->reader ? shd_slab_check_file(slab, status, error) : status;
}

static shardeal_status take_fingerprint(shd_team *job, shardeal_status status,
                                        const shd_files *files, uint64_t *fingerprint,
                                        shardeal_error *error) {
  const shd_source *source = &files->source;
  shd_slab slab = {.files = files, .wanted = source->catalog};
  uint64_t sums[SHD_PROBES] = {0};
  for (int64_t probe = job->rank; !status && source->extent.samples > 0 && probe < SHD_PROBES;
       probe += job->size)
    status = take_probe(&slab, (int)probe, &sums[probe], error);
  shd_slab_close(&slab);
  return shd_sum_fingerprint(job, status, source, sums, fingerprint, error);
}

/* The catalog that the files have without decoding. NULL if that changes nothing. */
static shardeal_status describe_stored(const shardeal_schema *catalog, shardeal_schema **stored,
                                       shardeal_error *error) {
  bool differs = false;
  for (int f = 0; f < catalog->field_count; f++) differs |= catalog->standings[f].stored_type;
  shardeal_status status = differs ? shd_schema_begin(catalog, true, stored, error) : SHARDEAL_OK;
  for (int f = 0; !status && differs && f < catalog->field_count; f++) {
    shardeal_type type = catalog->standings[f].stored_type;
    if (type == SHD_STORED_UNLIKE) continue;
    status = shd_schema_adopt(*stored, catalog, f, NULL, error);
    if (!status && type) (*stored)->fields[(*stored)->field_count - 1].type = type;
  }
  return status;
}

shardeal_status shd_files_fingerprint(shd_team *job, shardeal_status status, shd_files *files,
                                      const shd_settings *settings, shardeal_error *error) {
  uint64_t *all = files->source.fingerprints;
  status = take_fingerprint(job, status, files, &all[SHD_AS_STORED], error);
  if (status) return status;
  /* Decoding may change no value but those between the probes. */
  all[SHD_AS_DECODED] = shd_hash_text(all[SHD_AS_STORED], "decode");
  shd_files stored = *files;
  stored.decodes = false;
  stored.source.catalog = NULL;
  status = describe_stored(files->source.catalog, &stored.source.catalog, error);
  status = shd_agree(job, status, "to take the fingerprint", error);
  if (!status && stored.source.catalog)
    status = take_fingerprint(job, status, &stored, &all[SHD_AS_STORED], error);
  shardeal_schema_destroy(stored.source.catalog);
  all[SHD_AS_OPENED] = all[settings->decode == SHD_DECODE_ON ? SHD_AS_DECODED : SHD_AS_STORED];
  return status;
}

/* `ids` lie in the slab's file. */
static shardeal_status digest_field(shd_slab *slab, shd_range ids, int number, uint64_t *sum,
                                    shardeal_error *error) {
  const shardeal_field *field = &slab->wanted->fields[number];
  int64_t first = ids.first - shd_file_range(slab->files, slab->file).first;
  int64_t count = ids.end - ids.first, bytes = shd_field_row_bytes(field), totals[SHD_TIERS];
  shardeal_status status = SHARDEAL_OK;
  int64_t *offsets = shd_buffer_reserve(&slab->rows, count + 1, sizeof *offsets, &status, error);
  if (!offsets) return status;
  for (int64_t i = 0; i <= count; i++) offsets[i] = first + i;
  totals[0] = first + count;
  shd_file_rows(slab->files, slab->file, slab->wanted, totals + 1);
  if (field->level != SHARDEAL_PER_SAMPLE)
    status = shd_reader_offsets(slab->reader, field->level, first, count + 1, offsets, error);
  for (int64_t i = 0; !status && i < count; i++)
    if (offsets[i] < 0 || offsets[i + 1] < offsets[i] ||
        offsets[i + 1] > totals[shd_tier(field->level)])
      return SHARDEAL_ERROR_DATA;
  int64_t rows = status ? 0 : offsets[count] - offsets[0];
  char *values = shd_buffer_reserve(&slab->values, rows, (size_t)bytes, &status, error);
  if (!status && rows * bytes > 0)
    status = shd_reader_rows(slab->reader, number, offsets[0], rows, values, error);
  for (int64_t i = 0; !status && i < count; i++)
    *sum += shd_digest_hash(ids.first + i, field, offsets[i + 1] - offsets[i],
                            values + (offsets[i] - offsets[0]) * bytes);
  return status;
}

/* It passes over what can't be read, as a probe does, and over later fields with larger rows. */
static shardeal_status digest_range(shd_slab *slab, shd_range range, int64_t largest_row,
                                    uint64_t *sum, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  while (!status && range.first < range.end) {
    int file = shd_file_of(slab->files, range.first);
    shd_range own = {range.first, shd_min(range.end, shd_file_range(slab->files, file).end)};
    status = shd_slab_enter(slab, file, NULL, error);
    for (int f = 0; !status && f < slab->wanted->field_count; f++) {
      if (shd_field_row_bytes(&slab->wanted->fields[f]) >
          (f ? largest_row : SHD_LARGEST_PROBED_ROW))
        continue;
      if (digest_field(slab, own, f, sum, NULL)) status = digest_field(slab, own, f, sum, error);
      if (status != SHARDEAL_ERROR_MEMORY) status = SHARDEAL_OK;
    }
    if (slab->reader) status = shd_slab_check_file(slab, status, error);
    range.first = own.end;
  }
  return status;
}

shardeal_status shd_files_digest(const shd_source *source, shd_team *team, int64_t bytes,
                                 shd_digest *digest, shardeal_error *error) {
  const shd_files *files = (const shd_files *)source;
  shd_slab slab = {.files = files, .wanted = source->catalog};
  shardeal_status status = SHARDEAL_OK;
  *digest = (shd_digest){0};
  for (int run = team->rank; !status && run < SHD_DIGEST_RUNS; run += team->size)
    status = digest_range(&slab, shd_digest_run(source, bytes, run), SHD_LARGEST_PROBED_ROW,
                          &digest->values, error);
  for (int file = team->rank; !status && source->part_count > 1 && file < source->part_count;
       file += team->size) {
    int64_t samples = shd_file_samples(files, file);
    shd_id middle = shd_file_range(files, file).first + samples / 2;
    digest->file_sizes += shd_hash(0, (uint64_t)samples);
    status = digest_range(&slab, (shd_range){middle, middle + (samples > 0)}, SHD_PROBE_BYTES,
                          &digest->files, error);
  }
  shd_slab_close(&slab);
  return shd_reduce(team, status, "to tell the data from others", digest, MPI_UINT64_T,
                    sizeof *digest / sizeof(uint64_t), MPI_SUM, error);
}

/* Every sample weighs something, so that shards are even when there are no bytes at all. */
static int64_t weigh(const shardeal_schema *schema, int64_t samples, const int64_t *rows) {
  return shd_add(shd_weighed_bytes(schema, samples, rows), samples);
}

static int64_t weigh_file(const shd_files *files, int file, const shardeal_schema *schema) {
  int64_t rows[SHARDEAL_MAX_LEVELS];
  shd_file_rows(files, file, schema, rows);
  return weigh(schema, shd_file_samples(files, file), rows);
}

/* The fewest samples from the start of the slab's file that weigh `target`. Falling offsets give
 * some answer that never falls with the target, and loading then reports them. */
static shardeal_status search_file(shd_slab *slab, int64_t target, int64_t *count,
                                   shardeal_error *error) {
  int64_t low = 0, high = shd_file_samples(slab->files, slab->file);
  while (low < high) {
    int64_t middle = low + (high - low) / 2, rows[SHARDEAL_MAX_LEVELS];
    for (int l = 0; l < slab->wanted->level_count; l++) {
      shardeal_status status = shd_reader_offsets(slab->reader, l, middle, 1, &rows[l], error);
      if (status) return status;
      rows[l] = shd_max(rows[l], 0);
    }
    if (weigh(slab->wanted, middle, rows) < target)
      low = middle + 1;
    else
      high = middle;
  }
  *count = low;
  return SHARDEAL_OK;
}

shardeal_status shd_files_find_shard(const shd_source *source, const shardeal_schema *wanted,
                                     int shard, int shards, shd_id *start, shardeal_error *error) {
  const shd_files *files = (const shd_files *)source;
  int64_t total = 0, count = 0;
  for (int file = 0; file < source->part_count; file++)
    total = shd_add(total, weigh_file(files, file, wanted));
  int64_t target = shd_portion(total, shard, shards);
  int file = 0;
  for (; file < source->part_count && target >= weigh_file(files, file, wanted); file++)
    target -= weigh_file(files, file, wanted);
  shd_slab slab = {.files = files, .wanted = wanted};
  shardeal_status status = SHARDEAL_OK;
  if (file < source->part_count && target > 0) status = shd_slab_enter(&slab, file, NULL, error);
  if (slab.reader && !status)
    status = shd_slab_check_file(&slab, search_file(&slab, target, &count, error), error);
  shd_slab_close(&slab);
  *start = source->part_starts[file] + count;
  return status;
}
