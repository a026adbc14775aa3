/* Dumps: each batch of one rank as the group /EPOCH/STEP of rank-R.h5. Everything here is local. */
#pragma once

#include "rank_files.h"

typedef struct cli_dump cli_dump;

/* Whether a dump into the folder would replace the file at `path`. */
bool cli_dump_would_replace(const char *folder, const char *path);

/* A dump of the rank files->first, that goes on from `start`. */
shardeal_status cli_dump_open(const cli_rank_files *files, cli_place start, cli_dump **dump,
                              shardeal_error *error);

/* The batch is in the file when this returns. */
shardeal_status cli_dump_add(cli_dump *dump, const shardeal_batch *batch, shardeal_error *error);

/* Frees the dump, which may be NULL. Returns `status`, unless that is no failure and closing is. */
shardeal_status cli_dump_close(cli_dump *dump, shardeal_status status, shardeal_error *error);
