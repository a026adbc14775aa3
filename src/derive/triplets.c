/* The option triplets: the pairs of edges (k, j), (j, i), but for an edge with its own reverse.
 * Made edges bring theirs along. Stored ones come in any order, and are paired here. */
#include "base/hash.h"
#include "derive/graphs.h"

typedef struct triplets {
  bool are_edges_made;
  int nodes, edges, level; /* levels */
  int index, shift, field; /* fields; each may be SHD_NONE */
  shardeal_type index_type, shift_type;
} triplets;

/* A sample's stored edges, which run from `from` to `to`. One with an end at -1 pairs with none. */
typedef struct stored_edges {
  int64_t count;
  const int32_t *from, *to;
  const double *shifts;
  int32_t *starts, *arrivals; /* the edges by the node that they end at */
} stored_edges;

static bool is_asked(const shd_origin *origin) {
  return origin->settings->triplets;
}

static shardeal_status describe_stored(triplets *self, shd_delivered *delivered,
                                       shardeal_error *error) {
  const shardeal_field *index = shardeal_schema_field(delivered->schema, self->index);
  if (!index || index->level == SHARDEAL_PER_SAMPLE || index->row_elements != 2 ||
      !index->index_count || shd_field_target(index, 0) != shd_field_target(index, 1))
    return shardeal_fail(
        error, SHARDEAL_ERROR_ARGUMENT,
        "it needs the option cutoff, or a stored field '%s' with two nodes of one level in a row",
        shd_edge_field(delivered, "index").text);
  const shardeal_field *shift = shardeal_schema_field(delivered->schema, self->shift);
  if (shift ? shift->level != index->level || shift->row_elements != 3 || shift->index_count
            : shardeal_schema_find_field(delivered->origin.catalog,
                                         shd_edge_field(delivered, "shift").text) >= 0)
    return shardeal_fail(
        error, SHARDEAL_ERROR_ARGUMENT,
        "the field '%s' tells an edge's reverse, so it must be chosen, and have 3 numbers per edge",
        shd_edge_field(delivered, "shift").text);
  self->nodes = shd_field_target(index, 0);
  self->index_type = delivered->origin.layout->fields[delivered->fields[self->index].stored].type;
  self->shift_type = shift ? shift->type : 0;
  for (int i = 0; i < (shift ? 2 : 1); i++) {
    shd_delivered_field *input = &delivered->fields[i ? self->shift : self->index];
    input->decides_rows = true;
    delivered->rows_key = shd_hash(delivered->rows_key, (uint64_t)input->stored);
  }
  return SHARDEAL_OK;
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  enum { STORED_NEIGHBOURS = 256 };
  triplets *self = state;
  shardeal_schema *schema = delivered->schema;
  *self = (triplets){.are_edges_made = delivered->origin.settings->cutoff > 0,
                     .level = schema->level_count,
                     .index = shd_find_edge_field(delivered, "index"),
                     .shift = shd_find_edge_field(delivered, "shift"),
                     .field = schema->field_count};
  const shd_settings *settings = delivered->origin.settings;
  if (settings->count_only) self->field = SHD_NONE;
  shardeal_status status =
      self->are_edges_made ? SHARDEAL_OK : describe_stored(self, delivered, error);
  if (status) return status;
  self->edges = self->are_edges_made ? shardeal_schema_find_level(schema, settings->edge_level)
                                     : schema->fields[self->index].level;
  delivered->rows_key = shd_hash_text(delivered->rows_key, "triplets");
  return shd_add_edge_pairs(
      delivered, "triplet", self->edges,
      self->are_edges_made ? delivered->levels[self->edges].growth : STORED_NEIGHBOURS, error);
}

static bool is_reverse(const stored_edges *edges, int64_t a, int64_t b) {
  bool is = edges->from[a] == edges->to[b];
  for (int c = 0; is && edges->shifts && c < 3; c++)
    is = edges->shifts[3 * a + c] == -edges->shifts[3 * b + c];
  return is;
}

static void put(const shd_destination *to, int64_t element, int64_t edge) {
  if (to->type == SHARDEAL_INT64)
    ((int64_t *)to->data)[element] = edge + to->shift;
  else
    ((int32_t *)to->data)[element] = (int32_t)(edge + to->shift);
}

/* Counts the triplets, and writes them if there is a destination. */
static int64_t pair_edges(const stored_edges *edges, const shd_destination *to) {
  int64_t count = 0;
  for (int64_t edge = 0; edge < edges->count; edge++) {
    int32_t node = edges->from[edge];
    if (node < 0 || edges->to[edge] < 0) continue;
    for (int32_t at = edges->starts[node]; at < edges->starts[node + 1]; at++) {
      if (is_reverse(edges, edges->arrivals[at], edge)) continue;
      if (to) put(to, count * to->row_stride, edges->arrivals[at]);
      if (to) put(to, count * to->row_stride + to->column_stride, edge);
      count++;
    }
  }
  return count;
}

/* A counting sort, one entry ahead, so that placing the edges leaves the starts behind. */
static void sort_arrivals(stored_edges *edges, int64_t nodes) {
  memset(edges->starts, 0, (size_t)(nodes + 2) * sizeof *edges->starts);
  for (int64_t e = 0; e < edges->count; e++)
    if (edges->from[e] >= 0 && edges->to[e] >= 0) edges->starts[(int64_t)edges->to[e] + 2]++;
  for (int64_t node = 0; node < nodes; node++) edges->starts[node + 2] += edges->starts[node + 1];
  for (int64_t e = 0; e < edges->count; e++)
    if (edges->from[e] >= 0 && edges->to[e] >= 0)
      edges->arrivals[edges->starts[edges->to[e] + 1]++] = (int32_t)e;
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const triplets *self = state;
  if (self->field != SHD_NONE) sample->values[self->field] = (const char *)sample->edges;
  if (self->are_edges_made)
    return shd_set_rows(sample, self->level, sample->edges->counts.triplets, "triplets", error);
  shardeal_status status = SHARDEAL_OK;
  int64_t nodes = sample->rows[self->nodes];
  stored_edges found = {.count = sample->rows[self->edges]};
  found.from = shd_arena_convert(work->arena, sample->values[self->index], self->index_type,
                                 SHARDEAL_INT32, 2 * found.count, &status, error);
  if (self->shift_type)
    found.shifts = shd_arena_convert(work->arena, sample->values[self->shift], self->shift_type,
                                     SHARDEAL_FLOAT64, 3 * found.count, &status, error);
  found.starts = shd_arena_take(work->arena, nodes + 2, sizeof *found.starts, &status, error);
  found.arrivals = shd_arena_take(work->arena, found.count, sizeof *found.arrivals, &status, error);
  stored_edges *kept = shd_arena_take(work->arena, 1, sizeof *kept, &status, error);
  if (status) return status;
  found.to = found.from + found.count;
  sort_arrivals(&found, nodes);
  *kept = found;
  sample->values[self->field] = (const char *)kept;
  return shd_set_rows(sample, self->level, pair_edges(kept, NULL), "triplets", error);
}

static void write_field(const void *state, int field, const void *memo, const shd_destination *to) {
  (void)field;
  shd_index_sink sink = shd_index_sink_of(to);
  if (((const triplets *)state)->are_edges_made)
    shd_edges_write_triplets(((const shd_made_edges *)memo)->list, &sink);
  else
    pair_edges(memo, to);
}

const shd_derivation shd_derive_triplets = {.option = "triplets",
                                            .is_asked = is_asked,
                                            .changes_rows = true,
                                            .makes_level = true,
                                            .state_size = sizeof(triplets),
                                            .describe = describe,
                                            .derive = derive,
                                            .write = write_field};
