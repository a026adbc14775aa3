/* Per-sample fields as whole arrays, and views that are made from their values. */
#ifndef SHARDEAL_COLUMNS_H
#define SHARDEAL_COLUMNS_H

#include <shardeal/dataset.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The field that a column of this name has: one of the view, or a stored or assigned one that the
 * view leaves out. It has one row per sample, and lives as long as the view. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_column_field(const shardeal_dataset *dataset,
                                                               const char *name,
                                                               const shardeal_field **field,
                                                               shardeal_error *error);

/* Collective; the field must match. Writes its row for each sample, in its own type and the view's
 * order, to `values`, which has room for `bytes`. A rank that has no use for them passes NULL. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_column(shardeal_dataset *dataset,
                                                         const char *field, void *values,
                                                         size_t bytes, shardeal_error *error);

/* Collective; all of it must match. A view with one more per-sample field, in place of any of that
 * name and of its flag. `values` is an array of this shape, with a row for each sample in the
 * view's order. They are copied into a table by id, once per host, in which samples outside the
 * view have 0. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_assign(
    shardeal_dataset *dataset, const char *field, shardeal_type type, int ndim,
    const int64_t *shape, const void *values, shardeal_dataset **view, shardeal_error *error);

/* The views below are disjoint, cover their parent, and keep its order. */

/* Collective. A view for each file of the data set, into parts[0 .. file count). */
SHARDEAL_API int shardeal_dataset_file_count(const shardeal_dataset *dataset);
SHARDEAL_CHECKED shardeal_status shardeal_dataset_by_file(shardeal_dataset *dataset,
                                                          shardeal_dataset **parts,
                                                          shardeal_error *error);

/* Collective; all of it must match. Random splits like shardeal_dataset_split, by a field with one
 * whole number per sample. statistics.h says when that is missing.
 *
 * Samples with the same number stay together, and one whose number is missing is a group of its
 * own. The weights are of samples, but each part with a weight gets a group. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_split_by(shardeal_dataset *dataset,
                                                           const char *field, const double *weights,
                                                           int count, uint64_t seed,
                                                           shardeal_dataset **parts,
                                                           shardeal_error *error);

/* Each part gets its share of the samples with each number, rounded up or down. Those whose number
 * is missing are one more class. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_split_stratified(
    shardeal_dataset *dataset, const char *field, const double *weights, int count, uint64_t seed,
    shardeal_dataset **parts, shardeal_error *error);

#ifdef __cplusplus
}
#endif
#endif
