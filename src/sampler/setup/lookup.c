/* Under as-rank, a batch's totals take the rows of samples that this process never builds. Few
 * programs ask for them, so a level is counted when the first batch is asked. That may be after the
 * sampler is closed, so the lookup has the part of a setup that counts rows for itself. */
#include "batch/batch.h"
#include "sampler/setup/setup.h"

#include <unistd.h>

typedef struct lookup {
  shd_row_lookup shared;
  shd_setup setup;
  pid_t process; /* a forked child may inherit batches, but not MPI, HDF5 or OpenMP */
} lookup;

/* The job has one rank, so nothing here waits for another. */
static shardeal_status count(shd_setup *setup, const char *level, const int32_t **counts,
                             shardeal_error *error) {
  shardeal_status status = shd_dataset_enter(setup->view, NULL, "to count rows", error);
  if (!status) status = shd_setup_row_counts(setup, level, counts, error);
  return shd_dataset_leave(setup->view, status);
}

static const int32_t *find_rows(shd_row_lookup *shared, const char *level) {
  lookup *self = (lookup *)shared;
  shd_setup *setup = &self->setup;
  const int32_t *counts = NULL;
  shardeal_error error = {.message = "it was not read before the fork"};
  if (self->process != getpid())
    counts = setup->row_counts[shardeal_schema_find_level(setup->delivered.schema, level)];
  else if (count(setup, level, &counts, &error))
    counts = NULL;
  if (!counts)
    shd_note(shd_dataset_notes(setup->view), "the total of level '%s' is not known: %s", level,
             error.message);
  return counts;
}

static void close_lookup(shd_row_lookup *shared) {
  shd_setup *setup = &((lookup *)shared)->setup;
  if (((lookup *)shared)->process != getpid()) return;
  shd_delivered_free(&setup->delivered);
  shardeal_dataset_close(setup->view);
  shardeal_options_destroy(setup->options);
  free(shared);
}

shardeal_status shd_setup_open_lookup(shd_setup *setup, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  lookup *self = shd_allocate(1, sizeof *self, &status, error);
  if (!self) return status;
  self->shared = (shd_row_lookup){1, find_rows, close_lookup};
  self->process = getpid();
  setup->lookup = &self->shared;
  shd_setup *own = &self->setup;
  own->view = shd_dataset_retain(setup->view);
  own->cluster = setup->cluster;
  status = shd_options_copy(setup->options, &own->options, error);
  if (status) return status;
  shardeal_options_set_progress(own->options, NULL, NULL); /* its context may not last */
  own->settings = shd_settings_of(own->options);
  return shd_delivered_open(&own->delivered, shd_dataset_origin(own->view, own->settings), error);
}
