#include "import/formats.h"

#include "import/text/walk.h"
#include "import/text/words.h"

#include <string.h>
#include <sys/stat.h>

/* In the order in which they are tried: the later ones take more. */
static const importer *const formats[] = {&import_hdf5,  &import_tu,  &import_xyz,
                                          &import_conll, &import_csv, NULL};

/* Opening a pipe would wait for its writer. */
static const importer *recognise(const char *path) {
  struct stat about;
  if (stat(path, &about) != 0 || !(S_ISREG(about.st_mode) || S_ISDIR(about.st_mode))) return NULL;
  const importer *const *format = formats;
  while (*format && !(*format)->recognises(path)) format++;
  return *format;
}

/* An input that can't be read at all is not of an unknown format. */
static shardeal_status fail_unrecognised(const import_request *request, const char *names,
                                         shardeal_error *error) {
  const char *path = request->inputs.items[0];
  text_input input;
  char *line;
  shardeal_status status = text_open(&input, request, (text_choice){NULL, TEXT_ANY_PLAIN}, error);
  if (!status) status = text_next_file(&input, error);
  if (!status) status = text_next_filled_line(&input, &line, error);
  text_listing left_out = input.files.left_out;
  text_close(&input);
  if (status == SHARDEAL_END && left_out.count)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s holds only files that are left out: %s",
                         path, left_out.text);
  if (status == SHARDEAL_END) return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s is empty", path);
  if (status && status != SHARDEAL_ERROR_DATA) return status;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "%s doesn't look like any of the formats %s; --from names one", path, names);
}

static shardeal_status check_options(const import_request *request, const importer *format,
                                     shardeal_error *error) {
  const struct {
    const char *name;
    bool given;
    const char *formats;
  } options[] = {
      {"groups", request->groups, "hdf5"},
      {"field", request->fields.count, "hdf5"},
      {"indexes", request->indexes.count, "hdf5"},
      {"offsets", request->offsets.count, "hdf5"},
      {"counts", request->counts.count, "hdf5"},
      {"mask", request->masks.count, "hdf5"},
      {"label", request->labels.count, "csv"},
      {"drop", request->dropped.count, "csv"},
      {"category", request->categories.count, "csv"},
      {"separator", request->separator, "csv"},
      {"decimal", request->decimal, "csv"},
      {"header", request->header, "csv"},
      {"skip-lines", request->skipped_lines, "csv"},
      {"names", request->names, "conll"},
      {"encoding", request->encoding, "tu|xyz|conll|csv"},
  };
  for (size_t i = 0; i < sizeof options / sizeof *options; i++)
    if (options[i].given && !text_is_among(format->name, options[i].formats))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "--%s is for the format %s, and %s is read as %s", options[i].name,
                           options[i].formats, request->inputs.items[0], format->name);
  return SHARDEAL_OK;
}

shardeal_status import_find_format(const import_request *request, const importer **format,
                                   shardeal_error *error) {
  text_listing names = {0};
  *format = request->format ? NULL : recognise(request->inputs.items[0]);
  const char *wanted = request->format ? request->format : "";
  if (strcmp(wanted, "tsv") == 0) wanted = "csv";
  if (strcmp(wanted, "extxyz") == 0) wanted = "xyz";
  for (const importer *const *known = formats; *known; known++) {
    text_list(&names, "%s", (*known)->name);
    if (strcmp(wanted, (*known)->name) == 0) *format = *known;
  }
  if (*format) return check_options(request, *format, error);
  if (!request->format) return fail_unrecognised(request, names.text, error);
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "unknown format '%s'; the formats are: %s",
                       request->format, names.text);
}
