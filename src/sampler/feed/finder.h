/* Finding the records of a bundle by their ids: in the store once that has them, and until then in
 * the files. Where the store needs an exchange, the ranks of a rail change over together. Before
 * each bundle from the files they make a transfer that is empty only if all their hosts are ready.
 */
#pragma once

#include "sampler/feed/fetch.h"
#include "store/excerpt.h"

typedef struct shd_finder {
  shd_feed_config config;
  shd_fetch fetch; /* has no store if the run has none */
  shd_excerpt excerpt;
  bool uses_store; /* for the bundle at hand */
  bool is_asking;  /* whether the others are ready */
  bool has_changed_over;
  shd_buffer spans, answers;
} shd_finder;

/* Also sets what the pipeline must know of its feed. */
void shd_finder_init(shd_finder *finder, shd_feed_config config, shd_feed *feed);
void shd_finder_free(shd_finder *finder);

/* Starts or goes on with a bundle, and leaves a feed's state. */
shardeal_status shd_find_records(shd_finder *finder, shd_bundle *bundle, shd_transfer *transfer,
                                 shd_feed_state *state, shardeal_error *error);
