#include "batch/recipe.h"

#include "base/arithmetic.h"

#include <stdio.h>

#define BAD SHARDEAL_ERROR_ARGUMENT

/* What one item of a list option does to the field that it names. */
typedef shardeal_status (*effect)(shd_recipe *recipe, int number, const char *value,
                                  shardeal_error *error);

static shardeal_status apply_to_fields(shd_recipe *recipe, const char *option, const shd_list *list,
                                       effect apply, shardeal_error *error) {
  const shardeal_schema *schema = recipe->spec->schema;
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0, field; !status && i < list->count; i++) {
    status = shd_schema_need_field(schema, list->names[i], &field, error);
    if (status) break;
    status = schema->fields[field].index_count ? shardeal_fail(error, BAD, "it is an index field")
                                               : apply(recipe, field, list->values[i], error);
    status = shd_in_context(error, status, "field '%s'", list->names[i]);
  }
  return shd_in_context(error, status, "option %s", option);
}

static shardeal_status check_levels(const shardeal_spec *spec, const char *option,
                                    const shd_list *list, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0, level; !status && i < list->count; i++)
    status = shd_schema_need_level(spec->schema, list->names[i], &level, error);
  return shd_in_context(error, status, "option %s", option);
}

static shardeal_status make_column(shd_recipe *recipe, int number, const char *none,
                                   shardeal_error *error) {
  (void)none;
  shardeal_field *field = &recipe->spec->schema->fields[number];
  if (field->row_elements != 1)
    return shardeal_fail(error, BAD, "a row has %" PRId64 " values, not one", field->row_elements);
  field->ndim = 1;
  field->shape[0] = 1;
  return SHARDEAL_OK;
}

static shardeal_status parse_element(const char *text, shardeal_type type, shd_value *element,
                                     shardeal_error *error) {
  int64_t whole;
  uint64_t large;
  double real;
  shardeal_status status = BAD;
  if (shd_parse_integer(text, &whole))
    status = shardeal_convert(&whole, SHARDEAL_INT64, element, type, 1, error);
  else if (shd_parse_unsigned(text, &large))
    status = shardeal_convert(&large, SHARDEAL_UINT64, element, type, 1, error);
  else if (shd_parse_real(text, &real))
    status = shardeal_convert(&real, SHARDEAL_FLOAT64, element, type, 1, error);
  else
    shardeal_fail(error, BAD, "'%s' is no number", text);
  return status ? BAD : SHARDEAL_OK;
}

static shardeal_status set_marker_value(shd_recipe *recipe, int number, const char *text,
                                        shardeal_error *error) {
  const shardeal_field *field = &recipe->spec->schema->fields[number];
  shd_field_form *form = &recipe->spec->fields[number];
  if (field->level == SHARDEAL_PER_SAMPLE || !recipe->spec->levels[field->level].markers)
    return shardeal_fail(error, BAD, "it is on no level that the option markers names");
  char before[128];
  const char *colon = strchr(text, ':');
  snprintf(before, sizeof before, "%.*s", (int)strcspn(text, ":"), text);
  shardeal_status status = parse_element(before, field->type, &form->marker_before, error);
  return status
             ? status
             : parse_element(colon ? colon + 1 : before, field->type, &form->marker_after, error);
}

static shardeal_status set_pad_value(shd_recipe *recipe, int number, const char *text,
                                     shardeal_error *error) {
  const shardeal_field *field = &recipe->spec->schema->fields[number];
  if (!recipe->spec->fixed_size && !shd_spec_is_padded(recipe->spec, field->level))
    return shardeal_fail(error, BAD, "neither the option pad nor static-shapes pads it");
  return parse_element(text, field->type, &recipe->spec->fields[number].padding, error);
}

static bool is_indexed(const shardeal_schema *schema, int level) {
  for (int f = 0; f < schema->field_count; f++)
    for (int i = 0; i < schema->fields[f].index_count; i++)
      if (schema->fields[f].indexes[i] == level) return true;
  return false;
}

static shardeal_status choose_owners(shd_recipe *recipe, const shd_list *asked,
                                     shardeal_error *error) {
  shardeal_spec *spec = recipe->spec;
  bool all = asked->count == 1 && strcmp(asked->names[0], "all") == 0;
  if (asked->count == 1 && strcmp(asked->names[0], "none") == 0) return SHARDEAL_OK;
  for (int l = 0; l < spec->schema->level_count; l++) {
    bool is_named = !all && shd_list_find(asked, spec->schema->levels[l]) >= 0;
    if (is_named && spec->levels[l].is_padded)
      return shardeal_fail(error, BAD,
                           "option owner: level '%s' is padded, so its first axis is the owner",
                           spec->schema->levels[l]);
    spec->levels[l].has_owner = !spec->levels[l].is_padded &&
                                (all || is_named || (!asked->count && is_indexed(spec->schema, l)));
  }
  return all ? SHARDEAL_OK : check_levels(spec, "owner", asked, error);
}

/* There is always a padding sample, and on an indexed level a padding row for it to point at. */
static shardeal_status fix_shapes(shardeal_spec *spec, const shd_list *budget,
                                  shardeal_error *error) {
  for (int l = SHARDEAL_PER_SAMPLE; l < spec->schema->level_count; l++) {
    const char *name = l < 0 ? SHD_SAMPLE_LEVEL : spec->schema->levels[l];
    int item = shd_list_find(budget, name);
    if (item < 0)
      return shardeal_fail(error, BAD,
                           "option static-shapes needs a budget for 'sample' and for every level, "
                           "and max-rows has none for '%s'",
                           name);
    int64_t most = shd_item_integer(budget->values[item]);
    if (l < 0) {
      spec->fixed_size = most + 1;
    } else {
      spec->levels[l].spare_rows = is_indexed(spec->schema, l);
      spec->levels[l].fixed_rows = most + spec->levels[l].spare_rows;
      spec->levels[l].has_mask = true;
    }
  }
  return SHARDEAL_OK;
}

static shardeal_status form_levels(shd_recipe *recipe, const shd_settings *settings,
                                   shardeal_error *error) {
  shardeal_spec *spec = recipe->spec;
  const shd_list *markers = &settings->markers, *pad = &settings->pad;
  spec->has_sample_mask =
      settings->static_shapes || settings->tail == SHD_TAIL_PAD || settings->fill_empty;
  for (int l = 0; l < spec->schema->level_count; l++) {
    const char *name = spec->schema->levels[l];
    shd_level_form *form = &spec->levels[l];
    int marked = shd_list_find(markers, name), padded = shd_list_find(pad, name);
    if (marked >= 0) form->markers = shd_item_integer(markers->values[marked]);
    if (padded >= 0 && pad->values[padded])
      form->fixed_rows = shd_item_integer(pad->values[padded]);
    form->is_padded = form->has_mask = padded >= 0;
    form->has_positions = shd_list_find(&settings->positions, name) >= 0;
    form->is_capped = settings->max_neighbours > 0 && strcmp(name, settings->edge_level) == 0;
  }
  shardeal_status status = check_levels(spec, "markers", markers, error);
  if (!status) status = check_levels(spec, "pad", pad, error);
  if (!status) status = check_levels(spec, "positions", &settings->positions, error);
  if (!status) status = choose_owners(recipe, &settings->owner, error);
  return status || !settings->static_shapes ? status : fix_shapes(spec, &settings->max_rows, error);
}

static void form_index_field(shardeal_spec *spec, int number, const shd_settings *settings) {
  shardeal_field *field = &spec->schema->fields[number];
  shd_field_form *form = &spec->fields[number];
  field->type = settings->int32_indices ? SHARDEAL_INT32 : SHARDEAL_INT64;
  form->is_transposed = field->ndim == 1 && field->level != SHARDEAL_PER_SAMPLE &&
                        !shd_spec_is_padded(spec, field->level) && !settings->row_indices;
  memset(&form->padding, 0xFF, sizeof form->padding); /* -1, in either width */
  form->marker_before = form->marker_after = form->padding;
}

static shardeal_status cast(shardeal_schema *schema, const shd_list *casts, shardeal_error *error) {
  shardeal_status status = shd_cast(schema, casts, error);
  for (int f = 0; !status && f < schema->field_count; f++) {
    const shardeal_field *field = &schema->fields[f];
    if (field->index_count && field->type != SHARDEAL_INT32 && field->type != SHARDEAL_INT64)
      status = shardeal_fail(error, BAD, "the index field '%s' comes as int64 or int32, not %s",
                             field->name, shardeal_type_name(field->type));
  }
  return shd_in_context(error, status, "option cast");
}

/* Runs after the casts, which a field's own outranks. */
static void follow_casts(shardeal_schema *schema, const shd_delivered *delivered) {
  const shd_list *casts = &delivered->origin.settings->cast;
  for (int f = 0; f < schema->field_count; f++) {
    const shardeal_field *like = shardeal_schema_field(schema, delivered->fields[f].typed_like);
    if (like && shardeal_type_is_float(like->type) &&
        shd_list_find(casts, schema->fields[f].name) < 0)
      schema->fields[f].type = like->type;
  }
}

static bool writer_suits(const shd_recipe *recipe, int f) {
  const shd_delivered_field *made = &recipe->delivered->fields[f];
  const shardeal_field *to = &recipe->spec->schema->fields[f];
  shardeal_type from = recipe->delivered->schema->fields[f].type;
  return made->is_written_in_any_type || to->index_count || to->type == from ||
         (from == SHARDEAL_FLOAT64 && to->type == SHARDEAL_FLOAT32 && made->typed_like != SHD_NONE);
}

static shardeal_status form_fields(shd_recipe *recipe, const shd_settings *settings,
                                   shardeal_error *error) {
  const shd_delivered *delivered = recipe->delivered;
  shardeal_schema *schema = recipe->spec->schema;
  for (int f = 0; f < schema->field_count; f++) {
    recipe->spec->fields[f].column_count = delivered->fields[f].drawn_columns;
    if (delivered->fields[f].uncast_type) schema->fields[f].type = delivered->fields[f].uncast_type;
    if (schema->fields[f].index_count) form_index_field(recipe->spec, f, settings);
  }
  shardeal_status status = cast(schema, &settings->cast, error);
  if (status) return status;
  follow_casts(schema, delivered);
  for (int f = 0; f < schema->field_count; f++)
    recipe->is_direct[f] = delivered->fields[f].writer != SHD_NONE && writer_suits(recipe, f);
  status = apply_to_fields(recipe, "as-column", &settings->as_column, make_column, error);
  if (!status)
    status =
        apply_to_fields(recipe, "marker-value", &settings->marker_value, set_marker_value, error);
  if (!status)
    status = apply_to_fields(recipe, "pad-value", &settings->pad_value, set_pad_value, error);
  return status;
}

shardeal_status shd_recipe_open(shd_recipe *recipe, const shd_delivered *delivered,
                                shardeal_error *error) {
  const shd_origin *origin = &delivered->origin;
  const shardeal_schema *view = delivered->schema;
  *recipe =
      (shd_recipe){delivered, .layout = delivered->count ? &delivered->layout : origin->layout};
  for (int l = 0; l < view->level_count; l++)
    recipe->stored_levels[l] = shardeal_schema_find_level(recipe->layout->schema, view->levels[l]);
  shardeal_schema *schema;
  shardeal_status status = shardeal_schema_copy(view, &schema, error);
  if (!status)
    status =
        shd_spec_create(schema, origin->source_names, origin->source_count, &recipe->spec, error);
  recipe->is_direct = shd_allocate(view->field_count, sizeof *recipe->is_direct, &status, error);
  if (!status) status = form_levels(recipe, origin->settings, error);
  if (!status) status = form_fields(recipe, origin->settings, error);
  return status ? status : shd_spec_finish(recipe->spec, error);
}

void shd_recipe_free(shd_recipe *recipe) {
  free(recipe->is_direct);
  shd_spec_release(recipe->spec);
  *recipe = (shd_recipe){0};
}
