/* The bulk exchange: each rank of a team sends bytes to its partners, without ever blocking.
 *
 * Partners tell each other their sizes, make room, agree with the team that all could, and then
 * send in as many rounds as it takes to keep every outbox bounded. A rank that can't or won't go on
 * says so in that agreement, and then the transfer is *abandoned* on all ranks, and is the last
 * one. That is how ranks that have started different numbers of transfers come to an end together.
 */
#pragma once

#include "cluster/spill.h"

typedef struct shd_transfer shd_transfer;

typedef struct shd_span {
  union {
    const void *data;
    int64_t first; /* its byte in a spill */
  };
  int64_t bytes;
} shd_span;

/* Rank r gets spans[starts[r] .. starts[r + 1]), as one run of bytes; without `starts`, spans[r].
 * All of it must stay as it is until the transfer ends. What arrives goes into `inbox`, after its
 * first `kept` bytes. If more than `most_bytes` would arrive on any rank, nothing is sent; 0 is no
 * bound. The spans lie in `spill` if there is one, which is so on all ranks or on none. */
typedef struct shd_shipment {
  const shd_span *spans;
  const int64_t *starts;
  shd_buffer *inbox;
  int64_t kept, most_bytes;
  const shd_spill *spill;
} shd_shipment;

typedef enum shd_transfer_state {
  SHD_TRANSFER_DONE, /* or none has been started */
  SHD_TRANSFER_WAITING,
  SHD_TRANSFER_MOVED, /* got further, and is not done */
  SHD_TRANSFER_ABANDONED
} shd_transfer_state;

/* Local. The team is the transfer's alone. `partners` says by rank with whom this one trades, which
 * is mutual; NULL for all. Both outlive the transfer. */
shardeal_status shd_transfer_open(shd_team *team, const bool *partners, int64_t outbox_bytes,
                                  shd_transfer **transfer, shardeal_error *error);
void shd_transfer_close(shd_transfer *transfer);

/* The previous transfer is done. */
void shd_transfer_start(shd_transfer *transfer, shd_shipment shipment);

/* Fails once if this rank is the cause of an abandonment. Keep advancing it all the same, unless
 * the failure is MPI's own. */
shardeal_status shd_transfer_advance(shd_transfer *transfer, shd_transfer_state *state,
                                     shardeal_error *error);

/* Collective and agreed. Starts a transfer and waits for its end. */
shardeal_status shd_transfer_run(shd_transfer *transfer, shd_shipment shipment, const char *what,
                                 shardeal_error *error);

/* From now on, advancing leads to SHD_TRANSFER_ABANDONED. */
void shd_transfer_quit(shd_transfer *transfer);

/* Once it is done: what came from a rank, at which byte of the inbox. That is a multiple of 64, and
 * the team's size as `rank` gives the end. */
int64_t shd_transfer_arrived(const shd_transfer *transfer, int rank, int64_t *bytes);

/* Of the last transfer, and the same on all ranks: the most bytes that were due to any rank, and
 * whether they passed its bound. */
int64_t shd_transfer_most_due(const shd_transfer *transfer);
bool shd_transfer_was_too_large(const shd_transfer *transfer);

/* Bytes from other ranks, and from a spill. */
typedef struct shd_traffic {
  int64_t received, read;
} shd_traffic;

/* Since the last such call. */
shd_traffic shd_transfer_take_traffic(shd_transfer *transfer);
