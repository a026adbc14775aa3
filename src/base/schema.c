#include "base/schema.h"

#include "base/arithmetic.h"
#include "base/categories.h"
#include "base/hash.h"

#include <stdio.h>
#include <string.h>

shardeal_status shardeal_schema_create(shardeal_schema **schema, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  *schema = shd_allocate(1, sizeof **schema, &status, error);
  return status;
}

void shardeal_schema_destroy(shardeal_schema *schema) {
  if (!schema) return;
  for (int f = 0; f < schema->field_count; f++) shd_categories_release(&schema->fields[f]);
  shd_buffer_free(&schema->storage);
  free(schema);
}

shardeal_status shd_schema_begin(const shardeal_schema *from, bool with_levels,
                                 shardeal_schema **schema, shardeal_error *error) {
  shardeal_status status = shardeal_schema_create(schema, error);
  if (status) return status;
  (*schema)->cutoff = from->cutoff;
  (*schema)->left_out = from->left_out;
  (*schema)->level_count = with_levels ? from->level_count : 0;
  memcpy((*schema)->levels, from->levels, (size_t)(*schema)->level_count * sizeof *from->levels);
  return SHARDEAL_OK;
}

shardeal_status shd_schema_end(shardeal_schema **schema, shardeal_status status) {
  if (status) {
    shardeal_schema_destroy(*schema);
    *schema = NULL;
  }
  return status;
}

shardeal_status shardeal_schema_copy(const shardeal_schema *schema, shardeal_schema **copy,
                                     shardeal_error *error) {
  shardeal_status status = shd_schema_begin(schema, true, copy, error);
  for (int f = 0; !status && f < schema->field_count; f++) {
    status = shd_schema_adopt(*copy, schema, f, NULL, error);
    if (!status) (*copy)->fields[f].presence = schema->fields[f].presence;
  }
  return shd_schema_end(copy, status);
}

static shardeal_status check_length(const char *what, const char *name, shardeal_error *error) {
  if (!name || !*name)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "a %s needs a name", what);
  if (strlen(name) > SHARDEAL_MAX_NAME)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the %s name '%.40s...' is longer than %d bytes", what, name,
                         SHARDEAL_MAX_NAME);
  return SHARDEAL_OK;
}

shardeal_status shardeal_schema_add_level(shardeal_schema *schema, const char *name,
                                          shardeal_error *error) {
  shardeal_status status = check_length("level", name, error);
  if (status || shardeal_schema_find_level(schema, name) >= 0) return status;
  if (strcmp(name, SHD_SAMPLE_LEVEL) == 0 || strcmp(name, ".") == 0 || strpbrk(name, "/,"))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "'%s' can't name a level: 'sample' and '.' are reserved, and so are '/' "
                         "and ','",
                         name);
  if (schema->level_count == SHARDEAL_MAX_LEVELS)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "level '%s' is past the limit of %d levels", name, SHARDEAL_MAX_LEVELS);
  memcpy(schema->levels[schema->level_count++], name, strlen(name) + 1);
  return SHARDEAL_OK;
}

static shardeal_status number_level(shardeal_schema *schema, const char *name, int *level,
                                    shardeal_error *error) {
  shardeal_status status = shardeal_schema_add_level(schema, name, error);
  if (!status) *level = shardeal_schema_find_level(schema, name);
  return status;
}

static const char *without_root(const char *name) {
  return name && name[0] == '/' ? name + 1 : name;
}

/* A field's name is its path in a file, so it must be a plain one. */
static shardeal_status name_field(shardeal_field *field, const char *name, shardeal_error *error) {
  name = without_root(name);
  shardeal_status status = check_length("field", name, error);
  if (status) return status;
  char path[SHARDEAL_MAX_NAME + 3];
  snprintf(path, sizeof path, "/%s/", name);
  if (strstr(path, "/offsets/") == path || strstr(path, "//") || strstr(path, "/./"))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "'%s' can't name a field: 'offsets' is reserved, and no part of a path "
                         "may be empty or '.'",
                         name);
  memcpy(field->name, name, strlen(name) + 1);
  return SHARDEAL_OK;
}

static shardeal_status check_field(const shardeal_schema *schema, const shardeal_field *field,
                                   shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_ARGUMENT;
  if (shardeal_schema_find_field(schema, field->name) >= 0)
    return shardeal_fail(error, bad, "it is named twice");
  if (schema->field_count == SHARDEAL_MAX_FIELDS)
    return shardeal_fail(error, bad, "it is past the limit of %d fields", SHARDEAL_MAX_FIELDS);
  if (!shardeal_type_size(field->type))
    return shardeal_fail(error, bad, "%d is no element type", field->type);
  if (shd_multiply(field->row_elements, (int64_t)shardeal_type_size(field->type)) >
      SHARDEAL_MAX_ROW_BYTES)
    return shardeal_fail(error, bad, "one row is larger than the limit of %s",
                         shd_format_size(SHARDEAL_MAX_ROW_BYTES).text);
  if (field->index_count == 0) return SHARDEAL_OK;
  if (!shardeal_type_is_integer(field->type))
    return shardeal_fail(error, bad, "an index field holds integers, not %s",
                         shardeal_type_name(field->type));
  if (field->ndim > 1)
    return shardeal_fail(error, bad, "an index field has one or two axes, not %d", field->ndim + 1);
  if (field->index_count > 1 && field->index_count != field->row_elements)
    return shardeal_fail(error, bad, "'indexes' names %d levels for %" PRId64 " columns",
                         field->index_count, field->row_elements);
  return SHARDEAL_OK;
}

static shardeal_status append_field(shardeal_schema *schema, shardeal_field *field,
                                    shardeal_error *error) {
  field->row_elements = 1;
  for (int axis = 0; axis < field->ndim; axis++)
    field->row_elements = shd_multiply(field->row_elements, field->shape[axis]);
  shardeal_status status = check_field(schema, field, error);
  shd_buffer_grow(&schema->storage, schema->field_count + 1, schema->field_count, sizeof *field,
                  &status, error);
  schema->fields = schema->storage.data;
  if (!status) schema->fields[schema->field_count++] = *field;
  return status;
}

static shardeal_status shape_field(shardeal_field *field, int ndim, const int64_t *shape,
                                   shardeal_error *error) {
  if (ndim < 0 || ndim > SHARDEAL_MAX_ROW_AXES)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "a row has %d axes; the range is 0 to %d",
                         ndim, SHARDEAL_MAX_ROW_AXES);
  for (field->ndim = 0; field->ndim < ndim; field->ndim++) {
    if (shape[field->ndim] < 0)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "an axis has the length %" PRId64,
                           shape[field->ndim]);
    field->shape[field->ndim] = shape[field->ndim];
  }
  return SHARDEAL_OK;
}

static shardeal_status parse_indexes(shardeal_schema *schema, shardeal_field *field,
                                     const char *text, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  while (text && !status) {
    if (field->index_count == SHARDEAL_MAX_INDEX_LEVELS)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "'indexes' names more than %d levels",
                           SHARDEAL_MAX_INDEX_LEVELS);
    text += strspn(text, " ");
    size_t length = strcspn(text, ",");
    const char *next = text[length] ? text + length + 1 : NULL;
    while (length > 0 && text[length - 1] == ' ') length--;
    char name[SHARDEAL_MAX_NAME + 2];
    snprintf(name, sizeof name, "%.*s", (int)shd_min((int64_t)length, sizeof name - 1), text);
    status = number_level(schema, name, &field->indexes[field->index_count++], error);
    text = next;
  }
  return status;
}

shardeal_status shd_schema_add_plain_field(shardeal_schema *schema, const char *name,
                                           shardeal_type type, const char *level, int ndim,
                                           const int64_t *shape, const char *indexes,
                                           shardeal_error *error) {
  shardeal_field field = {.type = type, .level = SHARDEAL_PER_SAMPLE, .presence = -1};
  shardeal_status status = name_field(&field, name, error);
  if (status) return status;
  int levels_before = schema->level_count;
  status = shape_field(&field, ndim, shape, error);
  if (!status && level) status = number_level(schema, level, &field.level, error);
  if (!status) status = parse_indexes(schema, &field, indexes, error);
  if (!status) status = append_field(schema, &field, error);
  if (status) schema->level_count = levels_before;
  return shd_in_context(error, status, "field '%s'", field.name);
}

shardeal_status shardeal_schema_set_grid(shardeal_schema *schema, const char *field,
                                         const char *grid, shardeal_error *error) {
  int number;
  shardeal_status status = shd_schema_need_field(schema, field, &number, error);
  if (!status)
    snprintf(schema->fields[number].grid, sizeof schema->fields->grid, "%s", grid ? grid : "");
  return status;
}

shardeal_status shardeal_schema_set_categories(shardeal_schema *schema, const char *field,
                                               const char *const *names, int64_t count,
                                               shardeal_error *error) {
  int number;
  shardeal_status status = shd_schema_need_field(schema, field, &number, error);
  if (status) return status;
  bool is_whole = count == 0 || (count > 0 && names);
  for (int64_t i = 0; is_whole && i < count; i++) is_whole = names[i] != NULL;
  if (!is_whole)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "field '%s': a category has no name",
                         field);
  return shd_categories_set(&schema->fields[number], names, count, error);
}

shardeal_status shd_schema_adopt(shardeal_schema *schema, const shardeal_schema *from, int field,
                                 const char *name, shardeal_error *error) {
  shardeal_field copy = from->fields[field];
  shardeal_status status = name ? name_field(&copy, name, error) : SHARDEAL_OK;
  if (status) return status;
  copy.presence = -1;
  if (copy.level != SHARDEAL_PER_SAMPLE)
    status = number_level(schema, from->levels[copy.level], &copy.level, error);
  for (int i = 0; !status && i < copy.index_count; i++)
    status = number_level(schema, from->levels[copy.indexes[i]], &copy.indexes[i], error);
  if (!status) status = append_field(schema, &copy, error);
  if (status) return shd_in_context(error, status, "field '%s'", copy.name);
  shd_categories_retain(&copy);
  schema->standings[schema->field_count - 1] = from->standings[field];
  return SHARDEAL_OK;
}

int shardeal_schema_field_count(const shardeal_schema *schema) {
  return schema->field_count;
}

int shardeal_schema_level_count(const shardeal_schema *schema) {
  return schema->level_count;
}

const shardeal_field *shardeal_schema_field(const shardeal_schema *schema, int field) {
  return field >= 0 && field < schema->field_count ? &schema->fields[field] : NULL;
}

const char *shardeal_schema_level(const shardeal_schema *schema, int level) {
  return level >= 0 && level < schema->level_count ? schema->levels[level] : NULL;
}

shardeal_indexes shardeal_schema_indexes(const shardeal_schema *schema,
                                         const shardeal_field *field) {
  shardeal_indexes list = {""};
  for (int i = 0, used = 0; i < field->index_count; i++)
    used += snprintf(list.text + used, sizeof list.text - (size_t)used, "%s%s", i ? "," : "",
                     schema->levels[field->indexes[i]]);
  return list;
}

int shardeal_schema_find_field(const shardeal_schema *schema, const char *name) {
  for (int f = 0; name && f < schema->field_count; f++)
    if (strcmp(schema->fields[f].name, without_root(name)) == 0) return f;
  return -1;
}

int shardeal_schema_find_level(const shardeal_schema *schema, const char *name) {
  for (int l = 0; name && l < schema->level_count; l++)
    if (strcmp(schema->levels[l], name) == 0) return l;
  return -1;
}

/* `known` is the first of `count` names that lie `stride` bytes apart. */
static shardeal_status fail_unknown(const char *what, const char *name, const char *known,
                                    size_t stride, int count, shardeal_error *error) {
  enum { SHOWN = 20 };
  shardeal_fail(error, SHARDEAL_OK, "unknown %s '%s'; the %ss are:%s", what, name ? name : "", what,
                count ? "" : " none");
  for (int i = 0; error && i < count && i <= SHOWN; i++)
    shardeal_fail(error, SHARDEAL_OK, "%s%s %s", error->message, i ? "," : "",
                  i == SHOWN ? "..." : known + (size_t)i * stride);
  return SHARDEAL_ERROR_ARGUMENT;
}

shardeal_status shd_schema_need_field(const shardeal_schema *schema, const char *name, int *field,
                                      shardeal_error *error) {
  *field = shardeal_schema_find_field(schema, name);
  if (*field >= 0) return SHARDEAL_OK;
  return fail_unknown("field", name, schema->field_count ? schema->fields->name : "",
                      sizeof *schema->fields, schema->field_count, error);
}

shardeal_status shd_schema_need_level(const shardeal_schema *schema, const char *name, int *level,
                                      shardeal_error *error) {
  *level = shardeal_schema_find_level(schema, name);
  if (*level >= 0) return SHARDEAL_OK;
  return fail_unknown("level", name, (const char *)schema->levels, sizeof *schema->levels,
                      schema->level_count, error);
}

uint64_t shd_field_hash(const shardeal_schema *schema, const shardeal_field *field) {
  uint64_t hash = shd_hash_text(field->type, field->name);
  hash = shd_hash_text(hash, shardeal_schema_level(schema, field->level));
  for (int axis = 0; axis < field->ndim; axis++)
    hash = shd_hash(hash, (uint64_t)field->shape[axis]);
  for (int i = 0; i < field->index_count; i++)
    hash = shd_hash_text(hash, schema->levels[field->indexes[i]]);
  return hash;
}

uint64_t shd_schema_hash(const shardeal_schema *schema) {
  uint64_t hash = 0;
  for (int l = 0; l < schema->level_count; l++) hash = shd_hash_text(hash, schema->levels[l]);
  for (int f = 0; f < schema->field_count; f++)
    hash = shd_hash(hash, shd_field_hash(schema, &schema->fields[f]));
  return hash;
}
