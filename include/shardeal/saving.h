/* Copying a view's samples: to a file, or to the caller. */
#ifndef SHARDEAL_SAVING_H
#define SHARDEAL_SAVING_H

#include <shardeal/foreign.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Collective; the path must match. Writes the view's samples in its order, with all that its schema
 * knows, as an HDF5 file. That appears whole or not at all, in place of any file but one that the
 * data set reads. An empty view is an error. `gzip` is as for shardeal_writer_set_gzip. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_save(shardeal_dataset *dataset, const char *path,
                                                       int gzip, shardeal_error *error);

/* Collective. Rank 0's visitor gets the view's samples in its order, a few MiB at a time, with the
 * fields and levels of its schema. That of the other ranks is called as often, with none. A failure
 * of one ends the call on all. An empty view is an error. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_visit(shardeal_dataset *dataset,
                                                        shardeal_samples_visitor visitor,
                                                        void *context, shardeal_error *error);

#ifdef __cplusplus
}
#endif
#endif
