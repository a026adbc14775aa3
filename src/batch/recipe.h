/* A recipe says how records become the batches of a spec: the types, layouts and padding of their
 * arrays. What changes a sample's values is in derive/. */
#pragma once

#include "batch/spec.h"
#include "derive/delivered.h"

typedef struct shd_recipe {
  const shd_delivered *delivered;
  const shd_layout *layout; /* of the records that are collated: the stored or the derived ones */
  shardeal_spec *spec;
  bool *is_direct;                        /* by field: its writer writes it into the batch */
  int stored_levels[SHARDEAL_MAX_LEVELS]; /* by delivered level */
} shd_recipe;

/* Local. `delivered` must outlive the recipe. Free it also after a failure. */
shardeal_status shd_recipe_open(shd_recipe *recipe, const shd_delivered *delivered,
                                shardeal_error *error);
void shd_recipe_free(shd_recipe *recipe);
