/* Cases that open the data set for each trial, because it remembers what they are about. They are
 * for one rank, and take no context. */
#pragma once

#include "bench.h"

/* A sampler with the default threads and prefetch, which follow the cores that were there. */
shardeal_status bench_time_defaults(void *context, bench_trial *trial, shardeal_error *error);

/* Opening a sampler that has to count the edges of loaded samples. It is one pass. */
shardeal_status bench_time_counting(void *context, bench_trial *trial, shardeal_error *error);
