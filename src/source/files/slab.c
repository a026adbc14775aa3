#include "source/files/slab.h"

#include "source/files/list.h"

#define WHAT "to read a file"

/* One slab's samples, by their numbers in the file. */
typedef struct extent {
  int64_t first, count;
  int64_t first_rows[SHARDEAL_MAX_LEVELS], rows[SHARDEAL_MAX_LEVELS];
  int64_t *counts[SHARDEAL_MAX_LEVELS]; /* offsets at first, and in the end each sample's rows */
} extent;

void shd_slab_leave(shd_slab *slab) {
  shd_reader_close(slab->reader);
  slab->reader = NULL;
  slab->team = NULL;
}

void shd_slab_close(shd_slab *slab) {
  shd_slab_leave(slab);
  shd_buffer_free(&slab->rows);
  shd_buffer_free(&slab->values);
  shd_buffer_free(&slab->pointers);
}

shardeal_status shd_slab_check_file(shd_slab *slab, shardeal_status status, shardeal_error *error) {
  return shd_check_file(slab->files, slab->file, shd_reader_descriptor(slab->reader), status,
                        error);
}

shardeal_status shd_slab_enter(shd_slab *slab, int file, shd_team *team, shardeal_error *error) {
  if (slab->reader && slab->file == file && !team) return SHARDEAL_OK;
  shd_slab_leave(slab);
  shardeal_status status =
      shd_reader_open(shd_file_path(slab->files, file), slab->wanted, team, &slab->reader, error);
  if (status) return status;
  if (slab->files->decodes) shd_reader_decode(slab->reader, slab->files->fills_unwritten);
  slab->file = file;
  slab->team = team;
  status = shd_slab_check_file(slab, status, error);
  if (team) status = shd_agree(team, status, WHAT, error);
  if (status) shd_slab_leave(slab);
  return status;
}

shardeal_status shd_check_offsets(const shd_files *files, int file, const char *level,
                                  const int64_t *offsets, int64_t first, int64_t count,
                                  int64_t total, shardeal_error *error) {
  for (int64_t i = 0; i < count; i++) {
    int64_t from = offsets[i], to = offsets[i + 1];
    if (from >= 0 && from <= to && to <= total && to - from <= SHARDEAL_MAX_ROWS) continue;
    const char *fault = to < from    ? "fall"
                        : from < 0   ? "are negative"
                        : to > total ? "pass the last offset, and so must fall later,"
                                     : "pass the limit of 2^31 - 1 rows in a sample";
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%s: the offsets of level '%s' %s at sample %" PRId64 ": from %" PRId64
                         " to %" PRId64,
                         shd_file_path(files, file), level, fault, first + i, from, to);
  }
  return SHARDEAL_OK;
}

/* As shd_slab_check_file, for the files behind some rows of an array. */
static shardeal_status check_links(const shd_slab *slab, shardeal_status status, int number,
                                   int64_t first, int64_t count, shardeal_error *error) {
  shardeal_status checked = shd_links_check(slab->files, slab->file, slab->wanted, number,
                                            (shd_range){first, first + count}, error);
  return checked ? checked : status;
}

static int64_t bytes_of(const shardeal_schema *wanted, int levels, extent *run) {
  for (int l = 0; l < levels; l++) run->rows[l] = run->counts[l][run->count] - run->counts[l][0];
  return shd_stored_bytes(wanted, run->count, run->rows);
}

/* Cuts the run down to what fits a slab, but to no less than one sample. */
static shardeal_status measure(shd_slab *slab, extent *run, shardeal_error *error) {
  const shardeal_schema *wanted = slab->wanted;
  int levels = wanted->level_count;
  int64_t room = slab->files->source.slab_bytes, totals[SHARDEAL_MAX_LEVELS];
  run->count = shd_min(run->count, 1 + room / shd_source_mean_bytes(&slab->files->source, wanted));
  shd_file_rows(slab->files, slab->file, wanted, totals);
  shardeal_status status = SHARDEAL_OK;
  int64_t *offsets =
      shd_buffer_reserve(&slab->rows, (run->count + 1) * levels, sizeof *offsets, &status, error);
  if (!offsets) return status;
  for (int l = 0; !status && l < levels; l++) {
    run->counts[l] = offsets + l * (run->count + 1);
    status = shd_reader_offsets(slab->reader, l, run->first, run->count + 1, run->counts[l], error);
    status = check_links(slab, status, wanted->field_count + l, run->first, run->count + 1, error);
    if (!status)
      status = shd_check_offsets(slab->files, slab->file, wanted->levels[l], run->counts[l],
                                 run->first, run->count, totals[l], error);
  }
  if (status) return status;
  while (bytes_of(wanted, levels, run) > room && run->count > 1)
    run->count -= shd_divide_up(run->count, 8);
  for (int l = 0; l < levels; l++) {
    run->first_rows[l] = run->counts[l][0];
    for (int64_t i = 0; i < run->count; i++)
      run->counts[l][i] = run->counts[l][i + 1] - run->counts[l][i];
  }
  return SHARDEAL_OK;
}

typedef struct row_run {
  int64_t first, count;
} row_run;

static row_run rows_of(const extent *run, const shardeal_field *field) {
  if (field->level == SHARDEAL_PER_SAMPLE) return (row_run){run->first, run->count};
  return (row_run){run->first_rows[field->level], run->rows[field->level]};
}

static shardeal_status make_room(shd_slab *slab, const extent *run, shardeal_error *error) {
  const shardeal_schema *wanted = slab->wanted;
  int64_t bytes = shd_stored_bytes(wanted, run->count, run->rows);
  shardeal_status status = SHARDEAL_OK;
  shd_buffer_reserve(&slab->values, shd_add(bytes, (int64_t)wanted->field_count * SHD_ALIGNMENT), 1,
                     &status, error);
  shd_buffer_reserve(&slab->pointers, wanted->field_count, sizeof(void *), &status, error);
  return status;
}

/* In a team, a rank that has failed still takes part in the other fields' reads. What is larger
 * than a slab is read alone, since MPI-IO would hold a second copy of it on some rank. */
static shardeal_status read_values(shd_slab *slab, const extent *run, shardeal_error *error) {
  void **pointers = slab->pointers.data;
  char *next = slab->values.data;
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; f < slab->wanted->field_count; f++) {
    row_run rows = rows_of(run, &slab->wanted->fields[f]);
    int64_t bytes = rows.count * shd_field_row_bytes(&slab->wanted->fields[f]);
    pointers[f] = next;
    bool is_huge = bytes > slab->files->source.slab_bytes;
    if (!status)
      status = shd_reader_rows(slab->reader, f, rows.first, is_huge ? 0 : rows.count, next, error);
    else if (slab->team)
      shd_reader_rows(slab->reader, f, 0, 0, NULL, NULL);
    if (!status && is_huge)
      status = shd_reader_rows_alone(slab->reader, f, rows.first, rows.count, next, error);
    status = check_links(slab, status, f, rows.first, rows.count, error);
    next += shd_round_up(bytes, SHD_ALIGNMENT);
    slab->reading.bytes_read += bytes;
  }
  return status;
}

static shardeal_status hand_over(const shd_slab *slab, const extent *run, shd_visitor visitor,
                                 shardeal_error *error) {
  shardeal_samples samples = {run->count, (const int64_t *const *)run->counts, slab->pointers.data};
  shardeal_status status = shd_samples_check(slab->wanted, &samples, run->first, error);
  if (!status)
    status =
        visitor.visit(visitor.context, shd_file_range(slab->files, slab->file).first + run->first,
                      &samples, error);
  return shd_in_context(error, status, "%s", shd_file_path(slab->files, slab->file));
}

shardeal_status shd_slab_visit_file(shd_slab *slab, shd_range range, shd_visitor visitor,
                                    shardeal_error *error) {
  shd_range file = shd_file_range(slab->files, slab->file);
  int64_t next = shd_clamp(range.first, file.first, file.end) - file.first;
  int64_t end = shd_clamp(range.end, file.first, file.end) - file.first;
  for (shardeal_status status = SHARDEAL_OK;;) {
    extent run = {.first = next, .count = end - next};
    int64_t has_more = run.count > 0;
    if (!status && has_more) status = shd_slab_check_file(slab, measure(slab, &run, error), error);
    if (!status) status = make_room(slab, &run, error);
    if (slab->team) status = shd_allreduce(slab->team, status, WHAT, &has_more, 1, MPI_MAX, error);
    if (status || !has_more) return status;
    status = shd_slab_check_file(slab, read_values(slab, &run, error), error);
    if (!status && run.count > 0) status = hand_over(slab, &run, visitor, error);
    next += run.count;
  }
}

static shardeal_status read_ranges(shd_reading *reading, const shd_range *ranges, int64_t count,
                                   shd_visitor visitor, shardeal_error *error) {
  shd_slab *slab = (shd_slab *)reading;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t r = 0; r < count; r++)
    for (shd_range range = ranges[r]; !status && range.first < range.end;) {
      int file = shd_file_of(slab->files, range.first);
      status = shd_slab_enter(slab, file, NULL, error);
      if (!status) status = shd_slab_visit_file(slab, range, visitor, error);
      range.first = shd_file_range(slab->files, file).end;
    }
  return status;
}

static void announce_in_file(shd_slab *slab, extent *run) {
  int64_t totals[SHARDEAL_MAX_LEVELS];
  shd_file_rows(slab->files, slab->file, slab->wanted, totals);
  for (int l = 0; l < slab->wanted->level_count; l++) {
    int64_t end;
    if (shd_reader_offsets(slab->reader, l, run->first, 1, &run->first_rows[l], NULL) ||
        shd_reader_offsets(slab->reader, l, run->first + run->count, 1, &end, NULL) ||
        run->first_rows[l] < 0 || end < run->first_rows[l] || end > totals[l])
      return;
    run->rows[l] = end - run->first_rows[l];
  }
  for (int f = 0; f < slab->wanted->field_count; f++) {
    row_run rows = rows_of(run, &slab->wanted->fields[f]);
    shd_reader_announce(slab->reader, f, rows.first, rows.count);
  }
}

/* Whatever goes wrong here goes wrong again, and is reported, when the samples are read. */
static void announce(shd_reading *reading, shd_range range) {
  shd_slab *slab = (shd_slab *)reading;
  while (range.first < range.end) {
    int file = shd_file_of(slab->files, range.first);
    shd_range ids = shd_file_range(slab->files, file);
    extent run = {.first = range.first - ids.first,
                  .count = shd_min(range.end, ids.end) - range.first};
    if (!shd_slab_enter(slab, file, NULL, NULL)) announce_in_file(slab, &run);
    range.first = ids.end;
  }
}

/* The file with the middle sample stands for all. */
static int64_t grain(shd_reading *reading) {
  shd_slab *slab = (shd_slab *)reading;
  const shd_source *source = &slab->files->source;
  int64_t bytes = 0;
  if (shd_slab_enter(slab, shd_file_of(slab->files, source->extent.samples / 2), NULL, NULL))
    return 0;
  for (int f = 0; f < slab->wanted->field_count; f++)
    bytes = shd_add(bytes, shd_multiply(shd_reader_inflated_rows(slab->reader, f),
                                        shd_field_row_bytes(&slab->wanted->fields[f])));
  return bytes / shd_source_mean_bytes(source, slab->wanted);
}

static void close_reading(shd_reading *reading) {
  shd_slab_close((shd_slab *)reading);
  free(reading);
}

shardeal_status shd_slab_start_reading(const shd_source *source, const shardeal_schema *wanted,
                                       shd_reading **reading, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shd_slab *slab = shd_allocate(1, sizeof *slab, &status, error);
  if (slab)
    *slab = (shd_slab){{read_ranges, announce, grain, close_reading, 0},
                       .files = (const shd_files *)source,
                       .wanted = wanted};
  *reading = (shd_reading *)slab;
  return status;
}
