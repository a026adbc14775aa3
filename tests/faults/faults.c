#include "faults.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>

#define MOST_RESOURCES 65536

typedef struct resource {
  const char *call;
  uintptr_t value;
  bool (*is_live)(uintptr_t resource);
} resource;

static struct {
  pthread_mutex_t lock;
  bool is_on, is_victim;
  fault_kind kind;
  int64_t calls_to_pass, allocations;
  const char *failed_call;
  resource held[MOST_RESOURCES];
  int held_count;
} faults;

__attribute__((constructor)) static void make_lock(void) {
  pthread_mutex_init(&faults.lock, NULL);
}

static void switch_faults(bool is_on) {
  pthread_mutex_lock(&faults.lock);
  faults.is_on = is_on;
  pthread_mutex_unlock(&faults.lock);
}

void begin_faults(void) {
  switch_faults(true);
}

void end_faults(void) {
  switch_faults(false);
}

bool fails(fault_kind kind, const char *call) {
  pthread_mutex_lock(&faults.lock);
  faults.allocations += kind == ALLOCATION;
  bool lasts = faults.kind == EXHAUSTION, is_due = false;
  if (faults.is_on && faults.is_victim && kind == (lasts ? ALLOCATION : faults.kind)) {
    is_due = lasts ? faults.calls_to_pass <= 0 : faults.calls_to_pass == 0;
    if (faults.calls_to_pass-- == 0) faults.failed_call = call;
  }
  pthread_mutex_unlock(&faults.lock);
  return is_due;
}

int64_t allocations_so_far(void) {
  pthread_mutex_lock(&faults.lock);
  int64_t count = faults.allocations;
  pthread_mutex_unlock(&faults.lock);
  return count;
}

void acquired(const char *call, uintptr_t value, bool (*is_live)(uintptr_t resource)) {
  pthread_mutex_lock(&faults.lock);
  if (faults.is_on) {
    require(faults.held_count < MOST_RESOURCES, "the scenario is too large");
    faults.held[faults.held_count++] = (resource){call, value, is_live};
  }
  pthread_mutex_unlock(&faults.lock);
}

void released(uintptr_t value) {
  pthread_mutex_lock(&faults.lock);
  int k = faults.held_count - 1;
  while (k >= 0 && faults.held[k].value != value) k--;
  if (k >= 0) faults.held[k] = faults.held[--faults.held_count];
  pthread_mutex_unlock(&faults.lock);
}

static int open_descriptors(void) {
  DIR *listing = opendir("/proc/self/fd");
  require(listing, "can't list the open files");
  int count = 0;
  while (readdir(listing)) count++;
  closedir(listing);
  return count;
}

typedef struct attempt {
  shardeal_status (*scenario)(void *context);
  void *context;
  bool was_touched;
  shardeal_status status;
} attempt;

static void run_attempt(void *context) {
  attempt *run = context;
  run->status = run->scenario(run->context);
  run->was_touched = sum_over_ranks(faults.failed_call != NULL) > 0;
  int first = run->status;
  MPI_Bcast(&first, 1, MPI_INT, 0, job.comm);
  if (first < 0 && run->was_touched)
    assert_agreed(run->status, (shardeal_status)first, "");
  else
    assert_ok(run->status);
}

static void check_attempt(attempt *run, bool counts_descriptors) {
  int descriptors = open_descriptors();
  in_scope(run_attempt, run);
  const char *call = faults.failed_call ? faults.failed_call : "no call of this rank";
  for (; faults.held_count > 0; faults.held_count--) {
    const resource *left = &faults.held[faults.held_count - 1];
    require(left->is_live && !left->is_live(left->value), "after %s failed, %s leaked: %s", call,
            left->call, failure.message);
  }
  require(!counts_descriptors || open_descriptors() <= descriptors,
          "after %s failed, a file stayed open", call);
}

void sweep(const char *name, shardeal_status (*scenario)(void *context), void *context) {
  static const char *const kinds[] = {"allocation", "exhaustion", "HDF5 call", "system call"};
  attempt run = {.scenario = scenario, .context = context};
  int64_t injected[FAULT_KINDS] = {0}, errors = 0;
  note_case("%s, untouched", name);
  check_attempt(&run, false); /* MPI opens files of its own on first use */
  for (int victim = 0; victim < job.size; victim++)
    for (fault_kind kind = 0; kind < FAULT_KINDS; kind++)
      for (int64_t passed = 0; passed == 0 || run.was_touched; passed++) {
        note_case("%s, %s %" PRId64 " of rank %d", name, kinds[kind], passed + 1, victim);
        faults.kind = kind;
        faults.is_victim = job.rank == victim;
        faults.calls_to_pass = passed;
        faults.failed_call = NULL;
        check_attempt(&run, true);
        injected[kind] += run.was_touched;
        errors += run.status < 0;
      }
  faults.is_victim = false;
  require(errors > 0, "no fault ever reached the library");
  printf("%s: %" PRId64 " faults injected (%" PRId64 " allocations, %" PRId64
         " exhaustions, %" PRId64 " HDF5 calls, %" PRId64 " system calls), %" PRId64 " reported\n",
         name, injected[0] + injected[1] + injected[2] + injected[3], injected[ALLOCATION],
         injected[EXHAUSTION], injected[HDF5_CALL], injected[SYSTEM_CALL], errors);
  fflush(stdout);
}
