#include "inspect.h"

#include <stdio.h>
#include <string.h>

#define BAR "########################################"
#define MOST_ARRAYS_SHOWN 60
#define WIDEST_COLUMN 60

static json_int_t integer_at(const json_t *object, const char *key) {
  return json_integer_value(json_object_get(object, key));
}

static const char *text_at(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static int widen(int width, const char *text) {
  size_t length = strlen(text);
  return length > (size_t)width && length <= WIDEST_COLUMN ? (int)length : width;
}

static cli_text format_shape(const json_t *shape) {
  cli_text shown = {"["};
  for (size_t axis = 0; axis < json_array_size(shape); axis++) {
    const json_t *length = json_array_get(shape, axis);
    if (axis) cli_add(&shown, ", ");
    if (json_is_null(length))
      cli_add(&shown, "variable");
    else
      cli_add(&shown, "%" JSON_INTEGER_FORMAT, json_integer_value(length));
  }
  cli_add(&shown, "]");
  return shown;
}

static void print_fields(const cli_call *call, json_t *fields) {
  const char *name;
  json_t *field;
  int names = 5, shapes = 5;
  json_object_foreach(fields, name, field) {
    names = widen(names, name);
    shapes = widen(shapes, format_shape(json_object_get(field, "shape")).text);
  }
  cli_print(call, "\n%-*s  %-7s  %-*s  %10s  %s\n", names, "field", "type", shapes, "shape", "size",
            "a row for each");
  json_object_foreach(fields, name, field) {
    const char *level = text_at(field, "level");
    cli_print(call, "%-*s  %-7s  %-*s  %10s  %s", names, cli_plain(name).text,
              text_at(field, "type"), shapes, format_shape(json_object_get(field, "shape")).text,
              cli_bytes((double)integer_at(field, "bytes")).text,
              cli_plain(level ? level : "sample").text);
    const json_t *indexes = json_object_get(field, "indexes");
    for (size_t i = 0; i < json_array_size(indexes); i++)
      cli_print(call, "%s%s", i ? "," : "; indexes ",
                cli_plain(json_string_value(json_array_get(indexes, i))).text);
    if (text_at(field, "units"))
      cli_print(call, "; in %s", cli_plain(text_at(field, "units")).text);
    if (text_at(field, "role")) cli_print(call, "; role %s", text_at(field, "role"));
    if (text_at(field, "presence"))
      cli_print(call, "; where %s", cli_plain(text_at(field, "presence")).text);
    if (integer_at(field, "categories"))
      cli_print(call, "; %s categories", cli_count(integer_at(field, "categories")).text);
    cli_print(call, "\n");
  }
}

static void print_level(const cli_call *call, const char *name, const json_t *level) {
  cli_print(call, "\nlevel %s: %s rows; a sample has %s to %s, and %.1f on average\n",
            cli_plain(name).text, cli_count(integer_at(level, "rows")).text,
            cli_count(integer_at(level, "min")).text, cli_count(integer_at(level, "max")).text,
            json_real_value(json_object_get(level, "mean")));
  const json_t *histogram = json_object_get(level, "histogram");
  json_int_t tallest = 1;
  for (size_t b = 0; b < json_array_size(histogram); b++)
    if (integer_at(json_array_get(histogram, b), "samples") > tallest)
      tallest = integer_at(json_array_get(histogram, b), "samples");
  int sizes = widen(1, cli_count(integer_at(level, "max")).text),
      counts = widen(1, cli_count(tallest).text);
  for (size_t b = 0; b < json_array_size(histogram); b++) {
    const json_t *bin = json_array_get(histogram, b);
    json_int_t samples = integer_at(bin, "samples");
    int bar = (int)((samples * (json_int_t)strlen(BAR) + tallest - 1) / tallest);
    cli_print(call, "  %*s to %*s  %*s%s%.*s\n", sizes, cli_count(integer_at(bin, "from")).text,
              sizes, cli_count(integer_at(bin, "to")).text, counts, cli_count(samples).text,
              bar ? "  " : "", bar, BAR);
  }
}

static void print_dataset(const cli_call *call, const json_t *report) {
  cli_print(call, "%s samples, %s\n", cli_count(integer_at(report, "samples")).text,
            cli_bytes((double)integer_at(report, "bytes")).text);
  double cutoff = json_real_value(json_object_get(report, "cutoff"));
  const char *pos = text_at(json_object_get(report, "roles"), "positions");
  const char *units = text_at(json_object_get(json_object_get(report, "fields"), pos), "units");
  if (cutoff > 0)
    cli_print(call, "the stored edges have the cutoff %.15g%s%s\n", cutoff, units ? " " : "",
              units ? cli_plain(units).text : "");
  print_fields(call, json_object_get(report, "fields"));
  const char *name;
  json_t *level;
  json_object_foreach(json_object_get(report, "levels"), name, level) {
    print_level(call, name, level);
  }
  const json_t *notes = json_object_get(report, "notes");
  for (size_t n = 0; n < json_array_size(notes); n++)
    cli_say(call, "%s", json_string_value(json_array_get(notes, n)));
}

static void print_arrays(const cli_call *call, const json_t *report) {
  const json_t *arrays = json_object_get(report, "arrays");
  size_t count = json_array_size(arrays),
         shown = count < MOST_ARRAYS_SHOWN ? count : MOST_ARRAYS_SHOWN;
  cli_print(call, "%s is no data set as it is. It holds %s%s arrays and attributes.\n\n",
            cli_plain(call->operands[0]).text,
            json_is_true(json_object_get(report, "lists_all_arrays")) ? "" : "more than ",
            cli_count((int64_t)count).text);
  int paths = 4;
  for (size_t i = 0; i < shown; i++)
    paths = widen(paths, text_at(json_array_get(arrays, i), "path"));
  for (size_t i = 0; i < shown; i++) {
    const json_t *array = json_array_get(arrays, i);
    cli_print(call, "%-*s  %-7s  %s\n", paths, cli_plain(text_at(array, "path")).text,
              text_at(array, "type"), format_shape(json_object_get(array, "shape")).text);
  }
  if (shown < count)
    cli_print(call, "... and %s more, which --json lists\n",
              cli_count((int64_t)(count - shown)).text);
  cli_print(call, "\n%s\n", cli_plain(text_at(report, "problem")).text);
}

/* On one line, so that it can be copied whole. */
static void print_command(const cli_call *call, const char *command) {
  while (*command) {
    char word[SHARDEAL_MESSAGE_SIZE];
    size_t length = 1 + strcspn(command + 1, " ");
    snprintf(word, sizeof word, "%.*s", (int)length, command);
    cli_print(call, "%s", cli_plain(word).text);
    command += length;
  }
  cli_print(call, "\n");
}

void cli_inspect_print(const cli_call *call, const json_t *report) {
  bool opens = !text_at(report, "problem");
  if (opens)
    print_dataset(call, report);
  else
    print_arrays(call, report);
  if (!text_at(report, "pack")) return;
  cli_print(call, "\n%s The axes are a guess, so check them:\n\n",
            opens && json_is_true(json_object_get(report, "pack_reshapes"))
                ? "Its samples seem to differ in size, and this would pack them at their own sizes."
                : "This packs it.");
  print_command(call, text_at(report, "pack"));
}
