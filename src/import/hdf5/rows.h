/* Which rows a run of a group's samples has on a level. */
#pragma once

#include "import/hdf5/group.h"

/* Finds and checks them, and leaves them in the level's cutter. Runs must come in rising order. */
shardeal_status h5in_rows_find(h5in_group *group, int level, int64_t first, int64_t count,
                               shardeal_error *error);
