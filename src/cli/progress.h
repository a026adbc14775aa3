/* A progress bar on rank 0's stderr. On a terminal it is redrawn in place. Elsewhere, as in a job's
 * log, it is a line now and then. It is local, and holds nothing that needs freeing. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include "command.h"

typedef struct cli_progress {
  const char *label, *unit;
  int64_t total, first, done;
  double started, next_drawing;
  bool shown, in_place;
} cli_progress;

/* `total` is -1 where it is not known. `unit` is a plural, such as "samples"; NULL for bytes; or
 * "" to show the share alone. */
cli_progress cli_progress_start(const cli_call *call, const char *label, int64_t total,
                                const char *unit);

/* Counts `done` as finished before the start, so that it doesn't enter the rate. */
void cli_progress_resume(cli_progress *progress, int64_t done);

/* Sets how much is done in all. Cheap enough to call at every step. */
void cli_progress_update(cli_progress *progress, int64_t done);

/* Draws the last state, and ends the line. Leave it out after a failure. */
void cli_progress_finish(cli_progress *progress);

#endif
