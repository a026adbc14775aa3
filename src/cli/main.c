#include "arguments.h"
#include "help.h"
#include "launch/launcher.h"
#include "launch/watchdog.h"
#include "output.h"
#include "signals.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_STOPPED = 75 };

static int exit_status(shardeal_status status) {
  switch (status) {
  case SHARDEAL_OK:
  case SHARDEAL_END: return EXIT_SUCCESS;
  case SHARDEAL_STOPPED: return EXIT_STOPPED;
  case SHARDEAL_ERROR_ARGUMENT: return EXIT_USAGE;
  default: return EXIT_FAILURE;
  }
}

static void start_mpi(cli_call *call, const shardeal_place *place) {
  int wanted = MPI_THREAD_MULTIPLE; /* the library adapts to a lower level */
  if (call->command && call->command->thread_level) wanted = call->command->thread_level(call);
  shl_start_mpi(place, wanted);
  shl_start_watchdog();
  static char buffer[BUFSIZ]; /* MPICH takes stdout's away, and with it the cause of a failure */
  setvbuf(stdout, buffer, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, sizeof buffer);
  call->comm = MPI_COMM_WORLD;
  MPI_Comm_rank(call->comm, &call->rank);
  MPI_Comm_size(call->comm, &call->ranks);
}

/* Where MPI hasn't joined the launcher's processes. `doubt` is the status of their place. */
static shardeal_status act_as_worker(const cli_call *call, const shardeal_place *place,
                                     shardeal_status doubt, shardeal_error *error) {
  cli_among_workers rule = call->command->among_workers;
  if (rule == CLI_EACH_RUNS || shardeal_options_get(call->options, "as-rank")) return SHARDEAL_OK;
  if (doubt || place->ranks == 1) return doubt;
  char share[32];
  snprintf(share, sizeof share, "%d/%d", place->rank, place->ranks);
  if (rule == CLI_EACH_SHARES) return shardeal_options_set(call->options, "as-rank", share, error);
  if (place->rank == 0) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_MPI,
                       "only the first of %d processes that MPI hasn't joined may run %s, or all "
                       "would write one path. Start one, or use srun --mpi=pmix or the mpirun that "
                       "shardeal was built with; for separate jobs, set RANK=0 WORLD_SIZE=1",
                       place->ranks, call->command->name);
}

static shardeal_status serve(const cli_call *call, cli_request request, shardeal_error *error) {
  if (request == CLI_RUN) return call->command->run(call, error);
  if (request == CLI_VERSION && call->rank == 0) cli_print_version();
  if (request == CLI_HELP && call->rank == 0) cli_print_help(call->command);
  if (request == CLI_MANUAL) cli_print_manual();
  return SHARDEAL_OK;
}

/* Some rank is silent, so this one speaks for itself, and MPI_Finalize would wait for good. */
static void abort_job(const cli_call *call, const shardeal_error *error) {
  cli_say(&(cli_call){.rank = 0}, "%s", error->message);
  MPI_Abort(call->comm, EXIT_FAILURE);
}

/* It waits for all ranks. */
static void end_mpi(const cli_call *call) {
  shardeal_watch_begin(call->comm, call->options);
  MPI_Finalize();
  shardeal_watch_end();
}

int main(int argc, char **argv) {
  /* A closed pipe and a file size limit become errors, on which the ranks can agree. */
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);

  cli_call call = {.comm = MPI_COMM_NULL, .ranks = 1};
  cli_request request;
  shardeal_error error = {""};
  shardeal_status status = cli_parse(argc, argv, &call, &request, &error);
  bool runs = !status && request == CLI_RUN;
  if (runs && call.command->catches_signals) cli_catch_signals();

  /* Alone, help and usage errors need no MPI. In a job the other ranks may be waiting for us. */
  shardeal_place place;
  shardeal_status doubt = shardeal_place_find(0, 0, &place, runs ? &error : NULL);
  bool uses_mpi = runs || (request != CLI_MANUAL && place.is_rank && place.ranks > 1);
  if (uses_mpi) start_mpi(&call, &place);
  if (runs && call.ranks == 1) status = act_as_worker(&call, &place, doubt, &error);
  if (!status) *error.message = '\0';
  status = cli_agree(&call, status, &error);
  if (!status && call.ranks > 1) status = cli_match_arguments(&call, request, &error);
  if (!status) status = serve(&call, request, &error);

  /* A job script must still learn of a stop, whatever became of the report. */
  shardeal_status flushed = cli_finish_output(status < 0 ? NULL : &error);
  status = cli_agree(&call, status ? status : flushed, &error);
  if (status == SHARDEAL_ERROR_TIMEOUT) abort_job(&call, &error);
  if (status < 0 && *error.message) cli_say(&call, "%s", error.message);

  /* A launcher kills all ranks once one has left with a failure, so all wait for the message. */
  if (cli_agree(&call, SHARDEAL_OK, &error) == SHARDEAL_ERROR_TIMEOUT) abort_job(&call, &error);
  if (uses_mpi) end_mpi(&call);
  cli_call_free(&call);
  return exit_status(status);
}
