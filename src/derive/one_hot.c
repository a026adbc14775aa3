/* The option one-hot: each label becomes a row of zeros with a single 1, written into the batch. */
#include "derive/numbers.h"

#define BAD SHARDEAL_ERROR_ARGUMENT

/* A table's count is its classes. */
typedef struct one_hot {
  shd_field_tables tables;
  uint64_t ones[SHARDEAL_FLOAT64 + 1]; /* by type: the bytes of a 1 */
} one_hot;

/* A sample's labels, checked, until they are written. */
typedef struct memo {
  const int64_t *labels;
  int64_t count, classes;
} memo;

static bool is_asked(const shd_origin *origin) {
  return origin->settings->one_hot.count > 0;
}

static shardeal_status add_axis(shardeal_field *field, int64_t classes, shardeal_error *error) {
  if (field->ndim == SHARDEAL_MAX_ROW_AXES)
    return shardeal_fail(error, BAD, "it has no room for another axis");
  bool is_column = field->ndim == 1 && field->shape[0] == 1;
  field->shape[is_column ? 0 : field->ndim++] = classes;
  field->row_elements = shd_multiply(field->row_elements, classes);
  field->type = SHARDEAL_FLOAT32;
  if (field->row_elements <= SHARDEAL_MAX_ROW_BYTES / 8) return SHARDEAL_OK;
  return shardeal_fail(
      error, BAD, "%" PRId64 " classes are too many; the option remap makes labels dense", classes);
}

static shardeal_status describe_field(shd_field_table *item, const char *classes,
                                      shd_delivered *delivered, shardeal_error *error) {
  shd_delivered_field *made = &delivered->fields[item->field];
  if (!classes && !made->classes) {
    shardeal_status status = shd_ask_for_labels(delivered, item->field, SHD_LARGEST_LABEL, error);
    if (status) return status;
  }
  item->count = classes ? shd_item_integer(classes) : made->classes;
  made->writer = delivered->count - 1;
  made->is_changed = made->is_written_in_any_type = true;
  made->uncast_type = 0;
  shardeal_field *field = &delivered->schema->fields[item->field];
  return shd_in_context(error, add_axis(field, item->count, error), "field '%s'", field->name);
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  one_hot *self = state;
  const shd_list *asked = &delivered->origin.settings->one_hot;
  shardeal_status status = shd_field_tables_open(&self->tables, asked, delivered, error);
  for (int t = 0; !status && t < asked->count; t++)
    status = describe_field(&self->tables.items[t], asked->values[t], delivered, error);
  for (shardeal_type type = SHARDEAL_BOOL; !status && type <= SHARDEAL_FLOAT64; type++)
    status = shardeal_convert(&(uint8_t){1}, SHARDEAL_BOOL, &self->ones[type], type, 1, error);
  return status;
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const shd_field_tables *tables = state;
  shardeal_status status = SHARDEAL_OK;
  for (const shd_field_table *item = tables->items; item < tables->items + tables->count; item++) {
    int64_t count, *labels = shd_field_table_values(item, sample, SHARDEAL_INT64, work->arena,
                                                    &count, &status, error);
    memo *kept = shd_arena_take(work->arena, 1, sizeof *kept, &status, error);
    if (!kept) break;
    for (int64_t i = 0; i < count; i++)
      if (labels[i] < 0 || labels[i] >= item->count)
        return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "field '%s': the label %" PRId64
                             " is out of range: the classes are 0 to %" PRId64,
                             shd_field_table_name(item), labels[i], item->count - 1);
    *kept = (memo){labels, count, item->count};
    sample->values[item->field] = (const char *)kept;
  }
  return status;
}

static void write_field(const void *state, int field, const void *context,
                        const shd_destination *to) {
  (void)field;
  const uint64_t *one = &((const one_hot *)state)->ones[to->type];
  const memo *kept = context;
  size_t size = shardeal_type_size(to->type);
  memset(to->data, 0, (size_t)(kept->count * kept->classes) * size);
  for (int64_t i = 0; i < kept->count; i++)
    memcpy((char *)to->data + (size_t)(i * kept->classes + kept->labels[i]) * size, one, size);
}

const shd_derivation shd_derive_one_hot = {.option = "one-hot",
                                           .is_asked = is_asked,
                                           .takes_late_fields = true,
                                           .state_size = sizeof(one_hot),
                                           .describe = describe,
                                           .derive = derive,
                                           .write = write_field,
                                           .free_state = shd_field_tables_free};
