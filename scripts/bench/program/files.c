/* Shuffled batches straight from a file, against a bare loop of as many reads. The loop takes the
 * file for one whose arrays follow one another whole, and builds nothing from what it reads. */
#include "cache.h"
#include "clock.h"
#include "import/buffer.h"
#include "sampling.h"
#include "source.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { AT_A_TIME = 256, LARGEST_READ = 1 << 24 };

typedef struct bare_loop {
  const shardeal_schema *schema;
  int64_t samples;
  int64_t *offsets; /* samples + 1 for each level */
  char *to;
  int file;
} bare_loop;

typedef struct pass {
  bool is_cold;
  bench_sampler *sampler; /* or else */
  bare_loop *loop;
} pass;

static bool touch(const bare_loop *loop, bool reads, int64_t first, int64_t bytes) {
  if (!reads) return posix_fadvise(loop->file, first, bytes, POSIX_FADV_WILLNEED) == 0;
  return bytes <= LARGEST_READ && pread(loop->file, loop->to, (size_t)bytes, first) >= 0;
}

/* Reads or announces a sample's offsets, or else its fields. */
static bool touch_sample(const bare_loop *loop, bool reads, bool of_offsets, int64_t id) {
  int levels = shardeal_schema_level_count(loop->schema);
  int64_t start = 8 * (loop->samples + 1) * levels;
  bool done = true;
  for (int l = 0; of_offsets && l < levels; l++)
    done &= touch(loop, reads, 8 * (l * (loop->samples + 1) + id), 16);
  for (int f = 0; !of_offsets && f < shardeal_schema_field_count(loop->schema); f++) {
    const shardeal_field *field = shardeal_schema_field(loop->schema, f);
    const int64_t *offsets =
        field->level < 0 ? NULL : loop->offsets + field->level * (loop->samples + 1);
    int64_t size = field->row_elements * (int64_t)shardeal_type_size(field->type);
    int64_t first = offsets ? offsets[id] : id, end = offsets ? offsets[id + 1] : id + 1;
    done &= touch(loop, reads, start + first * size, (end - first) * size);
    start += size * (offsets ? offsets[loop->samples] : loop->samples);
  }
  return done;
}

static bool run_loop(const pass *how, bench_trial *trial) {
  uint64_t random = (uint64_t)trial->seed;
  int64_t count = trial->steps * trial->session->batch_size;
  bool done = true;
  double started = cli_now();
  for (int64_t taken = 0; taken < count; taken += AT_A_TIME) {
    trial->amount += AT_A_TIME;
    int64_t ids[AT_A_TIME];
    for (int i = 0; i < AT_A_TIME; i++) ids[i] = bench_random_below(&random, how->loop->samples);
    for (int phase = 0; phase < 4; phase++)
      for (int i = 0; (how->is_cold || phase % 2) && i < AT_A_TIME; i++)
        done &= touch_sample(how->loop, phase % 2, phase < 2, ids[i]);
  }
  trial->seconds = cli_now() - started;
  return done;
}

/* A trial takes few of the samples, but many more than a sampler reads ahead of its last step. */
static shardeal_status time_pass(void *context, bench_trial *trial, shardeal_error *error) {
  const pass *how = context;
  const bench_session *session = trial->session;
  shardeal_status status = bench_set_cache(session, how->is_cold, error);
  if (status) return status;
  trial->steps = 1 + session->samples / (how->is_cold ? 40 : 20) / session->batch_size;
  if (how->sampler) return bench_time_sampler(how->sampler, trial, error);
  return run_loop(how, trial) ? SHARDEAL_OK : cli_fail_io(error, "read", session->paths[0]);
}

static shardeal_status open_loop(const bench_session *session, shardeal_dataset *dataset,
                                 bare_loop *loop, shardeal_error *error) {
  *loop = (bare_loop){shardeal_dataset_schema(dataset), session->samples,
                      .file = open(session->paths[0], O_RDONLY | O_CLOEXEC)};
  if (loop->file < 0) return cli_fail_io(error, "open", session->paths[0]);
  posix_fadvise(loop->file, 0, 0, POSIX_FADV_RANDOM);
  int levels = shardeal_schema_level_count(loop->schema);
  shardeal_status status = SHARDEAL_OK;
  loop->to = import_allocate(LARGEST_READ, 1, &status, error);
  loop->offsets = import_allocate(levels * (loop->samples + 1), sizeof(int64_t), &status, error);
  for (int l = 0; !status && l < levels; l++) {
    const int32_t *counts;
    int64_t *offsets = loop->offsets + l * (loop->samples + 1);
    status = shardeal_dataset_row_counts(dataset, shardeal_schema_level(loop->schema, l), &counts,
                                         error);
    offsets[0] = 0;
    for (int64_t i = 0; !status && i < loop->samples; i++) offsets[i + 1] = offsets[i] + counts[i];
  }
  return status;
}

shardeal_status bench_files(const bench_session *session, shardeal_error *error) {
  if (!session->parts[BENCH_FILES]) return SHARDEAL_OK;
  const cli_call *call = session->call;
  bench_sampler sampler = {.settings = {{{"hold", "files"}, {"cutoff", NULL}, {"copies", NULL}}}};
  bare_loop loop = {.file = -1};
  const char *cached = "cached bare loop", *cold = "cold bare loop";
  bench_case cases[] = {
      {cached, time_pass, &(pass){false, NULL, &loop}, .is_one_pass = true},
      {"cached files", time_pass, &(pass){false, &sampler, NULL}, {cached}, .is_one_pass = true},
      {cold, time_pass, &(pass){true, NULL, &loop}, .is_one_pass = true},
      {"cold files", time_pass, &(pass){true, &sampler, NULL}, {cold}, .is_one_pass = true},
  };
  shardeal_status status = SHARDEAL_OK;
  if (call->rank == 0)
    status = bench_open_dataset(session, MPI_COMM_SELF, &sampler.settings, &sampler.dataset, error);
  if (sampler.dataset) status = open_loop(session, sampler.dataset, &loop, error);
  bool can_be_cold;
  status = bench_can_be_cold(session, status, &can_be_cold, error);
  if (!status) status = bench_compare(session, cases, can_be_cold ? 4 : 2, error);
  if (loop.file >= 0) close(loop.file);
  free(loop.offsets);
  free(loop.to);
  shardeal_dataset_close(sampler.dataset);
  return status;
}
