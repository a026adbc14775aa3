/* Fetching a window's records from a store: directly where the shard is on this host, and otherwise
 * with two transfers, keys out and records back. */
#ifndef SHD_FETCH_H
#define SHD_FETCH_H

#include "sampler/feed.h"
#include "store/store.h"

/* Zeroed but for the first two members at the start. */
typedef struct shd_fetch {
  const shd_store *store;
  const shd_layout *layout;
  bool copies_own; /* the store changes before the window is full, so own records go into the inbox
                      too */
  enum { SHD_FETCH_IDLE, SHD_FETCH_ASKING, SHD_FETCH_ANSWERING } phase;
  int64_t inbox_bytes; /* that earlier fetches for this window have filled */
  shd_buffer wanted;   /* the keys by owner, their places in the window, and scratch */
  shd_buffer arrivals; /* by place: the byte of the inbox, or -1 */
  shd_buffer asked, spans, starts;
} shd_fetch;

/* A window takes one `begin`, any number of fetches, and one `end`. */
shardeal_status shd_fetch_begin(shd_fetch *fetch, const shd_window *window, shardeal_error *error);
void shd_fetch_end(shd_fetch *fetch, shd_window *window);

/* Starts or goes on fetching the window's samples whose key lies in the store. Call it again after
 * each transfer, until the phase is idle. */
shardeal_status shd_fetch_resume(shd_fetch *fetch, const int64_t *keys, shd_window *window,
                                 shd_transfer *transfer, int rank, shardeal_error *error);

void shd_fetch_free(shd_fetch *fetch);

#endif
