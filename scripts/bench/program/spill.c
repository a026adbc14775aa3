/* An epoch out of a spill under a memory cap, against a bare loop of as many random reads. Both
 * start with nothing in the page cache, and read each byte once. */
#include "cache.h"
#include "clock.h"
#include "import/buffer.h"
#include "sampling.h"
#include "source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static shardeal_status time_spill(void *context, bench_trial *trial, shardeal_error *error) {
  bench_sampler *sampler = context;
  shardeal_status status =
      bench_open_dataset(trial->session, trial->comm, &sampler->settings, &sampler->dataset, error);
  trial->steps = INT64_MAX;
  if (!status) status = bench_time_sampler(sampler, trial, error);
  shardeal_dataset_close(sampler->dataset);
  return status;
}

/* `depth` reads are always under way. */
static bool read_pieces(int file, const int64_t *order, int64_t count, int64_t bytes, int64_t depth,
                        char *to) {
  posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM);
  for (int64_t i = -depth; i < count; i++) {
    if (i >= 0 && pread(file, to, (size_t)bytes, order[i] * bytes) < 0) return false;
    if (i + depth < count)
      posix_fadvise(file, order[i + depth] * bytes, bytes, POSIX_FADV_WILLNEED);
  }
  return true;
}

/* Pieces of the first file, of the size of the sampler's mean read, and a batch of them ahead. */
static shardeal_status time_reads(void *context, bench_trial *trial, shardeal_error *error) {
  const bench_sampler *sampler = context;
  const char *path = trial->session->paths[0];
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return cli_fail_io(error, "open", path);
  int64_t bytes = 1 + (int64_t)(sampler->step_bytes_read / sampler->step_samples);
  int64_t count = 1 + lseek(file, 0, SEEK_END) / bytes;
  shardeal_status status = SHARDEAL_OK;
  int64_t *order = import_allocate(count, sizeof *order, &status, error);
  char *to = import_allocate(bytes, 1, &status, error);
  uint64_t random = (uint64_t)trial->seed;
  for (int64_t i = 0; !status && i < count; i++) {
    int64_t other = bench_random_below(&random, i + 1);
    order[i] = order[other];
    order[other] = i;
  }
  bench_evict(trial->session);
  double started = cli_now();
  if (!status &&
      !read_pieces(file, order, count, bytes, (int64_t)(sampler->step_samples + 0.5), to))
    status = cli_fail_io(error, "read", path);
  trial->seconds = cli_now() - started;
  trial->amount = (double)count;
  free(to);
  free(order);
  close(file);
  return status;
}

shardeal_status bench_spill(const bench_session *session, shardeal_error *error) {
  if (!session->parts[BENCH_SPILL]) return SHARDEAL_OK;
  const cli_call *call = session->call;
  const char *memory = shardeal_options_get(call->options, "memory");
  const char *folder = shardeal_options_get(call->options, "spill");
  char cap[24];
  snprintf(cap, sizeof cap, "%" PRId64, 1 + session->bytes / BENCH_DATA_OVER_CAP);
  bench_sampler sampler = {.settings = {{{"spill", folder ? folder : "."},
                                         {"epochs", "1"},
                                         {"hold", NULL},
                                         {"memory", memory ? memory : cap},
                                         {"copies", NULL}}}};
  if (call->rank == 0 && !bench_evict(session))
    cli_say(call, "the files stay in the page cache, so 'random reads' doesn't measure the disk");
  bench_case cases[] = {
      {"spill", time_spill, &sampler, {"random reads"}, .is_one_pass = true},
      {"random reads", time_reads, &sampler, .is_one_pass = true},
  };
  return bench_compare(session, cases, 2, error);
}
