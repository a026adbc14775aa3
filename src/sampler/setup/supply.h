/* Where a sampler's records come from. The choice goes by the option hold, by the order, by the
 * files and by what fits. What fits no way is refused here, at the start. */
#pragma once

#include "sampler/setup/footprint.h"

typedef enum shd_way {
  SHD_FROM_STORE,    /* which is loaded first */
  SHD_WHILE_FILLING, /* from the files, until the store has filled behind the run */
  SHD_FROM_FILES,    /* each rank reads its own samples */
  SHD_FROM_WINDOWS   /* the ranks read a window of the order together, and exchange it */
} shd_way;

/* Starts out zeroed. */
typedef struct shd_supply {
  shd_footprint footprint;
  shd_room room;
  shd_way way;
  shd_filling filling;        /* its task names the store, in the first two ways */
  int64_t samples_from_files; /* in a bundle, over all ranks */
  bool store_has_all;         /* of the data set, and not only the run's samples */
} shd_supply;

/* Collective and agreed. Loads the view if that is the choice. Close it also after a failure. */
shardeal_status shd_supply_open(shd_supply *supply, shd_setup *setup, shardeal_error *error);
void shd_supply_close(shd_supply *supply);

/* The way that a run takes if memory is no object. */
shd_way shd_way_if_it_fits(const shd_footprint *footprint);

/* What a rank needs for a run in that way, with so many shards. */
int64_t shd_way_estimate(const shd_footprint *footprint, shd_way way, int shards, bool is_at_hand);

/* The most bytes of a window's records that a rank may hold. */
int64_t shd_room_for_window(const shd_supply *supply);

/* Whether a window fits. If not, the message names one that would. */
shardeal_status shd_check_window_fits(const shd_supply *supply, int64_t window,
                                      shardeal_error *error);
