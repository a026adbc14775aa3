/* Reading samples without HDF5, by the places of their arrays. It goes in rounds, each over many
 * runs of one file: first all their offsets are read, and then all their values. So the reads of a
 * round are under way together. It checks what a slab checks. */
#include "base/bytes.h"
#include "hdf5/conventions.h"
#include "hdf5/types.h"
#include "source/files/list.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MOST_RUNS = 512 };

/* Neighbouring samples, by their numbers in the file. */
typedef struct run {
  int64_t first, count;
  int64_t *offsets; /* count + 1 for each level */
} run;

typedef struct direct {
  shd_reading reading;
  const shd_files *files;
  const shardeal_schema *wanted;
  int64_t most_samples; /* in a round */
  int file, descriptor;
  shd_buffer offsets, values, counts, pieces;
  int64_t piece_count;
  int *arrays;   /* among the places: of the wanted fields, and then of the levels */
  void **fields; /* of the run that is visited */
  run runs[MOST_RUNS];
} direct;

/* Some rows of an array, by its number in `arrays`. */
typedef struct stretch {
  int array;
  int64_t first, count;
} stretch;

static int64_t slot_of(const direct *self, int array) {
  return (int64_t)self->file * self->files->places.count + self->arrays[array];
}

static int64_t elements_of(const direct *self, int array) {
  return array < self->wanted->field_count ? self->wanted->fields[array].row_elements : 1;
}

static shardeal_status in_array(const direct *self, int array, shardeal_status status,
                                shardeal_error *error) {
  if (!status) return status;
  int level = array - self->wanted->field_count;
  return shd_in_context(error, status, "%s: %s '%s'", shd_file_path(self->files, self->file),
                        level < 0 ? "field" : "the offsets of level",
                        level < 0 ? self->wanted->fields[array].name : self->wanted->levels[level]);
}

/* Lists the pieces of the file that a stretch lies in. `to` is NULL if they won't be read. */
static shardeal_status ask(direct *self, stretch rows, char *to, shardeal_error *error) {
  const shd_places *places = &self->files->places;
  const shd_place *place = &places->all[slot_of(self, rows.array)];
  atomic_llong *starts = places->chunk_starts + places->first_chunks[slot_of(self, rows.array)];
  int64_t size = elements_of(self, rows.array) * (int64_t)shardeal_type_size(place->type);
  shardeal_status status = SHARDEAL_OK;
  if (rows.count > place->rows - rows.first)
    status = shardeal_fail(error, SHARDEAL_ERROR_DATA, "it has only %" PRId64 " rows", place->rows);
  for (int64_t row = rows.first, end = row + rows.count, count; !status && size && row < end;
       row += count) {
    int64_t start = place->address, skipped = row;
    count = end - row;
    if (place->chunk_rows) {
      int64_t chunk = row / place->chunk_rows;
      if (!starts[chunk])
        status = shd_locate_chunk(self->descriptor, place, place->chunk_rows * size, chunk, starts,
                                  error);
      start = starts[chunk];
      skipped = row % place->chunk_rows;
      count = shd_min(count, place->chunk_rows - skipped);
    }
    shd_file_piece *pieces = shd_buffer_grow(&self->pieces, self->piece_count + 1,
                                             self->piece_count, sizeof *pieces, &status, error);
    if (pieces)
      pieces[self->piece_count++] =
          (shd_file_piece){to, shd_add(start, skipped * size), count * size};
    if (to) to += count * size;
  }
  return in_array(self, rows.array, status, error);
}

static shardeal_status read_asked(direct *self, shardeal_status status, shardeal_error *error) {
  int code = status ? 0 : shd_read_pieces(self->descriptor, self->pieces.data, self->piece_count);
  self->piece_count = 0;
  if (code)
    status = shd_in_context(error, shd_fail_reading(error, code), "%s",
                            shd_file_path(self->files, self->file));
  return shd_check_file(self->files, self->file, self->descriptor, status, error);
}

/* Turns a stretch as it is stored into values of `type`, in place. */
static shardeal_status decode(const direct *self, stretch rows, shardeal_type type, void *values,
                              shardeal_error *error) {
  const shd_places *places = &self->files->places;
  int64_t slot = slot_of(self, rows.array), count = rows.count * elements_of(self, rows.array);
  shd_element stored = {places->all[slot].type, places->all[slot].is_swapped};
  bool decodes = places->decodings && places->decodings[slot].stored;
  if (stored.swapped) shd_element_make_native(stored, values, count);
  /* Offsets past INT64_MAX then count as negative. */
  if (!decodes && shardeal_type_size(stored.type) == shardeal_type_size(type) &&
      (stored.type == type || rows.array >= self->wanted->field_count))
    return SHARDEAL_OK;
  shardeal_decoding decoding = decodes ? places->decodings[slot] : shd_decoding_none(stored.type);
  return in_array(self, rows.array, shardeal_foreign_decode(&decoding, values, type, count, error),
                  error);
}

static int64_t *offsets_of(const run *own, int level) {
  return own->offsets + level * (own->count + 1);
}

static shardeal_status read_offsets(direct *self, int count, shardeal_error *error) {
  const shardeal_schema *wanted = self->wanted;
  int levels = wanted->level_count;
  int64_t entries = 0, totals[SHARDEAL_MAX_LEVELS];
  if (levels == 0) return SHARDEAL_OK;
  for (int r = 0; r < count; r++) entries += levels * (self->runs[r].count + 1);
  shardeal_status status = SHARDEAL_OK;
  int64_t *next = shd_buffer_reserve(&self->offsets, entries, sizeof *next, &status, error);
  for (run *own = self->runs; next && own < self->runs + count; own++) {
    own->offsets = next;
    for (int l = 0; !status && l < levels; l++, next += own->count + 1)
      status = ask(self, (stretch){wanted->field_count + l, own->first, own->count + 1},
                   (char *)next, error);
  }
  status = read_asked(self, status, error);
  shd_file_rows(self->files, self->file, wanted, totals);
  for (const run *own = self->runs; own < self->runs + count; own++)
    for (int l = 0; !status && l < levels; l++) {
      status = decode(self, (stretch){wanted->field_count + l, own->first, own->count + 1},
                      SHARDEAL_INT64, offsets_of(own, l), error);
      if (!status)
        status = shd_check_offsets(self->files, self->file, wanted->levels[l], offsets_of(own, l),
                                   own->first, own->count, totals[l], error);
    }
  return status;
}

/* A slice is the samples from .. to of a run. */
typedef struct slice {
  const run *run;
  int64_t from, to;
} slice;

static stretch rows_of(const direct *self, slice own, int field) {
  int level = self->wanted->fields[field].level;
  if (level == SHARDEAL_PER_SAMPLE)
    return (stretch){field, own.run->first + own.from, own.to - own.from};
  const int64_t *offsets = offsets_of(own.run, level);
  return (stretch){field, offsets[own.from], offsets[own.to] - offsets[own.from]};
}

static int64_t bytes_of(const direct *self, stretch rows) {
  return shd_multiply(rows.count, shd_field_row_bytes(&self->wanted->fields[rows.array]));
}

static int64_t room_for(const direct *self, stretch rows) {
  return shd_round_up(bytes_of(self, rows), sizeof(int64_t));
}

static int64_t room_for_all(const direct *self, slice own) {
  int64_t bytes = 0;
  for (int f = 0; f < self->wanted->field_count; f++)
    bytes = shd_add(bytes, room_for(self, rows_of(self, own, f)));
  return bytes;
}

/* Moves `values` on past the slice. */
static shardeal_status hand_over(direct *self, slice own, char **values, shd_visitor visitor,
                                 shardeal_error *error) {
  const shardeal_schema *wanted = self->wanted;
  const int64_t *rows[SHARDEAL_MAX_LEVELS];
  shardeal_samples samples = {own.to - own.from, rows, (const void *const *)self->fields};
  shardeal_status status = SHARDEAL_OK;
  int64_t *counts = shd_buffer_reserve(&self->counts, wanted->level_count * samples.count,
                                       sizeof *counts, &status, error);
  for (int l = 0; counts && l < wanted->level_count; l++) {
    const int64_t *offsets = offsets_of(own.run, l);
    rows[l] = counts;
    for (int64_t i = own.from; i < own.to; i++) *counts++ = offsets[i + 1] - offsets[i];
  }
  for (int f = 0; !status && f < wanted->field_count; f++) {
    stretch field = rows_of(self, own, f);
    status = decode(self, field, wanted->fields[f].type, self->fields[f] = *values, error);
    *values += room_for(self, field);
    self->reading.bytes_read += bytes_of(self, field);
  }
  if (status) return status;
  int64_t first = own.run->first + own.from;
  status = shd_samples_check(wanted, &samples, first, error);
  if (!status)
    status = visitor.visit(visitor.context, shd_file_range(self->files, self->file).first + first,
                           &samples, error);
  return status ? shd_in_context(error, status, "%s", shd_file_path(self->files, self->file))
                : status;
}

static shardeal_status visit_slices(direct *self, const slice *slices, int count, int64_t bytes,
                                    shd_visitor visitor, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  char *values = shd_buffer_reserve(&self->values, bytes, 1, &status, error), *next = values;
  for (int s = 0; s < count; s++)
    for (int f = 0; !status && f < self->wanted->field_count; f++) {
      stretch rows = rows_of(self, slices[s], f);
      status = ask(self, rows, next, error);
      next += room_for(self, rows);
    }
  status = read_asked(self, status, error);
  for (int s = 0; !status && s < count; s++)
    status = hand_over(self, slices[s], &values, visitor, error);
  return status;
}

/* Takes as many samples at a time as fit a slab, but no less than one. */
static shardeal_status visit_runs(direct *self, int count, shd_visitor visitor,
                                  shardeal_error *error) {
  int64_t room = self->files->source.slab_bytes;
  shardeal_status status = read_offsets(self, count, error);
  for (slice next = {self->runs, 0, 0}; !status && next.run < self->runs + count;) {
    slice slices[MOST_RUNS];
    int taken = 0;
    int64_t bytes = 0;
    for (bool is_whole = true; is_whole && next.run < self->runs + count;) {
      next.to = next.run->count;
      if (taken && room_for_all(self, next) > room - bytes) break;
      while (!taken && next.to - next.from > 1 && room_for_all(self, next) > room)
        next.to -= shd_divide_up(next.to - next.from, 8);
      bytes += room_for_all(self, next);
      slices[taken++] = next;
      is_whole = next.to == next.run->count;
      next = is_whole ? (slice){next.run + 1, 0, 0} : (slice){next.run, next.to, 0};
    }
    status = visit_slices(self, slices, taken, bytes, visitor, error);
  }
  return status;
}

static shardeal_status enter(direct *self, int file, shardeal_error *error) {
  if (self->descriptor >= 0 && self->file == file) return SHARDEAL_OK;
  if (self->descriptor >= 0) close(self->descriptor);
  self->file = file;
  self->descriptor = open(shd_file_path(self->files, file), O_RDONLY | O_CLOEXEC);
  if (self->descriptor < 0)
    return shd_fail_errno(error, errno, "%s: can't open it", shd_file_path(self->files, file));
  posix_fadvise(self->descriptor, 0, 0, POSIX_FADV_RANDOM);
  /* Another file must not leave the places of its chunks behind. */
  shardeal_status status = shd_check_file(self->files, file, self->descriptor, SHARDEAL_OK, error);
  if (status) close(self->descriptor);
  if (status) self->descriptor = -1;
  return status;
}

static shardeal_status read_ranges(shd_reading *reading, const shd_range *ranges, int64_t count,
                                   shd_visitor visitor, shardeal_error *error) {
  direct *self = (direct *)reading;
  shardeal_status status = SHARDEAL_OK;
  int listed = 0;
  int64_t left = self->most_samples;
  for (const shd_range *range = ranges; range < ranges + count; range++)
    for (shd_id id = range->first; id < range->end; id += self->runs[listed++].count) {
      int file = shd_file_of(self->files, id);
      if (listed && (file != self->file || listed == MOST_RUNS || left == 0)) {
        status = visit_runs(self, listed, visitor, error);
        listed = 0;
        left = self->most_samples;
      }
      if (!status) status = enter(self, file, error);
      if (status) return status;
      shd_range ids = shd_file_range(self->files, file);
      self->runs[listed] =
          (run){id - ids.first, shd_min(shd_min(range->end, ids.end) - id, left), NULL};
      left -= self->runs[listed].count;
    }
  return listed ? visit_runs(self, listed, visitor, error) : status;
}

/* Whatever goes wrong here goes wrong again, and is reported, when the samples are read. */
static void announce(shd_reading *reading, shd_range range) {
  direct *self = (direct *)reading;
  while (range.first < range.end && !enter(self, shd_file_of(self->files, range.first), NULL)) {
    shd_range ids = shd_file_range(self->files, self->file);
    int64_t count = shd_min(shd_min(range.end, ids.end) - range.first, self->most_samples);
    self->runs[0] = (run){range.first - ids.first, count, NULL};
    shardeal_status status = read_offsets(self, 1, NULL);
    for (int f = 0; !status && f < self->wanted->field_count; f++)
      status = ask(self, rows_of(self, (slice){self->runs, 0, count}, f), NULL, NULL);
    const shd_file_piece *pieces = self->pieces.data;
    for (int64_t p = 0; p < self->piece_count; p++)
      shd_announce_piece(self->descriptor, pieces[p].first, pieces[p].bytes);
    self->piece_count = 0;
    range.first += count;
  }
}

static int64_t grain(shd_reading *reading) {
  (void)reading;
  return 0;
}

static void close_reading(shd_reading *reading) {
  direct *self = (direct *)reading;
  if (self->descriptor >= 0) close(self->descriptor);
  shd_buffer_free(&self->offsets);
  shd_buffer_free(&self->values);
  shd_buffer_free(&self->counts);
  shd_buffer_free(&self->pieces);
  free(self->arrays);
  free((void *)self->fields);
  free(self);
}

shardeal_status shd_direct_start_reading(const shd_files *files, const shardeal_schema *wanted,
                                         shd_reading **reading, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  direct *self = shd_allocate(1, sizeof *self, &status, error);
  *reading = NULL;
  if (!self) return status;
  int count = wanted->field_count + wanted->level_count;
  self->reading = (shd_reading){read_ranges, announce, grain, close_reading, 0};
  self->files = files;
  self->wanted = wanted;
  self->most_samples = 1 + files->source.slab_bytes / shd_source_mean_bytes(&files->source, wanted);
  self->descriptor = -1;
  self->arrays = shd_allocate(count, sizeof *self->arrays, &status, error);
  self->fields = (void **)shd_allocate(wanted->field_count, sizeof *self->fields, &status, error);
  for (int a = 0; !status && a < count; a++)
    self->arrays[a] = shd_places_number(&files->places, wanted, a);
  if (status)
    close_reading(&self->reading);
  else
    *reading = &self->reading;
  return status;
}
