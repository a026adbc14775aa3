#include "derive/derive.h"

#include <omp.h>

/* One thread's memory, on cache lines of its own. */
typedef struct worker {
  shd_arena arena;
  shd_tallies tallies;
  shd_workspace spaces[SHD_MOST_DERIVATIONS];
  char gap[SHD_ALIGNMENT];
} worker;

struct shd_deriver {
  const shd_delivered *delivered;
  const bool *stays_late;
  shd_buffer records;
  int64_t **columns; /* by field */
  int threads;
  worker workers[];
};

shardeal_status shd_deriver_open(const shd_delivered *delivered, const bool *stays_late,
                                 int threads, shd_deriver **deriver, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shd_deriver *made = *deriver =
      shd_allocate(1, sizeof *made + (size_t)threads * sizeof(worker), &status, error);
  if (!made) return status;
  made->delivered = delivered;
  made->stays_late = stays_late;
  made->threads = threads;
  made->columns = (int64_t **)shd_allocate(delivered->schema->field_count, sizeof *made->columns,
                                           &status, error);
  for (int f = 0; !status && f < delivered->schema->field_count; f++)
    if (delivered->fields[f].drawn_columns)
      made->columns[f] =
          shd_allocate(delivered->fields[f].drawn_columns, sizeof(int64_t), &status, error);
  for (worker *own = made->workers; own < made->workers + threads; own++)
    for (int d = 0; d < delivered->count; d++)
      own->spaces[d] = (shd_workspace){
          .arena = &own->arena,
          .tallies = &own->tallies,
          .scratch = shd_allocate(1, delivered->derivations[d].kind->scratch_size, &status, error),
          .counts_only = delivered->origin.counts_only};
  return status;
}

void shd_deriver_close(shd_deriver *deriver) {
  if (!deriver) return;
  for (worker *own = deriver->workers; own < deriver->workers + deriver->threads; own++) {
    for (int d = 0; d < deriver->delivered->count; d++) {
      const shd_derivation *kind = deriver->delivered->derivations[d].kind;
      if (kind->free_scratch && own->spaces[d].scratch) kind->free_scratch(own->spaces[d].scratch);
      free(own->spaces[d].scratch);
    }
    shd_arena_free(&own->arena);
  }
  for (int f = 0; deriver->columns && f < deriver->delivered->schema->field_count; f++)
    free(deriver->columns[f]);
  free((void *)deriver->columns);
  shd_buffer_free(&deriver->records);
  free(deriver);
}

static void point_into_record(const shd_delivered *delivered, const char *record,
                              shd_sample *sample) {
  int64_t rows;
  for (int l = 0; l < delivered->schema->level_count; l++)
    sample->rows[l] = (uint32_t)shd_record_rows(record, delivered->levels[l].stored);
  for (int f = 0; f < delivered->schema->field_count; f++) {
    int stored = delivered->fields[f].stored;
    sample->values[f] = stored == SHD_NONE
                            ? NULL
                            : shd_record_field(delivered->origin.layout, record, stored, &rows);
  }
}

/* Sets the derived levels' rows, and says whether they have all been counted. */
static bool take_counts(const shd_delivered *delivered, const shd_share *share,
                        shd_sample *sample) {
  for (int l = 0; l < delivered->schema->level_count; l++) {
    if (!delivered->levels[l].is_derived) continue;
    if (!share->counted || !share->counted[l]) return false;
    sample->rows[l] = (uint32_t)share->counted[l][sample->id];
  }
  return true;
}

/* A late field that its writer can't write in the batch's type has to exist before it is cast. */
static shardeal_status write_early(const shd_deriver *deriver, shd_arena *arena, shd_sample *sample,
                                   shardeal_error *error) {
  const shd_delivered *delivered = deriver->delivered;
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; f < delivered->schema->field_count; f++) {
    int writer = delivered->fields[f].writer;
    if (writer == SHD_NONE || deriver->stays_late[f]) continue;
    const shardeal_field *field = &delivered->schema->fields[f];
    char *values = shd_arena_take(arena, shd_rows_on(sample, field->level),
                                  (size_t)shd_field_row_bytes(field), &status, error);
    if (!values) break;
    shd_write_field(
        delivered, writer, f, sample->values[f],
        &(shd_destination){values, field->type, field->row_elements, .column_stride = 1});
    sample->values[f] = values;
  }
  return status;
}

static shardeal_status derive_sample(shd_deriver *deriver, worker *own, const shd_share *share,
                                     int64_t place, int threads, shardeal_error *error) {
  const shd_delivered *delivered = deriver->delivered;
  int64_t header = shd_derived_header_bytes(&delivered->layout);
  shardeal_status status = SHARDEAL_OK;
  char *record =
      shd_arena_take(&own->arena, header + delivered->schema->field_count * (int64_t)sizeof(char *),
                     1, &status, error);
  if (!record) return status;
  ((const char **)deriver->records.data)[place] = record;
  shd_sample sample = {&delivered->origin,
                       share->ids[place],
                       share->seed,
                       share->epoch,
                       (uint32_t *)(void *)record,
                       (const char **)(void *)(record + header),
                       share->records + place * shd_records_per_sample(delivered->origin.reach),
                       .columns = deriver->columns};
  point_into_record(delivered, sample.records[shd_place_in_reach(delivered->origin.reach, 0)],
                    &sample);
  bool has_rows = delivered->origin.settings->count_only && take_counts(delivered, share, &sample);
  for (int d = 0; !status && d < delivered->count; d++) {
    if (has_rows && delivered->derivations[d].kind->makes_level) continue;
    own->spaces[d].threads = threads;
    status = delivered->derivations[d].kind->derive(delivered->derivations[d].state,
                                                    &own->spaces[d], &sample, error);
    if (status)
      shd_in_context(error, status, "option %s, sample %" PRId64,
                     delivered->derivations[d].kind->option, sample.id);
  }
  return status || !deriver->stays_late ? status
                                        : write_early(deriver, &own->arena, &sample, error);
}

enum { PREFETCH_BYTES = 2048 };

static void prefetch_record(const shd_share *share, int64_t place, int64_t bytes) {
  for (int64_t at = 0; place < share->count + share->upcoming && at < bytes; at += SHD_ALIGNMENT)
    __builtin_prefetch(share->records[place] + at, 0, 2);
}

/* Records lie at random in memory. Deriving one takes long enough to fetch the next, but the narrow
 * rows of a table have to be asked for several ahead. */
static shardeal_status derive_alone(shd_deriver *deriver, const shd_share *share, int threads,
                                    shardeal_error *error) {
  const shd_origin *origin = &deriver->delivered->origin;
  int64_t bytes = origin->layout->level_count
                      ? PREFETCH_BYTES
                      : shd_min(origin->layout->row_bytes[0] + SHD_ALIGNMENT, PREFETCH_BYTES);
  int64_t ahead = PREFETCH_BYTES / bytes;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t place = 0; !status && place < share->count; place++) {
    if (!origin->reach.count) prefetch_record(share, place + ahead, bytes);
    status = derive_sample(deriver, deriver->workers, share, place, threads, error);
  }
  return status;
}

/* Samples differ much in their work, so each thread takes the next as soon as it is free. */
static bool derive_together(shd_deriver *deriver, const shd_share *share, int threads) {
  int failures = 0;
#pragma omp parallel for num_threads(threads) schedule(dynamic) reduction(+ : failures)
  for (int64_t place = 0; place < share->count; place++)
    failures += derive_sample(deriver, &deriver->workers[omp_get_thread_num()], share, place, 1,
                              NULL) != SHARDEAL_OK;
  return failures == 0;
}

/* Leaves the workers' own at zero. */
static shd_tallies take_tallies(shd_deriver *deriver) {
  shd_tallies sum = {0};
  for (worker *own = deriver->workers; own < deriver->workers + deriver->threads; own++) {
    shd_add_tallies(&sum, &own->tallies, 1);
    own->tallies = (shd_tallies){0};
  }
  return sum;
}

shardeal_status shd_derive(shd_deriver *deriver, const shd_share *share, int threads,
                           shd_derived *derived, shardeal_error *error) {
  const shd_delivered *delivered = deriver->delivered;
  shardeal_status status = SHARDEAL_OK;
  const char **records =
      shd_buffer_reserve(&deriver->records, share->count, sizeof *records, &status, error);
  for (int t = 0; t < deriver->threads; t++) shd_arena_clear(&deriver->workers[t].arena);
  if (status) return status;
  for (int d = 0; d < delivered->count; d++)
    if (delivered->derivations[d].kind->draw)
      delivered->derivations[d].kind->draw(delivered->derivations[d].state, share,
                                           deriver->columns);
  /* One thread finds the first bad sample again, so the message doesn't depend on the threads. */
  if (threads == 1 || share->count < 2 ||
      !derive_together(deriver, share, (int)shd_min(threads, share->count))) {
    take_tallies(deriver);
    status = derive_alone(deriver, share, threads, error);
  }
  *derived = (shd_derived){*share, deriver->columns, take_tallies(deriver)};
  derived->share.records = records;
  derived->share.upcoming = 0;
  return status;
}
