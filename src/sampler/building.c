/* The pipeline's building stage: a window's lots become batches in the queue. */
#include "sampler/stages.h"

#include "base/clock.h"

#include <omp.h>

static shardeal_status run_hook(const shd_settings *settings, shardeal_batch *batch,
                                shardeal_error *error) {
  shardeal_fail(error, SHARDEAL_OK, "it gave no reason");
  shardeal_status status = settings->hook(settings->hook_context, batch, error);
  return shd_in_context(error, shd_callback_status(status),
                        "the hook failed in epoch %" PRId64 ", step %" PRId64, batch->epoch,
                        batch->step);
}

/* A number that differs between ranks if their schedules cut a step differently. */
static int64_t outline_of(const shd_step *step) {
  return 2 * (step->samples + step->filler) + shd_step_ends_epoch(step);
}

static shd_parcel parcel_of(const shd_pipeline *p, const shd_window *window, int64_t number) {
  const shd_lot *lot = (const shd_lot *)window->lots.data + number;
  return (shd_parcel){.count = lot->count,
                      .filler = lot->filler,
                      .ids = (const int64_t *)window->ids.data + lot->first,
                      .records = (const char *const *)window->records.data + lot->first,
                      .upcoming = window->sample_count - lot->first - lot->count,
                      .seed = p->setup.rules->order.seed,
                      .epoch = lot->step.at.epoch,
                      .step = lot->step.at.step};
}

/* Batches that are too small for the threads to share are collated side by side, a run of lots for
 * each thread. One that fails is left out, and fails again when its turn comes. */
static void collate_ahead(shd_pipeline *p, const shd_window *window, int64_t number,
                          int64_t free_entries) {
  int64_t count = shd_min(free_entries, window->lot_count - p->next_lot);
  int threads = (int)shd_clamp(count * p->last_bytes / (SHD_BYTES_PER_THREAD / 4), 1,
                               shd_min(count, p->setup.threads));
  if (threads <= shd_max(p->last_bytes / SHD_BYTES_PER_THREAD, 1)) return;
  count -= count % threads;
#pragma omp parallel for num_threads(threads) schedule(static)
  for (int64_t i = 0; i < count; i++) {
    shardeal_batch **batch = &shd_entry_at(p, number + i)->delivery.batch;
    shd_parcel parcel = parcel_of(p, window, p->next_lot + i);
    if (!*batch) shd_collate(p->collators[omp_get_thread_num()], &parcel, 1, batch, NULL);
  }
}

static shardeal_status build_lot(shd_pipeline *p, const shd_window *window, shd_entry *entry,
                                 shardeal_error *error) {
  const shd_lot *lot = (const shd_lot *)window->lots.data + p->next_lot;
  const shd_rules *rules = p->setup.rules;
  shd_parcel parcel = parcel_of(p, window, p->next_lot);
  shardeal_status status = SHARDEAL_OK;
  if (!entry->delivery.batch)
    status = shd_collate(p->collators[0], &parcel, p->setup.threads, &entry->delivery.batch, error);
  if (status) return status;
  shardeal_batch *batch = entry->delivery.batch;
  p->last_bytes = batch->bytes;
  batch->epoch = parcel.epoch;
  batch->step = parcel.step;
  batch->ends_epoch = shd_step_ends_epoch(&lot->step);
  /* Explicit ids, whose epoch is -1, are those of the ranks that are really there. */
  batch->ranks = parcel.epoch < 0 ? p->vote_team.size : rules->ranks;
  if (p->setup.settings->hook) status = run_hook(p->setup.settings, batch, error);
  if (status) return status;
  int64_t tiers = 1 + batch->spec->schema->level_count;
  for (int t = 0; window->absent_rows.data && t < tiers; t++)
    batch->totals[t] = ((const int64_t *)window->absent_rows.data)[p->next_lot * tiers + t];
  *entry = (shd_entry){{batch, lot->step.next, 0, 0},
                       outline_of(&lot->step),
                       rules->costs ? lot->cost : batch->payload,
                       false};
  return SHARDEAL_OK;
}

bool shd_build(shd_pipeline *p) {
  pthread_mutex_lock(&p->lock);
  bool can_build = p->emptied < p->filled && p->built - p->taken < p->depth && !p->build_failed &&
                   !p->end.status && !p->is_closing;
  p->is_building = can_build;
  shd_window *window = &p->windows[p->emptied % SHD_WINDOWS];
  int64_t number = p->built, free_entries = p->depth - (p->built - p->taken);
  pthread_mutex_unlock(&p->lock);
  if (!can_build) return false;

  shd_failure outcome;
  shd_entry *entry = shd_entry_at(p, number);
  double start = shd_now();
  if (!entry->delivery.batch) collate_ahead(p, window, number, free_entries);
  shardeal_status status = outcome.status = build_lot(p, window, entry, &outcome.error);
  atomic_fetch_add(&p->setup.meters->build_nanoseconds, (long long)(1e9 * (shd_now() - start)));

  pthread_mutex_lock(&p->lock);
  p->is_building = false;
  p->build_failed = status != SHARDEAL_OK;
  if (status) p->own_failure = outcome;
  p->built += !status;
  if (!status && ++p->next_lot == window->lot_count) {
    p->next_lot = window->lot_count = window->sample_count = 0;
    p->emptied++;
  }
  shd_announce(p, !p->worker_drives);
  pthread_mutex_unlock(&p->lock);
  return true;
}
