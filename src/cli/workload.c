#include "workload.h"

#include "launch/progress.h"
#include "output.h"

#include <math.h>
#include <stdlib.h>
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
  void (*fill)(sample *from, void *values, int64_t count);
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

static void fill_no_cell(sample *from, void *values, int64_t count) {
  (void)from;
  memset(values, 0, (size_t)count * sizeof(double));
}

static void fill_true(sample *from, void *values, int64_t count) {
  (void)from;
  memset(values, true, (size_t)count);
}

static void fill_false(sample *from, void *values, int64_t count) {
  (void)from;
  memset(values, false, (size_t)count);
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
    {"cell", SHARDEAL_FLOAT64, NULL, {3, 3}, NULL, fill_no_cell},
    {"pbc", SHARDEAL_BOOL, NULL, {3}, NULL, fill_false},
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

/* The samples that a rank appends at a time. */
typedef struct chunk {
  shardeal_schema *schema;
  sample *samples;
  int64_t *rows[MOST_LEVELS];
  void *fields[MOST_FIELDS];
} chunk;

static shardeal_status out_of_memory(shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory for the samples");
}

static shardeal_status open_chunk(const cli_workload_shape *shape, chunk *made,
                                  shardeal_error *error) {
  made->samples = calloc((size_t)shape->chunk_samples, sizeof *made->samples);
  if (!made->samples) return out_of_memory(error);
  for (int level = 0; level < MOST_LEVELS; level++) {
    made->rows[level] = calloc((size_t)shape->chunk_samples, sizeof(int64_t));
    if (!made->rows[level]) return out_of_memory(error);
  }
  shardeal_status status = shardeal_schema_create(&made->schema, error);
  for (const field_recipe *field = shape->fields; !status && field->name; field++)
    status = shardeal_schema_add_field(made->schema, field->name, field->type, field->level,
                                       (field->shape[0] > 0) + (field->shape[1] > 0), field->shape,
                                       field->indexes, error);
  return status;
}

static void close_chunk(chunk *made) {
  for (int field = 0; field < MOST_FIELDS; field++) free(made->fields[field]);
  for (int level = 0; level < MOST_LEVELS; level++) free(made->rows[level]);
  free(made->samples);
  shardeal_schema_destroy(made->schema);
}

static int64_t elements_in(const sample *from, const shardeal_field *field) {
  return field->row_elements * (field->level == SHARDEAL_PER_SAMPLE ? 1 : from->rows[field->level]);
}

static shardeal_status make_field(const field_recipe *recipe, int number, int64_t count,
                                  chunk *made, shardeal_error *error) {
  const shardeal_field *field = shardeal_schema_field(made->schema, number);
  size_t size = shardeal_type_size(field->type), bytes = 1;
  for (int64_t i = 0; i < count; i++) bytes += (size_t)elements_in(&made->samples[i], field) * size;
  char *values = realloc(made->fields[number], bytes);
  if (!values) return out_of_memory(error);
  made->fields[number] = values;
  for (int64_t i = 0; i < count; i++) {
    sample from = made->samples[i];
    int64_t elements = elements_in(&from, field);
    recipe->fill(&from, values, elements);
    from.fields[number] = values;
    values += (size_t)elements * size;
    made->samples[i] = from;
  }
  return SHARDEAL_OK;
}

static shardeal_status make_samples(const cli_workload *workload, int64_t first, int64_t count,
                                    chunk *made, shardeal_error *error) {
  const cli_workload_shape *shape = workload->shape;
  uint64_t key = draw(&(sample){.random = workload->seed});
  for (int64_t i = 0; i < count; i++) {
    sample *from = &made->samples[i];
    from->random = draw(&(sample){.random = key + (uint64_t)(first + i)});
    if (shape->draw_rows) shape->draw_rows(from);
    for (int level = 0; level < MOST_LEVELS; level++) made->rows[level][i] = from->rows[level];
  }
  shardeal_status status = SHARDEAL_OK;
  for (int field = 0; !status && shape->fields[field].name; field++)
    status = make_field(&shape->fields[field], field, count, made, error);
  return status;
}

static int64_t at_most(int64_t value, int64_t limit) {
  return value < limit ? value : limit;
}

static shardeal_status append_all(const cli_call *call, const cli_workload *workload, chunk *made,
                                  shardeal_writer *writer, shardeal_error *error) {
  int64_t total = workload->samples, most = workload->shape->chunk_samples;
  shl_progress progress =
      shl_progress_start(cli_shows_progress(call), workload->name, total, "samples");
  shardeal_status status = SHARDEAL_OK;
  for (int64_t done = 0; !status && done < total; done += most * call->ranks) {
    shl_progress_update(&progress, done);
    int64_t first = at_most(done + most * call->rank, total);
    shardeal_samples samples = {at_most(most, total - first), (const int64_t *const *)made->rows,
                                (const void *const *)made->fields};
    status = cli_agree(call, make_samples(workload, first, samples.count, made, error), error);
    if (!status) status = shardeal_writer_append(writer, &samples, error);
  }
  if (!status) status = shardeal_writer_commit(writer, error);
  if (status) return status;
  shl_progress_update(&progress, total);
  shl_progress_finish(&progress);
  return SHARDEAL_OK;
}

shardeal_status cli_workload_write(const cli_call *call, const cli_workload *workload,
                                   const char *path, shardeal_error *error) {
  chunk made = {0};
  shardeal_writer *writer = NULL;
  shardeal_status status = cli_agree(call, open_chunk(workload->shape, &made, error), error);
  if (!status) status = shardeal_writer_open(call->comm, path, made.schema, NULL, &writer, error);
  if (!status) status = shardeal_writer_set_gzip(writer, workload->gzip, error);
  if (!status) status = append_all(call, workload, &made, writer, error);
  shardeal_writer_close(writer);
  close_chunk(&made);
  return status;
}
