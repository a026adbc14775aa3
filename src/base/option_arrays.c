#include "base/option_arrays.h"

#include "base/hash.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#define BAD SHARDEAL_ERROR_ARGUMENT

const shardeal_table *shd_table_of(const shd_tables *tables, const char *field) {
  for (int t = 0; t < tables->count; t++)
    if (shd_is_same_name(tables->items[t].field, field)) return &tables->items[t];
  return NULL;
}

static shardeal_status check_table(const shd_table_form *form, const shardeal_table *table,
                                   shardeal_error *error) {
  if (!table->numbers || table->count < 1 || table->count > INT_MAX)
    return shardeal_fail(error, BAD, "expected from 1 to %d numbers", INT_MAX);
  if ((form->pairing && table->count % 2) || form->has_source != (table->source != NULL) ||
      table->axis < 0 || (table->axis && !form->has_axis))
    return shardeal_fail(error, BAD, "expected %s", form->text);
  for (const double *at = table->numbers; at < table->numbers + table->count; at++)
    if (!isfinite(*at) || (form->accepts && !form->accepts(*at)))
      return shardeal_fail(error, BAD, "expected %s, not '%.15g'", form->number, *at);
  return SHARDEAL_OK;
}

static shardeal_status check_name(const shd_tables *tables, const char *field,
                                  shardeal_error *error) {
  if (!field || !*field) return shardeal_fail(error, BAD, "a table needs the name of a field");
  if (shd_table_of(tables, field)) return shardeal_fail(error, BAD, "'%s' is named twice", field);
  if (tables->count < SHARDEAL_MAX_FIELDS) return SHARDEAL_OK;
  return shardeal_fail(error, BAD, "it has more than %d items", SHARDEAL_MAX_FIELDS);
}

static void free_table(shardeal_table *table) {
  free((void *)table->field);
  free((void *)table->source);
  free((void *)table->numbers);
}

static shardeal_status in_table(const shd_table_form *form, const char *field,
                                shardeal_status status, shardeal_error *error) {
  if (!field) return status;
  return shd_in_context(error, status, "%s '%s'", form->has_source ? "window" : "field", field);
}

shardeal_status shd_tables_add(shd_tables *tables, const shd_table_form *form,
                               const shardeal_table *table, shardeal_error *error) {
  shardeal_status status = form->text ? check_name(tables, table->field, error) : SHARDEAL_OK;
  if (!status) status = in_table(form, table->field, check_table(form, table, error), error);
  if (status) return status;
  shardeal_table copy = *table;
  copy.numbers = shd_duplicate(table->numbers, table->count, sizeof(double), &status, error);
  if (copy.field) copy.field = shd_duplicate_text(table->field, &status, error);
  if (copy.source) copy.source = shd_duplicate_text(table->source, &status, error);
  shardeal_table *items = shd_allocate(tables->count + 1, sizeof *items, &status, error);
  if (!items) {
    free_table(&copy);
    return status;
  }
  for (int t = 0; t < tables->count; t++) items[t] = tables->items[t];
  items[tables->count++] = copy;
  free(tables->items);
  tables->items = items;
  return SHARDEAL_OK;
}

/* Reads numbers up to the first that no separator follows. Returns the rest, or NULL. */
static const char *scan_numbers(const char *text, const char *separators, double *numbers,
                                int64_t *count) {
  for (;; text++) {
    if (!(text = shd_scan_real(text, &numbers[(*count)++]))) return NULL;
    text += strspn(text, " ");
    if (!*text || !strchr(separators, *text)) return text;
  }
}

/* "1/2:3/4@1", into `numbers`. Says whether the text has that form. */
static bool scan_table(const shd_table_form *form, const char *text, double *numbers,
                       shardeal_table *table) {
  const char *separators = !form->text ? "," : form->pairing == SHD_NEIGHBOURS_PAIR ? "/:" : "/";
  const char *rest = scan_numbers(text, separators, numbers, &table->count);
  if (rest && form->pairing == SHD_HALVES_PAIR) {
    int64_t half = table->count;
    rest = *rest == ':' ? scan_numbers(rest + 1, separators, numbers, &table->count) : NULL;
    if (table->count != 2 * half) return false;
  }
  if (!rest || *rest != '@' || !form->has_axis) return rest && !*rest;
  int64_t axis;
  if (!shd_parse_integer(rest + 1, &axis) || axis < 0) return false;
  table->axis = (int)shd_min(axis, INT_MAX);
  return true;
}

static shardeal_status parse_table(shd_tables *tables, const shd_table_form *form,
                                   const char *field, const char *text, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  double *numbers = shd_allocate((int64_t)strlen(text) / 2 + 1, sizeof *numbers, &status, error);
  const char *colon = form->has_source ? strrchr(text, ':') : NULL;
  char *source = colon ? shd_duplicate_text(text, &status, error) : NULL;
  if (source) source[colon - text] = '\0';
  shardeal_table table = {field, numbers, .source = source};
  if (!status && !scan_table(form, colon ? colon + 1 : text, numbers, &table))
    status = in_table(form, field,
                      shardeal_fail(error, BAD, "expected %s, not '%s'",
                                    field ? form->text : "numbers between commas", text),
                      error);
  if (!status) status = shd_tables_add(tables, form, &table, error);
  free(numbers);
  free(source);
  return status;
}

shardeal_status shd_tables_parse(shd_tables *tables, const shd_table_form *form, const char *text,
                                 shardeal_error *error) {
  if (!form->text) return parse_table(tables, form, NULL, text, error);
  shd_list list;
  shardeal_status status = shd_list_parse(text, true, &list, error);
  for (int i = 0; !status && i < list.count; i++)
    status = parse_table(tables, form, list.names[i], list.values[i] ? list.values[i] : "", error);
  shd_list_free(&list);
  return status;
}

uint64_t shd_tables_hash(const shd_tables *tables) {
  uint64_t hash = 0;
  for (int t = 0; t < tables->count; t++) {
    const shardeal_table *table = &tables->items[t];
    hash = shd_hash_text(shd_hash_text(hash, table->field), table->source);
    hash = shd_hash_bytes(shd_hash(hash, (uint64_t)table->axis), table->numbers,
                          (size_t)table->count * sizeof(double));
  }
  return hash;
}

void shd_tables_free(shd_tables *tables) {
  for (int t = 0; t < tables->count; t++) free_table(&tables->items[t]);
  free(tables->items);
  *tables = (shd_tables){0};
}
