#include "batch/collate.h"

#include "base/arithmetic.h"
#include "base/hash.h"
#include "batch/frame.h"
#include "batch/kernels.h"
#include "batch/transform.h"
#include "plan/order.h"

#include <omp.h>

/* Records lie at random in memory, so each is a run of cache misses that no hardware foresees. They
 * are asked for this many bytes before they are needed; of a long one only the start. */
enum { PREFETCH_DISTANCE = 4096, PREFETCH_MOST = 4096 };

enum { BYTES_PER_THREAD = 32768 }; /* less isn't worth waking one */

/* The work that one delivered field takes for each sample, worked out once. */
typedef struct move {
  enum { COPY, WIDEN, TRANSFORM } kind;
  int tier;                  /* in the record */
  int64_t before, row_bytes; /* likewise */
  char *to;                  /* in the batch that is being built */
} move;

struct shd_collator {
  const shd_recipe *recipe;
  shd_pool *pool;
  int threads;
  bool avx2, has_gaps;
  move *moves;
  shd_buffer byte_sums; /* running sums of the parcel's record sizes */
};

static move plan_move(const shd_recipe *recipe, int f) {
  const shd_ingredient *ingredient = &recipe->ingredients[f];
  const shd_held_field *held = &recipe->layout->fields[ingredient->stored];
  const shardeal_field *field = &recipe->spec->schema->fields[f];
  move planned = {TRANSFORM, shd_tier(recipe->layout->schema->fields[ingredient->stored].level),
                  held->before, held->row_bytes, NULL};
  bool changes_values =
      ingredient->total_columns || ingredient->is_remapped || ingredient->is_one_hot;
  bool keeps_columns = recipe->spec->fields[f].is_transposed || field->row_elements == 1;
  if (!field->index_count && !changes_values && held->type == field->type) planned.kind = COPY;
  if (field->index_count && keeps_columns && held->type == SHARDEAL_INT32 &&
      field->type == SHARDEAL_INT64)
    planned.kind = WIDEN;
  for (int i = 0; i < field->index_count; i++)
    if (shd_spec_stays_local(recipe->spec, field, i)) planned.kind = TRANSFORM;
  return planned;
}

shardeal_status shd_collator_open(const shd_recipe *recipe, const shd_settings *settings,
                                  int threads, shd_collator **collator, shardeal_error *error) {
  int fields = recipe->spec->schema->field_count;
  shardeal_status status = SHARDEAL_OK;
  shd_collator *made = *collator = shd_allocate(1, sizeof *made, &status, error);
  if (!made) return status;
  *made = (shd_collator){.recipe = recipe,
                         .threads = threads,
                         .avx2 = settings->simd && shd_has_avx2(),
                         .has_gaps = shd_spec_has_gaps(recipe->spec)};
  made->moves = shd_allocate(fields, sizeof *made->moves, &status, error);
  for (int f = 0; !status && f < fields; f++) made->moves[f] = plan_move(recipe, f);
  return status ? status : shd_pool_open(recipe->spec, settings, &made->pool, error);
}

void shd_collator_close(shd_collator *collator) {
  if (!collator) return;
  shd_pool_close(collator->pool);
  shd_buffer_free(&collator->byte_sums);
  free(collator->moves);
  free(collator);
}

/* Where one sample's rows are in its record, and where they go, by the record's tiers. */
typedef struct placement {
  const char *values;
  int64_t rows, first_row;
} placement;

SHD_KERNEL void place_sample(const shd_recipe *recipe, const char *record, shardeal_batch *batch,
                             int64_t place, placement *tiers) {
  const shd_layout *layout = recipe->layout;
  tiers[0] = (placement){record + layout->header_bytes, 1, place};
  for (int t = 1; t <= layout->level_count; t++) {
    tiers[t].values = tiers[t - 1].values + tiers[t - 1].rows * layout->row_bytes[t - 1];
    tiers[t].rows = shd_record_rows(record, t - 1);
  }
  for (int l = 0; l < recipe->spec->schema->level_count; l++)
    tiers[shd_tier(recipe->stored_levels[l])].first_row =
        shd_batch_start(batch, l, place) + recipe->spec->levels[l].markers;
}

SHD_KERNEL void widen_columns(const shd_recipe *recipe, int f, const move *field,
                              const char *values, const placement *tiers,
                              const shardeal_batch *batch) {
  const shardeal_field *index = &recipe->spec->schema->fields[f];
  int64_t rows = tiers[field->tier].rows, stride = shd_batch_strides(batch, f).column;
  int64_t *to = (int64_t *)(void *)field->to + tiers[field->tier].first_row;
  for (int64_t column = 0; column < index->row_elements; column++) {
    int target = shd_tier(recipe->stored_levels[shd_field_target(index, column)]);
    shd_widen(to + column * stride, values + 4 * column * rows, rows, tiers[target].first_row);
  }
}

SHD_KERNEL shardeal_status move_fields(const shd_collator *collator, const char *record,
                                       shardeal_batch *batch, int64_t place,
                                       shardeal_error *error) {
  const shd_recipe *recipe = collator->recipe;
  placement tiers[SHD_TIERS];
  place_sample(recipe, record, batch, place, tiers);
  for (int f = 0, count = recipe->spec->schema->field_count; f < count; f++) {
    const move *field = &collator->moves[f];
    const placement *at = &tiers[field->tier];
    const char *values = at->values + at->rows * field->before;
    if (field->kind == COPY) {
      shd_copy(field->to + at->first_row * field->row_bytes, values, at->rows * field->row_bytes);
    } else if (field->kind == WIDEN) {
      widen_columns(recipe, f, field, values, tiers, batch);
    } else {
      shardeal_status status = shd_transform(recipe, f, values, at->rows, batch, place, error);
      if (status) return status;
    }
  }
  return SHARDEAL_OK;
}

SHD_KERNEL void fill_owners(shardeal_batch *batch, int64_t place) {
  const shardeal_spec *spec = batch->spec;
  for (int l = 0; l < spec->schema->level_count; l++) {
    if (!spec->levels[l].has_owner) continue;
    const int64_t *ptr = shd_batch_words(batch, spec->levels[l].ptr) + place;
    shd_fill(shd_batch_words(batch, spec->levels[l].owner) + ptr[0], ptr[1] - ptr[0], place);
  }
}

/* Fills the places first .. end. Those past the parcel's are the padding of static shapes. */
SHD_KERNEL shardeal_status fill_places(const shd_collator *collator, const shd_parcel *parcel,
                                       shardeal_batch *batch, int64_t first, int64_t end,
                                       shardeal_error *error) {
  const int64_t *sums = collator->byte_sums.data, records_end = shd_min(end, parcel->count);
  int64_t upcoming = collator->recipe->layout->level_count ? parcel->upcoming : 0;
  for (int64_t place = first, asked = first; place < end; place++) {
    if (place < records_end) {
      for (; asked < records_end && sums[asked] < sums[place + 1] + PREFETCH_DISTANCE; asked++)
        shd_prefetch(parcel->records[asked], shd_min(sums[asked + 1] - sums[asked], PREFETCH_MOST));
      /* The next step starts by reading these row counts, on one thread and with nothing else to
       * do. */
      if (place < upcoming) __builtin_prefetch(parcel->records[parcel->count + place], 0, 2);
      shardeal_status status = move_fields(collator, parcel->records[place], batch, place, error);
      if (status) return status;
    }
    fill_owners(batch, place);
    if (collator->has_gaps) shd_frame_sample(batch, place);
  }
  return SHARDEAL_OK;
}

SHD_AVX2 static shardeal_status fill_with_avx2(const shd_collator *collator,
                                               const shd_parcel *parcel, shardeal_batch *batch,
                                               int64_t first, int64_t end, shardeal_error *error) {
  return fill_places(collator, parcel, batch, first, end, error);
}

/* Fills the part-th of `parts` runs of places that have about the same bytes. */
static shardeal_status fill_part(const shd_collator *collator, const shd_parcel *parcel,
                                 shardeal_batch *batch, int part, int parts,
                                 shardeal_error *error) {
  const int64_t *sums = collator->byte_sums.data, count = parcel->count;
  int64_t first = part ? shd_find_run(sums, count + 1, shd_portion(sums[count], part, parts)) : 0;
  int64_t end = part + 1 == parts
                    ? batch->size
                    : shd_find_run(sums, count + 1, shd_portion(sums[count], part + 1, parts));
  return collator->avx2 ? fill_with_avx2(collator, parcel, batch, first, end, error)
                        : fill_places(collator, parcel, batch, first, end, error);
}

static shardeal_status fill(const shd_collator *collator, const shd_parcel *parcel,
                            shardeal_batch *batch, shardeal_error *error) {
  int threads = (int)shd_clamp(batch->bytes / BYTES_PER_THREAD, 1, collator->threads);
  if (threads == 1) return fill_part(collator, parcel, batch, 0, 1, error);
  int failures = 0;
#pragma omp parallel num_threads(threads) reduction(+ : failures)
  failures += fill_part(collator, parcel, batch, omp_get_thread_num(), omp_get_num_threads(),
                        NULL) != SHARDEAL_OK;
  /* One thread finds the first bad sample again, so the message doesn't depend on the threads. */
  return failures ? fill_part(collator, parcel, batch, 0, 1, error) : SHARDEAL_OK;
}

static shardeal_status measure(shd_collator *collator, const shd_parcel *parcel, int64_t *extents,
                               shardeal_error *error) {
  const shd_recipe *recipe = collator->recipe;
  shardeal_status status = SHARDEAL_OK;
  int64_t *sums =
      shd_buffer_reserve(&collator->byte_sums, parcel->count + 1, sizeof *sums, &status, error);
  if (!sums) return status;
  sums[0] = 0;
  for (int64_t i = 0; i < parcel->count; i++)
    sums[i + 1] = sums[i] + shd_record_bytes(recipe->layout, parcel->records[i]);
  for (int l = 0; l < recipe->spec->schema->level_count; l++) {
    const shd_level_form *form = &recipe->spec->levels[l];
    int64_t extent = 0;
    for (int64_t i = 0; i < parcel->count; i++)
      extent = shd_extend(form, extent,
                          shd_record_rows(parcel->records[i], recipe->stored_levels[l]) +
                              2 * form->markers);
    if (form->fixed_rows && extent > form->fixed_rows - form->spare_rows)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "%" PRId64 " rows on level '%s' are over the budget of static shapes",
                           extent, recipe->spec->schema->levels[l]);
    extents[l] = form->fixed_rows ? form->fixed_rows : extent;
  }
  if (recipe->spec->fixed_size && parcel->count >= recipe->spec->fixed_size)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%" PRId64 " samples are over the budget of static shapes", parcel->count);
  return SHARDEAL_OK;
}

/* The first padding sample of static shapes gets all the spare rows. */
static void write_counts(const shd_recipe *recipe, const shd_parcel *parcel,
                         shardeal_batch *batch) {
  for (int l = 0; l < recipe->spec->schema->level_count; l++) {
    const shd_level_form *form = &recipe->spec->levels[l];
    int64_t *counts = shd_batch_words(batch, form->counts), spare = batch->extents[l];
    for (int64_t i = 0; i < parcel->count; i++)
      spare -= counts[i] =
          shd_record_rows(parcel->records[i], recipe->stored_levels[l]) + 2 * form->markers;
    for (int64_t i = parcel->count; i < batch->size; i++, spare = 0) counts[i] = spare;
  }
}

static void write_ids(const shd_parcel *parcel, shardeal_batch *batch) {
  int64_t *ids = shd_batch_words(batch, 0), real = parcel->count - parcel->filler;
  for (int64_t i = 0; i < parcel->count; i++) ids[i] = parcel->ids[i];
  for (int64_t i = parcel->count; i < batch->size; i++) ids[i] = -1;
  for (int64_t i = 0; batch->spec->has_sample_mask && i < batch->size; i++)
    ((uint8_t *)batch->arrays[batch->spec->sample_mask].data)[i] = i < real;
}

/* Columns go by the stored name, so that renaming a field doesn't change them. */
static void aim_moves(shd_collator *collator, const shd_parcel *parcel, shardeal_batch *batch) {
  const shd_recipe *recipe = collator->recipe;
  for (int f = 0; f < recipe->spec->schema->field_count; f++) {
    const shd_field_form *form = &recipe->spec->fields[f];
    const shd_ingredient *ingredient = &recipe->ingredients[f];
    collator->moves[f].to = batch->arrays[form->values].data;
    if (form->has_columns)
      shd_draw_columns(parcel->seed,
                       shd_hash_text(0, recipe->layout->schema->fields[ingredient->stored].name),
                       parcel->epoch, parcel->step, ingredient->total_columns, form->column_count,
                       shd_batch_words(batch, form->columns));
  }
}

shardeal_status shd_collate(shd_collator *collator, const shd_parcel *parcel,
                            shardeal_batch **batch, shardeal_error *error) {
  int64_t extents[SHARDEAL_MAX_LEVELS], fixed_size = collator->recipe->spec->fixed_size;
  *batch = NULL;
  shardeal_status status = measure(collator, parcel, extents, error);
  if (!status)
    status = shd_pool_take(collator->pool, fixed_size ? fixed_size : parcel->count, extents, batch,
                           error);
  if (status) return status;
  write_ids(parcel, *batch);
  write_counts(collator->recipe, parcel, *batch);
  aim_moves(collator, parcel, *batch);
  status = shd_frame_batch(*batch, error);
  if (!status) status = fill(collator, parcel, *batch, error);
  if (status) {
    shardeal_batch_release(*batch);
    *batch = NULL;
  }
  return status;
}
