#include "derive/derivation.h"

/* In the order in which they work on a sample. A new one is a file, and a line here. */
#define DERIVATIONS(EACH)                                                                          \
  EACH(assigned)                                                                                   \
  EACH(windows)                                                                                    \
  EACH(units)                                                                                      \
  EACH(crop)                                                                                       \
  EACH(edges)                                                                                      \
  EACH(triplets)                                                                                   \
  EACH(angles)                                                                                     \
  EACH(rotation)                                                                                   \
  EACH(edge_fields)                                                                                \
  EACH(references)                                                                                 \
  EACH(channels)                                                                                   \
  EACH(normalize)                                                                                  \
  EACH(lookup)                                                                                     \
  EACH(columns)                                                                                    \
  EACH(remap)                                                                                      \
  EACH(one_hot)

#define DECLARE(name) extern const shd_derivation shd_derive_##name;
#define LIST(name) &shd_derive_##name,
DERIVATIONS(DECLARE)
static const shd_derivation *const derivations[] = {DERIVATIONS(LIST)};
_Static_assert(sizeof derivations / sizeof(void *) <= SHD_MOST_DERIVATIONS, "each has a place");

enum { MOST_ADDED_FIELDS = 16 };

static shardeal_status start_from_view(shd_delivered *delivered, shardeal_error *error) {
  const shd_origin *origin = &delivered->origin;
  const shardeal_schema *view = origin->view, *records = origin->layout->schema;
  shardeal_status status = shardeal_schema_copy(view, &delivered->schema, error);
  int most = view->field_count + MOST_ADDED_FIELDS;
  delivered->fields = shd_allocate(most, sizeof *delivered->fields, &status, error);
  if (status) return status;
  for (int f = 0; f < most; f++)
    delivered->fields[f] =
        (shd_delivered_field){.stored = SHD_NONE, .writer = SHD_NONE, .typed_like = SHD_NONE};
  for (int f = 0; f < view->field_count; f++)
    delivered->fields[f].stored = origin->from
                                      ? origin->from[f].stored
                                      : shardeal_schema_find_field(records, view->fields[f].name);
  for (int l = 0; l < view->level_count; l++)
    delivered->levels[l] =
        (shd_delivered_level){shardeal_schema_find_level(records, view->levels[l]), false, 1, 0};
  return SHARDEAL_OK;
}

static void let_latest_write_late(shd_delivered *delivered) {
  int latest = delivered->count - 1;
  if (latest >= 0 && delivered->derivations[latest].kind->may_write_late)
    delivered->derivations[latest].kind->may_write_late(delivered->derivations[latest].state,
                                                        delivered);
}

static shardeal_status add_derivation(shd_delivered *delivered, const shd_derivation *kind,
                                      shardeal_error *error) {
  if (kind->takes_late_fields) let_latest_write_late(delivered);
  shardeal_status status = SHARDEAL_OK;
  void *state = shd_allocate(1, kind->state_size, &status, error);
  if (!state) return status;
  delivered->derivations[delivered->count].kind = kind;
  delivered->derivations[delivered->count++].state = state;
  if (kind->describe) status = kind->describe(state, delivered, error);
  return shd_in_context(error, status, "option %s", kind->option);
}

static bool takes_part(const shd_derivation *kind, const shd_origin *origin) {
  return kind->is_asked(origin) && (kind->changes_rows || !origin->counts_only);
}

shardeal_status shd_delivered_open(shd_delivered *delivered, shd_origin origin,
                                   shardeal_error *error) {
  *delivered = (shd_delivered){.origin = origin};
  shardeal_status status = start_from_view(delivered, error);
  for (size_t d = 0; !status && d < sizeof derivations / sizeof(void *); d++)
    if (takes_part(derivations[d], &origin))
      status = add_derivation(delivered, derivations[d], error);
  if (status || !delivered->count) return status;
  let_latest_write_late(delivered);
  return shd_layout_init(&delivered->layout, delivered->schema, error);
}

void shd_delivered_free(shd_delivered *delivered) {
  for (int d = 0; d < delivered->count; d++) {
    if (delivered->derivations[d].kind->free_state)
      delivered->derivations[d].kind->free_state(delivered->derivations[d].state);
    free(delivered->derivations[d].state);
  }
  shd_layout_free(&delivered->layout);
  shardeal_schema_destroy(delivered->schema);
  free(delivered->fields);
  *delivered = (shd_delivered){0};
}
