/* Under as-rank, a batch's totals take the rows of samples that this process never builds. Few
 * programs ask for them, so a level is counted when the first batch is asked. That may be after the
 * sampler is closed, so the lookup has the part of a setup that counts rows for itself. */
#include "batch/batch.h"
#include "sampler/setup/setup.h"

typedef struct lookup {
  shd_row_lookup shared;
  shd_setup setup;
} lookup;

/* The job has one rank, so nothing here waits for another. */
static const int32_t *find_rows(shd_row_lookup *shared, const char *level) {
  shd_setup *setup = &((lookup *)shared)->setup;
  const int32_t *counts = NULL;
  shardeal_error error;
  shardeal_status status = shd_dataset_enter(setup->view, NULL, "to count rows", &error);
  if (!status) status = shd_setup_row_counts(setup, level, &counts, &error);
  if (status)
    shd_note(shd_dataset_notes(setup->view), "the total of level '%s' is not known: %s", level,
             error.message);
  shd_dataset_leave(setup->view, status);
  return counts;
}

static void close_lookup(shd_row_lookup *shared) {
  shd_setup *setup = &((lookup *)shared)->setup;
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
