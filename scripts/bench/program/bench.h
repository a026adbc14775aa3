/* The benchmark. A part makes a list of cases, which bench_compare times against each other. */
#pragma once

#include "cores.h"
#include "output.h"

#define BENCH_MOST_CASES 10
#define BENCH_MOST_BASELINES 3
#define BENCH_MOST_REPEATS 99
#define BENCH_DATA_OVER_CAP 8 /* in the parts that cap the memory */

typedef enum bench_part {
  BENCH_CORE,
  BENCH_THREADS,
  BENCH_RANKS,
  BENCH_DRAWS,
  BENCH_OPEN,
  BENCH_EXCHANGE,
  BENCH_OVERLAP,
  BENCH_BLOCK,
  BENCH_SPILL,
  BENCH_FILES,
  BENCH_PLAN,
  BENCH_PARTS
} bench_part;

typedef struct bench_session {
  const cli_call *call;
  bool parts[BENCH_PARTS];
  int64_t repeats, plan_ranks;
  double seconds; /* of one repeat */
  bench_cores cores;
  json_t *results; /* an array; NULL where they are printed as text */

  /* The data set that is being measured. */
  const char *name;
  const char *const *paths;
  int path_count;
  int64_t batch_size; /* unless the user gave a size */
  cli_text cutoff;    /* the user's or else the workload's; empty for none */
  int64_t samples, bytes;
  bool is_table; /* all samples have one size */
} bench_session;

/* One timing. A case takes `steps` steps, and says how much this rank did in what time. */
typedef struct bench_trial {
  const bench_session *session;
  MPI_Comm comm; /* the ranks that take part */
  int64_t steps;
  int64_t seed; /* new for each trial, so that none finds its samples in the CPU's cache */
  double amount, seconds;
} bench_trial;

typedef enum bench_unit { BENCH_SAMPLES, BENCH_BYTES, BENCH_STEPS, BENCH_SHARE } bench_unit;

typedef struct bench_case {
  const char *name;
  shardeal_status (*time)(void *context, bench_trial *trial, shardeal_error *error);
  void *context;
  const char *baselines[BENCH_MOST_BASELINES]; /* other cases of the list */
  bench_unit unit;                             /* of the amount */
  int cpus;                                    /* that a rank is pinned to; 0 means 1 */
  bool on_all_ranks;                           /* else on rank 0, while the others sleep */
  bool is_one_pass;                            /* it ignores `steps` */
} bench_case;

/* Collective. Times the cases in turn, again and again, and reports each one's median rate, and the
 * medians of its ratios to its baselines. */
shardeal_status bench_compare(const bench_session *session, const bench_case *cases, int count,
                              shardeal_error *error);

/* Collective. Each measures those of its parts that the session asks for. */
shardeal_status bench_collate(const bench_session *session, shardeal_error *error);
shardeal_status bench_open(const bench_session *session, shardeal_error *error);
shardeal_status bench_network(const bench_session *session, shardeal_error *error);
shardeal_status bench_block(const bench_session *session, shardeal_error *error);
shardeal_status bench_spill(const bench_session *session, shardeal_error *error);
shardeal_status bench_files(const bench_session *session, shardeal_error *error);
shardeal_status bench_plan(const bench_session *session, shardeal_error *error);
