/* A list of HDF5 files as one source. */
#pragma once

#include "cluster/cluster.h"
#include "source/source.h"

/* Starts out zeroed. Close the source and destroy the schema also after a failure. */
typedef struct shd_opened_files {
  shd_source *source;
  shardeal_schema *chosen; /* the part of the catalog that the settings choose */
  /* A chosen field means something else in some file: it has other units, categories or the like.
   * Only joining the files one by one gives its values. */
  bool differ;
} shd_opened_files;

/* Collective and agreed. */
shardeal_status shd_files_open(shd_cluster *cluster, const char *const *paths, int count,
                               const shd_settings *settings, int64_t slab_bytes,
                               shd_opened_files *opened, shd_notes *notes, shardeal_error *error);
