/* What the options remap and one-hot need to know about a whole field. */
#include "dataset/kept.h"
#include "dataset/tables.h"
#include "sampler/setup/setup.h"

#define WHAT "to survey the labels"

static shardeal_status note_largest(void *largest, const int64_t *labels, int64_t count,
                                    shardeal_error *error) {
  for (int64_t i = 0; i < count; i++) {
    if (labels[i] < 0)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "the label %" PRId64
                           " is out of range: one-hot needs labels from 0, which "
                           "the option remap makes",
                           labels[i]);
    *(int64_t *)largest = shd_max(*(int64_t *)largest, labels[i]);
  }
  return SHARDEAL_OK;
}

typedef struct labelled {
  shd_setup *setup;
  const char *field;
} labelled;

static shardeal_status find_largest(void *context, shd_range members, void *largest,
                                    shardeal_error *error) {
  (void)members;
  const labelled *self = context;
  shardeal_status status =
      shd_dataset_scan_labels(self->setup->view, self->field, note_largest, largest, error);
  return shd_allreduce(&self->setup->cluster->job, status, WHAT, largest, 1, MPI_MAX, error);
}

static shardeal_status count_classes(shd_setup *setup, const char *field, int64_t *classes,
                                     shardeal_error *error) {
  shd_view whole = shd_view_whole(shd_dataset_source(setup->view)->extent.samples);
  shardeal_schema *wanted = NULL;
  shd_whereabouts found = {0};
  shardeal_status status = shd_dataset_find(setup->view, field, &found, error);
  if (!status)
    status = shd_schema_choose(found.schema, &(const char *){found.field->name}, 1, &wanted, error);
  int64_t largest = 0;
  shd_kept_pass pass = {"classes",
                        shd_hash_whereabouts(0, setup->view, &found),
                        &(shd_member_scan){setup->view, &whole, .wanted = wanted},
                        {(char *)&largest, sizeof largest, .is_shared = false},
                        find_largest,
                        .context = &(labelled){setup, field}};
  status = shd_kept_pass_make(&pass, status, error);
  shardeal_schema_destroy(wanted);
  *classes = shd_add(largest, 1);
  return status;
}

static shardeal_status note_values(void *remap, const int64_t *labels, int64_t count,
                                   shardeal_error *error) {
  return shd_remap_add(remap, labels, count, error);
}

/* The ranks take turns. One that has nothing new by then is passed over, so a small vocabulary
 * takes few turns. */
shardeal_status shd_unite_remaps(shd_team *job, shardeal_status status, const shd_remap *own,
                                 shd_remap *remap, shardeal_error *error) {
  shd_buffer told = {0};
  int64_t unknown_count = own->count;
  int64_t *unknown = shd_duplicate(own->values.data, own->count, sizeof *unknown, &status, error);
  if (!status) status = shd_remap_add(remap, NULL, 0, error);
  for (;;) {
    int64_t kept = 0;
    for (int64_t i = 0; !status && i < unknown_count; i++)
      if (unknown[i] != 0 && shd_remap_number(remap, unknown[i]) == 0) unknown[kept++] = unknown[i];
    unknown_count = kept;
    int64_t speaker = kept ? job->rank : job->size, count = kept;
    status = shd_allreduce(job, status, WHAT, &speaker, 1, MPI_MIN, error);
    if (status || speaker == job->size) break;
    status = shd_broadcast(job, status, WHAT, &count, sizeof count, (int)speaker, error);
    int64_t *values = speaker == job->rank
                          ? unknown
                          : shd_buffer_reserve(&told, count, sizeof *values, &status, error);
    status = shd_broadcast(job, status, WHAT, values, count * (int64_t)sizeof *values, (int)speaker,
                           error);
    if (!status) status = shd_remap_add(remap, values, count, error);
  }
  free(unknown);
  shd_buffer_free(&told);
  return status;
}

/* The ranks' ranges follow one another in rank order, and so do first appearances. */
static shardeal_status build_remap(shd_setup *setup, const char *field, shd_remap *remap,
                                   shardeal_error *error) {
  shd_remap own = {0};
  shardeal_status status = shd_dataset_scan_labels(setup->view, field, note_values, &own, error);
  status = shd_unite_remaps(&setup->cluster->job, status, &own, remap, error);
  shd_remap_free(&own);
  return status;
}

static shardeal_status survey_field(shd_setup *setup, int number, shardeal_error *error) {
  shd_label_need need = setup->delivered.fields[number].label_need;
  const char *name = setup->view->schema->fields[number].name;
  shd_labels *labels = &setup->labels[number];
  if (need == SHD_NO_LABELS) return SHARDEAL_OK;
  if (need == SHD_LARGEST_LABEL) return count_classes(setup, name, &labels->classes, error);
  shardeal_status status = build_remap(setup, name, &labels->remap, error);
  labels->classes = labels->remap.count;
  return status;
}

shardeal_status shd_setup_labels(shd_setup *setup, shardeal_error *error) {
  int fields = setup->view->schema->field_count, needs = 0;
  for (int f = 0; f < fields; f++) needs += setup->delivered.fields[f].label_need != SHD_NO_LABELS;
  if (!needs) return SHARDEAL_OK;
  shd_team *job = &setup->cluster->job;
  shardeal_status status = SHARDEAL_OK;
  setup->labels = shd_allocate(fields, sizeof *setup->labels, &status, error);
  status = shd_agree(job, status, WHAT, error);
  for (int f = 0; !status && f < fields; f++) status = survey_field(setup, f, error);
  if (status) return status;
  shd_origin origin = setup->delivered.origin;
  origin.labels = setup->labels;
  return shd_agree(job, shd_setup_describe(setup, origin, error), WHAT, error);
}
