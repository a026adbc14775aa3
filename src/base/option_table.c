#include "base/option_table.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static bool is_number(const char *item) {
  double value;
  return item && shd_parse_real(item, &value);
}

static bool is_one_number_or_two(const char *item) {
  double value;
  const char *rest = item ? shd_scan_real(item, &value) : NULL;
  return rest && (!*rest || (*rest == ':' && is_number(rest + 1)));
}

static bool is_between(const char *item, int64_t lowest, int64_t highest) {
  int64_t value;
  return item && shd_parse_integer(item, &value) && value >= lowest && value <= highest;
}

static bool is_size(const char *item) {
  return is_between(item, 1, SHD_LARGEST_COUNT);
}

static bool is_size_or_none(const char *item) {
  return !item || is_size(item);
}

static bool is_marker_count(const char *item) {
  return is_between(item, 0, 1000000);
}

static bool is_fraction(const char *item) {
  double value;
  return item && shd_parse_real(item, &value) && value > 0 && value <= 1;
}

static bool is_type_or_none(const char *item) {
  shardeal_type type;
  return !item || !shardeal_type_parse(item, &type, NULL);
}

static bool is_edge_field(const char *item) {
  return strcmp(item, "offset") == 0 || strcmp(item, "vector") == 0 || strcmp(item, "length") == 0;
}

static bool is_direction_or_none(const char *item) {
  return !item || strcmp(item, "vector") == 0 || strcmp(item, "tensor") == 0 ||
         strcmp(item, "scalar") == 0;
}

static bool is_given(const char *item) {
  return item && *item;
}

static bool is_step_size(double number) {
  return number == floor(number) && number >= 1 && number <= (double)SHD_LARGEST_COUNT;
}

static bool is_weight(double number) {
  return number >= 0;
}

static bool is_whole(double number) {
  return number == floor(number) && fabs(number) < 0x1p53;
}

static const shd_table_form SIZES = {is_step_size, .number = "a size of 1 or more"};
static const shd_table_form WEIGHTS = {is_weight, .number = "a weight of 0 or more"};
static const shd_table_form REPEATS = {is_weight, .number = "a number of 0 or more"};
static const shd_table_form OFFSETS = {is_whole, "a whole number of samples", "FIELD:OFFSET/OFFSET",
                                       .has_source = true};
static const shd_table_form CHANNELS = {
    is_whole, "a whole number", "numbers such as 0/3/7, or 0/3/7@1 with an axis", .has_axis = true};
static const shd_table_form VALUES = {is_whole, "a whole number below 2^53",
                                      .text = "whole numbers such as 1/6/8"};
static const shd_table_form REFERENCES = {NULL, "a finite number",
                                          "ELEMENT:VALUE/ELEMENT:VALUE and so on",
                                          .pairing = SHD_NEIGHBOURS_PAIR};
static const shd_table_form MEANS = {NULL, "a finite number",
                                     "MEAN:DEVIATION, or as many of each, such as 1/2:3/4",
                                     .pairing = SHD_HALVES_PAIR, .has_axis = true};

enum {
  FILES = SHARDEAL_SCOPE_OPENING,
  DATA = SHARDEAL_SCOPE_OPENING | SHARDEAL_SCOPE_MAKING,
  TRAINING = SHARDEAL_SCOPE_TRAINING,
  SAMPLERS = SHARDEAL_SCOPE_TRAINING | SHARDEAL_SCOPE_EVALUATION,
  STATISTICS = SHARDEAL_SCOPE_STATISTICS,
  EVERYWHERE = DATA | SAMPLERS | STATISTICS,
  SIZE = SHARDEAL_SCOPE_SIZE,
  BUDGET = SHARDEAL_SCOPE_BUDGET
};

/* A row: where the option applies, its help, and then its type with its member of shd_settings. */
#define OPTION(scopes, name, value, topic, help, ...)                                              \
  { {name, value, topic, help, (scopes)&FILES, scopes}, __VA_ARGS__ }
#define AS(type, name) .syntax = SHD_SYNTAX_##type, .member = offsetof(shd_settings, name)
#define CHOICE(name, default_word, ...)                                                            \
  AS(CHOICE, name), .fallback = (default_word), .words = {__VA_ARGS__}
#define FLAG(name) CHOICE(name, "off", "off", "on")
#define COUNT(name, least, most) AS(COUNT, name), .lowest = (least), .highest = (most)
#define ANY SHD_LARGEST_COUNT
#define EACH(type, name, check, wanted) AS(type, name), .accepts = (check), .expected = (wanted)
#define TABLES(name, of) AS(TABLES, name), .form = &(of)

const shd_option_rule shd_option_rules[] = {
    OPTION(EVERYWHERE, "fields", "a,b", "data",
           "read only these fields; paths inside the file work too", AS(LIST, fields)),
    OPTION(DATA, "sample-axis", "FIELD", "data",
           "where arrays differ in length: the samples run along this one's first axis",
           AS(TEXT, sample_axis)),
    OPTION(DATA, "roles", "ROLE=FIELD,...", "data",
           "say which field is the energy, the forces and so on; ROLE=none leaves a role empty",
           AS(PAIRS, roles)),
    OPTION(DATA, "units", "FIELD=UNITS,...", "data",
           "say what fields are measured in, such as pos=bohr",
           EACH(PAIRS, units, is_given, "FIELD=UNITS")),
    OPTION(FILES, "decode", NULL, "data",
           "decode=off gives the stored numbers, without netCDF's scales and missing values",
           CHOICE(decode, "auto", "off", "on", "auto")),
    OPTION(FILES, "unwritten", "refuse|fill", "data",
           "fill gives the fill value for what a file never wrote (default refuse)",
           CHOICE(fills_unwritten, "refuse", "refuse", "fill")),
    OPTION(DATA, "missing", "refuse|fill", "data",
           "fill joins files whose fields differ, with has_NAME and source (default refuse)",
           CHOICE(fills_missing, "refuse", "refuse", "fill")),
    OPTION(DATA, "shared-memory", "auto|off", "data",
           "off treats each rank as a host of its own (default auto)",
           CHOICE(shared_memory, "auto", "off", "auto")),
    OPTION(DATA, "copies", "N", "data",
           "whole copies of the data, each held by a group of hosts (default 1)",
           COUNT(copies, 1, INT_MAX), .fallback = "1"),
    OPTION(DATA, "memory", "SIZE", "data", "a cap per rank, such as 4G; it never changes the order",
           AS(SIZE, memory)),
    OPTION(DATA | SAMPLERS, "hold", "auto|memory|files", "data",
           "memory loads the samples first, and files never does (default auto)",
           CHOICE(hold, "auto", "auto", "memory", "files")),
    OPTION(DATA, "spill", "DIR", "data",
           "keep the shards in DIR on each host's own disk, not in memory", AS(TEXT, spill),
           .is_own = true),
    OPTION(EVERYWHERE, "timeout", "SECONDS", "data",
           "how long to wait for a silent rank, or never (default 1800)", AS(SECONDS, timeout),
           .fallback = SHD_TEXT_OF(SHD_DEFAULT_TIMEOUT), .is_own = true),
    OPTION(SAMPLERS | SIZE, "batch-size", "B", "steps", "samples per rank and step",
           COUNT(batch_size, 1, ANY)),
    OPTION(SAMPLERS | SIZE, "global-batch", "G|all", "steps", "samples per step, over all ranks",
           COUNT(global_batch, 1, ANY), .words = {"all"}),
    OPTION(SAMPLERS | SIZE, "schedule", "8,16,32", "steps",
           "global batch sizes from the run's first step on; the last one repeats",
           TABLES(schedule, SIZES)),
    OPTION(TRAINING, "tail", "balance|keep|drop|pad", "steps",
           "what happens to an epoch's last, short step (default balance)",
           CHOICE(tail, "balance", "balance", "keep", "drop", "pad")),
    OPTION(SAMPLERS, "fill-empty", NULL, "steps",
           "a rank that would get no sample gets one as filler, with the weight 0",
           FLAG(fill_empty)),
    OPTION(TRAINING, "epochs", "N|forever", "steps",
           "epochs in the run, across resumes (default 1)", COUNT(epochs, 0, ANY), .fallback = "1",
           .words = {"forever"}),
    OPTION(TRAINING, "steps", "N", "steps", "steps in the run, across resumes (default: no limit)",
           COUNT(steps, 0, ANY), .fallback = "forever", .words = {"forever"}),
    OPTION(SAMPLERS, "seed", "S|random", "order", "the seed of the order (default 0)",
           AS(SEED, seed), .fallback = "0", .words = {"random"}),
    OPTION(TRAINING, "shuffle", "global|local|block|none", "order",
           "local shuffles each shard; block is for data larger than memory (default global)",
           CHOICE(shuffle, "global", "global", "local", "block", "none")),
    OPTION(TRAINING | STATISTICS, "split", "8,1,1", "order", "the weights of a random split",
           TABLES(split, WEIGHTS)),
    OPTION(TRAINING | STATISTICS, "part", "K", "order",
           "the part of the split to sample from, from 0", COUNT(part, 0, ANY)),
    OPTION(TRAINING | STATISTICS, "split-seed", "S", "order", "the split's own seed (default 0)",
           AS(SEED, split_seed), .fallback = "0"),
    OPTION(TRAINING | STATISTICS, "overlap", NULL, "order",
           "let the parts of a split of windows share steps", FLAG(overlap)),
    OPTION(TRAINING, "replace", NULL, "order", "draw with replacement", FLAG(replace)),
    OPTION(TRAINING, "weights", "FIELD", "order", "draw with replacement, by a weight per sample",
           AS(TEXT, weights)),
    OPTION(TRAINING, "mix", "3,1", "order", "draw with replacement, by a share per file",
           TABLES(mix, WEIGHTS)),
    OPTION(TRAINING, "repeat", "1,4", "order",
           "how many times each file or part comes in an epoch; fractions work too",
           TABLES(repeat, REPEATS)),
    OPTION(TRAINING, "draws", "N", "order", "samples in an epoch (default: as many as there are)",
           COUNT(draws, 1, ANY)),
    OPTION(TRAINING, "block", "N", "order",
           "neighbouring samples that the block shuffle reads together", COUNT(block, 1, ANY)),
    OPTION(TRAINING, "window", "N", "order", "samples that the block shuffle mixes, over all ranks",
           COUNT(window, 1, ANY)),
    OPTION(SAMPLERS, "cost", "LEVEL|FIELD", "work",
           "deal each step so that the ranks' summed costs are even", AS(TEXT, cost)),
    OPTION(SAMPLERS | SIZE | BUDGET, "max-rows", "LEVEL=N,...", "work",
           "a budget per rank and step, with padding; sample=B limits samples",
           EACH(PAIRS, max_rows, is_size, "LEVEL=N, with N of 1 or more")),
    OPTION(SAMPLERS | SIZE | BUDGET, "max-padded-rows", "LEVEL=N,...", "work",
           "a budget on a rank's samples times the longest",
           EACH(PAIRS, max_padded_rows, is_size, "LEVEL=N, with N of 1 or more")),
    OPTION(TRAINING, "regroup", "N", "work",
           "regroup each N samples of the order, so that padded batches or budgets are full",
           COUNT(regroup, 1, 1 << 24)),
    OPTION(SAMPLERS | BUDGET, "skip-oversized", NULL, "work",
           "leave out, and count, samples that exceed the budget", FLAG(skip_oversized)),
    OPTION(SAMPLERS | BUDGET, "static-shapes", NULL, "work",
           "pad every batch to the budget, with masks", FLAG(static_shapes)),
    OPTION(SAMPLERS | STATISTICS, "cutoff", "R", "graphs",
           "make the edges between atoms that are closer than R, also across the cell",
           AS(LENGTH, cutoff)),
    OPTION(SAMPLERS | STATISTICS, "pair-cutoffs", "H:H=3,H:O=4", "graphs",
           "a shorter cutoff for the edges from one element to another",
           EACH(PAIRS, pair_cutoffs, is_number, "ELEMENT:ELEMENT=CUTOFF")),
    OPTION(SAMPLERS | STATISTICS, "edge-level", "NAME", "graphs",
           "the level of those edges, with the fields NAME_index and so on (default edge)",
           AS(TEXT, edge_level), .fallback = "edge"),
    OPTION(SAMPLERS | STATISTICS, "max-neighbours", "K", "graphs",
           "each atom keeps its K nearest neighbours", COUNT(max_neighbours, 1, INT_MAX)),
    OPTION(SAMPLERS | STATISTICS, "keep-ties", NULL, "graphs",
           "keep also the next neighbour and those that tie with it, as fairchem does",
           FLAG(keep_ties)),
    OPTION(SAMPLERS, "edge-fields", "offset,vector,length", "graphs",
           "add any of edge_offset, edge_vector and edge_length",
           EACH(LIST, edge_fields, is_edge_field, "offset, vector or length")),
    OPTION(SAMPLERS | STATISTICS, "triplets", NULL, "graphs",
           "add triplet_index: each pair of edges (k, j), (j, i)", FLAG(triplets)),
    OPTION(SAMPLERS | STATISTICS, "angles", "R", "graphs",
           "add angle_index: each pair of edges from one atom that are shorter than R",
           AS(LENGTH, angles)),
    OPTION(SAMPLERS, "count-only", NULL, "graphs",
           "count the edges for costs and budgets, and don't deliver them", FLAG(count_only)),
    OPTION(TRAINING, "rotate", "FIELD=vector|tensor|scalar,...", "graphs",
           "turn each sample at random: each field by its role, or as named here; on names none",
           EACH(PAIRS, rotate, is_direction_or_none, "FIELD=vector, FIELD=tensor or FIELD=scalar")),
    OPTION(SAMPLERS, "windows", "NAME=FIELD:-1/0,...", "series",
           "deliver a field at these offsets from each sample, as [B,offsets,...]",
           TABLES(windows, OFFSETS)),
    OPTION(SAMPLERS, "windows-by", "FIELD", "series",
           "a window stays among samples with one value of this field", AS(TEXT, windows_by)),
    OPTION(SAMPLERS, "across-files", NULL, "series",
           "a window may reach from one file into the next", FLAG(across_files)),
    OPTION(SAMPLERS, "crop", "LEVEL=N,...", "series", "keep at most N consecutive rows of a sample",
           EACH(PAIRS, crop, is_size, "LEVEL=N, with N of 1 or more")),
    OPTION(TRAINING, "crop-at", "random|start", "series",
           "where a crop starts (default random: by seed, epoch and id)",
           CHOICE(crops_at_start, "random", "random", "start")),
    OPTION(SAMPLERS, "positions", "LEVEL,...", "series", "give each row's number within its sample",
           AS(LIST, positions)),
    OPTION(SAMPLERS, "channels", "FIELD=0/3/7,...", "output",
           "keep these entries of a row's first axis, in this order; 0/3@1 takes the second axis",
           TABLES(channels, CHANNELS)),
    OPTION(SAMPLERS, "references", "FIELD=Z:E/Z:E/...,...", "output",
           "subtract the reference E of each atom's element Z, before any cast",
           TABLES(references, REFERENCES)),
    OPTION(SAMPLERS, "references-by", "FIELD", "output",
           "the field that holds those elements (default: by its role)", AS(TEXT, references_by)),
    OPTION(SAMPLERS, "normalize", "FIELD=MEAN:STD,...", "output",
           "deliver (value - MEAN) / STD; 1/2:3/4 gives a pair for each column",
           TABLES(normalize, MEANS)),
    OPTION(SAMPLERS, "lookup", "FIELD=1/6/8,...", "output",
           "each value becomes its place in the list, before one-hot", TABLES(lookup, VALUES)),
    OPTION(SAMPLERS, "cast", "FIELD=TYPE,...", "output",
           "deliver a field in another type; a bare float32 casts every float field",
           EACH(PAIRS, cast, is_type_or_none, "FIELD=TYPE, with a type such as int32 or float32")),
    OPTION(SAMPLERS, "index-type", "int64|int32", "output",
           "the type of index fields (default int64)",
           CHOICE(int32_indices, "int64", "int64", "int32")),
    OPTION(SAMPLERS, "index-layout", "columns|rows", "output",
           "index fields as [k,E] or as [E,k] (default columns)",
           CHOICE(row_indices, "columns", "columns", "rows")),
    OPTION(SAMPLERS, "owner", "LEVEL,...|all|none", "output",
           "the levels that get an owner array (default: the indexed ones)", AS(LIST, owner)),
    OPTION(SAMPLERS, "columns", "FIELD=FRACTION,...", "output",
           "a random subset of the field's columns in each step",
           EACH(PAIRS, columns, is_fraction, "FIELD=FRACTION, with a fraction in (0, 1]")),
    OPTION(SAMPLERS, "remap", "FIELD,...", "output",
           "dense ids: 0 stays 0, other values count from 1 as they first appear", AS(LIST, remap)),
    OPTION(SAMPLERS, "one-hot", "FIELD[=CLASSES],...", "output", "labels as float32 one-hot rows",
           EACH(PAIRS, one_hot, is_size_or_none, "FIELD or FIELD=CLASSES, with 1 or more classes")),
    OPTION(SAMPLERS, "as-column", "FIELD,...", "output", "deliver [n] as [n,1]",
           AS(LIST, as_column)),
    OPTION(SAMPLERS, "markers", "LEVEL=K,...", "output",
           "K marker rows before and after each sample's rows",
           EACH(PAIRS, markers, is_marker_count, "LEVEL=K, with K from 0 to 1000000")),
    OPTION(SAMPLERS, "marker-value", "FIELD=V[:W],...", "output",
           "the markers' value; W for those after (default 0)",
           EACH(PAIRS, marker_value, is_one_number_or_two, "FIELD=NUMBER or FIELD=BEFORE:AFTER")),
    OPTION(SAMPLERS, "pad", "LEVEL[=N],...", "output",
           "deliver the level's fields as [B,longest,...] or [B,N,...], with a mask",
           EACH(PAIRS, pad, is_size_or_none, "LEVEL or LEVEL=N, with N of 1 or more")),
    OPTION(SAMPLERS, "pad-value", "FIELD=V,...", "output", "the value of padding (default 0)",
           EACH(PAIRS, pad_value, is_number, "FIELD=NUMBER")),
    OPTION(TRAINING, "state", "FILE", "running",
           "resume from FILE if it exists; save to it on stopping and at the end", AS(TEXT, state)),
    OPTION(TRAINING, "save-every", "SECONDS", "running",
           "also save the state between steps, about this often (default never)",
           AS(SECONDS, save_every), .fallback = "never"),
    OPTION(
        SAMPLERS | STATISTICS, "threads", "T", "running",
        "the most that build (default: OMP_NUM_THREADS, SLURM_CPUS_PER_TASK, or the rank's cores)",
        COUNT(threads, 1, 1024), .is_own = true),
    OPTION(SAMPLERS, "prefetch", "N", "running",
           "batches built ahead by a background thread; 0: no such thread (default 4)",
           COUNT(prefetch, 0, 65536), .fallback = "4", .is_own = true),
    OPTION(SAMPLERS, "simd", "auto|off", "running",
           "off takes the portable code where AVX2 is there (default auto)",
           CHOICE(simd, "auto", "off", "auto"), .is_own = true),
    OPTION(SAMPLERS, "replicas", "N", "running",
           "each N consecutive ranks get the same batch, and count as one rank (default 1)",
           COUNT(replicas, 1, INT_MAX), .fallback = "1"),
    OPTION(SAMPLERS, "as-rank", "R/P", "running",
           "in a job of one rank: deliver what rank R of P would get", AS(RANK_OF, as_rank),
           .is_own = true),
};

const shardeal_option_info *shardeal_option_at(int number) {
  return number >= 0 && number < SHD_OPTION_COUNT ? &shd_option_rules[number].description : NULL;
}
