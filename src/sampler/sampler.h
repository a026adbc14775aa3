/* The inside of a sampler. */
#pragma once

#include "derive/tallies.h"
#include "sampler/feed/feeds.h"
#include "sampler/pipeline/pipeline.h"

#include <pthread.h>
#include <shardeal/sampler.h>

/* What a stream has in place of a data set. */
typedef struct shd_stream {
  shardeal_schema *pushed, *chosen;
  shd_layout layout;
  shd_notes notes;
  shd_feed *feed; /* the run's pipeline owns it */
} shd_stream;

struct shardeal_sampler {
  shd_setup setup;
  shd_supply supply;
  shd_stream *stream;
  bool is_first;   /* of all ranks, also under as-rank */
  bool is_replica; /* an earlier rank gets the same batches */
  shd_feed_config feeds;
  shd_pipeline_config pipelines;
  shd_pipeline *run;         /* NULL after a failure to restart it, which `failure` holds */
  shd_pipeline *out_of_turn; /* for `request`; made on first use */
  shd_failure failure;
  shd_request request;
  int64_t fetches;

  shd_cursor cursor;   /* what has been delivered; the feed's is ahead of it */
  shd_cursor before;   /* the last delivery */
  shd_delivery due;    /* it holds a batch while that is taken from the run, but not delivered */
  shd_planner planner; /* for the caller's questions */
  atomic_int requests; /* SHD_ASKS_TO_STOP and the like */
  double next_save;    /* when to ask for one, on rank 0 */
  bool end_is_saved;

  /* Every collective call but next starts with a roll call here, at which a closing rank raises its
   * hand. So a rank that leaves early can't hang the others, whichever call they are in. */
  shd_team control;
  shd_team group;      /* its part that holds one copy */
  int closed_by;       /* the rank that did; -1 for none */
  bool all_are_at_end; /* of the run, at the last roll call */

  /* The caller's callbacks, which never run on two threads at once. */
  pthread_mutex_t callback_lock;
  shd_settings callbacks;

  shd_meters meters;
  int64_t steps, samples, bytes;
  shd_tallies tallies;
  double wait_seconds, total_load, most_load;
};

static inline bool shd_sampler_is_at_end(const shardeal_sampler *sampler) {
  return shd_run_is_over(&sampler->setup.rules, sampler->cursor);
}

/* life.c. Collective and agreed. The steps that begin and end the opening of any sampler. In
 * between, the caller completes the setup. Neither leaves a sampler if it fails. */
shardeal_status shd_sampler_begin(shd_team *job, const shardeal_options *options, bool is_stream,
                                  shardeal_sampler **sampler, shardeal_error *error);
shardeal_status shd_sampler_end(shardeal_sampler **sampler, const shd_cluster *cluster,
                                shardeal_status status, shd_feed *feed, shardeal_error *error);

/* control.c. Collective. The start of a call on a data set's sampler: fails if a rank has closed
 * it. */
shardeal_status shd_sampler_roll_call(shardeal_sampler *sampler, const char *what,
                                      shardeal_error *error);

/* control.c. Local. Lets go of a batch that is due. Its requests go to whichever step comes next.
 */
void shd_sampler_drop_due(shardeal_sampler *sampler);

/* saving.c. Both save the state to the file of that option, if there is one. The first is
 * collective, and the second local, for a sampler that all ranks have agreed to close. */
shardeal_status shd_sampler_autosave(shardeal_sampler *sampler, shardeal_error *error);
shardeal_status shd_sampler_save_end(shardeal_sampler *sampler, shardeal_error *error);
