/* Taking the data out of the page cache, so that a case reads it from the disk. */
#pragma once

#include "bench.h"

/* Says whether the session's files are really gone from it. */
bool bench_evict(const bench_session *session);

/* Reads the files from end to end, which brings them into it. */
shardeal_status bench_read_files(const bench_session *session, shardeal_error *error);
