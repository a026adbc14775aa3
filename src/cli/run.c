#include "clock.h"
#include "dataset.h"
#include "dump.h"
#include "launch/progress.h"
#include "run_report.h"
#include "signals.h"
#include "trace.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_EPOCHS_COUNTED 100

typedef struct job {
  const cli_call *call;
  double step_seconds;
  int rank, ranks; /* as the traces name them */
  shardeal_dataset *dataset;
  shardeal_sampler *sampler;
  cli_trace *trace;
  cli_dump *dump;
  shl_stages counting;
  cli_run_report report;
  cli_place end; /* the first step that was not delivered */
} job;

static cli_place next_place(const shardeal_sampler *sampler) {
  return (cli_place){shardeal_sampler_epoch(sampler), shardeal_sampler_step(sampler)};
}

static shardeal_status open_sampler(job *run, shardeal_error *error) {
  double started = cli_now();
  shardeal_status status = cli_open_dataset(run->call, &run->dataset, NULL, error);
  cli_show_passes(run->call, &run->counting);
  if (!status)
    status = shardeal_sampler_open(run->dataset, run->call->options, &run->sampler, error);
  if (status) return status;
  run->report.most.load_seconds = cli_now() - started;
  cli_say_notes(run->call, run->dataset, shardeal_sampler_seed(run->sampler),
                (int64_t)shardeal_sampler_statistic(run->sampler, SHARDEAL_STATISTIC_OVERSIZED));
  const char *as_rank = shardeal_options_get(run->call->options, "as-rank");
  if (as_rank) {
    char *slash;
    run->rank = (int)strtol(as_rank, &slash, 10);
    run->ranks = (int)strtol(slash + 1, NULL, 10);
  }
  return SHARDEAL_OK;
}

/* A dump replaces the rank files in its folder. */
static shardeal_status check_dump_spares_inputs(const cli_call *call, shardeal_error *error) {
  const char *folder = cli_value(call, "dump");
  for (int i = 0; folder && i < call->operand_count; i++)
    if (cli_dump_would_replace(folder, call->operands[i]))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "--dump would replace the input '%s'; take another folder",
                           call->operands[i]);
  return SHARDEAL_OK;
}

static shardeal_status open_records(job *run, shardeal_error *error) {
  const shardeal_schema *schema = shardeal_spec_schema(shardeal_sampler_spec(run->sampler));
  cli_place start = next_place(run->sampler);
  cli_rank_files files = {cli_value(run->call, "trace"), run->rank, 1, run->ranks};
  shardeal_status status = SHARDEAL_OK;
  if (files.folder) status = cli_trace_open(&files, start, schema, &run->trace, error);
  files.folder = cli_value(run->call, "dump");
  if (!status && files.folder) status = cli_dump_open(&files, start, &run->dump, error);
  return status;
}

/* The line is in the file before the next step, with which the library may save the state. */
static shardeal_status trace_batch(job *run, const shardeal_batch *batch, shardeal_error *error) {
  const shardeal_schema *schema = shardeal_spec_schema(shardeal_batch_spec(batch));
  int64_t rows[SHARDEAL_MAX_LEVELS];
  for (int level = 0; level < shardeal_schema_level_count(schema); level++)
    rows[level] = shardeal_batch_rows(batch, shardeal_schema_level(schema, level));
  cli_trace_line line = {.place = {shardeal_batch_epoch(batch), shardeal_batch_step(batch)},
                         .rank = run->rank,
                         .ids = shardeal_batch_ids(batch),
                         .samples = shardeal_batch_rows(batch, "sample"),
                         .filler = shardeal_batch_filler(batch),
                         .rows = rows,
                         .weight = shardeal_batch_weight(batch)};
  shardeal_status status = cli_trace_add(run->trace, &line, error);
  return status ? status : cli_trace_flush(run->trace, error);
}

static double limit_of(const job *run, const char *option, double fallback) {
  const char *text = shardeal_options_get(run->call->options, option);
  if (cli_option_is(run->call, option, "forever")) return INFINITY;
  return text ? strtod(text, NULL) : fallback;
}

/* About how many steps the run will have, for the progress bar; or -1. */
static int64_t expected_steps(job *run) {
  double most = limit_of(run, "steps", INFINITY), epochs = limit_of(run, "epochs", 1);
  cli_place at = next_place(run->sampler);
  /* Under a budget, counting scans an epoch, which a short run should not wait for. */
  bool scans = shardeal_options_get(run->call->options, "max-rows") ||
               shardeal_options_get(run->call->options, "max-padded-rows");
  double total = (double)(shardeal_sampler_run_step(run->sampler) - at.step);
  int64_t steps = 1, counted = scans ? isinf(most) : MOST_EPOCHS_COUNTED;
  for (; isfinite(epochs) && (double)at.epoch < epochs && counted > 0; at.epoch++, counted--) {
    if (shardeal_sampler_steps_in_epoch(run->sampler, at.epoch, &steps, NULL)) return -1;
    total += (double)steps;
  }
  total += fmax(epochs - (double)at.epoch, 0) * (double)steps;
  total = scans && isfinite(most) ? most : fmin(total, most);
  return total < 1e18 ? (int64_t)total : -1;
}

static shardeal_status take_step(job *run, shardeal_error *error) {
  if (cli_was_signalled()) shardeal_sampler_request_stop(run->sampler);
  shardeal_batch *batch;
  shardeal_status status = shardeal_sampler_next(run->sampler, &batch, error);
  if (status) return status;
  if (run->trace) status = trace_batch(run, batch, error);
  if (!status && run->dump) status = cli_dump_add(run->dump, batch, error);
  if (!status && !cli_was_signalled()) cli_sleep(run->step_seconds);
  if (status)
    shardeal_sampler_give_back(run->sampler, batch); /* or closing could save it as done */
  else
    shardeal_batch_release(batch);
  return status;
}

static shardeal_status take_steps(job *run, shardeal_error *error) {
  const cli_call *call = run->call;
  int64_t first = shardeal_sampler_run_step(run->sampler), done = first;
  int64_t total = call->rank == 0 && !call->quiet ? expected_steps(run) : -1;
  shl_progress progress = shl_progress_start(cli_shows_progress(call), "run", total, "steps");
  progress.first = progress.done = first;
  cli_place start = next_place(run->sampler);

  double started = cli_now();
  shardeal_status status;
  while ((status = take_step(run, error)) == SHARDEAL_OK) {
    if (done == first && first > 0)
      cli_say(call, "resumed at epoch %" PRId64 ", step %" PRId64, start.epoch, start.step);
    shl_progress_update(&progress, ++done);
  }
  run->report.most.seconds = cli_now() - started;
  if (status < 0) return status;

  if (status == SHARDEAL_END) progress.total = done;
  if (done > first) shl_progress_finish(&progress);
  if (status == SHARDEAL_END && done == first && first > 0)
    cli_say(call, "nothing to do: the state in '%s' is at the run's end",
            shardeal_options_get(call->options, "state"));
  cli_run_report_take(&run->report, run->sampler);
  run->end = next_place(run->sampler);
  return status;
}

/* A rank that can't write closes the sampler, which releases the others and saves no state. They
 * see SHARDEAL_ERROR_CLOSED, and leave it to that rank to name the cause. */
static shardeal_status close_job(job *run, shardeal_status status, shardeal_error *error) {
  if (status == SHARDEAL_ERROR_TIMEOUT) return status;
  status = cli_trace_close(run->trace, status, error);
  status = cli_dump_close(run->dump, status, error);
  shardeal_error closing;
  shardeal_status closed = shardeal_sampler_close(run->sampler, &closing);
  if (closed == SHARDEAL_ERROR_TIMEOUT || (closed && status >= 0))
    status = shardeal_fail(error, closed, "%s", closing.message);
  shardeal_dataset_close(run->dataset);
  shardeal_status agreed =
      cli_agree(run->call, status == SHARDEAL_ERROR_CLOSED ? SHARDEAL_OK : status, error);
  return agreed ? agreed : status;
}

static void say_stopped(const job *run) {
  const char *state = shardeal_options_get(run->call->options, "state");
  cli_say(run->call, "stopped by a signal before epoch %" PRId64 ", step %" PRId64 "; %s%s%s",
          run->end.epoch, run->end.step,
          state ? "the state is saved in '" : "give --state FILE to be able to resume",
          state ? state : "", state ? "'" : "");
}

static shardeal_status run_job(const cli_call *call, shardeal_error *error) {
  job run = {.call = call, .rank = call->rank, .ranks = call->ranks};
  shardeal_status status = cli_real(call, "step-seconds", 0, 86400, &run.step_seconds, error);
  status = cli_agree(call, status ? status : check_dump_spares_inputs(call, error), error);
  if (!status) status = open_sampler(&run, error);
  if (!status) status = cli_agree(call, open_records(&run, error), error);
  if (!status) status = take_steps(&run, error);
  status = close_job(&run, status, error);
  if (status < 0) return status;

  bool stopped = status == SHARDEAL_STOPPED;
  if (stopped) say_stopped(&run);
  status = cli_run_report_print(call, &run.report, stopped, error);
  return stopped ? SHARDEAL_STOPPED : status;
}

static const cli_option options[] = {
    {"trace", "DIR", .help = "write each step's ids and sizes to DIR/rank-R.jsonl"},
    {"dump", "DIR", .help = "write each batch to DIR/rank-R.h5"},
    {"json", .help = "print the figures as one JSON object"},
    {"step-seconds", "X", "sleep this long in each step, as a trainer would compute", .own = true},
    {0},
};

const cli_command cli_run = {
    .name = "run",
    .operands = "FILE...",
    .fewest_operands = 1,
    .most_operands = CLI_ANY_NUMBER,
    .summary = "deal a data set out as batches, and report the speed",
    .description =
        "Does all that a training job does to get its batches, and reports the speed, the time "
        "waited, the bytes moved, the balance and the memory. The files are one data set. Give one "
        "of --batch-size, --global-batch, --schedule and --max-rows.\n"
        "\n"
        "SIGUSR1, SIGTERM or SIGINT to any rank stops all ranks after the same step, with the exit "
        "status 75. With --state, the same command then resumes, on any number of ranks. A resumed "
        "run appends to its traces and dumps, and a fresh one replaces them.",
    .examples = "mpirun -np 4 shardeal run mol.h5 --batch-size 32\n"
                "shardeal run mol.h5 --global-batch 256 --epochs 10 --state run.state\n"
                "shardeal run mol.h5 --max-rows node=2000 --trace traces\n"
                "shardeal run atoms.h5 --cutoff 6 --max-rows edge=60000 --cost edge",
    .options = options,
    .takes_sampler_options = true,
    .takes_format_options = true,
    .among_workers = CLI_EACH_SHARES,
    .catches_signals = true,
    .run = run_job,
};
