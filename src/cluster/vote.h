/* The vote: one non-blocking reduction that says how many more steps all ranks have built, their
 * totals, and whether anyone stops or can't go on. Rounds follow one another, and a rank joins the
 * next one when it has something to say. */
#pragma once

#include "cluster/team.h"

#define SHD_VOTE_STEPS 8 /* the most that one round covers */

/* Why a rank builds no further step. Of several at one step, the first here counts. */
typedef enum shd_halt {
  SHD_HALT_FAILED,
  SHD_HALT_CLOSED,
  SHD_HALT_STARVED, /* another rank abandoned the exchange, and will vote its reason */
  SHD_HALT_NONE
} shd_halt;

/* What a rank can ask of all, before the first step of a round. They are bits. */
enum { SHD_ASKS_TO_STOP = 1, SHD_ASKS_TO_SAVE = 2 };

/* Of one step. A rank gives its own number for both members of a pair. */
typedef struct shd_tally {
  int64_t least_cut, most_cut; /* differ if the ranks' schedules cut the step differently */
  int64_t total_load, most_load;
} shd_tally;

/* What a rank says, and then the verdict: what all have said together. */
typedef struct shd_ballot {
  int steps;       /* that are built */
  shd_halt halt;   /* after those steps */
  int halted_rank; /* the first with that halt */
  int failed_rank; /* the first that has failed at any step, perhaps a later one; or INT_MAX */
  int requests;
  shd_tally tallies[SHD_VOTE_STEPS];
  int64_t rows[]; /* summed; by step, and then by tier */
} shd_ballot;

typedef struct shd_vote shd_vote;

/* Local. The team is the vote's alone, and outlives it. A step has rows on `tiers` tiers. */
shardeal_status shd_vote_open(shd_team *team, int tiers, shd_vote **vote, shardeal_error *error);
void shd_vote_close(shd_vote *vote);

/* To fill in before a round. It holds the verdict after it. */
shd_ballot *shd_vote_ballot(shd_vote *vote);

shardeal_status shd_vote_start(shd_vote *vote, shardeal_error *error);

/* After a verdict of SHD_HALT_FAILED: starts to send that rank's failure to all, in place. */
shardeal_status shd_vote_share_failure(shd_vote *vote, shd_failure *failure, shardeal_error *error);

/* Tests whichever of the two is under way. */
shardeal_status shd_vote_test(shd_vote *vote, bool *done, shardeal_error *error);
