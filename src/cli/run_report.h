/* The figures of a run, over all ranks. */
#pragma once

#include "command.h"

typedef struct cli_run_report {
  uint64_t seed;
  double steps, imbalance, oversized;
  struct {
    double samples, bytes_delivered, bytes_received, bytes_read, edges_cut;
    double memory; /* now, with shared pages counted once; 0 where the system doesn't say */
  } sum;
  struct {
    double load_seconds, seconds, wait_seconds, build_seconds, threads;
    double peak_memory; /* with all the shared pages that the rank has touched */
  } most;
} cli_run_report;

/* Fills in this rank's figures, except for load_seconds and seconds. */
void cli_run_report_take(cli_run_report *report, shardeal_sampler *sampler);

/* Collective. Combines the ranks' figures, and prints them. */
shardeal_status cli_run_report_print(const cli_call *call, cli_run_report *report, bool stopped,
                                     shardeal_error *error);
