#include "statistics.h"

#include "dataset.h"
#include "python.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NARROW_RANGE 256 /* of an integer field whose values are listed unasked */

typedef struct report {
  const cli_call *call;
  shardeal_dataset *view;
  json_t *json;
  bool is_short; /* of a part that there was no memory for */
} report;

static void put(report *self, json_t *object, const char *key, json_t *value) {
  json_t *plain = cli_json_string(key);
  self->is_short |= json_object_set_new(object, json_string_value(plain), value) != 0;
  json_decref(plain);
}

static void append(report *self, json_t *array, json_t *value) {
  self->is_short |= json_array_append_new(array, value) != 0;
}

/* JSON has no NaN and no infinity. */
static json_t *real(double value) {
  return isfinite(value) ? json_real(value) : json_null();
}

static json_t *summarize(const shardeal_summary *of) {
  return json_pack("{sIsIsosososososo}", "count", (json_int_t)of->count, "missing",
                   (json_int_t)of->missing, "sum", real(of->sum), "min", real(of->min), "max",
                   real(of->max), "mean", real(of->mean), "std", real(of->std), "rms",
                   real(of->rms));
}

static json_t *describe(report *self, const shardeal_distribution *of) {
  json_t *object = summarize(&of->summary), *counts = json_array();
  const shardeal_histogram *histogram = &of->histogram;
  for (int b = 0; b < histogram->bins; b++)
    append(self, counts, json_integer(histogram->counts[b]));
  put(self, object, "histogram",
      json_pack("{sososo}", "start", real(histogram->start), "width", real(histogram->width),
                "counts", counts));
  return object;
}

static json_t *describe_field(report *self, const shardeal_distribution *of,
                              const shardeal_field *field) {
  json_t *object = describe(self, of);
  if (*field->units) put(self, object, "units", cli_json_string(field->units));
  if (!of->axis) return object;
  json_t *along = json_array();
  for (int64_t place = 0; place < of->length; place++)
    append(self, along, summarize(&of->along[place]));
  put(self, object, "axis", json_integer(of->axis - field->ndim - 1));
  put(self, object, "along", along);
  return object;
}

/* With a target, each value of `field` gets its reference, and else its count. */
static shardeal_status put_values(report *self, json_t *object, const char *key, const char *field,
                                  const char *target, shardeal_error *error) {
  const shardeal_options *options = self->call->options;
  shardeal_values *found;
  shardeal_status status =
      target ? shardeal_dataset_fit_references(self->view, target, field, options, &found, error)
             : shardeal_dataset_values(self->view, field, options, &found, error);
  if (status) return status;
  json_t *table = json_object();
  for (int64_t i = 0; i < found->count; i++) {
    char value[24];
    snprintf(value, sizeof value, "%" PRId64, found->values[i]);
    put(self, table, value,
        target ? real(found->references[i]) : json_integer(found->occurrences[i]));
  }
  put(self, object, key, table);
  shardeal_values_destroy(found);
  return SHARDEAL_OK;
}

static bool is_named(const cli_call *call, const char *option, const char *field) {
  const char *name;
  for (int use = 0; (name = cli_value_at(call, option, use)); use++)
    if (strcmp(name + (*name == '/'), field) == 0) return true;
  return false;
}

static bool has_few_values(const shardeal_field *field, const shardeal_summary *summary) {
  return shardeal_type_is_integer(field->type) && !field->index_count && field->row_elements == 1 &&
         summary->max - summary->min < NARROW_RANGE && summary->max < 0x1p63;
}

/* Distinct values are counted only for the whole. */
static shardeal_status put_fields(report *self, json_t *into, const shardeal_statistics *found,
                                  shardeal_error *error) {
  const shardeal_schema *schema = shardeal_dataset_schema(self->view);
  json_t *fields = json_object();
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < found->field_count; f++) {
    const shardeal_distribution *of = &found->fields[f];
    const shardeal_field *field =
        shardeal_schema_field(schema, shardeal_schema_find_field(schema, of->name));
    json_t *object = describe_field(self, of, field);
    if (into == self->json &&
        (has_few_values(field, &of->summary) || is_named(self->call, "values", of->name)))
      status = put_values(self, object, "values", of->name, NULL, error);
    put(self, fields, of->name, object);
  }
  put(self, into, "fields", fields);
  return status;
}

static shardeal_status put_figures(report *self, json_t *into, const shardeal_statistics *found,
                                   shardeal_error *error) {
  json_t *rows = json_object();
  for (int l = 0; l < found->level_count; l++)
    put(self, rows, found->levels[l].name, describe(self, &found->levels[l]));
  put(self, into, "samples", json_integer(found->samples));
  put(self, into, "rows", rows);
  const char *cutoff = shardeal_options_get(self->call->options, "cutoff");
  if (cutoff) {
    put(self, into, "cutoff", real(strtod(cutoff, NULL)));
    put(self, into, "mean_neighbours", real(found->mean_neighbours));
    put(self, into, "mean_neighbours_of_connected", real(found->mean_neighbours_of_connected));
  }
  return put_fields(self, into, found, error);
}

/* With `by`, each value's figures go under "by". */
static shardeal_status put_statistics(report *self, const char *by, shardeal_error *error) {
  const cli_call *call = self->call;
  shardeal_statistics *found;
  int64_t count;
  shardeal_status status = shardeal_dataset_statistics_by(self->view, by, cli_value(call, "keep"),
                                                          call->options, &found, &count, error);
  if (!status && !by) status = put_figures(self, self->json, found, error);
  const shardeal_schema *schema = shardeal_dataset_schema(self->view);
  const shardeal_field *field =
      shardeal_schema_field(schema, shardeal_schema_find_field(schema, by));
  json_t *groups = by ? json_object() : NULL;
  for (int64_t g = 0; by && !status && g < count; g++) {
    int64_t value = found[g].value;
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, value);
    json_t *object = json_object();
    status = put_figures(self, object, &found[g], error);
    put(self, groups,
        field && value >= 0 && value < field->category_count ? field->categories[value] : number,
        object);
  }
  if (by) put(self, self->json, "by", groups);
  shardeal_statistics_destroy(found);
  return status;
}

static shardeal_status put_references(report *self, shardeal_error *error) {
  const char *by = cli_value(self->call, "references-by"), *target;
  if (!cli_flag(self->call, "references")) return SHARDEAL_OK;
  const shardeal_schema *schema = shardeal_dataset_schema(self->view);
  int elements = -1;
  shardeal_status status =
      by ? SHARDEAL_OK : shardeal_schema_find_role(schema, SHARDEAL_ELEMENTS, &elements, error);
  if (status) return status;
  if (!by) by = elements < 0 ? "elements" : shardeal_schema_field(schema, elements)->name;
  json_t *tables = json_object();
  for (int use = 0; !status && (target = cli_value_at(self->call, "references", use)); use++)
    status = put_values(self, tables, target, by, target, error);
  put(self, self->json, "references_by", cli_json_string(by));
  put(self, self->json, "references", tables);
  return status;
}

static shardeal_status check_names(const report *self, shardeal_error *error) {
  const char *name;
  for (int use = 0; (name = cli_value_at(self->call, "values", use)); use++)
    if (shardeal_schema_find_field(shardeal_dataset_schema(self->view), name) < 0)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "--values: there is no field '%s'",
                           name);
  return SHARDEAL_OK;
}

static shardeal_status statistics(const cli_call *call, shardeal_error *error) {
  report self = {.call = call, .json = json_object()};
  shl_stages bar;
  cli_show_passes(call, &bar);
  shardeal_status status = cli_open_dataset(call, &self.view, NULL, error);
  if (!status) status = check_names(&self, error);
  if (!status) status = put_references(&self, error);
  if (!status) status = put_statistics(&self, NULL, error);
  if (!status && cli_flag(call, "by")) status = put_statistics(&self, cli_value(call, "by"), error);
  if (!status) cli_say_notes(call, self.view, 0, 0);
  if (!status && self.is_short)
    status = shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory for the statistics");
  status = cli_agree(call, status, error);
  if (!status && cli_flag(call, "plot"))
    status = cli_plot(call, shardeal_dataset_schema(self.view), self.json, cli_value(call, "plot"),
                      error);
  if (!status && cli_flag(call, "json"))
    status = cli_print_json(call, json_incref(self.json), error);
  else if (!status)
    cli_statistics_print(call, self.json);
  json_decref(self.json);
  shardeal_dataset_close(self.view);
  return status;
}

static const cli_option options[] = {
    {"references", "FIELD", "fit a reference for each element to this total, such as energy",
     .repeats = true},
    {"references-by", "FIELD",
     .help = "the field that holds those elements (default: by its role)"},
    {"values", "FIELD", "count this integer field's distinct values, however wide their range",
     .repeats = true},
    {"keep", "FIELD=AXIS,...", .help = "also give the figures along an axis, such as x=-1"},
    {"by", "FIELD", .help = "also give the figures for each value of this field, such as z"},
    {"plot", "OUT.png", .help = "draw the histograms and the elements' counts; also .pdf or .svg"},
    {"json", .help = "print one JSON object, from which run takes tables"},
    {0},
};

const cli_command cli_statistics = {
    .name = "statistics",
    .operands = "FILE...",
    .fewest_operands = 1,
    .most_operands = CLI_ANY_NUMBER,
    .summary = "describe the values of a data set",
    .description = "Prints the count, range, mean, deviation and histogram of each field, and of "
                   "the samples' rows on each level. It reads the files a piece at a time, on any "
                   "number of ranks. NaN, and what a field's flag excludes, count as missing.\n"
                   "\n"
                   "The options --references, --normalize and --lookup of run take their tables "
                   "from a file with the JSON.",
    .examples = "shardeal statistics mol.h5 --cutoff 5 --plot mol.png\n"
                "shardeal statistics mol.h5 --references energy --json > stats.json",
    .options = options,
    .takes_scopes = SHARDEAL_SCOPE_OPENING | SHARDEAL_SCOPE_STATISTICS,
    .takes_format_options = true,
    .run = statistics,
};
