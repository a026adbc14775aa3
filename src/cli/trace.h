/* Traces: a line of JSON for each rank and step, in rank-R.jsonl. Everything here is local. */
#pragma once

#include "rank_files.h"

typedef struct cli_trace cli_trace;

typedef struct cli_trace_line {
  cli_place place;
  int rank;
  const int64_t *ids;
  int64_t samples, filler;
  const int64_t *rows; /* by the level's number in the trace's schema */
  double weight;
} cli_trace_line;

/* A trace that goes on from `start`. It holds at most one file open, however many it writes.
 * Close it whatever the outcome. */
shardeal_status cli_trace_open(const cli_rank_files *files, cli_place start,
                               const shardeal_schema *schema, cli_trace **trace,
                               shardeal_error *error);

/* Lines wait in memory until there are many, or until cli_trace_flush. */
shardeal_status cli_trace_add(cli_trace *trace, const cli_trace_line *line, shardeal_error *error);
shardeal_status cli_trace_flush(cli_trace *trace, shardeal_error *error);

/* Frees the trace, which may be NULL. Returns `status` if that is a failure, or else flushes, and
 * returns any failure of its own. */
shardeal_status cli_trace_close(cli_trace *trace, shardeal_status status, shardeal_error *error);
