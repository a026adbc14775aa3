/* The inside of a pipeline: its states, and the stages that move them. Each stage does a bounded
 * piece of work without waiting, and says whether it got anywhere. It is called with the lock held,
 * and lets go of it while it works. One thread at a time feeds, and one votes; several may build.
 *
 *   life      OPENING -> RUNNING    all ranks have opened theirs
 *             RUNNING -> CLOSING    the caller leaves; the background thread ends
 *
 *   feeding   FILLED -> any         a bundle is free, and the feed is resumed (feed.h)
 *             SENT   -> any         its transfer is done
 *             PAUSED -> any         the earlier bundles are built
 *             HUNGRY -> FILLED      the caller has been told
 *             any    -> FAILED      the feed or its transfer failed here; the exchange is quit
 *             any    -> CUT_OFF     another rank quit the exchange
 *
 *   exchange  QUIET -> BUSY         the feed has sent, or this rank quits
 *             BUSY  -> QUIET, OVER  the transfer is done; or it is abandoned, on all ranks
 *
 *   a step    claimed               by a builder, in order, while the queue has room
 *             collated              in any order
 *             built                 in order, after the hook
 *             approved, taken       by the vote, and by the caller
 *
 *   voting    IDLE  -> ROUND        this rank has built steps, or can build no more
 *             ROUND -> IDLE         the steps that all have built are approved
 *             ROUND -> SHARING      a rank has failed, and sends its message to all
 *             ROUND, SHARING -> DECIDED    the run ends here; the exchange is quit
 *
 *   ending    NOT_YET -> TOGETHER   the vote is DECIDED and the exchange is OVER
 *             NOT_YET -> ALONE      a time-out, or MPI failed. MPI may still use our memory */
#pragma once

#include "batch/collate.h"
#include "sampler/pipeline/pipeline.h"

#include <pthread.h>

typedef struct shd_queued_step {
  shd_delivery delivery;
  int64_t cut, load; /* for its tally */
  bool is_collated;  /* and not yet built */
  bool ends_bundle;
} shd_queued_step;

struct shd_pipeline {
  shd_pipeline_config config;
  int64_t depth;
  enum { SHD_NO_WORKER, SHD_WORKER_BUILDS, SHD_WORKER_DOES_ALL } worker_job;
  pthread_t worker;

  /* The feeder's own. */
  shd_feed *feed;
  shd_team transfer_team;
  shd_transfer *transfer;

  /* The voter's own. */
  shd_team vote_team;
  shd_vote *vote;
  int carried; /* this rank's requests in the round that is under way */
  shd_failure decision;

  /* One for each thread. The last is the caller's, while it builds beside the worker. */
  shd_collator **collators;
  shd_pool *pool;

  /* The caller's own. */
  double waiting_since; /* with nothing happening; 0 if it isn't waiting */
  int64_t events_seen;

  /* The lock guards what follows. A bundle belongs to the feeder until it is counted as filled, and
   * then to the builders until it is emptied. A step passes from its builder to the voter to the
   * caller in the same way. */
  pthread_mutex_t lock;
  pthread_cond_t for_worker, for_caller;
  int64_t events;
  int64_t claimed, built, approved, taken; /* steps */
  int64_t filled, handed_out, emptied;     /* bundles */
  int64_t next_step;                       /* of the first bundle that is not handed out */
  int64_t failed_step;                     /* the first that can't be built; or INT64_MAX */
  bool has_small_batches;                  /* going by the last one */
  int64_t last_bytes;
  int busy_threads; /* that are collating */
  bool has_feeder, has_voter, is_in_hook;
  bool quits; /* the exchange, as soon as the other ranks take part */
  enum { SHD_OPENING, SHD_RUNNING, SHD_CLOSING } life;
  shd_feed_state feeding;
  enum { SHD_EXCHANGE_QUIET, SHD_EXCHANGE_BUSY, SHD_EXCHANGE_OVER } exchange;
  enum { SHD_VOTE_IDLE, SHD_VOTE_ROUND, SHD_VOTE_SHARING, SHD_VOTE_DECIDED } voting;
  enum { SHD_ENDS_NOT_YET, SHD_ENDS_TOGETHER, SHD_ENDS_ALONE } ending;
  shd_queued_step *queue;
  shd_bundle bundles[SHD_BUNDLES];
  shd_failure own_failure, end;
};

/* The stages, in files of their names. A helper is the caller, while there is a worker too. */
bool shd_advance_feeding(shd_pipeline *pipeline);
bool shd_advance_building(shd_pipeline *pipeline, bool is_helper);
bool shd_advance_voting(shd_pipeline *pipeline);

static inline shd_queued_step *shd_queued(const shd_pipeline *pipeline, int64_t number) {
  return &pipeline->queue[number % pipeline->depth];
}

/* The rest is called with the lock held. */

/* Says that something has changed. */
static inline void shd_announce(shd_pipeline *pipeline) {
  pipeline->events++;
  pthread_cond_signal(&pipeline->for_worker);
  pthread_cond_signal(&pipeline->for_caller);
}

static inline void shd_end_pipeline(shd_pipeline *pipeline, bool alone, const shd_failure *cause) {
  pipeline->end = *cause;
  pipeline->ending = alone ? SHD_ENDS_ALONE : SHD_ENDS_TOGETHER;
  shd_announce(pipeline);
}
