/* Running a pipeline's stages, on the background thread and on the caller's. */
#include "sampler/stages.h"

#include "base/clock.h"

#include <math.h>
#include <signal.h>

/* How long to poll without a pause. While the trainer waits the core is free; otherwise it isn't.
 */
#define EAGER_FOR_CALLER 2e-3
#define EAGER_IN_BACKGROUND 2e-5
#define EAGER_FOR_WORKER 1e-4 /* the caller's, for a batch that the worker is about to approve */

shardeal_status shd_fail_closed(int rank, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_CLOSED,
                       "rank %d: it closed the sampler while this rank went on", rank);
}

shardeal_status shd_fail_schedule(int64_t epoch, int64_t step, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_MISMATCH,
                       "the schedule differs between ranks, at epoch %" PRId64 ", step %" PRId64
                       " or the step after it",
                       epoch, step);
}

/* With the lock held. Waits for a signal, for at most `seconds`; for 0 it only lets others run. */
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
  while (!p->is_started && !p->is_dismissed) pause_for(p, &p->for_worker, INFINITY);
  for (double last_event = shd_now(); !p->is_dismissed;) {
    int64_t seen = p->events;
    pthread_mutex_unlock(&p->lock);
    bool moved = p->worker_drives && shd_drive(p);
    moved |= shd_build(p);
    pthread_mutex_lock(&p->lock);
    if (moved || p->events != seen) {
      last_event = shd_now();
      continue;
    }
    bool must_poll = p->worker_drives && p->awaited && !p->end.status;
    double eager = p->caller_waits ? EAGER_FOR_CALLER : EAGER_IN_BACKGROUND;
    pause_for(p, &p->for_worker,
              must_poll ? shd_pause_length(shd_now() - last_event, eager) : INFINITY);
  }
  pthread_mutex_unlock(&p->lock);
  return NULL;
}

/* Signals are for the host program's threads, except those that a thread brings on itself. */
static shardeal_status start_worker(shd_pipeline *p, shardeal_error *error) {
  int level;
  MPI_Query_thread(&level);
  p->worker_drives =
      !p->feed->needs_caller && (level == MPI_THREAD_MULTIPLE || p->vote_team.size == 1);
  sigset_t all, before;
  sigfillset(&all);
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&all, faults[i]);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int code = pthread_create(&p->worker, NULL, work, p);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  p->has_worker = code == 0;
  return code ? shd_fail_errno(error, code, "can't start the background thread") : SHARDEAL_OK;
}

static void dismiss_worker(shd_pipeline *p) {
  pthread_mutex_lock(&p->lock);
  p->is_dismissed = true;
  shd_announce(p, false);
  pthread_mutex_unlock(&p->lock);
  if (p->has_worker) pthread_join(p->worker, NULL);
  p->has_worker = p->worker_drives = false;
}

/* A request to stop that was agreed but not delivered goes to whichever pipeline comes next. */
static void empty_queue(shd_pipeline *p) {
  for (const shd_entry *entry = p->queue; entry && entry < p->queue + p->depth; entry++) {
    if (entry->stops_before) atomic_store(p->setup.stop, true);
    shardeal_batch_release(entry->delivery.batch);
  }
}

static void destroy(shd_pipeline *p) {
  dismiss_worker(p);
  empty_queue(p);
  for (int t = 0; p->collators && t < p->setup.threads; t++) shd_collator_close(p->collators[t]);
  free(p->collators);
  if (p->is_broken) return; /* MPI may still read and write the rest */
  if (p->feed) p->feed->close(p->feed);
  for (int w = 0; w < SHD_WINDOWS; w++) shd_window_free(&p->windows[w]);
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

static shd_pipeline *create(const shd_pipeline_setup *setup, shd_feed *feed,
                            shardeal_status *status, shardeal_error *error) {
  shd_pipeline *p = shd_allocate(1, sizeof *p, status, error);
  if (!p) return NULL;
  p->setup = *setup;
  p->feed = feed;
  p->depth = shd_queue_depth(setup->settings->prefetch);
  p->queue = shd_allocate(p->depth, sizeof *p->queue, status, error);
  pthread_condattr_t steady;
  pthread_condattr_init(&steady);
  pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
  pthread_cond_init(&p->for_worker, &steady);
  pthread_cond_init(&p->for_caller, &steady);
  pthread_condattr_destroy(&steady);
  pthread_mutex_init(&p->lock, NULL);
  return p;
}

static shardeal_status equip(shd_pipeline *p, shardeal_error *error) {
  const shd_pipeline_setup *setup = &p->setup;
  shardeal_status status = shd_team_split(setup->job, SHARDEAL_OK, 0, &p->vote_team, error);
  status = shd_team_split(setup->group, status, 0, &p->transfer_team, error);

  if (!status)
    status = shd_transfer_open(&p->transfer_team, p->feed->outbox_bytes, &p->transfer, error);
  if (!status)
    status =
        shd_vote_open(&p->vote_team, 1 + setup->recipe->spec->schema->level_count, &p->vote, error);
  p->collators = shd_allocate(setup->threads, sizeof(shd_collator *), &status, error);
  for (int t = 0; !status && t < setup->threads; t++)
    status = shd_collator_open(setup->recipe, setup->settings, &p->collators[t], error);
  if (!status && setup->settings->prefetch > 0 && !p->feed->is_on_demand)
    status = start_worker(p, error);
  return status;
}

shardeal_status shd_pipeline_open(const shd_pipeline_setup *setup, shardeal_status status,
                                  shd_feed *feed, shd_pipeline **pipeline, shardeal_error *error) {
  const char *what = "to start the pipeline";
  shd_pipeline *p = create(setup, feed, &status, error);
  *pipeline = NULL;
  status = shd_agree(setup->job, status, what, error);
  if (!status && p) status = shd_agree(setup->job, equip(p, error), what, error);
  if (status || !p) {
    if (p) destroy(p);
    if (!p && feed) feed->close(feed);
    return status;
  }
  pthread_mutex_lock(&p->lock);
  p->is_started = true;
  shd_announce(p, false);
  pthread_mutex_unlock(&p->lock);
  *pipeline = p;
  return SHARDEAL_OK;
}

/* With the lock held. */
static bool has_something(const shd_pipeline *p) {
  if (p->is_closing) return p->end.status;
  bool is_over = p->supply == SHD_SUPPLY_ENDED && p->emptied == p->filled && p->taken == p->built;
  return p->taken < p->approved || p->end.status || p->is_hungry || is_over;
}

/* With the lock held. Returns how long nothing has happened. This rank's own slow hook is not the
 * silence of another. */
static double watch_silence(shd_pipeline *p, double now) {
  if (p->waiting_since == 0 || p->events != p->events_seen || p->is_building)
    p->waiting_since = now;
  p->events_seen = p->events;
  double silence = now - p->waiting_since;
  if (silence > p->vote_team.timeout && p->awaited) {
    p->end.status = shd_time_out(&p->vote_team, p->awaited, &p->end.error);
    p->is_broken = true;
  }
  return silence;
}

/* The caller's share of the work. A batch that is ready comes before building another. */
static bool help(shd_pipeline *p) {
  bool moved = false;
  while (!p->worker_drives && shd_drive(p)) moved = true;
  if (p->has_worker) return moved;
  pthread_mutex_lock(&p->lock);
  bool is_ready = has_something(p);
  pthread_mutex_unlock(&p->lock);
  return (!is_ready && shd_build(p)) || moved;
}

bool shd_pipeline_wait(shd_pipeline *p, double seconds) {
  for (double deadline = 0;;) {
    bool moved = help(p);
    pthread_mutex_lock(&p->lock);
    bool is_ready = has_something(p), is_late = false;
    if (!is_ready) {
      double now = shd_now();
      if (deadline == 0) deadline = now + seconds;
      if (!p->caller_waits && p->awaited) pthread_cond_signal(&p->for_worker); /* to poll eagerly */
      p->caller_waits = true;
      int64_t seen = p->events_seen;
      double silence = watch_silence(p, now), pause = shd_pause_length(silence, EAGER_FOR_CALLER);
      if (p->worker_drives || !p->awaited)
        pause = silence < EAGER_FOR_WORKER ? 0 : fmin(1, p->vote_team.timeout / 4);
      is_late = now >= deadline && !p->end.status;
      if (!moved && !is_late && seen == p->events && !p->end.status)
        pause_for(p, &p->for_caller, fmin(pause, deadline - now));
    }
    if (is_ready || is_late) p->caller_waits = false;
    if (is_ready || seconds <= 0) p->waiting_since = 0;
    pthread_mutex_unlock(&p->lock);
    if (is_ready || is_late) return is_ready;
  }
}

shardeal_status shd_pipeline_take(shd_pipeline *p, shd_delivery *delivery, shardeal_error *error) {
  pthread_mutex_lock(&p->lock);
  shd_entry *entry = shd_entry_at(p, p->taken);
  shardeal_status status = SHARDEAL_OK;
  if (p->taken == p->approved) {
    status = p->is_hungry ? SHARDEAL_NEED_SAMPLES : p->end.status ? p->end.status : SHARDEAL_END;
    shardeal_fail(error, status, "%s",
                  status < 0 ? p->end.error.message : shardeal_status_name(status));
    p->is_hungry = false;
  } else if (entry->stops_before) {
    status = shardeal_fail(error, SHARDEAL_STOPPED, "%s", shardeal_status_name(SHARDEAL_STOPPED));
    entry->stops_before = false;
  } else {
    *delivery = entry->delivery;
    entry->delivery.batch = NULL;
    p->taken++;
    shd_announce(p, false);
  }
  pthread_mutex_unlock(&p->lock);
  return status;
}

void shd_pipeline_leave(shd_pipeline *p, bool alone) {
  if (!p || p->is_closing) return;
  dismiss_worker(p);
  p->is_closing = true;
  p->waiting_since = 0;
  shd_quit_transfers(p);
  if (!alone || p->end.status) return;
  p->end.status = shd_time_out(&p->vote_team, "in an earlier call", &p->end.error);
  p->is_broken = true;
}

shardeal_status shd_pipeline_close(shd_pipeline *p, shardeal_error *error) {
  if (!p) return SHARDEAL_OK;
  shd_pipeline_leave(p, false);
  shd_pipeline_wait(p, INFINITY);
  shardeal_status status = p->is_broken ? shd_recall(&p->end, error) : SHARDEAL_OK;
  destroy(p);
  return status;
}
