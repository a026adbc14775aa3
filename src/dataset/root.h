/* The root: what all views of a data set share. Only this folder looks inside it. */
#pragma once

#include "dataset/dataset.h"

#include <pthread.h>

#define SHD_COUNTED_VIEWS 32

/* A table of counts.h. */
typedef struct shd_kept_table {
  struct shd_kept_table *next;
  uint64_t key;
  shd_region region;
  bool has_uncountable;
  int64_t view_count;
  uint64_t views[SHD_COUNTED_VIEWS]; /* the identities of the last ones whose samples it has */
} shd_kept_table;

struct shd_root {
  shd_cluster cluster;
  shardeal_options *options;
  const shd_settings *settings;
  shd_source *source;
  /* What a joined source is made of: other data sets and the view of them all, or else files. */
  int part_count;
  shardeal_dataset **parts;
  shd_view_piece *pieces;
  shd_source **files;
  shardeal_schema *schema; /* the fields chosen at opening: those that records hold */
  shd_layout layout;
  shd_store store;
  bool is_loaded; /* all ranks know that the store has all samples */
  shd_kept_table *tables;
  atomic_bool has_wrong_count; /* in one of them */
  shd_digest digest;
  bool has_digest;
  shd_notes notes;
  pthread_mutex_t lock; /* recursive; held during a collective call */
  int calls;            /* that are under way, one inside the other */
};

/* Collective and agreed. The steps that begin and end the opening of any data set. In between, the
 * caller sets the root's source, schema and layout. Neither leaves a data set if it fails. */
shardeal_status shd_dataset_begin(MPI_Comm comm, const shardeal_options *options,
                                  shardeal_dataset **dataset, shardeal_error *error);
shardeal_status shd_dataset_end(shardeal_dataset **dataset, shardeal_status status,
                                shardeal_error *error);

/* Hands out a finished data set or view, or none. */
shardeal_status shd_keep_if_whole(shardeal_dataset **dataset, shardeal_status status);
