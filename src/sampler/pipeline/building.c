/* The building stage: a bundle's shares become batches in the queue.
 *
 * The option `threads` counts all who collate, the caller and the worker included. The worker
 * brings in OpenMP threads only while the queue runs low, since those spin between batches. */
#include "sampler/pipeline/state.h"

#include "base/clock.h"
#include "dataset/counts.h"

#include <omp.h>

/* Steps of one bundle that a builder has taken on, and the threads for them. */
typedef struct claim {
  const shd_bundle *bundle;
  int64_t step, number, count; /* the first in the bundle and in the queue, and how many */
  shd_collator *const *collators;
  int threads;
} claim;

static void count_time_since(const shd_pipeline *p, double start) {
  atomic_fetch_add(&p->config.meters->build_nanoseconds, (long long)(1e9 * (shd_now() - start)));
}

static void fail_step(shd_pipeline *p, int64_t number, const shd_failure *cause) {
  if (number >= p->failed_step) return;
  p->failed_step = number;
  p->own_failure = *cause;
}

/* A number that differs between ranks if their schedules cut a step differently. */
static int64_t cut_of(const shd_step *step) {
  return 2 * (step->samples + step->filler) + shd_step_ends_epoch(step);
}

/* Without the lock. */
static void collate_step(shd_pipeline *p, const claim *own, int64_t place, shd_collator *collator,
                         int threads) {
  const shd_setup *setup = p->config.setup;
  int64_t number = own->step + place;
  const shd_bundled_step *step = shd_bundle_step(own->bundle, number);
  shd_share share = shd_bundle_share(own->bundle, number, setup->rules.order.seed);
  if (!step->is_by_id) share.counted = setup->row_counts;
  shardeal_batch *batch;
  shd_failure outcome;
  outcome.status = shd_collate(collator, &share, threads, &batch, &outcome.error);
  if (outcome.status == SHARDEAL_ERROR_MISMATCH)
    outcome.status = shd_distrust_counts(setup->view, &outcome.error);
  if (!outcome.status && step->absent_count)
    outcome.status = shd_batch_set_absent(
        batch, setup->lookup, (const shd_id *)own->bundle->absent_ids.data + step->first_absent,
        step->absent_count, &outcome.error);
  if (outcome.status) {
    shardeal_batch_release(batch);
    pthread_mutex_lock(&p->lock);
    fail_step(p, own->number + place, &outcome);
    pthread_mutex_unlock(&p->lock);
    return;
  }
  if (setup->prepares_model_arrays) shd_batch_prepare_model_arrays(batch);
  batch->epoch = share.epoch;
  batch->step = share.step;
  batch->ends_epoch = shd_step_ends_epoch(&step->step);
  batch->ranks = step->is_by_id ? shd_voters(&p->config) : setup->rules.ranks;
  batch->is_replica = p->config.is_replica;
  batch->as_rank = setup->settings->as_rank;
  batch->is_by_id = step->is_by_id;
  shd_queued_step *queued = shd_queued(p, own->number + place);
  queued->delivery = (shd_delivery){.batch = batch, .next = step->step.next};
  queued->cut = cut_of(&step->step);
  queued->load = setup->rules.costs ? share.cost : batch->payload;
  queued->ends_bundle = number + 1 == own->bundle->step_count;
}

/* Without the lock. Threads share a single step, and build several side by side. */
static void collate_claim(shd_pipeline *p, const claim *own) {
  double start = shd_now();
  if (own->count == 1) {
    collate_step(p, own, 0, own->collators[0], own->threads);
  } else {
#pragma omp parallel for num_threads(own->threads) schedule(static)
    for (int64_t i = 0; i < own->count; i++)
      collate_step(p, own, i, own->collators[omp_get_thread_num()], 1);
  }
  count_time_since(p, start);
}

/* The worker leaves a core to the caller. That one takes a batch unless the worker's threads would
 * be done with it sooner. */
static int threads_for(const shd_pipeline *p, bool is_helper) {
  int all = p->config.threads;
  bool runs_low = 2 * (p->built - p->taken) < p->depth;
  int64_t wanted = p->worker_job == SHD_NO_WORKER ? all
                   : is_helper                    ? p->has_small_batches || all == 2
                   : runs_low                     ? shd_max(all - 1, 1)
                                                  : 1;
  return (int)shd_min(wanted, all - p->busy_threads);
}

/* The claim has no steps if there is nothing to take on. */
static claim make_claim(shd_pipeline *p, bool is_helper) {
  int64_t room = p->depth - (p->claimed - p->taken);
  int threads = threads_for(p, is_helper);
  if (p->handed_out == p->filled || room == 0 || threads == 0 || p->failed_step < INT64_MAX)
    return (claim){0};
  claim own = {&p->bundles[p->handed_out % SHD_BUNDLES],
               p->next_step,
               p->claimed,
               1,
               p->collators + (is_helper ? p->config.threads - 1 : 0),
               threads};
  int64_t count = shd_min(room, own.bundle->step_count - own.step);
  int64_t beside =
      shd_min(count * p->last_bytes / (SHD_BYTES_PER_THREAD / 4), shd_min(count, threads));
  if (p->has_small_batches && beside > 1) {
    own.threads = (int)beside;
    own.count = count - count % beside;
  }
  p->claimed += own.count;
  p->busy_threads += own.threads;
  p->next_step = (p->next_step + own.count) % own.bundle->step_count;
  p->handed_out += p->next_step == 0;
  return own;
}

static bool collate_some(shd_pipeline *p, bool is_helper) {
  claim own = make_claim(p, is_helper);
  if (own.count == 0) return false;
  pthread_mutex_unlock(&p->lock);
  collate_claim(p, &own);
  pthread_mutex_lock(&p->lock);
  p->busy_threads -= own.threads;
  for (int64_t n = own.number; n < shd_min(own.number + own.count, p->failed_step); n++) {
    shd_queued(p, n)->is_collated = true;
    p->last_bytes = shd_queued(p, n)->delivery.batch->bytes;
  }
  p->has_small_batches =
      p->last_bytes < shd_side_by_side_bytes(&p->config.setup->delivered, p->config.threads);
  return true;
}

static shardeal_status run_hook(shd_pipeline *p, shardeal_batch *batch, shardeal_error *error) {
  const shd_settings *settings = p->config.setup->settings;
  p->is_in_hook = true;
  pthread_mutex_unlock(&p->lock);
  double start = shd_now();
  shardeal_fail(error, SHARDEAL_OK, "it gave no reason");
  shardeal_status status = settings->hook(settings->hook_context, batch, error);
  count_time_since(p, start);
  pthread_mutex_lock(&p->lock);
  p->is_in_hook = false;
  return shd_in_context(error, shd_callback_status(status),
                        "the hook failed in epoch %" PRId64 ", step %" PRId64, batch->epoch,
                        batch->step);
}

/* Counts collated steps as built. The hook stays on one thread, and takes one step at a time. */
static bool finish_steps(shd_pipeline *p, bool is_helper) {
  bool has_hook = p->config.setup->settings->hook, moved = false;
  while (!(has_hook && (is_helper || moved)) && shd_queued(p, p->built)->is_collated) {
    shd_queued_step *step = shd_queued(p, p->built);
    shd_failure outcome;
    step->is_collated = false;
    moved = true;
    outcome.status = has_hook ? run_hook(p, step->delivery.batch, &outcome.error) : SHARDEAL_OK;
    if (outcome.status) {
      fail_step(p, p->built, &outcome);
      break;
    }
    p->built++;
    if (step->ends_bundle) shd_bundle_cut(&p->bundles[p->emptied++ % SHD_BUNDLES], 0);
  }
  return moved;
}

bool shd_advance_building(shd_pipeline *p, bool is_helper) {
  if (p->ending || p->life != SHD_RUNNING) return false;
  if (!finish_steps(p, is_helper)) {
    if (!collate_some(p, is_helper)) return false;
    finish_steps(p, is_helper);
  }
  shd_announce(p);
  return true;
}
