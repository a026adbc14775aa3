#include "import/hdf5/inputs.h"

#include "import/text/walk.h"

#include <shardeal/foreign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static shardeal_status open_file(h5in_inputs *inputs, int number, shardeal_error *error) {
  if (inputs->file > 0 && inputs->file_number == number) return SHARDEAL_OK;
  h5in_release(inputs->file);
  inputs->file_number = number;
  return shardeal_foreign_open_file(inputs->files.items[number], &inputs->file, error);
}

static bool is_same_file(const char *path, const char *other) {
  struct stat a, b;
  return other && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

static bool holds_nothing(hid_t file) {
  H5G_info_t root;
  return H5Gget_info(file, &root) >= 0 && root.nlinks == 0;
}

static bool reads_only_attributes(const h5in_mapping *mapping) {
  for (int f = 0; f < mapping->field_count; f++)
    if (*mapping->fields[f].path != '@' && strncmp(mapping->fields[f].path, "/@", 2) != 0)
      return false;
  return mapping->field_count > 0;
}

/* Adds a file and its groups, unless it has none. */
static shardeal_status add_file(h5in_inputs *inputs, const char *path, const char *pattern,
                                name_listing *empty, shardeal_error *error) {
  hid_t file;
  int64_t before = inputs->groups.count;
  shardeal_status status = shardeal_foreign_open_file(path, &file, error);
  if (status) return status;
  if (pattern || reads_only_attributes(&inputs->mapping) || !holds_nothing(file))
    status = h5in_paths_match(&inputs->groups, file, pattern ? pattern : "/", error);
  h5in_release(file);
  if (status) return shardeal_fail(error, status, "%s: %s", path, error->message);
  if (inputs->groups.count == before) {
    name_list(empty, "%s", path);
    return SHARDEAL_OK;
  }
  status = import_buffer_append(&inputs->paths, (const void *)&path, sizeof path, error);
  inputs->files.items = (const char *const *)inputs->paths.data;
  if (!status) inputs->ends[inputs->files.count++] = inputs->groups.count;
  return status;
}

static shardeal_status fail_without_groups(const import_request *request, const char *pattern,
                                           shardeal_error *error) {
  const char *path = request->inputs.items[0],
             *others = request->inputs.count > 1 ? " and the others" : "";
  if (pattern)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s%s: no group matches --groups '%s'", path,
                         others, pattern);
  return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s%s: there is no HDF5 file with arrays", path,
                       others);
}

shardeal_status h5in_inputs_list(h5in_inputs *inputs, const import_job *job,
                                 shardeal_error *error) {
  const import_request *request = job->request;
  const char *pattern = import_value(request->settings, "groups"), *path;
  shardeal_status status =
      text_files_open(&inputs->found, request->inputs,
                      (text_choice){H5IN_ENDINGS, .leniency = TEXT_ANY_INPUT}, error);
  int64_t count = 0;
  while (text_files_path(&inputs->found, (size_t)count)) count++;
  inputs->ends = import_allocate(count, sizeof *inputs->ends, &status, error);
  name_listing empty = {0};
  for (size_t i = 0; !status && (path = text_files_path(&inputs->found, i)); i++)
    if (is_same_file(path, request->output))
      name_list(&inputs->found.left_out, "%.90s (the output)", path);
    else
      status = add_file(inputs, path, pattern, &empty, error);
  if (status) return status;
  if (inputs->files.count == 0) return fail_without_groups(request, pattern, error);
  text_note_left_out(&inputs->found.left_out, job);
  if (empty.count)
    import_note(job, "files without %s, left out: %s", pattern ? "a matching group" : "arrays",
                empty.text);
  return SHARDEAL_OK;
}

shardeal_status h5in_inputs_visit(h5in_inputs *inputs, int64_t number, shardeal_error *error) {
  if (inputs->group.mapping && inputs->group_number == number) return SHARDEAL_OK;
  h5in_group_close(&inputs->group);
  inputs->group_number = number;
  int file = 0;
  while (inputs->ends[file] <= number) file++;
  shardeal_status status = open_file(inputs, file, error);
  if (status) return status;
  status = h5in_group_open(inputs->file, h5in_path(&inputs->groups, number), &inputs->mapping,
                           &inputs->group, error);
  return h5in_inputs_blame(inputs, status, error);
}

shardeal_status h5in_inputs_blame(const h5in_inputs *inputs, shardeal_status status,
                                  shardeal_error *error) {
  if (!status) return SHARDEAL_OK;
  const char *group = h5in_path(&inputs->groups, inputs->group_number);
  if (group[1]) shardeal_fail(error, status, "group '%s': %s", group, error->message);
  return shardeal_fail(error, status, "%s: %s", inputs->files.items[inputs->file_number],
                       error->message);
}

void h5in_inputs_close(h5in_inputs *inputs) {
  h5in_group_close(&inputs->group);
  h5in_release(inputs->file);
  h5in_paths_free(&inputs->groups);
  h5in_mapping_free(&inputs->mapping);
  free(inputs->ends);
  import_buffer_free(&inputs->paths);
  text_files_close(&inputs->found);
}
