/* Made-up data sets with the shapes of real ones. A sample depends on the seed and its id alone. */
#pragma once

#include "command.h"

typedef struct cli_workload_shape cli_workload_shape;

typedef struct cli_workload {
  const char *name;
  int64_t samples;
  int64_t batch_size; /* that a trainer would give a rank */
  double cutoff;      /* at which a trainer would have its edges made; 0 for none */
  uint64_t seed;
  int gzip; /* the level; 0 for none */
  const cli_workload_shape *shape;
} cli_workload;

#define CLI_WORKLOAD_NAMES "mol,cat,table,tokens,crystals,clusters"
#define CLI_MOST_SAMPLES INT64_C(1000000000000)

/* A workload with its defaults. An unknown name is bad usage. */
shardeal_status cli_workload_find(const char *name, cli_workload *workload, shardeal_error *error);

/* Collective. Writes the file, in place of any file there. */
shardeal_status cli_workload_write(const cli_call *call, const cli_workload *workload,
                                   const char *path, shardeal_error *error);
