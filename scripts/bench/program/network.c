/* Moving samples between hosts: against MPI alone, and beside a trainer. */
#include "clock.h"
#include "sampling.h"
#include "source.h"

#include <math.h>
#include <stdlib.h>

#define PROBE_STEPS 16
#define BULK_STEPS 16
#define LARGEST_CALL (1 << 30)

/* Records of the data set's mean size, in an array of a shard's size. */
typedef struct wire {
  bench_source shard;
  int record_bytes, step_records;
  int *counts, *places;
  MPI_Comm comm; /* returns its errors */
  MPI_Win window;
} wire;

typedef struct exchanger {
  wire *over;
  int steps_per_call;
} exchanger;

/* Each rank gets an equal part of its samples from every rank, as it does on average. */
static shardeal_status time_alltoallv(void *context, bench_trial *trial, shardeal_error *error) {
  (void)error;
  const exchanger *bare = context;
  wire *over = bare->over;
  int ranks = trial->session->call->ranks;
  int part = (bare->steps_per_call * over->step_records * over->record_bytes + ranks - 1) / ranks;
  for (int rank = 0; rank < ranks; rank++) {
    over->counts[rank] = part;
    over->places[rank] = rank * part;
  }
  size_t bytes = (size_t)part * (size_t)ranks;
  MPI_Barrier(trial->comm);
  double started = cli_now();
  for (int64_t call = 0; call < trial->steps; call++)
    MPI_Alltoallv(bench_source_next(&over->shard, bytes), over->counts, over->places, MPI_BYTE,
                  over->shard.target, over->counts, over->places, MPI_BYTE, trial->comm);
  trial->seconds = cli_now() - started;
  trial->amount = (double)trial->steps * (double)bytes / over->record_bytes;
  return SHARDEAL_OK;
}

static shardeal_status time_gets(void *context, bench_trial *trial, shardeal_error *error) {
  (void)error;
  wire *over = context;
  const cli_call *call = trial->session->call;
  uint64_t random = (uint64_t)trial->seed << 32 | (uint64_t)call->rank;
  int64_t records = (int64_t)over->shard.size / over->record_bytes;
  MPI_Barrier(trial->comm);
  double started = cli_now();
  for (int64_t sample = 0; sample < trial->steps; sample++) {
    int owner = (int)bench_random_below(&random, call->ranks);
    MPI_Aint place = bench_random_below(&random, records) * over->record_bytes;
    MPI_Win_lock(MPI_LOCK_SHARED, owner, 0, over->window);
    MPI_Get(over->shard.target + sample % over->step_records * over->record_bytes,
            over->record_bytes, MPI_BYTE, owner, place, over->record_bytes, MPI_BYTE, over->window);
    MPI_Win_unlock(owner, over->window);
  }
  MPI_Barrier(trial->comm); /* a get may need its target to be inside MPI */
  trial->seconds = cli_now() - started;
  trial->amount = (double)trial->steps;
  return SHARDEAL_OK;
}

static shardeal_status open_wire(const bench_session *session, double step_samples, wire *over,
                                 shardeal_error *error) {
  size_t ranks = (size_t)session->call->ranks;
  double record_bytes = ceil((double)session->bytes / (double)session->samples);
  double most_bytes = BULK_STEPS * ceil(step_samples) * record_bytes + (double)ranks;
  if (most_bytes > LARGEST_CALL)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the batches are too large for the baselines of the exchange");
  over->record_bytes = (int)record_bytes;
  over->step_records = (int)ceil(step_samples);
  over->counts = calloc(ranks, sizeof(int));
  over->places = calloc(ranks, sizeof(int));
  if (!over->counts || !over->places)
    return shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory for the baselines");
  return bench_source_open(&over->shard, (size_t)session->bytes / ranks, (size_t)most_bytes, error);
}

/* Leaves no window if some rank's MPI makes none. */
static shardeal_status open_window(const cli_call *call, wire *over, shardeal_error *error) {
  MPI_Comm_dup(call->comm, &over->comm);
  MPI_Comm_set_errhandler(over->comm, MPI_ERRORS_RETURN);
  double made = MPI_Win_create(over->shard.array, (MPI_Aint)over->shard.size, 1, MPI_INFO_NULL,
                               over->comm, &over->window) == MPI_SUCCESS;
  shardeal_status status = cli_reduce(call, SHARDEAL_OK, &made, 1, SHARDEAL_MIN, error);
  if (status || made > 0) return status;
  over->window = MPI_WIN_NULL;
  cli_say(call, "no figure for per-sample MPI_Get: this MPI makes no window here. With Open MPI 4 "
                "over TCP, use 'mpirun --mca osc sm,pt2pt shardeal bench --funneled'");
  return SHARDEAL_OK;
}

static void close_wire(wire *over) {
  if (over->window != MPI_WIN_NULL) MPI_Win_free(&over->window);
  if (over->comm != MPI_COMM_NULL) MPI_Comm_free(&over->comm);
  bench_source_close(&over->shard);
  free(over->counts);
  free(over->places);
}

static shardeal_status compare_exchange(const bench_session *session, bench_sampler subject,
                                        shardeal_error *error) {
  const cli_call *call = session->call;
  const char *prefetch = shardeal_options_get(call->options, "prefetch");
  subject.settings = (bench_settings){{{"prefetch", prefetch ? prefetch : "0"}}};
  bench_trial probe = {.session = session, .comm = call->comm, .steps = PROBE_STEPS};
  shardeal_status status = bench_time_sampler(&subject, &probe, error);
  if (!status) status = cli_reduce(call, status, &subject.step_samples, 1, SHARDEAL_MAX, error);
  if (status) return status;

  wire over = {.comm = MPI_COMM_NULL, .window = MPI_WIN_NULL};
  exchanger stepwise = {&over, 1}, bulk = {&over, BULK_STEPS};
  const char *get = "per-sample MPI_Get", *bare = "MPI_Alltoallv", *many = "16-step MPI_Alltoallv";
  bench_case cases[] = {
      {get, time_gets, &over, .on_all_ranks = true},
      {bare, time_alltoallv, &stepwise, .on_all_ranks = true},
      {many, time_alltoallv, &bulk, .on_all_ranks = true},
      {"exchange", bench_time_sampler, &subject, {get, bare, many}, .on_all_ranks = true},
  };
  status = cli_agree(call, open_wire(session, subject.step_samples, &over, error), error);
  if (!status) status = open_window(call, &over, error);
  int first = over.window == MPI_WIN_NULL;
  if (!status) status = bench_compare(session, cases + first, 4 - first, error);
  if (status == SHARDEAL_ERROR_TIMEOUT) over.window = MPI_WIN_NULL; /* freeing it would wait */
  close_wire(&over);
  return status;
}

/* Sets the trainer's sleep, in the same context, to twice the time of a step. */
static shardeal_status time_production(void *context, bench_trial *trial, shardeal_error *error) {
  bench_sampler *subject = context;
  subject->trainer_seconds = 0;
  shardeal_status status = bench_time_sampler(subject, trial, error);
  if (status) return status;
  subject->trainer_seconds = 2 * trial->seconds / (double)trial->steps;
  return cli_reduce(trial->session->call, status, &subject->trainer_seconds, 1, SHARDEAL_MAX,
                    error);
}

/* The amount is the time not spent waiting, as a mean over the ranks. */
static shardeal_status time_trainer(void *context, bench_trial *trial, shardeal_error *error) {
  bench_sampler *subject = context;
  shardeal_status status = bench_time_sampler(subject, trial, error);
  trial->amount = (trial->seconds - subject->wait_seconds) / trial->session->call->ranks;
  return status;
}

static shardeal_status compare_overlap(const bench_session *session, bench_sampler subject,
                                       shardeal_error *error) {
  bench_case cases[] = {
      {"no trainer", time_production, &subject, .on_all_ranks = true},
      {"sleeping trainer", time_trainer, &subject, .unit = BENCH_SHARE, .on_all_ranks = true},
  };
  return bench_compare(session, cases, 2, error);
}

shardeal_status bench_network(const bench_session *session, shardeal_error *error) {
  if (!session->parts[BENCH_EXCHANGE] && !session->parts[BENCH_OVERLAP]) return SHARDEAL_OK;
  bench_settings apart = {{{"shared-memory", "off"}}}; /* else one host has nothing to exchange */
  bench_sampler subject = {0};
  shardeal_status status =
      bench_open_dataset(session, session->call->comm, session->cores.hosts == 1 ? &apart : NULL,
                         &subject.dataset, error);
  if (!status && session->parts[BENCH_EXCHANGE]) status = compare_exchange(session, subject, error);
  if (!status && session->parts[BENCH_OVERLAP]) status = compare_overlap(session, subject, error);
  shardeal_dataset_close(subject.dataset);
  return status;
}
