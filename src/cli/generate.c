#include "output.h"
#include "workload.h"

static shardeal_status generate(const cli_call *call, shardeal_error *error) {
  const char *path = cli_value(call, "output");
  cli_workload workload;
  int64_t gzip = 0;
  shardeal_status status = cli_workload_find(call->operands[0], &workload, error);
  if (!status) status = cli_integer(call, "samples", 1, CLI_MOST_SAMPLES, &workload.samples, error);
  if (!status) status = cli_unsigned(call, "seed", &workload.seed, error);
  if (!status) status = cli_integer(call, "gzip", 0, 9, &gzip, error);
  workload.gzip = (int)gzip;
  if (!status) status = cli_workload_write(call, &workload, path, error);
  if (!status)
    cli_print(call, "%s: %s samples of %s\n", cli_plain(path).text,
              cli_count(workload.samples).text, workload.name);
  return status;
}

static const cli_option options[] = {
    {"output", "OUT.h5", "the file to write", .letter = 'o', .required = true},
    {"samples", "N", .help = "how many samples (default: as listed above)"},
    {"seed", "S", .help = "the seed of the samples (default 0)"},
    {"gzip", "LEVEL", .help = "compress the fields, at a level from 1 to 9"},
    {0},
};

const cli_command cli_generate = {
    .name = "generate",
    .operands = "mol|cat|table|tokens|crystals|clusters",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "write a made-up data set, for trials and benchmarks",
    .description =
        "Writes random samples with the shapes of a real data set. A sample depends on "
        "the seed and its id alone, so any number of ranks write the same data.\n"
        "\n"
        "  mol        130,000 molecules of about 18 nodes, with 2.07 edges a node\n"
        "  cat          6,000 catalyst surfaces of about 75 nodes, with 36 edges a node\n"
        "  table    4,000,000 rows of 32 numbers and a label\n"
        "  tokens     500,000 sequences with a median of 100 tokens\n"
        "  crystals    20,000 periodic cells with a median of 20 atoms, and no edges\n"
        "  clusters    20,000 balls with a median of 45 atoms, and no edges",
    .examples = "shardeal generate mol -o mol.h5\n"
                "mpirun -np 4 shardeal generate cat -o cat.h5 --samples 100000",
    .options = options,
    .among_workers = CLI_FIRST_WRITES,
    .run = generate,
};
