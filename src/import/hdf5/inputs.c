#include "import/hdf5/inputs.h"

#include <shardeal/foreign.h>
#include <stdlib.h>

static shardeal_status open_file(h5in_inputs *inputs, int number, shardeal_error *error) {
  if (inputs->file > 0 && inputs->file_number == number) return SHARDEAL_OK;
  h5in_release(inputs->file);
  inputs->file_number = number;
  return shardeal_foreign_open_file(inputs->files.items[number], &inputs->file, error);
}

shardeal_status h5in_inputs_list(h5in_inputs *inputs, import_list files, const char *pattern,
                                 shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  inputs->files = files;
  inputs->ends = import_allocate(files.count, sizeof *inputs->ends, &status, error);
  for (int i = 0; !status && i < files.count; i++) {
    status = open_file(inputs, i, error);
    if (status) break;
    status = h5in_paths_match(&inputs->groups, inputs->file, pattern ? pattern : "/", error);
    if (status) shardeal_fail(error, status, "%s: %s", files.items[i], error->message);
    inputs->ends[i] = inputs->groups.count;
  }
  return status;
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
}
