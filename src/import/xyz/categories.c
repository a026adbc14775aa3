#include "import/xyz/categories.h"

#include <inttypes.h>
#include <string.h>

/* The number of the first use of --category that names a key, or -1. */
static int find_key(const xyz_categories *categories, const char *key) {
  const char *named;
  for (int use = 0; (named = import_value_at(categories->settings, "category", use)); use++)
    if (strcmp(named, key) == 0) return use;
  return -1;
}

static shardeal_status encode(xyz_categories *categories, int group, const xyz_item *key,
                              const text_input *input, int64_t *code, shardeal_error *error) {
  text_tally *values = &categories->values;
  shardeal_status status = SHARDEAL_OK;
  if (categories->is_settled) {
    *code = text_tally_find(values, group, key->text) - text_tally_start(values, group);
    return *code >= 0 ? status
                      : text_fail(input, error, "the file changed while it was being packed");
  }
  if (strlen(key->text) > TEXT_MAX_CATEGORY_BYTES)
    return text_fail(input, error,
                     "the value of '%.40s' is past the limit of %d bytes in a category", key->name,
                     TEXT_MAX_CATEGORY_BYTES);
  text_tally_add(values, group, key->text, &status, error);
  if (status || values->count <= TEXT_MAX_CATEGORIES) return status;
  return text_fail(input, error, "the frames are past the limit of %d categories",
                   TEXT_MAX_CATEGORIES);
}

shardeal_status xyz_categories_apply(xyz_categories *categories, xyz_comment *comment,
                                     const text_input *input, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (xyz_item *key = comment->keys; !status && key < comment->keys + comment->key_count; key++) {
    int group = key->text ? find_key(categories, key->name) : -1;
    if (group < 0) continue;
    text_number code = {.is_integer = true};
    bool is_given = *key->text;
    if (is_given) status = encode(categories, group, key, input, &code.integer, error);
    *key = (xyz_item){.name = key->name,
                      .kinds = XYZ_CATEGORY | (is_given ? XYZ_INTEGER : 0U),
                      .count = is_given,
                      .first = comment->values.size / sizeof code};
    if (!status) status = import_buffer_append(&comment->values, &code, sizeof code, error);
  }
  return status;
}

static int64_t count_values(const text_tally *values, int group) {
  return text_tally_start(values, group + 1) - text_tally_start(values, group);
}

shardeal_status xyz_categories_settle(xyz_categories *categories, const import_job *job,
                                      shardeal_error *error) {
  const char *path = job->request->inputs.items[0], *key;
  if (!import_value(categories->settings, "category")) return SHARDEAL_OK;
  shardeal_status status = text_tally_merge(&categories->values, job, error);
  categories->is_settled = true;
  if (!status && categories->values.count > TEXT_MAX_CATEGORIES)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%s: the frames are past the limit of %d categories", path,
                         TEXT_MAX_CATEGORIES);
  for (int use = 0; !status && (key = import_value_at(categories->settings, "category", use));
       use++)
    if (count_values(&categories->values, find_key(categories, key)) == 0)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "--category: no frame of %s has a value for the key '%s'", path, key);
  return status;
}

shardeal_status xyz_categories_keep(const xyz_categories *categories, const char *key,
                                    const char *field, import_job *job, text_listing *kept,
                                    shardeal_error *error) {
  int group = find_key(categories, key);
  text_list(kept, "%.80s (%" PRId64 ")", field, count_values(&categories->values, group));
  return text_tally_keep(&categories->values, group, job, "categories", field, error);
}
