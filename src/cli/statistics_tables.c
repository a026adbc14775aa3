/* Spells out the tables of an output option that are given as a file of statistics. */
#include "statistics.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BAD SHARDEAL_ERROR_ARGUMENT

/* Each of these writes one field's table, and says whether the report has it. */
typedef bool (*speller)(FILE *text, json_t *report, const char *field);

static json_t *member(const json_t *report, const char *group, const char *field) {
  return json_object_get(json_object_get(report, group), field + (*field == '/'));
}

static bool spell_references(FILE *text, json_t *report, const char *field) {
  const char *element, *separator = "";
  json_t *value;
  json_object_foreach(member(report, "references", field), element, value) {
    if (!json_is_number(value)) return false;
    fprintf(text, "%s%s:%.17g", separator, element, json_number_value(value));
    separator = "/";
  }
  return *separator;
}

static bool spell_lookup(FILE *text, json_t *report, const char *field) {
  const char *value, *separator = "";
  json_t *count;
  json_object_foreach(json_object_get(member(report, "fields", field), "values"), value, count) {
    fprintf(text, "%s%s", separator, value);
    separator = "/";
  }
  return *separator;
}

/* What never varies is divided by 1. */
static bool spell_normalize(FILE *text, json_t *report, const char *field) {
  const json_t *whole = member(report, "fields", field), *along = json_object_get(whole, "along");
  size_t places = along ? json_array_size(along) : 1;
  for (size_t i = 0; i < 2 * places; i++) {
    const json_t *value =
        json_object_get(along ? json_array_get(along, i < places ? i : i - places) : whole,
                        i < places ? "mean" : "std");
    if (!json_is_number(value)) return false;
    if (i > 0) fputc(i == places ? ':' : '/', text);
    fprintf(text, "%.17g",
            i >= places && json_number_value(value) == 0 ? 1 : json_number_value(value));
  }
  json_int_t axis = json_integer_value(json_object_get(whole, "axis"));
  if (axis < -1) fprintf(text, "@%" JSON_INTEGER_FORMAT, -(axis + 1));
  return places > 0;
}

typedef struct kind {
  const char *option;
  speller spell;
  const char *lack, *remedy;
} kind;

static const kind kinds[] = {
    {"references", spell_references, "references", "; make it with --references"},
    {"normalize", spell_normalize, "mean and deviation", ""},
    {"lookup", spell_lookup, "values", "; make it with --values"},
};

static shardeal_status spell_field(FILE *text, const kind *of, json_t *report, const char *field,
                                   const char *path, shardeal_error *error) {
  fprintf(text, "%s=", field);
  if (of->spell(text, report, field)) return SHARDEAL_OK;
  return shardeal_fail(error, BAD, "--%s: '%s' has no %s of the field '%s'%s", of->option, path,
                       of->lack, field, of->remedy);
}

/* Without a field, it takes all the file's references. They bring along what they go by. */
static shardeal_status spell_file(FILE *text, const kind *of, const char *field, const char *path,
                                  shardeal_options *options, shardeal_error *error) {
  json_error_t failure;
  json_t *report = json_load_file(path, 0, &failure), *table;
  const char *by = json_string_value(json_object_get(report, "references_by")), *name;
  shardeal_status status = SHARDEAL_OK;
  if (!report)
    return shardeal_fail(error, BAD, "--%s: can't take '%s' for statistics: %s", of->option, path,
                         failure.text);
  if (field) {
    status = spell_field(text, of, report, field, path, error);
  } else {
    int done = 0;
    json_object_foreach(json_object_get(report, "references"), name, table) {
      if (done++) fputc(',', text);
      if (!status) status = spell_field(text, of, report, name, path, error);
    }
    if (!done)
      status = shardeal_fail(error, BAD, "--references: '%s' has none%s", path, of->remedy);
  }
  if (!status && of->spell == spell_references && by &&
      !shardeal_options_get(options, "references-by"))
    status = shardeal_options_set(options, "references-by", by, error);
  json_decref(report);
  return status;
}

/* A table is nothing but numbers, so a file's name is anything else. */
static bool names_file(const char *value) {
  char *end;
  strtod(value, &end);
  return *value && (end == value || value[strspn(value, "0123456789+-.eE/:@ ")]);
}

static shardeal_status spell_items(FILE *text, const kind *of, char *items,
                                   shardeal_options *options, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (char *item; !status && (item = strsep(&items, ","));) {
    char *equals = strchr(item, '=');
    if (equals && names_file(equals + 1)) {
      *equals = '\0';
      status = spell_file(text, of, item, equals + 1, options, error);
    } else if (!equals && of->spell == spell_references) {
      status = spell_file(text, of, NULL, item, options, error);
    } else {
      fputs(item, text);
    }
    if (items) fputc(',', text);
  }
  return status;
}

shardeal_status cli_set_option_with_tables(shardeal_options *options, const char *name,
                                           const char *value, shardeal_error *error) {
  const kind *of = NULL;
  for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++)
    if (strcmp(name, kinds[k].option) == 0) of = &kinds[k];
  if (!of) return shardeal_options_set(options, name, value, error);
  char *items = strdup(value), *spelled = NULL;
  size_t size;
  FILE *text = items ? open_memstream(&spelled, &size) : NULL;
  shardeal_status status = text ? spell_items(text, of, items, options, error) : SHARDEAL_OK;
  bool is_whole = text && !ferror(text);
  if ((text && fclose(text) != 0) || !is_whole)
    status = shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory for the tables of --%s", name);
  if (!status) status = shardeal_options_set(options, name, spelled, error);
  free(items);
  free(spelled);
  return status;
}

/* Whether a list of FIELD=TABLE has this field. */
static bool has_table(const char *list, const char *field) {
  field += *field == '/';
  for (size_t length = strlen(field); list; list = strchr(list, ',')) {
    list += strspn(list, ", /");
    if (strncmp(list, field, length) == 0 && list[length] == '=') return true;
  }
  return false;
}

shardeal_status cli_check_tables(const cli_call *call, shardeal_error *error) {
  if (!import_value(call->typed, "normalize")) return SHARDEAL_OK;
  char *items = strdup(import_value(call->typed, "normalize")), *rest = items;
  if (!items) return shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory for the arguments");
  shardeal_status status = SHARDEAL_OK;
  for (char *table; !status && (table = strsep(&rest, ","));) {
    const char *field = strsep(&table, "=");
    if (table && names_file(table) &&
        has_table(shardeal_options_get(call->options, "references"), field))
      status = shardeal_fail(error, BAD,
                             "--normalize: '%s' describes the field '%s' as it is stored, but "
                             "--references changes it first; give MEAN:STD of what remains",
                             table, field);
  }
  free(items);
  return status;
}
