#include "atoms.h"

#include "collate.h"

#include <math.h>
#include <shardeal/neighbours.h>
#include <stdlib.h>
#include <string.h>

enum { Z, POS, FORCES, BOND_INDEX, CELL, PBC, AXES, WEIGHT, STORED_FIELDS };
enum { NODE, BOND, STORED_LEVELS };
enum { EPOCHS = 4 }; /* from -1, that of fetch */

typedef struct edge {
  int64_t i, j, shift[3];
} edge;

typedef struct graph {
  int64_t edge_count, cut, pair_count;
  edge *edges;
  int64_t (*pairs)[2]; /* the triplets, or else the angles */
  double turns[EPOCHS][9];
  const double *turn; /* in the latest batch; NULL without rotate */
} graph;

typedef struct derivation {
  const synthetic *stored;
  bool rotates;
  graph *graphs; /* by id */
} derivation;

static number rounded(number value, shardeal_type type) {
  uint64_t element;
  store_number(&element, type, 0, value);
  return load_number(&element, type, 0);
}

/* From the data's plain values, which lie within 128 of 0. */
static number atom_value(const synthetic *data, int field, int64_t id, int64_t row,
                         int64_t element) {
  number value = drawn_value(data, field, id, row, element);
  shardeal_type type = shardeal_schema_field(data->schema, field)->type;
  if (field == POS) return rounded(value / 64, type);
  if (field == CELL) return rounded(value / 200 + (element % 4 ? 0 : 3), type);
  return field == AXES ? element % 4 == 0 : value;
}

synthetic *atoms(uint64_t seed, int64_t size, shardeal_type type) {
  synthetic *data = blank_data(scramble(seed, type), size);
  const int64_t matrix[] = {3, 3};
  data->value = atom_value;
  add_field(data, "z", SHARDEAL_UINT8, "node", 0, NULL, 6);
  add_field(data, "pos", type, "node", 3, NULL, 0);
  add_field(data, "forces", SHARDEAL_FLOAT32, "node", 3, NULL, 0);
  add_field(data, "bond_index", SHARDEAL_INT16, "bond", 2, "node", 0);
  assert_ok(shardeal_schema_add_field(data->schema, "cell", type, NULL, 2, matrix, NULL, &failure));
  add_field(data, "pbc", SHARDEAL_BOOL, NULL, 3, NULL, 0);
  assert_ok(shardeal_schema_add_field(data->schema, "axes", SHARDEAL_FLOAT64, NULL, 2, matrix, NULL,
                                      &failure));
  add_field(data, "weight", SHARDEAL_FLOAT32, NULL, 0, NULL, 5);
  return data;
}

static double real(const synthetic *data, int field, int64_t id, int64_t row, int64_t element) {
  return (double)value_of(data, field, id, row, element);
}

static double offset_of(const synthetic *data, int64_t id, edge e, int64_t c) {
  double terms[3];
  for (int64_t a = 0; a < 3; a++)
    terms[a] = value_of(data, PBC, id, 0, a) != 0
                   ? (double)e.shift[a] * real(data, CELL, id, 0, 3 * a + c)
                   : 0;
  return terms[0] + terms[1] + terms[2];
}

static double vector_of(const synthetic *data, int64_t id, edge e, int64_t c) {
  return (real(data, POS, id, e.j, c) - real(data, POS, id, e.i, c)) + offset_of(data, id, e, c);
}

static double square_of(const synthetic *data, int64_t id, edge e) {
  double x = vector_of(data, id, e, 0), y = vector_of(data, id, e, 1),
         z = vector_of(data, id, e, 2);
  return x * x + y * y + z * z;
}

/* The manual leaves the order of an atom's edges open, so it comes from the public search, which
 * has its own tests. */
static void find_edges(const synthetic *data, int64_t id, shardeal_neighbours *search, graph *g) {
  int64_t count = rows_of(data, NODE, id);
  double *positions = scratch(3 * count, sizeof *positions), cell[9];
  bool periodic[3];
  for (int64_t k = 0; k < 3 * count; k++) positions[k] = real(data, POS, id, k / 3, k % 3);
  for (int k = 0; k < 9; k++) cell[k] = real(data, CELL, id, 0, k);
  for (int k = 0; k < 3; k++) periodic[k] = value_of(data, PBC, id, 0, k) != 0;
  const shardeal_edges *found;
  assert_ok(shardeal_neighbours_find(search, positions, count, cell, periodic, &found, &failure));
  g->edges = scratch(g->edge_count = found->count, sizeof *g->edges);
  for (int64_t e = 0; e < found->count; e++) {
    const int32_t *pair = found->pairs + 2 * e, *shift = found->shifts + 3 * e;
    g->edges[e] = (edge){pair[0], pair[1], {shift[0], shift[1], shift[2]}};
  }
}

static void take_bonds(const synthetic *data, int64_t id, graph *g) {
  g->edges = scratch(g->edge_count = rows_of(data, BOND, id), sizeof *g->edges);
  for (int64_t e = 0; e < g->edge_count; e++)
    g->edges[e] = (edge){(int64_t)value_of(data, BOND_INDEX, id, e, 0),
                         (int64_t)value_of(data, BOND_INDEX, id, e, 1),
                         {0}};
}

static bool goes_before(edge a, edge b) {
  if (a.j != b.j) return a.j < b.j;
  for (int c = 0; c < 3; c++)
    if (a.shift[c] != b.shift[c]) return a.shift[c] < b.shift[c];
  return false;
}

static void cap_edges(const synthetic *data, int64_t id, int64_t most, bool keep_ties, graph *g) {
  const edge *all = g->edges;
  int64_t count = g->edge_count, *ranks = scratch(count, sizeof *ranks);
  double *squares = scratch(count, sizeof *squares);
  for (int64_t e = 0; e < count; e++) squares[e] = square_of(data, id, all[e]);
  for (int64_t e = 0; e < count; e++)
    for (int64_t f = 0; f < count; f++)
      ranks[e] +=
          all[f].i == all[e].i &&
          (squares[f] < squares[e] || (squares[f] == squares[e] && goes_before(all[f], all[e])));
  g->edges = scratch(count, sizeof *g->edges);
  g->edge_count = 0;
  for (int64_t e = 0; e < count; e++) {
    bool stays = ranks[e] < most;
    for (int64_t f = 0; keep_ties && f < count; f++)
      stays |= all[f].i == all[e].i && ranks[f] == most && squares[e] <= squares[f] + 0.01;
    if (stays) g->edges[g->edge_count++] = all[e];
  }
  g->cut = count - g->edge_count;
}

static bool is_triplet(edge in, edge out) {
  bool is_reverse = in.i == out.j;
  for (int c = 0; c < 3; c++) is_reverse &= in.shift[c] == -out.shift[c];
  return in.j == out.i && !is_reverse && in.i >= 0 && in.j >= 0 && out.j >= 0;
}

static void find_triplets(graph *g) {
  g->pairs = scratch(g->edge_count * g->edge_count, sizeof *g->pairs);
  for (int64_t out = 0; out < g->edge_count; out++)
    for (int64_t in = 0; in < g->edge_count; in++)
      if (is_triplet(g->edges[in], g->edges[out]))
        memcpy(g->pairs[g->pair_count++], (int64_t[]){in, out}, sizeof *g->pairs);
}

static void find_angles(const synthetic *data, int64_t id, double cutoff, graph *g) {
  g->pairs = scratch(g->edge_count * g->edge_count, sizeof *g->pairs);
  for (int64_t a = 0; a < g->edge_count; a++)
    for (int64_t b = 0; b < g->edge_count; b++)
      if (a != b && g->edges[a].i == g->edges[b].i &&
          sqrt(fmax(square_of(data, id, g->edges[a]), square_of(data, id, g->edges[b]))) < cutoff)
        memcpy(g->pairs[g->pair_count++], (int64_t[]){a, b}, sizeof *g->pairs);
}

static bool is_of_pairs(const synthetic *data, int level) {
  const char *name = shardeal_schema_level(data->schema, level);
  return strcmp(name, "triplet") == 0 || strcmp(name, "angle") == 0;
}

static int64_t derived_rows(const synthetic *data, int level, int64_t id) {
  const derivation *self = data->context;
  if (level < STORED_LEVELS) return rows_of(self->stored, level, id);
  return is_of_pairs(data, level) ? self->graphs[id].pair_count : self->graphs[id].edge_count;
}

static number stored_value(const derivation *self, int field, int64_t id, int64_t row,
                           int64_t element) {
  const double *turn = self->graphs[id].turn;
  if (!turn || (field != POS && field != FORCES && field != CELL && field != AXES))
    return value_of(self->stored, field, id, row, element);
  int64_t c = element % 3;
  double v[3];
  for (int k = 0; k < 3; k++) v[k] = real(self->stored, field, id, row, element - c + k);
  return rounded(v[0] * turn[c] + v[1] * turn[3 + c] + v[2] * turn[6 + c],
                 shardeal_schema_field(self->stored->schema, field)->type);
}

static number derived_value(const synthetic *data, int field, int64_t id, int64_t row,
                            int64_t element) {
  const derivation *self = data->context;
  if (field < STORED_FIELDS) return stored_value(self, field, id, row, element);
  const shardeal_field *made = shardeal_schema_field(data->schema, field);
  const char *what = strchr(made->name, '_');
  if (is_of_pairs(data, made->level)) return (number)self->graphs[id].pairs[row][element];
  edge e = self->graphs[id].edges[row];
  if (strcmp(what, "_index") == 0) return (number)(element ? e.j : e.i);
  if (strcmp(what, "_shift") == 0) return (number)e.shift[element];
  if (strcmp(what, "_offset") == 0) return offset_of(data, id, e, element);
  if (strcmp(what, "_vector") == 0) return vector_of(data, id, e, element);
  return sqrt(square_of(data, id, e));
}

static void add_made_fields(synthetic *data, const shardeal_options *options) {
  const char *level = shardeal_options_get(options, "edge-level");
  if (!level) level = "edge";
  if (shardeal_options_get(options, "cutoff")) {
    add_field(data, text("%s_index", level), SHARDEAL_INT32, level, 2, "node", 0);
    add_field(data, text("%s_shift", level), SHARDEAL_INT32, level, 3, NULL, 0);
  }
  if (shardeal_options_get(options, "triplets"))
    add_field(data, "triplet_index", SHARDEAL_INT32, "triplet", 2, level, 0);
  if (shardeal_options_get(options, "angles"))
    add_field(data, "angle_index", SHARDEAL_INT32, "angle", 2, level, 0);
  const char *kinds[] = {"offset", "vector", "length"};
  for (int k = 0; k < COUNT(kinds); k++) {
    if (!option_entry(options, "edge-fields", kinds[k])) continue;
    data->typed_like[shardeal_schema_field_count(data->schema)] = "pos";
    add_field(data, text("%s_%s", level, kinds[k]), SHARDEAL_FLOAT64, level, k < 2 ? 3 : 0, NULL,
              0);
  }
}

static void make_graphs(derivation *self, const shardeal_options *options) {
  const char *cutoff = shardeal_options_get(options, "cutoff");
  const char *most = shardeal_options_get(options, "max-neighbours");
  shardeal_neighbours *search = NULL;
  if (cutoff) assert_ok(shardeal_neighbours_create(strtod(cutoff, NULL), &search, &failure));
  self->graphs = scratch(self->stored->size, sizeof *self->graphs);
  for (int64_t id = 0; id < self->stored->size; id++) {
    graph *g = &self->graphs[id];
    if (search)
      find_edges(self->stored, id, search, g);
    else
      take_bonds(self->stored, id, g);
    if (most)
      cap_edges(self->stored, id, strtoll(most, NULL, 10),
                shardeal_options_get(options, "keep-ties"), g);
    if (shardeal_options_get(options, "triplets")) find_triplets(g);
    const char *angles = shardeal_options_get(options, "angles");
    if (angles) find_angles(self->stored, id, strtod(angles, NULL), g);
  }
  shardeal_neighbours_destroy(search);
}

const synthetic *derived_from(const synthetic *data, const shardeal_options *options) {
  derivation *self = scratch(1, sizeof *self);
  *self = (derivation){data, shardeal_options_get(options, "rotate"), NULL};
  make_graphs(self, options);
  synthetic *made = copy_of(data);
  made->context = self;
  made->rows = derived_rows;
  made->value = derived_value;
  add_made_fields(made, options);
  for (int level = STORED_LEVELS; level < shardeal_schema_level_count(made->schema); level++) {
    made->longest[level] = 0;
    for (int64_t id = 0; id < made->size; id++)
      if (rows_of(made, level, id) > made->longest[level])
        made->longest[level] = rows_of(made, level, id);
  }
  return made;
}

source deriving(source from, const char *settings) {
  return (source){derived_from(from.data, options_of(settings)), from.dataset};
}

/* Its last row is the cross product of two that are orthonormal. */
static void check_rotation(const double *m) {
  double error = fabs(m[0] * m[3] + m[1] * m[4] + m[2] * m[5]);
  for (const double *row = m; row < m + 6; row += 3)
    error += fabs(row[0] * row[0] + row[1] * row[1] + row[2] * row[2] - 1);
  for (int c = 0; c < 3; c++)
    error +=
        fabs(m[(c + 1) % 3] * m[3 + (c + 2) % 3] - m[(c + 2) % 3] * m[3 + (c + 1) % 3] - m[6 + c]);
  require(error < 1e-14 && m[0] < 1, "a sample's axes are not rotated");
}

void adopt_rotations(const synthetic *data, const shardeal_batch *batch) {
  const derivation *self = data->context;
  if (!self || !self->rotates) return;
  const double *turn = shardeal_batch_field(batch, "axes")->data;
  int64_t epoch = shardeal_batch_epoch(batch);
  assert_in_range(epoch + 1, 0, EPOCHS - 1);
  for (int64_t place = 0; place < shardeal_batch_size(batch); place++, turn += 9) {
    int64_t id = shardeal_batch_ids(batch)[place];
    if (id < 0) continue;
    check_rotation(turn);
    double *known = self->graphs[id].turns[epoch + 1];
    if (known[0] == 0) memcpy(known, turn, 9 * sizeof *turn);
    assert_memory_equal(turn, known, 9 * sizeof *turn);
    self->graphs[id].turn = known;
  }
}

int64_t edges_cut_from(const synthetic *data, const int64_t *ids, int64_t count) {
  const derivation *self = data->context;
  int64_t cut = 0;
  for (int64_t i = 0; i < count; i++) cut += self->graphs[ids[i]].cut;
  return cut;
}
