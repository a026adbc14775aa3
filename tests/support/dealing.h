/* The rules of steps, tails and budgets, written from the manual. */
#pragma once

#include "trace.h"

/* Collective. Each epoch's order under `settings`, which choose samples and give no sizes. */
trace orders_of(source from, const char *settings);

/* The run must cut these orders into steps as its sizes and its tail say. Without a cost each step
 * must be dealt in contiguous runs. With `shuffle local` only the counts are checked. */
void check_steps(trace run, trace orders, const shardeal_options *options);

/* The run must cut these orders, less the oversized samples, into batches within the budget. */
void check_budgets(trace run, trace orders, const synthetic *data, const shardeal_options *options);

/* Whether these samples are within the option max-rows. */
bool fits_budget(const synthetic *data, const shardeal_options *options, id_list samples);
