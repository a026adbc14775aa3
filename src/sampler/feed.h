/* A feed plans steps and fetches their records, a window of steps at a time. It never waits: where
 * it needs the other ranks it starts a transfer, and the pipeline resumes it when that is done. All
 * ranks of a group start the same transfers, even when they need nothing. */
#ifndef SHD_FEED_H
#define SHD_FEED_H

#include "cluster/transfer.h"
#include "plan/planner.h"

#include <stdatomic.h>

/* This rank's part of one step. */
typedef struct shd_lot {
  shd_step step;
  int64_t first, count, filler; /* among the window's samples */
  int64_t cost;
} shd_lot;

/* Starts out zeroed, and keeps its buffers from one filling to the next. */
typedef struct shd_window {
  int64_t lot_count, sample_count;
  shd_buffer lots;    /* shd_lot */
  shd_buffer ids;     /* int64_t, by sample */
  shd_buffer records; /* const char *, by sample: into the store, or into the inbox */
  shd_buffer inbox;
  /* Under the option as-rank, for each lot the rows by tier of the ranks that are not there. */
  shd_buffer absent_rows;
} shd_window;

/* Adds a lot. The hand's ids may be NULL, to be filled in later. */
shardeal_status shd_window_add(shd_window *window, const shd_step *step, const shd_hand *hand,
                               shardeal_error *error);
void shd_window_free(shd_window *window);

typedef enum shd_feed_outcome {
  SHD_FEED_SENT,   /* it has started a transfer */
  SHD_FEED_PAUSED, /* it is about to replace records that earlier windows point to */
  SHD_FEED_FILLED, /* the window is ready; the next call gets an empty one */
  SHD_FEED_HUNGRY, /* a stream needs more samples */
  SHD_FEED_ENDED
} shd_feed_outcome;

/* Counters that any thread may add to. */
typedef struct shd_meters {
  atomic_llong bytes_received, bytes_read, build_nanoseconds;
} shd_meters;

typedef struct shd_feed shd_feed;

struct shd_feed {
  shardeal_status (*resume)(shd_feed *feed, shd_window *window, shd_transfer *transfer,
                            shd_feed_outcome *outcome, shardeal_error *error);
  void (*close)(shd_feed *feed);
  int64_t outbox_bytes;
  bool needs_caller; /* it calls HDF5, which only the caller's thread may */
  bool is_on_demand; /* it is resumed only while the caller waits for a batch */
};

#endif
