#include "plan/balance.h"

#include "base/arithmetic.h"

uint64_t *shd_sort_falling(uint64_t *words, uint64_t *spare, int64_t count) {
  uint64_t bits_used = 0;
  for (int64_t i = 0; i < count; i++) bits_used |= words[i];
  for (int shift = 32; shift < 64 && bits_used >> shift; shift += 8) {
    int64_t starts[257] = {0};
    for (int64_t i = 0; i < count; i++) starts[(uint8_t)(~words[i] >> shift) + 1]++;
    for (int digit = 0; digit < 256; digit++) starts[digit + 1] += starts[digit];
    for (int64_t i = 0; i < count; i++) spare[starts[(uint8_t)(~words[i] >> shift)]++] = words[i];
    uint64_t *sorted = spare;
    spare = words;
    words = sorted;
  }
  return words;
}

/* A tournament tree: tree[leaves + r] is rank r's load x SHD_BALANCE_GROUP + r, and tree[1] the
 * least of them. */
static void set_leaf(uint64_t *tree, uint64_t leaf, uint64_t key) {
  for (; leaf > 1; leaf /= 2) {
    tree[leaf] = key;
    key = tree[leaf ^ 1] < key ? tree[leaf ^ 1] : key;
  }
  tree[1] = key;
}

shardeal_status shd_deal_by_cost(const int32_t *costs, const shd_id *ids, int64_t count, int ranks,
                                 int turn, uint8_t *rank_of, shd_buffer *scratch,
                                 shardeal_error *error) {
  if (count > UINT32_MAX)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "option cost: %d ranks can balance fewer than 2^32 samples a step", ranks);
  shardeal_status status = SHARDEAL_OK;
  uint64_t *words = shd_buffer_reserve(scratch, 2 * count, sizeof *words, &status, error);
  if (!words) return status;
  for (int64_t i = 0; i < count; i++) words[i] = (uint64_t)costs[ids[i]] << 32 | (uint64_t)i;
  words = shd_sort_falling(words, words + count, count);

  uint64_t tree[2 * SHD_BALANCE_GROUP], leaves = 1;
  while (leaves < (uint64_t)ranks) leaves *= 2;
  for (int node = 0; node < 2 * SHD_BALANCE_GROUP; node++) tree[node] = UINT64_MAX;
  for (uint64_t r = 0; r < (uint64_t)ranks; r++) set_leaf(tree, leaves + r, r);
  for (int64_t i = 0; i < count; i++) {
    /* A free sample counts half a unit, so that those spread too and no rank stays empty. */
    uint64_t cost = words[i] >> 32, halves = cost ? 2 * cost : 1;
    int least = (int)(tree[1] % SHD_BALANCE_GROUP), rank = least + turn;
    rank_of[(uint32_t)words[i]] = (uint8_t)(rank < ranks ? rank : rank - ranks);
    set_leaf(tree, leaves + (uint64_t)least, tree[1] + halves * SHD_BALANCE_GROUP);
  }
  return SHARDEAL_OK;
}

typedef struct hand {
  int64_t cost;
  shd_pick *picks;
  int64_t count;
  shd_load load;
} hand;

static void account(hand *rank, const int32_t *costs, const shd_budget *budget, int64_t id,
                    int64_t sign) {
  rank->cost += sign * costs[id];
  for (int i = 0; i < budget->count; i++)
    rank->load.used[i] += sign * shd_limit_need(&budget->limits[i], id);
}

static bool swap_fits(const shd_budget *budget, const hand *giver, int64_t given, const hand *taker,
                      int64_t returned) {
  for (int i = 0; i < budget->count; i++) {
    const shd_limit *limit = &budget->limits[i];
    int64_t out = shd_limit_need(limit, given), back = shd_limit_need(limit, returned);
    /* A swap keeps the counts, so under padding only the newcomers can be too long. */
    int64_t fullest =
        limit->is_padded
            ? shd_max(shd_multiply(out, taker->count), shd_multiply(back, giver->count))
            : shd_max(taker->load.used[i] + out - back, giver->load.used[i] + back - out);
    if (fullest > limit->most) return false;
  }
  return true;
}

/* Makes the swap that narrows the gap the most, among a bounded number of candidates. */
static void swap_best(const int32_t *costs, const shd_budget *budget, hand *costly, hand *cheap,
                      int64_t pass) {
  enum { CANDIDATES = 48 };
  int64_t gap = costly->cost - cheap->cost, narrowest = gap;
  shd_pick *best_given = NULL, *best_returned = NULL;
  for (int64_t i = 0; i < shd_min(CANDIDATES, costly->count); i++) {
    shd_pick *given = &costly->picks[(i + pass * CANDIDATES) % costly->count];
    for (int64_t j = 0; j < shd_min(CANDIDATES, cheap->count); j++) {
      shd_pick *returned = &cheap->picks[j];
      int64_t after = llabs(gap - 2 * ((int64_t)costs[given->id] - costs[returned->id]));
      if (after >= narrowest || !swap_fits(budget, costly, given->id, cheap, returned->id))
        continue;
      narrowest = after;
      best_given = given;
      best_returned = returned;
    }
  }
  if (!best_given) return;
  shd_pick given = *best_given, returned = *best_returned;
  *best_given = returned;
  *best_returned = given;
  account(costly, costs, budget, given.id, -1);
  account(costly, costs, budget, returned.id, 1);
  account(cheap, costs, budget, returned.id, -1);
  account(cheap, costs, budget, given.id, 1);
}

static void sort_by_cost(hand **hands, int count) {
  for (int i = 1; i < count; i++)
    for (int j = i; j > 0 && hands[j - 1]->cost < hands[j]->cost; j--) {
      hand *costlier = hands[j];
      hands[j] = hands[j - 1];
      hands[j - 1] = costlier;
    }
}

void shd_swap_by_cost(const int32_t *costs, const shd_budget *budget, shd_pick *picks,
                      const int64_t *starts, int ranks) {
  enum { PASSES = 16 };
  hand hands[SHD_BALANCE_GROUP], *sorted[SHD_BALANCE_GROUP];
  for (int r = 0; r < ranks; r++) {
    hands[r] = (hand){.picks = picks + starts[r], .count = starts[r + 1] - starts[r]};
    for (int64_t i = 0; i < hands[r].count; i++)
      account(&hands[r], costs, budget, hands[r].picks[i].id, 1);
    sorted[r] = &hands[r];
  }
  /* The partners change from pass to pass, in case the budget blocks a pair. */
  for (int pass = 0, half = ranks / 2; ranks > 1 && pass < PASSES; pass++) {
    sort_by_cost(sorted, ranks);
    for (int i = 0; i < half; i++)
      swap_best(costs, budget, sorted[i], sorted[ranks - 1 - (i + pass) % (ranks - half)], pass);
  }
}
