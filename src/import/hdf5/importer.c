/* Other HDF5 layouts, through one mapping. docs/importing-hdf5.md describes it. */
#include "import/hdf5/samples.h"
#include "import/hdf5/survey.h"
#include "import/hdf5/whole.h"
#include "import/tally.h"
#include "import/text/words.h"

#include <stdlib.h>
#include <string.h>

typedef struct place {
  int64_t chunk, group, sample;
  int64_t samples_before;
} place;

typedef struct hdf5_import {
  h5in_inputs inputs;
  h5in_whole whole; /* without --field; the rest is then unused */
  h5in_size *sizes;
  int64_t samples, chunk_bytes;
  place next;               /* where the next chunk starts */
  import_tally group_names; /* for --group-field; else empty */
} hdf5_import;

static bool recognises(const char *path) {
  shardeal_foreign_lock();
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
#if H5_VERSION_GE(1, 12, 0)
  bool is_hdf5 = H5Fis_accessible(path, H5P_DEFAULT) > 0;
#else
  bool is_hdf5 = H5Fis_hdf5(path) > 0;
#endif
  shardeal_foreign_unlock();
  return is_hdf5;
}

static bool has_any(import_settings settings, const char *names) {
  for (int i = 0; i < settings.count; i++)
    if (text_is_exactly_among(settings.items[i].name, names)) return true;
  return false;
}

static shardeal_status check_options(const import_request *request, shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_ARGUMENT;
  bool is_mapped = has_any(request->settings, "field");
  if (is_mapped && has_any(request->settings, "fields|sample-axis"))
    return shardeal_fail(error, bad,
                         "--fields and --sample-axis choose from a data set as it is, and don't go "
                         "with --field");
  if (has_any(request->settings, "group-field") && !has_any(request->settings, "groups"))
    return shardeal_fail(error, bad, "--group-field needs --groups");
  if (!is_mapped && has_any(request->settings, "groups|indexes|offsets|counts|mask"))
    return shardeal_fail(error, bad, H5IN_ASK_FOR_FIELDS, request->inputs.items[0]);
  return SHARDEAL_OK;
}

static const char *group_name(const hdf5_import *state, int64_t group) {
  return h5in_path(&state->inputs.groups, group) + 1;
}

/* Collective. The field comes after those of the mapping. */
static shardeal_status add_group_field(hdf5_import *state, import_job *job, const char *name,
                                       shardeal_error *error) {
  shardeal_status status =
      shardeal_schema_add_field(job->schema, name, SHARDEAL_INT64, NULL, 0, NULL, NULL, error);
  if (status) status = shardeal_fail(error, status, "--group-field: %s", error->message);
  for (int64_t g = job->rank; !status && g < state->inputs.groups.count; g += job->ranks)
    tally_add(&state->group_names, 0, group_name(state, g), &status, error);
  status = import_agree(job, status, error);
  if (!status) status = tally_merge(&state->group_names, job, error);
  return status
             ? status
             : tally_keep(&state->group_names, 0, job, "categories", name + (*name == '/'), error);
}

static shardeal_status mark_group(const hdf5_import *state, int64_t count, import_chunk *chunk,
                                  shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int64_t code = tally_find(&state->group_names, 0, group_name(state, state->next.group));
  if (code < 0)
    return shardeal_fail(error, SHARDEAL_ERROR_MISMATCH, "the ranks see different groups");
  int64_t *codes =
      import_chunk_extend(chunk, state->inputs.mapping.field_count, count, &status, error);
  for (int64_t i = 0; codes && i < count; i++) codes[i] = code;
  return status;
}

/* Samples along a later axis are spread over the whole array, so each read should take many. */
static int64_t choose_chunk_bytes(const import_job *job, const h5in_mapping *mapping) {
  for (int f = 0; !job->request->chunk_bytes && f < mapping->field_count; f++)
    if (mapping->fields[f].has_sample_axis && mapping->fields[f].first_axis) return 64 * IMPORT_MIB;
  return job->chunk_bytes;
}

static shardeal_status open_inputs(void *context, import_job *job, shardeal_error *error) {
  hdf5_import *state = context;
  const import_request *request = job->request;
  h5in_inputs *inputs = &state->inputs;
  bool is_mapped = has_any(request->settings, "field");
  inputs->mapping.decodes = !import_is(request->settings, "decode", "off");
  inputs->mapping.fills_unwritten = import_is(request->settings, "unwritten", "fill");
  shardeal_status status = check_options(request, error);
  if (!status && is_mapped)
    status = h5in_mapping_parse(request->settings, &inputs->mapping, job->schema, error);
  shardeal_foreign_lock();
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
  if (!status) status = h5in_inputs_list(inputs, job, error);
  shardeal_foreign_unlock();
  status = import_agree(job, status, error);
  if (!is_mapped)
    return status ? status : h5in_whole_open(&state->whole, job, inputs->files, error);
  status = h5in_survey(status, inputs, job, &state->sizes, error);
  status = import_agree(job, status, error);
  const char *group_field = import_value(request->settings, "group-field");
  if (!status && group_field) status = add_group_field(state, job, group_field, error);
  for (int64_t g = 0; !status && g < state->inputs.groups.count; g++)
    state->samples += state->sizes[g].samples;
  state->chunk_bytes = choose_chunk_bytes(job, &inputs->mapping);
  return status;
}

static shardeal_status copy_run(hdf5_import *state, int64_t count, import_chunk *chunk,
                                shardeal_error *error) {
  shardeal_status status = h5in_inputs_visit(&state->inputs, state->next.group, error);
  if (status) return status;
  if (state->inputs.group.samples != state->sizes[state->next.group].samples)
    status = shardeal_fail(error, SHARDEAL_ERROR_DATA, "it has changed, or differs between ranks");
  else
    status = h5in_samples_copy(&state->inputs.group, state->next.sample, count, chunk, error);
  if (!status && state->group_names.count) status = mark_group(state, count, chunk, error);
  return h5in_inputs_blame(&state->inputs, status, error);
}

/* Moves past the next chunk, and reads it unless `chunk` is NULL. */
static shardeal_status pass_chunk(hdf5_import *state, import_chunk *chunk, shardeal_error *error) {
  place *next = &state->next;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t room = state->chunk_bytes;
       !status && room > 0 && next->group < state->inputs.groups.count;) {
    h5in_size size = state->sizes[next->group];
    int64_t left = size.samples - next->sample, fitting = (room - 1) / size.sample_bytes + 1;
    int64_t count = left < fitting ? left : fitting;
    if (chunk && count > 0) status = copy_run(state, count, chunk, error);
    room -= count * size.sample_bytes;
    next->samples_before += count;
    next->sample = count < left ? next->sample + count : 0;
    next->group += count == left;
  }
  next->chunk++;
  return status;
}

static shardeal_status read_chunk(void *context, int64_t number, import_chunk *chunk, double *done,
                                  shardeal_error *error) {
  hdf5_import *state = context;
  if (state->whole.dataset) return h5in_whole_read(&state->whole, number, chunk, done, error);
  while (state->next.chunk < number) pass_chunk(state, NULL, error);
  if (state->next.samples_before == state->samples) return SHARDEAL_END;
  shardeal_foreign_lock();
  shardeal_status status = pass_chunk(state, chunk, error);
  shardeal_foreign_unlock();
  *done = (double)state->next.samples_before / (double)state->samples;
  return status;
}

static void close_inputs(void *context) {
  hdf5_import *state = context;
  h5in_whole_close(&state->whole);
  shardeal_foreign_lock();
  h5in_inputs_close(&state->inputs);
  shardeal_foreign_unlock();
  tally_free(&state->group_names);
  free(state->sizes);
}

static const import_option options[] = {
    {"groups", "GLOB", .help = "the groups that hold the samples, such as '/*'"},
    {"group-field", "NAME", .help = "store each sample's group in this field, as a code"},
    {"field", "NAME=PATH[:AXES]", "a field, and its leading axes, such as sample,node or _,sample",
     .repeats = true},
    {"indexes", "FIELD=LEVEL", "declare an index field", .repeats = true},
    {"offsets", "LEVEL=PATH", "cut flat arrays at these offsets", .repeats = true},
    {"counts", "LEVEL=PATH", "cut flat arrays by these row counts", .repeats = true},
    {"mask", "LEVEL=PATH", "keep the slots of padded arrays that this marks", .repeats = true},
    {"decode", NULL, "--decode=off stores the numbers as they are, with their scales and gaps",
     .is_on = true},
    {"unwritten", "refuse|fill", "fill stores the fill value for what was never written",
     .is_choice = true},
    {"fields", "A,B", .help = "of a data set as it is, keep only these"},
    {"sample-axis", "FIELD",
     .help = "of a data set as it is, keep the arrays that share this one's first axis"},
    {0},
};

const importer import_hdf5 = {
    .name = "hdf5",
    .summary = "any layout, mapped by --field; without that, a data set as it is",
    .options = options,
    .endings = H5IN_ENDINGS,
    .recognises = recognises,
    .state_size = sizeof(hdf5_import),
    .open = open_inputs,
    .read = read_chunk,
    .close = close_inputs,
};
