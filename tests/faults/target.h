/* A file that a scenario replaces. After a fault it must be the old file or the whole new one, with
 * nothing beside it. */
#pragma once

#include <shardeal/status.h>

/* Collective. The path of an old file, alone in its folder. */
const char *old_target(void);

/* Collective. After a failure the old file must still be there, and after a success it must not. */
void check_target(shardeal_status status);
