/* Evening out the summed costs of a group of ranks, without changing the group's samples. */
#pragma once

#include "plan/budget.h"

/* Ranks balance within fixed groups, so a rank's planning doesn't grow with the job. */
#define SHD_BALANCE_GROUP 64

/* A stable sort of words by their upper half, falling. Returns the array that holds them. */
uint64_t *shd_sort_falling(uint64_t *words, uint64_t *spare, int64_t count);

/* Gives each sample a rank: the costliest first, each to the rank with the least so far. The rank
 * `turn` gets the first. `costs` goes by id. */
shardeal_status shd_deal_by_cost(const int32_t *costs, const shd_id *ids, int64_t count, int ranks,
                                 int turn, uint8_t *rank_of, shd_buffer *scratch,
                                 shardeal_error *error);

/* For ranks that a budget has filled, where dealing anew would seldom fit: swaps samples between
 * costly and cheap ranks, as far as the budget allows. */
void shd_swap_by_cost(const int32_t *costs, const shd_budget *budget, shd_pick *picks,
                      const int64_t *starts, int ranks);
