/* The statistics for people. */
#include "statistics.h"

#include <math.h>
#include <stdio.h>

enum { MOST_LISTED = 100 }; /* values, or places on an axis */

static double number(const json_t *object, const char *key) {
  const json_t *value = json_object_get(object, key);
  return json_is_number(value) ? json_number_value(value) : NAN;
}

static cli_text count(const json_t *object, const char *key) {
  return cli_count(json_integer_value(json_object_get(object, key)));
}

static void print_summary(const cli_call *call, const char *name, const json_t *of) {
  cli_print(call, "%-14s %13s %9s", cli_plain(name).text, count(of, "count").text,
            count(of, "missing").text);
  for (const char *const *key = (const char *const[]){"min", "max", "mean", "std", "rms", NULL};
       *key; key++)
    if (isnan(number(of, *key)))
      cli_print(call, " %12s", "-");
    else
      cli_print(call, " %12.6g", number(of, *key));
  cli_print(call, "\n");
}

/* A mark for each bin, which is heavier the fuller that is. Only an empty one has none. */
static void print_histogram(const cli_call *call, const json_t *histogram) {
  static const char marks[] = " .:-=+*#";
  const json_t *counts = json_object_get(histogram, "counts");
  size_t bins = json_array_size(counts);
  double most = 0, start = number(histogram, "start");
  char drawn[SHARDEAL_HISTOGRAM_BINS + 1] = "";
  if (bins < 2) return;
  for (size_t b = 0; b < bins; b++) most = fmax(most, json_number_value(json_array_get(counts, b)));
  for (size_t b = 0; b < bins; b++)
    drawn[b] =
        marks[(int)ceil(json_number_value(json_array_get(counts, b)) / most * (sizeof marks - 2))];
  cli_print(call, "  histogram    %13.10g [%s] %.10g\n", start, drawn,
            start + (double)bins * number(histogram, "width"));
}

/* Several to a line. */
static void print_table(const cli_call *call, const char *title, json_t *table, size_t most) {
  const char *key;
  json_t *value;
  size_t done = 0;
  json_object_foreach(table, key, value) {
    if (done == most) break;
    if (done % 5 == 0) cli_print(call, "%s%-14s", done ? "\n" : "", done ? "" : title);
    if (json_is_integer(value))
      cli_print(call, " %4s: %-13s", key, cli_count(json_integer_value(value)).text);
    else
      cli_print(call, " %4s: %-13.6f", key, json_number_value(value));
    done++;
  }
  if (done > 0) cli_print(call, "%s\n", done < json_object_size(table) ? " ..." : "");
}

static void print_all(const cli_call *call, const char *title, json_t *all) {
  const char *name;
  json_t *of;
  if (json_object_size(all) == 0) return;
  cli_print(call, "\n%-14s %13s %9s %12s %12s %12s %12s %12s\n", title, "count", "missing", "min",
            "max", "mean", "std", "rms");
  json_object_foreach(all, name, of) {
    const json_t *along = json_object_get(of, "along");
    print_summary(call, name, of);
    for (size_t place = 0; place < json_array_size(along) && place < MOST_LISTED; place++) {
      char label[32];
      snprintf(label, sizeof label, "  [%zu]", place);
      print_summary(call, label, json_array_get(along, place));
    }
    if (json_array_size(along) > MOST_LISTED) cli_print(call, "  ...\n");
    print_histogram(call, json_object_get(of, "histogram"));
    print_table(call, "  values", json_object_get(of, "values"), MOST_LISTED);
  }
}

static void print_figures(const cli_call *call, json_t *report) {
  cli_print(call, "%s samples\n", count(report, "samples").text);
  if (json_object_get(report, "cutoff"))
    cli_print(call, "%.6g neighbours within %g for each atom, and %.6g for each that has any\n",
              number(report, "mean_neighbours"), number(report, "cutoff"),
              number(report, "mean_neighbours_of_connected"));
  print_all(call, "rows a sample", json_object_get(report, "rows"));
  print_all(call, "field", json_object_get(report, "fields"));
}

void cli_statistics_print(const cli_call *call, json_t *report) {
  const char *name;
  json_t *table;
  print_figures(call, report);
  json_object_foreach(json_object_get(report, "by"), name, table) {
    cli_print(call, "\n%s is %s in ", cli_plain(cli_value(call, "by")).text, cli_plain(name).text);
    print_figures(call, table);
  }
  json_object_foreach(json_object_get(report, "references"), name, table) {
    cli_print(call, "\nreferences of %s\n", cli_plain(name).text);
    print_table(call, "", table, SHARDEAL_MAX_REFERENCES);
  }
}
