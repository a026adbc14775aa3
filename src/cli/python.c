/* Rank 0 has the child. _exports/__main__.py is the other end. */
#include "python.h"

#include "dataset.h"
#include "import/formats/child.h"

#include <stdlib.h>
#include <string.h>

typedef struct writer {
  const cli_call *call;
  const shardeal_schema *schema;
  child python;
} writer;

static shardeal_status send_bytes(writer *self, shardeal_status status, const void *data,
                                  size_t size, shardeal_error *error) {
  return status ? status
                : child_send(&self->python, &(import_buffer){(void *)data, size, size}, error);
}

static shardeal_status await_answer(writer *self, shardeal_status status, shardeal_error *error) {
  import_buffer note = {0};
  if (!status) status = child_receive(&self->python, &(int64_t){0}, &note, error);
  if (!status && note.size) cli_say(self->call, "note: %.*s", (int)note.size, (char *)note.data);
  import_buffer_free(&note);
  return status;
}

/* It takes the request's reference. NULL is a failure to make it. */
static shardeal_status begin(writer *self, const char *path, json_t *request,
                             shardeal_error *error) {
  char *text = json_dumps(request, JSON_COMPACT | JSON_PRESERVE_ORDER);
  json_decref(request);
  if (!text) return shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory to describe the fields");
  shardeal_status status = child_start_writing(&self->python, path, error);
  status = send_bytes(self, status, path, strlen(path), error);
  status = send_bytes(self, status, text, strlen(text), error);
  free(text);
  return await_answer(self, status, error);
}

/* These take both references, and give NULL after any failure. */

static json_t *with_item(json_t *array, json_t *item) {
  if (json_array_append_new(array, item) == 0) return array;
  json_decref(array);
  return NULL;
}

static json_t *with_member(json_t *object, const char *key, json_t *value) {
  json_t *plain = cli_json_string(key);
  bool has_failed = json_object_set_new(object, json_string_value(plain), value) != 0;
  json_decref(plain);
  if (has_failed) json_decref(object);
  return has_failed ? NULL : object;
}

static json_t *categories_of(const shardeal_field *field) {
  json_t *names = json_array();
  for (int64_t c = 0; c < field->category_count; c++)
    names = with_item(names, cli_json_string(field->categories[c]));
  return names;
}

/* The keywords of Python's Field. */
static json_t *describe_field(const shardeal_schema *schema, const shardeal_field *field) {
  json_t *shape = json_array();
  for (int axis = 0; axis < field->ndim; axis++)
    shape = with_item(shape, json_integer(field->shape[axis]));
  const char *level = shardeal_schema_level(schema, field->level);
  const shardeal_field *flag = shardeal_schema_field(schema, field->presence);
  return json_pack("{sosssosososssoso}", "name", cli_json_string(field->name), "dtype",
                   shardeal_type_name(field->type), "level",
                   level ? cli_json_string(level) : json_null(), "shape", shape, "units",
                   cli_json_string(field->units), "role", shardeal_field_role_text(field).text,
                   "presence", cli_json_string(flag ? flag->name : ""), "categories",
                   categories_of(field));
}

static json_t *describe_export(const shardeal_schema *schema, const char *format) {
  json_t *levels = json_array(), *fields = json_array();
  for (int l = 0; l < shardeal_schema_level_count(schema); l++)
    levels = with_item(levels, cli_json_string(shardeal_schema_level(schema, l)));
  for (int f = 0; f < shardeal_schema_field_count(schema); f++)
    fields = with_item(fields, describe_field(schema, shardeal_schema_field(schema, f)));
  return json_pack("{sssoso}", "format", format, "levels", levels, "fields", fields);
}

static shardeal_status send_samples(void *context, const shardeal_samples *samples,
                                    shardeal_error *error) {
  writer *self = context;
  if (self->call->rank != 0) return SHARDEAL_OK;
  shardeal_status status =
      send_bytes(self, SHARDEAL_OK, &samples->count, sizeof samples->count, error);
  for (int l = 0; samples->count && l < shardeal_schema_level_count(self->schema); l++)
    status =
        send_bytes(self, status, samples->rows[l], (size_t)samples->count * sizeof(int64_t), error);
  for (int f = 0; samples->count && f < shardeal_schema_field_count(self->schema); f++) {
    const shardeal_field *field = shardeal_schema_field(self->schema, f);
    size_t count = (size_t)(import_rows_of(samples, field) * field->row_elements);
    status = send_bytes(self, status, samples->fields[f], count * shardeal_type_size(field->type),
                        error);
  }
  return await_answer(self, status, error);
}

shardeal_status cli_export(const cli_call *call, shardeal_dataset *dataset, const char *path,
                           const char *format, shardeal_error *error) {
  writer self = {call, .schema = shardeal_dataset_schema(dataset)};
  shardeal_status status = call->rank == 0
                               ? begin(&self, path, describe_export(self.schema, format), error)
                               : SHARDEAL_OK;
  status = cli_agree(call, status, error);
  if (!status) status = shardeal_dataset_visit(dataset, send_samples, &self, error);
  if (!status) status = cli_agree(call, send_samples(&self, &(shardeal_samples){0}, error), error);
  child_stop(&self.python);
  return status;
}

static json_t *describe_plot(const shardeal_schema *schema, json_t *report) {
  json_t *fields = json_object();
  for (int f = 0; f < shardeal_schema_field_count(schema); f++) {
    const shardeal_field *field = shardeal_schema_field(schema, f);
    fields =
        with_member(fields, field->name,
                    json_pack("{sbsbso}", "is_whole", !shardeal_type_is_float(field->type),
                              "is_structural", cli_is_presence(schema, f) || field->index_count,
                              "categories", categories_of(field)));
  }
  int elements;
  if (shardeal_schema_find_role(schema, SHARDEAL_ELEMENTS, &elements, NULL)) elements = -1;
  return json_pack(
      "{sOsososs}", "report", report, "fields", fields, "elements",
      cli_json_string(elements < 0 ? "" : shardeal_schema_field(schema, elements)->name), "symbols",
      shardeal_element_symbols);
}

shardeal_status cli_plot(const cli_call *call, const shardeal_schema *schema, json_t *report,
                         const char *path, shardeal_error *error) {
  writer self = {.call = call};
  shardeal_status status =
      call->rank == 0 ? begin(&self, path, describe_plot(schema, report), error) : SHARDEAL_OK;
  child_stop(&self.python);
  return cli_agree(call, status, error);
}
