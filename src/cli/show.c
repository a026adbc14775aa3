#include "dataset.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 40, MOST_VALUES = 12 };

typedef struct shower {
  const cli_call *call;
  const shardeal_schema *schema;
  const int64_t *ids;                      /* of the samples to come */
  int64_t most_rows, most_values;          /* that are shown */
  const shardeal_samples *samples;         /* the run that is being shown */
  int64_t starts[SHARDEAL_MAX_LEVELS + 1]; /* of its next sample's rows, by level + 1 */
} shower;

static const char *row_of(const shower *self, int number, int64_t row) {
  const shardeal_field *field = shardeal_schema_field(self->schema, number);
  int64_t element = (self->starts[field->level + 1] + row) * field->row_elements;
  return (const char *)self->samples->fields[number] +
         (size_t)element * shardeal_type_size(field->type);
}

static bool is_missing(const shower *self, const shardeal_field *field) {
  return field->presence >= 0 && !*row_of(self, field->presence, 0);
}

/* A flag shows in its field. */
static bool is_shown(const shower *self, int number, int level) {
  return shardeal_schema_field(self->schema, number)->level == level &&
         (level >= 0 || !cli_is_presence(self->schema, number));
}

static cli_text text_of(const shardeal_field *field, const char *value) {
  cli_text text = {""};
  double real = NAN;
  int64_t whole = 0;
  uint64_t large = 0;
  if (shardeal_type_is_float(field->type)) {
    if (shardeal_convert(value, field->type, &real, SHARDEAL_FLOAT64, 1, NULL) || isnan(real))
      real = NAN;
    cli_add(&text, "%.*g", field->type != SHARDEAL_FLOAT64 ? 7 : field->level < 0 ? 15 : 10, real);
  } else if (shardeal_convert(value, field->type, &whole, SHARDEAL_INT64, 1, NULL)) {
    memcpy(&large, value, sizeof large);
    cli_add(&text, "%" PRIu64, large);
  } else if (field->type == SHARDEAL_BOOL) {
    cli_add(&text, "%s", whole ? "true" : "false");
  } else if (whole >= 0 && whole < field->category_count) {
    text = cli_plain(field->categories[whole]);
  } else if (field->role == SHARDEAL_ELEMENTS && whole > 0 && whole < SHARDEAL_ELEMENT_COUNT) {
    const char *symbol = shardeal_element_symbols + 2 * whole;
    cli_add(&text, "%.*s", symbol[1] == ' ' ? 1 : 2, symbol);
  } else {
    cli_add(&text, "%" PRId64, whole);
  }
  return text;
}

static void print_values(const shower *self, int number, int64_t row, int width) {
  const shardeal_field *field = shardeal_schema_field(self->schema, number);
  const char *value = row_of(self, number, row);
  for (int64_t k = 0; k < field->row_elements && k < self->most_values; k++)
    cli_print(self->call, " %*s", width,
              text_of(field, value + (size_t)k * shardeal_type_size(field->type)).text);
  if (field->row_elements > self->most_values) cli_print(self->call, " ...");
}

static cli_text title_of(const shardeal_field *field) {
  cli_text title = cli_plain(field->name);
  if (*field->units) cli_add(&title, " (%s)", cli_plain(field->units).text);
  return title;
}

/* Those with one row, and those that the sample lacks. */
static void print_own_fields(const shower *self) {
  int count = shardeal_schema_field_count(self->schema), width = 0;
  for (int f = 0; f < count; f++) {
    int length = (int)strlen(title_of(shardeal_schema_field(self->schema, f)).text);
    if (length > width) width = length;
  }
  for (int f = 0; f < count; f++) {
    const shardeal_field *field = shardeal_schema_field(self->schema, f);
    if (!is_missing(self, field) && !is_shown(self, f, SHARDEAL_PER_SAMPLE)) continue;
    cli_print(self->call, "  %-*s %s", width, title_of(field).text,
              is_missing(self, field) ? " missing" : "");
    if (!is_missing(self, field)) print_values(self, f, 0, 0);
    cli_print(self->call, "\n");
  }
}

/* The width of each of a field's columns, so that they hold its title too. */
static int width_of(const shower *self, int number, int64_t rows, int columns) {
  const shardeal_field *field = shardeal_schema_field(self->schema, number);
  size_t width = columns ? strlen(title_of(field).text) / (size_t)columns : 0;
  for (int64_t row = 0; row < rows; row++)
    for (size_t k = 0; k < (size_t)columns; k++) {
      size_t length = strlen(
          text_of(field, row_of(self, number, row) + k * shardeal_type_size(field->type)).text);
      if (length > width) width = length;
    }
  return (int)width;
}

/* As in XYZ. */
static int precedence_of(const shardeal_field *field) {
  return field->role == SHARDEAL_ELEMENTS ? 0 : field->role == SHARDEAL_POSITIONS ? 1 : 2;
}

static void print_level(const shower *self, int level, int64_t all) {
  int widths[SHARDEAL_MAX_FIELDS], count = shardeal_schema_field_count(self->schema);
  int64_t rows = all < self->most_rows ? all : self->most_rows;
  cli_print(self->call, "  %s: %s row%s\n",
            cli_plain(shardeal_schema_level(self->schema, level)).text, cli_count(all).text,
            all == 1 ? "" : "s");
  for (int64_t row = -1; rows > 0 && row < rows; row++) {
    cli_print(self->call, "  ");
    for (int turn = 0; turn < 3 * count; turn++) {
      int f = turn % count;
      const shardeal_field *field = shardeal_schema_field(self->schema, f);
      if (turn / count != precedence_of(field) || !is_shown(self, f, level) ||
          is_missing(self, field))
        continue;
      int columns =
          (int)(field->row_elements < self->most_values ? field->row_elements : self->most_values);
      cli_print(self->call, " ");
      if (row >= 0) {
        print_values(self, f, row, widths[f]);
        continue;
      }
      widths[f] = width_of(self, f, rows, columns);
      cli_print(self->call, "%*s",
                columns * (widths[f] + 1) + (columns < field->row_elements ? 4 : 0),
                title_of(field).text);
    }
    cli_print(self->call, "\n");
  }
  if (rows < all) cli_print(self->call, "    ...\n");
}

static shardeal_status print_samples(void *context, const shardeal_samples *samples,
                                     shardeal_error *error) {
  (void)error;
  shower *self = context;
  self->samples = samples;
  memset(self->starts, 0, sizeof self->starts);
  for (int64_t i = 0; i < samples->count; i++, self->starts[0]++) {
    cli_print(self->call, "sample %" PRId64 "\n", *self->ids++);
    print_own_fields(self);
    for (int l = 0; l < shardeal_schema_level_count(self->schema); l++) {
      print_level(self, l, samples->rows[l][i]);
      self->starts[l + 1] += samples->rows[l][i];
    }
  }
  return SHARDEAL_OK;
}

/* The ids are the whole numbers at the end. Returns how many operands are files. */
static int take_ids(const cli_call *call, int64_t *ids) {
  int files = call->operand_count;
  for (char *end; files > 1; files--) {
    const char *word = call->operands[files - 1];
    ids[files - 1] = strtoll(word, &end, 10);
    if (end == word || *end) break;
  }
  return files;
}

static shardeal_status show(const cli_call *call, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int64_t *ids = import_allocate(call->operand_count, sizeof *ids, &status, error);
  cli_call opening = *call;
  opening.operand_count = ids ? take_ids(call, ids) : 0;
  int count = call->operand_count - opening.operand_count;
  if (!status && count == 0)
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "'%s' is no id; the ids come last, and count from 0",
                           call->operands[call->operand_count - 1]);
  status = cli_agree(call, status, error);
  shardeal_dataset *dataset = NULL, *chosen = NULL;
  if (!status) status = cli_open_dataset(&opening, &dataset, NULL, error);
  if (!status && ids) {
    bool shows_all = cli_flag(call, "all");
    shower self = {call, shardeal_dataset_schema(dataset), ids + opening.operand_count,
                   shows_all ? INT64_MAX : MOST_ROWS,
                   .most_values = shows_all ? INT_MAX / SHARDEAL_MESSAGE_SIZE : MOST_VALUES};
    cli_say_notes(call, dataset, 0, 0);
    status = shardeal_dataset_subset(dataset, self.ids, count, &chosen, error);
    if (!status) status = shardeal_dataset_visit(chosen, print_samples, &self, error);
  }
  shardeal_dataset_close(chosen);
  shardeal_dataset_close(dataset);
  free(ids);
  return status;
}

static const cli_option options[] = {
    {"all", .help = "show every row and value, not only the first 40 and 12"},
    {0},
};

const cli_command cli_show = {
    .name = "show",
    .operands = "FILE... ID...",
    .fewest_operands = 2,
    .most_operands = CLI_ANY_NUMBER,
    .summary = "print some samples of a data set",
    .description = "Prints the fields of the samples with these ids, with a table for each level. "
                   "Elements and categories are shown by name.",
    .examples = "shardeal show train.xyz 0 17",
    .options = options,
    .takes_scopes = SHARDEAL_SCOPE_OPENING,
    .takes_format_options = true,
    .run = show,
};
