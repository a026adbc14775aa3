/* The option angles: the pairs of short edges that start at one atom. */
#include "base/hash.h"
#include "derive/graphs.h"

typedef struct angles {
  double cutoff;
  int level, field; /* the field may be SHD_NONE */
} angles;

static bool is_asked(const shd_origin *origin) {
  return origin->settings->angles > 0 && origin->settings->cutoff > 0;
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  angles *self = state;
  const shd_settings *settings = delivered->origin.settings;
  const shardeal_schema *schema = delivered->schema;
  if (settings->angles > settings->cutoff)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "%.15g is beyond the cutoff %.15g, and an angle is made of two edges",
                         settings->angles, settings->cutoff);
  *self = (angles){settings->angles, schema->level_count,
                   settings->count_only ? SHD_NONE : schema->field_count};
  delivered->rows_key = shd_hash_bytes(shd_hash_text(delivered->rows_key, "angles"), &self->cutoff,
                                       sizeof self->cutoff);
  int edges = shardeal_schema_find_level(schema, settings->edge_level);
  double all = delivered->levels[edges].growth;
  double short_ones = fmin(all, shd_most_neighbours_within(self->cutoff));
  return shd_add_edge_pairs(delivered, "angle", edges, short_ones * short_ones / all, error);
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const angles *self = state;
  const shd_made_edges *made = sample->edges;
  int64_t atoms = made->atoms.count;
  shardeal_status status = SHARDEAL_OK;
  shd_angles *found = shd_arena_take(work->arena, 1, sizeof *found, &status, error);
  int64_t *words =
      shd_arena_take(work->arena, atoms + 1 + made->counts.edges, sizeof *words, &status, error);
  if (status) return status;
  *found = (shd_angles){.starts = words, .edges = words + atoms + 1};
  shd_angles_find(made->list, made->atoms.positions, made->atoms.cell, self->cutoff, found);
  if (self->field != SHD_NONE) sample->values[self->field] = (const char *)found;
  return shd_set_rows(sample, self->level, found->count, "angles", error);
}

static void write_field(const void *state, int field, const void *memo, const shd_destination *to) {
  (void)state, (void)field;
  shd_index_sink sink = shd_index_sink_of(to);
  shd_angles_write(memo, &sink);
}

const shd_derivation shd_derive_angles = {.option = "angles",
                                          .is_asked = is_asked,
                                          .changes_rows = true,
                                          .makes_level = true,
                                          .state_size = sizeof(angles),
                                          .describe = describe,
                                          .derive = derive,
                                          .write = write_field};
