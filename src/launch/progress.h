/* A progress bar on stderr, for the program and the Python extension. On a terminal it is redrawn
 * in place. Elsewhere, as in a job's log, it is a line now and then. It is local, and holds nothing
 * that needs freeing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct shl_progress {
  const char *label, *unit;
  int64_t total, done;
  int64_t first; /* what was done before the start, which doesn't enter the rate */
  double started, next_drawing;
  bool is_shown;
} shl_progress;

/* `total` is -1 where it is not known. `unit` is a plural, such as "samples"; or NULL to show the
 * share alone. */
shl_progress shl_progress_start(bool is_shown, const char *label, int64_t total, const char *unit);

/* Sets how much is done in all. Cheap enough to call at every step. */
void shl_progress_update(shl_progress *progress, int64_t done);

/* Draws the last state, and ends the line. Leave it out after a failure. */
void shl_progress_finish(shl_progress *progress);

/* A bar for each stage of a call. Set the first two members, and zero the rest. */
typedef struct shl_stages {
  bool is_shown;
  double patience; /* seconds: a stage that ends sooner is never shown */
  shl_progress bar;
} shl_stages;

/* A shardeal_progress for such stages. A fraction of 1 ends a stage, and so does the next stage. */
void shl_show_stage(void *stages, const char *stage, double fraction);

/* What makes room for a new line where a bar may hold this one; "" if stderr is no terminal. */
const char *shl_clear_line(void);
