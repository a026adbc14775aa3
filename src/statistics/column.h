/* A per-sample field's values, in the order of a view. */
#ifndef SHD_COLUMN_H
#define SHD_COLUMN_H

#include "dataset/dataset.h"

/* Collective and agreed. A rank that has no use for the values passes NULL. */
shardeal_status shd_read_column(shardeal_dataset *dataset, shardeal_status status,
                                const shd_whereabouts *field, void *values, shardeal_error *error);

#endif
