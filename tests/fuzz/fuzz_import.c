/* Runs the importer FUZZED on an input twice: as one chunk, and as many. Both must give the same.
 * The first byte chooses options. For the TU format, form feeds cut the rest into its files. */
#include "fuzz.h"
#include "import/formats/listing.h"

#include <limits.h>
#include <sanitizer/lsan_interface.h>
#include <unistd.h>

typedef struct digest {
  shardeal_status status;
  int64_t samples;
  uint64_t levels[SHARDEAL_MAX_LEVELS], fields[SHARDEAL_MAX_FIELDS];
} digest;

static const char *const tu_files[] = {
    "S_A.txt",           "S_graph_indicator.txt", "S_graph_labels.txt", "S_node_attributes.txt",
    "S_node_labels.txt", "S_edge_attributes.txt", "S_edge_labels.txt",  "S_graph_attributes.txt"};

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  __lsan_disable(); /* MPI keeps its memory to the end */
  MPI_Init(argc, argv);
  __lsan_enable();
  return 0;
}

static void write_file(const char *folder, const char *name, const uint8_t *data, size_t size) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  unlink(path);
  FILE *file = data ? fopen(path, "wb") : NULL;
  require(!data || (file && fwrite(data, 1, size, file) == size && fclose(file) == 0),
          "the scratch folder takes the input");
}

static void write_set(const char *folder, const uint8_t *data, size_t size) {
  for (size_t i = 0; i < sizeof tu_files / sizeof *tu_files; i++) {
    const uint8_t *end = data ? memchr(data, '\f', size) : NULL;
    write_file(folder, tu_files[i], data, end ? (size_t)(end - data) : size);
    if (end) size -= (size_t)(end + 1 - data);
    data = end ? end + 1 : NULL;
  }
}

static void absorb(uint64_t *hash, const void *values, int64_t count, size_t size) {
  for (size_t i = 0; i < (size_t)count * size; i++)
    *hash = *hash * 0x100000001b3U + ((const uint8_t *)values)[i] + 1;
}

static void absorb_samples(digest *result, const shardeal_schema *schema,
                           const shardeal_samples *samples) {
  int64_t rows[SHARDEAL_MAX_LEVELS] = {0};
  result->samples += samples->count;
  for (int l = 0; l < shardeal_schema_level_count(schema); l++) {
    absorb(&result->levels[l], samples->rows[l], samples->count, sizeof(int64_t));
    for (int64_t i = 0; i < samples->count; i++) rows[l] += samples->rows[l][i];
  }
  for (int f = 0; f < shardeal_schema_field_count(schema); f++) {
    const shardeal_field *field = shardeal_schema_field(schema, f);
    int64_t count = field->level < 0 ? samples->count : rows[field->level];
    absorb(&result->fields[f], samples->fields[f], count * field->row_elements,
           shardeal_type_size(field->type));
  }
}

static shardeal_status read_all(const importer *format, void *state, import_chunk *chunk,
                                digest *result, shardeal_error *error) {
  for (int64_t number = 0;; number++) {
    double done;
    shardeal_samples samples;
    import_chunk_clear(chunk);
    shardeal_status status = format->read(state, number, chunk, &done, error);
    if (status) return status;
    require(!import_chunk_samples(chunk, &samples, error), "fields have the rows of their levels");
    absorb_samples(result, chunk->schema, &samples);
  }
}

/* Only the message's end counts, since its middle may quote the input. */
static bool blames_a_change(const char *message) {
  static const char ending[] = "changed while it was being packed";
  size_t length = strlen(message);
  return length >= strlen(ending) && strcmp(message + length - strlen(ending), ending) == 0;
}

static void run(const import_request *request, digest *result) {
  shardeal_error error = {""};
  import_job job;
  import_chunk chunk = {0};
  const importer *format = import_format_named(FUZZED);
  shardeal_status status = import_job_start(&job, MPI_COMM_SELF, request, &error);
  if (status) abort();
  job.format = format;
  void *state = import_allocate(1, format->state_size, &status, &error);
  if (!status) status = format->open(state, &job, &error);
  if (!status) status = import_chunk_create(&chunk, job.schema, &error);
  if (!status) status = read_all(format, state, &chunk, result, &error);
  require_message(status, &error);
  require(status != SHARDEAL_ERROR_MEMORY, "a small input needs little memory");
  require(status == SHARDEAL_ERROR_ARGUMENT || !blames_a_change(error.message),
          "the survey sees what is read");
  result->status = status;
  import_chunk_free(&chunk);
  format->close(state);
  free(state);
  import_job_free(&job);
}

/* `given` has room for four. */
static void choose_table_options(import_settings *given, unsigned bits) {
  if (bits & 1) given->items[given->count++] = (import_setting){"label", "-1"};
  if (bits & 2) given->items[given->count++] = (import_setting){"category", "1"};
  if (bits & 4) given->items[given->count++] = (import_setting){"header", bits & 8 ? "yes" : "no"};
  if (bits & 16) given->items[given->count++] = (import_setting){"skip-lines", "2,4-5"};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const char *folder = getenv("FUZZ_SCRATCH");
  if (!folder) abort();
  if (size == 0) return 0;
  import_setting given[4];
  import_request request = {.inputs = {&folder, 1}, .format = FUZZED, .settings = {given, 0}};
  if (strcmp(FUZZED, "csv") == 0) choose_table_options(&request.settings, data[0]);
  if (strcmp(FUZZED, "tu") == 0)
    write_set(folder, data + 1, size - 1);
  else
    write_file(folder, "input.txt", data + 1, size - 1);
  if (data[0] & 128) listing_recognise(folder);

  digest whole = {0}, cut = {0};
  run(&request, &whole);
  if (whole.status != SHARDEAL_END) return 0;
  request.chunk_bytes = 1 + data[0] % 61 + whole.samples / 8;
  run(&request, &cut);
  require(cut.status == SHARDEAL_END && cut.samples == whole.samples &&
              memcmp(cut.levels, whole.levels, sizeof cut.levels) == 0 &&
              memcmp(cut.fields, whole.fields, sizeof cut.fields) == 0,
          "the result doesn't depend on the chunks");
  return 0;
}
