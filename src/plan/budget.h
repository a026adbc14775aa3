/* A budget: the most that one rank's batch may hold. */
#pragma once

#include "plan/order.h"

#define SHD_MOST_LIMITS (2 * SHARDEAL_MAX_LEVELS + 1)

typedef struct shd_limit {
  const char *level;
  int64_t most;        /* per rank and step */
  const int32_t *rows; /* by id; NULL for the limit on samples */
  int64_t extra;       /* what each sample needs beyond that: its markers, or 1 for itself */
  bool is_padded;      /* every sample needs as much as the longest */
  bool follows_pad;    /* that is so because of the option pad, and not of max-padded-rows */
  int64_t fixed_rows;  /* the length that every sample is padded to, or 0 */
} shd_limit;

typedef struct shd_budget {
  int count; /* 0: no budget */
  shd_limit limits[SHD_MOST_LIMITS];
  int64_t oversized; /* samples of the view that fit no batch, and are passed over */
} shd_budget;

/* What a rank holds, by limit. */
typedef struct shd_load {
  int64_t samples;
  int64_t used[SHD_MOST_LIMITS]; /* for a padded limit, the longest */
} shd_load;

static inline int64_t shd_limit_need(const shd_limit *limit, shd_id id) {
  return shd_max(limit->extra + (limit->rows ? limit->rows[id] : 0), limit->fixed_rows);
}

/* Adds a sample if it fits, and says whether it did. */
static inline bool shd_load_takes(shd_load *load, const shd_budget *budget, shd_id id) {
  int64_t after[SHD_MOST_LIMITS];
  for (int i = 0; i < budget->count; i++) {
    const shd_limit *limit = &budget->limits[i];
    int64_t need = shd_limit_need(limit, id);
    after[i] = limit->is_padded ? shd_max(load->used[i], need) : load->used[i] + need;
    if ((limit->is_padded ? shd_multiply(after[i], load->samples + 1) : after[i]) > limit->most)
      return false;
  }
  for (int i = 0; i < budget->count; i++) load->used[i] = after[i];
  load->samples++;
  return true;
}

/* The budget as it would be without the option pad. */
shd_budget shd_budget_without_pad(const shd_budget *budget);

bool shd_is_oversized(const shd_budget *budget, shd_id id);

/* Sets `oversized`. Unless they may be skipped, the first such sample is an error. */
shardeal_status shd_budget_survey(shd_budget *budget, const shd_view *view, bool may_skip,
                                  shardeal_error *error);

typedef struct shd_pick {
  shd_id id;
  shd_position position;
  bool opens_group; /* see plan/regroup.h */
} shd_pick;
