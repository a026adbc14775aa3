/* A data set's samples straight from its files, for a program that copies them. */
#include "dataset/root.h"

#include <shardeal/foreign.h>

#define BAD SHARDEAL_ERROR_ARGUMENT

struct shardeal_reading {
  shd_reading *inner;
  int64_t samples;
  shardeal_samples_visitor visitor;
  void *context;
};

shardeal_status shardeal_reading_open(const shardeal_dataset *dataset, shardeal_reading **reading,
                                      shardeal_error *error) {
  const shd_root *root = dataset->root;
  shardeal_status status = SHARDEAL_OK;
  if (dataset->parent || root->parts || !root->source->start_reading)
    status = shardeal_fail(error, BAD, "a reading needs a whole data set of files");
  shardeal_reading *made = *reading = shd_allocate(1, sizeof *made, &status, error);
  if (!made) return status;
  made->samples = root->source->extent.samples;
  status = root->source->start_reading(root->source, root->schema, &made->inner, error);
  if (status) {
    free(made);
    *reading = NULL;
  }
  return status;
}

static shardeal_status pass_on(void *context, shd_id first_id, const shardeal_samples *samples,
                               shardeal_error *error) {
  (void)first_id;
  const shardeal_reading *reading = context;
  return shd_callback_status(reading->visitor(reading->context, samples, error));
}

shardeal_status shardeal_reading_visit(shardeal_reading *reading, int64_t first, int64_t count,
                                       shardeal_samples_visitor visitor, void *context,
                                       shardeal_error *error) {
  if (first < 0 || count < 0 || first > reading->samples - count)
    return shardeal_fail(error, BAD,
                         "%" PRId64 " samples from %" PRId64
                         " are out of range: the data set has %" PRId64,
                         count, first, reading->samples);
  reading->visitor = visitor;
  reading->context = context;
  return reading->inner->read(reading->inner, &(shd_range){first, first + count}, 1,
                              (shd_visitor){pass_on, reading}, error);
}

void shardeal_reading_close(shardeal_reading *reading) {
  if (reading) reading->inner->close(reading->inner);
  free(reading);
}
