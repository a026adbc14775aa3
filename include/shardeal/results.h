/* Results: what a model computed from batches, written as a data set in rising order of id.
 *
 * The file has the caller's fields and the field `id`. Its values depend neither on the order, nor
 * on the dealing, nor on the rank count. Until the commit, each rank keeps its part in a file
 * without a name, in the folder of the path. docs/results.md has an example.
 *
 * Workers, whose batches come from samplers with the option as-rank, count as ranks here. They meet
 * through the path's folder. */
#ifndef SHARDEAL_RESULTS_H
#define SHARDEAL_RESULTS_H

#include <shardeal/dataset.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shardeal_results shardeal_results;

/* One field's values for one batch. They are laid out as a field of the batch is: [size, ...] per
 * sample, [rows, ...] on a level, and [size, longest, ...] on a padded one. So they have rows for
 * filler, padding and markers too. But the padding at the end of static shapes may be left out. */
typedef struct shardeal_result {
  const char *name;
  const char *level; /* one of the batch's; NULL or "sample" for one row per sample */
  shardeal_type type;
  int ndim;
  int64_t shape[SHARDEAL_MAX_AXES];
  const void *values; /* C order, native byte order */
} shardeal_result;

/* Collective; the view and the path must match. Begins the results for a data set or view. All
 * ranks must see the path's folder. Of the options it reads `timeout`, which defaults to the data
 * set's, and `as-rank`, by which a worker takes part even if it puts no batch. */
SHARDEAL_CHECKED shardeal_status shardeal_results_open(shardeal_dataset *dataset, const char *path,
                                                       const shardeal_options *options,
                                                       shardeal_results **results,
                                                       shardeal_error *error);

/* Copies the rows of the batch's real samples, without markers. A rank may call it any number of
 * times, or never. Every call has the same fields, in any order, with the same types, levels and
 * row shapes; for an empty batch they only have to be empty.
 *
 * A call that is refused as SHARDEAL_ERROR_ARGUMENT changes nothing. Any other failure also fails
 * the commit, on all ranks. */
SHARDEAL_CHECKED shardeal_status shardeal_results_put(shardeal_results *results,
                                                      const shardeal_batch *batch,
                                                      const shardeal_result *fields, int count,
                                                      shardeal_error *error);

/* Whether the commit merges with other workers. Once a batch has come, its sampler's as-rank
 * decides that: a worker that takes all samples writes alone. */
SHARDEAL_API bool shardeal_results_are_of_workers(const shardeal_results *results);

/* Collective. Writes the file, in place of any file at the path. An id that came twice is an error.
 * Afterwards the results can only be asked for their notes, and closed. */
SHARDEAL_CHECKED shardeal_status shardeal_results_commit(shardeal_results *results,
                                                         shardeal_error *error);

/* What the user should know after a commit: how many of the view's ids never came, and how many
 * others did. Notes are numbered from 0, and are the same on all ranks. NULL after the last. */
SHARDEAL_API const char *shardeal_results_note(const shardeal_results *results, int number);

/* In place of the commit, on a rank that can't go on. It waits for no other rank. Their commit
 * fails with SHARDEAL_ERROR_CLOSED, and no file appears. */
SHARDEAL_API void shardeal_results_discard(shardeal_results *results);

/* Collective. Frees the results, and discards them unless they were committed. */
SHARDEAL_API void shardeal_results_close(shardeal_results *results);

#ifdef __cplusplus
}
#endif
#endif
