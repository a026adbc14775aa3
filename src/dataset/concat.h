/* Opening files that differ in their fields. */
#pragma once

#include "dataset/root.h"

/* Collective. Gives a root its source and schema, with each file as a part of its own. */
shardeal_status shd_open_differing_files(shd_root *root, const char *const *paths, int count,
                                         shardeal_error *error);

/* The same for files that have opened as `together`, but differ in what a chosen field means. The
 * data set has no field `source`, and is known by that source's fingerprints. */
shardeal_status shd_join_like_files(shd_root *root, const char *const *paths, int count,
                                    const shd_source *together, shardeal_error *error);
