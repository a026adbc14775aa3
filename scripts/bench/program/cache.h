/* Taking the data out of the page cache, so that a case reads it from the disk. */
#ifndef CLI_BENCH_CACHE_H
#define CLI_BENCH_CACHE_H

#include "bench.h"

/* Says whether the session's files are really gone from it. */
bool bench_evict(const bench_session *session);

#endif
