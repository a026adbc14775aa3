/* The memory cap, measured by the kernel. SHARDEAL_TEST_SEEDS=FIRST:END chooses the random runs. */
#include "support/handles.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((int64_t)1 << 20)
#define MOST_ROOM (400 * MIB)

static int64_t read_bytes(const char *path, const char *key) {
  FILE *file = fopen(path, "r");
  char line[256];
  int64_t kibibytes = -1;
  while (file && fgets(line, sizeof line, file))
    if (strncmp(line, key, strlen(key)) == 0) kibibytes = strtoll(line + strlen(key), NULL, 10);
  require(kibibytes >= 0 && fclose(file) == 0, "%s has no %s", path, key);
  return 1024 * kibibytes;
}

static int64_t most_over_ranks(int64_t value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MAX, job.comm);
  return value;
}

static int64_t own_bytes(void) {
  return read_bytes("/proc/self/status", "RssAnon:");
}

static void forget_the_peak(void) {
  malloc_trim(0);
  write_bytes("/proc/self/clear_refs", "5", 1);
}

/* Takes memory, as a model would. */
static void hold_ballast(int64_t bytes) {
  volatile char *ballast = malloc((size_t)bytes);
  assert_non_null(ballast);
  for (int64_t at = 0; at < bytes; at += 4096) ballast[at] = 1;
  close_later((void *)ballast, free);
}

/* Data */

/* One file's samples. A node takes 64 bytes, and the large samples weigh `favour` times as much. */
typedef struct sizes {
  int64_t count;
  int64_t *nodes;
  int64_t large; /* the fewest nodes in a large one */
  float favour;
} sizes;

enum { NODE_BYTES = 64 };

static sizes even_sizes(int64_t count, int64_t nodes) {
  sizes made = {count, scratch(count, sizeof(int64_t)), INT64_MAX, 1};
  for (int64_t i = 0; i < count; i++) made.nodes[i] = nodes;
  return made;
}

/* All alike, a few giants, a run of large ones, a power law, or rising; of about `bytes` in all. */
static sizes skewed_sizes(uint64_t *random, int64_t bytes) {
  int64_t count = pick(random, 40, 250) << pick(random, 0, 7), kind = pick(random, 0, 4);
  int64_t few = pick(random, 1, kind == 1 ? 4 : 40), start = pick(random, 0, count - few);
  int64_t all = bytes / NODE_BYTES, mean = all / count + 1;
  sizes made = even_sizes(count, kind == 0 ? mean : mean / 8 + 1);
  for (int64_t k = 0; (kind == 1 || kind == 2) && k < few; k++)
    made.nodes[kind == 1 ? pick(random, 0, count - 1) : start + k] = all * 3 / 4 / few;
  for (int64_t i = 0; kind == 3 && i < count; i++)
    made.nodes[i] = (int64_t)((double)all / log((double)count) / (double)pick(random, 4, count));
  for (int64_t i = 0; kind == 4 && i < count; i++)
    made.nodes[i] = 4 * mean * i * i * i / count / count / count;
  made.large = 2 * mean;
  made.favour = (float)(1 << pick(random, 0, 12));
  return made;
}

static void write_file(const char *path, sizes of) {
  synthetic *data = blank_data(0, of.count);
  add_field(data, "x", SHARDEAL_FLOAT32, "node", NODE_BYTES / 4, NULL, 0);
  add_field(data, "weight", SHARDEAL_FLOAT32, NULL, 0, NULL, 0);
  add_field(data, "chosen", SHARDEAL_UINT8, NULL, 0, NULL, 0);
  float *weights = scratch(of.count, sizeof *weights);
  uint8_t *chosen = scratch(of.count, 1);
  int64_t nodes = 0;
  for (int64_t i = 0; i < of.count; i++) {
    weights[i] = of.nodes[i] >= of.large ? of.favour : 1;
    chosen[i] = of.nodes[i] >= of.large || i % 64 == 0;
    nodes += of.nodes[i];
  }
  void *x = calloc((size_t)nodes + 1, NODE_BYTES);
  shardeal_samples samples = {of.count, (const int64_t *[]){of.nodes},
                              (const void *[]){x, weights, chosen}};
  shardeal_writer *writer;
  assert_ok(shardeal_writer_open(MPI_COMM_SELF, path, data->schema, NULL, &writer, &failure));
  assert_ok(shardeal_writer_append(writer, &samples, &failure));
  assert_ok(shardeal_writer_commit(writer, &failure));
  shardeal_writer_close(writer);
  free(x);
}

static const char *file_of(const char *name, sizes of) {
  if (job.rank == 0) write_file(scratch_path(name), of);
  rest();
  return scratch_path(name);
}

/* Runs */

typedef enum view { WHOLE, SLICE, MOSTLY_LARGE, REPEATED } view;

typedef struct run {
  const char *paths[2];
  int path_count;
  view view;
  int64_t largest_id;
  const char *settings;
  bool shares_memory;
  int64_t cap;

  shardeal_status status;
  int64_t peak;
} run;

static source choose_view(source whole, const run *of) {
  shardeal_dataset *chosen = NULL;
  int64_t size = shardeal_dataset_size(whole.dataset), ids[200];
  for (int i = 0; i < COUNT(ids); i++) ids[i] = i % 8 ? i % size : of->largest_id;
  if (of->view == SLICE)
    assert_ok(shardeal_dataset_slice(whole.dataset, size - 1, size / 4, -1, &chosen, &failure));
  if (of->view == MOSTLY_LARGE)
    assert_ok(shardeal_dataset_where(whole.dataset, "chosen", &chosen, &failure));
  if (of->view == REPEATED)
    assert_ok(shardeal_dataset_subset(whole.dataset, ids, COUNT(ids), &chosen, &failure));
  return chosen ? view_of(whole, chosen) : whole;
}

static source open_capped(const run *of) {
  const char *settings =
      text("memory=%" PRId64 " shared-memory=%s", of->cap, of->shares_memory ? "auto" : "off");
  shardeal_dataset *dataset;
  assert_ok(shardeal_dataset_open(job.comm, of->paths, of->path_count, options_of(settings),
                                  &dataset, &failure));
  return choose_view(view_of((source){0}, dataset), of);
}

/* Like a trainer, it holds a batch until the next has come, and is slow now and then. The peak
 * counts a peer's shard in full, so with shared memory the ranks' mean PSS stands in for it. */
static void try_capped(void *context) {
  run *of = context;
  forget_the_peak();
  shardeal_sampler *sampler;
  of->status =
      shardeal_sampler_open(open_capped(of).dataset, options_of(of->settings), &sampler, &failure);
  if (of->status) return;
  shardeal_batch *batch, *last = NULL;
  shardeal_status status;
  for (int step = 0; !(status = shardeal_sampler_next(sampler, &batch, &failure)); step++) {
    if (step % 16 == 0) sleep_for(0.005);
    if (of->shares_memory && step % 4 == 0) {
      int64_t mean = sum_over_ranks(read_bytes("/proc/self/smaps_rollup", "Pss:")) / job.size;
      of->peak = mean > of->peak ? mean : of->peak;
    }
    shardeal_batch_release(last);
    last = batch;
  }
  shardeal_batch_release(last);
  assert_status(status, SHARDEAL_END, "");
  assert_ok(shardeal_sampler_close(sampler, &failure));
  if (!of->shares_memory) of->peak = most_over_ranks(read_bytes("/proc/self/status", "VmHWM:"));
}

/* A cap with less to spare than this is taken not to include what the process holds. */
static int64_t least_cap_that_counts_all(void) {
  malloc_trim(0);
  return most_over_ranks(own_bytes() + read_bytes("/proc/self/status", "RssShmem:")) + 26 * MIB;
}

static const char *random_order(uint64_t *random, const run *of) {
  switch (pick(random, 0, 7)) {
  case 0: return "weights=weight";
  case 1: return of->path_count == 2 && of->view == WHOLE ? "mix=1,1" : "weights=weight";
  case 2: return of->path_count == 2 && of->view == WHOLE ? "mix=1,9" : "replace";
  case 3: return "shuffle=none";
  case 4: return "shuffle=block";
  case 5: {
    int64_t block = 1 << pick(random, 0, 6);
    return text("shuffle=block block=%" PRId64 " window=%" PRId64, block,
                block * pick(random, 4, 40));
  }
  default: return "shuffle=global";
  }
}

static run random_run(uint64_t seed) {
  uint64_t random = seed;
  run made = {.path_count = (int)pick(&random, 1, 2), .shares_memory = pick(&random, 0, 4) == 0};
  int64_t largest = 0, first = 0;
  for (int f = 0; f < made.path_count; f++) {
    sizes of = skewed_sizes(&random, pick(&random, 4, 24) * MIB);
    made.paths[f] = file_of(text("%d.h5", f), of);
    for (int64_t i = 0; i < of.count; i++)
      if (of.nodes[i] > largest) largest = of.nodes[i], made.largest_id = first + i;
    first += of.count;
  }
  made.view = pick(&random, 0, 1) ? WHOLE : (view)pick(&random, SLICE, REPEATED);
  const char *order = random_order(&random, &made);
  const char *size = pick(&random, 0, 3)
                         ? text("batch-size=%d", 1 << pick(&random, 0, 5))
                         : text("max-rows=node=%" PRId64, largest * pick(&random, 2, 4) / 2);
  const char *cost = pick(&random, 0, 3) ? "" : "cost=node";
  made.settings = text("%s %s %s prefetch=%d epochs=forever steps=48 seed=%" PRIu64, order, size,
                       cost, (int)pick(&random, 0, 4), seed);
  return made;
}

typedef struct tally {
  uint64_t seed;
  int ran, refused;
  double highest; /* peak / cap */
} tally;

static void try_opening(void *context) {
  run *of = context;
  shardeal_sampler *sampler;
  of->status =
      shardeal_sampler_open(open_capped(of).dataset, options_of(of->settings), &sampler, &failure);
  if (of->status) assert_agreed(of->status, SHARDEAL_ERROR_MEMORY, "fit&option memory");
  assert_ok(shardeal_sampler_close(sampler, &failure));
}

/* Within 5% of the least that is accepted beyond what the process holds, or else MOST_ROOM. */
static int64_t least_room(run *of) {
  double low = 3 * MIB, high = MOST_ROOM;
  while (high > 1.05 * low + MIB) {
    double middle = sqrt(low * high);
    of->cap = least_cap_that_counts_all() + (int64_t)middle;
    in_scope(try_opening, of);
    *(of->status ? &low : &high) = middle;
  }
  return (int64_t)high;
}

/* The ballast lifts the cap above those that are too small to count the process. */
static void try_least_cap(void *context) {
  tally *all = context;
  run of = random_run(all->seed);
  note_case("seed %" PRIu64 ", view %d, %s", all->seed, of.view, of.settings);
  hold_ballast(48 * MIB);
  int64_t room = least_room(&of);
  of.cap = least_cap_that_counts_all() + room + MIB / 2;
  in_scope(try_capped, &of);
  if (of.status) assert_agreed(of.status, SHARDEAL_ERROR_MEMORY, "fit&option memory");
  all->ran += !of.status;
  all->refused += !!of.status;
  all->highest = fmax(all->highest, (double)of.peak / (double)of.cap);
  require(of.peak <= of.cap, "a peak of %" PRId64 " KiB under a cap of %" PRId64, of.peak / 1024,
          of.cap / 1024);
}

static void a_run_is_refused_at_the_start_or_stays_under_its_cap(void) {
  char *range = getenv("SHARDEAL_TEST_SEEDS");
  uint64_t first = range ? strtoull(range, &range, 10) : 0;
  uint64_t end = range ? strtoull(range + (*range == ':'), NULL, 10) : 12;
  tally all = {0};
  for (all.seed = first; all.seed < end; all.seed++) {
    if (enter_ranks(1 + (int)(all.seed % 3))) in_scope(try_least_cap, &all);
    leave_ranks();
  }
  if (job.rank > 0) return;
  printf("%d ran, %d were refused; the highest peak was %.3f of its cap\n", all.ran, all.refused,
         all.highest);
  assert_true(all.ran > 3 * all.refused);
}

static void a_huge_batch_does_not_inflate_the_pool_for_good(void) {
  sizes of = even_sizes(600, 4);
  of.nodes[100] = 24 * MIB / NODE_BYTES;
  run huge = {{file_of("huge.h5", of)}, 1, .cap = 1024 * MIB};
  source data = open_capped(&huge);
  assert_ok(shardeal_dataset_load(data.dataset, &failure));
  int64_t before = own_bytes(), most = 0;
  shardeal_sampler *sampler =
      open_loader_with(data, options_of("batch-size=5 shuffle=none epochs=3")).sampler;
  shardeal_batch *batch;
  while (shardeal_sampler_next(sampler, &batch, &failure) == SHARDEAL_OK) {
    most = own_bytes() > most ? own_bytes() : most;
    shardeal_batch_release(batch);
  }
  require(most_over_ranks(most - before) > 20 * MIB, "no batch was huge");
  require(own_bytes() < before + 12 * MIB, "%" PRId64 " KiB stay", (own_bytes() - before) / 1024);
}

static void what_the_process_holds_counts(void) {
  run of = {{file_of("even.h5", even_sizes(1000, 400))}, 1, .settings = "batch-size=4 steps=3"};
  of.cap = least_cap_that_counts_all() + 64 * MIB;
  in_scope(try_capped, &of);
  assert_ok(of.status);
  if (job.rank == job.size - 1) hold_ballast(62 * MIB);
  in_scope(try_capped, &of);
  assert_agreed(of.status, SHARDEAL_ERROR_MEMORY, "fit&option memory");
  if (job.rank == job.size - 1) hold_ballast(24 * MIB);
  source beyond = open_capped(&of);
  open_loader_with(beyond, options_of(of.settings));
  const char *note = shardeal_dataset_note(beyond.dataset, 0);
  assert_true(note && strstr(note, "from here on"));
}

static void ordinary_data_needs_little_more_than_its_shard(void) {
  const char *cases[] = {"batch-size=32", "batch-size=32 weights=weight", "batch-size=32 cost=node",
                         "max-rows=node=1000", "batch-size=32 shuffle=block"};
  run of = {{file_of("even.h5", even_sizes(24000, 32))}, .path_count = 1};
  for (int k = 0; k < COUNT(cases); k++) {
    note_case("%s", of.settings = text("%s steps=20", cases[k]));
    of.cap = least_cap_that_counts_all() + 48 * MIB / job.size + 32 * MIB;
    in_scope(try_capped, &of);
    assert_ok(of.status);
    assert_in_range(of.peak, 1, of.cap);
  }
}

int main(int argc, char **argv) {
  if (getenv("SHARDEAL_SANITIZE")) return 77; /* sanitizers multiply the memory */
  const job_test tests[] = {
      TEST(a_huge_batch_does_not_inflate_the_pool_for_good, ALONE | EXCHANGED),
      TEST(what_the_process_holds_counts, ALONE | EXCHANGED),
      TEST(ordinary_data_needs_little_more_than_its_shard, ALONE | EXCHANGED),
      TEST(a_run_is_refused_at_the_start_or_stays_under_its_cap, SHARED),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
