#include "import/hdf5/whole.h"

#include "import/hdf5/meanings.h"
#include "import/hdf5/paths.h"
#include "import/tally.h"
#include "import/text/words.h"

#include <shardeal/meaning.h>
#include <shardeal/writer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STRINGS_GROUP "/shardeal_strings"
#define EDGE "edge"

static bool is_same_list(char *const *first, char *const *other) {
  while (*first && *other && strcmp(*first, *other) == 0) first++, other++;
  return !*first && !*other;
}

/* Opening has merged the lists that say what a field holds. */
static bool belongs_to_a_field(const char *name) {
  plain_name folder;
  snprintf(folder.text, sizeof folder.text, "%.*s", (int)strcspn(name, "/"), name);
  return text_is_exactly_among(folder.text, "categories|vocabulary|columns");
}

static shardeal_status keep_list(import_job *job, const import_list *files, const char *name,
                                 shardeal_error *error) {
  char **first;
  int64_t count, other_count;
  bool is_shared = true;
  shardeal_status status = shardeal_read_strings(files->items[0], name, &first, &count, error);
  for (int i = 1; !status && is_shared && i < files->count; i++) {
    char **other;
    status = shardeal_read_strings(files->items[i], name, &other, &other_count, error);
    is_shared = !status && is_same_list(first, other);
    if (status == SHARDEAL_ERROR_ARGUMENT && belongs_to_a_field(name)) status = SHARDEAL_OK;
    if (!status && !is_shared && !belongs_to_a_field(name))
      status = shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "%s and %s store different lists '%s', so their codes mean different "
                             "things; pack their sources together",
                             files->items[0], files->items[i], name);
    free((void *)other);
  }
  if (!status && is_shared)
    status = import_keep_strings(job, name, (const char *const *)first, count, error);
  const char *slash = strchr(name, '/');
  const shardeal_field *field = shardeal_schema_field(
      job->schema, slash ? shardeal_schema_find_field(job->schema, slash + 1) : -1);
  if (!status && !is_shared && field && field->categories && strncmp(name, "columns/", 8) != 0)
    status = import_keep_strings(job, name, field->categories, field->category_count, error);
  free((void *)first);
  return status;
}

static shardeal_status keep_strings(import_job *job, const import_list *files,
                                    shardeal_error *error) {
  hid_t file;
  h5in_paths found = {0};
  shardeal_status status = shardeal_foreign_open_file(files->items[0], &file, error);
  htri_t has_any = status ? 0 : H5Lexists(file, STRINGS_GROUP, H5P_DEFAULT);
  if (has_any) status = h5in_paths_list(&found, file, STRINGS_GROUP, error);
  for (int64_t i = 0; !status && i < found.count; i++) {
    const char *path = h5in_path(&found, i), *name = path + sizeof STRINGS_GROUP;
    bool goes_on = h5in_kind(file, path) == H5I_GROUP && strlen(name) < SHARDEAL_MAX_NAME;
    status =
        goes_on ? h5in_paths_list(&found, file, path, error) : keep_list(job, files, name, error);
  }
  h5in_paths_free(&found);
  h5in_release(file);
  return status;
}

/* Collective on `comm`. `fields` is NULL for all. */
static shardeal_status open_files(const import_job *job, MPI_Comm comm, import_list files,
                                  const char *fields, shardeal_dataset **dataset,
                                  shardeal_error *error) {
  const import_request *request = job->request;
  const char *names[] = {"fields", "sample-axis", "decode", "unwritten", "timeout"};
  const char *values[] = {
      fields, import_value(request->settings, names[1]), import_value(request->settings, names[2]),
      import_value(request->settings, names[3]), shardeal_options_get(request->options, names[4])};
  shardeal_options *options;
  shardeal_status status = shardeal_options_create(&options, error);
  for (size_t i = 0; !status && i < sizeof names / sizeof *names; i++)
    status = shardeal_options_set(options, names[i], values[i], error);
  status = shardeal_agree(comm, status, request->options, error);
  *dataset = NULL;
  if (!status)
    status = shardeal_dataset_open(comm, files.items, files.count, options, dataset, error);
  shardeal_options_destroy(options);
  if (status != SHARDEAL_ERROR_DATA) return status;
  shardeal_fail(error, status, "without --field, the input must be a data set as it is: %s",
                error->message);
  if (request->inputs.count > 1 || files.count > 1) return status;
  return shardeal_fail(error, status,
                       "%s. Instead, name the arrays to pack with --field NAME=PATH:AXES",
                       error->message);
}

static bool rests_on(const shardeal_field *field, int level) {
  for (int i = 0; i < field->index_count; i++)
    if (field->indexes[i] == level) return true;
  return level >= 0 && field->level == level;
}

/* New edges may replace those that a cutoff made, but neither bonds nor what was stored with them.
 */
static shardeal_status check_replaceable(const shardeal_schema *schema, const shardeal_field *field,
                                         shardeal_error *error) {
  if (text_is_exactly_among(field->name, "edge_index|edge_shift") &&
      shardeal_schema_find_field(schema, "edge_shift") >= 0)
    return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "--cutoff: the input has a level '" EDGE "' already, and new edges can't "
                       "replace its field '%s'; leave that out with --fields, or first pack with "
                       "--cutoff none",
                       field->name);
}

/* Adds the names of a schema's fields to `kept`, and those of the edges to `dropped`. */
static shardeal_status list_all_but_edges(const import_job *job, const shardeal_schema *schema,
                                          import_tally *kept, name_listing *dropped,
                                          shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int edge = shardeal_schema_find_level(schema, EDGE);
  for (int f = 0; !status && f < shardeal_schema_field_count(schema); f++) {
    const shardeal_field *field = shardeal_schema_field(schema, f);
    if (rests_on(field, edge) && !strstr(dropped->text, field->name))
      name_list(dropped, "%s", field->name);
    if (rests_on(field, edge) && !job->request->drops_edges)
      status = check_replaceable(schema, field, error);
    if (!rests_on(field, edge)) tally_add(kept, 0, field->name, &status, error);
  }
  return status;
}

/* Collective. For files that don't open together, perhaps only for their edges: opens them with
 * every other field that any of them has. */
static shardeal_status open_without_edges(const import_job *job, import_list files,
                                          name_listing *dropped, shardeal_dataset **dataset,
                                          shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  import_tally kept = {0};
  for (int i = 0; !status && i < files.count; i++) {
    shardeal_dataset *one;
    status = open_files(job, MPI_COMM_SELF, (import_list){&files.items[i], 1}, NULL, &one, error);
    if (!status)
      status = list_all_but_edges(job, shardeal_dataset_schema(one), &kept, dropped, error);
    shardeal_dataset_close(one);
  }
  import_buffer names = {0};
  for (int64_t f = 0; !status && f < kept.count; f++) {
    const char *name = tally_text(&kept, f);
    status = import_buffer_append(&names, name, strlen(name), error);
    if (!status) status = import_buffer_append(&names, f + 1 < kept.count ? "," : "", 1, error);
  }
  status = import_agree(job, status, error);
  if (!status) status = open_files(job, job->comm, files, names.data, dataset, error);
  import_buffer_free(&names);
  tally_free(&kept);
  return status;
}

static shardeal_status take_all_but_edges(import_job *job, const shardeal_schema *schema,
                                          name_listing *dropped, shardeal_error *error) {
  import_tally kept = {0};
  shardeal_status status = list_all_but_edges(job, schema, &kept, dropped, error);
  const char **names = import_allocate(kept.count, sizeof *names, &status, error);
  for (int64_t f = 0; names && f < kept.count; f++) names[f] = tally_text(&kept, f);
  if (names)
    status = shardeal_schema_select(schema, names, NULL, (int)kept.count, &job->schema, error);
  for (int l = 0; !status && l < shardeal_schema_level_count(schema); l++)
    if (strcmp(shardeal_schema_level(schema, l), EDGE) != 0)
      status = shardeal_schema_add_level(job->schema, shardeal_schema_level(schema, l), error);
  free((void *)names);
  tally_free(&kept);
  return status;
}

/* A field that the file lacks is a flag, and gets no numbers. */
static shardeal_status read_numbers(hid_t file, const char *name, h5in_meaning *meaning,
                                    shardeal_error *error) {
  h5in_source source;
  if (h5in_source_open(file, name, &source, error)) source.is_attribute = true;
  shardeal_status status = h5in_meaning_read(&source, 1, meaning, error);
  *meaning->attributes.units = *meaning->grid = '\0'; /* opening has settled those */
  h5in_source_close(&source);
  return status;
}

/* Under --decode=off the scales and missing values are copied. Each rank compares some files'. */
static shardeal_status keep_numbers(import_job *job, import_list files, shardeal_error *error) {
  int count = shardeal_schema_field_count(job->schema);
  shardeal_status status = SHARDEAL_OK;
  h5in_meaning *firsts = import_allocate(count, sizeof *firsts, &status, error), own;
  for (int i = 0; !status && i < files.count; i = i ? i + job->ranks : 1 + job->rank) {
    hid_t file;
    status = shardeal_foreign_open_file(files.items[i], &file, error);
    for (int f = 0; !status && f < count; f++) {
      const char *name = shardeal_schema_field(job->schema, f)->name;
      status = read_numbers(file, name, i ? &own : &firsts[f], error);
      if (!status)
        status = i ? h5in_meaning_compare(name, &own, &firsts[f], files.items[0], error)
                   : h5in_meaning_keep_numbers(job, f, &firsts[f], error);
      if (status) shardeal_fail(error, status, "%s: %s", files.items[i], error->message);
    }
    h5in_release(file);
  }
  free(firsts);
  return status;
}

/* Collective. */
static shardeal_status count_rows(h5in_whole *whole, shardeal_status status,
                                  shardeal_error *error) {
  const shardeal_schema *schema = whole->job->schema;
  status = import_agree(whole->job, status, error);
  for (int l = 0; !status && l < shardeal_schema_level_count(schema); l++) {
    const char *level = shardeal_schema_level(schema, l);
    whole->levels[l] = shardeal_schema_find_level(shardeal_dataset_schema(whole->dataset), level);
    whole->sample_bytes += (int64_t)sizeof(int64_t);
    status = shardeal_dataset_row_counts(whole->dataset, level, &whole->counts[l], error);
  }
  for (int f = 0; !status && f < shardeal_schema_field_count(schema); f++) {
    const shardeal_field *field = shardeal_schema_field(schema, f);
    *(field->level < 0 ? &whole->sample_bytes : &whole->row_bytes[field->level]) +=
        field->row_elements * (int64_t)shardeal_type_size(field->type);
  }
  return status;
}

shardeal_status h5in_whole_open(h5in_whole *whole, import_job *job, import_list files,
                                shardeal_error *error) {
  const char *fields = import_value(job->request->settings, "fields");
  bool loses_edges = job->request->cutoff > 0 || job->request->drops_edges;
  name_listing dropped = {0};
  whole->job = job;
  shardeal_status status = open_files(job, job->comm, files, fields, &whole->dataset, error);
  if (status == SHARDEAL_ERROR_DATA && loses_edges && !fields && files.count > 1)
    status = open_without_edges(job, files, &dropped, &whole->dataset, error);
  if (status) return status;
  for (int n = 0; shardeal_dataset_note(whole->dataset, n); n++)
    import_note(job, "%s", shardeal_dataset_note(whole->dataset, n));
  const shardeal_schema *schema = shardeal_dataset_schema(whole->dataset);
  shardeal_schema_destroy(job->schema);
  job->schema = NULL;
  status = loses_edges ? take_all_but_edges(job, schema, &dropped, error)
                       : shardeal_schema_copy(schema, &job->schema, error);
  if (!loses_edges) job->cutoff = shardeal_dataset_cutoff(whole->dataset);
  if (!status && dropped.count) import_note(job, "the stored edges are left out: %s", dropped.text);
  status = count_rows(whole, status, error);
  shardeal_foreign_lock();
  if (!status && import_is(job->request->settings, "decode", "off"))
    status = keep_numbers(job, files, error);
  if (!status && job->rank == 0) status = keep_strings(job, &files, error);
  shardeal_foreign_unlock();
  return status ? status : shardeal_reading_open(whole->dataset, &whole->reading, error);
}

static shardeal_status copy_samples(void *context, const shardeal_samples *samples,
                                    shardeal_error *error) {
  const h5in_whole *whole = context;
  const shardeal_schema *from = shardeal_dataset_schema(whole->dataset);
  import_chunk *chunk = whole->chunk;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t i = 0, rows[SHARDEAL_MAX_LEVELS]; !status && i < samples->count; i++) {
    for (int l = 0; l < chunk->level_count; l++) rows[l] = samples->rows[whole->levels[l]][i];
    status = import_chunk_add_sample(chunk, rows, error);
  }
  for (int f = 0; !status && f < chunk->field_count; f++) {
    int number = shardeal_schema_find_field(from, shardeal_schema_field(chunk->schema, f)->name);
    const shardeal_field *field = shardeal_schema_field(from, number);
    int64_t elements = import_rows_of(samples, field) * field->row_elements;
    if (elements > 0)
      status = import_buffer_append(&chunk->fields[f], samples->fields[number],
                                    (size_t)elements * shardeal_type_size(field->type), error);
  }
  return status;
}

shardeal_status h5in_whole_read(h5in_whole *whole, int64_t number, import_chunk *chunk,
                                double *done, shardeal_error *error) {
  int64_t first = 0, samples = shardeal_dataset_size(whole->dataset), *next = &whole->next_sample;
  for (; whole->next_chunk <= number; whole->next_chunk++) {
    first = *next;
    for (int64_t room = whole->job->chunk_bytes; room > 0 && *next < samples; ++*next) {
      room -= whole->sample_bytes ? whole->sample_bytes : 1;
      for (int l = 0; l < chunk->level_count; l++)
        room -= whole->counts[l][*next] * whole->row_bytes[l];
    }
  }
  if (first == samples) return SHARDEAL_END;
  *done = (double)*next / (double)samples;
  whole->chunk = chunk;
  return shardeal_reading_visit(whole->reading, first, *next - first, copy_samples, whole, error);
}

void h5in_whole_close(h5in_whole *whole) {
  shardeal_reading_close(whole->reading);
  shardeal_dataset_close(whole->dataset);
}
