/* The TU format: a set of graphs as a few text files, each with a row per node, edge or graph. */
#include "import/importer.h"
#include "import/text/walk.h"
#include "import/tu/graphs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Each chunk of scattered rows costs a pass over their files, so there are few. */
enum { PARTS = 6, SCATTERED_CHUNKS = 16 };

static const char *const level_names[TU_LEVELS] = {"node", "edge"};

static const struct part {
  const char *ending, *field;
  int level;
  bool is_label;
} parts[PARTS] = {
    {"_node_attributes.txt", "x", TU_NODE, false},
    {"_node_labels.txt", "node_label", TU_NODE, true},
    {"_edge_attributes.txt", "edge_attr", TU_EDGE, false},
    {"_edge_labels.txt", "edge_label", TU_EDGE, true},
    {"_graph_labels.txt", "y", SHARDEAL_PER_SAMPLE, true},
    {"_graph_attributes.txt", "graph_attr", SHARDEAL_PER_SAMPLE, false},
};

typedef struct tu {
  tu_graphs graphs;
  tu_table tables[PARTS];
  int fields[PARTS];
  int64_t chunk_bytes;
  int64_t next_chunk, next_graph;
} tu;

/* Endings match in any case, and other files end in _a.txt too. */
static bool has_sure_ending(text_input *input) {
  while (!strstr(input->files.name, TU_ADJACENCY) &&
         !text_has_ending(input->files.name, TU_INDICATOR))
    if (text_next_file(input, NULL)) return false;
  return true;
}

static bool recognises(const char *path) {
  return text_probe(path, (text_choice){TU_ADJACENCY " " TU_INDICATOR, .leniency = TEXT_STRICT},
                    has_sure_ending);
}

static shardeal_status open_required(tu_table *table, const import_request *request,
                                     const char *ending, int width, shardeal_error *error) {
  shardeal_status status = tu_table_open(table, request, ending, true, error);
  if (status) return status;
  table->width = width;
  if (table->present) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "%s has no file *%s; give the folder or zip with all files of the TU set, "
                       "or another format with --from",
                       request->inputs.items[0], ending);
}

/* *per_graph is the first table with a row per graph, or NULL. */
static shardeal_status open_tables(tu *self, const import_request *request,
                                   const tu_table **per_graph, shardeal_error *error) {
  tu_graphs *graphs = &self->graphs;
  shardeal_status status = open_required(&graphs->indicator, request, TU_INDICATOR, 1, error);
  if (!status) status = open_required(&graphs->adjacency, request, TU_ADJACENCY, 2, error);
  for (int p = 0; !status && p < PARTS; p++) {
    tu_table *table = &self->tables[p];
    status = tu_table_open(table, request, parts[p].ending, parts[p].is_label, error);
    if (status || !table->present) continue;
    if (parts[p].level == SHARDEAL_PER_SAMPLE && !*per_graph) *per_graph = table;
    const tu_table *model = parts[p].level == TU_NODE   ? &graphs->indicator
                            : parts[p].level == TU_EDGE ? &graphs->adjacency
                                                        : *per_graph;
    if (model && table->rows != model->rows)
      status =
          shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s has %" PRId64 " rows, but %s has %" PRId64,
                        table->input.files.name, table->rows, model->input.files.name, model->rows);
  }
  return status;
}

static shardeal_status describe(tu *self, shardeal_schema *schema, shardeal_error *error) {
  shardeal_status status = shardeal_schema_add_level(schema, level_names[TU_NODE], error);
  if (!status)
    status = shardeal_schema_add_field(schema, "edge_index", SHARDEAL_INT32, level_names[TU_EDGE],
                                       1, (int64_t[]){2}, level_names[TU_NODE], error);
  for (int p = 0; !status && p < PARTS; p++) {
    const tu_table *table = &self->tables[p];
    if (!table->present) continue;
    self->fields[p] = shardeal_schema_field_count(schema);
    status = shardeal_schema_add_field(
        schema, parts[p].field, table->whole ? SHARDEAL_INT64 : SHARDEAL_FLOAT64,
        shardeal_schema_level(schema, parts[p].level), !table->whole || table->width > 1,
        &table->width, NULL, error);
  }
  return status;
}

static int64_t rows_before(const tu *self, int level, int64_t graph) {
  return level == SHARDEAL_PER_SAMPLE ? graph : self->graphs.starts[level][graph];
}

static int64_t bytes_before(const tu *self, int64_t graph) {
  int64_t numbers = TU_LEVELS * graph + rows_before(self, TU_EDGE, graph);
  for (int p = 0; p < PARTS; p++)
    if (self->tables[p].present)
      numbers += self->tables[p].width * rows_before(self, parts[p].level, graph);
  return 8 * numbers;
}

static shardeal_status open_set(void *state, import_job *job, shardeal_error *error) {
  tu *self = state;
  const tu_table *per_graph = NULL;
  shardeal_status status = open_tables(self, job->request, &per_graph, error);
  status = tu_graphs_survey(&self->graphs, job, per_graph ? per_graph->rows : -1, status, error);
  if (status) return status;
  self->chunk_bytes = job->chunk_bytes;
  if (self->graphs.scattered[TU_NODE] || self->graphs.scattered[TU_EDGE]) {
    int64_t share = bytes_before(self, self->graphs.count) / SCATTERED_CHUNKS;
    if (share > self->chunk_bytes) self->chunk_bytes = share;
    import_note(job, "the rows are not grouped by graph; each graph keeps their order");
  }
  text_note_left_out(&self->graphs.indicator.left_out, job);
  return describe(self, job->schema, error);
}

/* Reads one row of each of a level's tables into its place among the chunk's rows. */
static shardeal_status read_row(tu *self, int level, int64_t row, int64_t place,
                                import_chunk *chunk, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int p = 0; !status && p < PARTS; p++) {
    tu_table *table = &self->tables[p];
    if (table->present && parts[p].level == level)
      status = tu_table_read(table, row,
                             (char *)chunk->fields[self->fields[p]].data + 8 * table->width * place,
                             error);
  }
  return status;
}

/* Reads a level's rows of the graphs first .. end, from wherever they lie in the files. */
static shardeal_status read_level(tu *self, int level, int64_t first, int64_t end,
                                  import_chunk *chunk, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  const int64_t *starts = self->graphs.starts[level];
  bool scattered = self->graphs.scattered[level];
  int64_t *placed = import_allocate(end - first, sizeof *placed, &status, error);
  int32_t(*edges)[2] = chunk->fields[0].data;
  int64_t stop = starts[scattered ? self->graphs.count : end];
  for (int64_t row = scattered ? 0 : starts[first]; !status && row < stop; row++) {
    int64_t graph = 0;
    int32_t ends[2] = {0};
    status = tu_graphs_find(&self->graphs, level, row, &graph, ends, error);
    if (status || graph < first || graph >= end) continue;
    int64_t place = starts[graph] + placed[graph - first]++;
    if (place >= starts[graph + 1]) {
      status =
          shardeal_fail(error, SHARDEAL_ERROR_IO, "the input changed while it was being packed");
      break;
    }
    if (level == TU_EDGE) memcpy(edges[place - starts[first]], ends, sizeof ends);
    status = read_row(self, level, row, place - starts[first], chunk, error);
  }
  free(placed);
  return status;
}

static shardeal_status read_graphs(tu *self, int64_t first, int64_t end, import_chunk *chunk,
                                   shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; f < chunk->field_count; f++) {
    int level = shardeal_schema_field(chunk->schema, f)->level;
    import_chunk_extend(chunk, f, rows_before(self, level, end) - rows_before(self, level, first),
                        &status, error);
  }
  for (int64_t graph = first; !status && graph < end; graph++) {
    int64_t rows[TU_LEVELS];
    for (int l = 0; l < TU_LEVELS; l++)
      rows[l] = rows_before(self, l, graph + 1) - rows_before(self, l, graph);
    status = import_chunk_add_sample(chunk, rows, error);
    if (!status) status = read_row(self, SHARDEAL_PER_SAMPLE, graph, graph - first, chunk, error);
  }
  for (int l = 0; !status && l < TU_LEVELS; l++)
    status = read_level(self, l, first, end, chunk, error);
  return status;
}

static shardeal_status read_chunk(void *state, int64_t number, import_chunk *chunk, double *done,
                                  shardeal_error *error) {
  tu *self = state;
  int64_t first = 0, count = self->graphs.count;
  for (; self->next_chunk <= number; self->next_chunk++) {
    first = self->next_graph;
    int64_t limit = bytes_before(self, first) + self->chunk_bytes;
    while (self->next_graph < count && bytes_before(self, self->next_graph) < limit)
      self->next_graph++;
  }
  if (first == count) return SHARDEAL_END;
  *done = (double)self->next_graph / (double)count;
  return read_graphs(self, first, self->next_graph, chunk, error);
}

static void close_set(void *state) {
  tu *self = state;
  tu_graphs_close(&self->graphs);
  for (int p = 0; p < PARTS; p++) tu_table_close(&self->tables[p]);
}

static const import_option options[] = {
    TEXT_ENCODING_OPTION,
    {0},
};

const importer import_tu = {
    .name = "tu",
    .summary = "a folder or zip of graphs: edge_index, x, node_label, y, ...",
    .options = options,
    .endings = TU_INDICATOR,
    .recognises = recognises,
    .state_size = sizeof(tu),
    .open = open_set,
    .read = read_chunk,
    .close = close_set,
};
