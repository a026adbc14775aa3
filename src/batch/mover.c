/* The hot loop of collating: moving the samples' values into a batch whose frame stands. */
#include "batch/collate.h"

#include "base/arithmetic.h"
#include "batch/batch.h"
#include "batch/kernels.h"
#include "derive/derive.h"

#include <omp.h>

/* Records lie at random in memory, so each is a run of cache misses that no hardware foresees. They
 * are asked for at least this many bytes before they are needed; of a long one only the start. */
enum { PREFETCH_DISTANCE = 1536, PREFETCH_MOST = 4096, LANES = 8, NARROW_ROW = 512 };

/* The two structs below hold all that the loop needs, flat, so that it chases no pointers. Tiers
 * are numbered as in the records. */

typedef struct tier {
  int64_t row_bytes;
  int level; /* in the batch; SHARDEAL_PER_SAMPLE also where it isn't delivered */
  /* For the batch that is being built. A sample's first row is ptr[place] + markers, or without a
   * `ptr` place x stride + markers. */
  const int64_t *ptr;
  int64_t stride, markers;
  int64_t *owner;
} tier;

typedef struct move {
  enum { COPY, WIDEN, CONVERT, WRITE } kind;
  int tier;
  shardeal_type held;
  int64_t before, row_bytes;
  int columns; /* of WIDEN, each with the tier that it points into */
  uint8_t targets[SHARDEAL_MAX_INDEX_LEVELS];
  /* For the batch that is being built. */
  char *to;
  int64_t column_stride;
} move;

struct shd_mover {
  const shd_recipe *recipe;
  bool avx2, has_gaps, copies_rows;
  int tier_count, move_count;
  tier tiers[SHD_TIERS];
  move moves[];
};

static bool can_widen(const shd_recipe *recipe, int f, const shd_held_field *held) {
  const shardeal_field *field = &recipe->spec->schema->fields[f];
  bool can = held->type == SHARDEAL_INT32 && field->type == SHARDEAL_INT64 &&
             field->row_elements <= SHARDEAL_MAX_INDEX_LEVELS &&
             (recipe->spec->fields[f].is_transposed || field->row_elements == 1);
  for (int i = 0; i < field->index_count; i++) can &= !shd_spec_stays_local(recipe->spec, field, i);
  return can;
}

static move plan_move(const shd_recipe *recipe, int f) {
  int stored = recipe->delivered->count ? f : recipe->delivered->fields[f].stored;
  const shd_held_field *held = &recipe->layout->fields[stored];
  const shardeal_field *field = &recipe->spec->schema->fields[f];
  move planned = {.kind = CONVERT,
                  .tier = shd_tier(recipe->layout->schema->fields[stored].level),
                  .held = held->type,
                  .before = held->before,
                  .row_bytes = held->row_bytes};
  if (!field->index_count && held->type == field->type) planned.kind = COPY;
  if (field->index_count && can_widen(recipe, f, held)) planned.kind = WIDEN;
  if (recipe->is_direct[f]) planned.kind = WRITE;
  for (int c = 0; planned.kind == WIDEN && c < field->row_elements; c++)
    planned.targets[planned.columns++] =
        (uint8_t)shd_tier(recipe->stored_levels[shd_field_target(field, c)]);
  return planned;
}

shardeal_status shd_mover_open(const shd_recipe *recipe, bool simd, shd_mover **mover,
                               shardeal_error *error) {
  const shardeal_schema *schema = recipe->spec->schema;
  shardeal_status status = SHARDEAL_OK;
  shd_mover *made = *mover =
      shd_allocate(1, sizeof *made + (size_t)schema->field_count * sizeof(move), &status, error);
  if (!made) return status;
  made->recipe = recipe;

  made->avx2 = simd && shd_has_avx2();
  made->has_gaps = shd_spec_has_gaps(recipe->spec);
  made->tier_count = 1 + recipe->layout->level_count;
  for (int t = 0; t < made->tier_count; t++)
    made->tiers[t] =
        (tier){.row_bytes = recipe->layout->row_bytes[t], .level = SHARDEAL_PER_SAMPLE};
  for (int l = 0; l < schema->level_count; l++)
    made->tiers[shd_tier(recipe->stored_levels[l])].level = l;
  made->copies_rows = made->tier_count == 1 && made->tiers[0].row_bytes <= NARROW_ROW &&
                      !made->has_gaps && !recipe->delivered->count;
  for (; made->move_count < schema->field_count; made->move_count++) {
    made->moves[made->move_count] = plan_move(recipe, made->move_count);
    made->copies_rows &= made->moves[made->move_count].kind == COPY;
  }
  return SHARDEAL_OK;
}

void shd_mover_close(shd_mover *mover) {
  free(mover);
}

static void aim(shd_mover *mover, const shardeal_batch *batch) {
  const shardeal_spec *spec = batch->spec;
  for (tier *at = mover->tiers; at < mover->tiers + mover->tier_count; at++) {
    if (at->level == SHARDEAL_PER_SAMPLE) continue;
    const shd_level_form *form = &spec->levels[at->level];
    at->ptr = form->is_padded ? NULL : shd_batch_words(batch, form->ptr);
    at->stride = batch->extents[at->level];
    at->markers = form->markers;
    at->owner = form->has_owner ? shd_batch_words(batch, form->owner) : NULL;
  }
  for (int f = 0; f < mover->move_count; f++) {
    mover->moves[f].to = batch->arrays[spec->fields[f].values].data;
    mover->moves[f].column_stride = shd_batch_strides(batch, f).column;
  }
}

/* Where a sample's rows of one tier are in its record, and where they go. */
typedef struct placement {
  const char *values;
  int64_t rows;
  shd_row first_row;
} placement;

SHD_KERNEL void place_sample(const shd_mover *mover, const char *record, int64_t place,
                             placement *placed) {
  const char *values = record + (size_t)(mover->tier_count - 1) * sizeof(uint32_t);
  placed[0] = (placement){values, 1, place};
  values += mover->tiers[0].row_bytes;
  for (int t = 1; t < mover->tier_count; t++) {
    const tier *at = &mover->tiers[t];
    int64_t rows = shd_record_rows(record, t - 1);
    placed[t] =
        (placement){values, rows, (at->ptr ? at->ptr[place] : place * at->stride) + at->markers};
    values += rows * at->row_bytes;
  }
}

/* What is to be asked for while one record is moved: a part of each of the next few. Memory serves
 * lines from several places a third faster than as many from one. */
typedef struct prefetch_lanes {
  const char *starts[LANES];
  int64_t next, end; /* in each lane */
} prefetch_lanes;

/* All requests at once would fill the queue of misses and stall the copying, so they are spread
 * over the fields. They go to the second-level cache, which has the longer queue. */
SHD_KERNEL void prefetch_some(prefetch_lanes *ahead, int64_t bytes) {
  for (int64_t stop = shd_min(ahead->next + bytes / LANES, ahead->end); ahead->next < stop;
       ahead->next += SHD_CACHE_LINE)
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++)
      __builtin_prefetch(ahead->starts[lane] + ahead->next, 0, 2);
}

static void write_directly(const shd_mover *mover, int f, const void *memo, shd_row first_row,
                           shardeal_batch *batch, int64_t place) {
  const shardeal_field *field = &batch->spec->schema->fields[f];
  shd_strides strides = shd_batch_strides(batch, f);
  shd_destination to = {mover->moves[f].to +
                            (size_t)(first_row * strides.row) * shardeal_type_size(field->type),
                        field->type,
                        strides.row,
                        strides.column,
                        field->index_count ? shd_batch_index_shift(batch, f, 0, place) : 0,
                        true};
  const shd_delivered *delivered = mover->recipe->delivered;
  shd_write_field(delivered, delivered->fields[f].writer, f, memo, &to);
}

static shardeal_status convert(const shd_mover *mover, int f, placement from, shardeal_batch *batch,
                               int64_t place, shardeal_error *error) {
  const shardeal_field *field = &batch->spec->schema->fields[f];
  const move *how = &mover->moves[f];
  shardeal_status status =
      field->index_count ? shd_place_indices(batch, f, place, from.first_row, from.values,
                                             how->held, from.rows, error)
                         : shardeal_convert(from.values, how->held,
                                            how->to + from.first_row * shd_field_row_bytes(field),
                                            field->type, from.rows * field->row_elements, error);
  if (!status) return SHARDEAL_OK;
  return shd_in_context(error, status, "field '%s', sample %" PRId64, field->name,
                        shd_batch_words(batch, 0)[place]);
}

SHD_KERNEL shardeal_status move_sample(const shd_mover *mover, bool is_derived, const char *record,
                                       prefetch_lanes ahead, shardeal_batch *batch, int64_t place,
                                       shardeal_error *error) {
  placement placed[SHD_TIERS];
  place_sample(mover, record, place, placed);
  for (int f = 0; f < mover->move_count; f++) {
    const move *field = &mover->moves[f];
    placement at = placed[field->tier];
    const char *values = is_derived ? shd_derived_values(mover->recipe->layout, record)[f]
                                    : at.values + at.rows * field->before;
    prefetch_some(&ahead, at.rows * field->row_bytes);
    if (field->kind == COPY) {
      shd_copy(field->to + at.first_row * field->row_bytes, values, at.rows * field->row_bytes);
    } else if (field->kind == WIDEN) {
      int64_t *to = (int64_t *)(void *)field->to + at.first_row;
      for (int c = 0; c < field->columns; c++, to += field->column_stride, values += at.rows * 4)
        shd_widen(to, values, at.rows, placed[field->targets[c]].first_row);
    } else if (is_derived && field->kind == WRITE) {
      write_directly(mover, f, values, at.first_row, batch, place);
    } else {
      shardeal_status status =
          convert(mover, f, (placement){values, at.rows, at.first_row}, batch, place, error);
      if (status) return status;
    }
  }
  prefetch_some(&ahead, INT32_MAX);
  return SHARDEAL_OK;
}

SHD_KERNEL void fill_owners(const shd_mover *mover, int64_t place) {
  for (const tier *at = mover->tiers + 1; at < mover->tiers + mover->tier_count; at++)
    if (at->owner) shd_fill(at->owner + at->ptr[place], at->ptr[place + 1] - at->ptr[place], place);
}

/* One thread's work: the places first .. end. Those past the share's are the padding of static
 * shapes. */
typedef struct thread_work {
  const shd_mover *mover;
  shd_share share;
  const int64_t *byte_sums;
  shardeal_batch *batch;
  int64_t first, end;
} thread_work;

/* A record passes through the lanes from the last to the first, and gives each its next part. One
 * of the next step has no known size yet, and counts as a mean one. */
SHD_KERNEL prefetch_lanes lanes_from(const thread_work *work, int64_t first, int64_t mean_bytes) {
  prefetch_lanes lanes = {0};
#pragma GCC unroll 8
  for (int lane = 0; lane < LANES; lane++) {
    int64_t place = shd_min(first + lane, work->share.count + work->share.upcoming - 1);
    int64_t bytes = place < work->share.count ? work->byte_sums[place + 1] - work->byte_sums[place]
                                              : mean_bytes;
    int64_t part = (int64_t)((uint64_t)(shd_min(bytes, PREFETCH_MOST) + SHD_CACHE_LINE) / LANES);
    lanes.starts[lane] = work->share.records[place] + (LANES - 1 - lane) * part;
    lanes.end = shd_max(lanes.end, part);
  }
  return lanes;
}

SHD_KERNEL shardeal_status move_places(thread_work work, bool is_derived, shardeal_error *error) {
  const char *const *records = work.share.records;
  int64_t count = work.share.count, mean_bytes = work.byte_sums[count] / shd_max(count, 1);
  int64_t distance = 1 + PREFETCH_DISTANCE / shd_max(mean_bytes, 2 * SHD_CACHE_LINE);
  for (int64_t place = work.first; place < work.end; place++) {
    if (place < count) {
      prefetch_lanes ahead =
          is_derived ? (prefetch_lanes){0} : lanes_from(&work, place + distance, mean_bytes);
      shardeal_status status =
          move_sample(work.mover, is_derived, records[place], ahead, work.batch, place, error);
      if (status) return status;
    }
    fill_owners(work.mover, place);
    if (work.mover->has_gaps) shd_frame_sample(work.batch, place);
  }
  return SHARDEAL_OK;
}

/* Narrow rows of a table: each field has one place in every record, and is only copied. So few
 * instructions lie between two records that many misses are under way at once. */
SHD_KERNEL void copy_rows(thread_work work) {
  enum { AHEAD = 32 };
  const char *const *records = work.share.records;
  const move *first = work.mover->moves, *end = first + work.mover->move_count;
  int64_t bytes = work.mover->tiers[0].row_bytes, known = work.share.count + work.share.upcoming;
  for (int64_t place = work.first; place < work.end; place++) {
    const char *later = records[place + AHEAD < known ? place + AHEAD : place];
    for (int64_t at = -(int64_t)((uintptr_t)later % SHD_CACHE_LINE); at < bytes;
         at += SHD_CACHE_LINE)
      __builtin_prefetch(later + at, 0, 2);
    for (const move *field = first; field < end; field++)
      shd_copy(field->to + place * field->row_bytes, records[place] + field->before,
               field->row_bytes);
  }
}

/* The loop is compiled for each kind of record, so that none pays for the others. */
SHD_KERNEL shardeal_status move_any(thread_work work, shardeal_error *error) {
  if (work.mover->copies_rows) {
    copy_rows(work);
    return SHARDEAL_OK;
  }
  return work.mover->recipe->delivered->count ? move_places(work, true, error)
                                              : move_places(work, false, error);
}

SHD_AVX2 static shardeal_status move_with_avx2(thread_work work, shardeal_error *error) {
  return move_any(work, error);
}

/* Narrows the work to the part-th of `parts` runs that have about the same bytes, and does it. */
static shardeal_status move_part(thread_work work, int part, int parts, shardeal_error *error) {
  const int64_t *sums = work.byte_sums, count = work.share.count;
  if (part > 0) work.first = shd_find_run(sums, count + 1, shd_portion(sums[count], part, parts));
  if (part + 1 < parts)
    work.end = shd_find_run(sums, count + 1, shd_portion(sums[count], part + 1, parts));
  return work.mover->avx2 ? move_with_avx2(work, error) : move_any(work, error);
}

shardeal_status shd_move_samples(shd_mover *mover, const shd_share *share, const int64_t *byte_sums,
                                 int threads, shardeal_batch *batch, shardeal_error *error) {
  aim(mover, batch);
  thread_work all = {mover, *share, byte_sums, batch, 0, batch->size};

  if (threads == 1) return move_part(all, 0, 1, error);
  int failures = 0;
#pragma omp parallel num_threads(threads) reduction(+ : failures)
  failures += move_part(all, omp_get_thread_num(), omp_get_num_threads(), NULL) != SHARDEAL_OK;
  /* One thread finds the first bad sample again, so the message doesn't depend on the threads. */
  return failures ? move_part(all, 0, 1, error) : SHARDEAL_OK;
}
