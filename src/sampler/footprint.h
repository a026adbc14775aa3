/* How large a run's buffers are, and what it therefore needs in all. Estimates go by the mean
 * sample. */
#ifndef SHD_FOOTPRINT_H
#define SHD_FOOTPRINT_H

#include "sampler/scheme.h"
#include "store/room.h"

/* The records that a rank aims to fetch at a time, with `shards` ranks to exchange them with, or 1.
 * The outbox has the same size. */
int64_t shd_window_bytes(const shd_scheme *scheme, int shards);

/* What a rank sends in one round of an exchange. */
int64_t shd_outbox_bytes(const shd_scheme *scheme, int shards);

/* A rank's batches and exchange buffers. */
int64_t shd_buffer_estimate(const shd_scheme *scheme, int shards);

/* A rank's part of a window of the block shuffle, of `window` samples. */
int64_t shd_block_window_estimate(const shd_scheme *scheme, int64_t window, int shards);

/* The tables that exist once per host. */
int64_t shd_table_bytes(const shd_scheme *scheme);

/* The bytes that are left for a rank's part of that window. */
int64_t shd_room_for_window(const shd_scheme *scheme, shd_room room);

/* Whether a window of the block shuffle fits. If not, the message names one that would. */
shardeal_status shd_check_window_fits(const shd_scheme *scheme, int64_t window, shd_room room,
                                      shardeal_error *error);

/* The largest window that fits; 0 if none does. */
int64_t shd_largest_window(const shd_scheme *scheme, shd_room room);

#endif
