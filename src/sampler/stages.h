/* The inside of a pipeline, and its stages. Each stage does a bounded piece of work without
 * waiting, and says whether it got anywhere. */
#ifndef SHD_STAGES_H
#define SHD_STAGES_H

#include "batch/collate.h"
#include "cluster/vote.h"
#include "sampler/pipeline.h"

#include <pthread.h>

/* A step in the queue. Until it counts as built, it has no batch or one that is only collated. */
typedef struct shd_entry {
  shd_delivery delivery;
  int64_t outline, load;
  bool stops_before; /* the vote on it carried a request to stop */
} shd_entry;

struct shd_pipeline {
  shd_pipeline_setup setup;
  int64_t depth;
  bool has_worker, worker_drives;
  pthread_t worker;

  /* The driver's own. */
  shd_feed *feed;
  shd_team transfer_team, vote_team;
  shd_transfer *transfer;
  shd_vote *vote;
  enum { SHD_NO_VOTE, SHD_VOTING, SHD_SHARING_FAILURE, SHD_DECIDED } voting;
  bool is_filling, is_transferring, is_drained;
  bool is_paused;    /* the feed, until the earlier windows are built */
  bool carries_stop; /* in the round that is under way */
  shd_failure decision;

  /* The builder's own. */
  shd_collator **collators; /* one for each thread, so that a batch's memory stays in its cache */
  int64_t next_lot;
  int64_t last_bytes; /* of the batch before */

  /* The caller's own. */
  double waiting_since; /* with nothing happening; 0 if it isn't waiting */
  int64_t events_seen;

  /* The lock guards what follows. A window belongs to the driver until it is counted as filled, and
   * then to the builder until it is emptied. An entry passes from the builder to the driver to the
   * caller in the same way. */
  pthread_mutex_t lock;
  pthread_cond_t for_worker, for_caller;
  int64_t events;
  shd_window windows[SHD_WINDOWS];
  int64_t filled, emptied;
  shd_entry *queue;
  int64_t built, approved, taken;
  enum { SHD_SUPPLYING, SHD_SUPPLY_ENDED, SHD_SUPPLY_FAILED, SHD_SUPPLY_CUT_OFF } supply;
  bool is_hungry, is_building, build_failed;
  shd_failure own_failure;
  const char *awaited; /* from other ranks, for the time-out's message; or NULL */
  bool is_started, caller_waits, is_dismissed, is_closing;
  shd_failure end; /* once it is not SHARDEAL_OK, nothing more is approved */
  bool is_broken;  /* it ended without the other ranks, and MPI may still use its memory */
};

/* These take the lock themselves. */
bool shd_drive(shd_pipeline *pipeline);
bool shd_build(shd_pipeline *pipeline);

/* For the driver. Ends the exchange, as soon as the other ranks take part. */
void shd_quit_transfers(shd_pipeline *pipeline);

static inline shd_entry *shd_entry_at(const shd_pipeline *pipeline, int64_t number) {
  return &pipeline->queue[number % pipeline->depth];
}

/* With the lock held: says that something has changed. */
static inline void shd_announce(shd_pipeline *pipeline, bool concerns_caller) {
  pipeline->events++;
  pthread_cond_signal(&pipeline->for_worker);
  if (concerns_caller) pthread_cond_signal(&pipeline->for_caller);
}

#endif
