/* What the derivations of graphs have in common. */
#pragma once

#include "derive/derivation.h"
#include "geometry/atoms.h"
#include "geometry/edges.h"

#include <math.h>
#include <stdio.h>

typedef struct shd_field_name {
  char text[2 * SHARDEAL_MAX_NAME];
} shd_field_name;

/* "edge_index" for "index", with the level of the option edge-level. */
static inline shd_field_name shd_edge_field(const shd_delivered *delivered, const char *what) {
  shd_field_name name;
  snprintf(name.text, sizeof name.text, "%s_%s", delivered->origin.settings->edge_level, what);
  return name;
}

static inline int shd_find_edge_field(const shd_delivered *delivered, const char *what) {
  return shardeal_schema_find_field(delivered->schema, shd_edge_field(delivered, what).text);
}

/* A generous guess: in angstrom, that is more than diamond has. */
static inline double shd_most_neighbours_within(double cutoff) {
  return fmax(pow(cutoff, 3), 64);
}

static inline shd_index_sink shd_index_sink_of(const shd_destination *to) {
  char *second = (char *)to->data + (size_t)to->column_stride * shardeal_type_size(to->type);
  return (shd_index_sink){to->data, second, to->type, to->row_stride, to->shift};
}

/* A sample's atoms in float64. */
typedef struct shd_placed_atoms {
  int64_t count;
  double *positions, cell[9];
  bool periodic[3];
} shd_placed_atoms;

/* The memo of a made edge_index or edge_shift. It may have no list where only rows are wanted. */
typedef struct shd_made_edges {
  shd_edge_counts counts;
  shd_placed_atoms atoms; /* as they were searched */
  _Alignas(16) char list[];
} shd_made_edges;

/* For `describe`: adds the level NAME, whose rows are pairs of edges, with the late field
 * NAME_index unless it is only counted. `partners` is a generous guess at an edge's pairs. */
shardeal_status shd_add_edge_pairs(shd_delivered *delivered, const char *name, int edges,
                                   double partners, shardeal_error *error);

static inline const void *shd_values_if_had(const shd_sample *sample, int field, int flag) {
  return field < 0 || (flag >= 0 && !*sample->values[flag]) ? NULL : sample->values[field];
}

static inline shardeal_status shd_place_atoms(const shd_atom_fields *fields,
                                              const shd_sample *sample, shd_arena *arena,
                                              shd_placed_atoms *atoms, shardeal_error *error) {
  shardeal_status status = shd_atoms_read_cell(
      fields, shd_values_if_had(sample, fields->cell, fields->has_cell),
      shd_values_if_had(sample, fields->pbc, fields->has_pbc), atoms->cell, atoms->periodic, error);
  atoms->count = sample->rows[fields->level];
  atoms->positions = shd_arena_convert(arena, sample->values[fields->pos], fields->pos_type,
                                       SHARDEAL_FLOAT64, 3 * atoms->count, &status, error);
  return status;
}
