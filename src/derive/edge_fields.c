/* The option edge-fields: the offset, the vector and the length of each made edge. */
#include "derive/graphs.h"

typedef struct edge_fields {
  shd_atom_fields atoms;
  int fields[SHD_EDGE_MEASURES];
} edge_fields;

typedef struct memo {
  const shd_made_edges *made;
  shd_placed_atoms atoms; /* as they are delivered, so after a rotation */
} memo;

static bool is_asked(const shd_origin *origin) {
  return origin->settings->edge_fields.count > 0;
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  static const char *const names[SHD_EDGE_MEASURES] = {"offset", "vector", "length"};
  edge_fields *self = state;
  const shd_settings *settings = delivered->origin.settings;
  int first = delivered->schema->field_count;
  shardeal_status status = shd_atoms_find(delivered->schema, &self->atoms, error);
  for (int kind = 0; !status && kind < SHD_EDGE_MEASURES; kind++) {
    self->fields[kind] = shd_list_find(&settings->edge_fields, names[kind]) < 0
                             ? SHD_NONE
                             : delivered->schema->field_count;
    if (self->fields[kind] == SHD_NONE) continue;
    status = shardeal_schema_add_field(
        delivered->schema, shd_edge_field(delivered, names[kind]).text, SHARDEAL_FLOAT64,
        settings->edge_level, kind != SHD_EDGE_LENGTH, (int64_t[]){3}, NULL, error);
    delivered->fields[self->fields[kind]].typed_like = self->atoms.pos;
  }
  shd_write_late(delivered, first);
  return status;
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const edge_fields *self = state;
  shardeal_status status = SHARDEAL_OK;
  memo *kept = shd_arena_take(work->arena, 1, sizeof *kept, &status, error);
  if (!kept) return status;
  kept->made = sample->edges;
  for (int kind = 0; kind < SHD_EDGE_MEASURES; kind++)
    if (self->fields[kind] != SHD_NONE) sample->values[self->fields[kind]] = (const char *)kept;
  return shd_place_atoms(&self->atoms, sample, work->arena, &kept->atoms, error);
}

static void write_field(const void *state, int field, const void *context,
                        const shd_destination *to) {
  const int *fields = ((const edge_fields *)state)->fields;
  const memo *kept = context;
  shd_edge_measure what = SHD_EDGE_OFFSET;
  while (fields[what] != field) what++;
  shd_edges_write_measure(kept->made->list, kept->atoms.positions, kept->atoms.cell, what, to->type,
                          to->data);
}

const shd_derivation shd_derive_edge_fields = {.option = "edge-fields",
                                               .is_asked = is_asked,
                                               .state_size = sizeof(edge_fields),
                                               .describe = describe,
                                               .derive = derive,
                                               .write = write_field};
