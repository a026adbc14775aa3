#include "import/formats/listing.h"

#include "import/cache/entry.h"
#include "import/formats/child.h"
#include "import/text/files.h"

#include <hdf5.h>
#include <limits.h>
#include <shardeal/foreign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ARCHIVES ".zip .tar .tgz"

void listing_free(listing *self) {
  for (size_t i = 0; i < self->count; i++) free(self->files[i].path);
  import_buffer_free(&self->room);
  import_buffer_free(&self->answer);
}

const importer *listing_recognise(const char *path) {
  const importer *const *format = import_formats;
  while (*format && !((*format)->recognises && (*format)->recognises(path))) format++;
  return *format;
}

/* A system lies at the root, or else all groups lead to systems. */
bool listing_is_deepmd(const char *path) {
  enum { DEEPEST = 8 };
  hid_t group;
  if (shardeal_foreign_open_file(path, &group, NULL)) return false;
  bool found = false;
  shardeal_foreign_lock();
  H5E_BEGIN_TRY {
    hid_t file = group;
    for (int depth = 0; depth < DEEPEST && group >= 0 && !found; depth++) {
      found = H5Lexists(group, "type.raw", H5P_DEFAULT) > 0;
      hid_t first = H5Oopen_by_idx(group, ".", H5_INDEX_NAME, H5_ITER_INC, 0, H5P_DEFAULT);
      if (group != file) H5Oclose(group);
      group = first;
    }
    if (group >= 0) H5Oclose(group);
    H5Fclose(file);
  }
  H5E_END_TRY
  shardeal_foreign_unlock();
  return found;
}

static bool is_zarr(const char *folder) {
  static const char *const marks[] = {".zgroup", ".zarray", "zarr.json"};
  for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, marks[i]);
    if (access(path, F_OK) == 0) return true;
  }
  return false;
}

static const importer *find_by_name(const char *path) {
  const importer *const *format = import_formats;
  while (*format && !((*format)->endings && text_has_ending(path, (*format)->endings))) format++;
  return *format;
}

static shardeal_status add(listing *self, const char *path, listed_place place,
                           shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  listed_file *file = import_buffer_extend(&self->room, 1, sizeof *file, &status, error);
  self->files = self->room.data;
  char *copy = import_allocate(1, strlen(path) + 1, &status, error);
  if (!copy) return status;
  *file = (listed_file){memcpy(copy, path, strlen(path) + 1), find_by_name(path), .place = place};
  self->count++;
  return SHARDEAL_OK;
}

static bool is_same_file(const struct stat *one, const char *other) {
  struct stat about;
  return other && stat(other, &about) == 0 && one->st_dev == about.st_dev &&
         one->st_ino == about.st_ino;
}

static shardeal_status add_on_disk(listing *self, const char *path, bool is_input,
                                   const char *output, shardeal_error *error) {
  struct stat about = {0};
  if (!is_input && cache_entry_stem(basename(path))) return SHARDEAL_OK;
  if (stat(path, &about) == 0 && !is_input && is_same_file(&about, output)) return SHARDEAL_OK;
  shardeal_status status = add(self, path, is_input ? LISTED_INPUT : LISTED_IN_FOLDER, error);
  if (status) return status;
  const importer **format = &self->files[self->count - 1].format;
  if (is_input && S_ISREG(about.st_mode) && about.st_size == 0 && !*format)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s is empty", path);
  if (S_ISDIR(about.st_mode)) *format = import_format_named("zarr");
  /* The netCDF of before version 4 is no HDF5. */
  if (*format == &import_hdf5 && text_has_ending(path, ".nc") && !import_hdf5.recognises(path))
    *format = NULL;
  if (!is_input || self->count > 1 || *format || text_has_ending(path, LISTING_PICKLES))
    return SHARDEAL_OK;
  /* Much looks like a table or like tokens, so the libraries are asked first. */
  const importer *found = listing_recognise(path);
  bool is_loose = found == &import_csv || found == &import_conll;
  if (!is_loose || text_has_ending(path, ".txt .dat")) *format = found;
  return SHARDEAL_OK;
}

/* Megatron's pair of files also goes by its .bin, and by what the two names share. */
static const char *index_of_pair(const char *path, char index[PATH_MAX]) {
  bool is_bin = text_has_ending(path, ".bin");
  snprintf(index, PATH_MAX, "%.*s.idx", (int)strlen(path) - 4 * is_bin, path);
  return (is_bin || access(path, F_OK) != 0) && access(index, F_OK) == 0 ? index : path;
}

static shardeal_status add_input(listing *self, const char *input, const char *output,
                                 shardeal_error *error) {
  char index[PATH_MAX];
  input = index_of_pair(input, index);
  text_files files;
  shardeal_status status =
      text_files_open(&files, (import_list){&input, 1}, (text_choice){.is_leaf = is_zarr}, error);
  const char *path = status ? NULL : text_files_path(&files, 0);
  size_t before = self->count;
  if (path && text_has_ending(path, ARCHIVES) && !text_files_path(&files, 1))
    while (!status && !(status = text_files_next(&files, error)))
      status = add(self, files.name, LISTED_IN_ARCHIVE, error);
  else
    for (size_t i = 0; !status && (path = text_files_path(&files, i)); i++)
      status = add_on_disk(self, path, strcmp(path, input) == 0, output, error);
  if (status >= 0 && self->count == before)
    status =
        shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s %s%s", input,
                      files.left_out.count ? "holds only files that are left out: " : "is empty",
                      files.left_out.text);
  text_files_close(&files);
  return status == SHARDEAL_END ? SHARDEAL_OK : status;
}

/* Python gets each file with its format so far. It answers with a format, or with what else the
 * file is. */
static shardeal_status ask_python(listing *self, const import_request *request,
                                  shardeal_error *error) {
  child python = {0};
  import_buffer *words = &self->answer;
  shardeal_status status = child_start(&python, request, error);
  child_add_pair(words, "identify", request->format ? request->format : "", &status, error);
  for (listed_file *file = self->files; file < self->files + self->count; file++) {
    child_add_pair(words, "path", file->path, &status, error);
    child_add_pair(words, "format", file->format ? file->format->name : "", &status, error);
  }
  if (!status) status = child_send(&python, words, error);
  if (!status) status = child_receive(&python, &(int64_t){0}, words, error);
  child_stop(&python);
  const char *word = words->data;
  for (size_t i = 0; !status && i < self->count; i++, word += strlen(word) + 1) {
    self->files[i].format = import_format_named(word);
    self->files[i].told = word;
  }
  if (status != SHARDEAL_ERROR_IO) return status;
  if (error) self->no_python = *error;
  return SHARDEAL_OK;
}

/* Beside the netCDF of before version 4, xarray reads the newer files too. */
static void join_netcdf(listing *self) {
  const importer *netcdf = import_format_named("netcdf");
  bool has_older = false;
  for (size_t i = 0; i < self->count; i++)
    has_older |=
        self->files[i].format == netcdf && text_has_ending(self->files[i].path, LISTING_NETCDF);
  for (listed_file *file = self->files; has_older && file < self->files + self->count; file++)
    if (file->format == &import_hdf5 && text_has_ending(file->path, LISTING_NETCDF))
      file->format = netcdf;
}

shardeal_status listing_make(listing *self, const import_request *request, shardeal_error *error) {
  for (int i = 0; i < request->inputs.count; i++) {
    shardeal_status status = add_input(self, request->inputs.items[i], request->output, error);
    if (status) return status;
  }
  bool asks = false, is_first_hdf5 = true, are_deepmd = false;
  for (listed_file *file = self->files; file < self->files + self->count; file++) {
    if (file->place == LISTED_IN_ARCHIVE) continue;
    if (file->format == &import_hdf5 && is_first_hdf5) {
      are_deepmd = listing_is_deepmd(file->path);
      is_first_hdf5 = false;
    }
    if (file->format == &import_hdf5 && are_deepmd) file->format = import_format_named("deepmd");
    asks |= !file->format || file->format == import_format_named("ase");
  }
  shardeal_status status = asks ? ask_python(self, request, error) : SHARDEAL_OK;
  join_netcdf(self);
  return status;
}
