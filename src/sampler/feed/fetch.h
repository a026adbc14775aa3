/* Fetching a bundle's records from a store: directly where the shard is in this host's memory, and
 * otherwise with two transfers, keys out and records back. A rank asks itself for what its host has
 * in a spill.
 *
 * No rank knows the sizes of the records that it asks for. So a bundle whose transfer turns out too
 * large on any rank is cut short and asked for again, and the next one's length follows suit. */
#pragma once

#include "sampler/feed/feeds.h"

typedef struct shd_fetch {
  const shd_store *store;
  const shd_layout *layout;
  int64_t most_bytes;            /* that arrive for a bundle of several steps */
  int64_t samples, most_samples; /* over all ranks, that the next bundle should have */
  bool copies_own; /* the store changes before the bundle is full, so own records go into the inbox
                      too */

  enum { SHD_FETCH_IDLE, SHD_FETCH_ASKING, SHD_FETCH_ANSWERING } phase;
  int64_t load;        /* the most bytes that the bundle takes on any rank */
  int64_t inbox_bytes; /* that earlier fetches for this bundle have filled */
  shd_buffer wanted;   /* the keys by server, their places in the bundle, and scratch */
  shd_buffer arrivals; /* by place: the byte of the inbox, or -1 */
  shd_buffer asked, spans, starts;
  shd_buffer reached, seen; /* with windows: the keys, and a hash table of places by id */
} shd_fetch;

shd_fetch shd_fetch_of(const shd_setup *setup, const shd_store *store);

/* A bundle takes one `begin`, any number of fetches, and one `end`. */
shardeal_status shd_fetch_begin(shd_fetch *fetch, shd_bundle *bundle, shardeal_error *error);
void shd_fetch_end(shd_fetch *fetch, shd_bundle *bundle);

/* Starts or goes on fetching the bundle's records whose key lies in the store. Call it again after
 * each transfer, until the phase is idle. */
shardeal_status shd_fetch_resume(shd_fetch *fetch, const int64_t *keys, shd_bundle *bundle,
                                 shd_transfer *transfer, shardeal_error *error);

/* The three together, for a store whose keys are ids. It leaves a feed's state. */
shardeal_status shd_fetch_by_id(shd_fetch *fetch, shd_bundle *bundle, shd_transfer *transfer,
                                shd_feed_state *state, shardeal_error *error);

void shd_fetch_free(shd_fetch *fetch);
