/* Views that share out a view's samples: by file, by group, with each class in proportion, or by
 * their contents. For all but the first, one rank of each host notes each place's part in a table.
 */
#include "choosing/contents.h"
#include "dataset/views.h"
#include "dataset/windows.h"
#include "plan/proportions.h"
#include "plan/random.h"

#include <math.h>
#include <shardeal/columns.h>

#define WHAT "to split the data set"
#define BAD SHARDEAL_ERROR_ARGUMENT

int shardeal_dataset_file_count(const shardeal_dataset *dataset) {
  return shd_dataset_source(dataset)->part_count;
}

static int file_of(const void *context, int64_t place, shd_id id) {
  (void)place;
  const shd_source *source = context;
  return (int)shd_find_run(source->part_starts, source->part_count, id);
}

shardeal_status shardeal_dataset_by_file(shardeal_dataset *dataset, shardeal_dataset **parts,
                                         shardeal_error *error) {
  const shd_source *source = shd_dataset_source(dataset);
  shardeal_status status = shd_dataset_enter(dataset, NULL, "to make a view of each file", error);
  status = shd_match(&shd_dataset_cluster(dataset)->job, status, "the view",
                     shd_dataset_hash(dataset), error);
  return shd_dataset_leave(dataset, shd_dataset_partition(dataset, status, file_of, source,
                                                          source->part_count, parts, error));
}

/* A place of the view. Sorting brings each label's together. The hashes are bijections, so they
 * tell labels and ids apart as the numbers themselves do. */
typedef struct member {
  uint64_t label; /* a hash of it, or of the id where a sample is a group of its own */
  uint64_t id;    /* a hash */
  int64_t place;
  bool is_missing;
} member;

typedef struct split {
  const char *field;
  bool keeps_groups, is_stable;
  uint64_t seed;
  int count;
  int64_t *sums; /* of the weights */
  member *members;
  int64_t size;
  shd_contents contents;
  shd_region table;
  int32_t *parts; /* by place: the table, if this rank fills it in */
} split;

static int compare_members(const void *left, const void *right) {
  const member *a = left, *b = right;
  if (a->label != b->label) return a->label < b->label ? -1 : 1;
  if (a->is_missing != b->is_missing) return a->is_missing - b->is_missing;
  if (a->id != b->id) return a->id < b->id ? -1 : 1;
  return shd_compare_int64(&a->place, &b->place);
}

/* Where the members with the label of `first` end. */
static int64_t end_of_label(const split *self, int64_t first) {
  const member *members = self->members;
  int64_t end = first + 1;
  while (end < self->size && members[end].label == members[first].label &&
         members[end].is_missing == members[first].is_missing)
    end++;
  return end;
}

static shardeal_status read_label(const char *value, shardeal_type type, member *own,
                                  shardeal_error *error) {
  double real = 0;
  shardeal_status status = SHARDEAL_OK;
  if (shardeal_type_is_float(type))
    status = shardeal_convert(value, type, &real, SHARDEAL_FLOAT64, 1, error);
  own->is_missing |= isnan(real) != 0;
  if (status || own->is_missing) return status;
  return shardeal_convert(value, type, &own->label, type == SHARDEAL_UINT64 ? type : SHARDEAL_INT64,
                          1, error);
}

static shardeal_status list_members(split *self, const shd_view *view, shardeal_type type,
                                    const char *values, const char *has, shardeal_error *error) {
  uint64_t seed = self->seed;
  uint64_t label_key = shd_key(seed, SHD_FOR_SPLIT, 1), id_key = shd_key(seed, SHD_FOR_SPLIT, 2);
  shardeal_status status = SHARDEAL_OK;
  self->members = shd_allocate(self->size, sizeof *self->members, &status, error);
  for (shd_view_scan scan = {.view = view}; !status && shd_view_next(&scan);)
    for (int64_t i = 0, place = scan.first; i < scan.count; i++, place++) {
      member *own = &self->members[place];
      *own = (member){0, shd_hash(id_key, (uint64_t)scan.ids[i]), place, has && !has[place]};
      status = read_label(values + (size_t)place * shardeal_type_size(type), type, own, error);
      if (status)
        return shd_in_context(error, status, "field '%s', sample %" PRId64, self->field,
                              scan.ids[i]);
      own->label =
          own->is_missing && self->keeps_groups ? own->id : shd_hash(label_key, own->label);
    }
  if (!status) qsort(self->members, (size_t)self->size, sizeof *self->members, compare_members);
  return status;
}

static bool has_weight(const split *self, int part) {
  return self->sums[part + 1] > self->sums[part];
}

static void give(split *self, int64_t first, int64_t end, int part) {
  for (int64_t i = first; i < end; i++) self->parts[self->members[i].place] = part;
}

/* The groups come in random order. A part takes one, and then those whose middle lies within its
 * share, as long as that leaves one for each later part. */
static shardeal_status deal_groups(split *self, shardeal_error *error) {
  int64_t groups = 0, waiting = 0, first = 0;
  for (int64_t i = 0; i < self->size; i = end_of_label(self, i)) groups++;
  for (int k = 0; k < self->count; k++) waiting += has_weight(self, k);
  if (groups < waiting)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "field '%s' makes %" PRId64 " group%s, too few for %" PRId64 " parts",
                         self->field, groups, groups == 1 ? "" : "s", waiting);
  for (int k = 0; k < self->count; k++) {
    if (!has_weight(self, k)) continue;
    int64_t start = first,
            share_end = shd_portion(self->size, self->sums[k + 1], self->sums[self->count]);
    for (waiting--; groups > waiting; groups--) {
      int64_t end = end_of_label(self, first);
      if (first > start && first + end > 2 * share_end) break;
      give(self, first, end, k);
      first = end;
    }
  }
  return SHARDEAL_OK;
}

/* Each part gets the whole number in its share of a class. What is left goes, one each, to those
 * parts with a fraction that are furthest behind, so that small classes even out. */
static void deal_class(split *self, int64_t first, int64_t end, double *behind,
                       bool *has_fraction) {
  int64_t size = end - first, whole = self->sums[self->count];
  for (int k = 0; k < self->count; k++) {
    int64_t weight = self->sums[k + 1] - self->sums[k], share = shd_portion(size, weight, whole);
    int64_t rest = (int64_t)((shd_uint128)size * (uint64_t)weight % (uint64_t)whole);
    behind[k] += (double)rest / (double)whole;
    has_fraction[k] = rest > 0;
    give(self, first, first + share, k);
    first += share;
  }
  for (; first < end; first++) {
    int best = 0;
    for (int k = 1; k < self->count; k++)
      if (has_fraction[k] && (!has_fraction[best] || behind[k] > behind[best])) best = k;
    give(self, first, first + 1, best);
    behind[best]--;
    has_fraction[best] = false;
  }
}

static shardeal_status deal_classes(split *self, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  double *behind = shd_allocate(self->count, sizeof *behind, &status, error);
  bool *has_fraction = shd_allocate(self->count, sizeof *has_fraction, &status, error);
  for (int64_t first = 0, end; !status && first < self->size; first = end)
    deal_class(self, first, end = end_of_label(self, first), behind, has_fraction);
  free(behind);
  free(has_fraction);
  return status;
}

static shardeal_status deal_labels(split *self, shardeal_dataset *dataset, const shd_input *input,
                                   shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shardeal_type type = input->values.field->type;
  bool is_mine = self->parts;
  char *values =
      is_mine ? shd_allocate(self->size, shardeal_type_size(type), &status, error) : NULL;
  char *has = is_mine && input->has.field ? shd_allocate(self->size, 1, &status, error) : NULL;
  status = shd_read_column(dataset, status, &input->values, values, error);
  if (input->has.field) status = shd_read_column(dataset, status, &input->has, has, error);
  if (!status && is_mine) status = list_members(self, &dataset->view, type, values, has, error);
  if (!status && is_mine)
    status = self->keeps_groups ? deal_groups(self, error) : deal_classes(self, error);
  free(values);
  free(has);
  free(self->members);
  return status;
}

static shardeal_status draw_lots(void *context, const shd_run *run, void *parts,
                                 shardeal_error *error) {
  split *self = context;
  uint64_t lots[SHD_RUN], key = shd_key(self->seed, SHD_FOR_SPLIT, 3);
  shardeal_status status = shd_lots_take(&self->contents, run, lots, error);
  for (int64_t i = 0; !status && i < run->count; i++)
    ((int32_t *)parts)[i] = (int32_t)shd_find_run(
        self->sums, self->count, shd_random_below(key, (int64_t)lots[i], self->sums[self->count]));
  return status;
}

/* The parts of shardeal_dataset_split. */
static void deal_places(split *self) {
  shd_view all = shd_view_whole(self->size);
  for (int k = 0; self->parts && k < self->count; k++) {
    int64_t first = shd_portion(self->size, self->sums[k], self->sums[self->count]),
            end = shd_portion(self->size, self->sums[k + 1], self->sums[self->count]);
    shd_view part = shd_view_part(&all, self->seed, first, end - first);
    for (shd_view_scan scan = {.view = &part}; shd_view_next(&scan);)
      for (int64_t i = 0; i < scan.count; i++) self->parts[scan.ids[i]] = k;
  }
}

/* Collective and agreed. */
static shardeal_status fill_table(split *self, shardeal_dataset *dataset, shardeal_status status,
                                  const double *weights, shardeal_error *error) {
  shd_cluster *cluster = shd_dataset_cluster(dataset);
  shd_input input = {0};
  self->size = dataset->view.size;
  if (!status && (self->count < 1 || !weights))
    status = shardeal_fail(error, BAD, "it needs at least one weight");
  if (!status && self->is_stable)
    status = shd_lots_open(&self->contents, dataset, self->field, error);
  else if (!status && self->field)
    status = shd_input_find_number(dataset, self->field, &input, error);
  self->sums = shd_allocate((int64_t)self->count + 1, sizeof *self->sums, &status, error);
  if (!status) status = shd_proportion_sums(weights, self->count, self->sums, error);
  uint64_t hash = shd_hash(shd_hash(shd_dataset_hash(dataset), self->seed),
                           2U * self->keeps_groups + self->is_stable);
  if (!status) hash = shd_hash_bytes(hash, weights, (size_t)self->count * sizeof *weights);
  status = shd_match(&cluster->job, status, "the view, the field, the weights or the seed",
                     shd_hash_text(hash, self->field), error);
  self->parts = shd_view_table_open(dataset, sizeof *self->parts, &self->table, &status, error);
  shd_measure lots = {self->contents.inputs, self->contents.count, sizeof *self->parts, draw_lots,
                      self};
  if (!status && self->is_stable)
    status = shd_measure_view(dataset, status, &lots, self->parts, error);
  else if (!status && input.values.field)
    status = deal_labels(self, dataset, &input, error);
  else if (!status)
    deal_places(self);
  shd_contents_free(&self->contents);
  return shd_region_publish(cluster, status, WHAT, error);
}

static int part_in_table(const void *parts, int64_t place, shd_id id) {
  (void)id;
  return ((const int32_t *)parts)[place];
}

static shardeal_status make_parts(shardeal_dataset *dataset, split self, const double *weights,
                                  shardeal_dataset **parts, shardeal_error *error) {
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status && !self.field && !self.is_stable)
    status = shardeal_fail(error, BAD, "the field is NULL");
  status = fill_table(&self, dataset, status, weights, error);
  status = shd_dataset_partition(dataset, status, part_in_table, self.table.data, self.count, parts,
                                 error);
  if (!status) status = shd_check_overlap(dataset, status, parts, self.count, error);
  for (int k = 0; !status && self.is_stable && k < self.count; k++)
    shd_dataset_blame(parts[k], dataset, "a part of a stable split", has_weight(&self, k));
  shd_region_free(&self.table);
  free(self.sums);
  return shd_dataset_leave(dataset, shd_in_context(error, status, "split"));
}

shardeal_status shardeal_dataset_split_by(shardeal_dataset *dataset, const char *field,
                                          const double *weights, int count, uint64_t seed,
                                          shardeal_dataset **parts, shardeal_error *error) {
  split self = {.field = field, .keeps_groups = true, .seed = seed, .count = count};
  return make_parts(dataset, self, weights, parts, error);
}

shardeal_status shardeal_dataset_split_stratified(shardeal_dataset *dataset, const char *field,
                                                  const double *weights, int count, uint64_t seed,
                                                  shardeal_dataset **parts, shardeal_error *error) {
  split self = {.field = field, .seed = seed, .count = count};
  return make_parts(dataset, self, weights, parts, error);
}

shardeal_status shardeal_dataset_split_stable(shardeal_dataset *dataset, const char *by,
                                              const double *weights, int count, uint64_t seed,
                                              shardeal_dataset **parts, shardeal_error *error) {
  split self = {.field = by, .is_stable = true, .seed = seed, .count = count};
  return make_parts(dataset, self, weights, parts, error);
}

/* Folds */

typedef struct fold {
  const int32_t *parts;
  int number;
} fold;

static int is_held_out(const void *context, int64_t place, shd_id id) {
  (void)id;
  const fold *self = context;
  return self->parts[place] == self->number;
}

static shardeal_status check_folds(const shardeal_dataset *dataset, int count,
                                   const shardeal_folding *how, shardeal_error *error) {
  const char *emptied_by = shardeal_dataset_emptied_by(dataset);
  if (count < 2) return shardeal_fail(error, BAD, "it takes two or more, and not %d", count);
  if (count > dataset->view.size)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%" PRId64 " samples are too few for %d%s%s",
                         dataset->view.size, count, emptied_by ? ": " : "",
                         emptied_by ? emptied_by : "");
  if (!how->stratify || !(how->by || how->stable)) return SHARDEAL_OK;
  return shardeal_fail(
      error, BAD,
      "the classes' shares depend on all samples, so stratify goes with neither by nor stable");
}

shardeal_status shardeal_dataset_folds(shardeal_dataset *dataset, int count,
                                       const shardeal_folding *how, shardeal_dataset **pairs,
                                       shardeal_error *error) {
  const shardeal_folding *asked = how ? how : &(shardeal_folding){0};
  split self = {.field = asked->by ? asked->by : asked->stratify,
                .keeps_groups = asked->by,
                .is_stable = asked->stable,
                .seed = asked->seed,
                .count = count};
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status) status = check_folds(dataset, count, asked, error);
  double *weights = shd_allocate(count, sizeof *weights, &status, error);
  for (int k = 0; weights && k < count; k++) weights[k] = 1;
  status = fill_table(&self, dataset, status, weights, error);
  for (int k = 0; k < count; k++) {
    shardeal_dataset **pair = pairs + 2 * (int64_t)k;
    pair[0] = pair[1] = NULL;
    if (status) continue;
    status =
        shd_dataset_partition(dataset, status, is_held_out,
                              &(fold){(const int32_t *)(void *)self.table.data, k}, 2, pair, error);
    if (!status) status = shd_check_overlap(dataset, status, pair, 2, error);
    for (int side = 0; side < 2; side++) shd_dataset_blame(pair[side], dataset, "a fold", true);
  }
  for (int64_t k = 0; status && k < 2 * (int64_t)count; k++) {
    shardeal_dataset_close(pairs[k]);
    pairs[k] = NULL;
  }
  shd_region_free(&self.table);
  free(self.sums);
  free(weights);
  return shd_dataset_leave(dataset, shd_in_context(error, status, "folds"));
}
