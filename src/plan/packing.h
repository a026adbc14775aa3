/* Packing a step under a budget per rank. Every rank scans the step's whole run of the order. */
#pragma once

#include "plan/regroup.h"

/* A packed step. Starts out zeroed, and keeps its buffers from step to step. */
typedef struct shd_packing {
  shd_pick *picks;
  int64_t *starts; /* rank r has the picks from starts[r] to starts[r + 1] */
  shd_position next_position;
  shd_buffer pick_storage, start_storage;
} shd_packing;

shardeal_status shd_pack_step(shd_lineup *lineup, int64_t ranks, bool balance_end, int64_t epoch,
                              shd_position position, shd_packing *packing, shardeal_error *error);
void shd_packing_free(shd_packing *packing);
