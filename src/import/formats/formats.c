#include "import/formats/formats.h"

#include "import/formats/child.h"
#include "import/formats/listing.h"
#include "import/text/files.h"

#include <stdlib.h>
#include <string.h>

bool import_is_plain_hdf5(const char *path) {
  bool is_hdf5 = import_hdf5.recognises(path);
  return !text_has_ending(path, LISTING_NETCDF) &&
         (is_hdf5 ? !listing_is_deepmd(path) : text_has_ending(path, import_hdf5.endings));
}

/* Whether every file that has a format is this one's, or belongs to it. */
static bool explains(const importer *format, const listing *found) {
  for (const listed_file *file = found->files; file < found->files + found->count; file++)
    if (file->format && file->format != format &&
        !(format->beside && text_has_ending(file->path, format->beside)))
      return false;
  return true;
}

static const listed_file *first_of(const importer *format, const listing *found) {
  for (const listed_file *file = found->files; file < found->files + found->count; file++)
    if (file->format == format) return file;
  return NULL;
}

static shardeal_status fail_unknown(const listed_file *file, const listing *found,
                                    shardeal_error *error) {
  for (const listed_file *other = file; other < found->files + found->count; other++)
    if (!other->format && text_has_ending(other->path, LISTING_PICKLES))
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "%s holds Python pickles, by its name. Loading one runs code, so "
                           "shardeal never does. If you trust it, load it yourself in Python, and "
                           "give the samples to shardeal.write; if it is ASE-LMDB, give --from ase",
                           other->path);
  if (*found->no_python.message)
    return shardeal_fail(error, SHARDEAL_ERROR_IO, "%s", found->no_python.message);
  return shardeal_fail(
      error, SHARDEAL_ERROR_DATA, "%s is %s%s", file->path,
      file->told ? file->told : "of no format that can be read in an archive",
      file->place != LISTED_INPUT && found->count > 1
          ? "; and no name beside it tells a format, so name the files that you mean"
          : "");
}

static shardeal_status choose(const import_request *request, const listing *found,
                              const importer **chosen, shardeal_error *error) {
  name_listing kinds = {0};
  for (const importer *const *format = import_formats; *format; format++) {
    const listed_file *file = first_of(*format, found);
    if (file) name_list(&kinds, "%s (%.100s)", (*format)->name, file->path);
    if (file && !*chosen && explains(*format, found)) *chosen = *format;
  }
  if (kinds.count && !*chosen)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "the input has formats that don't go together: %s. Name the files that "
                         "you mean, or their format with --from",
                         kinds.text);
  /* In a folder or an archive, text needn't have its format's ending. */
  const char *first = request->inputs.items[0];
  if (!*chosen && !text_has_ending(found->files->path, LISTING_PICKLES))
    *chosen = listing_recognise(first);
  if (*chosen == &import_csv && import_conll.recognises(first)) *chosen = &import_conll; /* .tsv */
  for (const listed_file *file = found->files; file < found->files + found->count; file++) {
    if (!*chosen || (!file->format && file->place == LISTED_INPUT && (*chosen)->module))
      return fail_unknown(file, found, error);
    if (file->format == *chosen && file->place == LISTED_IN_ARCHIVE && !(*chosen)->recognises)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "%s is %s, which can't be read in an archive; unpack it first",
                           file->path, (*chosen)->name);
  }
  return SHARDEAL_OK;
}

/* A file that the user names is read as the format that the user names. */
static shardeal_status list_files(import_request *request, const listing *found,
                                  const importer *format, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0; i < request->inputs.count; i++)
    child_add_pair(&request->files, "input", request->inputs.items[i], &status, error);
  for (const listed_file *file = found->files; file < found->files + found->count; file++) {
    bool is_own = file->format == format ||
                  (file->place == LISTED_INPUT && (request->format || !file->format));
    child_add_pair(&request->files, is_own ? "path" : "other", file->path, &status, error);
  }
  return status;
}

/* Whether the user has said how to read an HDF5 file. */
static bool maps_hdf5(const import_request *request) {
  for (int i = 0; i < request->settings.count; i++) {
    const char *name = request->settings.items[i].name;
    if (import_has_option(&import_hdf5, name) && strcmp(name, "decode") != 0) return true;
  }
  return false;
}

static shardeal_status find_alone(import_request *request, const importer **format,
                                  shardeal_error *error) {
  *format = request->format ? import_format_named(request->format) : NULL;
  if (request->format && !*format) {
    name_listing names = {0};
    for (const importer *const *known = import_formats; *known; known++)
      name_list(&names, "%s", (*known)->name);
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "unknown format '%s'; the formats are: %s",
                         request->format, names.text);
  }
  if (!*format && maps_hdf5(request) && import_hdf5.recognises(request->inputs.items[0]))
    *format = &import_hdf5;
  if (*format && !(*format)->module) return SHARDEAL_OK;
  listing found = {0};
  shardeal_status status = listing_make(&found, request, error);
  if (!status && !*format) status = choose(request, &found, format, error);
  if (!status && *format) status = list_files(request, &found, *format, error);
  listing_free(&found);
  return status;
}

/* The paths of the format's files, in a buffer that the caller frees. */
static import_list own_paths(const import_buffer *files, import_buffer *room,
                             shardeal_status *status, shardeal_error *error) {
  for (const char *kind = files->data, *end = kind + files->size, *path; !*status && kind < end;
       kind = path + strlen(path) + 1) {
    path = kind + strlen(kind) + 1;
    if (!strcmp(kind, "path"))
      *status = import_buffer_append(room, (void *)&path, sizeof path, error);
  }
  return (import_list){(const char *const *)room->data, (int)(room->size / sizeof(char *))};
}

shardeal_status import_open_files(MPI_Comm comm, const import_request *request,
                                  shardeal_dataset **dataset, shardeal_error *error) {
  import_buffer room = {0};
  shardeal_status status = SHARDEAL_OK;
  import_list paths = own_paths(&request->files, &room, &status, error);
  status = shardeal_agree(comm, status, request->options, error);
  if (!status)
    status =
        shardeal_dataset_open(comm, paths.items, paths.count, request->options, dataset, error);
  import_buffer_free(&room);
  return status;
}

static bool are_netcdf(const import_buffer *files) {
  for (const char *kind = files->data, *end = kind + files->size; kind < end;
       kind += strlen(kind) + 1)
    if (!strcmp(kind, "path")) return text_has_ending(kind + sizeof "path", LISTING_NETCDF);
  return false;
}

/* Collective. netCDF-4 files that are no data set as they are go to xarray, with the reason. */
static shardeal_status try_netcdf(MPI_Comm comm, import_request *request, const importer **format,
                                  shardeal_error *error) {
  shardeal_dataset *dataset = NULL;
  shardeal_status status = import_open_files(comm, request, &dataset, error);
  shardeal_dataset_close(dataset);
  if (status != SHARDEAL_ERROR_DATA) return status;
  if (error) request->refusal = *error;
  *format = import_format_named("netcdf");
  return SHARDEAL_OK;
}

static shardeal_status check_options(const import_request *request, const importer *format,
                                     shardeal_error *error) {
  for (int i = 0; !request->keeps_text && i < request->settings.count; i++) {
    const char *name = request->settings.items[i].name;
    name_listing owners = {0};
    for (const importer *const *other = import_formats; *other; other++)
      if (import_has_option(*other, name)) name_list(&owners, "%s", (*other)->name);
    if (owners.count && !import_has_option(format, name) && strcmp(name, "decode") != 0)
      return shardeal_fail(
          error, SHARDEAL_ERROR_ARGUMENT, "--%s is for the format%s %s, and %s is read as %s", name,
          owners.count > 1 ? "s" : "", owners.text, request->inputs.items[0], format->name);
  }
  for (const import_option *option = format->options; option->name; option++) {
    const char *given = option->is_choice ? import_value(request->settings, option->name) : NULL;
    if (!given || text_is_exactly_among(given, option->value)) continue;
    const char *last = strrchr(option->value, '|');
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "--%s takes %.*s or %s, not '%s'",
                         option->name, (int)(last - option->value), option->value, last + 1, given);
  }
  return SHARDEAL_OK;
}

/* Rank 0 alone looks at the files, and tells the others. */
shardeal_status import_find_format(MPI_Comm comm, shardeal_status status, import_request *request,
                                   const importer **format, shardeal_error *error) {
  int rank;
  MPI_Comm_rank(comm, &rank);
  size_t found[2] = {0}; /* the format's number, and the size of the files' list */
  if (!status && rank == 0) status = find_alone(request, format, error);
  while (!status && rank == 0 && import_formats[found[0]] != *format) found[0]++;
  found[1] = request->files.size;
  status = shardeal_broadcast(comm, status, found, sizeof found, 0, request->options, error);
  if (status) return status;
  *format = import_formats[found[0]];
  if (rank != 0) import_buffer_resize(&request->files, found[1], &status, error);
  status =
      shardeal_broadcast(comm, status, request->files.data, found[1], 0, request->options, error);
  if (!status && *format == &import_hdf5 && are_netcdf(&request->files) && !maps_hdf5(request))
    status = try_netcdf(comm, request, format, error);
  return status ? status : check_options(request, *format, error);
}
