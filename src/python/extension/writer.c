#include "extension.h"

#include <stdlib.h>

SHP_FUNCTION(writer_open) {
  MPI_Comm comm;
  const char *path;
  shardeal_schema *schema;
  shardeal_options *options;
  int gzip;
  double cutoff;
  if (!shp_begin(call, "O&yO&O&id", shp_to_comm, &comm, &path, shp_to_schema, &schema,
                 shp_to_options, &options, &gzip, &cutoff))
    return NULL;
  shardeal_writer *writer;
  shardeal_status status = shardeal_writer_open(comm, path, schema, options, &writer, &call->error);
  if (!status) status = shardeal_writer_set_gzip(writer, gzip, &call->error);
  if (!status) status = shardeal_writer_set_cutoff(writer, cutoff, &call->error);
  if (status) shardeal_writer_close(writer);
  return shp_leave(call, status) ? shp_wrap(SHP_WRITER, writer) : NULL;
}

SHP_FUNCTION(writer_append) {
  shardeal_samples *samples;
  if (!shp_parse(call, "@O&", shp_to_samples, &samples)) return NULL;
  return shp_none(call,
                  shardeal_writer_append(shp_enter(call, call->handle), samples, &call->error));
}

SHP_FUNCTION(writer_add_strings) {
  const char *name, **strings;
  PyObject *texts;
  if (!shp_parse(call, "@sO", &name, &texts) || !(strings = shp_list(call, texts, shp_text)))
    return NULL;
  int64_t count = PyTuple_Size(texts);
  return shp_none(call, shardeal_writer_add_strings(shp_enter(call, call->handle), name, strings,
                                                    count, &call->error));
}

SHP_FUNCTION(writer_commit) {
  if (!shp_parse(call, "@")) return NULL;
  return shp_none(call, shardeal_writer_commit(shp_enter(call, call->handle), &call->error));
}

SHP_FUNCTION(read_strings) {
  const char *path, *name;
  if (!shp_parse(call, "ys", &path, &name)) return NULL;
  char **strings;
  int64_t count;
  shp_enter(call, NULL);
  if (!shp_leave(call, shardeal_read_strings(path, name, &strings, &count, &call->error)))
    return NULL;
  PyObject *list = PyList_New(0);
  for (int64_t i = 0; list && i < count; i++) shp_append(&list, PyUnicode_FromString(strings[i]));
  free(strings);
  return list;
}
