#include "import/edges.h"

#include <inttypes.h>

static shardeal_status check_fields(const import_edges *edges, shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_DATA;
  const shardeal_field *pos = shardeal_schema_field(edges->schema, edges->pos);
  const shardeal_field *cell = shardeal_schema_field(edges->schema, edges->cell);
  const shardeal_field *pbc = shardeal_schema_field(edges->schema, edges->pbc);
  if (!pos || pos->level == SHARDEAL_PER_SAMPLE || pos->row_elements != 3)
    return shardeal_fail(error, bad, "it needs a field 'pos' with 3 numbers per row of a level");
  if (cell && (cell->level != SHARDEAL_PER_SAMPLE || cell->row_elements != 9))
    return shardeal_fail(error, bad, "the field 'cell' must have 3 x 3 numbers per sample");
  if (pbc && (!cell || pbc->level != SHARDEAL_PER_SAMPLE ||
              (pbc->row_elements != 1 && pbc->row_elements != 3)))
    return shardeal_fail(error, bad, "the field 'pbc' needs 1 or 3 values per sample, and 'cell'");
  if (shardeal_schema_find_level(edges->schema, "edge") >= 0)
    return shardeal_fail(error, bad, "the input has a level 'edge' already");
  return SHARDEAL_OK;
}

static shardeal_status add_fields(const import_edges *edges, shardeal_schema *extended,
                                  shardeal_error *error) {
  const char *atoms =
      shardeal_schema_level(edges->schema, shardeal_schema_field(edges->schema, edges->pos)->level);
  shardeal_status status = shardeal_schema_add_field(extended, "edge_index", SHARDEAL_INT32, "edge",
                                                     1, (int64_t[]){2}, atoms, error);
  return status ? status
                : shardeal_schema_add_field(extended, "edge_shift", SHARDEAL_INT32, "edge", 1,
                                            (int64_t[]){3}, NULL, error);
}

shardeal_status import_edges_open(import_edges *edges, const import_job *job,
                                  shardeal_schema *extended, shardeal_error *error) {
  *edges = (import_edges){.schema = job->schema,
                          .pos = shardeal_schema_find_field(job->schema, "pos"),
                          .cell = shardeal_schema_find_field(job->schema, "cell"),
                          .pbc = shardeal_schema_find_field(job->schema, "pbc")};
  shardeal_status status = check_fields(edges, error);
  if (!status) status = add_fields(edges, extended, error);
  if (!status) status = shardeal_neighbours_create(job->request->cutoff, &edges->search, error);
  if (!status) status = shardeal_neighbours_set_threads(edges->search, job->ranks > 1, error);
  if (status) return shardeal_fail(error, status, "--cutoff: %s", error->message);
  if (edges->cell >= 0 && edges->pbc < 0)
    import_note(job, "there is no field 'pbc', so each vector of 'cell' that isn't 0 is periodic");
  return SHARDEAL_OK;
}

void import_edges_close(import_edges *edges) {
  shardeal_neighbours_destroy(edges->search);
  import_buffer_free(&edges->positions);
  import_buffer_free(&edges->counts);
  import_buffer_free(&edges->pairs);
  import_buffer_free(&edges->shifts);
}

/* Converts `count` rows of a field, from the row `first` on. */
static shardeal_status fetch(const import_edges *edges, const shardeal_samples *samples, int field,
                             int64_t first, int64_t count, void *to, shardeal_type type,
                             shardeal_error *error) {
  const shardeal_field *about = shardeal_schema_field(edges->schema, field);
  if (!about || count == 0) return SHARDEAL_OK;
  size_t skipped = (size_t)(first * about->row_elements) * shardeal_type_size(about->type);
  return shardeal_convert((const char *)samples->fields[field] + skipped, about->type, to, type,
                          count * about->row_elements, error);
}

static shardeal_status fetch_cell(const import_edges *edges, const shardeal_samples *samples,
                                  int64_t sample, double cell[9], bool periodic[3],
                                  shardeal_error *error) {
  shardeal_status status =
      fetch(edges, samples, edges->cell, sample, 1, cell, SHARDEAL_FLOAT64, error);
  for (int i = 0; i < 9; i++) periodic[i / 3] |= cell[i] != 0;
  if (status || edges->pbc < 0) return status;
  status = fetch(edges, samples, edges->pbc, sample, 1, periodic, SHARDEAL_BOOL, error);
  if (shardeal_schema_field(edges->schema, edges->pbc)->row_elements == 1)
    periodic[1] = periodic[2] = periodic[0];
  return status;
}

static shardeal_status add_sample(import_edges *edges, const shardeal_samples *samples,
                                  int64_t sample, int64_t first_atom, int64_t atoms,
                                  shardeal_error *error) {
  double cell[9] = {0};
  bool periodic[3] = {false};
  const shardeal_edges *found = NULL;
  shardeal_status status = fetch_cell(edges, samples, sample, cell, periodic, error);
  edges->positions.size = 0;
  double *positions =
      import_buffer_extend(&edges->positions, atoms, sizeof(double[3]), &status, error);
  if (!status)
    status =
        fetch(edges, samples, edges->pos, first_atom, atoms, positions, SHARDEAL_FLOAT64, error);
  if (!status)
    status =
        shardeal_neighbours_find(edges->search, positions, atoms, cell, periodic, &found, error);
  if (status) return status;
  size_t column = (size_t)found->count * sizeof(int32_t);
  status = import_buffer_append(&edges->counts, &found->count, sizeof found->count, error);
  if (!status) status = import_buffer_append(&edges->pairs, found->pairs, 2 * column, error);
  if (!status) status = import_buffer_append(&edges->shifts, found->shifts, 3 * column, error);
  return status;
}

shardeal_status import_edges_find(import_edges *edges, const shardeal_samples *samples,
                                  int64_t first_id, shardeal_error *error) {
  const int64_t *atoms = samples->rows[shardeal_schema_field(edges->schema, edges->pos)->level];
  edges->counts.size = edges->pairs.size = edges->shifts.size = 0;
  for (int64_t i = 0, first_atom = 0; i < samples->count; first_atom += atoms[i++]) {
    shardeal_status status = add_sample(edges, samples, i, first_atom, atoms[i], error);
    if (status)
      return shardeal_fail(error, status, "--cutoff, sample %" PRId64 ": %s", first_id + i,
                           error->message);
  }
  return SHARDEAL_OK;
}
