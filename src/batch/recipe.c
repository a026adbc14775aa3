#include "batch/recipe.h"

#include "base/arithmetic.h"
#include "plan/proportions.h"

#include <stdio.h>

#define BAD SHARDEAL_ERROR_ARGUMENT

/* What one item of a list option does to the field, or the level, that it names. */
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

static shardeal_status apply_to_levels(shd_recipe *recipe, const char *option, const shd_list *list,
                                       effect apply, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0, level; !status && i < list->count; i++) {
    status = shd_schema_need_level(recipe->spec->schema, list->names[i], &level, error);
    if (!status) status = apply(recipe, level, list->values[i], error);
  }
  return shd_in_context(error, status, "option %s", option);
}

static shardeal_status draw_columns(shd_recipe *recipe, int number, const char *fraction,
                                    shardeal_error *error) {
  shardeal_field *field = &recipe->spec->schema->fields[number];
  if (field->ndim != 1 || field->shape[0] == 0)
    return shardeal_fail(error, BAD, "it has no columns: that needs the shape [n, k]");
  shd_field_form *form = &recipe->spec->fields[number];
  recipe->ingredients[number].total_columns = field->shape[0];
  form->has_columns = true;
  form->column_count = shd_max(1, shd_fraction_of(field->shape[0], shd_item_real(fraction)));
  field->shape[0] = field->row_elements = form->column_count;
  return SHARDEAL_OK;
}

static shardeal_status remap(shd_recipe *recipe, int number, const char *none,
                             shardeal_error *error) {
  (void)none;
  recipe->ingredients[number].is_remapped = true;
  shd_renumber(&recipe->spec->schema->fields[number]);
  return shd_remap_add(&recipe->ingredients[number].remap, NULL, 0, error);
}

static shardeal_status ask_for_one_hot(shd_recipe *recipe, int number, const char *classes,
                                       shardeal_error *error) {
  if (recipe->spec->schema->fields[number].ndim == SHARDEAL_MAX_ROW_AXES)
    return shardeal_fail(error, BAD, "it has no room for another axis");
  recipe->ingredients[number].is_one_hot = true;
  recipe->ingredients[number].classes =
      classes ? shd_item_integer(classes) : recipe->delivered->fields[number].classes;
  return SHARDEAL_OK;
}

static shardeal_status make_one_hot(shd_recipe *recipe, int number, const char *unused,
                                    shardeal_error *error) {
  (void)unused;
  shardeal_field *field = &recipe->spec->schema->fields[number];
  int64_t classes = recipe->ingredients[number].classes;
  bool is_column = field->ndim == 1 && field->shape[0] == 1;
  field->shape[is_column ? 0 : field->ndim++] = classes;
  field->row_elements = shd_multiply(field->row_elements, classes);
  field->type = SHARDEAL_FLOAT32;
  if (field->row_elements > SHARDEAL_MAX_ROW_BYTES / 8)
    return shardeal_fail(error, BAD,
                         "%" PRId64 " classes are too many; the option remap makes labels dense",
                         classes);
  return SHARDEAL_OK;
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

static shardeal_status set_markers(shd_recipe *recipe, int level, const char *count,
                                   shardeal_error *error) {
  (void)error;
  recipe->spec->levels[level].markers = shd_item_integer(count);
  return SHARDEAL_OK;
}

static shardeal_status pad_level(shd_recipe *recipe, int level, const char *rows,
                                 shardeal_error *error) {
  (void)error;
  recipe->spec->levels[level].is_padded = recipe->spec->levels[level].has_mask = true;
  recipe->spec->levels[level].fixed_rows = rows ? shd_item_integer(rows) : 0;
  return SHARDEAL_OK;
}

static shardeal_status give_positions(shd_recipe *recipe, int level, const char *none,
                                      shardeal_error *error) {
  (void)none;
  (void)error;
  recipe->spec->levels[level].has_positions = true;
  return SHARDEAL_OK;
}

static shardeal_status give_owner(shd_recipe *recipe, int level, const char *none,
                                  shardeal_error *error) {
  (void)none;
  if (recipe->spec->levels[level].is_padded)
    return shardeal_fail(error, BAD, "level '%s' is padded, so its first axis is the owner",
                         recipe->spec->schema->levels[level]);
  recipe->spec->levels[level].has_owner = true;
  return SHARDEAL_OK;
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
  if (asked->count && !all) return apply_to_levels(recipe, "owner", asked, give_owner, error);
  for (int l = 0; l < spec->schema->level_count; l++)
    spec->levels[l].has_owner = !spec->levels[l].is_padded && (all || is_indexed(spec->schema, l));
  return SHARDEAL_OK;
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
  recipe->spec->has_sample_mask =
      settings->static_shapes || settings->tail == SHD_TAIL_PAD || settings->fill_empty;
  if (settings->max_neighbours > 0) {
    int edges = shardeal_schema_find_level(recipe->spec->schema, settings->edge_level);
    if (edges >= 0) recipe->spec->levels[edges].is_capped = true;
  }
  shardeal_status status =
      apply_to_levels(recipe, "markers", &settings->markers, set_markers, error);
  if (!status) status = apply_to_levels(recipe, "pad", &settings->pad, pad_level, error);
  if (!status)
    status = apply_to_levels(recipe, "positions", &settings->positions, give_positions, error);
  if (!status) status = choose_owners(recipe, &settings->owner, error);
  if (!status && settings->static_shapes)
    status = fix_shapes(recipe->spec, &settings->max_rows, error);
  return status;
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

static void choose_direct_fields(const shd_recipe *recipe, shd_delivered *delivered) {
  for (int f = 0; f < delivered->schema->field_count; f++) {
    const shardeal_field *from = &delivered->schema->fields[f],
                         *to = &recipe->spec->schema->fields[f];
    bool suits = to->index_count || to->type == from->type ||
                 (from->type == SHARDEAL_FLOAT64 && to->type == SHARDEAL_FLOAT32 &&
                  delivered->fields[f].typed_like != SHD_NONE);
    delivered->fields[f].is_direct = delivered->fields[f].writer != SHD_NONE && suits &&
                                     !shd_changes_values(&recipe->ingredients[f]);
  }
}

shardeal_status shd_recipe_start(shd_recipe *recipe, const shd_delivered *delivered,
                                 shardeal_error *error) {
  const shd_layout *layout = delivered->count ? &delivered->layout : delivered->origin.layout;
  const shardeal_schema *view = delivered->schema;
  const shd_settings *settings = delivered->origin.settings;
  *recipe = (shd_recipe){.delivered = delivered, .layout = layout};
  shardeal_schema *schema;
  shardeal_status status = shardeal_schema_copy(view, &schema, error);
  if (!status) status = shd_spec_create(schema, &recipe->spec, error);
  if (!status)
    status = shd_spec_name_sources(recipe->spec, delivered->origin.source_names,
                                   delivered->origin.source_count, error);
  recipe->ingredients =
      shd_allocate(view->field_count, sizeof *recipe->ingredients, &status, error);
  if (!status) status = form_levels(recipe, settings, error);
  if (status) return status;
  for (int l = 0; l < view->level_count; l++)
    recipe->stored_levels[l] = shardeal_schema_find_level(layout->schema, view->levels[l]);
  for (int f = 0; f < view->field_count; f++) {
    recipe->ingredients[f].stored = delivered->count ? f : delivered->fields[f].stored;
    if (delivered->fields[f].uncast_type) schema->fields[f].type = delivered->fields[f].uncast_type;
    if (view->fields[f].index_count) form_index_field(recipe->spec, f, settings);
  }
  status = apply_to_fields(recipe, "columns", &settings->columns, draw_columns, error);
  if (!status) status = apply_to_fields(recipe, "remap", &settings->remap, remap, error);
  if (!status)
    status = apply_to_fields(recipe, "one-hot", &settings->one_hot, ask_for_one_hot, error);
  return status;
}

shardeal_status shd_recipe_finish(shd_recipe *recipe, shd_delivered *delivered,
                                  shardeal_error *error) {
  const shd_settings *settings = delivered->origin.settings;
  shardeal_status status =
      apply_to_fields(recipe, "one-hot", &settings->one_hot, make_one_hot, error);
  if (!status) status = cast(recipe->spec->schema, &settings->cast, error);
  follow_casts(recipe->spec->schema, delivered);
  choose_direct_fields(recipe, delivered);
  if (!status)
    status = apply_to_fields(recipe, "as-column", &settings->as_column, make_column, error);
  if (!status)
    status =
        apply_to_fields(recipe, "marker-value", &settings->marker_value, set_marker_value, error);
  if (!status)
    status = apply_to_fields(recipe, "pad-value", &settings->pad_value, set_pad_value, error);
  return status ? status : shd_spec_finish(recipe->spec, error);
}

void shd_recipe_free(shd_recipe *recipe) {
  for (int f = 0; recipe->ingredients && f < recipe->spec->schema->field_count; f++)
    shd_remap_free(&recipe->ingredients[f].remap);
  free(recipe->ingredients);
  shd_spec_release(recipe->spec);
  *recipe = (shd_recipe){0};
}
