/* Small appends are staged on rank 0 and written together. Large ones go from each rank straight to
 * the file. A file that never outgrows the stage is written in one go, at its exact size. */
#include "base/arithmetic.h"
#include "base/hash.h"
#include "base/samples.h"
#include "hdf5/output.h"
#include "hdf5/string_lists.h"

#include <math.h>
#include <shardeal/collective.h>
#include <shardeal/writer.h>
#include <string.h>
#include <strings.h>

#define STAGE_BYTES (8 * SHD_MIB)
#define APPENDING "to append samples"

struct shardeal_writer {
  shd_team team;
  char *path;
  shd_draft draft;
  shd_columns layout;
  shd_output output;
  shd_string_list *string_lists; /* on rank 0 */
  bool has_appended, has_ended, takes_same_samples;
  uint64_t checksum; /* of this rank's samples */

  int64_t totals[1 + SHARDEAL_MAX_LEVELS]; /* samples, then each level's rows */
  shd_buffer *stages;                      /* by column, on rank 0: its rows that aren't written */
  int64_t staged_bytes;

  /* Of the append in progress. */
  int64_t *sizes; /* each rank's, laid out like `totals` */
  shd_buffer offsets;
  shd_addition *additions; /* by column: the ranks' rows, then the staged ones */
  int *gather;             /* each rank's bytes, then their places */
};

static int64_t staged_rows(const shd_column *column) {
  return column->rows - (int64_t)column->shape.length[0];
}

/* Offsets start with a 0 that belongs to no sample. */
static shardeal_status stage_first_offsets(shardeal_writer *writer, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int c = writer->layout.schema->field_count; c < writer->layout.count; c++) {
    int64_t *first = shd_buffer_reserve(&writer->stages[c], 1, sizeof *first, &status, error);
    if (first) *first = 0;
    writer->layout.items[c].rows = 1;
    writer->staged_bytes += (int64_t)sizeof *first;
  }
  return status;
}

shardeal_status shardeal_output_format(const char *path, const char **format,
                                       shardeal_error *error) {
  static const char *const known[][2] = {{".h5", "hdf5"}, {".hdf5", "hdf5"},      {".hdf", "hdf5"},
                                         {".xyz", "xyz"}, {".extxyz", "xyz"},     {".traj", "traj"},
                                         {".db", "db"},   {".aselmdb", "aselmdb"}};
  *format = "hdf5";
  const char *slash = path ? strrchr(path, '/') : NULL, *name = slash ? slash + 1 : path;
  const char *ending = name && *name ? strrchr(name + 1, '.') : NULL;
  for (size_t i = 0; ending && i < sizeof known / sizeof *known; i++)
    if (strcasecmp(ending, known[i][0]) == 0) {
      *format = known[i][1];
      return SHARDEAL_OK;
    }
  if (!ending) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "%s: can't write the ending '%s'; give .h5, or for atoms also .xyz, .traj, "
                       ".db or .aselmdb",
                       path, ending);
}

static shardeal_status prepare(shardeal_writer *writer, int ranks, const char *path,
                               const shardeal_schema *schema, shardeal_error *error) {
  if (!path || !*path) return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "a file needs a path");
  const char *format;
  if (!shardeal_output_format(path, &format, NULL) && strcmp(format, "hdf5") != 0)
    return shardeal_fail(
        error, SHARDEAL_ERROR_ARGUMENT,
        "%s: this writes HDF5; give .h5, and export that with save or shardeal pack", path);
  shardeal_status status = shd_columns_init(&writer->layout, schema, error);
  if (status) return status;
  int64_t columns = writer->layout.count, words = 1 + schema->level_count;
  writer->path = shd_duplicate_text(path, &status, error);
  writer->stages = shd_allocate(columns, sizeof *writer->stages, &status, error);
  writer->additions = shd_allocate(2 * columns, sizeof *writer->additions, &status, error);
  writer->sizes = shd_allocate(ranks * words, sizeof *writer->sizes, &status, error);
  writer->gather = shd_allocate(2 * (int64_t)ranks, sizeof *writer->gather, &status, error);
  return status ? status : stage_first_offsets(writer, error);
}

shardeal_status shardeal_writer_open(MPI_Comm comm, const char *path, const shardeal_schema *schema,
                                     const shardeal_options *options, shardeal_writer **writer,
                                     shardeal_error *error) {
  *writer = NULL;
  shd_team team;
  shardeal_status status = shd_team_open(comm, shd_options_timeout(options), &team, error);
  if (status) return status;
  status = shd_options_check(options, error);
  shardeal_writer *made = shd_allocate(1, sizeof *made, &status, error);
  if (made) status = prepare(made, team.size, path, schema, error);
  status = shd_match(&team, status, "the path", shd_hash_text(0, path), error);
  status = shd_match(&team, status, "the schema", status ? 0 : shd_schema_hash(schema), error);
  if (!made) {
    shd_team_close(&team);
    return status;
  }
  made->team = team;
  if (!status)
    status = shd_in_context(error, shd_draft_open(&made->team, status, path, &made->draft, error),
                            "%s", path);
  made->has_ended = status != SHARDEAL_OK;
  if (status)
    shardeal_writer_close(made);
  else
    *writer = made;
  return status;
}

typedef enum call {
  SETTING_GZIP,
  SETTING_NUMBER,
  ADDING_SAMPLES,
  ADDING_STRINGS,
  COMMITTING,
  CLOSING
} call;

/* Collective and agreed. Ranks that are in different calls end the writer together. */
static shardeal_status call_roll(shardeal_writer *writer, call own, shardeal_error *error) {
  static const char *const doing[] = {"set gzip",    "set an attribute", "append",
                                      "add strings", "commit",           "close"};
  int64_t extremes[2] = {-(int64_t)own, own};
  shardeal_status status = shd_allreduce(&writer->team, SHARDEAL_OK, "in the writer's next call",
                                         extremes, 2, MPI_MAX, error);
  if (!status && -extremes[0] == extremes[1]) return status;
  if (!status)
    status = shardeal_fail(
        error, extremes[1] == CLOSING ? SHARDEAL_ERROR_CLOSED : SHARDEAL_ERROR_MISMATCH,
        "some ranks %s while others %s; all must make the same calls, and one that has nothing to "
        "add appends no samples",
        doing[-extremes[0]], doing[extremes[1]]);
  writer->has_ended = true;
  shd_hdf5_entry entry = shd_hdf5_enter(writer->output.team);
  shd_output_close(&writer->output, SHARDEAL_OK, NULL);
  shd_hdf5_leave(entry);
  return status;
}

/* All ranks know alike whether the writer has ended, so that needs no agreement. */
static shardeal_status begin_call(shardeal_writer *writer, call own, shardeal_error *error) {
  shardeal_status status =
      writer->has_ended ? shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                                        "after a failure or a commit the writer can only be closed")
                        : call_roll(writer, own, error);
  return shd_in_context(error, status, "%s", writer->path);
}

shardeal_status shardeal_writer_set_gzip(shardeal_writer *writer, int level,
                                         shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_ARGUMENT;
  shardeal_status status = begin_call(writer, SETTING_GZIP, error);
  if (status) return status;
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  bool has_gzip = H5Zfilter_avail(H5Z_FILTER_DEFLATE) > 0;
  shd_hdf5_leave(entry);
  if (level < 0 || level > 9)
    status = shardeal_fail(error, bad, "the gzip level is %d; the range is 0 to 9", level);
  else if (writer->has_appended)
    status = shardeal_fail(error, bad, "the gzip level must be set before the first append");
  else if (level && !has_gzip)
    status = shardeal_fail(error, bad, "this build of HDF5 has no gzip");
  status = shd_match(&writer->team, status, "the gzip level", (uint64_t)level, error);
  if (!status) writer->layout.gzip = level;
  return status;
}

/* Collective and agreed. */
static shardeal_status set_number(shardeal_writer *writer, shardeal_status status, const char *what,
                                  int field, const char *name, double value,
                                  shardeal_error *error) {
  if (!status && writer->has_appended)
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "%s must be set before the first append",
                           what);
  uint64_t hash = shd_hash_bytes(shd_hash_text((uint64_t)field, name), &value, sizeof value);
  status = shd_match(&writer->team, status, what, hash, error);
  if (!status) status = shd_columns_set_number(&writer->layout, field, name, value, error);
  return shd_agree(&writer->team, status, what, error);
}

shardeal_status shardeal_writer_set_cutoff(shardeal_writer *writer, double cutoff,
                                           shardeal_error *error) {
  shardeal_status status = begin_call(writer, SETTING_NUMBER, error);
  if (status) return status;
  if (!isfinite(cutoff) || cutoff < 0)
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "the cutoff is %g; it must be positive, or 0 for none", cutoff);
  return set_number(writer, status, "the cutoff", SHD_ON_ROOT, SHD_CUTOFF_ATTRIBUTE,
                    cutoff > 0 ? cutoff : NAN, error);
}

shardeal_status shardeal_writer_set_attribute(shardeal_writer *writer, const char *field,
                                              const char *name, double value,
                                              shardeal_error *error) {
  shardeal_status status = begin_call(writer, SETTING_NUMBER, error);
  if (status) return status;
  int number;
  status = shd_schema_need_field(writer->layout.schema, field, &number, error);
  bool is_free = name && *name && strlen(name) <= SHARDEAL_MAX_NAME &&
                 strcmp(name, SHD_LEVEL_ATTRIBUTE) != 0 &&
                 strcmp(name, SHD_INDEXES_ATTRIBUTE) != 0 && strcmp(name, SHD_UNITS_ATTRIBUTE) != 0;
  if (!status && !is_free)
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "an attribute needs a name of up to %d bytes, other than level, indexes "
                           "and units",
                           SHARDEAL_MAX_NAME);
  return set_number(writer, status, "an attribute", number, name, value, error);
}

void shardeal_writer_allow_same_samples(shardeal_writer *writer) {
  writer->takes_same_samples = true;
}

static int64_t rows_from(const shardeal_writer *writer, int rank, int level) {
  return writer->sizes[(int64_t)rank * (1 + writer->layout.schema->level_count) + 1 + level];
}

static shd_addition add_up(const shardeal_writer *writer, int level) {
  shd_addition addition = {.count = rows_from(writer, writer->team.rank, level)};
  for (int rank = 0; rank < writer->team.size; rank++) {
    if (rank == writer->team.rank) addition.before = addition.total;
    addition.total = shd_add(addition.total, rows_from(writer, rank, level));
    addition.most = shd_max(addition.most, rows_from(writer, rank, level));
  }
  return addition;
}

/* Checks the samples, and tells all ranks their sizes. The result is this rank's own. */
static shardeal_status share_sizes(shardeal_writer *writer, const shardeal_samples *samples,
                                   shardeal_error *error) {
  const shardeal_schema *schema = writer->layout.schema;
  bool is_sound = shd_samples_check(schema, samples, 0, NULL) == SHARDEAL_OK;
  int64_t mine[1 + SHARDEAL_MAX_LEVELS] = {0};
  for (int level = SHARDEAL_PER_SAMPLE; is_sound && level < schema->level_count; level++)
    mine[1 + level] = shd_samples_rows(samples, level);
  shardeal_status status = shd_allgather(&writer->team, SHARDEAL_OK, APPENDING, mine,
                                         1 + schema->level_count, writer->sizes, error);
  if (status || is_sound) return status;
  /* Only now can the message give the sample's id. */
  int64_t first_id = writer->totals[0] + add_up(writer, SHARDEAL_PER_SAMPLE).before;
  return shd_samples_check(schema, samples, first_id, error);
}

static shardeal_status plan_additions(shardeal_writer *writer, const shardeal_samples *samples,
                                      shardeal_error *error) {
  const shardeal_schema *schema = writer->layout.schema;
  shardeal_status status = SHARDEAL_OK;
  int64_t *offsets = shd_buffer_reserve(&writer->offsets, samples->count * schema->level_count,
                                        sizeof *offsets, &status, error);
  if (status) return status;
  shd_addition by_level[1 + SHARDEAL_MAX_LEVELS];
  by_level[0] = add_up(writer, SHARDEAL_PER_SAMPLE);
  for (int l = 0; l < schema->level_count; l++) {
    by_level[1 + l] = add_up(writer, l);
    writer->additions[schema->field_count + l] = by_level[0];
    writer->additions[schema->field_count + l].values = offsets;
    int64_t end = writer->totals[1 + l] + by_level[1 + l].before;
    for (int64_t i = 0; i < samples->count; i++) *offsets++ = end += samples->rows[l][i];
  }
  for (int f = 0; f < schema->field_count; f++) {
    writer->additions[f] = by_level[1 + schema->fields[f].level];
    if (samples->count > 0 && samples->fields) writer->additions[f].values = samples->fields[f];
  }
  for (int i = 0; i <= schema->level_count; i++) writer->totals[i] += by_level[i].total;
  return SHARDEAL_OK;
}

/* Writes the staged rows, which end `pending` rows before each column does. */
static shardeal_status write_stage(shardeal_writer *writer, const shd_addition *pending,
                                   shardeal_error *error) {
  shd_addition *staged = writer->additions + writer->layout.count;
  for (int c = 0; c < writer->layout.count; c++) {
    int64_t rows = staged_rows(&writer->layout.items[c]) - (pending ? pending[c].total : 0);
    staged[c] = (shd_addition){.total = rows,
                               .most = rows,
                               .count = writer->team.rank == 0 ? rows : 0,
                               .values = writer->stages[c].data};
  }
  writer->staged_bytes = 0;
  return shd_output_write(&writer->output, staged, error);
}

static shardeal_status stage_column(shardeal_writer *writer, int number, shardeal_error *error) {
  const shd_column *column = &writer->layout.items[number];
  const shd_addition *addition = &writer->additions[number];
  if (addition->total == 0 || column->row_bytes == 0) return SHARDEAL_OK;
  int *bytes = writer->gather, *places = writer->gather + writer->team.size;
  int place = (int)((staged_rows(column) - addition->total) * column->row_bytes);
  for (int rank = 0; rank < writer->team.size; place += bytes[rank++]) {
    bytes[rank] = (int)(rows_from(writer, rank, column->level) * column->row_bytes);
    places[rank] = place;
  }
  return shd_mpi(MPI_Gatherv(addition->values, bytes[writer->team.rank], MPI_BYTE,
                             writer->stages[number].data, bytes, places, MPI_BYTE, 0,
                             writer->team.comm),
                 error);
}

static shardeal_status stage(shardeal_writer *writer, int64_t bytes, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int c = 0; writer->team.rank == 0 && c < writer->layout.count; c++) {
    const shd_column *column = &writer->layout.items[c];
    int64_t rows = staged_rows(column), kept = rows - writer->additions[c].total;
    shd_buffer_grow(&writer->stages[c], rows, kept, (size_t)column->row_bytes, &status, error);
  }
  status = shd_agree(&writer->team, status, APPENDING, error);
  if (status) return status;
  for (int c = 0; c < writer->layout.count; c++) {
    shardeal_status gathered = stage_column(writer, c, error);
    if (gathered) status = gathered;
  }
  writer->staged_bytes += bytes;
  return shd_agree(&writer->team, status, APPENDING, error);
}

static shardeal_status store_additions(shardeal_writer *writer, shardeal_error *error) {
  int64_t bytes = 0;
  for (int c = 0; c < writer->layout.count; c++) {
    shd_column *column = &writer->layout.items[c];
    column->rows += writer->additions[c].total;
    bytes = shd_add(bytes, shd_multiply(writer->additions[c].total, column->row_bytes));
  }
  shardeal_status status = SHARDEAL_OK;
  if (bytes > STAGE_BYTES - writer->staged_bytes) {
    if (!writer->output.arrays)
      status = shd_output_open(writer->team.size > 1 ? &writer->team : NULL, &writer->draft,
                               &writer->layout, false, &writer->output, error);
    if (!status) status = write_stage(writer, writer->additions, error);
  }
  if (status) return status;
  if (bytes <= STAGE_BYTES) return stage(writer, bytes, error);
  return shd_output_write(&writer->output, writer->additions, error);
}

shardeal_status shardeal_writer_append(shardeal_writer *writer, const shardeal_samples *samples,
                                       shardeal_error *error) {
  shardeal_status status = begin_call(writer, ADDING_SAMPLES, error);
  if (status) return status;
  shd_hdf5_entry entry = shd_hdf5_enter(&writer->team);
  status = share_sizes(writer, samples, error);
  if (!status) status = plan_additions(writer, samples, error);
  if (!status && writer->team.size > 1 && !writer->takes_same_samples)
    writer->checksum += shd_samples_checksum(writer->layout.schema, samples);
  status = shd_agree(&writer->team, status, APPENDING, error);
  if (!status) status = store_additions(writer, error);
  writer->has_appended = true;
  writer->has_ended = status != SHARDEAL_OK;
  shd_hdf5_leave(entry);
  return shd_in_context(error, status, "%s", writer->path);
}

shardeal_status shardeal_writer_add_strings(shardeal_writer *writer, const char *name,
                                            const char *const *strings, int64_t count,
                                            shardeal_error *error) {
  shardeal_status status = begin_call(writer, ADDING_STRINGS, error);
  if (status) return status;
  if (writer->team.rank == 0)
    status = shd_string_lists_add(&writer->string_lists, name, strings, count, error);
  return shd_agree(&writer->team, status, "to add strings", error);
}

/* The result is this rank's own. */
static shardeal_status finish_arrays(shardeal_writer *writer, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  if (!writer->output.arrays) {
    if (writer->team.rank > 0) return SHARDEAL_OK;
    status = shd_output_open(NULL, &writer->draft, &writer->layout, true, &writer->output, error);
  }
  if (!status) status = write_stage(writer, NULL, error);
  status = shd_output_close(&writer->output, status, error);
  return status || writer->team.rank == 0 ? status : shd_draft_sync(&writer->draft, error);
}

shardeal_status shardeal_writer_commit(shardeal_writer *writer, shardeal_error *error) {
  const char *what = "to finish a file";
  shardeal_status status = begin_call(writer, COMMITTING, error);
  if (status) return status;
  writer->has_ended = true;
  status = shd_refuse_same_samples(&writer->team, status, writer->checksum, error);
  shd_hdf5_entry entry = shd_hdf5_enter(&writer->team);
  if (!status) status = shd_agree(&writer->team, finish_arrays(writer, error), what, error);
  if (!status && writer->team.rank == 0) {
    status = shd_string_lists_complete(&writer->string_lists, writer->layout.schema, error);
    if (!status) status = shd_string_lists_write(writer->string_lists, &writer->draft, error);
    if (!status) status = shd_draft_publish(&writer->draft, error);
  }
  status = shd_agree(&writer->team, status, what, error);
  shd_hdf5_leave(entry);
  return shd_in_context(error, status, "%s", writer->path);
}

void shardeal_writer_close(shardeal_writer *writer) {
  if (!writer) return;
  writer->team.timed_out |= shardeal_has_timed_out(); /* don't wait for a silent rank again */
  /* This has the time-out that closing the file together lacks. */
  if (!writer->has_ended || writer->output.team) call_roll(writer, CLOSING, NULL);
  shd_hdf5_entry entry = shd_hdf5_enter(writer->output.team);
  shd_output_close(&writer->output, SHARDEAL_OK, NULL);
  shd_hdf5_leave(entry);
  shd_draft_close(&writer->draft);
  for (int c = 0; writer->stages && c < writer->layout.count; c++)
    shd_buffer_free(&writer->stages[c]);
  free(writer->stages);
  free(writer->sizes);
  free(writer->additions);
  free(writer->gather);
  free(writer->path);
  shd_buffer_free(&writer->offsets);
  shd_string_lists_free(writer->string_lists);
  shd_columns_free(&writer->layout);
  shd_team_close(&writer->team);
  free(writer);
}
