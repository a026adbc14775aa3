/* Where a sampler's records come from: the loaded data set, or its source, window by window. The
 * choice goes by the order and by what fits. What fits neither way is refused here, at the start.
 */
#pragma once

#include "sampler/setup/footprint.h"

/* Starts out zeroed. */
typedef struct shd_supply {
  shd_footprint footprint;
  shd_room room;
  const shd_store *store; /* NULL if the records come from the source */
} shd_supply;

/* Collective and agreed. Loads the data set if that is the choice. */
shardeal_status shd_supply_open(shd_supply *supply, shd_setup *setup, shardeal_error *error);

/* From the source: the most bytes of records that a rank may hold. */
int64_t shd_room_for_window(const shd_supply *supply);

/* Whether a window fits. If not, the message names one that would. */
shardeal_status shd_check_window_fits(const shd_supply *supply, int64_t window,
                                      shardeal_error *error);
