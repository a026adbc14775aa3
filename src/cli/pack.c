#include "dataset.h"
#include "import/formats/formats.h"
#include "python.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_GZIP = 4 };

static const cli_option options[] = {
    {"output", "OUT.h5", "the file to write; for atoms also .xyz, .traj, .db or .aselmdb",
     .letter = 'o', .required = true},
    {"force", NULL, "replace the output if it exists", .letter = 'f'},
    {.name = "cast",
     "FIELD=TYPE,...",
     "store fields in other types; a bare float32 casts all floats"},
    {.name = "roles", "ROLE=FIELD,...", "record which field is the energy, the forces and so on"},
    {.name = "units", "length=U,energy=U", "convert the fields that have a role to these units"},
    {.name = "cutoff",
     "R|none",
     "store edge_index and edge_shift for the pairs closer than R, in place of any that a data set "
     "has; none drops those"},
    {.name = "gzip", NULL, "compress the fields"},
    {.name = "chunk-bytes", "N", "how much input a rank takes at a time (default 2 MiB)"},
    {0}};

static shardeal_status take_options(const cli_call *call, import_request *request,
                                    shardeal_error *error) {
  request->output = cli_value(call, "output");
  request->cast = cli_value(call, "cast");
  request->roles = cli_value(call, "roles");
  request->units = cli_value(call, "units");
  request->gzip = cli_flag(call, "gzip") ? DEFAULT_GZIP : 0;
  request->drops_edges = cli_flag(call, "cutoff") && strcmp(cli_value(call, "cutoff"), "none") == 0;
  shardeal_status status = SHARDEAL_OK;
  if (!request->drops_edges)
    status = cli_real(call, "cutoff", 1e-100, 1e100, &request->cutoff, error);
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

static shardeal_status check_export(const import_request *request, shardeal_error *error) {
  if (!request->gzip && request->cutoff == 0) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "%s: --%s is for HDF5", request->output,
                       request->gzip ? "gzip" : "cutoff");
}

static shardeal_status check_units(const import_request *request, const shardeal_schema *schema,
                                   shardeal_error *error) {
  for (int f = 0; request->units && f < shardeal_schema_field_count(schema); f++)
    if (shardeal_field_scale(shardeal_schema_field(schema, f)) != 1)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "%s: ASE's formats are always in angstrom and eV; leave out --units",
                           request->output);
  return SHARDEAL_OK;
}

/* Collective. The input is packed beside the output first, so that it meets the same rules. */
static shardeal_status export(const cli_call *call, const import_request *request,
                              const importer *from, const char *format, import_result *result,
                              shardeal_error *error) {
  char packed[PATH_MAX + 16];
  snprintf(packed, sizeof packed, "%s.partial", request->output);
  import_request first = *request;
  first.output = packed;
  shardeal_status status = (cli_flag(call, "category") ? import_pack : import_pack_with_text)(
      call->comm, &first, from, result, error);
  if (status) return status;
  shardeal_dataset *dataset = NULL;
  status = check_units(request, result->schema, error);
  if (!status)
    status = shardeal_dataset_open(call->comm, &first.output, 1, call->options, &dataset, error);
  if (!status) status = cli_export(call, dataset, request->output, format, error);
  shardeal_dataset_close(dataset);
  if (call->rank == 0) unlink(packed);
  return status;
}

static shardeal_status run(const cli_call *call, shardeal_error *error) {
  shl_stages stages;
  import_request request = cli_request_inputs(call, &stages);
  import_result result = {0};
  shardeal_status status = take_options(call, &request, error);
  const char *written = "hdf5";
  if (!status) status = shardeal_output_format(request.output, &written, error);
  bool exports = strcmp(written, "hdf5") != 0;
  if (!status && exports) status = check_export(&request, error);
  if (!status) status = check_output(call, request.output, error);
  status = cli_agree(call, status, error);
  const importer *format = NULL;
  if (!status) status = import_find_format(call->comm, status, &request, &format, error);
  if (!status)
    status = exports ? export(call, &request, format, written, &result, error)
                     : import_pack(call->comm, &request, format, &result, error);
  if (!status) print_result(call, request.output, &result);
  shardeal_schema_destroy(result.schema);
  import_buffer_free(&request.files);
  return status;
}

const cli_command cli_pack = {
    .name = "pack",
    .operands = "INPUT...",
    .fewest_operands = 1,
    .most_operands = CLI_ANY_NUMBER,
    .summary = "turn files of other formats into a data set, or export one",
    .description =
        "Packs the inputs, in order, into one data set, and prints its counts and fields. Under "
        "mpirun the ranks share the work, and the result is the same.\n\n"
        "The formats from ase on are read by shardeal's Python package, in the Python that pip "
        "installed it for, or else python3. SHARDEAL_PYTHON names another.\n\n"
        "An output that ends in .xyz, .traj, .db or .aselmdb is an export, which that package "
        "writes "
        "too. It is in angstrom and eV, and keeps the input's text, or the keys that --category "
        "names.\n\n"
        "Text may be compressed with gzip, xz, bzip2 or zstd, and may be a folder, zip or tar of "
        "files. Whatever is left out or filled in is reported in a note.",
    .examples = "shardeal pack PROTEINS.zip -o proteins.h5\n"
                "shardeal pack train.xyz.gz -o train.h5 --cutoff 5 --cast float32\n"
                "mpirun -np 64 shardeal pack omol25/train -o train.h5\n"
                "shardeal pack train.h5 -o train.xyz\n"
                "shardeal pack penguins.csv -o penguins.h5 --label species\n"
                "shardeal pack ani.h5 -o out.h5 --groups '/*' --field energy=energies:sample",
    .options = options,
    .takes_timeout = true,
    .takes_format_options = true,
    .among_workers = CLI_FIRST_WRITES,
    .run = run,
};
