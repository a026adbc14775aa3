/* The inside of a data set. All its views share one root. */
#ifndef SHD_DATASET_H
#define SHD_DATASET_H

#include "plan/view.h"
#include "store/store.h"

#include <shardeal/dataset.h>
#include <stdatomic.h>

typedef struct shd_root {
  shd_cluster cluster;
  shardeal_options *options;
  const shd_settings *settings;
  shd_source *source;
  shd_files *files;        /* the source, if it is files */
  shardeal_schema *schema; /* the fields chosen at opening: those that records hold */
  shd_layout layout;
  shd_store store;
  shd_region row_counts[SHARDEAL_MAX_LEVELS]; /* by the catalog's levels, as they are asked for */
  shd_notes notes;
} shd_root;

struct shardeal_dataset {
  atomic_long references;
  shd_root *root;
  shardeal_dataset *parent; /* NULL for the one that owns the root */
  shd_view view;
  shd_region ids; /* of a subset */
  shardeal_schema *schema;
  int *stored; /* for each field, its number in the root's schema */
};

/* Collective and agreed. The steps that begin and end the opening of any data set. In between, the
 * caller sets the root's source and schema. Neither leaves a data set if it fails. */
shardeal_status shd_dataset_begin(MPI_Comm comm, const shardeal_options *options,
                                  shardeal_dataset **dataset, shardeal_error *error);
shardeal_status shd_dataset_end(shardeal_dataset **dataset, shardeal_status status,
                                shardeal_error *error);

shardeal_dataset *shd_dataset_retain(shardeal_dataset *dataset);

/* Local. The view that the options `fields`, `split` and `part` make; perhaps the data set itself.
 */
shardeal_status shd_dataset_narrow(shardeal_dataset *dataset, const shd_settings *settings,
                                   shardeal_dataset **view, shardeal_error *error);

/* Collective and agreed. The same samples by ascending id; perhaps the data set itself. */
shardeal_status shd_dataset_sorted(shardeal_dataset *dataset, shardeal_dataset **view,
                                   shardeal_error *error);

shardeal_status shd_root_check_id(const shd_root *root, int64_t id, shardeal_error *error);

/* The stored name of a view's field; any other name stays as it is. */
const char *shd_dataset_stored_name(const shardeal_dataset *dataset, const char *name);

/* Collective and agreed. A table of a field that has one number per sample, as doubles. */
shardeal_status shd_root_numbers(shd_root *root, const char *field, shd_region *table,
                                 shardeal_error *error);

/* Local. Visits the values of a field in this rank's share of the samples, in order and converted
 * to int64. */
shardeal_status shd_root_scan_labels(shd_root *root, const char *field,
                                     shardeal_status (*visit)(void *context, const int64_t *labels,
                                                              int64_t count, shardeal_error *error),
                                     void *context, shardeal_error *error);

#endif
