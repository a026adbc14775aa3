/* Data that stays in its files. The ranks of a group read one window of the order's slots at a
 * time, a run each, and that window is then a store like any other, with slots for keys. */
#ifndef SHD_BLOCKS_H
#define SHD_BLOCKS_H

#include "sampler/scheme.h"
#include "store/excerpt.h"

/* Starts out zeroed. */
typedef struct shd_blocks {
  const shd_rules *rules;
  int rank;
  shd_store store;
  shd_excerpt excerpt;
  int64_t epoch, number; /* of the window that is held; -1 for none */
  shd_buffer ids;
} shd_blocks;

/* `most_bytes` bounds this rank's records. */
shardeal_status shd_blocks_init(shd_blocks *blocks, const shd_scheme *scheme, int64_t most_bytes,
                                shardeal_error *error);
void shd_blocks_free(shd_blocks *blocks);

static inline bool shd_blocks_holds(const shd_blocks *blocks, int64_t epoch, int64_t number) {
  return blocks->epoch == epoch && blocks->number == number;
}

/* Makes the store hold a window, and lets the system read the one after it ahead. */
shardeal_status shd_blocks_hold(shd_blocks *blocks, int64_t epoch, int64_t number,
                                shardeal_error *error);

#endif
