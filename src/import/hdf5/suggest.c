/* Writing a guess as a command. */
#include "import/hdf5/guess.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PLAIN_CHARACTERS "-_./=:,@+"
#define NAME_SIZE 128

typedef struct draft {
  h5in_guess guess;
  char names[H5IN_MOST_GUESSED][NAME_SIZE];
  char levels[SHARDEAL_MAX_LEVELS][16];
  import_buffer *command;
  shardeal_status status;
  shardeal_error *error;
} draft;

static void put(draft *line, const char *text, size_t length) {
  if (!line->status) line->status = import_buffer_append(line->command, text, length, line->error);
}

/* Adds an option and its value, quoted for a shell if need be. */
__attribute__((format(printf, 3, 4))) static void put_option(draft *line, const char *option,
                                                             const char *format, ...) {
  char value[SHARDEAL_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(value, sizeof value, format, arguments);
  va_end(arguments);
  bool needs_quotes = false;
  for (const char *at = value; *at; at++)
    needs_quotes |= !isalnum((unsigned char)*at) && !strchr(PLAIN_CHARACTERS, *at);
  put(line, option, strlen(option));
  put(line, " '", 1 + needs_quotes);
  for (const char *at = value; *at; at++)
    put(line, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
  put(line, "'", needs_quotes);
}

static const char *last_part(const char *path) {
  const char *end = path + strlen(path);
  while (end > path && end[-1] != '/' && end[-1] != '@') end--;
  return end;
}

/* The path's last part, or all of it if that is not enough to tell it from the others. */
static void name_field(draft *line, int number) {
  const h5in_guess *guess = &line->guess;
  const char *path = guess->fields[number].path, *start = last_part(path);
  for (int f = 0; f < guess->field_count; f++)
    if (f != number && strcmp(last_part(guess->fields[f].path), last_part(path)) == 0) start = path;
  char *name = line->names[number];
  snprintf(name, NAME_SIZE - 16, "%s", guess->fields[number].indexes_nodes ? "edge_index" : start);
  for (char *at = name; *at; at++)
    if (!isalnum((unsigned char)*at)) *at = '_';
  bool is_taken = !*name || strcmp(name, "offsets") == 0;
  for (int f = 0; f < number; f++) is_taken |= strcmp(line->names[f], name) == 0;
  if (is_taken) snprintf(name + strlen(name), 16, "_%d", number);
}

static void put_field(draft *line, int number) {
  const h5in_guessed_field *field = &line->guess.fields[number];
  bool has_level = field->level != SHARDEAL_PER_SAMPLE,
       has_axes = has_level || field->has_sample_axis;
  const char *first_axis = field->has_sample_axis ? "sample" : field->is_transposed ? "_" : "";
  name_field(line, number);
  put_option(line, " --field", "%s=%s%s%s%s%s", line->names[number], field->path,
             has_axes || strchr(field->path, ':') ? ":" : "", first_axis,
             has_level && *first_axis ? "," : "", has_level ? line->levels[field->level] : "");
  if (field->indexes_nodes) put_option(line, " --indexes", "%s=node", line->names[number]);
}

static bool is_used(const h5in_guess *guess, int level) {
  for (int f = 0; f < guess->field_count; f++)
    if (guess->fields[f].level == level) return true;
  return false;
}

static void put_command(draft *line, const char *path) {
  static const char *const options[H5IN_CUTS] = {" --offsets", " --counts", " --mask"};
  const h5in_guess *guess = &line->guess;
  put_option(line, "shardeal pack", "%s%s", *path == '-' ? "./" : "", path);
  put_option(line, " -o", "packed.h5");
  if (*guess->groups) put_option(line, " --groups", "%s", guess->groups);
  for (int l = 0, numbered = 0; l < guess->level_count; l++) {
    const h5in_guessed_level *level = &guess->levels[l];
    if (level->name || guess->level_count == 1)
      snprintf(line->levels[l], sizeof line->levels[l], "%s", level->name ? level->name : "row");
    else
      snprintf(line->levels[l], sizeof line->levels[l], "row%d", ++numbered);
    if (level->cut_path && is_used(guess, l))
      put_option(line, options[level->cut], "%s=%s", line->levels[l], level->cut_path);
  }
  for (int f = 0; f < guess->field_count; f++) put_field(line, f);
  put(line, "", 1);
}

shardeal_status h5in_suggest(const h5in_contents *contents, const char *path,
                             import_buffer *command, bool *reshapes, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  draft *line = import_allocate(1, sizeof *line, &status, error);
  if (status) return status;
  line->command = command;
  line->error = error;
  line->status = h5in_guess_groups(contents, &line->guess, error);
  if (line->guess.field_count == 0) h5in_guess_arrays(contents, &line->guess);
  if (line->guess.field_count > 0) put_command(line, path);
  *reshapes = line->guess.level_count > 0;
  status = line->status;
  free(line);
  return status;
}
