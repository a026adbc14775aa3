/* Nearly every atom shows a neighbour at a glance, so few frames need their edges found. */
#include "statistics/lonely.h"

#include "geometry/graph.h"
#include "geometry/rule.h"

enum { POS, CELL, PBC, ELEMENTS };
enum { GLANCE = 64 }; /* atoms that are tried as an atom's neighbour */

shardeal_status shd_lonely_open(shd_lonely *lonely, const shardeal_dataset *view,
                                const shd_settings *settings, shd_input *inputs,
                                shardeal_error *error) {
  shd_atom_fields *atoms = &lonely->atoms;
  int elements = -1;
  shardeal_status status = shd_atoms_find(view->schema, atoms, error);
  if (!status) status = shd_pair_cutoffs_of(settings, &lonely->pairs, error);
  if (!status && lonely->pairs)
    status = shd_atoms_find_elements(view->schema, atoms, &elements, error);
  if (!status && lonely->pairs) lonely->elements_type = view->schema->fields[elements].type;
  shd_edge_rule rule = shd_edge_rule_of(settings);
  rule.triplets = false;
  rule.pairs = lonely->pairs;
  lonely->cutoff = lonely->pairs ? 0 : rule.cutoff;
  const int fields[] = {
      [POS] = atoms->pos, [CELL] = atoms->cell, [PBC] = atoms->pbc, [ELEMENTS] = elements};
  for (int i = 0; !status && i < SHD_LONELY_INPUTS; i++)
    if (fields[i] >= 0)
      status = shd_input_find(view, view->schema->fields[fields[i]].name, &inputs[i], error);
  return status ? status : shd_edge_search_create(&rule, &lonely->search, error);
}

void shd_lonely_free(shd_lonely *lonely) {
  shd_edge_search_destroy(lonely->search);
  free(lonely->pairs);
  shd_buffer_free(&lonely->numbers);
  shd_buffer_free(&lonely->positions);
  shd_buffer_free(&lonely->list);
  shd_buffer_free(&lonely->edges);
}

/* Close calls are left to the search. */
static bool is_surely_edge(const double vector[3], double cutoff) {
  return shd_dot(vector, vector) < 0.999 * cutoff * cutoff;
}

/* Tries the atoms before and after it in turn. */
static bool shows_neighbour(const shd_atoms *frame, int64_t atom, double cutoff) {
  const double *own = frame->positions + 3 * atom;
  for (int64_t k = 1; k < shd_min(frame->count, GLANCE); k++) {
    int64_t step = k % 2 ? frame->count - (k + 1) / 2 : k / 2, place = atom + step;
    const double *other =
        frame->positions + 3 * (place - (place < frame->count ? 0 : frame->count));
    if (is_surely_edge((double[3]){other[0] - own[0], other[1] - own[1], other[2] - own[2]},
                       cutoff))
      return true;
  }
  return false;
}

static bool surely_has_none(const shd_atoms *frame, double cutoff) {
  for (int64_t row = 0; row < 3; row++)
    if (frame->periodic[row] && is_surely_edge(frame->cell + 3 * row, cutoff)) return true;
  int64_t seen = 0;
  while (seen < frame->count && shows_neighbour(frame, seen, cutoff)) seen++;
  return seen == frame->count;
}

/* `edges` is NULL, or gets each atom's count. */
static shardeal_status add_frame(shd_lonely *lonely, const shd_atoms *frame, int64_t *edges,
                                 shardeal_error *error) {
  if (frame->count == 0 || (!edges && surely_has_none(frame, lonely->cutoff))) return SHARDEAL_OK;
  shd_edge_counts counts;
  shardeal_status status =
      shd_edges_find(lonely->search, frame, 1, &lonely->list, 0, &counts, error);
  if (status) return status;
  shd_graph graph = shd_graph_load(lonely->list.data);
  for (int64_t atom = 0; atom < frame->count; atom++)
    if (edges)
      edges[atom] = graph.starts[atom + 1] - graph.starts[atom];
    else
      lonely->count += graph.starts[atom + 1] == graph.starts[atom];
  return SHARDEAL_OK;
}

/* Takes a sample's row off the front of the values. NULL if it lacks the field. */
static const char *take_row(shd_run_values *values, int64_t sample, int count, shardeal_type type) {
  if (!values->rows || !values->rows[sample]) return NULL;
  const char *row = values->values;
  values->values += (size_t)count * shardeal_type_size(type);
  return row;
}

shardeal_status shd_lonely_add(shd_lonely *lonely, const shd_run_values *values, int64_t samples,
                               shardeal_error *error) {
  const shd_atom_fields *atoms = &lonely->atoms;
  shardeal_status status = SHARDEAL_OK;
  double *positions =
      shd_buffer_reserve(&lonely->positions, values[POS].count, sizeof *positions, &status, error);
  if (!status)
    status = shardeal_convert(values[POS].values, atoms->pos_type, positions, SHARDEAL_FLOAT64,
                              values[POS].count, error);
  int64_t *edges = lonely->counts_edges ? shd_buffer_reserve(&lonely->edges, values[POS].count / 3,
                                                             sizeof *edges, &status, error)
                                        : NULL;
  int64_t *numbers = lonely->pairs ? shd_buffer_reserve(&lonely->numbers, values[ELEMENTS].count,
                                                        sizeof *numbers, &status, error)
                                   : NULL;
  if (numbers)
    status = shardeal_convert(values[ELEMENTS].values, lonely->elements_type, numbers,
                              SHARDEAL_INT64, values[ELEMENTS].count, error);
  const uint8_t *slots = numbers ? shd_element_slots(numbers, values[ELEMENTS].count) : NULL;
  shd_run_values cells = values[CELL], pbcs = values[PBC];
  for (int64_t i = 0; !status && i < samples; positions += 3 * values[POS].rows[i++]) {
    double cell[9];
    bool periodic[3];
    status = shd_atoms_read_cell(atoms, take_row(&cells, i, 9, atoms->cell_type),
                                 take_row(&pbcs, i, atoms->pbc_count, atoms->pbc_type), cell,
                                 periodic, error);
    if (!status && slots && values[POS].rows[i] > values[ELEMENTS].rows[i])
      status = shardeal_fail(error, SHARDEAL_ERROR_DATA, "a sample lacks its elements");
    if (!status)
      status =
          add_frame(lonely, &(shd_atoms){positions, values[POS].rows[i], cell, periodic, slots},
                    edges, error);
    if (slots) slots += values[ELEMENTS].rows[i];
    if (edges) edges += values[POS].rows[i];
  }
  return status;
}
