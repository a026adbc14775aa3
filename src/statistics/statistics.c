/* The statistics of a view's fields and levels. */
#include "base/hash.h"
#include "dataset/views.h"
#include "sampler/setup/setup.h"
#include "statistics/groups.h"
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

typedef struct headcount {
  int64_t samples, lonely_atoms;
} headcount;

/* The levels come after the fields, in all of these arrays. The sums have all that for each group;
 * without `by` there is one. */
typedef struct survey {
  shd_setup setup;
  const char *by; /* its input is the last */
  shd_groups groups;
  int64_t group_count, group; /* and the one that is being added to */
  int field_count, count, input_count;
  shd_input *inputs;
  tally *tallies;
  headcount *heads; /* the sums, in one allocation: this, the bins and the moments */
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
  self->input_count = self->field_count + SHD_LONELY_INPUTS + (self->by != NULL);
  self->inputs = shd_allocate(self->input_count, sizeof *self->inputs, &status, error);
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
  if (status || !self->by) return status;
  return shd_input_find(view, self->by, &self->inputs[self->input_count - 1], error);
}

static shardeal_status make_sums(survey *self, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  self->group_count = self->by ? self->groups.values->count : 1;
  self->sums_bytes =
      shd_multiply(self->group_count,
                   shd_add((int64_t)(sizeof(headcount) + (size_t)self->count * sizeof(shd_bins)),
                           shd_multiply(self->moment_count, sizeof(shd_moments))));
  self->heads = shd_allocate(self->sums_bytes, 1, &status, error);
  if (status) return status;
  self->bins = (shd_bins *)(self->heads + self->group_count);
  self->moments = (shd_moments *)(self->bins + self->group_count * self->count);
  return SHARDEAL_OK;
}

static shd_moments *moments_of(const survey *self, int64_t group, int number) {
  return self->moments + group * self->moment_count + self->tallies[number].first;
}

static void add_values(survey *self, int number, int64_t place, double *values, int64_t count,
                       bool are_whole) {
  shd_moments more = shd_moments_of(values, count);
  shd_bins_add(&self->bins[self->group * self->count + number], values, &more, are_whole);
  shd_moments_merge(moments_of(self, self->group, number) + place, &more);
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
    moments_of(self, self->group, number)[place].missing += run->missing / own->places;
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

static int edge_level(const survey *self) {
  return shardeal_schema_find_level(self->setup.delivered.schema, self->setup.settings->edge_level);
}

/* A group of atoms has the edges that start from them. Gives each sample's in the block. */
static void add_up_edges(survey *self, const shd_run *run) {
  const shd_run_values *counts = &run->inputs[self->input_count - 1];
  const int64_t *edges = (const int64_t *)(const void *)counts->values;
  for (int64_t i = 0; i < run->count; i++) {
    self->block[i] = 0;
    for (int64_t left = counts->rows[i]; left > 0; left--, edges++) {
      self->block[i] += (double)*edges;
      self->heads[self->group].lonely_atoms += *edges == 0;
    }
  }
}

static shardeal_status add_to_group(void *context, int64_t group, const shd_run *run,
                                    shardeal_error *error) {
  survey *self = context;
  const shd_setup *setup = &self->setup;
  shardeal_status status = SHARDEAL_OK;
  self->heads[self->group = group].samples += run->count;
  for (int f = 0; !status && f < self->field_count; f++)
    status = add_field(self, f, &run->inputs[f], error);
  for (int l = 0; l < self->count - self->field_count; l++) {
    for (int64_t i = 0; i < run->count; i++)
      self->block[i] = setup->delivered.levels[l].is_derived ? setup->row_counts[l][run->ids[i]]
                                                             : (double)run->rows[l][i];
    if (self->lonely.counts_edges && l == edge_level(self)) add_up_edges(self, run);
    add_values(self, self->field_count + l, 0, self->block, run->count, true);
  }
  if (status || !self->lonely.search || self->lonely.counts_edges) return status;
  self->lonely.count = 0;
  status = shd_lonely_add(&self->lonely, run->inputs + self->field_count, run->count, error);
  self->heads[group].lonely_atoms += self->lonely.count;
  return status;
}

static shardeal_status add_run(void *context, const shd_run *run, shardeal_error *error) {
  survey *self = context;
  if (!self->by) return add_to_group(self, 0, run, error);
  if (!self->lonely.counts_edges)
    return shd_groups_visit(&self->groups, run, NULL, add_to_group, self, error);
  const shd_run_values *atoms = run->inputs + self->field_count;
  shardeal_status status = shd_lonely_add(&self->lonely, atoms, run->count, error);
  shd_run_values edges = {self->lonely.edges.data, atoms->count / 3, 0, atoms->rows};
  return status ? status : shd_groups_visit(&self->groups, run, &edges, add_to_group, self, error);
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
  status = shd_match(
      &setup->cluster->job, status, "the view, or the axes to keep,",
      status ? 0 : shd_hash_text(shd_hash_text(shd_dataset_hash(setup->view), keep), self->by),
      error);
  if (status) return status;
  if (self->by) {
    status = shd_groups_open(&self->groups, setup->view, self->by, self->inputs, self->input_count,
                             error);
    self->lonely.counts_edges =
        self->lonely.search && self->groups.level == self->lonely.atoms.level;
  }
  return shd_agree(&setup->cluster->job, status ? status : make_sums(self, error), WHAT, error);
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
  int64_t groups = self->group_count;
  status = shd_merge_ranks(job, status, self->moments, groups * self->moment_count,
                           sizeof *self->moments, shd_moments_merge, error);
  status = shd_merge_ranks(job, status, self->bins, groups * self->count, sizeof *self->bins,
                           shd_bins_merge, error);
  return shd_allreduce(job, status, WHAT, (int64_t *)self->heads, 2 * groups, MPI_SUM, error);
}

static void merge_sums(void *context, void *into, const void *other) {
  const survey *self = context;
  char *all = into;
  const char *more = other;
  int64_t groups = self->group_count;
  size_t at = (size_t)groups * sizeof *self->heads;
  for (int64_t i = 0; i < 2 * groups; i++) ((int64_t *)into)[i] += ((const int64_t *)other)[i];
  for (int64_t t = 0; t < groups * self->count; t++, at += sizeof(shd_bins))
    shd_bins_merge(all + at, more + at);
  for (int64_t m = 0; m < groups * self->moment_count; m++, at += sizeof(shd_moments))
    shd_moments_merge(all + at, more + at);
}

static shardeal_status take_survey(survey *self, shardeal_error *error) {
  shd_setup *setup = &self->setup;
  shd_pass pass = {self->inputs,    self->input_count,  add_run, self, true,
                   setup->settings, "taking statistics"};
  /* The key of the rows has the numbers of fields in the records. */
  uint64_t key =
      shd_hash(setup->delivered.rows_key, shd_schema_hash(shd_dataset_layout(setup->view)->schema));
  for (int t = 0; t < self->count; t++) key = shd_hash(key, (uint64_t)self->tallies[t].axis);
  shd_sums sums = {"statistics",       key,        self->heads, self->sums_bytes,
                   count_derived_rows, unite_sums, merge_sums};
  return shd_pass_keep(setup->view, SHARDEAL_OK, &pass, &sums, error);
}

static void describe(const survey *self, int64_t group, int number, shardeal_summary *along,
                     shardeal_distribution *described) {
  const shardeal_schema *schema = self->setup.delivered.schema;
  const tally *own = &self->tallies[number];
  const shd_moments *moments = moments_of(self, group, number);
  shd_moments all = {0};
  for (int64_t place = 0; place < own->places; place++) {
    along[own->first + place] = shd_moments_summary(&moments[place]);
    shd_moments_merge(&all, &moments[place]);
  }
  *described = (shardeal_distribution){
      .summary = shd_moments_summary(&all),
      .histogram = shd_bins_histogram(&self->bins[group * self->count + number]),
      .axis = own->axis,
      .length = own->axis ? own->places : 0,
      .along = own->axis ? along + own->first : NULL};
  memcpy(described->name,
         number < self->field_count ? schema->fields[number].name
                                    : schema->levels[number - self->field_count],
         sizeof described->name);
}

static void find_neighbours(const survey *self, int64_t group, shardeal_statistics *made) {
  made->mean_neighbours = made->mean_neighbours_of_connected = NAN;
  if (!self->lonely.search) return;
  double edges = made->levels[edge_level(self)].summary.sum;
  double atoms = made->levels[self->lonely.atoms.level].summary.sum;
  made->mean_neighbours = edges / atoms;
  made->mean_neighbours_of_connected = edges / (atoms - (double)self->heads[group].lonely_atoms);
}

/* It is one allocation. */
static shardeal_status report(const survey *self, shardeal_statistics **statistics,
                              shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int64_t groups = self->group_count;
  shardeal_statistics *made = *statistics =
      shd_allocate(groups,
                   sizeof *made + (size_t)self->count * sizeof *made->fields +
                       (size_t)self->moment_count * sizeof(shardeal_summary),
                   &status, error);
  if (!made) return status;
  shardeal_distribution *all = (shardeal_distribution *)(made + groups);
  shardeal_summary *along = (shardeal_summary *)(all + groups * self->count);
  for (int64_t g = 0; g < groups; g++, all += self->count, along += self->moment_count) {
    for (int t = 0; t < self->count; t++) describe(self, g, t, along, &all[t]);
    made[g] = (shardeal_statistics){.samples = self->heads[g].samples,
                                    .field_count = self->field_count,
                                    .level_count = self->count - self->field_count,
                                    .fields = all,
                                    .levels = all + self->field_count,
                                    .value = self->by ? self->groups.values->values[g] : 0};
    find_neighbours(self, g, &made[g]);
  }
  return SHARDEAL_OK;
}

static void close_survey(survey *self) {
  if (!self) return;
  shd_setup_free(&self->setup);
  shd_lonely_free(&self->lonely);
  free(self->inputs);
  free(self->tallies);
  shd_groups_free(&self->groups);
  free(self->heads);
  free(self);
}

shardeal_status shardeal_dataset_statistics_by(shardeal_dataset *dataset, const char *by,
                                               const char *keep, const shardeal_options *options,
                                               shardeal_statistics **statistics, int64_t *count,
                                               shardeal_error *error) {
  shd_team *job = &shd_dataset_cluster(dataset)->job;
  *statistics = NULL;
  shardeal_status status = shd_dataset_enter(dataset, options, WHAT, error);
  survey *self = shd_allocate(1, sizeof *self, &status, error);
  if (self) self->by = by;
  status = shd_agree(job, status, WHAT, error);
  if (!status) status = shd_setup_begin(&self->setup, job, status, options, false, error);
  if (!status) status = open_survey(self, dataset, keep, error);
  if (!status && self->group_count > 0) status = take_survey(self, error);
  if (!status) status = shd_agree(job, report(self, statistics, error), WHAT, error);
  if (status) {
    free(*statistics);
    *statistics = NULL;
  }
  *count = status ? 0 : self->group_count;
  close_survey(self);
  return shd_dataset_leave(dataset, status);
}

shardeal_status shardeal_dataset_statistics(shardeal_dataset *dataset, const char *keep,
                                            const shardeal_options *options,
                                            shardeal_statistics **statistics,
                                            shardeal_error *error) {
  return shardeal_dataset_statistics_by(dataset, NULL, keep, options, statistics, &(int64_t){0},
                                        error);
}

void shardeal_statistics_destroy(shardeal_statistics *statistics) {
  free(statistics);
}
