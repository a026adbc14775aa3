#include "plan/regroup.h"

#include "plan/balance.h"
#include "plan/random.h"

#include <string.h>

typedef struct shd_regrouped_run run;

#define OPENS_GROUP ((uint32_t)1 << 31) /* in a run's sources */

/* Grids */

shd_grid shd_grid_at(const shd_regrouping *regrouping, int64_t epoch, shd_position position) {
  if (epoch != regrouping->epoch) return (shd_grid){.group = regrouping->group};
  return position < regrouping->turn ? regrouping->before : regrouping->after;
}

/* How far a position lies past the latest of the marks base + k x spacing. */
static int64_t past_mark(shd_position position, shd_position base, int64_t spacing) {
  return ((position - base) % spacing + spacing) % spacing;
}

static void cut_at(shd_position cut, shd_position position, run *of) {
  if (cut <= position) of->first = shd_max(of->first, cut);
  if (cut > position) of->end = shd_min(of->end, cut);
}

/* A run has as many whole groups as N allows, and at least one. */
static void find_run(int64_t most, const shd_order *order, shd_grid grid, shd_position position,
                     run *found) {
  int64_t length = shd_max(most / grid.group, 1) * grid.group;
  shd_position first = position - past_mark(position, grid.base, length);
  found->first = shd_max(first, 0);
  found->end = shd_min(first + length, order->length);
  cut_at(grid.cut, position, found);
  if (order->shuffle != SHD_SHUFFLE_BLOCK) return;
  cut_at(position - position % order->window, position, found);
  cut_at(position - position % order->window + order->window, position, found);
}

void shd_regrouping_resume(shd_regrouping *regrouping, const shd_order *order, int64_t epoch,
                           shd_position position, shd_grid saved) {
  regrouping->epoch = position > 0 ? epoch : -1;
  if (position == 0) return;
  run begun;
  find_run(regrouping->run, order, saved, position, &begun);
  int64_t group = regrouping->group;
  bool is_in_step = saved.group == group && (past_mark(position, saved.base, group) == 0 ||
                                             order->length - position <= group);
  regrouping->turn = begun.end;
  regrouping->before = saved;
  shd_position base = is_in_step ? saved.base : begun.end + past_mark(position, begun.end, group);
  regrouping->after = (shd_grid){group, base, .cut = is_in_step ? saved.cut : begun.end};
}

/* Groups */

/* Each batch takes the samples that are next, and then any that still fit, as far as it may look.
 * Those that it passes over keep their order, so a large sample opens a batch soon after. */
static void fill_gaps(const shd_budget *budget, const shd_id *ids, int64_t count, uint32_t *waiting,
                      uint32_t *sources) {
  enum { MOST_PASSED = 256 };
  for (int64_t i = 0; i < count; i++) waiting[i] = (uint32_t)i;
  for (int64_t done = 0; done < count;) {
    shd_load load = {0};
    uint32_t passed[MOST_PASSED];
    int64_t first = done, misses = 0;
    for (int64_t next = done; next < count && misses < MOST_PASSED; next++) {
      shd_id id = ids[waiting[next]];
      if (shd_is_oversized(budget, id) || shd_load_takes(&load, budget, id))
        sources[done++] = waiting[next];
      else
        passed[misses++] = waiting[next];
    }
    memcpy(waiting + done, passed, (size_t)misses * sizeof *passed);
    sources[first] |= OPENS_GROUP;
  }
}

/* Cuts samples that are sorted by length into groups, and returns how many there are. */
static int64_t cut_groups(const shd_budget *budget, int64_t group, const shd_id *ids,
                          const uint64_t *sorted, int64_t count, int64_t *starts) {
  int64_t groups = 0;
  for (int64_t i = 0; i < count;) {
    starts[groups++] = i;
    if (!budget->count) i += group;
    for (shd_load load = {0}; budget->count && i < count; i++) {
      shd_id id = ids[(uint32_t)sorted[i]];
      if (!shd_is_oversized(budget, id) && !shd_load_takes(&load, budget, id)) break;
    }
  }
  starts[groups] = count;
  return groups;
}

/* A step that lies only partly in the run keeps its samples. So does an epoch's short last one, and
 * what the tail policy drops or repeats stays a fair draw. */
static void group_by_length(const shd_lineup *lineup, shd_grid grid, const run *of,
                            int64_t *scratch) {
  const shd_id *ids = of->ids.data;
  uint32_t *sources = of->sources.data;
  int64_t size = of->end - of->first;
  int64_t head = shd_min(past_mark(grid.base, of->first, grid.group), size);
  int64_t count = (size - head) / grid.group * grid.group;
  for (int64_t i = 0; i < size; i++) sources[i] = (uint32_t)i;
  uint64_t *words = (uint64_t *)scratch;
  for (int64_t i = 0; i < count; i++)
    words[i] = (uint64_t)lineup->regrouping->lengths[ids[head + i]] << 32 | (uint64_t)(head + i);
  words = shd_sort_falling(words, words + size, count);

  int64_t *turns = scratch + 2 * size, *starts = turns + size;
  shd_budget budget = grid.ignores_pad ? shd_budget_without_pad(lineup->budget) : *lineup->budget;
  int64_t groups = cut_groups(&budget, grid.group, ids, words, count, starts);
  if (groups == 0) return;
  const shd_order *order = lineup->order;
  shd_permutation permutation = shd_permutation_make(
      groups, shd_hash(shd_key(order->seed, SHD_FOR_GROUPS, of->epoch), (uint64_t)of->first),
      order->simd);
  for (int64_t g = 0; g < groups; g++) turns[g] = g;
  shd_permute(&permutation, turns, groups);
  for (int64_t g = 0, next = head; g < groups; g++)
    for (int64_t i = starts[turns[g]]; i < starts[turns[g] + 1]; i++)
      sources[next++] = (uint32_t)words[i] | (i == starts[turns[g]] ? OPENS_GROUP : 0);
}

static shardeal_status regroup(shd_lineup *lineup, int64_t epoch, shd_position position, run *made,
                               shardeal_error *error) {
  shd_grid grid = shd_grid_at(lineup->regrouping, epoch, position);
  made->epoch = epoch;
  find_run(lineup->regrouping->run, lineup->order, grid, position, made);
  int64_t count = made->end - made->first;
  shardeal_status status = SHARDEAL_OK;
  shd_id *ids = shd_buffer_reserve(&made->ids, count, sizeof *ids, &status, error);
  uint32_t *sources = shd_buffer_reserve(&made->sources, count, sizeof *sources, &status, error);
  void *scratch =
      shd_buffer_reserve(&lineup->scratch, 4 * count + 1, sizeof(int64_t), &status, error);
  if (status) {
    made->end = made->first;
    return status;
  }
  for (int64_t i = 0; i < count; i++) ids[i] = made->first + i;
  shd_order_ids(lineup->order, epoch, ids, count);
  if (lineup->regrouping->lengths)
    group_by_length(lineup, grid, made, scratch);
  else
    fill_gaps(lineup->budget, ids, count, scratch, sources);
  return SHARDEAL_OK;
}

static bool holds(const run *kept, int64_t epoch, shd_position position) {
  return kept->epoch == epoch && position >= kept->first && position < kept->end;
}

shardeal_status shd_line_up(shd_lineup *lineup, int64_t epoch, shd_position *positions, shd_id *ids,
                            bool *opens_group, int64_t count, shardeal_error *error) {
  if (!lineup->regrouping->run) {
    memcpy(ids, positions, (size_t)count * sizeof *ids);
    shd_order_ids(lineup->order, epoch, ids, count);
    return SHARDEAL_OK;
  }
  run *latest = &lineup->runs[0];
  for (int64_t i = 0; i < count; i++) {
    if (!holds(latest, epoch, positions[i])) {
      run other = lineup->runs[1];
      lineup->runs[1] = *latest;
      *latest = other;
      shardeal_status status = holds(latest, epoch, positions[i])
                                   ? SHARDEAL_OK
                                   : regroup(lineup, epoch, positions[i], latest, error);
      if (status) return status;
    }
    uint32_t source = ((const uint32_t *)latest->sources.data)[positions[i] - latest->first];
    if (opens_group) opens_group[i] = source & OPENS_GROUP;
    positions[i] = latest->first + (source & ~OPENS_GROUP);
    ids[i] = ((const shd_id *)latest->ids.data)[source & ~OPENS_GROUP];
  }
  return SHARDEAL_OK;
}

void shd_lineup_free(shd_lineup *lineup) {
  for (int i = 0; i < 2; i++) {
    shd_buffer_free(&lineup->runs[i].ids);
    shd_buffer_free(&lineup->runs[i].sources);
  }
  shd_buffer_free(&lineup->scratch);
}
