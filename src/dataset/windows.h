/* A view whose samples are anchors in a series, with fields that reach their neighbours. */
#pragma once

#include "dataset/dataset.h"

/* Collective and agreed. The view that the options windows, windows-by and across-files
 * make. */
shardeal_status shd_dataset_windows(shardeal_dataset *dataset, shardeal_status status,
                                    const shd_settings *settings, shardeal_dataset **view,
                                    shardeal_error *error);

/* Local. Refuses parts of a view with windows that share a step, unless the view allows it. After a
 * failure there are no parts. */
shardeal_status shd_check_overlap(const shardeal_dataset *dataset, shardeal_status status,
                                  shardeal_dataset **parts, int count, shardeal_error *error);
