/* Opening files as a data set, and loading one. */
#pragma once

#include "dataset/dataset.h"

/* Collective and agreed. Loads the data set, once `status` has said that it fits. */
shardeal_status shd_dataset_load(shardeal_dataset *dataset, shardeal_status status,
                                 shardeal_error *error);
