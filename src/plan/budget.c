#include "plan/budget.h"

static const shd_limit *find_exceeded(const shd_budget *budget, shd_id id) {
  for (int i = 0; i < budget->count; i++)
    if (shd_limit_need(&budget->limits[i], id) > budget->limits[i].most) return &budget->limits[i];
  return NULL;
}

shd_budget shd_budget_without_pad(const shd_budget *budget) {
  shd_budget plain = *budget;
  for (shd_limit *limit = plain.limits; limit < plain.limits + plain.count; limit++) {
    limit->is_padded &= !limit->follows_pad;
    limit->fixed_rows = 0;
  }
  return plain;
}

bool shd_is_oversized(const shd_budget *budget, shd_id id) {
  return budget->oversized && find_exceeded(budget, id);
}

/* Without a branch for each sample, since a start waits for this. */
static bool all_fit(const shd_budget *budget, const shd_id *ids, int64_t count) {
  for (const shd_limit *limit = budget->limits; limit < budget->limits + budget->count; limit++) {
    int32_t largest = 0;
    for (int64_t i = 0; limit->rows && i < count; i++)
      largest = limit->rows[ids[i]] > largest ? limit->rows[ids[i]] : largest;
    if (shd_max(limit->extra + largest, limit->fixed_rows) > limit->most) return false;
  }
  return true;
}

shardeal_status shd_budget_survey(shd_budget *budget, const shd_view *view, bool may_skip,
                                  shardeal_error *error) {
  budget->oversized = 0;
  for (shd_view_scan scan = {.view = view}; shd_view_next(&scan);) {
    if (all_fit(budget, scan.ids, scan.count)) continue;
    for (int64_t i = 0; i < scan.count; i++) {
      const shd_limit *limit = find_exceeded(budget, scan.ids[i]);
      if (limit && (!may_skip || ++budget->oversized == view->size))
        return shardeal_fail(
            error, SHARDEAL_ERROR_DATA,
            "sample %" PRId64 " has %" PRId64 " rows on level '%s', over the "
            "budget of %" PRId64 "%s; raise the option max-%srows%s",
            scan.ids[i], shd_limit_need(limit, scan.ids[i]), limit->level, limit->most,
            may_skip ? ", and no other sample fits either" : "",
            limit->is_padded && !limit->follows_pad ? "padded-" : "",
            may_skip ? "" : ", or leave such samples out with the option skip-oversized");
    }
  }
  return SHARDEAL_OK;
}
