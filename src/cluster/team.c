#include "cluster/team.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/option_table.h"
#include "cluster/watch.h"

#include <math.h>
#include <shardeal/collective.h>
#include <stdio.h>
#include <string.h>

#define EAGER_SECONDS 2e-3
#define LARGEST_MESSAGE (1024 * SHD_MIB)

/* What a non-blocking agreement works on. It lives on the heap because MPI may still write to it
 * after a time-out. */
struct shd_roll {
  struct {
    int first, is_done, is_thread_safe;
  } least; /* over the ranks */
  MPI_Request request;
};

void shd_mpi_enter(const shd_team *team) {
  if (!team->is_thread_safe) shd_lock();
}

shardeal_status shd_mpi_leave(const shd_team *team, int code, shardeal_error *error) {
  shardeal_status status = shd_mpi(code, error);
  if (!team->is_thread_safe) shd_unlock();
  return status;
}

shardeal_status shd_mpi(int code, shardeal_error *error) {
  if (code == MPI_SUCCESS) return SHARDEAL_OK;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length;
  MPI_Error_string(code, text, &length);
  return shardeal_fail(error, SHARDEAL_ERROR_MPI, "MPI failed: %s", text);
}

shardeal_status shd_time_out(shd_team *team, const char *what, shardeal_error *error) {
  team->timed_out = true;
  return shd_fail_silence(team->job_rank, team->timeout, what, error);
}

void shd_sign(const shd_team *team, shardeal_status status, shardeal_error *error) {
  if (team->job_size > 1 && !shd_signature_length(error))
    shd_in_context(error, status, "rank %d", team->job_rank);
}

static shardeal_status begin_roll(const shd_team *team, bool raised, struct shd_roll *roll,
                                  shardeal_error *error) {
  roll->least.first = raised ? team->rank : team->size;
  roll->least.is_thread_safe = team->is_thread_safe;
  shd_mpi_enter(team);
  int code =
      MPI_Iallreduce(MPI_IN_PLACE, &roll->least, 3, MPI_INT, MPI_MIN, team->comm, &roll->request);
  return shd_mpi_leave(team, code, error);
}

static shardeal_status end_roll(shd_team *team, struct shd_roll *roll, double timeout,
                                const char *what, int *first, shardeal_error *error) {
  for (double start = shd_now();;) {
    int done;
    shd_watch_renew();
    shd_mpi_enter(team);
    shardeal_status status =
        shd_mpi_leave(team, MPI_Test(&roll->request, &done, MPI_STATUS_IGNORE), error);
    if (status) return status;
    if (done) break;
    double waited = shd_now() - start;
    if (waited > timeout) return shd_time_out(team, what, error);
    shd_sleep(shd_pause_length(waited, EAGER_SECONDS));
  }
  *first = roll->least.first;
  team->is_thread_safe = roll->least.is_thread_safe;
  return SHARDEAL_OK;
}

shardeal_status shd_roll_call_begin(shd_team *team, bool raised, bool is_done,
                                    shardeal_error *error) {
  if (team->timed_out) return shd_time_out(team, "in an earlier call", error);
  team->roll->least.is_done = is_done;
  return begin_roll(team, raised, team->roll, error);
}

shardeal_status shd_roll_call_end(shd_team *team, const char *what, int *first, bool *are_done,
                                  shardeal_error *error) {
  shardeal_status status = end_roll(team, team->roll, team->timeout, what, first, error);
  *are_done = !status && team->roll->least.is_done;
  return status;
}

/* A rank that got no memory for its roll must still be able to say so. */
static shardeal_status call_roll(shd_team *team, bool raised, const char *what, int *first,
                                 shardeal_error *error) {
  struct shd_roll spare = {0}, *roll = team->roll ? team->roll : &spare;
  shardeal_status status = begin_roll(team, raised, roll, error);
  return status ? status
                : end_roll(team, roll, team->roll ? team->timeout : INFINITY, what, first, error);
}

/* No rank holds the turn before all have arrived, since a late one may be waiting for a thread that
 * needs it. Threads that keep taking it from each other come apart through their pauses. */
bool shd_team_take_turn(shd_team *team) {
  if (team->size <= 1 || shd_has_turn()) return team->size > 1 && shd_try_turn();
  for (int attempt = 0, first = 0; !team->timed_out; attempt++) {
    bool has_it = attempt > 0 && shd_try_turn();
    shardeal_status status = call_roll(team, !has_it, "", &first, NULL);
    if (!status && first == team->size) return true;
    if (has_it) shd_end_turn();
    if (status) break;
    if (attempt > 0) shd_sleep(1e-6 * (double)(shd_mix((uint64_t)(1e9 * shd_now())) % 1000));
  }
  return false;
}

/* Around a blocking collective, once the ranks have agreed. A rank may still go silent in it. */
static bool begin_blocking(shd_team *team) {
  bool has_turn = !team->is_thread_safe && shd_team_take_turn(team);
  shd_mpi_enter(team);
  shd_watch_begin(team->job_rank, team->timeout);
  return has_turn;
}

static shardeal_status end_blocking(const shd_team *team, bool has_turn, int code,
                                    shardeal_error *error) {
  shardeal_watch_end();
  if (has_turn) shd_end_turn();
  return shd_mpi_leave(team, code, error);
}

shardeal_status shd_agree(shd_team *team, shardeal_status status, const char *what,
                          shardeal_error *error) {
  if (status == SHARDEAL_ERROR_TIMEOUT) team->timed_out = true;
  if (team->timed_out)
    return status == SHARDEAL_ERROR_TIMEOUT ? status : shd_time_out(team, what, error);
  if (team->size == 0) return status; /* opening it failed, on all ranks */
  int first = 0;
  shardeal_status voted = call_roll(team, status < 0, what, &first, error);
  if (voted || first == team->size) return voted ? voted : status;

  shd_failure verdict = {status, {""}};
  if (first == team->rank) {
    shardeal_fail(&verdict.error, status, "%s",
                  error ? error->message : shardeal_status_name(status));
    shd_sign(team, status, &verdict.error);
  }
  bool has_turn = begin_blocking(team);
  voted = end_blocking(team, has_turn,
                       MPI_Bcast(&verdict, sizeof verdict, MPI_BYTE, first, team->comm), error);
  return voted ? voted : shd_recall(&verdict, error);
}

static shardeal_status describe(MPI_Comm comm, double timeout, shd_team *team,
                                shardeal_error *error) {
  *team = (shd_team){.comm = comm, .timeout = timeout};
  int started, ended, level, is_inter = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (!started || ended)
    return shardeal_fail(error, SHARDEAL_ERROR_MPI,
                         "MPI is not running: use shardeal between MPI_Init and MPI_Finalize");
  if (comm != MPI_COMM_NULL) MPI_Comm_test_inter(comm, &is_inter);
  if (comm == MPI_COMM_NULL || is_inter)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the communicator is MPI_COMM_NULL or an intercommunicator");
  MPI_Query_thread(&level);
  MPI_Comm_rank(comm, &team->rank);
  MPI_Comm_size(comm, &team->size);
  team->is_thread_safe = level == MPI_THREAD_MULTIPLE;
  team->job_rank = team->rank;
  team->job_size = team->size;
  shardeal_status status = SHARDEAL_OK;
  team->roll = shd_allocate(1, sizeof *team->roll, &status, error);
  return status;
}

shardeal_status shd_team_borrow(MPI_Comm comm, double timeout, shd_team *team,
                                shardeal_error *error) {
  shardeal_status status = describe(comm, timeout, team, error);
  team->is_borrowed = team->size > 0;
  if (team->is_borrowed) shd_claim_communicator(&team->claim, comm);
  return status;
}

shardeal_status shd_team_split(shd_team *team, shardeal_status status, int colour, shd_team *part,
                               shardeal_error *error) {
  const char *what = "to make a communicator";
  *part = (shd_team){0};
  status = shd_agree(team, status, what, error);
  if (status) return status;
  MPI_Comm comm = MPI_COMM_NULL;
  bool has_turn = begin_blocking(team);
  int code = colour == SHD_BY_MACHINE
                 ? MPI_Comm_split_type(team->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm)
                 : MPI_Comm_split(team->comm, colour < 0 ? MPI_UNDEFINED : colour, 0, &comm);
  if (comm != MPI_COMM_NULL) MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  status = end_blocking(team, has_turn, code, error);
  if (!status && comm != MPI_COMM_NULL) {
    status = describe(comm, team->timeout, part, error);
    part->job_rank = team->job_rank;
    part->job_size = team->job_size;
  }
  status = shd_agree(team, status, what, error);
  if (status) shd_team_close(part);
  return status;
}

shardeal_status shd_team_open(MPI_Comm comm, double timeout, shd_team *team,
                              shardeal_error *error) {
  shd_team callers;
  shardeal_status status = shd_team_borrow(comm, timeout, &callers, error);
  status = shd_team_split(&callers, status, 0, team, error);
  shd_team_close(&callers);
  return status;
}

void shd_team_close(shd_team *team) {
  if (team->size == 0) return;
  int ended;
  MPI_Finalized(&ended);
  if (!ended && !team->timed_out && !team->is_borrowed) {
    shd_mpi_enter(team);
    shd_mpi_leave(team, MPI_Comm_free(&team->comm), NULL);
  }
  if (team->is_borrowed) shd_release_communicator(&team->claim);
  if (!team->timed_out) free(team->roll);
  *team = (shd_team){0};
}

shardeal_status shd_broadcast(shd_team *team, shardeal_status status, const char *what, void *data,
                              int64_t bytes, int root, shardeal_error *error) {
  status = shd_agree(team, status, what, error);
  if (status) return status;
  bool has_turn = begin_blocking(team);
  int code = MPI_SUCCESS;
  for (int64_t done = 0; code == MPI_SUCCESS && done < bytes; done += LARGEST_MESSAGE) {
    shd_watch_renew();
    code = MPI_Bcast((char *)data + done, (int)shd_min(LARGEST_MESSAGE, bytes - done), MPI_BYTE,
                     root, team->comm);
  }
  return end_blocking(team, has_turn, code, error);
}

shardeal_status shd_reduce(shd_team *team, shardeal_status status, const char *what, void *words,
                           MPI_Datatype type, int64_t count, MPI_Op op, shardeal_error *error) {
  const int64_t most = 4 * SHD_MIB / (int64_t)sizeof(int64_t); /* MPI keeps copies of this size */
  status = shd_agree(team, status, what, error);
  if (status || team->size <= 1) return status;
  bool has_turn = begin_blocking(team);
  int code = MPI_SUCCESS;
  for (int64_t done = 0; code == MPI_SUCCESS && done < count; done += most) {
    shd_watch_renew();
    code = MPI_Allreduce(MPI_IN_PLACE, (int64_t *)words + done, (int)shd_min(most, count - done),
                         type, op, team->comm);
  }
  return end_blocking(team, has_turn, code, error);
}

shardeal_status shd_allgather(shd_team *team, shardeal_status status, const char *what,
                              const int64_t *mine, int count, int64_t *all, shardeal_error *error) {
  status = shd_agree(team, status, what, error);
  if (status) return status;
  bool has_turn = begin_blocking(team);
  int code = MPI_Allgather(mine, count, MPI_INT64_T, all, count, MPI_INT64_T, team->comm);
  return end_blocking(team, has_turn, code, error);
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
    values[n].hash = shd_options_common_hash(options, n);
    snprintf(values[n].shown, sizeof values[n].shown, "%s", text ? text : "not set");
  }
  status = shd_broadcast(team, status, what, values, sizeof values, 0, error);
  for (int n = 0; !status && n < SHD_OPTION_COUNT; n++) {
    const shardeal_option_info *option = shardeal_option_at(n);
    const char *text = shd_options_common_text(options, n);
    if ((of_dataset && !option->opens_dataset) ||
        values[n].hash == shd_options_common_hash(options, n))
      continue;
    if (text && strcmp(text, values[n].shown) == 0)
      status = shardeal_fail(error, SHARDEAL_ERROR_MISMATCH,
                             "option %s differs between ranks: its numbers are not those of rank 0",
                             option->name);
    else
      status = shardeal_fail(error, SHARDEAL_ERROR_MISMATCH,
                             "option %s differs between ranks: it is %s here, and %s on rank 0",
                             option->name, text ? text : "not set", values[n].shown);
  }
  return shd_agree(team, status, what, error);
}

shardeal_status shd_refuse_same_samples(shd_team *team, shardeal_status status, uint64_t checksum,
                                        shardeal_error *error) {
  int64_t most[2] = {(int64_t)checksum, (int64_t)~checksum};
  status = shd_allreduce(team, status, "to compare the samples", most, 2, MPI_MAX, error);
  if (status || team->size == 1 || most[0] != ~most[1] || checksum == 0) return status;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "all %d ranks gave the same samples, so each would be there %d times; give "
                       "each rank its own, such as samples[rank::ranks], or give one rank all and "
                       "the others none",
                       team->size, team->size);
}
