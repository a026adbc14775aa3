#include "dataset.h"
#include "launch/progress.h"
#include "trace.h"

#include <inttypes.h>
#include <math.h>

/* The samples, each level's rows, and the cost. */
#define MOST_LOADS (SHARDEAL_MAX_LEVELS + 2)

/* Something that a rank gets an amount of in each step. */
typedef struct load {
  const char *name;
  int64_t budget; /* -1 for none */
  double total;   /* over all ranks and steps */
  double busiest; /* the largest amount of each step, summed */
  double largest; /* in the current step */
} load;

typedef struct survey {
  const cli_call *call;
  int64_t ranks, ranks_per_host;
  shardeal_dataset *dataset;
  shardeal_plan *plan;
  shl_stages counting;
  cli_trace *trace;
  int levels, load_count;
  const int32_t *row_counts[SHARDEAL_MAX_LEVELS];
  load loads[MOST_LOADS];
  int64_t steps, samples;
} survey;

static shardeal_status read_options(survey *run, shardeal_error *error) {
  const cli_call *call = run->call;
  shardeal_status status = cli_integer(call, "ranks", 1, INT_MAX, &run->ranks, error);
  if (!status)
    status = cli_integer(call, "ranks-per-host", 1, INT_MAX, &run->ranks_per_host, error);
  if (run->ranks_per_host > run->ranks) run->ranks_per_host = run->ranks;
  if (!status && cli_option_is(call, "epochs", "forever") &&
      !shardeal_options_get(call->options, "steps"))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "a plan of --epochs forever would never end; give --steps too");
  return status;
}

static void add_load(survey *run, const char *name, int64_t budget) {
  run->loads[run->load_count++] = (load){.name = name, .budget = budget};
}

static shardeal_status open_plan(survey *run, shardeal_error *error) {
  const shardeal_options *options = run->call->options;
  shardeal_status status = cli_open_dataset(run->call, &run->dataset, NULL, error);
  cli_show_passes(run->call, &run->counting);
  if (!status)
    status = shardeal_plan_open(run->dataset, options, (int)run->ranks, &run->plan, error);
  if (status) return status;
  cli_say_notes(run->call, run->dataset, shardeal_plan_seed(run->plan),
                shardeal_plan_oversized(run->plan));

  const shardeal_schema *schema = shardeal_plan_schema(run->plan);
  run->levels = shardeal_schema_level_count(schema);
  add_load(run, "sample", shardeal_plan_budget(run->plan, "sample"));
  for (int level = 0; !status && level < run->levels; level++) {
    const char *name = shardeal_schema_level(schema, level);
    add_load(run, name, shardeal_plan_budget(run->plan, name));
    status = shardeal_plan_row_counts(run->plan, name, &run->row_counts[level], error);
  }
  const char *cost = shardeal_options_get(options, "cost");
  if (cost && shardeal_schema_find_level(schema, cost) < 0) add_load(run, cost, -1);
  return status;
}

static void count(load *of, double amount) {
  of->total += amount;
  of->largest = fmax(of->largest, amount);
}

static shardeal_status open_trace(survey *run, cli_place start, shardeal_error *error) {
  cli_rank_files files = {cli_value(run->call, "trace"), 0, (int)run->ranks, (int)run->ranks};
  if (!files.folder || run->trace) return SHARDEAL_OK;
  return cli_trace_open(&files, start, shardeal_plan_schema(run->plan), &run->trace, error);
}

static shardeal_status survey_share(survey *run, int rank, shardeal_error *error) {
  const shardeal_share *share;
  shardeal_status status = shardeal_plan_share(run->plan, rank, &share, error);
  if (status) return status;
  if (rank % cli_replicas(run->call) == 0) run->samples += share->samples;
  count(&run->loads[0], (double)share->samples);
  int64_t rows[SHARDEAL_MAX_LEVELS];
  for (int level = 0; level < run->levels; level++) {
    rows[level] = 0;
    for (int64_t i = 0; i < share->samples; i++)
      rows[level] += run->row_counts[level][share->ids[i]];
    count(&run->loads[1 + level], (double)rows[level]);
  }
  if (run->load_count > 1 + run->levels) count(&run->loads[1 + run->levels], share->cost);

  cli_trace_line line = {.place = {share->epoch, share->step},
                         .rank = rank,
                         .ids = share->ids,
                         .samples = share->samples,
                         .filler = share->filler,
                         .rows = rows,
                         .weight = share->weight};
  status = open_trace(run, line.place, error);
  return !status && run->trace ? cli_trace_add(run->trace, &line, error) : status;
}

static shardeal_status survey_steps(survey *run, shardeal_error *error) {
  shl_progress progress = shl_progress_start(cli_shows_progress(run->call), "plan", -1, "steps");
  shardeal_status status;
  while ((status = shardeal_plan_next(run->plan, error)) == SHARDEAL_OK) {
    for (int rank = 0; !status && rank < run->ranks; rank++)
      status = survey_share(run, rank, error);
    if (status) return status;
    for (load *of = run->loads; of < run->loads + run->load_count; of++) {
      of->busiest += of->largest;
      of->largest = 0;
    }
    shl_progress_update(&progress, ++run->steps);
  }
  if (status < 0) return status;
  shl_progress_finish(&progress);
  /* A fresh plan without steps still replaces the old traces. */
  if (shardeal_options_get(run->call->options, "state")) return SHARDEAL_OK;
  return open_trace(run, (cli_place){0, 0}, error);
}

static double mean_of(const survey *run, const load *of) {
  return run->steps ? of->total / (double)run->steps / (double)run->ranks : 0;
}

static double imbalance_of(const survey *run, const load *of) {
  return of->total > 0 ? of->busiest * (double)run->ranks / of->total : 1;
}

static double fill_of(const survey *run, const load *of) {
  return mean_of(run, of) / (double)of->budget;
}

static json_t *as_json(const survey *run, int64_t rank_bytes, int64_t host_bytes) {
  json_t *mean = json_object(), *imbalance = json_object(), *fill = json_object();
  for (const load *of = run->loads; of < run->loads + run->load_count; of++) {
    cli_text name = cli_plain(of->name);
    json_object_set_new(mean, name.text, json_real(mean_of(run, of)));
    json_object_set_new(imbalance, name.text, json_real(imbalance_of(run, of)));
    if (of->budget > 0) json_object_set_new(fill, name.text, json_real(fill_of(run, of)));
  }
  // clang-format off
  return json_pack("{sI sI sI sI so so so sI sI sI}",
      "samples", (json_int_t)run->samples,
      "steps", (json_int_t)run->steps,
      "ranks", (json_int_t)run->ranks,
      "ranks_per_host", (json_int_t)run->ranks_per_host,
      "mean", mean,
      "imbalance", imbalance,
      "fill", fill,
      "oversized", (json_int_t)shardeal_plan_oversized(run->plan),
      "rank_memory_bytes", (json_int_t)rank_bytes,
      "host_memory_bytes", (json_int_t)host_bytes);
  // clang-format on
}

static shardeal_status print_survey(const survey *run, shardeal_error *error) {
  const cli_call *call = run->call;
  uint64_t seed = shardeal_plan_seed(run->plan);
  int64_t rank_bytes, host_bytes, oversized = shardeal_plan_oversized(run->plan);
  shardeal_plan_memory(run->plan, (int)run->ranks_per_host, &rank_bytes, &host_bytes);
  if (cli_flag(call, "json"))
    return cli_print_json_with_seed(call, as_json(run, rank_bytes, host_bytes), seed, error);

  cli_print(call, "samples   %s\n", cli_count(run->samples).text);
  cli_print(call, "steps     %s\n", cli_count(run->steps).text);
  cli_print(call, "ranks     %s, with %s on each host\n", cli_count(run->ranks).text,
            cli_count(run->ranks_per_host).text);
  cli_print(call, "memory    about %s on each rank, and %s on each host\n",
            cli_bytes((double)rank_bytes).text, cli_bytes((double)host_bytes).text);
  if (oversized > 0) cli_print(call, "oversized %s left out\n", cli_count(oversized).text);
  cli_print(call, "seed      %" PRIu64 "\n\n", seed);
  cli_print(call, "%-16s %14s %24s %8s\n", "", "mean a batch", "balance (busiest/mean)", "fill");
  for (const load *of = run->loads; of < run->loads + run->load_count; of++) {
    cli_print(call, "%-16s %14.1f %24.3f", cli_plain(of->name).text, mean_of(run, of),
              imbalance_of(run, of));
    if (of->budget > 0)
      cli_print(call, " %7.1f%%\n", 100 * fill_of(run, of));
    else
      cli_print(call, " %8s\n", "-");
  }
  return SHARDEAL_OK;
}

static shardeal_status plan(const cli_call *call, shardeal_error *error) {
  if (call->rank != 0) return SHARDEAL_OK;
  cli_call alone = *call;
  alone.comm = MPI_COMM_SELF;
  alone.ranks = 1;
  survey run = {.call = &alone, .ranks_per_host = 1};
  shardeal_status status = read_options(&run, error);
  if (!status) status = open_plan(&run, error);
  if (!status) status = survey_steps(&run, error);
  status = cli_trace_close(run.trace, status, error);
  if (!status) status = print_survey(&run, error);
  shardeal_plan_close(run.plan);
  shardeal_dataset_close(run.dataset);
  return status;
}

static const cli_option options[] = {
    {"ranks", "P", "the number of ranks to plan for", .required = true},
    {"ranks-per-host", "K", .help = "for the estimate of the memory (default 1)"},
    {"trace", "DIR", .help = "write each step's ids and sizes to DIR/rank-R.jsonl"},
    {"json", .help = "print the figures as one JSON object"},
    {0},
};

const cli_command cli_plan = {
    .name = "plan",
    .operands = "FILE...",
    .fewest_operands = 1,
    .most_operands = CLI_ANY_NUMBER,
    .summary = "work out a run on any number of ranks, without a job",
    .description = "Works out which samples each of P ranks would get in each step, and prints the "
                   "balance, the fill of the budgets, and the memory that the job will need. It "
                   "takes one process, and reads only sizes, costs and weights, and with --cutoff "
                   "the atoms. Its trace is the "
                   "same as that of 'shardeal run' on P ranks.\n"
                   "\n"
                   "With --state it starts at the saved step, and never writes that file.",
    .examples = "shardeal plan mol.h5 --ranks 512 --batch-size 32 --cost edge\n"
                "shardeal plan mol.h5 --ranks 8 --max-rows node=2000 --trace traces",
    .options = options,
    .takes_sampler_options = true,
    .takes_format_options = true,
    .run = plan,
};
