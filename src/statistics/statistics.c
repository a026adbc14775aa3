/* The statistics of a view's fields and levels. */
#include "base/hash.h"
#include "dataset/views.h"
#include "sampler/setup/setup.h"
#include "statistics/lonely.h"
#include "statistics/moments.h"

#define WHAT "to take the statistics"
#define BAD SHARDEAL_ERROR_ARGUMENT

enum { BLOCK = 4096 }; /* values that are summed at a time */

/* How one field's values are summed. Without a kept axis it has one place. In C order they come in
 * pieces of `piece` values, which go to the places in turn. */
typedef struct tally {
  int axis;
  int64_t places, piece;
  int64_t first; /* of its moments */
} tally;

/* The levels come after the fields, in all of these arrays. */
typedef struct survey {
  shd_setup setup;
  int field_count, count;
  shd_input *inputs;
  tally *tallies;
  int64_t *lonely_atoms; /* the sums, in one allocation: this, the bins and the moments */
  shd_bins *bins;
  shd_moments *moments;
  int64_t moment_count, sums_bytes;
  shd_lonely lonely; /* open with a cutoff. Its inputs follow those of the fields */
  double block[BLOCK], scratch[BLOCK];
} survey;

static shardeal_status keep_axis(survey *self, const char *name, const char *text,
                                 shardeal_error *error) {
  const shardeal_schema *schema = self->setup.view->schema;
  int number;
  shardeal_status status = shd_schema_need_field(schema, name, &number, error);
  if (status) return status;
  const shardeal_field *field = &schema->fields[number];
  char *end = NULL;
  long axis = text ? strtol(text, &end, 10) : 0;
  if (axis < 0) axis += field->ndim + 1;
  if (axis < 1 || axis > field->ndim || *end)
    return shardeal_fail(error, BAD,
                         "field '%s' has no axis '%s' to keep: axis 0 counts its rows, and it has "
                         "%d more",
                         name, text ? text : "", field->ndim);
  tally *own = &self->tallies[number];
  *own = (tally){(int)axis, field->shape[axis - 1], 1, 0};
  for (long a = axis; a < field->ndim; a++) own->piece *= field->shape[a];
  return SHARDEAL_OK;
}

static shardeal_status plan_tallies(survey *self, const char *keep, shardeal_error *error) {
  const shardeal_dataset *view = self->setup.view;
  self->field_count = view->schema->field_count;
  self->count = self->field_count + self->setup.delivered.schema->level_count;
  shd_list kept = {0};
  shardeal_status status = keep && *keep ? shd_list_parse(keep, true, &kept, error) : SHARDEAL_OK;
  self->inputs =
      shd_allocate(self->field_count + SHD_LONELY_INPUTS, sizeof *self->inputs, &status, error);
  self->tallies = shd_allocate(self->count, sizeof *self->tallies, &status, error);
  for (int t = 0; !status && t < self->count; t++) self->tallies[t] = (tally){0, 1, INT64_MAX, 0};
  for (int f = 0; !status && f < self->field_count; f++)
    status = shd_input_find(view, view->schema->fields[f].name, &self->inputs[f], error);
  for (int i = 0; !status && i < kept.count; i++)
    status = shd_in_context(error, keep_axis(self, kept.names[i], kept.values[i], error), "keep");
  for (int t = 0; !status && t < self->count; t++) {
    self->tallies[t].first = self->moment_count;
    self->moment_count += self->tallies[t].places;
  }
  shd_list_free(&kept);
  self->sums_bytes = shd_add((int64_t)(sizeof(int64_t) + (size_t)self->count * sizeof(shd_bins)),
                             shd_multiply(self->moment_count, sizeof(shd_moments)));
  self->lonely_atoms = shd_allocate(self->sums_bytes, 1, &status, error);
  if (status) return status;
  self->bins = (shd_bins *)(self->lonely_atoms + 1);
  self->moments = (shd_moments *)(self->bins + self->count);
  return SHARDEAL_OK;
}

static void add_values(survey *self, int number, int64_t place, double *values, int64_t count,
                       bool are_whole) {
  shd_moments more = shd_moments_of(values, count);
  shd_bins_add(&self->bins[number], values, &more, are_whole);
  shd_moments_merge(&self->moments[self->tallies[number].first + place], &more);
}

/* The block holds a field's values from `first` up to `end`. */
static void add_block(survey *self, int number, int64_t first, int64_t end, bool are_whole) {
  const tally *own = &self->tallies[number];
  int64_t piece = own->piece, first_piece = first / piece, last_piece = (end - 1) / piece;
  for (int64_t start = first_piece; start <= last_piece && start < first_piece + own->places;
       start++) {
    int64_t count = 0;
    for (int64_t p = start; p <= last_piece; p += own->places)
      for (int64_t i = shd_max(first, p * piece); i < end && i - p * piece < piece; i++)
        self->scratch[count++] = self->block[i - first];
    add_values(self, number, start % own->places, self->scratch, count, are_whole);
  }
}

static shardeal_status add_field(survey *self, int number, const shd_run_values *run,
                                 shardeal_error *error) {
  const tally *own = &self->tallies[number];
  shardeal_type type = self->inputs[number].values.field->type;
  bool are_whole = !shardeal_type_is_float(type);
  for (int64_t place = 0; run->missing > 0 && place < own->places; place++)
    self->moments[own->first + place].missing += run->missing / own->places;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t first = 0; !status && first < run->count; first += BLOCK) {
    int64_t count = shd_min(BLOCK, run->count - first);
    status = shardeal_convert(run->values + (size_t)first * shardeal_type_size(type), type,
                              self->block, SHARDEAL_FLOAT64, count, error);
    if (own->axis)
      add_block(self, number, first, first + count, are_whole);
    else
      add_values(self, number, 0, self->block, count, are_whole);
  }
  return status;
}

static shardeal_status add_run(void *context, const shd_run *run, shardeal_error *error) {
  survey *self = context;
  const shd_setup *setup = &self->setup;
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < self->field_count; f++)
    status = add_field(self, f, &run->inputs[f], error);
  for (int l = 0; l < self->count - self->field_count; l++) {
    for (int64_t i = 0; i < run->count; i++)
      self->block[i] = setup->delivered.levels[l].is_derived ? setup->row_counts[l][run->ids[i]]
                                                             : (double)run->rows[l][i];
    add_values(self, self->field_count + l, 0, self->block, run->count, true);
  }
  if (status || !self->lonely.search) return status;
  return shd_lonely_add(&self->lonely, run->inputs + self->field_count, run->count, error);
}

/* Of a sampler's setup, this is the part that counts rows. */
static shardeal_status open_survey(survey *self, shardeal_dataset *dataset, const char *keep,
                                   shardeal_error *error) {
  shd_setup *setup = &self->setup;
  setup->cluster = shd_dataset_cluster(dataset);
  shardeal_status status = shd_dataset_narrow(dataset, setup->settings, &setup->view, error);
  if (!status) {
    shd_origin origin = shd_dataset_origin(setup->view, setup->settings);
    origin.counts_only = true;
    status = shd_delivered_open(&setup->delivered, origin, error);
  }
  if (!status) status = plan_tallies(self, keep, error);
  if (!status && setup->settings->cutoff > 0)
    status = shd_lonely_open(&self->lonely, setup->view, setup->settings,
                             self->inputs + self->field_count, error);
  return shd_match(&setup->cluster->job, status, "the view, or the axes to keep,",
                   status ? 0 : shd_hash_text(shd_dataset_hash(setup->view), keep), error);
}

static shardeal_status count_derived_rows(void *context, shardeal_error *error) {
  shd_setup *setup = &((survey *)context)->setup;
  const int32_t *counts;
  shardeal_status status = SHARDEAL_OK;
  for (int l = 0; !status && l < setup->delivered.schema->level_count; l++)
    if (setup->delivered.levels[l].is_derived)
      status = shd_setup_row_counts(setup, setup->delivered.schema->levels[l], &counts, error);
  return status;
}

static shardeal_status unite_sums(void *context, shardeal_status status, shardeal_error *error) {
  survey *self = context;
  shd_team *job = &self->setup.cluster->job;
  *self->lonely_atoms = self->lonely.count;
  self->lonely.count = 0;
  status = shd_merge_ranks(job, status, self->moments, self->moment_count, sizeof *self->moments,
                           shd_moments_merge, error);
  status = shd_merge_ranks(job, status, self->bins, self->count, sizeof *self->bins, shd_bins_merge,
                           error);
  return shd_allreduce(job, status, WHAT, self->lonely_atoms, 1, MPI_SUM, error);
}

static void merge_sums(void *context, void *into, const void *other) {
  const survey *self = context;
  char *all = into;
  const char *more = other;
  size_t at = sizeof *self->lonely_atoms;
  *(int64_t *)into += *(const int64_t *)other;
  for (int t = 0; t < self->count; t++, at += sizeof(shd_bins)) shd_bins_merge(all + at, more + at);
  for (int64_t m = 0; m < self->moment_count; m++, at += sizeof(shd_moments))
    shd_moments_merge(all + at, more + at);
}

static shardeal_status take_survey(survey *self, shardeal_error *error) {
  shd_setup *setup = &self->setup;
  shd_pass pass = {self->inputs,
                   self->field_count + SHD_LONELY_INPUTS,
                   add_run,
                   self,
                   true,
                   setup->settings,
                   "taking statistics"};
  /* The key of the rows has the numbers of fields in the records. */
  uint64_t key =
      shd_hash(setup->delivered.rows_key, shd_schema_hash(shd_dataset_layout(setup->view)->schema));
  for (int t = 0; t < self->count; t++) key = shd_hash(key, (uint64_t)self->tallies[t].axis);
  shd_sums sums = {"statistics",       key,        self->lonely_atoms, self->sums_bytes,
                   count_derived_rows, unite_sums, merge_sums};
  return shd_pass_keep(setup->view, SHARDEAL_OK, &pass, &sums, error);
}

static void describe(const survey *self, int number, shardeal_summary *along,
                     shardeal_distribution *described) {
  const shardeal_schema *schema = self->setup.delivered.schema;
  const tally *own = &self->tallies[number];
  shd_moments all = {0};
  for (int64_t place = 0; place < own->places; place++) {
    along[own->first + place] = shd_moments_summary(&self->moments[own->first + place]);
    shd_moments_merge(&all, &self->moments[own->first + place]);
  }
  *described = (shardeal_distribution){.summary = shd_moments_summary(&all),
                                       .histogram = shd_bins_histogram(&self->bins[number]),
                                       .axis = own->axis,
                                       .length = own->axis ? own->places : 0,
                                       .along = own->axis ? along + own->first : NULL};
  memcpy(described->name,
         number < self->field_count ? schema->fields[number].name
                                    : schema->levels[number - self->field_count],
         sizeof described->name);
}

static void find_neighbours(const survey *self, shardeal_statistics *made) {
  const shd_setup *setup = &self->setup;
  const shardeal_schema *schema = setup->delivered.schema;
  made->mean_neighbours = made->mean_neighbours_of_connected = NAN;
  if (!self->lonely.search) return;
  int level = shardeal_schema_find_level(schema, setup->settings->edge_level);
  double edges = made->levels[level].summary.sum;
  double atoms = made->levels[self->lonely.atoms.level].summary.sum;
  made->mean_neighbours = edges / atoms;
  made->mean_neighbours_of_connected = edges / (atoms - (double)*self->lonely_atoms);
}

/* It is one allocation. */
static shardeal_status report(const survey *self, shardeal_statistics **statistics,
                              shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shardeal_statistics *made = *statistics =
      shd_allocate(1,
                   sizeof *made + (size_t)self->count * sizeof *made->fields +
                       (size_t)self->moment_count * sizeof(shardeal_summary),
                   &status, error);
  if (!made) return status;
  shardeal_distribution *all = (shardeal_distribution *)(made + 1);
  for (int t = 0; t < self->count; t++)
    describe(self, t, (shardeal_summary *)(all + self->count), &all[t]);
  *made = (shardeal_statistics){.samples = self->setup.view->view.size,
                                .field_count = self->field_count,
                                .level_count = self->count - self->field_count,
                                .fields = all,
                                .levels = all + self->field_count};
  find_neighbours(self, made);
  return SHARDEAL_OK;
}

static void close_survey(survey *self) {
  if (!self) return;
  shd_setup_free(&self->setup);
  shd_lonely_free(&self->lonely);
  free(self->inputs);
  free(self->tallies);
  free(self->lonely_atoms);
  free(self);
}

shardeal_status shardeal_dataset_statistics(shardeal_dataset *dataset, const char *keep,
                                            const shardeal_options *options,
                                            shardeal_statistics **statistics,
                                            shardeal_error *error) {
  shd_team *job = &shd_dataset_cluster(dataset)->job;
  *statistics = NULL;
  shardeal_status status = shd_dataset_enter(dataset, options, WHAT, error);
  survey *self = shd_allocate(1, sizeof *self, &status, error);
  status = shd_agree(job, status, WHAT, error);
  if (!status) status = shd_setup_begin(&self->setup, job, status, options, false, error);
  if (!status) status = open_survey(self, dataset, keep, error);
  if (!status) status = take_survey(self, error);
  if (!status) status = shd_agree(job, report(self, statistics, error), WHAT, error);
  if (status) {
    free(*statistics);
    *statistics = NULL;
  }
  close_survey(self);
  return shd_dataset_leave(dataset, status);
}

void shardeal_statistics_destroy(shardeal_statistics *statistics) {
  free(statistics);
}
