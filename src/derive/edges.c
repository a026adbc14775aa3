/* The option cutoff: edges between a sample's atoms, made in the batch. */
#include "base/hash.h"
#include "derive/graphs.h"
#include "geometry/rule.h"

#include <shardeal/neighbours.h>

typedef struct edges {
  shd_atom_fields atoms;
  shd_edge_rule rule;
  shd_pair_cutoffs *pairs;
  int level, index, shift, elements, has_elements; /* the fields may be SHD_NONE */
  shardeal_type elements_type;
  bool serves_angles; /* which need the list, even to be counted */
} edges;

typedef struct scratch {
  shd_edge_search *search;
  shd_buffer list;
} scratch;

static bool is_asked(const shd_origin *origin) {
  return origin->settings->cutoff > 0;
}

/* Edges are counted by id, one record at a time, so those of another step would break budgets. */
static shardeal_status check_inputs_are_own(const shd_delivered *delivered, shardeal_error *error) {
  const shd_origin *origin = &delivered->origin;
  for (int f = 0; origin->reach.count && f < origin->view->field_count; f++) {
    const shd_offsets *offsets = origin->from[f].offsets;
    if (delivered->fields[f].decides_rows && offsets && (offsets->count > 1 || offsets->values[0]))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "edges are made for the anchor, so the window '%s' must have just the "
                           "offset 0; give other offsets another name",
                           origin->view->fields[f].name);
  }
  return SHARDEAL_OK;
}

static void describe_rows(const edges *self, shd_delivered *delivered) {
  const shd_edge_rule *rule = &self->rule;
  uint64_t key = shd_hash_bytes(delivered->rows_key, &rule->cutoff, sizeof rule->cutoff);
  key = shd_hash(shd_hash(key, (uint64_t)rule->max_neighbours), rule->keep_ties);
  const int inputs[] = {self->atoms.pos, self->atoms.cell, self->atoms.pbc, self->atoms.has_cell,
                        self->atoms.has_pbc};
  for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++) {
    if (inputs[i] >= 0) delivered->fields[inputs[i]].decides_rows = true;
    key = shd_hash(key, (uint64_t)(inputs[i] < 0 ? SHD_NONE : delivered->fields[inputs[i]].stored));
  }
  if (self->pairs) {
    delivered->fields[self->elements].decides_rows = true;
    if (self->has_elements >= 0) delivered->fields[self->has_elements].decides_rows = true;
    key = shd_hash(shd_hash_bytes(key, self->pairs, sizeof *self->pairs),
                   (uint64_t)delivered->fields[self->elements].stored);
  }
  delivered->rows_key = key;
  double neighbours = shd_most_neighbours_within(rule->cutoff);
  neighbours = fmin(neighbours, rule->max_neighbours ? 2 * (double)rule->max_neighbours
                                                     : SHARDEAL_MAX_NEIGHBOURS);
  delivered->levels[self->level] =
      (shd_delivered_level){delivered->levels[self->atoms.level].stored, true, neighbours, 0};
}

static shardeal_status describe_pairs(edges *self, const shd_delivered *delivered,
                                      shardeal_error *error) {
  shardeal_status status = shd_pair_cutoffs_of(delivered->origin.settings, &self->pairs, error);
  if (status || !self->pairs) return status;
  self->rule.pairs = self->pairs;
  status = shd_atoms_find_elements(delivered->schema, &self->atoms, &self->elements, error);
  if (status) return status;
  self->elements_type = delivered->schema->fields[self->elements].type;
  self->has_elements = delivered->schema->fields[self->elements].presence;
  return SHARDEAL_OK;
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  edges *self = state;
  const shd_settings *settings = delivered->origin.settings;
  shardeal_schema *schema = delivered->schema;
  int first = schema->field_count;
  *self = (edges){.rule = shd_edge_rule_of(settings),
                  .level = schema->level_count,
                  .index = settings->count_only ? SHD_NONE : first,
                  .shift = settings->count_only ? SHD_NONE : first + 1,
                  .serves_angles = settings->angles > 0};
  shardeal_status status = shd_atoms_find(schema, &self->atoms, error);
  if (!status && shardeal_schema_find_level(schema, settings->edge_level) >= 0)
    return shardeal_fail(
        error, SHARDEAL_ERROR_ARGUMENT,
        "the data has a level '%s' already; leave its fields out with the option fields, or "
        "name the new level with the option edge-level",
        settings->edge_level);
  if (!status) status = describe_pairs(self, delivered, error);
  if (!status)
    status = settings->count_only
                 ? shardeal_schema_add_level(schema, settings->edge_level, error)
                 : shd_atoms_add_edges(&self->atoms, settings->edge_level, schema, error);
  if (status) return status;
  if (shd_atoms_note(&self->atoms))
    shd_note(delivered->origin.notes, "%s", shd_atoms_note(&self->atoms));
  const shardeal_field *pos = &schema->fields[self->atoms.pos];
  if (shardeal_field_scale(pos) != 1)
    shd_note(delivered->origin.notes, "'%s' has the units '%s', so the cutoff is %g %s", pos->name,
             pos->units, settings->cutoff, pos->units);
  shd_write_late(delivered, first);
  describe_rows(self, delivered);
  return check_inputs_are_own(delivered, error);
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const edges *self = state;
  scratch *own = work->scratch;
  shd_placed_atoms placed;
  shardeal_status status =
      own->search ? SHARDEAL_OK : shd_edge_search_create(&self->rule, &own->search, error);
  if (!status) status = shd_place_atoms(&self->atoms, sample, work->arena, &placed, error);
  int64_t atoms = sample->rows[self->atoms.level];
  if (self->pairs && atoms && !shd_values_if_had(sample, self->elements, self->has_elements))
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "it lacks its elements");
  int64_t *numbers =
      self->pairs ? shd_arena_convert(work->arena, sample->values[self->elements],
                                      self->elements_type, SHARDEAL_INT64, atoms, &status, error)
                  : NULL;
  if (status) return status;
  shd_atoms frame = {placed.positions, atoms, placed.cell, placed.periodic,
                     numbers ? shd_element_slots(numbers, atoms) : NULL};
  shd_edge_counts counts = {0};
  status = (work->counts_only || self->index == SHD_NONE) && !self->serves_angles
               ? shd_edges_count(own->search, &frame, work->threads, &counts, error)
               : shd_edges_find(own->search, &frame, work->threads, &own->list, 0, &counts, error);
  shd_made_edges *made =
      shd_arena_take(work->arena, (int64_t)sizeof *made + counts.bytes, 1, &status, error);
  if (!made) return status;
  made->counts = counts;
  made->atoms = placed;
  if (counts.bytes) memcpy(made->list, own->list.data, (size_t)counts.bytes);
  sample->edges = made;
  if (self->index != SHD_NONE)
    sample->values[self->index] = sample->values[self->shift] = (const char *)made;
  if (self->index != SHD_NONE) work->tallies->counts[SHD_EDGES_CUT] += counts.cut;
  return shd_set_rows(sample, self->level, counts.edges, "edges", error);
}

static void write_field(const void *state, int field, const void *memo, const shd_destination *to) {
  const shd_made_edges *made = memo;
  if (field == ((const edges *)state)->shift) {
    shd_edges_write_shifts(made->list, to->data);
  } else {
    shd_index_sink sink = shd_index_sink_of(to);
    shd_edges_write_index(made->list, &sink);
  }
}

static void free_state(void *state) {
  free(((edges *)state)->pairs);
}

static void free_scratch(void *context) {
  scratch *own = context;
  shd_edge_search_destroy(own->search);
  shd_buffer_free(&own->list);
}

const shd_derivation shd_derive_edges = {.option = "cutoff",
                                         .is_asked = is_asked,
                                         .changes_rows = true,
                                         .makes_level = true,
                                         .state_size = sizeof(edges),
                                         .scratch_size = sizeof(scratch),
                                         .describe = describe,
                                         .derive = derive,
                                         .write = write_field,
                                         .free_state = free_state,
                                         .free_scratch = free_scratch};
