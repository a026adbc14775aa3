/* CSV and TSV: a sample a row. */
#include "import/csv/describe.h"
#include "import/csv/totals.h"
#include "import/importer.h"
#include "import/text/walk.h"
#include "import/text/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The rows that are left out, by kind; those of the totals that should be lone; and the files. */
enum { EMPTY_ROWS, REMARKS, HEADERS, TOTALS, LONE_TOTALS, FILES, COUNTS };

typedef struct table {
  text_walk walk;
  table_rows rows;
  table_layout layout;
  table_columns columns;
  int64_t counts[COUNTS];
  bool has_missing;   /* --missing is given */
  bool keeps_totals;  /* by --totals */
  bool drops_totals;  /* by --totals, or because they add up */
  bool lone_are_data; /* their labels recur */
  table_sums *sums;   /* while the totals are checked */
} table;

/* Without a table's ending, all of the first rows but one must have the same cells. Spaces part the
 * numbers of many other formats too. */
static bool recognises(const char *path) {
  import_setting any_bytes = {"encoding", "latin1"};
  import_request request = {.inputs = {&path, 1}, .settings = {&any_bytes, 1}};
  table_sample *sample = calloc(1, sizeof *sample);
  bool fits = sample && !table_sample_take(sample, &request, NULL) && sample->count > 0;
  int odd = 0, numbers = 0;
  for (int r = 0; fits && r < sample->count; r++) {
    const table_row *row = &sample->rows[r];
    odd += row->count != sample->width && !table_is_remark(row, sample->width);
    numbers += table_count_numbers(row);
    fits = !row->cells[0][0] || !strchr("{[<", row->cells[0][0]);
  }
  const char *ending = fits ? strrchr(basename(sample->file), '.') : NULL;
  fits = fits && odd <= (sample->count > 2) &&
         (sample->separator != ' ' && sample->width > 1
              ? sample->count > 1
              : 2 * numbers >= sample->count * sample->width &&
                    (!ending || text_has_ending(sample->file, ".txt .dat .data")));
  if (sample) table_sample_free(sample);
  free(sample);
  return fits;
}

static shardeal_status next_filled_row(table *self, shardeal_error *error) {
  shardeal_status status;
  do status = table_rows_next(&self->rows, true, error);
  while (!status && self->rows.row.filled == 0);
  return status;
}

/* Every file has the first one's header, below at most as many titles. */
static shardeal_status begin_file(void *state, shardeal_error *error) {
  table *self = state;
  const table_layout *layout = &self->layout;
  const table_row *row = &self->rows.row;
  shardeal_status status = SHARDEAL_OK;
  self->counts[FILES] += self->walk.job->rank == 0;
  if (!layout->header) {
    for (int r = 0; !status && self->walk.file_count == 1 && r < layout->rows_above; r++)
      status = next_filled_row(self, error);
    return status;
  }
  int titles = 0;
  while (titles <= layout->rows_above && !(status = next_filled_row(self, error))) {
    if (table_rows_equal(row, layout->header)) return SHARDEAL_OK;
    titles += !table_is_remark(row, layout->sample.width);
  }
  if (status < 0 || titles == 0) return status;
  return text_fail(&self->walk.input, error, "expected the header of %s, with the same columns",
                   layout->sample.file);
}

static shardeal_status fail_cell(const table *self, int c, const char *cell, table_kind kind,
                                 shardeal_error *error) {
  const char *cause = "is not a number; fix it, or give it to --missing, its line to --skip-lines, "
                      "or its column to --category or --drop";
  if (table_is_number(kind) && self->columns.items[c].decimal)
    cause = self->columns.items[c].decimal == '.' ? "doesn't suit the column's decimal point"
                                                  : "doesn't suit the column's decimal comma";
  else if (table_is_number(kind))
    cause = "is ambiguous: its mark may be decimal, or group thousands; give --decimal point or "
            "--decimal comma";
  return text_fail(&self->walk.input, error, "'%.40s' in '%s' %s", cell,
                   table_column_title(&self->columns, c).text, cause);
}

static shardeal_status parse_cell(const table *self, int c, const char *cell, text_number *value,
                                  shardeal_error *error) {
  const table_column *column = &self->columns.items[c];
  if (column->use == TABLE_CATEGORIES) {
    int64_t entry = tally_find(&self->columns.categories, c, cell);
    int64_t code = column->is_truth ? table_truth(cell) : entry - column->first_category;
    *value = (text_number){(double)code, code, true};
    if (entry >= 0) return SHARDEAL_OK;
  } else if (column->decimal && table_parse_number(cell, column->decimal, value)) {
    return SHARDEAL_OK;
  }
  table_kind kind = table_classify(cell);
  if ((kind == TABLE_INTEGER || kind == TABLE_UNMARKED) && table_parse_number(cell, '.', value))
    return SHARDEAL_OK;
  *value = (text_number){.real = NAN, .integer = -1};
  return kind <= TABLE_DASH ? SHARDEAL_OK : fail_cell(self, c, cell, kind, error);
}

static shardeal_status check_exact(const table *self, int c, const char *cell,
                                   const text_number *value, shardeal_error *error) {
  if (!(fabs(value->real) >= 0x1p53) || self->columns.items[c].may_round ||
      !(text_is_rounded(value) || text_is_huge_integer(cell)))
    return SHARDEAL_OK;
  return text_fail(&self->walk.input, error,
                   "'%.40s' in '%s' has more digits than float64 holds; give the column to --drop, "
                   "--category or --round",
                   cell, table_column_title(&self->columns, c).text);
}

static shardeal_status read_row(table *self, const table_row *row, shardeal_error *error) {
  const table_columns *columns = &self->columns;
  import_chunk *chunk = self->walk.chunk;
  shardeal_status status = import_chunk_add_sample(chunk, NULL, error);
  char *targets[TABLE_TARGETS] = {NULL};
  for (int target = 0, field = 0; target < TABLE_TARGETS; target++)
    if (columns->widths[target])
      targets[target] = import_chunk_extend(chunk, field++, 1, &status, error);
  bool has_y = true;
  for (int c = 0; !status && c < columns->count; c++) {
    const table_column *column = &columns->items[c];
    if (!table_is_stored(column)) continue;
    text_number value;
    const char *cell = c < row->count ? row->cells[c] : "";
    status = parse_cell(self, c, cell, &value, error);
    bool whole = column->target == TABLE_Y && columns->whole_labels;
    if (!status && !whole) status = check_exact(self, c, cell, &value, error);
    if (status || !targets[column->target]) return status;
    memcpy(targets[column->target] + 8 * (size_t)column->place,
           whole ? (void *)&value.integer : (void *)&value.real, 8);
    if (whole && isnan(value.real)) has_y = false;
  }
  if (status || !table_has_flag(columns)) return status;
  return import_buffer_append(&chunk->fields[chunk->field_count - 1], &has_y, 1, error);
}

/* A row of dashes underlines the header, or says that the columns have no units. */
static bool is_rule(const table_row *row) {
  for (int c = 0; c < row->extent; c++)
    if (row->cells[c][strspn(row->cells[c], "-=")]) return false;
  return row->filled > 1;
}

/* Data can equal a header of numbers alone. */
static bool repeats_header(const table_layout *layout, const table_row *row) {
  return layout->header && table_rows_equal(row, layout->header) &&
         table_count_numbers(row) < row->extent;
}

static void blank_missing(const table_row *row, import_settings settings) {
  const char *missing;
  for (int i = 0; (missing = import_value_at(settings, "missing", i)); i++)
    for (int c = 0; c < row->count; c++)
      if (strcmp(row->cells[c], missing) == 0) *row->cells[c] = '\0';
}

static shardeal_status pass_data(table *self, text_mode mode, shardeal_error *error) {
  const table_layout *layout = &self->layout;
  const table_row *row = &self->rows.row;
  const char *label = "";
  table_summary summary = self->keeps_totals ? TABLE_NO_SUMMARY : table_find_summary(row, &label);
  if (summary == TABLE_LONE_TOTAL && self->lone_are_data) summary = TABLE_NO_SUMMARY;
  if (summary && mode == TEXT_READ && !self->drops_totals)
    return text_fail(&self->walk.input, error,
                     "the row '%.40s' could be data, or sum up other rows; give --totals keep or "
                     "--totals drop",
                     label);
  if (!summary && (row->count < layout->needed || row->extent > layout->width))
    return text_fail(&self->walk.input, error,
                     "the row has %d cell%s, and the table %d; --skip-lines leaves lines out",
                     row->count, row->count == 1 ? "" : "s", layout->needed);
  if (self->has_missing) blank_missing(row, self->walk.job->request->settings);
  self->counts[TOTALS] += summary != TABLE_NO_SUMMARY;
  self->counts[LONE_TOTALS] += summary == TABLE_LONE_TOTAL;
  if (self->sums) table_sums_add(self->sums, &self->columns, row, summary);
  if (self->sums || summary) return SHARDEAL_OK;
  return mode == TEXT_READ ? read_row(self, row, error)
                           : table_columns_survey(&self->columns, row, error);
}

static shardeal_status pass_row(void *state, text_mode mode, shardeal_error *error) {
  table *self = state;
  const table_layout *layout = &self->layout;
  const table_row *row = &self->rows.row;
  shardeal_status status = table_rows_next(&self->rows, mode != TEXT_SKIP, error);
  if (status || mode == TEXT_SKIP) return status;
  if (row->filled == 0 || is_rule(row)) {
    self->counts[EMPTY_ROWS] += row->count > 1 || layout->width == 1;
  } else if (table_is_remark(row, layout->sample.width)) {
    self->counts[REMARKS]++;
  } else if (repeats_header(layout, row)) {
    self->counts[HEADERS]++;
  } else {
    return pass_data(self, mode, error);
  }
  return SHARDEAL_OK;
}

static shardeal_status count_rows(table *self, shardeal_status status, shardeal_error *error) {
  memset(self->counts, 0, sizeof self->counts);
  status = text_walk_survey(&self->walk, status, error);
  if (!status) status = import_check_same(self->walk.job, self->columns.count, error);
  return import_reduce(self->walk.job, status, self->counts, COUNTS, SHARDEAL_SUM, error);
}

static shardeal_status survey(table *self, shardeal_status status, shardeal_error *error) {
  table_columns *columns = &self->columns;
  if (!status) table_columns_forget(columns);
  status = count_rows(self, status, error);
  status = import_reduce(self->walk.job, status, (int64_t *)columns->counts,
                         (int64_t)columns->count * TABLE_COUNTS, SHARDEAL_SUM, error);
  if (!status) status = tally_merge(&columns->categories, self->walk.job, error);
  return import_agree(self->walk.job, status, error);
}

/* Whether the survey has taken each row and cell for what it is. */
static bool is_surveyed(table *self) {
  if (self->counts[LONE_TOTALS] <= self->counts[FILES]) return table_columns_decide(&self->columns);
  self->lone_are_data = true;
  return false;
}

/* Collective. Goes through the table once more, now that the decimal marks are known. */
static shardeal_status check_totals(table *self, const import_job *job, shardeal_error *error) {
  int count = self->columns.count;
  shardeal_status status = SHARDEAL_OK;
  self->sums = import_allocate(count, sizeof *self->sums, &status, error);
  status = count_rows(self, status, error);
  status = shardeal_reduce(job->comm, status, self->sums, SHARDEAL_FLOAT64, 2 * (int64_t)count,
                           SHARDEAL_SUM, job->request->options, error);
  self->drops_totals = !status && table_sums_agree(self->sums, count);
  free(self->sums);
  self->sums = NULL;
  return status;
}

static void note_rows(const table *self, const import_job *job) {
  static const char *const names[] = {"empty or only dashes", "remarks", "repeated headers",
                                      "totals"};
  name_listing rows = {0};
  for (int kind = 0; kind < TOTALS + self->drops_totals; kind++)
    if (self->counts[kind]) name_list(&rows, "%s (%" PRId64 ")", names[kind], self->counts[kind]);
  if (rows.count) import_note(job, "rows left out: %s", rows.text);
}

static shardeal_status open_table(void *state, import_job *job, shardeal_error *error) {
  table *self = state;
  const import_request *request = job->request;
  self->has_missing = import_value(request->settings, "missing");
  self->keeps_totals = import_is(request->settings, "totals", "keep");
  self->drops_totals = import_is(request->settings, "totals", "drop");
  shardeal_status status = table_find_layout(&self->layout, request, error);
  if (!status) status = table_columns_open(&self->columns, &self->layout, request, error);
  self->walk = (text_walk){job, self->layout.sample.choice, begin_file, .record = pass_row};
  self->rows = (table_rows){&self->walk.input, self->layout.sample.separator,
                            .skipped = import_value(request->settings, "skip-lines")};
  do status = survey(self, status, error);
  while (!status && !is_surveyed(self));
  if (!status) status = table_columns_settle(&self->columns, &self->layout, request, error);
  if (!status && self->counts[TOTALS] && !self->drops_totals)
    status = check_totals(self, job, error);
  if (status) return status;
  note_rows(self, job);
  return table_describe(&self->columns, &self->layout, job, error);
}

static void close_table(void *state) {
  table *self = state;
  text_close(&self->walk.input);
  table_rows_free(&self->rows);
  table_sample_free(&self->layout.sample);
  table_columns_free(&self->columns);
}

static const import_option options[] = {
    {"label", "COLUMN", "a column for y, by name or by number from 1", .repeats = true},
    {"drop", "COLUMN", "a column to leave out", .repeats = true},
    {"category", "COLUMN", "a column to store as codes, whatever it holds", .repeats = true},
    {"round", "COLUMN", "a column whose long integers may be rounded to float64", .repeats = true},
    {"missing", "TEXT", "a cell that stands for no value, such as unknown or -999",
     .repeats = true},
    {"totals", "keep|drop", "what to do with rows such as 'Total' and 'Average'",
     .is_choice = true},
    {"separator", "CHAR", .help = "a character, 'tab' or 'space'; by default it is detected"},
    {"decimal", "point|comma", .help = "the decimal mark; by default it is detected"},
    {"header", "yes|no", "whether the first row names the columns", .is_choice = true},
    {"skip-lines", "1-3,7", .help = "lines to leave out of each file"},
    TEXT_ENCODING_OPTION,
    {0},
};

const importer import_csv = {
    .name = "csv",
    .alias = "tsv",
    .summary = "CSV and TSV: the numbers and categories as x, and --label as y",
    .options = options,
    .endings = TABLE_ENDINGS,
    .recognises = recognises,
    .state_size = sizeof(table),
    .open = open_table,
    .read = text_walk_read,
    .close = close_table,
};
