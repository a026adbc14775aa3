/* Sending a schema to all ranks. */
#ifndef SHD_SCHEMAS_H
#define SHD_SCHEMAS_H

#include "cluster/team.h"

/* Collective and agreed. Every rank gets its own copy of the root's `schema`. The others' is not
 * read. Destroy the copy also after a failure. */
shardeal_status shd_broadcast_schema(shd_team *team, shardeal_status status, const char *what,
                                     const shardeal_schema *schema, int root,
                                     shardeal_schema **copy, shardeal_error *error);

#endif
