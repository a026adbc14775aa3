#include "extension.h"

SHP_FUNCTION(plan_open) {
  shardeal_options *options;
  int ranks;
  shardeal_plan *plan;
  if (!shp_begin(call, "@O&i", shp_to_options, &options, &ranks)) return NULL;
  shardeal_status status = shardeal_plan_open(call->object, options, ranks, &plan, &call->error);
  return shp_leave(call, status) ? shp_wrap(SHP_PLAN, plan) : NULL;
}

SHP_FUNCTION(plan_next) {
  if (!shp_begin(call, "@")) return NULL;
  shardeal_status status = shardeal_plan_next(call->object, &call->error);
  return shp_leave(call, status) ? PyBool_FromLong(status == SHARDEAL_OK) : NULL;
}

SHP_FUNCTION(plan_seek) {
  long long epoch, step;
  if (!shp_begin(call, "@LL", &epoch, &step)) return NULL;
  return shp_none(call, shardeal_plan_seek(call->object, epoch, step, &call->error));
}

SHP_FUNCTION(plan_share) {
  int rank;
  const shardeal_share *share;
  if (!shp_begin(call, "@i", &rank)) return NULL;
  if (!shp_leave(call, shardeal_plan_share(call->object, rank, &share, &call->error))) return NULL;
  int64_t size = share->samples + share->filler;
  return Py_BuildValue("LLLOLNLdd", (long long)share->epoch, (long long)share->step,
                       (long long)share->run_step, share->ends_epoch ? Py_True : Py_False,
                       (long long)share->step_samples,
                       shp_array(SHARDEAL_INT64, 1, &size, share->ids, NULL),
                       (long long)share->filler, share->weight, share->cost);
}

SHP_FUNCTION(plan_steps_in_epoch) {
  long long epoch;
  int64_t steps;
  if (!shp_begin(call, "@L", &epoch)) return NULL;
  shardeal_status status = shardeal_plan_steps_in_epoch(call->object, epoch, &steps, &call->error);
  return shp_leave(call, status) ? PyLong_FromLongLong(steps) : NULL;
}

/* `size` is that of the whole data set. */
SHP_FUNCTION(plan_row_counts) {
  const char *level;
  long long size;
  const int32_t *counts;
  if (!shp_begin(call, "@sL", &level, &size)) return NULL;
  shardeal_status status = shardeal_plan_row_counts(call->object, level, &counts, &call->error);
  return shp_leave(call, status) ? shp_array(SHARDEAL_INT32, 1, &(int64_t){size}, counts, NULL)
                                 : NULL;
}

SHP_FUNCTION(plan_facts) {
  if (!shp_parse(call, "@")) return NULL;
  return Py_BuildValue("KLN", (unsigned long long)shardeal_plan_seed(call->object),
                       (long long)shardeal_plan_oversized(call->object),
                       shp_describe_schema(shardeal_plan_schema(call->object)));
}

SHP_FUNCTION(plan_budget) {
  const char *level;
  if (!shp_parse(call, "@s", &level)) return NULL;
  return PyLong_FromLongLong(shardeal_plan_budget(call->object, level));
}

SHP_FUNCTION(plan_memory) {
  int ranks_per_host;
  if (!shp_parse(call, "@i", &ranks_per_host)) return NULL;
  int64_t rank_bytes, host_bytes;
  shardeal_plan_memory(call->object, ranks_per_host, &rank_bytes, &host_bytes);
  return Py_BuildValue("LL", (long long)rank_bytes, (long long)host_bytes);
}
