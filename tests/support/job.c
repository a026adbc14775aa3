#include "job.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct job job;

typedef struct handle {
  void *handle;
  void (*close)(void *handle);
  struct handle *earlier;
} handle;

typedef union block {
  union block *earlier;
  max_align_t alignment;
} block;

static struct {
  handle *handles, *handles_before_narrowing;
  block *blocks;
  struct job before_narrowing;
  char folder[1024], note[2048];
} harness;

/* cmocka's allocator is out of reach of the fault tests, which wrap malloc. */
void *scratch(int64_t count, size_t size) {
  block *fresh = test_calloc(1, sizeof *fresh + (size_t)count * size);
  fresh->earlier = harness.blocks;
  harness.blocks = fresh;
  return fresh + 1;
}

const char *text(const char *format, ...) {
  char line[2048];
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  assert_in_range(length, 0, sizeof line - 1);
  return memcpy(scratch(length + 1, 1), line, (size_t)length);
}

const char *scratch_path(const char *name) {
  return text("%s/%s", harness.folder, name);
}

void write_bytes(const char *path, const void *bytes, size_t size) {
  FILE *file = fopen(path, "wb");
  require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "can't write %s",
          path);
}

void close_later(void *opened, void (*close)(void *handle)) {
  handle *entry = scratch(1, sizeof *entry);
  *entry = (handle){opened, close, harness.handles};
  harness.handles = entry;
}

static handle *find_handle(const void *opened) {
  handle *entry = harness.handles;
  while (entry && entry->handle != opened) entry = entry->earlier;
  require(entry, "the test doesn't hold this handle");
  return entry;
}

void forget(void *opened) {
  find_handle(opened)->handle = NULL;
}

void close_now(void *opened) {
  handle *entry = find_handle(opened);
  entry->handle = NULL;
  entry->close(opened);
}

static void close_back_to(const handle *kept) {
  for (; harness.handles != kept; harness.handles = harness.handles->earlier)
    if (harness.handles->handle) close_now(harness.handles->handle);
}

void note_case(const char *format, ...) {
  int length = snprintf(harness.note, sizeof harness.note, "\non rank %d of %d%s: ", job.rank,
                        job.size, job.exchanges ? ", exchanging" : "");
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(harness.note + length, sizeof harness.note - (size_t)length, format, arguments);
  va_end(arguments);
}

static void report_case(int signal_number) {
  bool written = write(STDERR_FILENO, harness.note, strlen(harness.note)) >= 0 &&
                 write(STDERR_FILENO, "\n", 1) >= 0;
  _exit(written ? EXIT_FAILURE : 128 + signal_number);
}

void check_agreed(const char *file, int line, shardeal_status status, shardeal_status expected,
                  const char *words) {
  check_status(file, line, status, expected, words);
  shardeal_error first = failure;
  MPI_Bcast(first.message, sizeof first.message, MPI_CHAR, 0, job.comm);
  if (strcmp(first.message, failure.message) != 0)
    fail_at(file, line, "rank 0 got '%s', and this rank '%s'", first.message, failure.message);
}

void sleep_for(double seconds) {
  struct timespec span = {.tv_sec = (time_t)seconds};
  span.tv_nsec = (long)((seconds - (double)span.tv_sec) * 1e9);
  nanosleep(&span, NULL);
}

void rest(void) {
  MPI_Request request;
  MPI_Ibarrier(job.comm, &request);
  for (int done = 0; !done;) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (!done) sleep_for(1e-3);
  }
}

int64_t sum_over_ranks(int64_t value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, job.comm);
  return value;
}

static bool narrow(int count) {
  require(count <= job.size, "this test needs %d ranks", count);
  MPI_Comm_split(job.comm, job.rank < count ? 0 : MPI_UNDEFINED, 0, &job.comm);
  job.size = count;
  return job.rank < count;
}

static void widen(struct job wide) {
  if (job.comm != MPI_COMM_NULL) MPI_Comm_free(&job.comm);
  job = wide;
  rest();
}

bool enter_ranks(int count) {
  harness.before_narrowing = job;
  harness.handles_before_narrowing = harness.handles;
  return narrow(count);
}

void leave_ranks(void) {
  close_back_to(harness.handles_before_narrowing);
  widen(harness.before_narrowing);
}

void in_scope(void (*body)(void *context), void *context) {
  const handle *handles = harness.handles;
  const block *blocks = harness.blocks;
  body(context);
  close_back_to(handles);
  while (harness.blocks != blocks) {
    block *last = harness.blocks;
    harness.blocks = last->earlier;
    test_free(last);
  }
}

static void run_body(void *context) {
  const job_test *test = context;
  note_case("%s", test->name);
  test->body();
}

static void run_in_setting(job_test *test, int setting) {
  struct job world = job;
  job.exchanges = setting == EXCHANGED;
  if (narrow(setting == ALONE ? 1 : job.size)) in_scope(run_body, test);
  widen(world);
}

static void run_one(void **state) {
  job_test *test = *state;
  for (int setting = ALONE; setting <= EXCHANGED; setting *= 2)
    if (test->settings & setting) run_in_setting(test, setting);
}

static int thread_level(void) {
  const char *name = getenv("SHARDEAL_TEST_THREADS");
  if (!name || strcmp(name, "multiple") == 0) return MPI_THREAD_MULTIPLE;
  if (strcmp(name, "serialized") == 0) return MPI_THREAD_SERIALIZED;
  if (strcmp(name, "funneled") == 0) return MPI_THREAD_FUNNELED;
  require(strcmp(name, "single") == 0, "'%s' is no thread level", name);
  return MPI_THREAD_SINGLE;
}

static void make_folder(void) {
  const char *parent = getenv("TMPDIR");
  snprintf(harness.folder, sizeof harness.folder, "%s/shardeal-XXXXXX", parent ? parent : "/tmp");
  if (job.rank == 0) require(mkdtemp(harness.folder), "can't make %s", harness.folder);
  MPI_Bcast(harness.folder, sizeof harness.folder, MPI_CHAR, 0, job.comm);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
  (void)facts, (void)kind, (void)walk;
  return remove(path);
}

static int run_chosen(const char *program, const char *part, const job_test *tests, int count) {
  struct CMUnitTest chosen[count];
  size_t chosen_count = 0;
  for (int i = 0; i < count; i++)
    if (strstr(tests[i].name, part))
      chosen[chosen_count++] = (struct CMUnitTest){
          .name = tests[i].name, .test_func = run_one, .initial_state = (void *)&tests[i]};
  require(chosen_count > 0, "no test has '%s' in its name", part);
  return _cmocka_run_group_tests(program, chosen, chosen_count, NULL, NULL);
}

int run_job(int argc, char **argv, const job_test *tests, int count) {
  /* cmocka would go on to the next test, and leave the other ranks waiting in this one. */
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  int provided;
  MPI_Init_thread(&argc, &argv, thread_level(), &provided);
  signal(SIGABRT, report_case);
  job.comm = MPI_COMM_WORLD;
  MPI_Comm_rank(job.comm, &job.rank);
  MPI_Comm_size(job.comm, &job.size);
  require(job.size <= MAX_RANKS, "the tests run on at most %d ranks", MAX_RANKS);
  if (job.rank > 0) require(freopen("/dev/null", "w", stdout), "can't silence this rank");
  make_folder();
  int failed = run_chosen(argv[0], argc > 1 ? argv[1] : "", tests, count);
  if (job.rank == 0) nftw(harness.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  MPI_Finalize();
  return failed;
}
