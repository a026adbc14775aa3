/* Describing the files of a data set, and checking that they agree. */

#include "base/categories.h"
#include "base/units.h"
#include "cluster/team.h"
#include "source/files/list.h"
#include "source/union.h"

#include <string.h>

#define WHAT "to describe the files"

/* What any file has shown of a field or level of the first, as bits. It travels as words. */
typedef struct traits {
  int64_t is_lacked, differs, is_barred, is_decoded;
  int64_t types, stored_types;
} traits;

/* What the ranks find out about the files, by the fields and levels of the first. */
typedef struct survey {
  shd_team *job;
  shd_files *files;
  int count;
  const shd_settings *settings;
  shd_choice choice;
  shardeal_schema *first;  /* the first file's catalog */
  shardeal_schema *chosen; /* of that */
  traits *traits;          /* for its fields, then its levels */
  int64_t *samples;        /* by file */
  int64_t *rows;           /* by file, and then by level */
  double *cutoffs;         /* by file; 0 where it records none, or its edges are not chosen */
  shd_notes *notes;
} survey;

static shardeal_status read_catalog(const survey *found, int64_t file, shardeal_schema **catalog,
                                    shd_extent *extent, shardeal_error *error) {
  const char *path = shd_file_path(found->files, (int)file);
  shardeal_status status =
      shd_catalog_read(path, &found->choice, catalog, extent, found->notes, error);
  if (status) return status;
  status = shd_schema_declare(*catalog, &found->settings->roles, &found->settings->units, error);
  return shd_in_context(error, status, "%s", path);
}

/* Its type there, or 0. Decoded values may differ in type, since they are converted anyway. */
static shardeal_type find_alike(const survey *found, const shardeal_schema *schema,
                                const shardeal_schema *from, const shardeal_field *field) {
  int number = shardeal_schema_find_field(schema, field->name);
  if (number < 0) return 0;
  shardeal_field own = schema->fields[number];
  if (found->choice.decodes) own.type = field->type;
  return shd_field_hash(schema, &own) == shd_field_hash(from, field) ? schema->fields[number].type
                                                                     : 0;
}

static shardeal_status check_has_all(const survey *found, const shardeal_schema *schema,
                                     const char *path, const shardeal_schema *needed,
                                     const char *other_path, shardeal_error *error) {
  for (int f = 0; f < needed->field_count; f++) {
    const shardeal_field *field = &needed->fields[f];
    if (find_alike(found, schema, needed, field) || shd_is_flag(needed, f)) continue;
    bool is_missing = shardeal_schema_find_field(schema, field->name) < 0;
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%s: field '%s' %s %s; the option fields can leave it out, and the option "
                         "missing=fill joins such files",
                         path, field->name,
                         is_missing ? "is missing, but is in"
                                    : "has another type, shape or level than in",
                         other_path);
  }
  for (int l = 0; l < needed->level_count; l++)
    if (shardeal_schema_find_level(schema, needed->levels[l]) < 0)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s: level '%s' is missing, but is in %s",
                           path, needed->levels[l], other_path);
  return SHARDEAL_OK;
}

/* What it takes to read the file later, and to notice a change. */
static shardeal_status remember(shd_files *files, int file, const shardeal_schema *catalog,
                                shardeal_error *error) {
  const char *path = shd_file_path(files, file);
  shd_reader *reader;
  shardeal_status status = shd_reader_open(path, catalog, NULL, &reader, error);
  if (status) return status;
  if (files->decodes) shd_reader_decode(reader, files->fills_unwritten);
  status =
      shd_file_version(shd_reader_descriptor(reader), (uint64_t *)&files->versions[file], error);
  shd_in_context(error, status, "%s", path);
  if (!status) status = shd_links_find(files, file, reader, catalog, error);
  if (!status) status = shd_places_find(files, file, reader, catalog, error);
  shd_reader_close(reader);
  return status;
}

static double chosen_cutoff(const shardeal_schema *chosen, const shardeal_schema *catalog) {
  const shardeal_field *edges =
      shardeal_schema_field(catalog, shardeal_schema_find_field(catalog, "edge_index"));
  const char *level = edges ? shardeal_schema_level(catalog, edges->level) : NULL;
  return !level || shardeal_schema_find_level(chosen, level) >= 0 ? catalog->cutoff : 0;
}

static const char *flag_of(const shardeal_schema *schema, const shardeal_field *field) {
  return field->presence < 0 ? "" : schema->fields[field->presence].name;
}

/* Whether all that the first file says of a field holds for another's values too. */
static bool means_the_same(const shardeal_schema *first, const shardeal_field *model,
                           const shardeal_schema *catalog, const shardeal_field *field) {
  return model->role == field->role && model->is_spare == field->is_spare &&
         model->is_negated == field->is_negated &&
         strcmp(flag_of(first, model), flag_of(catalog, field)) == 0 &&
         shd_units_agree(model, field) && (*model->units || !*field->units || field->role) &&
         (!*field->grid || strcmp(model->grid, field->grid) == 0) &&
         !model->categories == !field->categories && shd_categories_cover(model, field);
}

static void record_field(const survey *found, int number, const shardeal_schema *catalog) {
  const shardeal_field *model = &found->first->fields[number];
  traits *all = &found->traits[number];
  shardeal_type type = find_alike(found, catalog, found->first, model);
  all->is_lacked |= !type;
  if (!type) return;
  int own = shardeal_schema_find_field(catalog, model->name);
  shardeal_type stored = catalog->standings[own].stored_type;
  all->differs |= !means_the_same(found->first, model, catalog, &catalog->fields[own]);
  all->is_barred |= catalog->standings[own].is_barred;
  all->is_decoded |= stored != 0;
  all->types |= 1 << type;
  all->stored_types |= 1 << (stored ? stored : type);
}

static shardeal_status record_file(survey *found, int file, const shardeal_schema *catalog,
                                   const shd_extent *extent, shardeal_error *error) {
  const shardeal_schema *first = found->first;
  const char *path = found->files->source.part_names[file],
             *first_path = found->files->source.part_names[0];
  shardeal_status status = check_has_all(found, catalog, path, found->chosen, first_path, error);
  if (!status && !found->choice.field_count)
    status = check_has_all(found, first, first_path, catalog, path, error);
  found->cutoffs[file] = chosen_cutoff(found->chosen, catalog);
  found->samples[file] = extent->samples;
  for (int f = 0; f < first->field_count; f++) record_field(found, f, catalog);
  for (int l = 0; l < first->level_count; l++) {
    int level = shardeal_schema_find_level(catalog, first->levels[l]);
    found->traits[first->field_count + l].is_lacked |= level < 0;
    found->rows[(int64_t)file * first->level_count + l] = level >= 0 ? extent->rows[level] : 0;
  }
  return status ? status : remember(found->files, file, catalog, error);
}

static shardeal_status describe_others(survey *found, shardeal_status status,
                                       shardeal_error *error) {
  int64_t step = found->job->size;
  for (int64_t file = found->job->rank ? found->job->rank : step; !status && file < found->count;
       file += step) {
    shardeal_schema *catalog = NULL;
    shd_extent extent;
    status = read_catalog(found, file, &catalog, &extent, error);
    if (!status) status = record_file(found, (int)file, catalog, &extent, error);
    shardeal_schema_destroy(catalog);
  }
  return status;
}

/* Ranks that found something to say take turns to tell the others. */
static shardeal_status share_notes(shd_team *job, shardeal_status status, shd_notes *notes,
                                   shardeal_error *error) {
  shd_notes *own = shd_duplicate(notes, 1, sizeof *notes, &status, error);
  shd_notes *told = shd_allocate(1, sizeof *told, &status, error);
  notes->count = 0;
  for (int64_t speaker = -1; notes->count < SHD_MAX_NOTES;) {
    speaker = !status && own->count > 0 && job->rank > speaker ? job->rank : job->size;
    status = shd_allreduce(job, status, WHAT, &speaker, 1, MPI_MIN, error);
    if (status || speaker == job->size) break;
    status = shd_broadcast(job, status, WHAT, speaker == job->rank ? own : told, sizeof *told,
                           (int)speaker, error);
    const shd_notes *said = speaker == job->rank ? own : told;
    for (int i = 0; !status && i < said->count; i++) shd_note(notes, "%s", said->text[i]);
  }
  free(own);
  free(told);
  return status;
}

static shardeal_status choose(survey *found, shardeal_error *error) {
  int count = found->choice.field_count;
  if (!count) return shd_schema_choose_all(found->first, &found->chosen, error);
  shardeal_status status = shardeal_schema_select(found->first, found->choice.fields, NULL, count,
                                                  &found->chosen, error);
  for (int f = count; !status && f < found->chosen->field_count; f++)
    found->chosen->standings[f].came_along = true;
  return status;
}

static shardeal_status take_survey(survey *found, shardeal_error *error) {
  shd_team *job = found->job;
  shd_extent extent = {0};
  shardeal_schema *first = NULL;
  shardeal_status status = job->rank ? SHARDEAL_OK : read_catalog(found, 0, &first, &extent, error);
  status = shd_broadcast_schema(job, status, WHAT, first, 0, &found->first, error);
  shardeal_schema_destroy(first);
  if (status) return status;
  status = choose(found, error);
  int64_t names = found->first->field_count + found->first->level_count;
  int64_t rows = (int64_t)found->count * found->first->level_count;
  found->traits = shd_allocate(names, sizeof *found->traits, &status, error);
  found->cutoffs = shd_allocate(found->count, sizeof(double), &status, error);
  found->samples = shd_allocate(found->count, sizeof(int64_t), &status, error);
  found->rows = shd_allocate(rows, sizeof(int64_t), &status, error);
  found->files->versions = shd_allocate(found->count, sizeof(int64_t), &status, error);
  if (!status) status = shd_places_open(found->files, found->first, error);
  if (!status && job->rank == 0) status = record_file(found, 0, found->first, &extent, error);
  status = describe_others(found, status, error);
  status = shd_allreduce(job, status, WHAT, (int64_t *)found->traits,
                         names * (int64_t)(sizeof(traits) / sizeof(int64_t)), MPI_BOR, error);
  status = shd_allreduce(job, status, WHAT, found->samples, found->count, MPI_BOR, error);
  status = shd_allreduce(job, status, WHAT, found->rows, rows, MPI_BOR, error);
  status = shd_allreduce(job, status, WHAT, found->files->versions, found->count, MPI_BOR, error);
  status = shd_reduce(job, status, WHAT, found->cutoffs, MPI_DOUBLE, found->count, MPI_MAX, error);
  status = shd_places_share(job, status, found->files, error);
  return share_notes(job, status, found->notes, error);
}

/* A decoded field gets the type that holds the values of all the files. Says whether it is chosen,
 * and differs in its meaning. */
static bool settle_field(const survey *found, int number) {
  shardeal_field *field = &found->first->fields[number];
  shd_standing *standing = &found->first->standings[number];
  traits all = found->traits[number];
  shardeal_type stored = standing->stored_type ? standing->stored_type : field->type;
  for (shardeal_type type = SHARDEAL_BOOL; type <= SHARDEAL_FLOAT64; type++)
    if (all.types >> type & 1) field->type = shd_type_holding(field->type, type);
  standing->stored_type = all.stored_types != 1 << stored ? SHD_STORED_UNLIKE
                          : all.is_decoded                ? (uint8_t)stored
                                                          : 0;
  standing->weighed_type = found->settings->decode == SHD_DECODE_AUTO ? (uint8_t)stored : 0;
  standing->is_barred = all.is_barred || all.differs;
  int chosen = shardeal_schema_find_field(found->chosen, field->name);
  if (chosen < 0) return false;
  found->chosen->fields[chosen].type = field->type;
  found->chosen->standings[chosen].weighed_type = standing->weighed_type;
  return all.differs || all.is_lacked;
}

/* The data set's catalog is what all files have in common. */
static shardeal_status keep_common(const survey *found, shardeal_schema **catalog,
                                   shardeal_error *error) {
  const shardeal_schema *first = found->first;
  shardeal_status status = shardeal_schema_create(catalog, error);
  for (int l = 0; !status && l < first->level_count; l++)
    if (!found->traits[first->field_count + l].is_lacked)
      status = shardeal_schema_add_level(*catalog, first->levels[l], error);
  for (int f = 0; !status && f < first->field_count; f++)
    if (!found->traits[f].is_lacked) status = shd_schema_adopt(*catalog, first, f, NULL, error);
  if (!status) shd_schema_link(*catalog, first);
  return status;
}

static shardeal_status settle_cutoff(const survey *found, shardeal_error *error) {
  shd_source *source = &found->files->source;
  source->catalog->cutoff = found->chosen->cutoff = found->cutoffs[0];
  shardeal_status status = SHARDEAL_OK;
  for (int file = 1; !status && file < found->count; file++)
    status = shd_check_cutoffs(source->part_names[0], found->cutoffs[0], source->part_names[file],
                               found->cutoffs[file], error);
  return status;
}

static shardeal_status add_up(const survey *found, shardeal_error *error) {
  shd_files *files = found->files;
  shd_source *source = &files->source;
  shardeal_status status = keep_common(found, &source->catalog, error);
  if (status) return status;
  int levels = source->catalog->level_count;
  files->rows = shd_allocate((int64_t)found->count * levels, sizeof *files->rows, &status, error);
  for (int64_t file = 0; !status && file < found->count; file++) {
    int64_t *rows = files->rows + file * levels;
    shd_rows_by_name(found->first, found->rows + file * found->first->level_count, source->catalog,
                     rows);
    for (int l = 0; l < levels; l++)
      source->extent.rows[l] = shd_add(source->extent.rows[l], rows[l]);
    source->extent.samples = source->part_starts[file + 1] =
        shd_add(source->part_starts[file], found->samples[file]);
    if (source->extent.samples > SHD_MAX_SAMPLES)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "%s: it takes the data set past the limit of 2^56 samples",
                           source->part_names[file]);
  }
  return status;
}

shardeal_status shd_files_survey(shd_team *job, shd_files *files, const shd_settings *settings,
                                 shd_opened_files *opened, shd_notes *notes,
                                 shardeal_error *error) {
  files->decodes = settings->decode != SHD_DECODE_OFF;
  files->fills_unwritten = settings->fills_unwritten;
  shd_choice choice = {settings->fields.names, settings->fields.count, settings->sample_axis,
                       files->decodes, files->fills_unwritten};
  survey found = {job, files, files->source.part_count, settings, choice, .notes = notes};
  shardeal_status status = take_survey(&found, error);
  for (int f = 0; !status && f < found.first->field_count; f++)
    opened->differ |= settle_field(&found, f);
  if (!status) status = add_up(&found, error);
  if (!status) status = settle_cutoff(&found, error);
  opened->chosen = found.chosen;
  free(found.cutoffs);
  shardeal_schema_destroy(found.first);
  free(found.traits);
  free(found.samples);
  free(found.rows);
  return shd_agree(job, status, WHAT, error);
}
