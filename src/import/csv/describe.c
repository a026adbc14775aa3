#include "import/csv/describe.h"

#include "import/text/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef TEXT_HAS_UTF8PROC
#include <utf8proc.h>
#endif

static const char *const field_names[TABLE_TARGETS] = {"x", "y"};

static shardeal_status add_field(const table_columns *columns, int target, import_job *job,
                                 shardeal_error *error) {
  int64_t width = columns->widths[target];
  shardeal_type type =
      target == TABLE_Y && columns->whole_labels ? SHARDEAL_INT64 : SHARDEAL_FLOAT64;
  shardeal_status status =
      shardeal_schema_add_field(job->schema, field_names[target], type, NULL,
                                target == TABLE_X || width > 1, &width, NULL, error);
  const char **names = (const char **)import_allocate(width, sizeof *names, &status, error);
  if (!names) return status;
  for (const table_column *column = columns->items; column < columns->items + columns->count;
       column++)
    if (table_is_stored(column) && column->target == target) names[column->place] = column->name;
  char path[16];
  snprintf(path, sizeof path, "columns/%s", field_names[target]);
  status = import_keep_strings(job, path, names, width, error);
  free((void *)names);
  return status;
}

/* A list of two, in the file's own words where it has them. */
static shardeal_status keep_truth(const table_columns *columns, const table_column *column,
                                  import_job *job, const char *name, shardeal_error *error) {
  const char *words[2] = {"False", "True"};
  for (int64_t i = column->distinct - 1; i >= 0; i--) {
    const char *word = tally_text(&columns->categories, column->first_category + i);
    words[table_truth(word) > 0] = word;
  }
  char path[2 * SHARDEAL_MAX_NAME];
  snprintf(path, sizeof path, "categories/%s", name);
  return import_keep_strings(job, path, words, 2, error);
}

/* A column's categories are stored under its name. Its number stands in for none, and sets apart
 * one that is taken. */
static shardeal_status keep_categories(const table_columns *columns, import_job *job,
                                       shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  import_tally taken = {0};
  for (int c = 0; !status && c < columns->count; c++) {
    const table_column *column = &columns->items[c];
    if (column->use != TABLE_CATEGORIES) continue;
    char name[SHARDEAL_MAX_NAME + 1];
    plain_name plain = name_plain(*column->name ? column->name : "column");
    snprintf(name, sizeof name, "%s", plain.text);
    for (int number = c + 1;
         (!*column->name && number == c + 1) || tally_find(&taken, 0, name) >= 0; number++)
      snprintf(name, sizeof name, "%s_%d", plain.text, number);
    if (tally_add(&taken, 0, name, &status, error) >= 0)
      status = column->is_truth
                   ? keep_truth(columns, column, job, name, error)
                   : tally_keep(&columns->categories, c, job, "categories", name, error);
  }
  tally_free(&taken);
  return status;
}

/* Without case, width, accents or a closing period; for the caller to free. Only Latin letters lose
 * their marks, which in other scripts are vowels or make other letters. NULL if memory ran out. */
static char *fold(const char *text) {
#ifdef TEXT_HAS_UTF8PROC
  utf8proc_option_t options =
      UTF8PROC_NULLTERM | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD | UTF8PROC_COMPAT | UTF8PROC_IGNORE;
  uint32_t first;
  if (text_measure_character(text, &first) && first < 0x250) options |= UTF8PROC_STRIPMARK;
  uint8_t *folded = NULL;
  utf8proc_ssize_t length = utf8proc_map((const uint8_t *)text, 0, &folded, options);
#else /* all text is ASCII */
  char *folded = strdup(text);
  size_t length = 0;
  for (; folded && text[length]; length++)
    if (text[length] >= 'A' && text[length] <= 'Z') folded[length] += 'a' - 'A';
#endif
  if (length > 1 && folded[length - 1] == '.') folded[length - 1] = '\0';
  return (char *)folded;
}

/* "Male" and "male" are most often one category, but "Co" and "CO" are two. */
static shardeal_status refuse_lookalikes(const table_columns *columns, const char *file,
                                         shardeal_error *error) {
  const import_tally *categories = &columns->categories;
  shardeal_status status = SHARDEAL_OK;
  import_tally seen = {0};
  for (int64_t i = 0; !status && i < categories->count; i++) {
    int c = tally_group(categories, i);
    const table_column *column = &columns->items[c];
    if (column->use != TABLE_CATEGORIES || column->is_truth || column->literal) continue;
    char *folded = fold(tally_text(categories, i));
    if (!folded) status = shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "out of memory for a word");
    int64_t place = i - column->first_category;
    if (place == 0) tally_free(&seen);
    int64_t first = tally_add(&seen, 0, folded, &status, error);
    free(folded);
    if (!status && first < place)
      status = shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "%s: '%.40s' and '%.40s' in '%s' could be one category; spell them "
                             "alike, or give the column to --category, which keeps them apart",
                             file, tally_text(categories, column->first_category + first),
                             tally_text(categories, i), table_column_title(columns, c).text);
  }
  tally_free(&seen);
  return status;
}

static void note_layout(const table_layout *layout, const import_job *job) {
  bool was_told = import_value(job->request->settings, "header");
  if (layout->rows_above > 0)
    import_note(job, "rows above the table, left out: %d, from '%.60s' on", layout->rows_above,
                layout->sample.rows[0].cells[0]);
  if (!layout->header && !was_told)
    import_note(job, "found no header, so the first row is data; --header yes makes it one");
  if (!layout->header || was_told) return;
  if (layout->first_name > 0)
    import_note(job,
                "the remark on line %" PRId64 " is taken as the header; --header no leaves it out",
                layout->header->line);
  if (table_count_numbers(layout->header))
    import_note(job,
                "line %" PRId64 " is taken as the header, though it has numbers; --header "
                "no makes it data",
                layout->header->line);
}

static void note_columns(const table_columns *columns, const import_job *job) {
  name_listing coded = {0}, free_text = {0}, missing = {0}, grouped = {0}, numbering = {0},
               dressed = {0}, commas = {0}, truths = {0};
  bool knows_decimal = import_value(job->request->settings, "decimal");
  for (int c = 0; c < columns->count; c++) {
    const table_column *column = &columns->items[c];
    const int64_t *counts = columns->counts[c];
    table_title title = table_column_title(columns, c);
    bool numbers = column->use == TABLE_NUMBERS;
    int64_t gaps = counts[TABLE_MISSING] + (numbers ? counts[TABLE_DASH] : 0);
    if (column->use == TABLE_FREE_TEXT) name_list(&free_text, "%s", title.text);
    if (column->use == TABLE_ROW_NUMBERS) name_list(&numbering, "%s", title.text);
    if (column->is_truth)
      name_list(&truths, "%s", title.text);
    else if (column->use == TABLE_CATEGORIES)
      name_list(&coded, "%.80s (%" PRId64 ")", title.text, column->distinct);
    bool whole = column->target == TABLE_Y && columns->whole_labels;
    if (numbers && counts[TABLE_DRESSED]) name_list(&dressed, "%s", title.text);
    if (table_is_stored(column) && gaps)
      name_list(&missing, "%.80s (%" PRId64 "%s)", title.text, gaps,
                whole ? ", as -1 and marked by has_y" : "");
    if (numbers && column->decimal == ',' && !knows_decimal) name_list(&commas, "%s", title.text);
    if (numbers && column->decimal && !knows_decimal &&
        counts[column->decimal == '.' ? TABLE_COMMA_OR_GROUP : TABLE_POINT_OR_GROUP])
      name_list(&grouped, "%s", title.text);
  }
  if (coded.count) import_note(job, "categories, stored as codes: %s", coded.text);
  if (truths.count) import_note(job, "truth values, stored as 1 and 0: %s", truths.text);
  if (free_text.count)
    import_note(job, "free text is left out, unless --category names it: %s", free_text.text);
  if (missing.count) import_note(job, "missing values, stored as NaN: %s", missing.text);
  if (numbering.count) import_note(job, "row numbers are left out: %s", numbering.text);
  if (dressed.count)
    import_note(job, "forms such as $5, 5%%, (5) and 5- are read as 5, 0.05, -5 and -5: %s",
                dressed.text);
  if (commas.count) import_note(job, "a comma is taken as the decimal mark in: %s", commas.text);
  if (grouped.count)
    import_note(job, "by the other numbers, a mark before three digits groups thousands in: %s",
                grouped.text);
}

shardeal_status table_describe(const table_columns *columns, const table_layout *layout,
                               import_job *job, shardeal_error *error) {
  note_layout(layout, job);
  note_columns(columns, job);
  if (columns->widths[TABLE_X] + columns->widths[TABLE_Y] == 0)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s has no column of numbers or categories",
                         layout->sample.file);
  shardeal_status status = refuse_lookalikes(columns, layout->sample.file, error);
  for (int target = 0; !status && target < TABLE_TARGETS; target++)
    if (columns->widths[target]) status = add_field(columns, target, job, error);
  if (!status && table_has_flag(columns))
    status =
        shardeal_schema_add_field(job->schema, "has_y", SHARDEAL_BOOL, NULL, 0, NULL, NULL, error);
  return status ? status : keep_categories(columns, job, error);
}
