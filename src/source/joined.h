/* Several sources as one, with the union of their fields. Missing fields are filled in while
 * reading, so that weights, masks and statistics see them like any other. */
#pragma once

#include "source/union.h"

/* Local. Opens a source of `count` zeroed parts, and treats `status` as shd_allocate does. The
 * caller fills them in, names them in `part_names`, and joins them. Close the source also after a
 * failure. */
shd_part *shd_joined_open(int count, int64_t slab_bytes, shd_source **source,
                          shardeal_status *status, shardeal_error *error);

/* With `numbers_parts` there is a field `source`. */
shardeal_status shd_joined_join(shd_source *source, bool numbers_parts, shardeal_error *error);
