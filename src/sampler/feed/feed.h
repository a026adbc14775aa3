/* A feed plans steps and fetches their records, a bundle at a time. It never waits: where it needs
 * the other ranks it starts a transfer, and the pipeline resumes it when that is done. All ranks of
 * a rail start the same transfers, even when they need nothing. */
#pragma once

#include "cluster/routes.h"
#include "cluster/transfer.h"
#include "sampler/feed/bundle.h"

#include <stdatomic.h>

/* A feed leaves itself in one of the first five. The pipeline sets the last two. */
typedef enum shd_feed_state {
  SHD_FEED_FILLED, /* the bundle is ready; the next call gets an empty one */
  SHD_FEED_SENT,   /* it has started a transfer */
  SHD_FEED_PAUSED, /* it is about to replace records that earlier bundles point to */
  SHD_FEED_HUNGRY, /* a stream needs more samples */
  SHD_FEED_ENDED,
  SHD_FEED_FAILED,
  SHD_FEED_CUT_OFF /* another rank has abandoned the exchange */
} shd_feed_state;

/* Counters that any thread may add to. */
typedef struct shd_meters {
  atomic_llong bytes_received, bytes_read, build_nanoseconds;
} shd_meters;

typedef struct shd_feed shd_feed;

struct shd_feed {
  shardeal_status (*resume)(shd_feed *feed, shd_bundle *bundle, shd_transfer *transfer,
                            shd_feed_state *state, shardeal_error *error);
  void (*close)(shd_feed *feed);
  int64_t outbox_bytes;
  const shd_routes *routes; /* NULL: any rank of the group may send to any other */
  bool needs_caller; /* it calls HDF5, which the host program may be using on its own thread */
  bool is_on_demand; /* it is resumed only while the caller waits for a batch */
};
