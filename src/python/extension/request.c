#include "request.h"

#include "import/cache/open.h"
#include "import/formats/table.h"
#include "launch/progress.h"

#include <string.h>

static void keep_note(void *self, const char *text) {
  (void)!import_buffer_append(&((shp_request *)self)->notes, text, strlen(text) + 1, NULL);
}

import_request *shp_request_start(shp_request *self) {
  self->request = (import_request){.note = keep_note, .note_context = self};
  return &self->request;
}

PyObject *shp_request_end(shp_request *self, shp_call *call, shardeal_status status) {
  shp_leave(call, SHARDEAL_OK);
  PyObject *notes = !PyErr_Occurred() && shp_check(status, &call->error)
                        ? PyBytes_FromStringAndSize(self->notes.data, (Py_ssize_t)self->notes.size)
                        : NULL;
  import_buffer_free(&self->notes);
  PyMem_Free(self->request.settings.items);
  return notes;
}

int shp_to_settings(PyObject *words, void *settings) {
  import_setting *items = shp_pointers(words, shp_text);
  *(import_settings *)settings = (import_settings){items, items ? (int)PyTuple_Size(words) / 2 : 0};
  return items != NULL;
}

static shardeal_status check_signals(shardeal_error *error) {
  PyGILState_STATE gil = PyGILState_Ensure();
  bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() != 0;
  PyGILState_Release(gil);
  return has_raised ? shardeal_fail(error, SHARDEAL_ERROR_CALLBACK, "interrupted") : SHARDEAL_OK;
}

shardeal_status shp_request_open(MPI_Comm comm, import_request *request, shardeal_dataset **dataset,
                                 shardeal_error *error) {
  request->poll = check_signals;
  request->progress = shl_show_stage;
  request->progress_context = &(shl_stages){.is_shown = true};
  return import_open(comm, request, dataset, &(bool){0}, error);
}

SHP_FUNCTION(format_options) {
  PyObject *found = PyList_New(0);
  for (const importer *const *format = import_formats; *format; format++)
    for (const import_option *option = (*format)->options; option->name; option++)
      shp_append(&found, Py_BuildValue("si", option->name, option->repeats));
  return found;
}
