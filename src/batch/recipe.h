/* A recipe says how records become the batches of a spec. It holds what the output options mean. */
#ifndef SHD_RECIPE_H
#define SHD_RECIPE_H

#include "base/settings.h"
#include "batch/record.h"
#include "batch/remap.h"
#include "batch/spec.h"

/* How one delivered field is made. */
typedef struct shd_ingredient {
  int stored;            /* the field in the records */
  int64_t total_columns; /* to draw from; 0 without the option `columns` */
  bool is_remapped, is_one_hot;
  shd_remap remap;
  int64_t classes; /* 0 while it is not known */
} shd_ingredient;

typedef struct shd_recipe {
  const shd_layout *layout;
  shardeal_spec *spec;
  shd_ingredient *ingredients;            /* by delivered field */
  int stored_levels[SHARDEAL_MAX_LEVELS]; /* by delivered level */
} shd_recipe;

/* Starts a recipe for the fields of `view`, which are those numbered stored[] in the layout, or for
 * NULL those of the same names. The caller then supplies what only the whole data set can tell, the
 * remap tables and missing class counts, and finishes it. */
shardeal_status shd_recipe_start(shd_recipe *recipe, const shd_layout *layout,
                                 const shardeal_schema *view, const int *stored,
                                 const shd_settings *settings, shardeal_error *error);
shardeal_status shd_recipe_finish(shd_recipe *recipe, const shd_settings *settings,
                                  shardeal_error *error);
void shd_recipe_free(shd_recipe *recipe);

#endif
