/* Running a pipeline's stages, on the background thread and on the caller's. */
#include "sampler/pipeline/state.h"

#include "base/clock.h"
#include "base/thread.h"

#include <math.h>

/* How long to poll without a pause. While the trainer waits the core is free; otherwise it isn't.
 */
#define EAGER_FOR_CALLER 2e-3
#define EAGER_IN_BACKGROUND 2e-5
#define EAGER_FOR_WORKER 1e-4 /* the caller's, for a batch that the worker is about to approve */

/* With the lock held, like all that looks at a running pipeline. What this rank awaits from the
 * others, for the time-out's message; or NULL. */
static const char *awaited(const shd_pipeline *p) {
  return p->voting == SHD_VOTE_ROUND || p->voting == SHD_VOTE_SHARING ? "to vote on the next step"
         : p->exchange == SHD_EXCHANGE_BUSY                           ? "to exchange samples"
                                                                      : NULL;
}

static bool drive(shd_pipeline *p) {
  bool moved = shd_advance_voting(p);
  moved |= shd_advance_feeding(p);
  if (p->voting == SHD_VOTE_DECIDED && p->exchange == SHD_EXCHANGE_OVER && !p->ending)
    shd_end_pipeline(p, false, &p->decision);
  return moved;
}

static bool worker_drives(const shd_pipeline *p) {
  return p->worker_job == SHD_WORKER_DOES_ALL;
}

/* Waits for a signal, for at most `seconds`; for 0 it only lets others run. */
static void pause_for(shd_pipeline *p, pthread_cond_t *signal, double seconds) {
  if (seconds <= 0) {
    pthread_mutex_unlock(&p->lock);
    shd_sleep(0);
    pthread_mutex_lock(&p->lock);
  } else if (isinf(seconds)) {
    pthread_cond_wait(signal, &p->lock);
  } else {
    double until = shd_now() + fmin(seconds, 3600);
    pthread_cond_timedwait(signal, &p->lock,
                           &(struct timespec){(time_t)until, (long)(1e9 * fmod(until, 1))});
  }
}

static void *work(void *context) {
  shd_pipeline *p = context;
  pthread_mutex_lock(&p->lock);
  while (p->life == SHD_OPENING) pause_for(p, &p->for_worker, INFINITY);
  for (double last_event = shd_now(); p->life == SHD_RUNNING;) {
    int64_t seen = p->events;
    bool moved = worker_drives(p) && drive(p);
    moved |= shd_advance_building(p, false);
    if (moved || p->events != seen) {
      last_event = shd_now();
      continue;
    }
    bool must_poll = worker_drives(p) && awaited(p) && !p->ending;
    pause_for(p, &p->for_worker,
              must_poll ? shd_pause_length(shd_now() - last_event, EAGER_IN_BACKGROUND) : INFINITY);
  }
  pthread_mutex_unlock(&p->lock);
  return NULL;
}

static shardeal_status start_worker(shd_pipeline *p, shardeal_error *error) {
  bool may_drive =
      !p->feed->needs_caller && (p->vote_team.is_thread_safe || p->vote_team.size == 1);
  p->worker_job = may_drive ? SHD_WORKER_DOES_ALL : SHD_WORKER_BUILDS;
  shardeal_status status = shd_start_thread(&p->worker, work, p, error);
  if (status) p->worker_job = SHD_NO_WORKER;
  return status;
}

static void begin_closing(shd_pipeline *p) {
  pthread_mutex_lock(&p->lock);
  p->life = SHD_CLOSING;
  p->quits = true;
  shd_announce(p);
  pthread_mutex_unlock(&p->lock);
  if (p->worker_job != SHD_NO_WORKER) pthread_join(p->worker, NULL);
  p->worker_job = SHD_NO_WORKER;
}

/* A request that was agreed but not served goes to whichever pipeline comes next. */
static void empty_queue(shd_pipeline *p) {
  for (const shd_queued_step *step = p->queue; step && step < p->queue + p->depth; step++) {
    if (step->delivery.requests) atomic_fetch_or(p->config.requests, step->delivery.requests);
    shardeal_batch_release(step->delivery.batch);
  }
}

static void destroy(shd_pipeline *p) {
  begin_closing(p);
  empty_queue(p);
  for (int t = 0; p->collators && t < p->config.threads; t++) shd_collator_close(p->collators[t]);
  free(p->collators);
  shd_pool_close(p->pool);
  if (p->ending == SHD_ENDS_ALONE) return; /* MPI may still read and write the rest */
  if (p->feed) p->feed->close(p->feed);
  for (int b = 0; b < SHD_BUNDLES; b++) shd_bundle_free(&p->bundles[b]);
  shd_transfer_close(p->transfer);
  shd_vote_close(p->vote);
  shd_team_close(&p->transfer_team);
  shd_team_close(&p->vote_team);
  pthread_cond_destroy(&p->for_worker);
  pthread_cond_destroy(&p->for_caller);
  pthread_mutex_destroy(&p->lock);
  free(p->queue);
  free(p);
}

static shd_pipeline *create(const shd_pipeline_config *config, shd_feed *feed,
                            shardeal_status *status, shardeal_error *error) {
  shd_pipeline *p = shd_allocate(1, sizeof *p, status, error);
  if (!p) return NULL;
  p->config = *config;
  p->feed = feed;
  p->failed_step = INT64_MAX;
  for (int b = 0; b < SHD_BUNDLES; b++) p->bundles[b].reach = config->setup->delivered.origin.reach;
  p->depth = shd_queue_depth(config->setup->prefetch);
  p->queue = shd_allocate(p->depth, sizeof *p->queue, status, error);
  pthread_condattr_t steady;
  pthread_condattr_init(&steady);
  pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
  pthread_cond_init(&p->for_worker, &steady);
  pthread_cond_init(&p->for_caller, &steady);
  pthread_condattr_destroy(&steady);
  pthread_mutexattr_t brief; /* it is held for less time than it takes to fall asleep */
  pthread_mutexattr_init(&brief);
#ifdef PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
  pthread_mutexattr_settype(&brief, PTHREAD_MUTEX_ADAPTIVE_NP);
#endif
  pthread_mutex_init(&p->lock, &brief);
  pthread_mutexattr_destroy(&brief);
  return p;
}

static shardeal_status equip(shd_pipeline *p, shardeal_error *error) {
  const shd_pipeline_config *config = &p->config;
  shardeal_status status = shd_team_split(config->job, SHARDEAL_OK, 0, &p->vote_team, error);
  const shd_routes *routes = p->feed->routes;
  status =
      shd_team_split(config->group, status, routes ? routes->rail : 0, &p->transfer_team, error);
  if (!status)
    status = shd_transfer_open(&p->transfer_team, routes ? routes->partners : NULL,
                               p->feed->outbox_bytes, &p->transfer, error);
  if (!status)
    status = shd_vote_open(&p->vote_team, 1 + config->setup->delivered.schema->level_count,
                           &p->vote, error);
  if (!status)
    status = shd_pool_open(config->setup->recipe.spec, config->setup->settings, &p->pool, error);
  p->collators = shd_allocate(config->threads, sizeof(shd_collator *), &status, error);
  for (int t = 0; !status && t < config->threads; t++)
    status = shd_collator_open(&config->setup->recipe, config->threads, p->pool, &p->collators[t],
                               error);
  if (!status && config->setup->prefetch > 0 && !p->feed->is_on_demand)
    status = start_worker(p, error);
  return status;
}

shardeal_status shd_pipeline_open(const shd_pipeline_config *config, shardeal_status status,
                                  shd_feed *feed, shd_pipeline **pipeline, shardeal_error *error) {
  const char *what = "to start the pipeline";
  shd_pipeline *p = create(config, feed, &status, error);
  *pipeline = NULL;
  status = shd_agree(config->job, status, what, error);
  if (!status && p) status = shd_agree(config->job, equip(p, error), what, error);
  if (status || !p) {
    if (p) destroy(p);
    if (!p && feed) feed->close(feed);
    return status;
  }
  pthread_mutex_lock(&p->lock);
  p->life = SHD_RUNNING;
  shd_announce(p);
  pthread_mutex_unlock(&p->lock);
  *pipeline = p;
  return SHARDEAL_OK;
}

static bool has_something(const shd_pipeline *p) {
  if (p->life == SHD_CLOSING) return p->ending;
  bool is_over = p->feeding == SHD_FEED_ENDED && p->emptied == p->filled && p->taken == p->built;
  return p->taken < p->approved || p->ending || p->feeding == SHD_FEED_HUNGRY || is_over;
}

static void time_out(shd_pipeline *p, const char *awaited) {
  p->end.status = shd_time_out(&p->vote_team, awaited, &p->end.error);
  p->ending = SHD_ENDS_ALONE;
}

/* This rank's own slow hook is not the silence of another. */
static void watch_silence(shd_pipeline *p, double now) {
  if (p->waiting_since == 0 || p->events != p->events_seen || p->busy_threads || p->is_in_hook)
    p->waiting_since = now;
  p->events_seen = p->events;
  if (now - p->waiting_since > p->vote_team.timeout && awaited(p)) time_out(p, awaited(p));
}

/* The caller's part of the work. A batch that is ready comes before building another. What a worker
 * can do is left to it, unless the caller `waits` anyway. */
static bool help(shd_pipeline *p, bool waits) {
  bool moved = false, is_helper = p->worker_job != SHD_NO_WORKER;
  while (!worker_drives(p) && drive(p)) moved = true;
  if (has_something(p) || (is_helper && !waits)) return moved;
  if (is_helper && shd_advance_voting(p)) return true;
  return shd_advance_building(p, is_helper) || (worker_drives(p) && drive(p)) || moved;
}

/* The caller polls MPI. For the worker it polls only if that leaves the builders their cores. */
static double callers_pause(const shd_pipeline *p, double idle) {
  bool has_core = p->busy_threads < p->config.threads;
  if (awaited(p) && (has_core || !worker_drives(p)))
    return shd_pause_length(idle, has_core ? EAGER_FOR_CALLER : 0);
  return has_core && idle < EAGER_FOR_WORKER ? 0 : fmin(1, p->vote_team.timeout / 4);
}

bool shd_pipeline_wait(shd_pipeline *p, double seconds) {
  pthread_mutex_lock(&p->lock);
  for (double deadline = 0, idle_since = 0;;) {
    int64_t seen = p->events;
    bool moved = help(p, seconds > 0);
    if (has_something(p)) break;
    double now = shd_now();
    if (deadline == 0) deadline = now + seconds;
    watch_silence(p, now);
    if (p->ending || now >= deadline) break;
    if (moved || p->events != seen)
      idle_since = 0;
    else if (idle_since == 0)
      idle_since = now;
    if (idle_since > 0)
      pause_for(p, &p->for_caller, fmin(callers_pause(p, now - idle_since), deadline - now));
  }
  bool is_ready = has_something(p);
  if (is_ready || seconds <= 0) p->waiting_since = 0;
  pthread_mutex_unlock(&p->lock);
  return is_ready;
}

/* A small batch takes about as long to build as a thread takes to wake. */
static bool is_worth_waking(const shd_pipeline *p) {
  return !p->has_small_batches || p->config.setup->settings->hook ||
         2 * (p->claimed - p->taken) <= p->depth;
}

shardeal_status shd_pipeline_take(shd_pipeline *p, shd_delivery *delivery, shardeal_error *error) {
  pthread_mutex_lock(&p->lock);
  shardeal_status status = SHARDEAL_OK;
  if (p->taken < p->approved) {
    shd_queued_step *step = shd_queued(p, p->taken++);
    *delivery = step->delivery;
    step->delivery = (shd_delivery){0};
    p->events++;
    if (is_worth_waking(p)) pthread_cond_signal(&p->for_worker);
  } else {
    status = p->feeding == SHD_FEED_HUNGRY ? SHARDEAL_NEED_SAMPLES
             : p->ending                   ? p->end.status
                                           : SHARDEAL_END;
    shardeal_fail(error, status, "%s",
                  status < 0 ? p->end.error.message : shardeal_status_name(status));
    if (p->feeding == SHD_FEED_HUNGRY) p->feeding = SHD_FEED_FILLED;
  }
  pthread_mutex_unlock(&p->lock);
  return status;
}

void shd_pipeline_leave(shd_pipeline *p, bool alone) {
  if (!p || p->life == SHD_CLOSING) return;
  begin_closing(p);
  p->waiting_since = 0;
  if (alone && !p->ending) time_out(p, "in an earlier call");
}

shardeal_status shd_pipeline_close(shd_pipeline *p, shardeal_error *error) {
  if (!p) return SHARDEAL_OK;
  shd_pipeline_leave(p, false);
  shd_pipeline_wait(p, INFINITY);
  shardeal_status status = p->ending == SHD_ENDS_ALONE ? shd_recall(&p->end, error) : SHARDEAL_OK;
  destroy(p);
  return status;
}
