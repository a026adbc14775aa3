#include "import/columns/fields.h"

#include <inttypes.h>
#include <math.h>
#include <shardeal/meaning.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct fitter {
  column_fields *fields;
  const column_table *table;
  import_chunk *chunk;
  int *first, *next; /* a slot's columns, as a list of their numbers plus 1 */
  int64_t *starts;   /* by sample: its first row in the field that is being filled */
  import_buffer converted, restored;
  shardeal_error *error;
} fitter;

#define FOR_COLUMNS_OF(self, slot, values)                                                         \
  for (int at = (self)->first[slot]; at && ((values) = (self)->table->columns + at - 1);           \
       at = (self)->next[at - 1])

static shardeal_status link_columns(fitter *self) {
  column_fields *fields = self->fields;
  for (int c = self->table->count - 1; c >= 0; c--) {
    const column *values = &self->table->columns[c];
    if (values->place >= COLUMN_COUNTS || values->count == 0) continue;
    int64_t slot = shardeal_schema_find_field(fields->schema, values->name);
    shardeal_status status = fields->survey.keys.count
                                 ? column_survey_find(&fields->survey, values, &slot, self->error)
                                 : SHARDEAL_OK;
    if (status) return status;
    if (slot < 0 || fields->slots[slot].field < 0)
      return column_fail(self->table, column_sample(values, 0), self->error,
                         "field '%s' is not among those of %s", values->name,
                         fields->survey.keys.count ? "the survey: the input has changed"
                                                   : "the schema, or of the first sample");
    self->next[c] = self->first[slot];
    self->first[slot] = c + 1;
  }
  return SHARDEAL_OK;
}

/* Notes a column's rows on a level. Those that are not yet known are -1. */
static shardeal_status count_rows(const fitter *self, const column *values, int level,
                                  int64_t factor) {
  const char *name = shardeal_schema_level(self->fields->schema, level);
  int64_t *counts = self->chunk->rows[level].data;
  if (!values->lengths)
    return column_fail(self->table, column_sample(values, 0), self->error,
                       "field '%s' has no rows for level '%s'", values->name, name);
  for (int64_t i = 0; i < values->count; i++) {
    int64_t sample = column_sample(values, i), rows = values->lengths[i] * factor;
    if (counts[sample] >= 0 && counts[sample] != rows)
      return column_fail(self->table, sample, self->error,
                         "field '%s' has %" PRId64 " rows, but the sample has %" PRId64
                         " on level '%s'",
                         values->name, rows, counts[sample], name);
    counts[sample] = rows;
  }
  return SHARDEAL_OK;
}

static shardeal_status count_all_rows(const fitter *self) {
  const column_table *table = self->table;
  const shardeal_schema *schema = self->fields->schema;
  shardeal_status status = SHARDEAL_OK;
  for (int l = 0; l < self->chunk->level_count; l++) {
    void *counts =
        import_buffer_extend(&self->chunk->rows[l], table->size, 8, &status, self->error);
    if (counts) memset(counts, 0xFF, (size_t)table->size * 8);
  }
  const column *values;
  for (values = table->columns; !status && values < table->columns + table->count; values++) {
    int level =
        values->place == COLUMN_COUNTS ? shardeal_schema_find_level(schema, values->name) : -1;
    if (level >= 0) status = count_rows(self, values, level, 1);
  }
  bool has_field[SHARDEAL_MAX_LEVELS] = {false};
  for (int s = 0; s < self->fields->count; s++) {
    const column_slot *slot = &self->fields->slots[s];
    int level = slot->field < 0 ? -1 : shardeal_schema_field(schema, slot->field)->level;
    if (level < 0) continue;
    has_field[level] = true;
    FOR_COLUMNS_OF(self, s, values)
    if (!status)
      status = count_rows(self, values, level,
                          slot->form == COLUMN_FLATTENED ? values->row_elements : 1);
  }
  for (int l = 0; !status && l < self->chunk->level_count; l++)
    for (int64_t i = 0, *counts = self->chunk->rows[l].data; i < table->size; i++) {
      if (counts[i] < 0 && !has_field[l] && self->fields->survey.is_alike)
        return column_fail(table, i, self->error,
                           "level '%s' has no field: give its row count under that key",
                           shardeal_schema_level(schema, l));
      if (counts[i] < 0) counts[i] = 0;
    }
  return status;
}

/* The sample that has a column's element. */
static int64_t owner(const column *values, int64_t element) {
  int64_t i = 0;
  while ((element -= values->row_elements * (values->lengths ? values->lengths[i] : 1)) >= 0) i++;
  return column_sample(values, i);
}

/* Replaces the codes of a column's own labels by those of all. */
static shardeal_status recode(fitter *self, int slot, const column *values, const void **data) {
  const import_tally *labels = &self->fields->survey.labels;
  int64_t count = values->rows * values->row_elements, start = tally_start(labels, slot);
  shardeal_status status = SHARDEAL_OK;
  self->restored.size = 0;
  int64_t *codes =
      import_buffer_extend(&self->restored, count + values->label_count, 8, &status, self->error);
  if (!codes) return status;
  const char *label = values->labels;
  for (int64_t i = 0; i < values->label_count; i++, label += strlen(label) + 1)
    if ((codes[count + i] = tally_find(labels, slot, label) - start) < 0)
      return column_fail(self->table, 0, self->error,
                         "the input changed while it was being packed");
  for (int64_t i = 0; i < count; i++) {
    int64_t own = ((const int64_t *)values->values)[i];
    codes[i] = own >= 0 && own < values->label_count ? codes[count + own] : -1;
  }
  *data = codes;
  return SHARDEAL_OK;
}

/* Sets *data to a column's values in its field's type. Unless they may be rounded, they must come
 * back from it as they were. */
static shardeal_status convert(fitter *self, int slot, const column *values,
                               const shardeal_field *field, const void **data) {
  *data = values->values;
  shardeal_status status = values->labels ? recode(self, slot, values, data) : SHARDEAL_OK;
  if (status || values->type == field->type) return status;
  size_t size = shardeal_type_size(values->type), to_size = shardeal_type_size(field->type);
  int64_t count = values->rows * values->row_elements;
  self->converted.size = 0;
  char *to = import_buffer_extend(&self->converted, count, to_size, &status, self->error);
  if (!to) return status;
  const char *from = *data;
  *data = to;
  bool is_sure = self->fields->may_round || to_size > size || !shardeal_type_is_float(field->type);
  if (is_sure && !shardeal_convert(from, values->type, to, field->type, count, NULL))
    return SHARDEAL_OK;
  for (int64_t i = 0; i < count; i++, from += size, to += to_size) {
    char back[8];
    double real;
    if (shardeal_convert(from, values->type, to, field->type, 1, self->error))
      return column_fail(self->table, owner(values, i), self->error, "field '%s': %s", values->name,
                         self->error ? self->error->message : "");
    if (is_sure ||
        (!shardeal_convert(to, field->type, back, values->type, 1, NULL) &&
         !memcmp(back, from, size)) ||
        (!shardeal_convert(to, field->type, &real, SHARDEAL_FLOAT64, 1, NULL) && isnan(real)))
      continue;
    return column_fail(self->table, owner(values, i), self->error,
                       "'%s' has more digits than %s holds, which is the type of its other values",
                       values->name, shardeal_type_name(field->type));
  }
  return SHARDEAL_OK;
}

static bool has_shape(const column *values, int64_t length, const shardeal_field *field) {
  bool has_axis = length >= 0;
  return values->ndim + has_axis == field->ndim && (!has_axis || length == field->shape[0]) &&
         memcmp(values->shape, field->shape + has_axis, (size_t)values->ndim * 8) == 0;
}

/* How one value goes into a row. `length` is that of its first axis, if the column has that apart;
 * else -1. False if it doesn't. */
static bool suits(const column_slot *slot, const column *values, int64_t length,
                  const shardeal_field *field) {
  int64_t size = values->row_elements * (length < 0 ? 1 : length);
  if (slot->part >= 0) return size == 1;
  switch (slot->form) {
  case COLUMN_FLATTENED: return true;
  case COLUMN_PADDED: return size <= field->row_elements;
  case COLUMN_TENSOR: return size == 6 || size == 9;
  case COLUMN_REPEATED: return size == 1 || size == field->row_elements;
  default: return has_shape(values, length, field);
  }
}

static shardeal_status check_shapes(const fitter *self, const column_slot *slot,
                                    const column *values, const shardeal_field *field) {
  bool by_sample = field->level == SHARDEAL_PER_SAMPLE && values->lengths;
  for (int64_t i = 0; i < (by_sample ? values->count : values->rows > 0); i++)
    if (!suits(slot, values, by_sample ? values->lengths[i] : -1, field))
      return column_fail(self->table, by_sample ? column_sample(values, i) : owner(values, 0),
                         self->error, "field '%s' has another shape than %s%s", values->name,
                         "the schema or the first sample gives it",
                         by_sample ? "; a field whose length varies needs an entry in `levels`"
                                   : "");
  return SHARDEAL_OK;
}

static void put_row(char *to, const char *from, int64_t size, const column_slot *slot,
                    const shardeal_field *field) {
  size_t bytes = shardeal_type_size(field->type);
  bool is_voigt = slot->form == COLUMN_TENSOR && size == 6;
  if (!is_voigt && !(slot->form == COLUMN_REPEATED && size == 1)) {
    memcpy(to, from, (size_t)size * bytes);
    return;
  }
  for (int64_t i = 0; i < field->row_elements; i++, to += bytes)
    memcpy(to, from + (is_voigt ? (size_t)shardeal_voigt_place[i] * bytes : 0), bytes);
}

static void put_column(const fitter *self, const column_slot *slot, const column *values,
                       const char *from, const shardeal_field *field, char *to) {
  int64_t bytes = (int64_t)shardeal_type_size(field->type), width = field->row_elements;
  bool is_whole = field->level == SHARDEAL_PER_SAMPLE || slot->form == COLUMN_FLATTENED ||
                  values->row_elements == width;
  for (int64_t i = 0; i < values->count; i++) {
    int64_t length = values->lengths ? values->lengths[i] : 1, sample = column_sample(values, i);
    int64_t size = values->row_elements * (is_whole ? length : 1);
    char *row = to + (field->level < 0 ? sample : self->starts[sample]) * width * bytes;
    for (int64_t r = 0; r < (is_whole ? size > 0 : length); r++, from += size * bytes)
      if (is_whole && field->level >= 0)
        memcpy(row, from, (size_t)(size * bytes));
      else
        put_row(row + r * width * bytes, from, size, slot, field);
  }
}

/* Makes a field's rows, unless another label has, and returns where the slot's values start. They
 * hold NaN, or -1 for a category or an index, or 0. */
static char *start_field(const fitter *self, const column_slot *slot, const shardeal_field *field,
                         int64_t rows, shardeal_status *status) {
  import_buffer *buffer = &self->chunk->fields[slot->field];
  if (buffer->size == 0) import_chunk_extend(self->chunk, slot->field, rows, status, self->error);
  if (*status) return NULL;
  size_t size = shardeal_type_size(field->type),
         step = slot->part < 0 ? 1 : (size_t)field->row_elements;
  char *first = (char *)buffer->data + (slot->part < 0 ? 0 : (size_t)slot->part * size), none[8];
  double value = slot->is_coded || field->index_count ? -1 : NAN;
  if (!shardeal_convert(&value, SHARDEAL_FLOAT64, none, field->type, 1, NULL) &&
      field->type != SHARDEAL_BOOL)
    for (size_t at = 0; at < buffer->size; at += step * size) memcpy(first + at, none, size);
  return first;
}

/* A flag that the samples give themselves stands for itself. */
static shardeal_status mark_presence(const fitter *self, int s, const shardeal_field *field) {
  const column_slot *slot = &self->fields->slots[s];
  bool is_given = !self->fields->survey.keys.count && slot->flag >= 0 && self->first[slot->flag];
  int64_t size = self->table->size, count = 0;
  const column *values;
  FOR_COLUMNS_OF(self, s, values) count += values->count;
  if ((slot->flag < 0 || is_given) && count == size) return SHARDEAL_OK;
  shardeal_status status = SHARDEAL_OK;
  bool *has = import_allocate(size, 1, &status, self->error);
  if (!has) return status;
  FOR_COLUMNS_OF(self, s, values)
  for (int64_t i = 0; i < values->count; i++) has[column_sample(values, i)] = true;
  const bool *gap = memchr(has, 0, (size_t)size);
  if (slot->flag < 0 || is_given)
    status = column_fail(self->table, gap ? gap - has : 0, self->error, "field '%s' %s",
                         field->name, gap ? "is missing" : "is there twice");
  else if (self->chunk->fields[slot->flag].size == 0)
    status = import_buffer_append(&self->chunk->fields[slot->flag], has, (size_t)size, self->error);
  free(has);
  return status;
}

static shardeal_status fill_slot(fitter *self, int s) {
  const column_slot *slot = &self->fields->slots[s];
  const shardeal_field *field = shardeal_schema_field(self->fields->schema, slot->field);
  const int64_t *counts = field->level < 0 ? NULL : self->chunk->rows[field->level].data;
  int64_t rows = counts ? 0 : self->table->size;
  for (int64_t i = 0; counts && i < self->table->size; rows += counts[i++]) self->starts[i] = rows;
  shardeal_status status = mark_presence(self, s, field);
  char *to = NULL;
  const column *values;
  FOR_COLUMNS_OF(self, s, values) {
    const void *data = NULL;
    int64_t size = values->rows * values->row_elements;
    if (!status) status = check_shapes(self, slot, values, field);
    if (status || size == 0) continue;
    status = convert(self, s, values, field, &data);
    if (!status && size == rows * field->row_elements && data == values->values) {
      self->chunk->field_views[slot->field] = data;
      return SHARDEAL_OK;
    }
    if (!status && !to) to = start_field(self, slot, field, rows, &status);
    if (!status) put_column(self, slot, values, data, field, to);
  }
  if (!status && !to) start_field(self, slot, field, rows, &status);
  return status;
}

static bool is_made_flag(const fitter *self, int s) {
  for (int other = 0; !self->first[s] && other < self->fields->count; other++)
    if (self->fields->slots[other].flag == self->fields->slots[s].field) return true;
  return false;
}

shardeal_status column_fit(column_fields *fields, const column_table *table, import_chunk *chunk,
                           shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  fitter self = {fields, table, chunk, .error = error};
  self.first = import_allocate(fields->count, sizeof *self.first, &status, error);
  self.next = import_allocate(table->count, sizeof *self.next, &status, error);
  self.starts =
      import_allocate(chunk->level_count ? table->size : 0, sizeof *self.starts, &status, error);
  chunk->count = table->size;
  if (self.starts) status = link_columns(&self);
  if (!status) status = count_all_rows(&self);
  for (int s = 0; self.starts && !status && s < fields->count; s++)
    if (fields->slots[s].field >= 0 && (fields->survey.keys.count || !is_made_flag(&self, s)))
      status = fill_slot(&self, s);
  free(self.first);
  free(self.next);
  free(self.starts);
  import_buffer_free(&self.converted);
  import_buffer_free(&self.restored);
  return status;
}
