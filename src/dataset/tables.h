/* Passes over a whole data set, whatever the view, and the tables that they make. All of it is
 * collective and agreed. */
#pragma once

#include "dataset/dataset.h"

/* Each rank visits a range of the samples, in order. The ranges follow one another in rank order,
 * and cover the data set. `wanted` is a part of the source's catalog. */
shardeal_status shd_dataset_scan(shardeal_dataset *dataset, shardeal_status status,
                                 const shardeal_schema *wanted, shd_visitor visitor,
                                 shardeal_error *error);

/* The same for all values of one field, by its name in the view, converted to int64. */
typedef shardeal_status (*shd_label_visit)(void *context, const int64_t *labels, int64_t count,
                                           shardeal_error *error);
shardeal_status shd_dataset_scan_labels(shardeal_dataset *dataset, const char *field,
                                        shd_label_visit visit, void *context,
                                        shardeal_error *error);

/* Makes a zeroed table of `size` bytes a sample, if there is room for it. */
shardeal_status shd_dataset_open_table(shardeal_dataset *dataset, shardeal_status status,
                                       size_t size, shd_region *table, shardeal_error *error);

/* Local. Refuses a field that doesn't have one number per sample. */
shardeal_status shd_check_one_number(const shardeal_field *field, shardeal_error *error);

/* A table of a field that has one number per sample, as doubles. With `stays_whole`, an integer
 * field comes in 64-bit integers of its own sign instead, and *stays_whole says whether it did. */
shardeal_status shd_dataset_numbers(shardeal_dataset *dataset, const char *field, bool *stays_whole,
                                    shd_region *table, shardeal_error *error);

/* The same for a field that has been found. */
shardeal_status shd_dataset_numbers_of(shardeal_dataset *dataset, shardeal_status status,
                                       const shd_whereabouts *found, bool *stays_whole,
                                       shd_region *table, shardeal_error *error);

/* Local. The bytes on a host of the kept tables, and of the ids and values that the view and its
 * parents hold. */
int64_t shd_dataset_table_bytes(const shardeal_dataset *dataset);
