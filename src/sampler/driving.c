/* The pipeline's driving stages: fetching windows, and voting on built steps. */
#include "sampler/stages.h"

#include "base/arithmetic.h"

static void lock(shd_pipeline *p) {
  pthread_mutex_lock(&p->lock);
}

static void unlock(shd_pipeline *p) {
  pthread_mutex_unlock(&p->lock);
}

static void record_failure(shd_failure *failure, shardeal_status status,
                           const shardeal_error *cause) {
  failure->status = shardeal_fail(&failure->error, status, "%s", cause->message);
}

/* Fetching */

static void break_down(shd_pipeline *p, shardeal_status status, const shardeal_error *cause) {
  lock(p);
  record_failure(&p->end, status, cause);
  p->is_broken = true;
  shd_announce(p, true);
  unlock(p);
}

/* The steps that were fetched are still built, so a failure to build comes first. */
static void fail_supply(shd_pipeline *p, shardeal_status status, const shardeal_error *cause) {
  shd_transfer_quit(p->transfer);
  lock(p);
  p->supply = SHD_SUPPLY_FAILED;
  if (!p->build_failed) record_failure(&p->own_failure, status, cause);
  shd_announce(p, false);
  unlock(p);
}

static bool advance_transfer(shd_pipeline *p) {
  shardeal_error error;
  shd_transfer_state state;
  int64_t received = shd_transfer_bytes_received(p->transfer);
  shardeal_status status = shd_transfer_advance(p->transfer, &state, &error);
  received = shd_transfer_bytes_received(p->transfer) - received;
  if (received) atomic_fetch_add(&p->setup.meters->bytes_received, received);
  if (status == SHARDEAL_ERROR_MPI)
    break_down(p, status, &error);
  else if (status)
    fail_supply(p, status, &error);
  p->is_drained = state == SHD_TRANSFER_ABANDONED;
  p->is_transferring = !p->is_drained && state != SHD_TRANSFER_DONE;
  if (state == SHD_TRANSFER_WAITING) return status;
  lock(p);
  if (p->is_drained && p->supply == SHD_SUPPLYING) p->supply = SHD_SUPPLY_CUT_OFF;
  p->events++;
  unlock(p);
  return true;
}

static bool wants_window(const shd_pipeline *p) {
  if (p->supply != SHD_SUPPLYING || p->is_closing || p->voting >= SHD_SHARING_FAILURE) return false;
  if (p->is_paused) return p->filled == p->emptied;
  if (p->is_filling) return true;
  if (p->feed->is_on_demand)
    return p->filled == p->emptied && p->built == p->taken && !p->is_hungry;
  return p->filled - p->emptied < SHD_WINDOWS;
}

static bool resume_feed(shd_pipeline *p) {
  lock(p);
  bool is_wanted = wants_window(p);
  shd_window *window = &p->windows[p->filled % SHD_WINDOWS];
  unlock(p);
  if (!is_wanted) return false;

  shardeal_error error;
  shd_feed_outcome outcome;
  shardeal_status status = p->feed->resume(p->feed, window, p->transfer, &outcome, &error);
  if (status) fail_supply(p, status, &error);
  p->is_filling = !status && outcome == SHD_FEED_SENT;
  p->is_paused = !status && outcome == SHD_FEED_PAUSED;
  p->is_transferring = status || p->is_filling;
  if (p->is_transferring || p->is_paused) return true;

  lock(p);
  p->filled += outcome == SHD_FEED_FILLED;
  p->is_hungry = outcome == SHD_FEED_HUNGRY;
  if (outcome == SHD_FEED_ENDED) p->supply = SHD_SUPPLY_ENDED;
  shd_announce(p, outcome != SHD_FEED_FILLED);
  unlock(p);
  return true;
}

/* Voting */

static shd_halt own_halt(const shd_pipeline *p) {
  bool is_dry = p->emptied == p->filled;
  if (p->build_failed || (is_dry && p->supply == SHD_SUPPLY_FAILED)) return SHD_HALT_FAILED;
  return is_dry && p->supply == SHD_SUPPLY_CUT_OFF ? SHD_HALT_STARVED : SHD_HALT_NONE;
}

/* Returns whether this rank has anything to say. */
static bool fill_in_ballot(shd_pipeline *p, shd_ballot *ballot) {
  lock(p);
  int64_t first = p->approved, ready = p->built - first;
  ballot->steps = p->is_closing ? 0 : (int)shd_min(ready, SHD_VOTE_STEPS);
  ballot->halt = p->is_closing            ? SHD_HALT_CLOSED
                 : ready > SHD_VOTE_STEPS ? SHD_HALT_NONE
                                          : own_halt(p);
  ballot->has_failed = p->own_failure.status != SHARDEAL_OK;
  unlock(p);
  if (ballot->steps == 0 && ballot->halt == SHD_HALT_NONE) return false;
  ballot->stop = p->carries_stop = p->setup.stop && atomic_exchange(p->setup.stop, false);
  for (int s = 0; s < ballot->steps; s++) {
    const shd_entry *entry = shd_entry_at(p, first + s);
    const shardeal_batch *batch = entry->delivery.batch;
    shd_tally *tally = &ballot->tallies[s];
    tally->outline = entry->outline;
    tally->load = entry->load;
    for (int t = 0; t <= batch->spec->schema->level_count; t++)
      tally->rows[t] = batch->rows[t] + batch->totals[t];
  }
  return true;
}

/* Returns how many steps stand. */
static int apply_tallies(shd_pipeline *p, const shd_ballot *verdict) {
  for (int s = 0; s < verdict->steps; s++) {
    const shd_tally *tally = &verdict->tallies[s];
    shd_entry *entry = shd_entry_at(p, p->approved + s);
    shardeal_batch *batch = entry->delivery.batch;
    if (tally->outline != tally->highest_outline) {
      p->decision.status = shd_fail_schedule(batch->epoch, batch->step, &p->decision.error);
      return s;
    }
    memcpy(batch->totals, tally->rows,
           (size_t)(1 + batch->spec->schema->level_count) * sizeof *tally->rows);
    entry->delivery.total_load = tally->load;
    entry->delivery.most_load = tally->most_load;
    entry->stops_before = s == 0 && verdict->stop;
  }
  return verdict->steps;
}

static shardeal_status act_on_verdict(shd_pipeline *p, shardeal_error *error) {
  const shd_ballot *verdict = shd_vote_paper(p->vote);
  int standing = apply_tallies(p, verdict);
  if (standing == 0 && p->carries_stop)
    atomic_store(p->setup.stop, true); /* for the next pipeline */
  bool needs_cause = !p->decision.status && verdict->halt == SHD_HALT_FAILED;
  if (!p->decision.status && verdict->halt == SHD_HALT_CLOSED)
    p->decision.status = shd_fail_closed(verdict->halted_rank, &p->decision.error);
  lock(p);
  p->approved += standing;
  if (needs_cause) p->decision = p->own_failure;
  shd_announce(p, true);
  unlock(p);
  /* A starved rank only holds the others back, until the one that is the cause has its say. */
  p->voting = needs_cause ? SHD_SHARING_FAILURE : p->decision.status ? SHD_DECIDED : SHD_NO_VOTE;
  if (p->voting == SHD_NO_VOTE) return SHARDEAL_OK;
  shd_quit_transfers(p);
  return needs_cause ? shd_vote_share_failure(p->vote, &p->decision, error) : SHARDEAL_OK;
}

static bool advance_vote(shd_pipeline *p) {
  shardeal_error error;
  shardeal_status status = SHARDEAL_OK;
  bool starts = p->voting == SHD_NO_VOTE && fill_in_ballot(p, shd_vote_paper(p->vote)),
       is_done = false;
  if (starts) {
    p->voting = SHD_VOTING;
    status = shd_vote_start(p->vote, &error);
  }
  if (!status && (p->voting == SHD_VOTING || p->voting == SHD_SHARING_FAILURE))
    status = shd_vote_test(p->vote, &is_done, &error);
  if (is_done && p->voting == SHD_VOTING)
    status = act_on_verdict(p, &error);
  else if (is_done)
    p->voting = SHD_DECIDED;
  if (status) break_down(p, status, &error);
  return starts || is_done;
}

void shd_quit_transfers(shd_pipeline *p) {
  shd_transfer_quit(p->transfer);
  p->is_transferring = !p->is_drained;
}

bool shd_drive(shd_pipeline *p) {
  lock(p);
  bool has_ended = p->end.status;
  unlock(p);
  if (has_ended) return false;
  bool moved = advance_vote(p);
  if (p->is_transferring) moved |= advance_transfer(p);
  if (!p->is_transferring && !p->is_drained) moved |= resume_feed(p);

  lock(p);
  bool is_voting = p->voting == SHD_VOTING || p->voting == SHD_SHARING_FAILURE;
  p->awaited = is_voting            ? "to vote on the next step"
               : p->is_transferring ? "to exchange samples"
                                    : NULL;
  if (p->voting == SHD_DECIDED && p->is_drained && !p->end.status) {
    p->end = p->decision;
    shd_announce(p, true);
  }
  unlock(p);
  return moved;
}
