/* Where workers, which have no MPI between them, hand their results to the first of them: a private
 * folder beside the output. It exists from the first commit or discard to the last.
 *
 * Each worker leaves a file there, and all that it says is in the file's name, because a listing is
 * what shared file systems keep current. The first worker's file calls, with a random number. The
 * others' files hold their pieces, and they answer by renaming those. So a piece counts only if its
 * worker is still waiting, and what a killed job has left never does. The first worker then renames
 * the pieces as merged.
 *
 * A worker that fails or discards leaves a failure, with the cause. The others take it over, and
 * the last removes all. A failure from before this process began is another job's. */
#pragma once

#include "base/memory.h"
#include "base/settings.h"

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

/* What a file's name says. */
typedef struct shd_card {
  uint64_t kind, job, worker, own, answer;
} shd_card;

typedef struct shd_meeting {
  char folder[PATH_MAX + 64];
  const char *path;
  uid_t owner;
  double began; /* this process, on the file system's clock */
  double timeout;
  int64_t workers; /* 0 unless this process has joined */
  shd_card own;
  bool has_arrived; /* its file was made */
  shd_card *cards;  /* the folder's latest listing */
  int64_t card_count;
  shd_buffer listing;
} shd_meeting;

/* Touches nothing. `path` is the output's, is absolute, and outlives the meeting. `scratch` is a
 * file that was just made in its folder. */
shardeal_status shd_meeting_open(shd_meeting *meeting, const char *path, int scratch,
                                 double timeout, shardeal_error *error);
void shd_meeting_close(shd_meeting *meeting);

/* Takes a worker's place. If this worker has left an earlier meeting at this path with a failure,
 * it waits until the others have left that one too. */
shardeal_status shd_meeting_join(shd_meeting *meeting, shd_rank_of place, shardeal_error *error);

/* Makes this worker's file, to write. Close it before waiting. */
shardeal_status shd_meeting_arrive(shd_meeting *meeting, FILE **piece, shardeal_error *error);

/* For the first worker. Waits until all others have answered. */
shardeal_status shd_meeting_call(shd_meeting *meeting, shardeal_error *error);

/* Then: opens another worker's piece, to read and write. */
shardeal_status shd_meeting_piece(shd_meeting *meeting, int64_t worker, FILE **piece,
                                  shardeal_error *error);

/* Then: fails if a worker has given up in the meantime. */
shardeal_status shd_meeting_recount(shd_meeting *meeting, shardeal_error *error);

/* Then: tells the others that the output is in its place, with a few bytes for each. */
void shd_meeting_dismiss(shd_meeting *meeting, const void *news, size_t bytes);

/* For the others. Answers the call, and waits for that. */
shardeal_status shd_meeting_answer(shd_meeting *meeting, void *news, size_t bytes,
                                   shardeal_error *error);

/* Ends a worker's part, whatever the status, and waits for nobody. */
void shd_meeting_leave(shd_meeting *meeting, shardeal_status status, const shardeal_error *error);

/* For whoever has written the output. Removes what earlier jobs have left. */
void shd_meeting_sweep(shd_meeting *meeting);
