/* Hashes of what samples hold. */
#pragma once

#include "choosing/measure.h"

/* Starts out zeroed. */
typedef struct shd_contents {
  int count;
  shd_input *inputs;
  struct shd_ingredient *ingredients; /* by input */
  shd_buffer room;
} shd_contents;

void shd_contents_free(shd_contents *contents);

/* A word for each of a run's values of an input. Words are equal where the values are, and all
 * NaNs have one word. It treats `status` as shd_allocate does. */
const uint64_t *shd_run_words(const shd_run_values *run, const shd_input *input, shd_buffer *room,
                              shardeal_status *status, shardeal_error *error);

/* An identity tells samples apart by their exact values. That two of 10^12 different samples share
 * one has a chance of about 10^-15. */
typedef struct shd_identity {
  uint64_t words[2];
} shd_identity;

/* Local. Without names, it takes the view's fields, but for flags and the number of the part. */
shardeal_status shd_identities_open(shd_contents *contents, const shardeal_dataset *dataset,
                                    const char *const *names, int count, shardeal_error *error);
/* A measure's `take`, whose context is the contents. */
shardeal_status shd_identities_take(void *contents, const shd_run *run, void *identities,
                                    shardeal_error *error);

/* A lot is the uint64_t by which a stable split places a sample. It stays the same whatever joins
 * the sample in a data set, and must never change between releases. */

/* Local. `by` may be NULL. */
shardeal_status shd_lots_open(shd_contents *contents, const shardeal_dataset *dataset,
                              const char *by, shardeal_error *error);
shardeal_status shd_lots_take(shd_contents *contents, const shd_run *run, uint64_t *lots,
                              shardeal_error *error);
