#include "import/formats/formats.h"

#include "import/text/walk.h"
#include "import/text/words.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PICKLES ".lmdb .pkl .pickle .pt .pth"
/* A table beside such files is often only their list. */
#define LISTED_STRUCTURES ".cif .pdb .sdf .mol .traj .vasp .poscar POSCAR"

/* Whether an input is a file with one of the endings, or a folder that holds one. */
static bool holds(const char *path, const char *endings) {
  if (!endings) return false;
  text_files files;
  text_choice choice = {endings, .leniency = TEXT_STRICT};
  bool listed = !text_files_open(&files, (import_list){&path, 1}, choice, NULL);
  const char *first = listed ? text_files_path(&files, 0) : NULL;
  bool found = first && text_has_ending(first, endings);
  text_files_close(&files);
  return found;
}

/* Megatron's pair of files also goes by its .bin, and by what the two names share. */
static bool names_a_pair(const char *path, bool exists) {
  size_t length = strlen(path);
  bool is_bin = length > 4 && strcmp(path + length - 4, ".bin") == 0;
  char index[PATH_MAX];
  snprintf(index, sizeof index, "%.*s.idx", (int)length - 4 * is_bin, path);
  return (is_bin || !exists) && access(index, F_OK) == 0;
}

/* The first format that only a name tells. `is_sure` leaves out the endings that are often those of
 * side files. */
static const importer *find_by_name(const char *path, bool is_sure) {
  for (const importer *const *format = import_formats; *format; format++)
    if ((*format)->module &&
        (holds(path, (*format)->endings) || (!is_sure && holds(path, (*format)->folder_endings))))
      return *format;
  return NULL;
}

static const importer *find_named(const char *name) {
  for (const importer *const *format = import_formats; *format; format++)
    if (!strcmp(name, (*format)->name) || ((*format)->alias && !strcmp(name, (*format)->alias)))
      return *format;
  return NULL;
}

static const importer *recognise(const char *path) {
  struct stat about;
  bool exists = stat(path, &about) == 0;
  if (names_a_pair(path, exists)) return find_named("megatron");
  /* Opening a pipe would wait for its writer. */
  if (!exists || !(S_ISREG(about.st_mode) || S_ISDIR(about.st_mode))) return NULL;
  const importer *const *format = import_formats;
  while (*format && !((*format)->recognises && (*format)->recognises(path))) format++;
  const importer *found = *format;
  if (found && (!found->endings || holds(path, found->endings))) return found;
  const importer *named = find_by_name(path, found && S_ISDIR(about.st_mode));
  if (named || found || !S_ISDIR(about.st_mode)) return named ? named : found;
  for (format = import_formats; *format && !holds(path, (*format)->folder_endings);) format++;
  return *format;
}

static shardeal_status fail_pickles(const char *path, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "%s holds Python pickles, by its name. Loading one runs code, so pack never "
                       "does. If you trust it, load it yourself in Python, and give the samples to "
                       "shardeal.write; if it is ASE-LMDB, give --from ase",
                       path);
}

/* An input that can't be read at all is not of an unknown format. */
static shardeal_status fail_unrecognised(const import_request *request, const char *names,
                                         shardeal_error *error) {
  const char *path = request->inputs.items[0];
  if (holds(path, PICKLES)) return fail_pickles(path, error);
  text_input input;
  char *line;
  shardeal_status status =
      text_open(&input, request, (text_choice){NULL, .leniency = TEXT_ANY_PLAIN}, error);
  if (!status) status = text_next_file(&input, error);
  if (!status) status = text_next_filled_line(&input, &line, error);
  name_listing left_out = input.files.left_out;
  text_close(&input);
  if (status == SHARDEAL_END && left_out.count)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s holds only files that are left out: %s",
                         path, left_out.text);
  if (status == SHARDEAL_END) return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s is empty", path);
  if (status && status != SHARDEAL_ERROR_DATA) return status;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "%s doesn't look like any of the formats %s; --from names one", path, names);
}

static bool has_option(const importer *format, const char *name) {
  for (const import_option *option = format->options; option->name; option++)
    if (strcmp(option->name, name) == 0) return true;
  return false;
}

static shardeal_status check_options(const import_request *request, const importer *format,
                                     shardeal_error *error) {
  for (int i = 0; i < request->settings.count; i++) {
    const char *name = request->settings.items[i].name;
    char owners[256] = "";
    for (const importer *const *other = import_formats; *other; other++)
      if (has_option(*other, name))
        snprintf(owners + strlen(owners), sizeof owners - strlen(owners), "%s%s",
                 *owners ? "|" : "", (*other)->name);
    if (*owners && !has_option(format, name))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "--%s is for the format %s, and %s is read as %s", name, owners,
                           request->inputs.items[0], format->name);
  }
  return SHARDEAL_OK;
}

/* Only their names tell the formats that Python reads. */
static shardeal_status check_others(const import_request *request, const importer *format,
                                    shardeal_error *error) {
  for (int i = 1; !request->format && format->module && i < request->inputs.count; i++) {
    const importer *other = find_by_name(request->inputs.items[i], true);
    if (other && strcmp(other->module, format->module) != 0)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s is %s, but the first input is %s",
                           request->inputs.items[i], other->name, format->name);
  }
  return check_options(request, format, error);
}

shardeal_status import_find_format(const import_request *request, const importer **format,
                                   shardeal_error *error) {
  const char *path = request->inputs.items[0];
  *format = request->format ? find_named(request->format) : recognise(path);
  if (*format && !request->format && (*format)->endings && text_has_ending(path, PICKLES))
    return fail_pickles(path, error);
  if (*format == find_named("csv") && !request->format && holds(path, LISTED_STRUCTURES))
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%s holds both tables and structures; say which to pack with --from csv "
                         "or --from ase",
                         path);
  if (*format) return check_others(request, *format, error);
  name_listing names = {0};
  for (const importer *const *known = import_formats; *known; known++)
    name_list(&names, "%s", (*known)->name);
  if (!request->format) return fail_unrecognised(request, names.text, error);
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "unknown format '%s'; the formats are: %s",
                       request->format, names.text);
}
