#include "cluster/team.h"

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/option_table.h"

#include <shardeal/collective.h>
#include <stdio.h>

#define EAGER_SECONDS 2e-3
#define LARGEST_MESSAGE (1024 * SHD_MIB)

/* What a non-blocking agreement works on. It lives on the heap because MPI may still write to it
 * after a time-out. */
struct shd_roll {
  int first;
  MPI_Request request;
};

shardeal_status shd_mpi(int code, shardeal_error *error) {
  if (code == MPI_SUCCESS) return SHARDEAL_OK;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length;
  MPI_Error_string(code, text, &length);
  return shardeal_fail(error, SHARDEAL_ERROR_MPI, "MPI failed: %s", text);
}

shardeal_status shd_time_out(shd_team *team, const char *what, shardeal_error *error) {
  team->timed_out = true;
  return shardeal_fail(error, SHARDEAL_ERROR_TIMEOUT,
                       "rank %d: timed out after %g s of waiting for the other ranks (%s); a rank "
                       "is stuck or gone, so abort the job, or raise the option timeout",
                       team->job_rank, team->timeout, what);
}

void shd_sign(const shd_team *team, shardeal_status status, shardeal_error *error) {
  if (team->job_size > 1 && !shd_signature_length(error))
    shd_in_context(error, status, "rank %d", team->job_rank);
}

static shardeal_status begin_vote(const shd_team *team, bool raised, struct shd_roll *roll,
                                  shardeal_error *error) {
  roll->first = raised ? team->rank : team->size;
  return shd_mpi(
      MPI_Iallreduce(MPI_IN_PLACE, &roll->first, 1, MPI_INT, MPI_MIN, team->comm, &roll->request),
      error);
}

shardeal_status shd_roll_call_begin(shd_team *team, bool raised, shardeal_error *error) {
  if (team->timed_out) return shd_time_out(team, "in an earlier call", error);
  return begin_vote(team, raised, team->roll, error);
}

shardeal_status shd_roll_call_end(shd_team *team, const char *what, int *first,
                                  shardeal_error *error) {
  for (double start = shd_now();;) {
    int done;
    shardeal_status status =
        shd_mpi(MPI_Test(&team->roll->request, &done, MPI_STATUS_IGNORE), error);
    if (done && !status) *first = team->roll->first;
    if (status || done) return status;
    double waited = shd_now() - start;
    if (waited > team->timeout) return shd_time_out(team, what, error);
    shd_sleep(shd_pause_length(waited, EAGER_SECONDS));
  }
}

static shardeal_status find_first_failed(shd_team *team, bool failed, const char *what, int *first,
                                         shardeal_error *error) {
  /* A rank that got no memory for its roll must still be able to say so. */
  struct shd_roll spare;
  shardeal_status status = begin_vote(team, failed, team->roll ? team->roll : &spare, error);
  if (status || team->roll) return status ? status : shd_roll_call_end(team, what, first, error);
  status = shd_mpi(MPI_Wait(&spare.request, MPI_STATUS_IGNORE), error);
  *first = spare.first;
  return status;
}

shardeal_status shd_agree(shd_team *team, shardeal_status status, const char *what,
                          shardeal_error *error) {
  if (status == SHARDEAL_ERROR_TIMEOUT) team->timed_out = true;
  if (team->timed_out)
    return status == SHARDEAL_ERROR_TIMEOUT ? status : shd_time_out(team, what, error);
  if (team->size == 0) return status; /* opening it failed, on all ranks */
  int first = 0;
  shardeal_status voted = find_first_failed(team, status < 0, what, &first, error);
  if (voted || first == team->size) return voted ? voted : status;

  shd_failure verdict = {status, {""}};
  if (first == team->rank) {
    shardeal_fail(&verdict.error, status, "%s",
                  error ? error->message : shardeal_status_name(status));
    shd_sign(team, status, &verdict.error);
  }
  voted = shd_mpi(MPI_Bcast(&verdict, sizeof verdict, MPI_BYTE, first, team->comm), error);
  return voted ? voted : shd_recall(&verdict, error);
}

/* Fills in a team for a communicator that stays the caller's. */
static shardeal_status describe(MPI_Comm comm, double timeout, shd_team *team,
                                shardeal_error *error) {
  *team = (shd_team){.comm = comm, .timeout = timeout};
  int started, ended, is_inter = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (!started || ended)
    return shardeal_fail(error, SHARDEAL_ERROR_MPI,
                         "MPI is not running: use shardeal between MPI_Init and MPI_Finalize");
  if (comm != MPI_COMM_NULL) MPI_Comm_test_inter(comm, &is_inter);
  if (comm == MPI_COMM_NULL || is_inter)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the communicator is MPI_COMM_NULL or an intercommunicator");
  MPI_Comm_rank(comm, &team->rank);
  MPI_Comm_size(comm, &team->size);
  team->job_rank = team->rank;
  team->job_size = team->size;
  shardeal_status status = SHARDEAL_OK;
  team->roll = shd_allocate(1, sizeof *team->roll, &status, error);
  return status;
}

static void free_roll(shd_team *team) {
  if (!team->timed_out) free(team->roll);
}

shardeal_status shd_team_adopt(const shd_team *parent, MPI_Comm comm, shd_team *team,
                               shardeal_error *error) {
  shardeal_status status = describe(comm, parent->timeout, team, error);
  team->job_rank = parent->job_rank;
  team->job_size = parent->job_size;
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  return status;
}

shardeal_status shd_team_split(shd_team *team, shardeal_status status, int colour, shd_team *part,
                               shardeal_error *error) {
  const char *what = "to make a communicator";
  *part = (shd_team){0};
  status = shd_agree(team, status, what, error);
  if (status) return status;
  MPI_Comm comm = MPI_COMM_NULL;
  status =
      shd_mpi(MPI_Comm_split(team->comm, colour < 0 ? MPI_UNDEFINED : colour, 0, &comm), error);
  if (!status && comm != MPI_COMM_NULL) status = shd_team_adopt(team, comm, part, error);
  status = shd_agree(team, status, what, error);
  if (status) shd_team_close(part);
  return status;
}

shardeal_status shd_team_open(MPI_Comm comm, double timeout, shd_team *team,
                              shardeal_error *error) {
  shd_team callers;
  shardeal_status status = describe(comm, timeout, &callers, error);
  status = shd_team_split(&callers, status, 0, team, error);
  free_roll(&callers);
  return status;
}

void shd_team_close(shd_team *team) {
  if (team->size == 0) return;
  int ended;
  MPI_Finalized(&ended);
  if (!ended && !team->timed_out) MPI_Comm_free(&team->comm);
  free_roll(team);
  *team = (shd_team){0};
}

shardeal_status shardeal_agree(MPI_Comm comm, shardeal_status status,
                               const shardeal_options *options, shardeal_error *error) {
  shd_team callers;
  shardeal_status described =
      describe(comm, shd_options_timeout(options), &callers, status < 0 ? NULL : error);
  if (status >= 0 && described) status = described;
  status = shd_agree(&callers, status, "to agree on a status", error);
  free_roll(&callers);
  return status;
}

shardeal_status shd_broadcast(shd_team *team, shardeal_status status, const char *what, void *data,
                              int64_t bytes, int root, shardeal_error *error) {
  status = shd_agree(team, status, what, error);
  for (int64_t done = 0; !status && done < bytes; done += LARGEST_MESSAGE)
    status = shd_mpi(MPI_Bcast((char *)data + done, (int)shd_min(LARGEST_MESSAGE, bytes - done),
                               MPI_BYTE, root, team->comm),
                     error);
  return status;
}

shardeal_status shd_allreduce(shd_team *team, shardeal_status status, const char *what,
                              int64_t *words, int64_t count, MPI_Op op, shardeal_error *error) {
  const int64_t most = 4 * SHD_MIB / (int64_t)sizeof *words; /* MPI keeps copies of this size */
  status = shd_agree(team, status, what, error);
  for (int64_t done = 0; !status && team->size > 1 && done < count; done += most)
    status = shd_mpi(MPI_Allreduce(MPI_IN_PLACE, words + done, (int)shd_min(most, count - done),
                                   MPI_INT64_T, op, team->comm),
                     error);
  return status;
}

shardeal_status shd_allgather(shd_team *team, shardeal_status status, const char *what,
                              const int64_t *mine, int count, int64_t *all, shardeal_error *error) {
  status = shd_agree(team, status, what, error);
  if (status) return status;
  return shd_mpi(MPI_Allgather(mine, count, MPI_INT64_T, all, count, MPI_INT64_T, team->comm),
                 error);
}

shardeal_status shd_match(shd_team *team, shardeal_status status, const char *what, uint64_t hash,
                          shardeal_error *error) {
  uint64_t first = hash;
  status = shd_broadcast(team, status, what, &first, sizeof first, 0, error);
  if (status) return status;
  if (first != hash)
    status = shardeal_fail(error, SHARDEAL_ERROR_MISMATCH,
                           "%s differs between ranks: this rank's is not that of rank 0", what);
  return shd_agree(team, status, what, error);
}

shardeal_status shd_match_options(shd_team *team, shardeal_status status,
                                  const shardeal_options *options, bool of_dataset,
                                  shardeal_error *error) {
  const char *what = "to compare the options";
  struct {
    uint64_t hash;
    char shown[56];
  } values[SHD_OPTION_COUNT] = {0};
  for (int n = 0; !status && n < SHD_OPTION_COUNT; n++) {
    const char *text = shd_options_common_text(options, n);
    values[n].hash = shd_hash_text(0, text);
    snprintf(values[n].shown, sizeof values[n].shown, "%s", text ? text : "not set");
  }
  status = shd_broadcast(team, status, what, values, sizeof values, 0, error);
  for (int n = 0; !status && n < SHD_OPTION_COUNT; n++) {
    const shardeal_option_info *option = shardeal_option_at(n);
    const char *text = shd_options_common_text(options, n);
    if ((option->opens_dataset || !of_dataset) && values[n].hash != shd_hash_text(0, text))
      status = shardeal_fail(error, SHARDEAL_ERROR_MISMATCH,
                             "option %s differs between ranks: it is %s here, and %s on rank 0",
                             option->name, text ? text : "not set", values[n].shown);
  }
  return shd_agree(team, status, what, error);
}
