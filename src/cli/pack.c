#include "command.h"
#include "import/buffer.h"
#include "import/import.h"
#include "output.h"
#include "progress.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DEFAULT_GZIP = 4, PROGRESS_STEPS = 1000 };

static const cli_option options[] = {
    {"output", "OUT.h5", "the file to write", .letter = 'o', .required = true},
    {"force", NULL, "replace the output if it exists", .letter = 'f'},
    {.name = "from", "FORMAT", "hdf5, tu, xyz, conll or csv; by default it is detected"},
    {.name = "cast",
     "FIELD=TYPE,...",
     "store fields in other types; a bare float32 casts all floats"},
    {.name = "cutoff", "R", "add edge_index and edge_shift for the pairs closer than R"},
    {.name = "gzip", NULL, "compress the fields"},
    {.name = "chunk-bytes", "N", "how much input a rank takes at a time (default 2 MiB)"},
    {.name = "encoding", "NAME", "text: the encoding, if it isn't Unicode or Windows-1252"},
    {"label", "COLUMN", "csv: a column for y, by name or by number from 1", .repeats = true},
    {"drop", "COLUMN", "csv: a column to leave out", .repeats = true},
    {"category", "COLUMN", "csv: a column to store as codes, whatever it holds", .repeats = true},
    {.name = "separator", "CHAR", "csv: a character, 'tab' or 'space'; by default it is detected"},
    {.name = "decimal", "point|comma", "csv: the decimal mark; by default it is detected"},
    {.name = "header", "yes|no", "csv: whether the first row names the columns"},
    {.name = "skip-lines", "1-3,7", "csv: lines to leave out of each file"},
    {.name = "names", "A,B,...", "conll: a field name for each column; '-' leaves one out"},
    {.name = "groups", "GLOB", "hdf5: the groups that hold the samples, such as '/*'"},
    {"field", "NAME=PATH[:AXES]", "hdf5: a field, and its leading axes, such as sample,node",
     .repeats = true},
    {"indexes", "FIELD=LEVEL", "hdf5: declare an index field", .repeats = true},
    {"offsets", "LEVEL=PATH", "hdf5: cut flat arrays at these offsets", .repeats = true},
    {"counts", "LEVEL=PATH", "hdf5: cut flat arrays by these row counts", .repeats = true},
    {"mask", "LEVEL=PATH", "hdf5: keep the slots of padded arrays that this marks",
     .repeats = true},
    {0}};

/* Shows the importers' notes and progress. */
typedef struct display {
  const cli_call *call;
  const char *stage; /* NULL while there is no bar */
  cli_progress bar;
} display;

static void end_stage(display *self) {
  if (!self->stage) return;
  cli_progress_update(&self->bar, self->bar.total);
  cli_progress_finish(&self->bar);
  self->stage = NULL;
}

static void show_note(void *context, const char *text) {
  const display *self = context;
  cli_say(self->call, "note: %s", text);
}

static void show_progress(void *context, const char *stage, double fraction) {
  display *self = context;
  if (!self->stage || strcmp(stage, self->stage) != 0) {
    end_stage(self);
    self->stage = stage;
    self->bar = cli_progress_start(self->call, stage, PROGRESS_STEPS, "");
  }
  cli_progress_update(&self->bar, (int64_t)(PROGRESS_STEPS * fraction));
}

/* Takes an option's values, and the room for them from *room. */
static import_list take_list(const cli_call *call, const char *name, const char ***room) {
  import_list list = {*room, 0};
  for (const char *value; (value = cli_value_at(call, name, list.count)); list.count++)
    *(*room)++ = value;
  return list;
}

static shardeal_status make_request(const cli_call *call, const char **room,
                                    import_request *request, shardeal_error *error) {
  *request = (import_request){.inputs = {call->operands, call->operand_count},
                              .output = cli_value(call, "output"),
                              .format = cli_value(call, "from"),
                              .cast = cli_value(call, "cast"),
                              .gzip = cli_flag(call, "gzip") ? DEFAULT_GZIP : 0,
                              .groups = cli_value(call, "groups"),
                              .separator = cli_value(call, "separator"),
                              .decimal = cli_value(call, "decimal"),
                              .header = cli_value(call, "header"),
                              .skipped_lines = cli_value(call, "skip-lines"),
                              .names = cli_value(call, "names"),
                              .encoding = cli_value(call, "encoding"),
                              .note = show_note,
                              .progress = show_progress};
  request->fields = take_list(call, "field", &room);
  request->indexes = take_list(call, "indexes", &room);
  request->offsets = take_list(call, "offsets", &room);
  request->counts = take_list(call, "counts", &room);
  request->masks = take_list(call, "mask", &room);
  request->labels = take_list(call, "label", &room);
  request->dropped = take_list(call, "drop", &room);
  request->categories = take_list(call, "category", &room);
  shardeal_status status = cli_real(call, "cutoff", 1e-100, 1e100, &request->cutoff, error);
  return status
             ? status
             : cli_integer(call, "chunk-bytes", 1, 1024 * IMPORT_MIB, &request->chunk_bytes, error);
}

static shardeal_status check_output(const cli_call *call, const char *path, shardeal_error *error) {
  struct stat output, input;
  if (stat(path, &output) != 0) return SHARDEAL_OK;
  for (int i = 0; i < call->operand_count; i++)
    if (stat(call->operands[i], &input) == 0 && input.st_dev == output.st_dev &&
        input.st_ino == output.st_ino)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "%s is both an input and the output",
                           path);
  if (cli_flag(call, "force")) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_IO, "%s exists; --force replaces it", path);
}

static void print_field(const cli_call *call, const import_result *result,
                        const shardeal_field *field, int name_width) {
  const char *level = shardeal_schema_level(result->schema, field->level);
  cli_print(call, "  %-*s  %-7s  [%s", name_width, cli_plain(field->name).text,
            shardeal_type_name(field->type), level ? cli_plain(level).text : "sample");
  for (int axis = 0; axis < field->ndim; axis++) cli_print(call, ", %" PRId64, field->shape[axis]);
  cli_print(call, "]\n");
}

static void print_result(const cli_call *call, const char *path, const import_result *result) {
  const shardeal_schema *schema = result->schema;
  cli_print(call, "%s: %" PRId64 " sample%s", cli_plain(path).text, result->samples,
            result->samples == 1 ? "" : "s");
  for (int l = 0; l < shardeal_schema_level_count(schema); l++)
    cli_print(call, ", %" PRId64 " %s rows", result->rows[l],
              cli_plain(shardeal_schema_level(schema, l)).text);
  cli_print(call, "\n");
  int fields = shardeal_schema_field_count(schema), width = 0;
  for (int f = 0; f < fields; f++) {
    int length = (int)strlen(shardeal_schema_field(schema, f)->name);
    if (length > width) width = length;
  }
  for (int f = 0; f < fields; f++)
    print_field(call, result, shardeal_schema_field(schema, f), width);
}

static shardeal_status run(const cli_call *call, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  import_request request = {0};
  import_result result = {0};
  display shown = {.call = call};
  const char **room =
      (const char **)import_allocate(call->setting_count, sizeof *room, &status, error);
  if (room) status = make_request(call, room, &request, error);
  if (room && !status) status = check_output(call, request.output, error);
  request.context = &shown;
  status = cli_agree(call, status, error);
  if (!status) status = import_pack(call->comm, &request, &result, error);
  if (!status) {
    end_stage(&shown);
    print_result(call, request.output, &result);
  }
  shardeal_schema_destroy(result.schema);
  free((void *)room);
  return status;
}

const cli_command cli_pack = {
    .name = "pack",
    .operands = "INPUT...",
    .fewest_operands = 1,
    .most_operands = CLI_ANY_NUMBER,
    .summary = "turn files of other formats into a data set",
    .description =
        "Packs the inputs, in order, into one data set, and prints its counts and fields. Under "
        "mpirun the ranks share the work, and the result is the same.\n\n"
        "  tu     a folder or zip of graphs: edge_index, x, node_label, y, ...\n"
        "  xyz    XYZ and extended XYZ: z, pos, cell, pbc, other columns and keys\n"
        "  csv    CSV and TSV: the numbers and categories as x, and --label as y\n"
        "  conll  a token a line, as codes, with the vocabularies stored\n"
        "  hdf5   any layout, mapped by --groups, --field and the options after it\n\n"
        "Text may be compressed with gzip, xz, bzip2 or zstd, and may be a folder, zip or tar of "
        "files. Whatever is left out or filled in is reported in a note.",
    .examples = "shardeal pack PROTEINS.zip -o proteins.h5\n"
                "shardeal pack train.xyz.gz -o train.h5 --cutoff 5 --cast float32\n"
                "shardeal pack penguins.csv -o penguins.h5 --label species\n"
                "shardeal pack ani.h5 -o out.h5 --groups '/*' --field energy=energies:sample",
    .options = options,
    .run = run,
};
