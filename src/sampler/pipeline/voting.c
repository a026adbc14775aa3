/* The voting stage: the ranks agree on which built steps stand, or on why the run ends. */
#include "sampler/pipeline/state.h"

#include <limits.h>

shardeal_status shd_fail_closed(int rank, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_CLOSED,
                       "rank %d: it closed the sampler while this rank went on", rank);
}

static int64_t tiers_of(const shd_pipeline *p) {
  return 1 + p->config.setup->delivered.schema->level_count;
}

static shd_halt own_halt(const shd_pipeline *p) {
  bool is_dry = p->emptied == p->filled;
  if (p->built == p->failed_step || (is_dry && p->feeding == SHD_FEED_FAILED))
    return SHD_HALT_FAILED;
  return is_dry && p->feeding == SHD_FEED_CUT_OFF ? SHD_HALT_STARVED : SHD_HALT_NONE;
}

/* Returns whether this rank has anything to say. It votes on at most prefetch + 1 steps beyond what
 * its caller has taken, since that is how soon a request must be served. */
static bool fill_in_ballot(shd_pipeline *p, shd_ballot *ballot) {
  int64_t first = p->approved, ready = p->built - first;
  int64_t allowed = shd_min(SHD_VOTE_STEPS, p->taken + p->config.setup->prefetch + 1 - first);
  ballot->steps = p->life == SHD_CLOSING ? 0 : (int)shd_min(ready, allowed);
  ballot->halt = p->life == SHD_CLOSING ? SHD_HALT_CLOSED
                 : ready > allowed      ? SHD_HALT_NONE
                                        : own_halt(p);
  ballot->halted_rank = p->vote_team.rank;
  ballot->failed_rank = p->own_failure.status ? p->vote_team.rank : INT_MAX;
  if (ballot->steps == 0 && ballot->halt == SHD_HALT_NONE) return false;
  ballot->requests = p->carried = p->config.requests ? atomic_exchange(p->config.requests, 0) : 0;
  /* A replica leaves the counting to the first of its group, if that one is in the job. */
  int64_t counts = !p->config.is_replica || p->vote_team.size == 1;
  for (int s = 0; s < ballot->steps; s++) {
    const shd_queued_step *step = shd_queued(p, first + s);
    const shardeal_batch *batch = step->delivery.batch;
    ballot->tallies[s] = (shd_tally){step->cut, step->cut, counts * step->load, step->load};
    for (int t = 0; t < tiers_of(p); t++)
      ballot->rows[s * tiers_of(p) + t] = counts * batch->rows[t];
    ballot->rows[s * tiers_of(p)] += batch->absent_count;
  }
  return true;
}

/* Returns how many steps stand. */
static int apply_tallies(shd_pipeline *p, const shd_ballot *verdict) {
  for (int s = 0; s < verdict->steps; s++) {
    const shd_tally *tally = &verdict->tallies[s];
    shd_delivery *delivery = &shd_queued(p, p->approved + s)->delivery;
    shardeal_batch *batch = delivery->batch;
    if (tally->least_cut != tally->most_cut) {
      p->decision.status = shd_fail_schedule(batch->epoch, batch->step, &p->decision.error);
      return s;
    }
    memcpy(batch->totals, verdict->rows + s * tiers_of(p),
           (size_t)tiers_of(p) * sizeof *batch->totals);
    delivery->total_load = tally->total_load;
    delivery->most_load = tally->most_load;
    delivery->requests = s == 0 ? verdict->requests : 0;
  }
  return verdict->steps;
}

static void act_on_verdict(shd_pipeline *p) {
  shd_ballot *verdict = shd_vote_ballot(p->vote);
  int standing = apply_tallies(p, verdict);
  if (standing == 0 && p->carried) atomic_fetch_or(p->config.requests, p->carried);
  /* A starved rank only holds the others back, until the one that is the cause has its say. That
   * one may have had a step more than they. */
  if (verdict->halt == SHD_HALT_STARVED && verdict->failed_rank != INT_MAX) {
    verdict->halt = SHD_HALT_FAILED;
    verdict->halted_rank = verdict->failed_rank;
  }
  bool needs_cause = !p->decision.status && verdict->halt == SHD_HALT_FAILED;
  if (!p->decision.status && verdict->halt == SHD_HALT_CLOSED)
    p->decision.status = shd_fail_closed(verdict->halted_rank, &p->decision.error);
  p->approved += standing;
  if (needs_cause) p->decision = p->own_failure;
  p->voting = needs_cause          ? SHD_VOTE_SHARING
              : p->decision.status ? SHD_VOTE_DECIDED
                                   : SHD_VOTE_IDLE;
  p->quits |= p->voting != SHD_VOTE_IDLE;
}

/* Tests the round or the sharing, which it may have to start. Returns whether that is done. */
static bool communicate(shd_pipeline *p, bool starts) {
  shd_failure outcome;
  bool calls_mpi = p->vote_team.size > 1, is_done = false;
  p->has_voter = true;
  if (calls_mpi) pthread_mutex_unlock(&p->lock);
  outcome.status = !starts ? SHARDEAL_OK
                   : p->voting == SHD_VOTE_ROUND
                       ? shd_vote_start(p->vote, &outcome.error)
                       : shd_vote_share_failure(p->vote, &p->decision, &outcome.error);
  if (!outcome.status) outcome.status = shd_vote_test(p->vote, &is_done, &outcome.error);
  if (calls_mpi) pthread_mutex_lock(&p->lock);
  p->has_voter = false;
  if (outcome.status) shd_end_pipeline(p, true, &outcome);
  return is_done;
}

bool shd_advance_voting(shd_pipeline *p) {
  if (p->has_voter || p->ending || p->voting == SHD_VOTE_DECIDED) return false;
  bool starts = p->voting == SHD_VOTE_IDLE;
  if (starts && !fill_in_ballot(p, shd_vote_ballot(p->vote))) return false;
  if (starts) p->voting = SHD_VOTE_ROUND;
  bool is_done = communicate(p, starts);
  if (!starts && !is_done) return false;
  if (is_done && p->voting == SHD_VOTE_ROUND) {
    act_on_verdict(p);
    is_done = p->voting == SHD_VOTE_SHARING && communicate(p, true);
  }
  if (is_done) p->voting = SHD_VOTE_DECIDED;
  shd_announce(p);
  return true;
}
