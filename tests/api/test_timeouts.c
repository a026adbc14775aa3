/* Silent ranks. A time-out is final, and leaves MPI with work that never ends. So this program ends
 * the job as the library advises, with MPI_Abort, and prints its verdict first. */
#include "support/trace.h"

#include <stdio.h>
#include <stdlib.h>

#define TIMEOUT "timeout=1"

static bool is_silent(void) {
  return job.rank == job.size - 1;
}

static source some_graphs(const char *settings) {
  source from = open_source(graphs(40), IN_MEMORY, settings);
  forget(from.dataset);
  return from;
}

static void assert_timed_out(shardeal_status status, const char *awaited) {
  assert_status(status, SHARDEAL_ERROR_TIMEOUT, text("rank %d&timeout&%s", job.rank, awaited));
}

static void a_late_rank_is_waited_for(void) {
  loader from = open_loader(some_graphs(""), "batch-size=2 prefetch=0 timeout=never");
  if (is_silent()) sleep_for(0.2);
  assert_equal(run_out(from.sampler), SHARDEAL_END);
}

static void time_in_the_trainer_does_not_count_as_waiting(void) {
  loader from = open_loader(some_graphs(""), "batch-size=2 epochs=3 " TIMEOUT);
  record(from, 2);
  sleep_for(1.2);
  assert_status(run_out(from.sampler), SHARDEAL_END, "");
}

static void a_rank_that_stops_calling_next_times_the_others_out_for_good(void) {
  loader from = open_loader(some_graphs(""), text("batch-size=2 epochs=forever %s prefetch=%d",
                                                  TIMEOUT, job.rank ? 4 : 0));
  record(from, 3);
  forget(from.sampler);
  if (is_silent()) return;
  assert_timed_out(run_out(from.sampler), "step");
  double start = MPI_Wtime();
  assert_timed_out(run_out(from.sampler), "");
  assert_timed_out(shardeal_sampler_seek(from.sampler, 0, 0, &failure), "");
  shardeal_sampler_close(from.sampler, NULL);
  assert_true(MPI_Wtime() - start < 0.9);
}

static void a_rank_that_never_closes_times_the_others_out(void) {
  loader from = open_loader(some_graphs(""), "batch-size=2 epochs=forever " TIMEOUT);
  forget(from.sampler);
  if (!is_silent()) assert_timed_out(shardeal_sampler_close(from.sampler, &failure), "");
}

static void a_rank_that_never_opens_its_sampler_times_the_others_out(void) {
  source from = some_graphs(TIMEOUT);
  if (!is_silent()) assert_timed_out(try_run(from, "batch-size=2 " TIMEOUT), "");
}

static void the_job_ends(void) {
  rest();
  if (job.rank > 0) sleep_for(60);
  printf("all silent ranks were survived\n");
  fflush(stdout);
  MPI_Abort(MPI_COMM_WORLD, EXIT_SUCCESS);
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(a_late_rank_is_waited_for, EXCHANGED),
      TEST(time_in_the_trainer_does_not_count_as_waiting, EXCHANGED),
      TEST(a_rank_that_stops_calling_next_times_the_others_out_for_good, TOGETHER),
      TEST(a_rank_that_never_closes_times_the_others_out, EXCHANGED),
      TEST(a_rank_that_never_opens_its_sampler_times_the_others_out, SHARED),
      TEST(the_job_ends, SHARED),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
