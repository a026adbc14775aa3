#include "inspect.h"

#include "dataset.h"
#include "import/hdf5/contents.h"
#include "import/text/words.h"

#include <string.h>
#include <sys/stat.h>

#define BINS 10

/* Takes the value's reference. Jansson fails only for want of memory, and then the report is void.
 */
static void set(json_t **report, json_t *object, const char *key, json_t *value) {
  json_t *plain = cli_json_string(key);
  if (json_object_set_new(*report ? object : NULL, json_string_value(plain), value) != 0) {
    json_decref(*report);
    *report = NULL;
  }
  json_decref(plain);
}

static json_t *append(json_t *list, json_t *value) {
  if (json_array_append_new(list, value) == 0) return list;
  json_decref(list);
  return NULL;
}

static json_t *describe_field(const shardeal_dataset *dataset, const shardeal_field *field) {
  const shardeal_schema *schema = shardeal_dataset_schema(dataset);
  const char *level = shardeal_schema_level(schema, field->level);
  json_int_t rows = shardeal_dataset_total_rows(dataset, level ? level : "sample");
  json_t *shape = append(json_array(), json_integer(rows)), *indexes = json_array();
  for (int axis = 0; axis < field->ndim; axis++)
    shape = append(shape, json_integer(field->shape[axis]));
  for (int i = 0; i < field->index_count; i++)
    indexes = append(indexes, cli_json_string(shardeal_schema_level(schema, field->indexes[i])));
  json_t *units = *field->units ? cli_json_string(field->units) : NULL;
  const shardeal_field *flag = shardeal_schema_field(schema, field->presence);
  shardeal_role_text role = shardeal_field_role_text(field);
  return json_pack("{s:s, s:o, s:o, s:o, s:I, s:o*, s:s*, s:o*, s:o*}", "type",
                   shardeal_type_name(field->type), "shape", shape, "level",
                   level ? cli_json_string(level) : json_null(), "indexes", indexes, "bytes",
                   rows * field->row_elements * (json_int_t)shardeal_type_size(field->type),
                   "units", units, "role", *role.text ? role.text : NULL, "presence",
                   flag ? cli_json_string(flag->name) : NULL, "categories",
                   field->categories ? json_integer(field->category_count) : NULL);
}

/* A role that is in doubt gets a note, since only a later use fails. */
static void describe_roles(const shardeal_schema *schema, json_t **report, json_t **notes) {
  set(report, *report, "roles", json_object());
  for (shardeal_field_role role = 1; shardeal_field_role_name(role); role++) {
    int number;
    shardeal_error doubt;
    bool is_in_doubt = shardeal_schema_find_role(schema, role, &number, &doubt);
    const shardeal_field *field = shardeal_schema_field(schema, number);
    bool has_atoms = json_object_get(json_object_get(*report, "roles"), "positions");
    if (is_in_doubt && has_atoms && role != SHARDEAL_GRADIENT)
      *notes = append(*notes, cli_json_string(doubt.message));
    if (!is_in_doubt && field && field->role == role)
      set(report, json_object_get(*report, "roles"), shardeal_field_role_name(role),
          cli_json_string(field->name));
  }
}

static json_t *describe_level(const int32_t *counts, int64_t samples, json_int_t rows) {
  json_int_t least = samples ? counts[0] : 0, most = least, bins[BINS] = {0};
  for (int64_t i = 0; i < samples; i++) {
    if (counts[i] < least) least = counts[i];
    if (counts[i] > most) most = counts[i];
  }
  json_int_t width = (most - least) / BINS + 1;
  for (int64_t i = 0; i < samples; i++) bins[(counts[i] - least) / width]++;
  json_t *histogram = json_array();
  for (json_int_t from = least; samples > 0 && from <= most; from += width)
    histogram = append(histogram, json_pack("{s:I, s:I, s:I}", "from", from, "to",
                                            from + width > most ? most : from + width - 1,
                                            "samples", bins[(from - least) / width]));
  return json_pack("{s:I, s:I, s:f, s:I, s:o}", "rows", rows, "min", least, "mean",
                   samples ? (double)rows / (double)samples : 0.0, "max", most, "histogram",
                   histogram);
}

/* Collective. */
static shardeal_status describe_dataset(const cli_call *call, shardeal_dataset *dataset,
                                        json_t **report, shardeal_error *error) {
  const shardeal_schema *schema = shardeal_dataset_schema(dataset);
  int64_t samples = shardeal_dataset_size(dataset);
  set(report, *report, "samples", json_integer(samples));
  set(report, *report, "bytes", json_integer(shardeal_dataset_total_bytes(dataset)));
  double cutoff = shardeal_dataset_cutoff(dataset);
  set(report, *report, "cutoff", cutoff > 0 ? json_real(cutoff) : json_null());
  for (int f = 0; f < shardeal_schema_field_count(schema); f++) {
    const shardeal_field *field = shardeal_schema_field(schema, f);
    set(report, json_object_get(*report, "fields"), field->name, describe_field(dataset, field));
  }
  for (int l = 0; l < shardeal_schema_level_count(schema); l++) {
    const char *level = shardeal_schema_level(schema, l);
    const int32_t *counts;
    shardeal_status status = shardeal_dataset_row_counts(dataset, level, &counts, error);
    if (status) return status;
    if (call->rank == 0)
      set(report, json_object_get(*report, "levels"), level,
          describe_level(counts, samples, shardeal_dataset_total_rows(dataset, level)));
  }
  json_t *notes = json_array();
  for (int n = 0; shardeal_dataset_note(dataset, n); n++)
    notes = append(notes, cli_json_string(shardeal_dataset_note(dataset, n)));
  describe_roles(schema, report, &notes);
  set(report, *report, "notes", notes);
  return SHARDEAL_OK;
}

static json_t *describe_arrays(const h5in_contents *contents) {
  json_t *arrays = json_array();
  for (int64_t i = 0; i < contents->count; i++) {
    const h5in_item *item = &contents->items[i];
    json_t *shape = json_array();
    for (int axis = 0; axis < item->shape.ndim; axis++)
      shape =
          append(shape, axis == item->shape.ragged_axis ? json_null()
                                                        : json_integer(item->shape.length[axis]));
    arrays = append(arrays, json_pack("{s:o, s:s, s:o}", "path", cli_json_string(item->path),
                                      "type", item->type_name, "shape", shape));
  }
  return arrays;
}

/* Lists the first file unless it claims our layout, in which case `refusal`, if any, stands. */
static shardeal_status describe_contents(const char *path, const shardeal_error *refusal,
                                         json_t **report, shardeal_error *error) {
  h5in_contents contents = {0};
  import_buffer command = {0};
  bool reshapes = false;
  shardeal_status status = h5in_contents_read(path, &contents, error);
  if (!status && refusal && contents.declares_layout)
    status = shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s", refusal->message);
  if (!status && !contents.declares_layout) {
    status = h5in_suggest(&contents, path, &command, &reshapes, error);
    set(report, *report, "arrays", describe_arrays(&contents));
    set(report, *report, "lists_all_arrays", json_boolean(!contents.is_cut_short));
  }
  if (!status && refusal) set(report, *report, "problem", cli_json_string(refusal->message));
  if (!status && command.size && (refusal || reshapes || contents.has_bookkeeping)) {
    set(report, *report, "pack", cli_json_string(command.data));
    set(report, *report, "pack_reshapes", json_boolean(reshapes));
  }
  import_buffer_free(&command);
  h5in_contents_close(&contents);
  return status;
}

/* Whether a failure to open comes from the first file's layout, rather than from a wrong choice or
 * from files that don't go together. */
static bool needs_packing(const cli_call *call, shardeal_status status) {
  if (status != SHARDEAL_ERROR_DATA || shardeal_options_get(call->options, "fields") ||
      shardeal_options_get(call->options, "sample-axis"))
    return false;
  if (call->operand_count == 1) return true;
  shardeal_dataset *first;
  shardeal_error ignored;
  status = shardeal_dataset_open(call->comm, call->operands, 1, call->options, &first, &ignored);
  shardeal_dataset_close(first);
  return status == SHARDEAL_ERROR_DATA;
}

/* The library's message ends in a clause that sends the user here. */
static shardeal_status keep_refusal(const shardeal_error *error, shardeal_error *refusal) {
  *refusal = *error;
  char *end = strstr(refusal->message, "shardeal inspect '");
  while (end && end > refusal->message && *end != '.' && *end != ';') end--;
  if (end && end > refusal->message) *end = '\0';
  return SHARDEAL_OK;
}

static shardeal_status inspect(const cli_call *call, shardeal_error *error) {
  json_t *report = json_pack("{s:n, s:{}, s:{}}", "samples", "fields", "levels");
  shardeal_dataset *dataset;
  bool is_packed = false;
  shardeal_status status = cli_open_dataset(call, &dataset, &is_packed, error);
  struct stat about;
  bool is_hdf5 = !is_packed && stat(call->operands[0], &about) == 0 && S_ISREG(about.st_mode);
  shardeal_error refusal = {""};
  if (!status)
    status = describe_dataset(call, dataset, &report, error);
  else if (is_hdf5 && needs_packing(call, status))
    status = keep_refusal(error, &refusal);
  shardeal_dataset_close(dataset);
  if (!status && is_hdf5 && call->rank == 0)
    status =
        describe_contents(call->operands[0], *refusal.message ? &refusal : NULL, &report, error);
  if (!status && (!report || cli_flag(call, "json"))) return cli_print_json(call, report, error);
  if (!status && call->rank == 0) cli_inspect_print(call, report);
  json_decref(report);
  return status;
}

static const cli_option options[] = {
    {.name = "json", .help = "print one JSON object"},
    {0},
};

const cli_command cli_inspect = {
    .name = "inspect",
    .operands = "FILE...",
    .fewest_operands = 1,
    .most_operands = CLI_ANY_NUMBER,
    .summary = "describe a data set, or any HDF5 file",
    .description =
        "Shows the samples, fields and levels of the data set that the files make, with a "
        "histogram of the samples' sizes on each level. "
        "It reads the offsets, and no samples.\n\n"
        "For an HDF5 file in another layout it lists the arrays, and suggests a pack command. "
        "Shapes can't always tell what an axis means, so read the command before you run it.",
    .examples =
        "shardeal inspect data.h5\nshardeal inspect cells.h5ad --sample-axis layers/counts --json",
    .options = options,
    .takes_scopes = SHARDEAL_SCOPE_OPENING,
    .takes_format_options = true,
    .run = inspect,
};
