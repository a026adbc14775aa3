/* Runs cmocka tests on the ranks of an MPI job. A failure on one rank ends the job.
 *
 * What a test gets from this folder is freed when the test ends, so tests hold no cleanup. */
#pragma once

#include "checks.h"

#include <mpi.h>
#include <stdbool.h>

#define MAX_RANKS 8

/* The ranks that run the current test. */
extern struct job {
  MPI_Comm comm;
  int rank, size;
  bool exchanges; /* whether data sets are opened with shared-memory=off */
} job;

/* A test runs once in each of the settings that it names. */
enum {
  ALONE = 1,     /* on one rank */
  SHARED = 2,    /* on all ranks, with shared memory */
  EXCHANGED = 4, /* on all ranks, through the exchange */
  TOGETHER = SHARED | EXCHANGED,
  ANY_STORE = ALONE | SHARED,
  EVERYWHERE = ALONE | TOGETHER
};

typedef struct job_test {
  const char *name;
  void (*body)(void);
  int settings;
} job_test;

#define TEST(body, settings) ((job_test){#body, body, settings})

/* A test program's main. Starts and ends MPI, at the thread level "single", "funneled",
 * "serialized" or "multiple" in SHARDEAL_TEST_THREADS, by default the last. An argument chooses
 * the tests whose names contain it. */
int run_job(int argc, char **argv, const job_test *tests, int count);

/* Narrows `job` to its first ranks, and says whether this rank is among them. All ranks then call
 * leave_ranks, which closes the handles that were opened meanwhile. */
bool enter_ranks(int count);
void leave_ranks(void);

/* Collective. Waits asleep, so that spare ranks leave the cores to those that work. */
void rest(void);

void sleep_for(double seconds);
int64_t sum_over_ranks(int64_t value);

/* Zeroed memory, and text as printf would write it. */
void *scratch(int64_t count, size_t size);
__attribute__((format(printf, 1, 2), returns_nonnull)) const char *text(const char *format, ...);

/* A path in a folder that all ranks see, and that is removed in the end. */
const char *scratch_path(const char *name);

void write_bytes(const char *path, const void *bytes, size_t size);

/* Has `close` called on the handle when the test ends, the last one first. */
void close_later(void *opened, void (*close)(void *handle));
void close_now(void *opened);
void forget(void *opened); /* for a test that closes the handle by itself */

/* Runs `body`, and then closes and frees what it got. */
void in_scope(void (*body)(void *context), void *context);

/* Names the case at hand, for the report of a failure. */
__attribute__((format(printf, 1, 2))) void note_case(const char *format, ...);

/* Collective. As assert_status, and the message must be the same on all ranks. */
#define assert_agreed(status, expected, words)                                                     \
  check_agreed(__FILE__, __LINE__, status, expected, words)
void check_agreed(const char *file, int line, shardeal_status status, shardeal_status expected,
                  const char *words);
