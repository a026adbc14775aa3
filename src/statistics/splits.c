/* Views that share out a view's samples: by file, by group, or with each class in proportion. For
 * the latter two, one rank of each host sorts the labels, and notes each place's part in a table.
 */
#include "dataset/views.h"
#include "dataset/windows.h"
#include "plan/proportions.h"
#include "plan/random.h"
#include "statistics/pass.h"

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
  bool keeps_groups;
  int count;
  int64_t *sums; /* of the weights */
  member *members;
  int64_t size;
  int32_t *parts; /* by place */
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
                                    const char *values, const char *has, uint64_t seed,
                                    shardeal_error *error) {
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

static shardeal_status fill_table(split *self, shardeal_dataset *dataset, const shd_input *input,
                                  uint64_t seed, bool is_mine, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shardeal_type type = input->values.field->type;
  char *values =
      is_mine ? shd_allocate(self->size, shardeal_type_size(type), &status, error) : NULL;
  char *has = is_mine && input->has.field ? shd_allocate(self->size, 1, &status, error) : NULL;
  status = shd_read_column(dataset, status, &input->values, values, error);
  if (input->has.field) status = shd_read_column(dataset, status, &input->has, has, error);
  if (!status && is_mine)
    status = list_members(self, &dataset->view, type, values, has, seed, error);
  if (!status && is_mine)
    status = self->keeps_groups ? deal_groups(self, error) : deal_classes(self, error);
  free(values);
  free(has);
  free(self->members);
  return shd_region_publish(shd_dataset_cluster(dataset), status, WHAT, error);
}

static int part_in_table(const void *parts, int64_t place, shd_id id) {
  (void)id;
  return ((const int32_t *)parts)[place];
}

static shardeal_status split_by_labels(shardeal_dataset *dataset, split self, const double *weights,
                                       uint64_t seed, shardeal_dataset **parts,
                                       shardeal_error *error) {
  shd_cluster *cluster = shd_dataset_cluster(dataset);
  shd_input input = {0};
  shd_region table = {0};
  self.size = dataset->view.size;
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status && (self.count < 1 || !weights))
    status = shardeal_fail(error, BAD, "it needs at least one weight");
  if (!status) status = shd_input_find_number(dataset, self.field, &input, error);
  self.sums = shd_allocate((int64_t)self.count + 1, sizeof *self.sums, &status, error);
  if (!status) status = shd_proportion_sums(weights, self.count, self.sums, error);
  uint64_t hash = shd_hash_text(
      shd_hash(shd_hash(shd_dataset_hash(dataset), seed), self.keeps_groups), self.field);
  if (!status) hash = shd_hash_bytes(hash, weights, (size_t)self.count * sizeof *weights);
  status =
      shd_match(&cluster->job, status, "the view, the field, the weights or the seed", hash, error);
  status = shd_table_open(cluster, status, self.size, sizeof *self.parts, &table,
                          shd_dataset_notes(dataset), error);
  self.parts = (int32_t *)(void *)table.data;
  if (!status && input.values.field)
    status = fill_table(&self, dataset, &input, seed, shd_table_is_mine(cluster, &table), error);
  status =
      shd_dataset_partition(dataset, status, part_in_table, self.parts, self.count, parts, error);
  if (!status) status = shd_check_overlap(dataset, status, parts, self.count, error);
  shd_region_free(&table);
  free(self.sums);
  return shd_dataset_leave(dataset, shd_in_context(error, status, "split"));
}

shardeal_status shardeal_dataset_split_by(shardeal_dataset *dataset, const char *field,
                                          const double *weights, int count, uint64_t seed,
                                          shardeal_dataset **parts, shardeal_error *error) {
  split self = {.field = field, .keeps_groups = true, .count = count};
  return split_by_labels(dataset, self, weights, seed, parts, error);
}

shardeal_status shardeal_dataset_split_stratified(shardeal_dataset *dataset, const char *field,
                                                  const double *weights, int count, uint64_t seed,
                                                  shardeal_dataset **parts, shardeal_error *error) {
  split self = {.field = field, .count = count};
  return split_by_labels(dataset, self, weights, seed, parts, error);
}
