/* Steering when a run changes over from the files to the store. For tests that link statically. */
#pragma once

#include <shardeal/shardeal.h>

/* Makes one read bring a few samples, so that a tiny data set behaves like a large one. */
void read_in_small_slabs(shardeal_dataset *dataset);

/* A filling adds nothing while the store is claimed. */
void claim_store(shardeal_dataset *dataset, bool is_claimed);

/* After a sampler's first batch, waits until its filling has ended. Says whether it had one. */
bool await_filling(shardeal_sampler *sampler);
