#include "batch/mover.h"

#include "base/arithmetic.h"
#include "batch/frame.h"
#include "batch/kernels.h"
#include "batch/transform.h"

#include <omp.h>

/* Records lie at random in memory, so each is a run of cache misses that no hardware foresees. They
 * are asked for about this many bytes before they are needed; of a long one only the start. */
enum { PREFETCH_DISTANCE = 4096, PREFETCH_MOST = 4096 };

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
  enum { COPY, WIDEN, TRANSFORM } kind;
  int tier;
  int64_t before, row_bytes;
  int columns; /* of WIDEN, each with the tier that it points into */
  uint8_t targets[SHARDEAL_MAX_INDEX_LEVELS];
  /* For the batch that is being built. */
  char *to;
  int64_t column_stride;
} move;

struct shd_mover {
  const shd_recipe *recipe;
  bool avx2, has_gaps;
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
  const shd_ingredient *ingredient = &recipe->ingredients[f];
  const shd_held_field *held = &recipe->layout->fields[ingredient->stored];
  const shardeal_field *field = &recipe->spec->schema->fields[f];
  move planned = {.kind = TRANSFORM,
                  .tier = shd_tier(recipe->layout->schema->fields[ingredient->stored].level),
                  .before = held->before,
                  .row_bytes = held->row_bytes};
  bool changes_values =
      ingredient->total_columns || ingredient->is_remapped || ingredient->is_one_hot;
  if (!field->index_count && !changes_values && held->type == field->type) planned.kind = COPY;
  if (field->index_count && can_widen(recipe, f, held)) planned.kind = WIDEN;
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
  for (int f = 0; f < schema->field_count; f++)
    made->moves[made->move_count++] = plan_move(recipe, f);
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
  int64_t rows, first_row;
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

/* The part of a later record that is still to be asked for. */
typedef struct foresight {
  const char *record;
  int64_t next, end;
} foresight;

/* A whole record's requests at once would fill the queue of misses and stall the copying, so they
 * are spread over the fields. They go to the second-level cache, which has the longer queue. */
SHD_KERNEL void look_ahead(foresight *ahead, int64_t bytes) {
  for (int64_t stop = shd_min(ahead->next + bytes, ahead->end); ahead->next < stop;
       ahead->next += SHD_CACHE_LINE)
    __builtin_prefetch(ahead->record + ahead->next, 0, 2);
}

SHD_KERNEL shardeal_status move_sample(const shd_mover *mover, const char *record, foresight ahead,
                                       shardeal_batch *batch, int64_t place,
                                       shardeal_error *error) {
  placement placed[SHD_TIERS];
  place_sample(mover, record, place, placed);
  for (int f = 0; f < mover->move_count; f++) {
    const move *field = &mover->moves[f];
    placement at = placed[field->tier];
    const char *values = at.values + at.rows * field->before;
    look_ahead(&ahead, at.rows * field->row_bytes);
    if (field->kind == COPY) {
      shd_copy(field->to + at.first_row * field->row_bytes, values, at.rows * field->row_bytes);
    } else if (field->kind == WIDEN) {
      int64_t *to = (int64_t *)(void *)field->to + at.first_row;
      for (int c = 0; c < field->columns; c++, to += field->column_stride, values += at.rows * 4)
        shd_widen(to, values, at.rows, placed[field->targets[c]].first_row);
    } else {
      shardeal_status status =
          shd_transform(mover->recipe, f, values, at.rows, batch, place, error);
      if (status) return status;
    }
  }
  look_ahead(&ahead, PREFETCH_MOST);
  return SHARDEAL_OK;
}

SHD_KERNEL void fill_owners(const shd_mover *mover, int64_t place) {
  for (const tier *at = mover->tiers + 1; at < mover->tiers + mover->tier_count; at++)
    if (at->owner) shd_fill(at->owner + at->ptr[place], at->ptr[place + 1] - at->ptr[place], place);
}

/* One thread's work: the places first .. end. Those past the parcel's are the padding of static
 * shapes. */
typedef struct stretch {
  const shd_mover *mover;
  shd_parcel parcel;
  const int64_t *byte_sums;
  shardeal_batch *batch;
  int64_t first, end;
} stretch;

/* A record of the next step has no known size yet, and counts as a mean one. */
SHD_KERNEL foresight foresee(const stretch *work, int64_t place, int64_t mean_bytes) {
  if (place >= work->parcel.count + work->parcel.upcoming) return (foresight){0};
  const char *record = work->parcel.records[place];
  int64_t bytes =
      place < work->parcel.count ? work->byte_sums[place + 1] - work->byte_sums[place] : mean_bytes;
  return (foresight){record, 0,
                     shd_min(bytes, PREFETCH_MOST) + (int64_t)((uintptr_t)record % SHD_CACHE_LINE)};
}

SHD_KERNEL shardeal_status move_stretch(stretch work, shardeal_error *error) {
  const char *const *records = work.parcel.records;
  int64_t count = work.parcel.count, mean_bytes = work.byte_sums[count] / shd_max(count, 1);
  int64_t distance = 1 + PREFETCH_DISTANCE / shd_max(mean_bytes, 2 * SHD_CACHE_LINE);
  for (int64_t place = work.first; place < work.end; place++) {
    if (place < count) {
      shardeal_status status =
          move_sample(work.mover, records[place], foresee(&work, place + distance, mean_bytes),
                      work.batch, place, error);
      if (status) return status;
    }
    fill_owners(work.mover, place);
    if (work.mover->has_gaps) shd_frame_sample(work.batch, place);
  }
  return SHARDEAL_OK;
}

SHD_AVX2 static shardeal_status move_with_avx2(stretch work, shardeal_error *error) {
  return move_stretch(work, error);
}

/* Narrows the work to the part-th of `parts` runs that have about the same bytes, and does it. */
static shardeal_status move_part(stretch work, int part, int parts, shardeal_error *error) {
  const int64_t *sums = work.byte_sums, count = work.parcel.count;
  if (part > 0) work.first = shd_find_run(sums, count + 1, shd_portion(sums[count], part, parts));
  if (part + 1 < parts)
    work.end = shd_find_run(sums, count + 1, shd_portion(sums[count], part + 1, parts));
  return work.mover->avx2 ? move_with_avx2(work, error) : move_stretch(work, error);
}

shardeal_status shd_move_samples(shd_mover *mover, const shd_parcel *parcel,
                                 const int64_t *byte_sums, int threads, shardeal_batch *batch,
                                 shardeal_error *error) {
  aim(mover, batch);
  stretch all = {mover, *parcel, byte_sums, batch, 0, batch->size};

  if (threads == 1) return move_part(all, 0, 1, error);
  int failures = 0;
#pragma omp parallel num_threads(threads) reduction(+ : failures)
  failures += move_part(all, omp_get_thread_num(), omp_get_num_threads(), NULL) != SHARDEAL_OK;
  /* One thread finds the first bad sample again, so the message doesn't depend on the threads. */
  return failures ? move_part(all, 0, 1, error) : SHARDEAL_OK;
}
