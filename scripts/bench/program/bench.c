#include "bench.h"

#include "dataset.h"
#include "signals.h"
#include "workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_WORKLOADS 16
#define FILE_BATCH_SIZE 128

static const char *const part_names[BENCH_PARTS + 2] = {"core",  "threads",  "ranks",   "draws",
                                                        "open",  "exchange", "overlap", "block",
                                                        "spill", "files",    "plan",    "all"};

/* Takes the next entry off a list with commas. False after the last. */
static bool next_entry(const char **list, cli_text *entry) {
  if (!*list) return false;
  size_t length = strcspn(*list, ",");
  snprintf(entry->text, sizeof entry->text, "%.*s", (int)length, *list);
  *list = (*list)[length] ? *list + length + 1 : NULL;
  return true;
}

/* Leaves out the parts that this job can't measure, and says how to get them. */
static void drop_impossible_parts(bench_session *session) {
  const cli_call *call = session->call;
  bool *parts = session->parts;
  for (int part = 0; call->ranks == 1 && part < BENCH_PARTS; part++) {
    if (!parts[part] || (part != BENCH_RANKS && part != BENCH_EXCHANGE)) continue;
    cli_say(call, "the part '%s' needs several ranks: mpirun -np 2 shardeal bench --parts %s",
            part_names[part], part_names[part]);
    parts[part] = false;
  }
  if (parts[BENCH_THREADS] && session->cores.bound < 2) {
    cli_say(call, "the part 'threads' needs a second core: give mpirun --bind-to none");
    parts[BENCH_THREADS] = false;
  }
}

static shardeal_status choose_parts(bench_session *session, shardeal_error *error) {
  const char *list = cli_value(session->call, "parts");
  if (!list) list = "core,threads,ranks,draws,open";
  if (!cli_flag(session->call, "parts") && session->cores.hosts > 1)
    session->parts[BENCH_EXCHANGE] = session->parts[BENCH_OVERLAP] = true;
  for (cli_text entry; next_entry(&list, &entry);) {
    int choice;
    shardeal_status status = cli_choose("part", entry.text, part_names, &choice, error);
    if (status) return status;
    for (int part = 0; part < BENCH_PARTS; part++)
      session->parts[part] |= choice == part || choice == BENCH_PARTS;
  }
  return SHARDEAL_OK;
}

static shardeal_status refuse_idle_options(const cli_call *call, shardeal_error *error) {
  static const char *const own[] = {"epochs",  "steps",    "seed", "state",
                                    "as-rank", "replicas", NULL};
  for (const char *const *name = own; *name; name++)
    if (shardeal_options_get(call->options, *name))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "bench takes no --%s: it chooses its own runs", *name);
  static const char *const generated[] = {"workloads", "samples", "folder", NULL};
  for (const char *const *name = generated; call->operand_count > 0 && *name; name++)
    if (cli_flag(call, *name))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "--%s is for generated data, and doesn't go with a FILE", *name);
  return SHARDEAL_OK;
}

static shardeal_status read_options(bench_session *session, shardeal_error *error) {
  const cli_call *call = session->call;
  const char *cutoff = shardeal_options_get(call->options, "cutoff");
  if (cutoff) snprintf(session->cutoff.text, sizeof session->cutoff.text, "%s", cutoff);
  shardeal_status status = refuse_idle_options(call, error);
  if (!status)
    status = cli_integer(call, "repeats", 1, BENCH_MOST_REPEATS, &session->repeats, error);
  if (!status) status = cli_real(call, "seconds", 0.001, 3600, &session->seconds, error);
  if (!status) status = cli_integer(call, "plan-ranks", 1, INT_MAX, &session->plan_ranks, error);
  if (!status) status = choose_parts(session, error);
  if (status || !cli_flag(call, "json")) return status;
  session->results = json_array();
  return session->results
             ? SHARDEAL_OK
             : shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory for the results");
}

/* Measures the data set that the call's operands name. */
static shardeal_status measure(bench_session *session, const cli_call *files,
                               shardeal_error *error) {
  shardeal_dataset *dataset;
  shardeal_status status = cli_open_dataset(files, &dataset, NULL, error);
  if (status) return status;
  session->paths = files->operands;
  session->path_count = files->operand_count;
  session->samples = shardeal_dataset_size(dataset);
  session->bytes = shardeal_dataset_total_bytes(dataset);
  session->is_table = shardeal_schema_level_count(shardeal_dataset_schema(dataset)) == 0;
  cli_say_notes(files, dataset, 0, 0);
  shardeal_dataset_close(dataset);
  if (session->samples == 0)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "there are no samples to measure");
  if (!session->results)
    cli_print(files, "%s: %s samples, %s\n", cli_plain(session->name).text,
              cli_count(session->samples).text, cli_bytes((double)session->bytes).text);

  status = bench_collate(session, error);
  if (!status) status = bench_open(session, error);
  if (!status) status = bench_network(session, error);
  if (!status) status = bench_block(session, error);
  if (!status) status = bench_spill(session, error);
  if (!status) status = bench_files(session, error);
  if (!status) status = bench_plan(session, error);
  return status;
}

static shardeal_status measure_workload(bench_session session, const cli_workload *workload,
                                        shardeal_error *error) {
  const cli_call *call = session.call;
  const char *folder = cli_value(call, "folder");
  long process = getpid();
  shardeal_status status = shardeal_broadcast(call->comm, SHARDEAL_OK, &process, sizeof process, 0,
                                              call->options, error);
  if (status) return status;
  cli_text path;
  snprintf(path.text, sizeof path.text, "%s/shardeal-bench-%ld-%s.h5", folder ? folder : ".",
           process, workload->name);
  cli_call files = *call;
  files.operands = &(const char *){path.text};
  files.operand_count = 1;
  files.quiet = true;
  session.name = workload->name;
  session.batch_size = workload->batch_size;
  if (workload->cutoff > 0 && !*session.cutoff.text)
    snprintf(session.cutoff.text, sizeof session.cutoff.text, "%.17g", workload->cutoff);

  cli_catch_signals(); /* an interrupt must not leave the file behind */
  status = cli_workload_write(&files, workload, path.text, error);
  if (status) return status;
  status = measure(&session, &files, error);
  if (call->rank == 0) unlink(path.text);
  return status;
}

static shardeal_status measure_workloads(const bench_session *session, shardeal_error *error) {
  const cli_call *call = session->call;
  const char *list =
      cli_flag(call, "workloads") ? cli_value(call, "workloads") : CLI_WORKLOAD_NAMES;
  cli_workload workloads[MOST_WORKLOADS];
  int count = 0;
  shardeal_status status = SHARDEAL_OK;
  for (cli_text entry; !status && next_entry(&list, &entry); count++) {
    if (count == MOST_WORKLOADS)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "--workloads has too many entries");
    status = cli_workload_find(entry.text, &workloads[count], error);
    if (!status)
      status = cli_integer(call, "samples", 1, CLI_MOST_SAMPLES, &workloads[count].samples, error);
  }
  for (int i = 0; !status && i < count; i++)
    status = measure_workload(*session, &workloads[i], error);
  return status;
}

static shardeal_status bench(const cli_call *call, shardeal_error *error) {
  bench_session session = {.call = call,
                           .repeats = 5,
                           .seconds = 0.2,
                           .plan_ranks = 16384,
                           .name = call->operands[0],
                           .batch_size = FILE_BATCH_SIZE};
  shardeal_status status = bench_cores_find(call, &session.cores, error);
  if (!status) status = cli_agree(call, read_options(&session, error), error);
  if (!status) {
    drop_impossible_parts(&session);
    status =
        call->operand_count ? measure(&session, call, error) : measure_workloads(&session, error);
  }
  if (!status && session.results)
    status = cli_print_json(call,
                            json_pack("{si si sO}", "ranks", call->ranks, "hosts",
                                      session.cores.hosts, "results", session.results),
                            error);
  json_decref(session.results);
  return status;
}

static int thread_level(const cli_call *call) {
  return cli_flag(call, "funneled") ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE;
}

static const cli_option options[] = {
    {"parts", "PART,...|all",
     .help = "default: core, threads, ranks, draws and open; on several hosts, exchange and "
             "overlap too"},
    {"repeats", "N", .help = "of each case (default 5)"},
    {"seconds", "X", .help = "the length of a repeat (default 0.2); slow links need more"},
    {"workloads", "NAME,...", .help = "without a FILE: what to generate (default: all)"},
    {"samples", "N", .help = "without a FILE: the size of each workload"},
    {"folder", "DIR", .help = "without a FILE: where all hosts can write for a while (default .)"},
    {"plan-ranks", "P", .help = "the job that the part plan works out (default 16384)"},
    {"funneled", .help = "ask for MPI_THREAD_FUNNELED, which some MPIs need for MPI_Get"},
    {"json", .help = "print the figures as one JSON object"},
    {0},
};

const cli_command cli_bench = {
    .name = "bench",
    .operands = "[FILE...]",
    .most_operands = CLI_ANY_NUMBER,
    .summary = "measure the speed against baselines, on this machine or cluster",
    .description =
        "Measures the files as one data set, or else the workloads of 'shardeal generate'. Each "
        "figure is the median of repeats that take turns with those of its baseline. A rank is "
        "pinned to one core. Under mpirun, the cases for one rank run while the others sleep.\n"
        "\n"
        "  core      one core, against memcpy of a batch's bytes, and on a table a bare gather\n"
        "  threads   two threads, or --threads, and a sampler with no flags, against one core\n"
        "  ranks     all ranks, against one core\n"
        "  draws     a split, and draws with replacement, against one core\n"
        "  open      opening and loading, against a plain H5Dread of each field\n"
        "  exchange  against per-sample MPI_Get, and a bare MPI_Alltoallv\n"
        "  overlap   the wait of a trainer that sleeps twice a batch's production time\n"
        "  block     the block shuffle in an eighth of the data's size, or in --memory,\n"
        "            against reading the files in sequence, cached and cold\n"
        "  spill     an epoch out of a spill in --spill or '.', under the same cap,\n"
        "            against as many random reads of the file, from the disk\n"
        "  files     shuffled batches straight from the files, against a bare loop with a\n"
        "            pread for the offsets and for each field, cached and cold\n"
        "  plan      the order alone, and one rank's planning in a large job\n"
        "\n"
        "The first five hold all the data on rank 0. A FILE's batches have 128 samples, unless a "
        "sampler option says otherwise. With --cutoff, core adds the pass that counts the edges.",
    .examples = "mpirun -np 2 --bind-to none shardeal bench\n"
                "srun --mpi=pmix shardeal bench data.h5 --batch-size 32 --parts exchange,overlap",
    .options = options,
    .takes_sampler_options = true,
    .among_workers = CLI_FIRST_WRITES,
    .thread_level = thread_level,
    .run = bench,
};
