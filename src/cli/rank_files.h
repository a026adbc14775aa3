/* A folder with a file per rank, rank-R.SUFFIX, that records the steps of a run. */
#pragma once

#include "command.h"

/* A step's place in a run. */
typedef struct cli_place {
  int64_t epoch, step;
} cli_place;

static inline bool cli_is_before(cli_place a, cli_place b) {
  return a.epoch < b.epoch || (a.epoch == b.epoch && a.step < b.step);
}

/* The files that one process writes: those of the ranks first .. first + count, of `ranks`. */
typedef struct cli_rank_files {
  const char *folder;
  int first, count, ranks;
} cli_rank_files;

typedef struct cli_rank_format {
  const char *suffix;
  /* Takes the steps from `start` on out of a file. It changes no file that has none of them. */
  shardeal_status (*rewind)(const char *path, cli_place start, shardeal_error *error);
} cli_rank_format;

/* Makes the folder, and takes out of the old files all that a run from `start` will write again:
 * the steps of a run that was killed after its last save, or at the very beginning the whole files.
 * Whoever writes rank 0's file also sees to those of ranks that this run doesn't have. */
shardeal_status cli_rank_files_prepare(const cli_rank_files *files, const cli_rank_format *format,
                                       cli_place start, shardeal_error *error);

/* Whether a path leads to one of a folder's rank files. */
bool cli_is_rank_file(const char *folder, const cli_rank_format *format, const char *path);

/* The path of a rank's file. It fits, once cli_rank_files_prepare has succeeded. */
void cli_rank_file_path(const cli_rank_files *files, const cli_rank_format *format, int rank,
                        char path[PATH_MAX]);
