#include "plan/packing.h"

#include <string.h>

/* Turns the order into picks as far as they are asked for, passing over oversized samples. */
typedef struct scanner {
  shd_lineup *lineup;
  shd_packing *packing;
  int64_t epoch, position; /* the next to look at */
  int64_t count;           /* of picks so far */
  bool opens_group;        /* the next pick does, in place of an oversized sample */
  bool keeps_groups;       /* a rank gets no more than one */
  shardeal_status status;
  shardeal_error *error;
} scanner;

/* The samples' rows lie at random in their tables. Asked for at once, the misses overlap. */
static void prefetch_rows(const shd_budget *budget, const shd_id *ids, int64_t count) {
  for (const shd_limit *limit = budget->limits; limit < budget->limits + budget->count; limit++)
    for (int64_t i = 0; limit->rows && i < count; i++)
      __builtin_prefetch(limit->rows + ids[i], 0, 2);
}

static bool scan_up_to(scanner *scan, int64_t pick) {
  enum { SHORTEST = 128, RUN = 2048 }; /* long runs are quicker, but may go far past the step */
  while (pick >= scan->count && scan->position < scan->lineup->order->length) {
    shd_pick *picks = shd_buffer_grow(&scan->packing->pick_storage, scan->count + RUN, scan->count,
                                      sizeof *picks, &scan->status, scan->error);
    if (!picks) return false;
    scan->packing->picks = picks;
    int64_t ids[RUN], positions[RUN],
        run = shd_min(shd_clamp(scan->count / 16, SHORTEST, RUN),
                      scan->lineup->order->length - scan->position);
    bool opens_group[RUN];
    memset(opens_group, 0, (size_t)run);
    for (int64_t i = 0; i < run; i++) positions[i] = scan->position + i;
    scan->status =
        shd_line_up(scan->lineup, scan->epoch, positions, ids, opens_group, run, scan->error);
    if (scan->status) return false;
    prefetch_rows(scan->lineup->budget, ids, run);
    const shd_budget *budget = scan->lineup->budget;
    int64_t count = scan->count, first = scan->position;
    bool opens = scan->opens_group, may_skip = budget->oversized;
    for (int64_t i = 0; i < run; i++) {
      opens |= opens_group[i];
      if (may_skip && shd_is_oversized(budget, ids[i])) continue;
      picks[count++] = (shd_pick){ids[i], first + i, opens};
      opens = false;
    }
    scan->count = count;
    scan->position += run;
    scan->opens_group = opens;
  }
  return pick < scan->count;
}

/* Makes the picks up to this one, and says whether the epoch has it. False after a failure, too. */
static inline bool reach(scanner *scan, int64_t pick) {
  return pick < scan->count || scan_up_to(scan, pick);
}

/* The same answer, but it may make no picks if that is yes. */
static bool has_pick(scanner *scan, int64_t pick) {
  const shd_lineup *lineup = scan->lineup;
  return (!lineup->budget->oversized &&
          pick - scan->count < lineup->order->length - scan->position) ||
         reach(scan, pick);
}

/* How many of `count` picks, in this direction, a limit lets a rank add to its `samples`. `used` is
 * what those need together, or under padding the longest. It is right if all are added. */
static inline int64_t takes(const shd_limit *given, const shd_pick *picks, int64_t direction,
                            int64_t count, int64_t samples, int64_t *used) {
  shd_limit limit = *given;
  int64_t taken = 0, after = *used;
  for (; taken < count; taken++) {
    int64_t need = shd_limit_need(&limit, picks[taken * direction].id);
    after = limit.is_padded ? shd_max(after, need) : after + need;
    if ((limit.is_padded ? shd_multiply(after, samples + taken + 1) : after) > limit.most) break;
  }
  *used = after;
  return taken;
}

/* Fills one rank from the pick `from` on, in the given direction, and stops before `stop`. Returns
 * the first pick that it didn't take. It goes a stretch at a time, and through that limit by limit.
 */
static int64_t fill(scanner *scan, int64_t from, int64_t direction, int64_t stop) {
  enum { STRETCH = 64 };
  const shd_budget *budget = scan->lineup->budget;
  int64_t used[SHD_MOST_LIMITS];
  memset(used, 0, (size_t)budget->count * sizeof *used);
  for (int64_t samples = 0; from != stop && reach(scan, from);) {
    const shd_pick *picks = scan->packing->picks + from;
    int64_t left = direction > 0 ? shd_min(stop, scan->count) - from : from - stop;
    int64_t offered = shd_min(left, STRETCH), taken = offered;
    for (int64_t i = samples == 0; scan->keeps_groups && i < taken; i++)
      if (picks[i * direction].opens_group) taken = i;
    for (int i = 0; i < budget->count; i++)
      taken = takes(&budget->limits[i], picks, direction, taken, samples, &used[i]);
    samples += taken;
    from += taken * direction;
    if (taken < offered) break;
  }
  return from;
}

static void fill_forwards(scanner *scan, int64_t ranks, int64_t *starts) {
  starts[0] = 0;
  for (int64_t r = 0; r < ranks; r++) starts[r + 1] = fill(scan, starts[r], 1, INT64_MAX);
}

/* Fills the ranks from the last to the first, with the picks before `end`. No start can be lower.
 */
static void fill_backwards(scanner *scan, int64_t ranks, int64_t end, int64_t *starts) {
  starts[ranks] = end;
  for (int64_t r = ranks - 1; r >= 0; r--) starts[r] = fill(scan, starts[r + 1] - 1, -1, -1) + 1;
}

/* Deals picks that are known to fit so that counts are as even as the budget allows. */
static void spread(scanner *scan, int64_t ranks, int64_t count, int64_t *starts) {
  fill_backwards(scan, ranks, count, starts);
  for (int64_t r = 0; r < ranks; r++) {
    int64_t even = starts[r] + shd_divide_up(count - starts[r], ranks - r);
    starts[r + 1] = shd_max(starts[r + 1], fill(scan, starts[r], 1, even));
  }
}

/* If less than half a step would be left for the last one, the two share evenly, as far as the
 * last can take its half. Returns this step's count. */
static int64_t share_with_last_step(scanner *scan, int64_t ranks, int64_t count, int64_t *spare) {
  if (has_pick(scan, count + (count - 1) / 2)) return count;
  fill_backwards(scan, ranks, scan->count, spare);
  return shd_min(count, shd_max(shd_divide_up(scan->count, 2), spare[0]));
}

shardeal_status shd_pack_step(shd_lineup *lineup, int64_t ranks, bool balance_end, int64_t epoch,
                              shd_position position, shd_packing *packing, shardeal_error *error) {
  scanner scan = {
      lineup,        packing, epoch, position, .keeps_groups = lineup->regrouping->run > 0,
      .error = error};
  int64_t *starts = shd_buffer_reserve(&packing->start_storage, 2 * (ranks + 1), sizeof *starts,
                                       &scan.status, error);
  if (!starts) return scan.status;
  packing->starts = starts;
  fill_forwards(&scan, ranks, starts);
  /* The last two steps may share their samples, which they can do only across groups. */
  bool is_near_end = scan.keeps_groups && !has_pick(&scan, starts[ranks] * 3 / 2);
  scan.keeps_groups = false;
  if (is_near_end) fill_forwards(&scan, ranks, starts);

  int64_t full = starts[ranks], count = full;
  bool is_last = !reach(&scan, full);
  if (!is_last && balance_end) count = share_with_last_step(&scan, ranks, full, starts + ranks + 1);
  if (scan.status) return scan.status;
  if (is_last || count < full) spread(&scan, ranks, count, starts);
  packing->next_position = is_last ? lineup->order->length : packing->picks[count].position;
  return scan.status;
}

void shd_packing_free(shd_packing *packing) {
  shd_buffer_free(&packing->pick_storage);
  shd_buffer_free(&packing->start_storage);
}
