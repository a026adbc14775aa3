#include "import/columns/builder.h"

#include <string.h>

enum { SAMPLES, LENGTHS, VALUES, LABELS, PARTS };
enum { MOST_IDLE_COLUMNS = 10000 };

typedef struct growing {
  column form;
  import_buffer parts[PARTS];
} growing;

static growing *growing_at(const column_builder *builder, int64_t number) {
  return (growing *)builder->growing.data + number;
}

static int64_t count_columns(const column_builder *builder) {
  return (int64_t)(builder->growing.size / sizeof(growing));
}

void column_builder_free(column_builder *builder) {
  for (int64_t c = 0; c < count_columns(builder); c++)
    for (int part = 0; part < PARTS; part++)
      import_buffer_free(&growing_at(builder, c)->parts[part]);
  import_buffer_free(&builder->growing);
  import_buffer_free(&builder->finished);
  import_buffer_free(&builder->source);
  import_buffer_free(&builder->sources);
  import_buffer_free(&builder->numbers);
  tally_free(&builder->names);
}

void column_builder_clear(column_builder *builder) {
  if (count_columns(builder) > MOST_IDLE_COLUMNS) column_builder_free(builder);
  for (int64_t c = 0; c < count_columns(builder); c++) {
    growing *one = growing_at(builder, c);
    one->form.count = one->form.rows = 0;
    for (int part = 0; part < PARTS; part++) one->parts[part].size = 0;
  }
  builder->source.size = builder->sources.size = builder->numbers.size = 0;
  builder->size = 0;
}

static void push(import_buffer *buffer, int64_t word, shardeal_status *status,
                 shardeal_error *error) {
  if (buffer->capacity - buffer->size >= sizeof word) {
    memcpy((char *)buffer->data + buffer->size, &word, sizeof word);
    buffer->size += sizeof word;
  } else if (!*status) {
    *status = import_buffer_append(buffer, &word, sizeof word, error);
  }
}

/* A row is no wider than a line of text is long, so the form fits into a group's number. */
static growing *find(column_builder *builder, const column *form, shardeal_status *status,
                     shardeal_error *error) {
  uint32_t width = form->ndim ? (uint32_t)form->shape[0] : 0;
  uint32_t group = width << 9 | (uint32_t)form->type << 5 | (uint32_t)form->place << 2 |
                   (uint32_t)form->is_flat << 1 | (form->rows < 0);
  const import_tally *names = &builder->names;
  int64_t number = builder->last + 1 < names->count ? builder->last + 1 : 0; /* as is usual */
  if (!names->count || tally_group(names, number) != (int)group ||
      strcmp(tally_text(names, number), form->name) != 0)
    number = tally_add(&builder->names, (int)group, form->name, status, error);
  builder->last = number;
  if (number < count_columns(builder)) return *status ? NULL : growing_at(builder, number);
  growing *one = import_buffer_extend(&builder->growing, 1, sizeof *one, status, error);
  if (!one) return NULL;
  one->form = *form;
  one->form.rows = 0;
  one->form.row_elements = form->ndim ? form->shape[0] : 1;
  return one;
}

void *column_builder_add(column_builder *builder, const column *form, shardeal_status *status,
                         shardeal_error *error) {
  growing *one = find(builder, form, status, error);
  if (!one) return NULL;
  int64_t rows = form->rows < 0 ? 1 : form->rows;
  push(&one->parts[SAMPLES], builder->size, status, error);
  if (form->rows >= 0) push(&one->parts[LENGTHS], rows, status, error);
  if (form->labels) push(&one->parts[VALUES], one->form.count, status, error);
  if (form->labels && !*status)
    *status =
        import_buffer_append(&one->parts[LABELS], form->labels, strlen(form->labels) + 1, error);
  one->form.count++;
  one->form.rows += rows;
  if (form->labels || !builder->keeps_values) return NULL;
  size_t row_bytes = (size_t)one->form.row_elements * shardeal_type_size(form->type);
  return import_buffer_extend(&one->parts[VALUES], rows, row_bytes, status, error);
}

shardeal_status column_builder_end_sample(column_builder *builder, const char *file, int64_t line,
                                          shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  size_t length = strlen(file);
  int64_t start = builder->size ? ((int64_t *)builder->sources.data)[builder->size - 1] : 0;
  if (builder->source.size - (size_t)start != length + 2 ||
      memcmp((char *)builder->source.data + start, file, length) != 0) {
    start = (int64_t)builder->source.size;
    char *text = import_buffer_extend(&builder->source, 1, length + 2, &status, error);
    if (text) *stpcpy(text, file) = ':';
  }
  push(&builder->sources, start, &status, error);
  push(&builder->numbers, line, &status, error);
  builder->size++;
  return status;
}

shardeal_status column_builder_finish(column_builder *builder, column_table *table,
                                      shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  builder->finished.size = 0;
  for (int64_t c = 0; !status && c < count_columns(builder); c++) {
    const import_buffer *parts = growing_at(builder, c)->parts;
    column values = growing_at(builder, c)->form;
    if (values.count == 0) continue;
    values.name = tally_text(&builder->names, c);
    values.samples = values.count < builder->size ? parts[SAMPLES].data : NULL;
    values.lengths = parts[LENGTHS].data;
    values.values = parts[VALUES].data;
    values.labels = parts[LABELS].data;
    values.label_count = values.count;
    status = import_buffer_append(&builder->finished, &values, sizeof values, error);
  }
  *table = (column_table){.size = builder->size,
                          .weight = 1,
                          .count = (int)(builder->finished.size / sizeof(column)),
                          .columns = builder->finished.data,
                          .source = builder->source.data,
                          .sources = builder->sources.data,
                          .numbers = builder->numbers.data};
  return status;
}
