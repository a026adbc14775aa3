/* The public collectives: those of a team, on the caller's communicator. */
#include "base/hash.h"
#include "cluster/team.h"
#include "cluster/watch.h"

#include <shardeal/collective.h>

/* The caller's own failure comes before one of borrowing. */
static shardeal_status borrow(MPI_Comm comm, shardeal_status status,
                              const shardeal_options *options, shd_team *team,
                              shardeal_error *error) {
  shardeal_status borrowed =
      shd_team_borrow(comm, shd_options_timeout(options), team, status < 0 ? NULL : error);
  return status >= 0 && borrowed ? borrowed : status;
}

static shardeal_status give_back(shd_team *team, shardeal_status status) {
  shd_team_close(team);
  return status;
}

shardeal_status shardeal_agree(MPI_Comm comm, shardeal_status status,
                               const shardeal_options *options, shardeal_error *error) {
  shd_team team;
  status = borrow(comm, status, options, &team, error);
  return give_back(&team, shd_agree(&team, status, "to agree on a status", error));
}

/* A status that is no failure may differ between ranks, so it must not keep any from acting. */
static shardeal_status failure_of(shardeal_status status) {
  return status < 0 ? status : SHARDEAL_OK;
}

shardeal_status shardeal_match(MPI_Comm comm, shardeal_status status, const char *what,
                               const void *data, size_t bytes, const shardeal_options *options,
                               shardeal_error *error) {
  shd_team team;
  status = borrow(comm, failure_of(status), options, &team, error);
  uint64_t hash = status ? 0 : shd_hash_bytes(bytes, data, bytes);
  return give_back(&team, shd_match(&team, status, what, hash, error));
}

shardeal_status shardeal_broadcast(MPI_Comm comm, shardeal_status status, void *data, size_t bytes,
                                   int root, const shardeal_options *options,
                                   shardeal_error *error) {
  shd_team team;
  status = borrow(comm, failure_of(status), options, &team, error);
  if (!status && (root < 0 || root >= team.size))
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "there is no rank %d to broadcast from",
                           root);
  return give_back(&team,
                   shd_broadcast(&team, status, "to broadcast", data, (int64_t)bytes, root, error));
}

shardeal_status shardeal_broadcast_within(MPI_Comm comm, shardeal_status status, int group,
                                          void *data, size_t bytes, const shardeal_options *options,
                                          shardeal_error *error) {
  const char *what = "to broadcast";
  shd_team team, part;
  status = borrow(comm, failure_of(status), options, &team, error);
  status = shd_team_split(&team, status, group < 0 ? SHD_NO_PART : group, &part, error);
  if (part.size > 0)
    status = shd_broadcast(&part, status, what, data, (int64_t)bytes, part.size - 1, error);
  shd_team_close(&part);
  return give_back(&team, shd_agree(&team, status, what, error));
}

shardeal_status shardeal_reduce(MPI_Comm comm, shardeal_status status, void *values,
                                shardeal_type type, int64_t count, shardeal_reduction reduction,
                                const shardeal_options *options, shardeal_error *error) {
  const MPI_Op operations[] = {MPI_SUM, MPI_MIN, MPI_MAX, MPI_BOR};
  bool is_real = type == SHARDEAL_FLOAT64;
  bool is_known = (is_real || type == SHARDEAL_INT64) &&
                  (unsigned)reduction <= (is_real ? SHARDEAL_MAX : SHARDEAL_OR);
  shd_team team;
  status = borrow(comm, failure_of(status), options, &team, error);
  if (!status && !is_known)
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "a reduction takes int64, or float64 for a sum, minimum or maximum");
  return give_back(&team, shd_reduce(&team, status, "to reduce", values,
                                     is_real ? MPI_DOUBLE : MPI_INT64_T, count,
                                     operations[is_known ? reduction : 0], error));
}

shardeal_status shardeal_gather(MPI_Comm comm, shardeal_status status, const int64_t *own,
                                int count, int64_t *all, const shardeal_options *options,
                                shardeal_error *error) {
  shd_team team;
  status = borrow(comm, failure_of(status), options, &team, error);
  return give_back(&team, shd_allgather(&team, status, "to gather", own, count, all, error));
}

void shardeal_watch_begin(MPI_Comm comm, const shardeal_options *options) {
  int rank;
  MPI_Comm_rank(comm, &rank);
  shd_watch_begin(rank, shd_options_timeout(options));
}
