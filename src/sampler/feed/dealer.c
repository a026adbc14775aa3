#include "sampler/feed/dealer.h"

enum { MOST_STEPS = 1024, MOST_ABSENT = 1 << 20 };

/* Under as-rank nobody else votes, so the last step gets the others' samples, for its totals. */
static shardeal_status list_absent(shd_dealer *dealer, shd_bundle *bundle, shardeal_error *error) {
  shd_bundled_step *step = shd_bundle_step(bundle, bundle->step_count - 1);
  int64_t end = step->first_absent =
      bundle->step_count > 1 ? step[-1].first_absent + step[-1].absent_count : 0;
  shardeal_status status = SHARDEAL_OK;
  shd_id *ids = shd_buffer_grow(&bundle->absent_ids, end + step->step.samples, end, sizeof *ids,
                                &status, error);
  return status ? status
                : shd_plan_others(&dealer->planner, dealer->config.rank, ids + end,
                                  &step->absent_count, error);
}

static shardeal_status add_step(shd_dealer *dealer, shd_bundle *bundle, shardeal_error *error) {
  shd_share share = {0};
  int64_t first = bundle->sample_count;
  shardeal_status status = shd_plan_share(&dealer->planner, dealer->config.rank, &share, error);
  shd_position *positions = dealer->positions
                                ? shd_buffer_grow(dealer->positions, first + share.count, first,
                                                  sizeof *positions, &status, error)
                                : NULL;
  if (positions && share.count)
    memcpy(positions + first, share.positions, (size_t)share.count * sizeof *positions);
  if (!status) status = shd_bundle_add(bundle, &dealer->planner.step, &share, error);
  return status || !dealer->config.setup->lookup ? status : list_absent(dealer, bundle, error);
}

/* Where a bundle ends depends on nothing but the steps, so it is the same on all ranks. A step that
 * can't be planned fails the next bundle, so that those before it are still delivered. */
shardeal_status shd_deal_bundle(shd_dealer *dealer, shd_cursor cursor, int64_t samples,
                                shd_position end, shd_bundle *bundle, shardeal_error *error) {
  const shd_step *step = &dealer->planner.step;
  shd_failure *refusal = &dealer->refusal;
  if (dealer->config.setup->lookup) samples = shd_min(samples, MOST_ABSENT);
  for (bool goes_on = true; goes_on; cursor = step->next) {
    if (!refusal->status || dealer->refused_step != cursor.run_step)
      refusal->status = shd_plan_step(&dealer->planner, cursor, &refusal->error);
    dealer->refused_step = cursor.run_step;
    if (refusal->status) return bundle->step_count > 0 ? SHARDEAL_OK : shd_recall(refusal, error);
    bool is_inside = end == INT64_MAX || (step->end <= end && step->filler == 0);
    if (!is_inside && bundle->step_count > 0) break;
    shardeal_status status = add_step(dealer, bundle, error);
    if (status) return status;
    samples -= step->samples + step->filler;
    goes_on = is_inside && samples >= step->samples && bundle->step_count < MOST_STEPS &&
              !shd_run_is_over(dealer->planner.rules, step->next) &&
              (end == INT64_MAX || !shd_step_ends_epoch(step));
  }
  return SHARDEAL_OK;
}
