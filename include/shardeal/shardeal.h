/* shardeal: exact, globally shuffled batches for every rank of an MPI job.
 * status.h states the rules that hold for the whole API. */
#ifndef SHARDEAL_SHARDEAL_H
#define SHARDEAL_SHARDEAL_H

#include <shardeal/batch.h>
#include <shardeal/cache.h>
#include <shardeal/collective.h>
#include <shardeal/columns.h>
#include <shardeal/dataset.h>
#include <shardeal/edges.h>
#include <shardeal/foreign.h>
#include <shardeal/meaning.h>
#include <shardeal/models.h>
#include <shardeal/neighbours.h>
#include <shardeal/operations.h>
#include <shardeal/options.h>
#include <shardeal/place.h>
#include <shardeal/plan.h>
#include <shardeal/results.h>
#include <shardeal/sampler.h>
#include <shardeal/saving.h>
#include <shardeal/schema.h>
#include <shardeal/statistics.h>
#include <shardeal/status.h>
#include <shardeal/stream.h>
#include <shardeal/type.h>
#include <shardeal/writer.h>

#endif
