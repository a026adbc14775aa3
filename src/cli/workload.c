#include "workload.h"

#include "import/importer.h"
#include "launch/progress.h"
#include "output.h"

#include <math.h>
#include <string.h>

#define MOST_FIELDS 6
#define MOST_LEVELS 2
#define CLASSES 10
#define VOCABULARY 50000
#define FEATURES 11
#define ELEMENTS 8
#define CRYSTAL_DENSITY 0.065 /* atoms per cubic Å */
#define CLUSTER_DENSITY 0.08

enum { NODES, EDGES };                 /* the levels of a graph */
enum { X = 0, Z = 0, EDGE_INDEX = 3 }; /* the fields that targets depend on */

/* What one sample is made from. */
typedef struct sample {
  uint64_t random;
  uint64_t cell_key; /* what a crystal's cell is drawn from, for each field that needs it */
  int64_t rows[MOST_LEVELS];
  const void *fields[MOST_FIELDS]; /* those made so far */
} sample;

typedef struct field_recipe {
  const char *name;
  shardeal_type type;
  const char *level;
  int64_t shape[2]; /* of a row; 0 for each dimension that it lacks */
  const char *indexes;
  void (*fill)(sample *from, void *values, int64_t count); /* NULL for zeros */
} field_recipe;

struct cli_workload_shape {
  const field_recipe *fields; /* ends with {0} */
  void (*draw_rows)(sample *from);
  int64_t chunk_samples; /* that a rank makes at a time: a few megabytes */
};

/* SplitMix64. */
static uint64_t draw(sample *from) {
  uint64_t bits = from->random += UINT64_C(0x9E3779B97F4A7C15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
  return bits ^ bits >> 31;
}

static int32_t draw_below(sample *from, int64_t limit) {
  return (int32_t)((draw(from) >> 32) * (uint64_t)limit >> 32);
}

/* Above 0, and at most 1. */
static double draw_fraction(sample *from) {
  return (double)((draw(from) >> 11) + 1) * 0x1p-53;
}

/* Box and Muller's method, without the tails beyond `limit` deviations. */
static double draw_normal(sample *from, double limit) {
  double radius = sqrt(-2 * log(draw_fraction(from)));
  return fmax(-limit, fmin(limit, radius * cos(2 * M_PI * draw_fraction(from))));
}

static void draw_graph(sample *from, double nodes, double edges_per_node) {
  from->rows[NODES] = llround(nodes);
  double pairs = (double)from->rows[NODES] * edges_per_node / 2;
  from->rows[EDGES] = 2 * (int64_t)ceil(pairs - draw_fraction(from)); /* keeps the mean */
}

static void draw_molecule(sample *from) {
  draw_graph(from, 18 + 3 * draw_normal(from, 5), 2.07);
}

static void draw_surface(sample *from) {
  draw_graph(from, 75 + 30 * draw_normal(from, 2.4), 36);
}

static void draw_sequence(sample *from) {
  from->rows[0] = llround(100 * exp(0.67 * draw_normal(from, 5)));
}

static void draw_atoms(sample *from, double median, double sigma, double most) {
  from->rows[NODES] = llround(fmax(1, fmin(most, median * exp(sigma * draw_normal(from, 5)))));
}

static void draw_crystal(sample *from) {
  draw_atoms(from, 20, 0.8, 240);
  from->cell_key = draw(from);
}

static void draw_cluster(sample *from) {
  draw_atoms(from, 45, 0.6, 350);
}

static void fill_floats(sample *from, void *values, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    ((float *)values)[i] = (float)draw_below(from, 1 << 24) * 0x1p-23F - 1;
}

/* A tree over the nodes, then more pairs of different nodes. Each pair is an edge in both ways. */
static void fill_edges(sample *from, void *values, int64_t count) {
  int32_t *ends = values, nodes = (int32_t)from->rows[NODES];
  for (int32_t pair = 0; pair < count / 4; pair++, ends += 4) {
    int32_t node = pair + 1 < nodes ? pair + 1 : 1 + draw_below(from, nodes - 1);
    ends[0] = ends[3] = node;
    ends[1] = ends[2] = draw_below(from, node);
  }
}

/* Something to learn: the features' means over the nodes, then over the edges' sources. */
static void fill_targets(sample *from, void *values, int64_t count) {
  const float *x = from->fields[X];
  const int32_t *ends = from->fields[EDGE_INDEX];
  float sums[MOST_LEVELS][FEATURES] = {{0}};
  for (int level = 0; level < MOST_LEVELS; level++)
    for (int64_t row = 0; row < from->rows[level]; row++) {
      const float *features = x + FEATURES * (level == NODES ? row : ends[2 * row]);
      for (int k = 0; k < FEATURES; k++) sums[level][k] += features[k];
    }
  for (int64_t i = 0; i < count; i++) {
    int64_t level = i / FEATURES;
    ((float *)values)[i] = 8 * sums[level][i % FEATURES] / (float)from->rows[level];
  }
}

/* The largest of the first features. */
static void fill_label(sample *from, void *values, int64_t count) {
  (void)count;
  const float *x = from->fields[X];
  int64_t label = 0;
  for (int64_t k = 1; k < CLASSES; k++) label = x[k] > x[label] ? k : label;
  *(int64_t *)values = label;
}

static void fill_tokens(sample *from, void *values, int64_t count) {
  for (int64_t i = 0; i < count; i++) ((int32_t *)values)[i] = 1 + draw_below(from, VOCABULARY - 1);
}

static void fill_elements(sample *from, void *values, int64_t count) {
  for (int64_t i = 0; i < count; i++) ((int64_t *)values)[i] = 1 + draw_below(from, ELEMENTS);
}

/* Between -1 and 1. */
static void fill_doubles(sample *from, void *values, int64_t count) {
  for (int64_t i = 0; i < count; i++) ((double *)values)[i] = 2 * draw_fraction(from) - 1;
}

/* Lower triangular, so that its volume is the product of its sides. */
static void fill_cell(sample *from, void *values, int64_t count) {
  sample own = {.random = from->cell_key};
  double *cell = values, sides[3];
  for (int axis = 0; axis < 3; axis++) sides[axis] = exp(0.2 * draw_normal(&own, 3));
  double volume = (double)from->rows[NODES] / CRYSTAL_DENSITY;
  double scale = cbrt(volume / (sides[0] * sides[1] * sides[2]));
  for (int64_t i = 0; i < count; i++) {
    int64_t row = i / 3, column = i % 3;
    double share = column < row ? 0.12 * draw_normal(&own, 3) : column == row;
    cell[i] = scale * sides[row] * share;
  }
}

static void fill_in_cell(sample *from, void *values, int64_t count) {
  double cell[9];
  fill_cell(from, cell, 9);
  for (double *place = values, *end = place + count; place < end; place += 3) {
    double a = draw_fraction(from), b = draw_fraction(from), c = draw_fraction(from);
    for (int k = 0; k < 3; k++) place[k] = a * cell[k] + b * cell[3 + k] + c * cell[6 + k];
  }
}

static void fill_in_ball(sample *from, void *values, int64_t count) {
  double radius = cbrt((double)from->rows[NODES] / CLUSTER_DENSITY * 3 / (4 * M_PI));
  for (double *place = values, *end = place + count; place < end; place += 3) {
    do fill_doubles(from, place, 3);
    while (place[0] * place[0] + place[1] * place[1] + place[2] * place[2] > 1);
    for (int k = 0; k < 3; k++) place[k] *= radius;
  }
}

static void fill_true(sample *from, void *values, int64_t count) {
  (void)from;
  memset(values, true, (size_t)count);
}

/* Minus the sum of the atomic numbers, and a little noise. */
static void fill_energy(sample *from, void *values, int64_t count) {
  const int64_t *z = from->fields[Z];
  fill_doubles(from, values, count);
  for (int64_t atom = 0; atom < from->rows[NODES]; atom++) *(double *)values -= (double)z[atom];
}

static const field_recipe graph_fields[] = {
    {"x", SHARDEAL_FLOAT32, "node", {FEATURES}, NULL, fill_floats},
    {"pos", SHARDEAL_FLOAT32, "node", {3}, NULL, fill_floats},
    {"edge_attr", SHARDEAL_FLOAT32, "edge", {4}, NULL, fill_floats},
    {"edge_index", SHARDEAL_INT32, "edge", {2}, "node", fill_edges},
    {"y", SHARDEAL_FLOAT32, NULL, {19}, NULL, fill_targets},
    {0},
};
static const field_recipe table_fields[] = {
    {"x", SHARDEAL_FLOAT32, NULL, {32}, NULL, fill_floats},
    {"y", SHARDEAL_INT64, NULL, {0}, NULL, fill_label},
    {0},
};
static const field_recipe token_fields[] = {
    {"tokens", SHARDEAL_INT32, "token", {0}, NULL, fill_tokens},
    {0},
};
static const field_recipe crystal_fields[] = {
    {"z", SHARDEAL_INT64, "node", {0}, NULL, fill_elements},
    {"pos", SHARDEAL_FLOAT64, "node", {3}, NULL, fill_in_cell},
    {"cell", SHARDEAL_FLOAT64, NULL, {3, 3}, NULL, fill_cell},
    {"pbc", SHARDEAL_BOOL, NULL, {3}, NULL, fill_true},
    {"forces", SHARDEAL_FLOAT64, "node", {3}, NULL, fill_doubles},
    {"energy", SHARDEAL_FLOAT64, NULL, {0}, NULL, fill_energy},
    {0},
};
static const field_recipe cluster_fields[] = {
    {"z", SHARDEAL_INT64, "node", {0}, NULL, fill_elements},
    {"pos", SHARDEAL_FLOAT64, "node", {3}, NULL, fill_in_ball},
    {"cell", SHARDEAL_FLOAT64, NULL, {3, 3}, NULL, NULL},
    {"pbc", SHARDEAL_BOOL, NULL, {3}, NULL, NULL},
    {"forces", SHARDEAL_FLOAT64, "node", {3}, NULL, fill_doubles},
    {"energy", SHARDEAL_FLOAT64, NULL, {0}, NULL, fill_energy},
    {0},
};

static const cli_workload workloads[] = {
    {"mol", 130000, 128, .shape = &(const cli_workload_shape){graph_fields, draw_molecule, 4096}},
    {"cat", 6000, 32, .shape = &(const cli_workload_shape){graph_fields, draw_surface, 128}},
    {"table", 4000000, 1024, .shape = &(const cli_workload_shape){table_fields, NULL, 65536}},
    {"tokens", 500000, 64,
     .shape = &(const cli_workload_shape){token_fields, draw_sequence, 16384}},
    {"crystals", 20000, 32, .cutoff = 6,
     .shape = &(const cli_workload_shape){crystal_fields, draw_crystal, 2048}},
    {"clusters", 20000, 32, .cutoff = 6,
     .shape = &(const cli_workload_shape){cluster_fields, draw_cluster, 2048}},
};
#define WORKLOADS (sizeof workloads / sizeof *workloads)

shardeal_status cli_workload_find(const char *name, cli_workload *workload, shardeal_error *error) {
  const char *names[WORKLOADS + 1] = {0};
  for (size_t i = 0; i < WORKLOADS; i++) names[i] = workloads[i].name;
  int choice;
  shardeal_status status = cli_choose("workload", name, names, &choice, error);
  *workload = workloads[choice];
  return status;
}

/* A workload is packed as if it were an input. */
typedef struct order {
  import_request request; /* first, so that the job leads here */
  const cli_workload *workload;
} order;

static shardeal_status describe(void *state, import_job *job, shardeal_error *error) {
  const cli_workload *workload =
      memcpy(state, ((const order *)job->request)->workload, sizeof *workload);
  shardeal_status status = SHARDEAL_OK;
  for (const field_recipe *field = workload->shape->fields; !status && field->name; field++)
    status = shardeal_schema_add_field(job->schema, field->name, field->type, field->level,
                                       (field->shape[0] > 0) + (field->shape[1] > 0), field->shape,
                                       field->indexes, error);
  return status;
}

static shardeal_status make_sample(const cli_workload_shape *shape, sample *from,
                                   import_chunk *chunk, shardeal_error *error) {
  if (shape->draw_rows) shape->draw_rows(from);
  shardeal_status status = import_chunk_add_sample(chunk, from->rows, error);
  for (int f = 0; !status && f < chunk->field_count; f++) {
    const shardeal_field *field = shardeal_schema_field(chunk->schema, f);
    int64_t rows = field->level == SHARDEAL_PER_SAMPLE ? 1 : from->rows[field->level];
    void *values = import_chunk_extend(chunk, f, rows, &status, error);
    if (values && shape->fields[f].fill)
      shape->fields[f].fill(from, values, rows * field->row_elements);
    from->fields[f] = values;
  }
  return status;
}

static shardeal_status make_chunk(void *state, int64_t number, import_chunk *chunk, double *done,
                                  shardeal_error *error) {
  const cli_workload *workload = state;
  uint64_t key = draw(&(sample){.random = workload->seed});
  int64_t id = number * workload->shape->chunk_samples, end = id + workload->shape->chunk_samples;
  shardeal_status status = id < workload->samples ? SHARDEAL_OK : SHARDEAL_END;
  for (; !status && id < end && id < workload->samples; id++) {
    sample from = {.random = draw(&(sample){.random = key + (uint64_t)id})};
    status = make_sample(workload->shape, &from, chunk, error);
  }
  *done = (double)id / (double)workload->samples;
  return status;
}

static void show(void *context, const char *stage, double fraction) {
  (void)stage;
  shl_progress *bar = context;
  shl_progress_update(bar, llround(fraction * (double)bar->total));
}

shardeal_status cli_workload_write(const cli_call *call, const cli_workload *workload,
                                   const char *path, shardeal_error *error) {
  static const importer maker = {"workload", .state_size = sizeof *workload, .open = describe,
                                 .read = make_chunk};
  shl_progress bar =
      shl_progress_start(cli_shows_progress(call), workload->name, workload->samples, "samples");
  order asked = {
      {.output = path, .gzip = workload->gzip, .progress = show, .progress_context = &bar},
      workload};
  import_result result;
  shardeal_status status = import_pack(call->comm, &asked.request, &maker, &result, error);
  shardeal_schema_destroy(result.schema);
  if (!status) shl_progress_finish(&bar);
  return status;
}
