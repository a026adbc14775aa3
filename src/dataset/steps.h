/* The times of a series, and where it breaks. */
#pragma once

#include "dataset/dataset.h"

/* Starts out zeroed. Free its region also after a failure. */
typedef struct shd_steps {
  shd_region times; /* by id. Empty if no field is a time */
  bool are_whole;   /* integers stay so, since a double rounds today's nanoseconds */
  int64_t samples;
  double longest; /* step that is no gap */
} shd_steps;

/* Collective and agreed. Of the whole data set, whatever the view. */
shardeal_status shd_steps_find(shardeal_dataset *dataset, shd_steps *steps, shardeal_error *error);

/* The id after the last of those from `first` on that follow each other without a break. */
shd_id shd_steps_end(const shd_steps *steps, shd_id first);
