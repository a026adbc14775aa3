/* A data set as the sampler sees it: a view of some fields and samples, on a root that is opaque.
 */
#pragma once

#include "derive/delivered.h"
#include "plan/view.h"
#include "store/store.h"

#include <shardeal/dataset.h>
#include <stdatomic.h>

typedef struct shd_root shd_root;

/* What a view with windows, and the views that are made from it, have in common. */
typedef struct shd_windows {
  shd_offsets reach;
  uint8_t *is_anchor; /* bits, by id */
  int count;
  shd_offsets offsets[];
} shd_windows;

struct shardeal_dataset {
  atomic_long references;
  shd_root *root;
  shardeal_dataset *parent; /* NULL for the one that owns the root */
  shd_view view;
  shd_region ids; /* of a subset */
  shardeal_schema *schema;
  shd_provenance *from;       /* by field */
  shd_region values;          /* of the field that this very view assigns */
  const shd_windows *windows; /* or NULL */
  shd_windows *own_windows;   /* if this very view makes them */
  uint64_t added_hash;        /* of the values and offsets that it and its parents add */
  bool may_overlap;           /* the parts of a split of this very view */
  char emptied_by[208];       /* if this very view left no samples */
};

shardeal_dataset *shd_dataset_retain(shardeal_dataset *dataset);
shd_cluster *shd_dataset_cluster(const shardeal_dataset *dataset);
shd_notes *shd_dataset_notes(const shardeal_dataset *dataset);
const shardeal_options *shd_dataset_options(const shardeal_dataset *dataset);
const shd_source *shd_dataset_source(const shardeal_dataset *dataset);
const shd_layout *shd_dataset_layout(const shardeal_dataset *dataset); /* of its records */
const shd_store *shd_dataset_store(const shardeal_dataset *dataset);   /* NULL until it has all */

static inline bool shd_dataset_spills(const shardeal_dataset *dataset) {
  return shd_settings_of(shd_dataset_options(dataset))->spill;
}

/* Collective and agreed. Views share their communicator and their tables, so threads take turns at
 * each public collective call, which `call` names. It has the time-out of its options, if they have
 * one. Leaving follows whatever the status, and passes that of the call through. */
shardeal_status shd_dataset_enter(shardeal_dataset *dataset, const shardeal_options *options,
                                  const char *call, shardeal_error *error);
shardeal_status shd_dataset_leave(shardeal_dataset *dataset, shardeal_status status);

/* Collective and agreed. Of the whole data set. The first call reads some samples. */
shardeal_status shd_dataset_digest(shardeal_dataset *dataset, shd_digest *digest,
                                   shardeal_error *error);

/* Tells views apart, by their samples and their fields. */
uint64_t shd_dataset_hash(const shardeal_dataset *dataset);

shardeal_status shd_check_id_list(const shd_id *ids, int64_t count, shardeal_error *error);
shardeal_status shd_dataset_check_id(const shardeal_dataset *dataset, shd_id id,
                                     shardeal_error *error);

/* What a delivered schema of this view is made from. */
shd_origin shd_dataset_origin(const shardeal_dataset *dataset, const shd_settings *settings);

/* Where a field's values are: in the source, under the name that `field` has, or in a table. */
typedef struct shd_whereabouts {
  const shardeal_schema *schema; /* that `field` belongs to */
  const shardeal_field *field;
  const char *assigned; /* by id; NULL for a field of the source */
  double factor;        /* that converts them to the view's units; 0 for none */
} shd_whereabouts;

/* Finds a field of the view, or else an assigned or stored one that the view leaves out. */
shardeal_status shd_dataset_find(const shardeal_dataset *dataset, const char *name,
                                 shd_whereabouts *found, shardeal_error *error);

/* The same for its flag. `flag` is zeroed if all samples have the field. */
shardeal_status shd_dataset_find_flag(const shardeal_dataset *dataset, const char *name,
                                      shd_whereabouts *flag, shardeal_error *error);

/* The name by which those find the field that fills a role, or NULL. */
shardeal_status shd_dataset_find_role(const shardeal_dataset *dataset, shardeal_field_role role,
                                      const char **name, shardeal_error *error);
