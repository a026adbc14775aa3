/* Views of the samples that pass a test. One rank of each host notes the verdicts in a table. */
#include "base/hash.h"
#include "base/roles.h"
#include "choosing/contents.h"
#include "dataset/tables.h"
#include "dataset/views.h"

#include <math.h>
#include <shardeal/columns.h>

#define WHAT "to choose samples"
#define BAD SHARDEAL_ERROR_ARGUMENT

/* A test of one field. Its runs have the flag as a second input. */
typedef struct filter {
  shardeal_error step; /* the call in words, which tell it from others */
  shd_input input;
  shd_buffer room;
  shd_buffer words; /* of the values that pass, in order */
  int64_t count;
  enum { WITHIN, EXACTLY, ALL, ANY } how;
  shd_uint128 elements; /* a bit for each */
} filter;

static void extend_step(filter *self, int64_t number, const char *text) {
  shardeal_fail(&self->step, SHARDEAL_OK, "%s%s%s", self->step.message, number ? ", " : " ", text);
}

typedef shardeal_status (*test)(void *context, const shd_run *run, void *passes,
                                shardeal_error *error);

/* Collective and agreed. It ends the call, and frees the filter. */
static shardeal_status apply(shardeal_dataset *dataset, shardeal_status status, filter *self,
                             test take, shardeal_dataset **view, shardeal_error *error) {
  uint64_t hash = shd_hash_bytes(shd_hash_text(0, self->step.message), self->words.data,
                                 (size_t)self->count * sizeof(uint64_t));
  status =
      shd_match(&shd_dataset_cluster(dataset)->job, status, "the field or its test", hash, error);
  shd_region table = {0};
  void *passes = shd_view_table_open(dataset, 1, &table, &status, error);
  shd_input inputs[] = {self->input, {.values = self->input.has}};
  status =
      shd_measure_view(dataset, status, &(shd_measure){inputs, 2, 1, take, self}, passes, error);
  status = shd_dataset_keep(dataset, status, table.data, self->step.message, view, error);
  shd_region_free(&table);
  shd_buffer_free(&self->room);
  shd_buffer_free(&self->words);
  return shd_dataset_leave(dataset, status);
}

static shardeal_status begin_where(filter *self, shardeal_dataset *dataset, const char *field,
                                   shardeal_error *error) {
  shardeal_fail(&self->step, SHARDEAL_OK, "where '%s' is", field ? field : "");
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status) status = shd_input_find_or_role(dataset, field, &self->input, error);
  return status ? status : shd_check_one_number(self->input.values.field, error);
}

static shardeal_status test_not_zero(void *context, const shd_run *run, void *passes,
                                     shardeal_error *error) {
  filter *self = context;
  shardeal_status status = SHARDEAL_OK;
  const double *mask =
      shd_run_values_as(run->inputs, &self->input, SHARDEAL_FLOAT64, &self->room, &status, error);
  for (int64_t i = 0; mask && i < run->count; mask += run->inputs->rows[i++]) {
    if (run->inputs->rows[i] && isnan(*mask))
      return shardeal_fail(error, SHARDEAL_ERROR_DATA, "the mask of sample %" PRId64 " is NaN",
                           run->ids[i]);
    ((bool *)passes)[i] = run->inputs->rows[i] && *mask != 0;
  }
  return status;
}

shardeal_status shardeal_dataset_where(shardeal_dataset *dataset, const char *field,
                                       shardeal_dataset **view, shardeal_error *error) {
  filter self = {0};
  shardeal_status status = begin_where(&self, dataset, field, error);
  extend_step(&self, 0, "true");
  return apply(dataset, status, &self, test_not_zero, view, error);
}

static shardeal_status test_among(void *context, const shd_run *run, void *passes,
                                  shardeal_error *error) {
  filter *self = context;
  shardeal_status status = SHARDEAL_OK;
  const uint64_t *word = shd_run_words(run->inputs, &self->input, &self->room, &status, error);
  const int64_t *words = self->words.data;
  for (int64_t i = 0; word && i < run->count; word += run->inputs->rows[i++])
    ((bool *)passes)[i] = run->inputs->rows[i] && self->count > 0 &&
                          words[shd_find_run(words, self->count, (int64_t)*word)] == (int64_t)*word;
  return status;
}

static shardeal_status fail_category(const shardeal_field *field, const char *value,
                                     shardeal_error *error) {
  enum { LISTED = 20 };
  if (!field->categories)
    return shardeal_fail(error, BAD, "field '%s' holds numbers, and has no category '%s'",
                         field->name, value);
  shardeal_fail(error, BAD, "field '%s' has no category '%s'; it has", field->name, value);
  for (int64_t c = 0; error && c < field->category_count && c <= LISTED; c++)
    shardeal_fail(error, BAD, "%s%s %s", error->message, c ? "," : ":",
                  c < LISTED ? field->categories[c] : "...");
  return BAD;
}

static shardeal_status add_name(filter *self, const char *name, shardeal_error *error) {
  const shardeal_field *field = self->input.values.field;
  for (int64_t code = 0; name && code < field->category_count; code++)
    if (strcmp(field->categories[code], name) == 0) {
      extend_step(self, self->count, name);
      ((int64_t *)self->words.data)[self->count++] = code;
      return SHARDEAL_OK;
    }
  return fail_category(field, name ? name : "", error);
}

/* A number is rounded to a float field's type. One that the type can't hold equals no value. */
static shardeal_status add_number(filter *self, const void *number, shardeal_type type,
                                  shardeal_error *error) {
  const shardeal_field *field = self->input.values.field;
  double real;
  shardeal_status status = shardeal_convert(number, type, &real, SHARDEAL_FLOAT64, 1, error);
  if (status) return status;
  shardeal_error text;
  shardeal_fail(&text, SHARDEAL_OK, "%.15g", real);
  if (isnan(real)) return shardeal_fail(error, BAD, "no value of '%s' equals NaN", field->name);
  if (field->categories && !(real >= 0 && real < (double)field->category_count))
    return fail_category(field, text.message, error);
  extend_step(self, self->count, text.message);
  int64_t held;
  if (shardeal_convert(number, type, &held, field->type, 1, NULL)) return SHARDEAL_OK;
  shd_run_values one = {.values = (const char *)&held, .count = 1};
  const uint64_t *word = shd_run_words(&one, &self->input, &self->room, &status, error);
  if (word) ((uint64_t *)self->words.data)[self->count++] = *word;
  return status;
}

shardeal_status shardeal_dataset_where_among(shardeal_dataset *dataset, const char *field,
                                             const shardeal_choice *among, shardeal_dataset **view,
                                             shardeal_error *error) {
  filter self = {0};
  shardeal_status status = begin_where(&self, dataset, field, error);
  if (!status && (!among || among->name_count < 0 || among->number_count < 0 ||
                  (among->name_count && !among->names) || (among->number_count && !among->numbers)))
    status = shardeal_fail(error, BAD, "the values are missing, or their count is negative");
  if (!status)
    shd_buffer_reserve(&self.words, shd_add(among->name_count, among->number_count),
                       sizeof(uint64_t), &status, error);
  for (int64_t i = 0; !status && i < among->name_count; i++)
    status = add_name(&self, among->names[i], error);
  for (int64_t i = 0; !status && i < among->number_count; i++)
    status = add_number(&self,
                        (const char *)among->numbers + (size_t)i * shardeal_type_size(among->type),
                        among->type, error);
  self.count = shd_sort_distinct(self.words.data, self.count);
  return apply(dataset, status, &self, test_among, view, error);
}

/* Elements */

enum { NO_ELEMENT = 127 }; /* the bit for all numbers that are none */

static shardeal_status test_elements(void *context, const shd_run *run, void *passes,
                                     shardeal_error *error) {
  filter *self = context;
  shardeal_status status = SHARDEAL_OK;
  const shd_input *input = &self->input;
  const int64_t *z =
      shd_run_values_as(run->inputs, input, SHARDEAL_INT64, &self->room, &status, error);
  const char *flags = input->has.field ? run->inputs[1].values : NULL;
  for (int64_t i = 0; z && i < run->count; i++) {
    shd_uint128 has = 0, wanted = self->elements;
    for (int64_t left = run->inputs->rows[i] * input->values.field->row_elements; left > 0;
         left--, z++)
      has |= (shd_uint128)1 << (*z >= 0 && *z < NO_ELEMENT ? *z : NO_ELEMENT);
    ((bool *)passes)[i] = self->how == WITHIN    ? !(has & ~wanted) && (!flags || flags[i])
                          : self->how == EXACTLY ? has == wanted
                          : self->how == ALL     ? (has & wanted) == wanted
                                                 : (has & wanted) != 0;
  }
  return shd_in_context(error, status, "field '%s'", input->values.field->name);
}

static shardeal_status add_element(filter *self, const char *name, shardeal_error *error) {
  int z;
  shardeal_status status = shd_element_named(name, &z, error);
  if (status) return status;
  extend_step(self, self->elements != 0, name);
  self->elements |= (shd_uint128)1 << z;
  return SHARDEAL_OK;
}

static shardeal_status open_elements(filter *self, const shardeal_dataset *dataset,
                                     const char *const *elements, int count, const char *how,
                                     shardeal_error *error) {
  const char *hows[] = {"within", "exactly", "all", "any"};
  int found = shd_list_find(&(shd_list){ANY + 1, hows, NULL}, how ? how : hows[WITHIN]);
  if (found < 0)
    return shardeal_fail(error, BAD, "how is within, exactly, all or any, and not '%s'", how);
  if (count < 1 || !elements) return shardeal_fail(error, BAD, "the list of elements is empty");
  self->how = (unsigned)found;
  shardeal_fail(&self->step, SHARDEAL_OK, "with_elements %s", hows[found]);
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0; !status && i < count; i++)
    status = add_element(self, elements[i] ? elements[i] : "", error);
  const char *name = NULL;
  if (!status) status = shd_name_by_role(dataset, SHARDEAL_ELEMENTS, &name, error);
  return status ? status : shd_input_find(dataset, name, &self->input, error);
}

shardeal_status shardeal_dataset_with_elements(shardeal_dataset *dataset,
                                               const char *const *elements, int count,
                                               const char *how, shardeal_dataset **view,
                                               shardeal_error *error) {
  filter self = {0};
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status) status = open_elements(&self, dataset, elements, count, how, error);
  return apply(dataset, shd_in_context(error, status, "with_elements"), &self, test_elements, view,
               error);
}

/* Unique samples */

/* An open-addressed table, whose slots have a place + 1 below some bits of its identity. */
static shardeal_status mark_firsts(const shd_identity *all, int64_t count, bool *is_first,
                                   shardeal_error *error) {
  enum { AHEAD = 16 };
  const uint64_t places = (uint64_t)SHD_MAX_SAMPLES * 2 - 1;
  int64_t size = count + count / 2 + 1, bytes = shd_multiply(size, sizeof(uint64_t));
  uint64_t *slots = shd_allocate_block(bytes);
  if (!slots) return shd_fail_memory(error, bytes);
  memset(slots, 0, (size_t)bytes);
  for (int64_t place = 0; place < count; place++) {
    const shd_identity *own = &all[place], *later = &all[shd_min(place + AHEAD, count - 1)];
    __builtin_prefetch(&slots[(shd_uint128)later->words[0] * (uint64_t)size >> 64]);
    uint64_t tag = own->words[1] & ~places;
    int64_t at = (int64_t)((shd_uint128)own->words[0] * (uint64_t)size >> 64);
    while (slots[at] && ((slots[at] & ~places) != tag ||
                         memcmp(&all[(slots[at] & places) - 1], own, sizeof *own) != 0))
      at = at + 1 < size ? at + 1 : 0;
    is_first[place] = !slots[at];
    if (is_first[place]) slots[at] = tag | (uint64_t)(place + 1);
  }
  shd_free_block(slots, bytes);
  return SHARDEAL_OK;
}

shardeal_status shardeal_dataset_unique(shardeal_dataset *dataset, const char *const *fields,
                                        int count, shardeal_dataset **view, shardeal_error *error) {
  shd_contents contents = {0};
  shd_region table = {0};
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status && (count < 0 || (count > 0 && !fields)))
    status = shardeal_fail(error, BAD, "the fields are missing, or their count is %d", count);
  if (!status) status = shd_identities_open(&contents, dataset, fields, count, error);
  uint64_t hash = 0;
  for (int i = 0; !status && i < count; i++) hash = shd_hash_text(hash, fields[i]);
  status = shd_match(&shd_dataset_cluster(dataset)->job, status, "the list of fields", hash, error);
  bool *is_first = shd_view_table_open(dataset, 1, &table, &status, error);
  shd_identity *all =
      is_first ? shd_allocate(dataset->view.size, sizeof *all, &status, error) : NULL;
  shd_measure measure = {contents.inputs, contents.count, sizeof *all, shd_identities_take,
                         &contents};
  status = shd_measure_view(dataset, status, &measure, all, error);
  if (!status && all) status = mark_firsts(all, dataset->view.size, is_first, error);
  free(all);
  status = shd_dataset_keep(dataset, status, table.data, "unique", view, error);
  shd_region_free(&table);
  shd_contents_free(&contents);
  return shd_dataset_leave(dataset, shd_in_context(error, status, "unique"));
}
