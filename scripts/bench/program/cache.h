/* Taking the data out of the page cache, so that a case reads it from the disk. */
#pragma once

#include "bench.h"

/* Says whether the session's files are really gone from it. */
bool bench_evict(const bench_session *session);

/* Reads the files from end to end, which brings them into it. */
shardeal_status bench_read_files(const bench_session *session, shardeal_error *error);

/* Before a trial: one of those two. */
shardeal_status bench_set_cache(const bench_session *session, bool is_cold, shardeal_error *error);

/* Collective, and takes `status` along. Whether rank 0 can evict the files. */
shardeal_status bench_can_be_cold(const bench_session *session, shardeal_status status, bool *can,
                                  shardeal_error *error);
