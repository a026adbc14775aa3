/* Making views of a data set. */
#pragma once

#include "dataset/dataset.h"

/* Local. The view that the options `fields`, `split` and `part` make, or the data set itself. */
shardeal_status shd_dataset_narrow(shardeal_dataset *dataset, const shd_settings *settings,
                                   shardeal_dataset **view, shardeal_error *error);

/* Collective and agreed. Deals the view's samples to `count` views, in which they keep their order.
 * `part_of` must give every rank the same answer. After a failure there are no views. */
typedef int (*shd_part_of)(const void *context, int64_t place, shd_id id);
shardeal_status shd_dataset_partition(shardeal_dataset *dataset, shardeal_status status,
                                      shd_part_of part_of, const void *context, int count,
                                      shardeal_dataset **parts, shardeal_error *error);

/* Collective and agreed. The samples at whose places a table, which is published here, has a 1. */
shardeal_status shd_dataset_keep(shardeal_dataset *dataset, shardeal_status status,
                                 const char *keeps, const char *step, shardeal_dataset **view,
                                 shardeal_error *error);

/* Local. If a new view is empty, and `parent` was not, it remembers the step that made it. It may
 * be NULL. */
void shd_dataset_blame(shardeal_dataset *view, const shardeal_dataset *parent, const char *step,
                       bool is_noted);

/* Collective and agreed. The same samples by ascending id; perhaps the data set itself. */
shardeal_status shd_dataset_sorted(shardeal_dataset *dataset, shardeal_dataset **view,
                                   shardeal_error *error);

/* Local. A view of all the parent's samples, with room for `fields` fields and no schema
 * yet. It treats `status` as shd_allocate does, but may return a view to close after a failure. */
shardeal_dataset *shd_dataset_child(shardeal_dataset *parent, int fields, shardeal_status *status,
                                    shardeal_error *error);

/* Local. A bit for each id, set for those of the view. The caller frees it. */
uint8_t *shd_dataset_members(const shardeal_dataset *dataset, shardeal_status *status,
                             shardeal_error *error);
