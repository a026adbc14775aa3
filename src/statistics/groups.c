#include "statistics/groups.h"

/* An input on its way from a run into a group's. */
typedef struct shd_strand {
  const shardeal_field *field; /* or NULL */
  int level;                   /* in the view */
  int64_t starts[SHD_RUN], rows[SHD_RUN];
  shd_buffer values;
} strand;

typedef struct member {
  int32_t sample, row;
} member;

shardeal_status shd_groups_open(shd_groups *groups, shardeal_dataset *view, const char *by,
                                const shd_input *inputs, int input_count, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  if (inputs[input_count - 1].values.field->row_elements != 1)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "field '%s' doesn't have one number in a row", by);
  groups->input_count = input_count;
  groups->level_count = view->schema->level_count;
  groups->strands = shd_allocate(input_count, sizeof *groups->strands, &status, error);
  groups->inputs = shd_allocate(input_count, sizeof *groups->inputs, &status, error);
  groups->rows = shd_allocate(groups->level_count, sizeof *groups->rows, &status, error);
  for (int i = 0; !status && i < input_count; i++) {
    const shd_whereabouts *found = &inputs[i].values;
    const char *level =
        found->field ? shardeal_schema_level(found->schema, found->field->level) : NULL;
    groups->strands[i].field = found->field;
    groups->level = groups->strands[i].level = shardeal_schema_find_level(view->schema, level);
  }
  status = shd_agree(&shd_dataset_cluster(view)->job, status, "to find the groups", error);
  return status ? status : shardeal_dataset_values(view, by, NULL, &groups->values, error);
}

void shd_groups_free(shd_groups *groups) {
  for (int i = 0; groups->strands && i < groups->input_count; i++)
    shd_buffer_free(&groups->strands[i].values);
  shardeal_values_destroy(groups->values);
  free(groups->strands);
  free(groups->inputs);
  free(groups->rows);
  shd_buffer_free(&groups->numbers);
  shd_buffer_free(&groups->ends);
  shd_buffer_free(&groups->members);
}

/* A counting sort. Sets where each group's members end. */
static shardeal_status sort_members(shd_groups *self, const shd_run *run, shardeal_error *error) {
  const shd_run_values *by = &run->inputs[self->input_count - 1];
  int64_t groups = self->values->count;
  shardeal_status status = SHARDEAL_OK;
  int64_t *numbers = shd_buffer_reserve(&self->numbers, by->count, sizeof *numbers, &status, error);
  int64_t *ends = shd_buffer_reserve(&self->ends, groups + 1, sizeof *ends, &status, error);
  member *members = shd_buffer_reserve(&self->members, by->count, sizeof *members, &status, error);
  if (!status)
    status = shardeal_convert(by->values, self->strands[self->input_count - 1].field->type, numbers,
                              SHARDEAL_INT64, by->count, error);
  if (status) return status;
  memset(ends, 0, (size_t)(groups + 1) * sizeof *ends);
  for (int64_t i = 0; i < by->count; i++)
    ends[(numbers[i] = shd_find_run(self->values->values, groups, numbers[i])) + 1]++;
  for (int64_t g = 0; g < groups; g++) ends[g + 1] += ends[g];
  for (int32_t sample = 0; sample < run->count; sample++)
    for (int32_t row = 0; row < by->rows[sample]; row++)
      members[ends[*numbers++]++] = (member){sample, row};
  return SHARDEAL_OK;
}

static void gather(shd_groups *self, int input, const shd_run *run, const shd_run_values *from,
                   const member *first, const member *end) {
  strand *own = &self->strands[input];
  bool is_more = from != &run->inputs[input],
       is_chosen = self->level >= 0 && own->level == self->level;
  int64_t size = is_more ? (int64_t)sizeof(int64_t) : shd_field_row_bytes(own->field);
  int64_t kept = 0, missing = 0, count = 0;
  for (const member *one = first; one < end; one++) {
    bool is_new = one == first || one->sample != one[-1].sample;
    if (is_new) own->rows[count++] = 0;
    int64_t rows = is_chosen        ? 1
                   : !is_new        ? 0
                   : own->level < 0 ? 1
                                    : run->rows[own->level][one->sample];
    if (from->rows[one->sample] == 0) missing += rows;
    if (from->rows[one->sample] == 0 || rows * size == 0) continue;
    memcpy((char *)own->values.data + kept * size,
           from->values + (own->starts[one->sample] + (is_chosen ? one->row : 0)) * size,
           (size_t)(rows * size));
    own->rows[count - 1] += rows;
    kept += rows;
  }
  int64_t elements = own->field->row_elements;
  self->inputs[input] =
      (shd_run_values){own->values.data, kept * elements, missing * elements, own->rows};
}

static int64_t gather_samples(shd_groups *self, const shd_run *run, const member *first,
                              const member *end) {
  int64_t count = 0;
  for (const member *one = first; one < end; one++) {
    if (one == first || one->sample != one[-1].sample) {
      for (int l = 0; l < self->level_count; l++)
        self->rows[l][count] = l == self->level ? 0 : run->rows[l][one->sample];
      self->ids[count++] = run->ids[one->sample];
    }
    if (self->level >= 0) self->rows[self->level][count - 1]++;
  }
  return count;
}

shardeal_status shd_groups_visit(shd_groups *groups, const shd_run *run, const shd_run_values *more,
                                 shd_group_visit visit, void *context, shardeal_error *error) {
  int last = groups->input_count - 1, count = more ? last + 1 : last;
  shardeal_status status = sort_members(groups, run, error);
  for (int i = 0; !status && i < count; i++) {
    strand *own = &groups->strands[i];
    const shd_run_values *from = i == last ? more : &run->inputs[i];
    if (!own->field) continue;
    for (int64_t sample = 0, start = 0; sample < run->count; start += from->rows[sample++])
      own->starts[sample] = start;
    shd_buffer_reserve(&own->values, from->count,
                       i == last ? sizeof(int64_t) : shardeal_type_size(own->field->type), &status,
                       error);
  }
  const member *members = groups->members.data;
  const int64_t *ends = groups->ends.data;
  for (int64_t g = 0, first = 0; !status && g < groups->values->count; first = ends[g++]) {
    if (first == ends[g]) continue;
    for (int i = 0; i < count; i++)
      if (groups->strands[i].field)
        gather(groups, i, run, i == last ? more : &run->inputs[i], members + first,
               members + ends[g]);
    shd_run own = {gather_samples(groups, run, members + first, members + ends[g]), groups->ids,
                   groups->inputs, groups->rows};
    status = visit(context, g, &own, error);
  }
  return status;
}
