#include "batch/collate.h"

#include "base/arithmetic.h"
#include "batch/batch.h"
#include "derive/derive.h"

struct shd_collator {
  const shd_recipe *recipe;
  shd_deriver *deriver; /* NULL if nothing is derived */
  shd_pool *pool;
  shd_mover *mover;
  shd_buffer byte_sums; /* running sums of the share's record sizes */
};

shardeal_status shd_collator_open(const shd_recipe *recipe, int threads, shd_pool *pool,
                                  shd_collator **collator, shardeal_error *error) {
  const shd_settings *settings = recipe->delivered->origin.settings;
  shardeal_status status = SHARDEAL_OK;
  shd_collator *made = *collator = shd_allocate(1, sizeof *made, &status, error);
  if (!made) return status;
  made->recipe = recipe;
  made->pool = pool;
  status = shd_mover_open(recipe, settings->simd, &made->mover, error);
  if (!status && recipe->delivered->count)
    status = shd_deriver_open(recipe->delivered, recipe->is_direct, threads, &made->deriver, error);
  return status;
}

void shd_collator_close(shd_collator *collator) {
  if (!collator) return;
  shd_deriver_close(collator->deriver);
  shd_mover_close(collator->mover);
  shd_buffer_free(&collator->byte_sums);
  free(collator);
}

static shardeal_status fail_too_many_rows(const shd_recipe *recipe, const shd_share *share,
                                          int level, int64_t rows, shardeal_error *error) {
  const shd_level_form *form = &recipe->spec->levels[level];
  const char *name = recipe->spec->schema->levels[level];
  for (int64_t i = 0; form->is_padded && i < share->count; i++)
    if (shd_record_rows(share->records[i], recipe->stored_levels[level]) + 2 * form->markers ==
        rows)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "option pad: sample %" PRId64 " has %" PRId64
                           " rows on level '%s', which is padded to %" PRId64
                           "; shorten it with the option crop",
                           share->ids[i], rows, name, form->fixed_rows);
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "%" PRId64 " rows on level '%s' are over the budget of static shapes", rows,
                       name);
}

/* A copy of the layout, which `sums` can't alias, keeps the loops short. */
static void add_up_bytes(shd_layout layout, const char *const *records, int64_t count,
                         int64_t *sums) {
  int64_t sum = sums[0] = 0;
  if (layout.level_count == 0)
    for (int64_t i = 0; i < count; i++) sums[i + 1] = sum += layout.row_bytes[0];
  else
    for (int64_t i = 0; i < count; i++) sums[i + 1] = sum += shd_record_bytes(&layout, records[i]);
}

static shardeal_status measure(shd_collator *collator, const shd_share *share, int64_t *extents,
                               shardeal_error *error) {
  const shd_recipe *recipe = collator->recipe;
  shardeal_status status = SHARDEAL_OK;
  int64_t *sums =
      shd_buffer_reserve(&collator->byte_sums, share->count + 1, sizeof *sums, &status, error);
  if (!sums) return status;
  /* Every record's row counts miss the cache. Asked for at once, the misses overlap. */
  for (int64_t i = 0; recipe->layout->level_count && i < share->count; i++)
    __builtin_prefetch(share->records[i]);
  add_up_bytes(*recipe->layout, share->records, share->count, sums);
  for (int l = 0; l < recipe->spec->schema->level_count; l++) {
    const shd_level_form *form = &recipe->spec->levels[l];
    int64_t extent = 0;
    for (int64_t i = 0; i < share->count; i++)
      extent = shd_extend(form, extent,
                          shd_record_rows(share->records[i], recipe->stored_levels[l]) +
                              2 * form->markers);
    if (form->fixed_rows && extent > form->fixed_rows - form->spare_rows)
      return fail_too_many_rows(recipe, share, l, extent, error);
    extents[l] = form->fixed_rows ? form->fixed_rows : extent;
  }
  if (recipe->spec->fixed_size && share->count >= recipe->spec->fixed_size)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%" PRId64 " samples are over the budget of static shapes", share->count);
  return SHARDEAL_OK;
}

/* The first padding sample of static shapes gets all the spare rows. */
static void write_counts(const shd_recipe *recipe, const shd_share *share, shardeal_batch *batch) {
  for (int l = 0; l < recipe->spec->schema->level_count; l++) {
    const shd_level_form *form = &recipe->spec->levels[l];
    int64_t *counts = shd_batch_words(batch, form->counts), spare = batch->extents[l];
    for (int64_t i = 0; i < share->count; i++)
      spare -= counts[i] =
          shd_record_rows(share->records[i], recipe->stored_levels[l]) + 2 * form->markers;
    for (int64_t i = share->count; i < batch->size; i++, spare = 0) counts[i] = spare;
  }
}

static void write_ids(const shd_share *share, shardeal_batch *batch) {
  int64_t *ids = shd_batch_words(batch, 0), real = share->count - share->filler;
  if (share->count) memcpy(ids, share->ids, (size_t)share->count * sizeof *ids);
  for (int64_t i = share->count; i < batch->size; i++) ids[i] = -1;
  for (int64_t i = 0; batch->spec->has_sample_mask && i < batch->size; i++)
    ((uint8_t *)batch->arrays[batch->spec->sample_mask].data)[i] = i < real;
}

static void write_columns(int64_t *const *drawn, shardeal_batch *batch) {
  for (int f = 0; drawn && f < batch->spec->schema->field_count; f++) {
    const shd_field_form *form = &batch->spec->fields[f];
    if (form->column_count)
      memcpy(shd_batch_words(batch, form->columns), drawn[f],
             (size_t)form->column_count * sizeof **drawn);
  }
}

static shardeal_status check_counted(const shd_recipe *recipe, const shd_share *share,
                                     const int32_t *const *counted, shardeal_error *error) {
  for (int l = 0; counted && l < recipe->spec->schema->level_count; l++)
    for (int64_t i = 0; counted[l] && i < share->count; i++) {
      int64_t rows = shd_record_rows(share->records[i], recipe->stored_levels[l]);
      if (rows != counted[l][share->ids[i]])
        return shardeal_fail(error, SHARDEAL_ERROR_MISMATCH,
                             "sample %" PRId64 " has %" PRId64 " rows on level '%s', but was "
                             "counted with %" PRId32,
                             share->ids[i], rows, recipe->spec->schema->levels[l],
                             counted[l][share->ids[i]]);
    }
  return SHARDEAL_OK;
}

static shardeal_status collate(shd_collator *collator, const shd_derived *derived, int threads,
                               shardeal_batch **batch, shardeal_error *error) {
  const shd_share *share = &derived->share;
  int64_t extents[SHARDEAL_MAX_LEVELS], fixed_size = collator->recipe->spec->fixed_size;
  shardeal_status status = measure(collator, share, extents, error);
  if (!status)
    status = shd_pool_take(collator->pool, collator, fixed_size ? fixed_size : share->count,
                           extents, batch, error);
  if (status) return status;
  write_ids(share, *batch);
  write_counts(collator->recipe, share, *batch);
  write_columns(derived->columns, *batch);
  (*batch)->tallies = derived->tallies;
  status = shd_frame_batch(*batch, error);
  threads = (int)shd_clamp((*batch)->bytes / SHD_BYTES_PER_THREAD, 1, threads);
  if (!status)
    status =
        shd_move_samples(collator->mover, share, collator->byte_sums.data, threads, *batch, error);
  if (status) {
    shardeal_batch_release(*batch);
    *batch = NULL;
  }
  return status;
}

shardeal_status shd_collate(shd_collator *collator, const shd_share *share, int threads,
                            shardeal_batch **batch, shardeal_error *error) {
  shd_derived derived = {.share = *share};
  *batch = NULL;
  shardeal_status status = collator->deriver
                               ? shd_derive(collator->deriver, share, threads, &derived, error)
                               : SHARDEAL_OK;
  if (!status) status = check_counted(collator->recipe, &derived.share, share->counted, error);
  return status ? status : collate(collator, &derived, threads, batch, error);
}
