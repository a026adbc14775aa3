/* Dealing a step. Without a budget a rank evaluates its own positions, or with a cost its group's.
 */
#include "plan/planner.h"

#include "base/arithmetic.h"
#include "plan/balance.h"

/* Every `stride`-th sample of the step, from `first` on. */
typedef struct selection {
  int64_t first, count, stride;
} selection;

static selection run_of_ranks(const shd_planner *planner, int first_rank, int end_rank) {
  int64_t total = planner->step.samples + planner->step.filler, ranks = planner->rules->ranks;
  int64_t first = shd_run_start(total, ranks, first_rank);
  return (selection){first, shd_run_start(total, ranks, end_rank) - first, 1};
}

static selection lane_of_rank(const shd_planner *planner, int rank) {
  int64_t total = planner->step.samples + planner->step.filler, ranks = planner->rules->ranks;
  int64_t first = (rank + ranks - planner->step.at.position % ranks) % ranks;
  return (selection){first, shd_divide_up(shd_max(total - first, 0), ranks), ranks};
}

/* Returns the ids, followed by as many positions. Filler takes the epoch's first positions. */
static int64_t *evaluate(shd_planner *planner, selection chosen, shd_buffer *storage,
                         shardeal_status *status, shardeal_error *error) {
  int64_t *ids = shd_buffer_reserve(storage, chosen.count, 2 * sizeof *ids, status, error);
  if (!ids) return NULL;
  int64_t position = planner->step.at.position + chosen.first,
          length = planner->rules->order.length;
  int64_t *positions = ids + chosen.count;
  for (int64_t i = 0; i < chosen.count; i++) positions[i] = position + i * chosen.stride;
  for (int64_t i = chosen.count - 1; i >= 0 && positions[i] >= length; i--) positions[i] %= length;
  *status = shd_line_up(shd_lineup_of(planner), planner->step.at.epoch, positions, ids, NULL,
                        chosen.count, error);
  return *status ? NULL : ids;
}

static shardeal_status deal_by_count(shd_planner *planner, int rank, shd_share *share,
                                     shardeal_error *error) {
  selection own = planner->rules->order.lanes ? lane_of_rank(planner, rank)
                                              : run_of_ranks(planner, rank, rank + 1);
  shardeal_status status = SHARDEAL_OK;
  const int64_t *ids = evaluate(planner, own, &planner->share, &status, error);
  if (!ids) return status;
  int64_t real = shd_divide_up(shd_max(planner->step.samples - own.first, 0), own.stride);
  *share = (shd_share){.count = own.count,
                       .filler = shd_max(own.count - real, 0),
                       .ids = ids,
                       .positions = ids + own.count};
  return SHARDEAL_OK;
}

typedef struct group {
  int first_rank, ranks;
  bool is_balanced; /* by an earlier call in this step */
} group;

static group enter_group(shd_planner *planner, int rank) {
  int number = rank / SHD_BALANCE_GROUP, first = number * SHD_BALANCE_GROUP;
  group entered = {first, (int)shd_min(SHD_BALANCE_GROUP, planner->rules->ranks - first),
                   planner->balanced_group == number + 1};
  planner->balanced_group = number + 1;
  return entered;
}

static shardeal_status deal_by_cost(shd_planner *planner, int rank, shd_share *share,
                                    shardeal_error *error) {
  group own = enter_group(planner, rank);
  selection all = run_of_ranks(planner, own.first_rank, own.first_rank + own.ranks);
  shardeal_status status = SHARDEAL_OK;
  if (!own.is_balanced) evaluate(planner, all, &planner->group, &status, error);
  const int64_t *group_ids = planner->group.data;
  uint8_t *rank_of = shd_buffer_reserve(&planner->rank_of, all.count, 1, &status, error);
  int64_t *ids = shd_buffer_reserve(&planner->share, all.count, 2 * sizeof *ids, &status, error);
  /* Taking turns keeps one rank from always getting the costliest sample. */
  if (!status && !own.is_balanced)
    status = shd_deal_by_cost(planner->rules->costs, group_ids, all.count, own.ranks,
                              (int)(planner->step.at.step % own.ranks), rank_of, &planner->sorting,
                              error);
  if (status) {
    planner->balanced_group = 0;
    return status;
  }
  *share = (shd_share){.ids = ids, .positions = ids + all.count};
  for (int64_t i = 0; i < all.count; i++) {
    if (rank_of[i] != rank - own.first_rank) continue;
    ids[share->count] = group_ids[i];
    ids[all.count + share->count++] = group_ids[all.count + i];
    share->filler += all.first + i >= planner->step.samples;
  }
  return SHARDEAL_OK;
}

static shardeal_status deal_packed(shd_planner *planner, int rank, shd_share *share,
                                   shardeal_error *error) {
  const shd_rules *rules = planner->rules;
  shd_packing *packing = &planner->packing;
  /* Swapping twice would go further than a rank does by itself, so a group that is entered again
   * starts from a fresh packing. */
  shardeal_status status = SHARDEAL_OK;
  if (rules->costs && planner->balanced_group > rank / SHD_BALANCE_GROUP + 1)
    status = shd_plan_step(planner, planner->step.at, error);
  if (status) return status;
  group own = enter_group(planner, rank);
  if (rules->costs && !own.is_balanced)
    shd_swap_by_cost(rules->costs, &rules->budget, packing->picks, packing->starts + own.first_rank,
                     own.ranks);
  int64_t first = packing->starts[rank], count = packing->starts[rank + 1] - first;
  int64_t *ids = shd_buffer_reserve(&planner->share, count, 2 * sizeof *ids, &status, error);
  if (!ids) return status;
  for (int64_t i = 0; i < count; i++) {
    ids[i] = packing->picks[first + i].id;
    ids[count + i] = packing->picks[first + i].position;
  }
  *share = (shd_share){.count = count, .ids = ids, .positions = ids + count};
  return rules->regrouping.run ? shd_line_up(shd_lineup_of(planner), planner->step.at.epoch,
                                             ids + count, ids, NULL, count, error)
                               : SHARDEAL_OK;
}

/* The step's first sample fits any budget, and lies in the window that the step reads. */
static shardeal_status fill_empty(shd_planner *planner, shd_share *share, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int64_t first = 0;
  for (int64_t *ids;
       (ids = evaluate(planner, (selection){first, 1, 1}, &planner->share, &status, error));
       first++) {
    *share = (shd_share){.count = 1, .filler = 1, .ids = ids, .positions = ids + 1};
    if (!shd_is_oversized(&planner->rules->budget, *ids)) break;
  }
  return status;
}

shardeal_status shd_plan_share(shd_planner *planner, int rank, shd_share *share,
                               shardeal_error *error) {
  const shd_rules *rules = planner->rules;
  *share = (shd_share){0};
  shardeal_status status = rules->budget.count ? deal_packed(planner, rank, share, error)
                           : rules->costs      ? deal_by_cost(planner, rank, share, error)
                                               : deal_by_count(planner, rank, share, error);
  if (!status && share->count == 0 && rules->fills_empty)
    status = fill_empty(planner, share, error);
  for (int64_t i = 0; rules->costs && i < share->count; i++)
    share->cost += rules->costs[share->ids[i]];
  return status;
}

/* Balancing moves no sample out of its group, so it can be left out for all but the rank's own. */
shardeal_status shd_plan_others(shd_planner *planner, int rank, shd_id *ids, int64_t *count,
                                shardeal_error *error) {
  const shd_rules *rules = planner->rules;
  const shd_packing *packing = &planner->packing;
  shardeal_status status = SHARDEAL_OK;
  *count = 0;
  for (int other = 0; !status && other < rules->ranks; other++) {
    shd_share share = {0};
    if (other == rank) continue;
    if (rules->budget.count)
      for (int64_t i = packing->starts[other]; i < packing->starts[other + 1]; i++)
        ids[(*count)++] = packing->picks[i].id;
    else if (other / SHD_BALANCE_GROUP == rank / SHD_BALANCE_GROUP)
      status = shd_plan_share(planner, other, &share, error);
    else
      status = deal_by_count(planner, other, &share, error);
    for (int64_t i = 0; !status && i < share.count - share.filler; i++)
      ids[(*count)++] = share.ids[i];
  }
  return status;
}

void shd_planner_free(shd_planner *planner) {
  shd_packing_free(&planner->packing);
  shd_lineup_free(&planner->lineup);
  shd_buffer_free(&planner->group);
  shd_buffer_free(&planner->rank_of);
  shd_buffer_free(&planner->sorting);
  shd_buffer_free(&planner->share);
  for (int i = 0; i < 2; i++) shd_buffer_free(&planner->landmarks[i].cursors);
  *planner = (shd_planner){.rules = planner->rules};
}
