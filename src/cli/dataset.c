#include "dataset.h"

#include "import/cache/open.h"
#include "import/formats/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void show_note(void *call, const char *text) {
  cli_say(call, "note: %s", text);
}

import_request cli_request_inputs(const cli_call *call, shl_stages *stages) {
  *stages = (shl_stages){.is_shown = cli_shows_progress(call)};
  return (import_request){.inputs = {call->operands, call->operand_count},
                          .format = cli_value(call, "from"),
                          .settings = call->settings,
                          .options = call->options,
                          .note = show_note,
                          .note_context = (void *)call,
                          .progress = shl_show_stage,
                          .progress_context = stages};
}

static bool is_of_a_format(const char *name) {
  const importer *const *format = import_formats;
  while (*format && !import_has_option(*format, name)) format++;
  return *format;
}

shardeal_status cli_open_dataset(const cli_call *call, shardeal_dataset **dataset, bool *is_packed,
                                 shardeal_error *error) {
  shl_stages stages;
  import_request request = cli_request_inputs(call, &stages);
  import_buffer kept = {0};
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0; !status && i < call->settings.count; i++)
    if (is_of_a_format(call->settings.items[i].name))
      status = import_buffer_append(&kept, &call->settings.items[i], sizeof(import_setting), error);
  request.settings = (import_settings){kept.data, (int)(kept.size / sizeof(import_setting))};
  *dataset = NULL;
  if (!status)
    status = import_open(call->comm, &request, dataset, is_packed ? is_packed : &(bool){0}, error);
  import_buffer_free(&kept);
  return status;
}

void cli_show_passes(const cli_call *call, shl_stages *bar) {
  *bar = (shl_stages){.is_shown = cli_shows_progress(call)};
  shardeal_options_set_progress(call->options, shl_show_stage, bar);
}

void cli_say_notes(const cli_call *call, const shardeal_dataset *dataset, uint64_t seed,
                   int64_t oversized) {
  const char *note;
  for (int i = 0; (note = shardeal_dataset_note(dataset, i)); i++) cli_say(call, "note: %s", note);
  if (oversized > 0)
    cli_say(call, "note: samples left out because they exceed the budget: %" PRId64, oversized);
  if (cli_option_is(call, "seed", "random")) cli_say(call, "the seed is %" PRIu64, seed);
}

/* Jansson's integers end at 2^63 - 1, and seeds don't. */
shardeal_status cli_print_json_with_seed(const cli_call *call, json_t *object, uint64_t seed,
                                         shardeal_error *error) {
  if (!object || call->rank != 0) return cli_print_json(call, object, error);
  putchar('{');
  json_dumpf(object, stdout, JSON_ENSURE_ASCII | JSON_PRESERVE_ORDER | JSON_EMBED);
  printf(", \"seed\": %" PRIu64 "}\n", seed);
  json_decref(object);
  return SHARDEAL_OK;
}

bool cli_option_is(const cli_call *call, const char *name, const char *value) {
  const char *given = shardeal_options_get(call->options, name);
  return given && strcmp(given, value) == 0;
}

int cli_replicas(const cli_call *call) {
  const char *given = shardeal_options_get(call->options, "replicas");
  return given ? (int)strtol(given, NULL, 10) : 1;
}

bool cli_is_presence(const shardeal_schema *schema, int field) {
  for (int f = 0; f < shardeal_schema_field_count(schema); f++)
    if (shardeal_schema_field(schema, f)->presence == field) return true;
  return false;
}
