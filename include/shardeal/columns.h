/* Per-sample fields as whole arrays, and views that are made from the samples' values.
 *
 * For a column, a reduction, `where` and `unique`, the name of a role stands for the field that
 * fills it, unless a field has that name. statistics.h says when a value is missing. */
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

/* Collective; the field and the reduction must match. Writes a number for each sample, in the
 * view's order, from its rows of a field on a level. A rank that has no use for them passes NULL.
 *   "count"                      of the rows; 0 for a sample that lacks the field
 *   "sum", "mean", "min", "max"  of all their values
 *   "max_norm"                   the largest Euclidean length of a row
 * The others are NaN if a value is missing. Without rows, so are all but the sum. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_reduce(shardeal_dataset *dataset,
                                                         const char *field, const char *reduction,
                                                         double *values, shardeal_error *error);

/* Collective; all of it must match. A view with one more per-sample field, in place of any of that
 * name and of its flag. `values` is an array of this shape, with a row for each sample in the
 * view's order. They are copied into a table by id, once per host, in which samples outside the
 * view have 0. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_assign(
    shardeal_dataset *dataset, const char *field, shardeal_type type, int ndim,
    const int64_t *shape, const void *values, shardeal_dataset **view, shardeal_error *error);

/* These three are collective, and all of it must match. Their views keep the parent's order. */

/* Names of categories, and numbers of one type. Either count may be 0. */
typedef struct shardeal_choice {
  const char *const *names;
  int64_t name_count;
  const void *numbers;
  int64_t number_count;
  shardeal_type type;
} shardeal_choice;

/* The samples whose one number in a field is among these. An unknown category is an error. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_where_among(shardeal_dataset *dataset,
                                                              const char *field,
                                                              const shardeal_choice *among,
                                                              shardeal_dataset **view,
                                                              shardeal_error *error);

/* The samples whose elements are "within" these, which NULL stands for, or are "exactly" these, or
 * include "all" or "any" of them. An element is a symbol or an atomic number: "Fe" or "26". */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_with_elements(shardeal_dataset *dataset,
                                                                const char *const *elements,
                                                                int count, const char *how,
                                                                shardeal_dataset **view,
                                                                shardeal_error *error);

/* The first of each set of samples that are equal in these fields; without any, in all but
 * `source`. NaN equals NaN, and -0 equals 0. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_unique(shardeal_dataset *dataset,
                                                         const char *const *fields, int count,
                                                         shardeal_dataset **view,
                                                         shardeal_error *error);

/* The views below are disjoint, cover their parent, and keep its order. */

/* Collective. A view for each file of the data set, into parts[0 .. file count). */
SHARDEAL_API int shardeal_dataset_file_count(const shardeal_dataset *dataset);
SHARDEAL_CHECKED shardeal_status shardeal_dataset_by_file(shardeal_dataset *dataset,
                                                          shardeal_dataset **parts,
                                                          shardeal_error *error);

/* Collective; all of it must match. Random splits like shardeal_dataset_split, by a field with one
 * whole number per sample.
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

/* A sample's part follows from the seed, the weights and its own contents, so no other sample can
 * move it. The parts' sizes are only near their shares. The contents of atoms are their elements,
 * positions and cell; those of other data are the view's stored fields but `source`. With `by`,
 * which may be NULL, a sample goes by that number or category, unless it is missing. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_split_stable(
    shardeal_dataset *dataset, const char *by, const double *weights, int count, uint64_t seed,
    shardeal_dataset **parts, shardeal_error *error);

/* Which of the splits is meant. Zeroed, it is shardeal_dataset_split. */
typedef struct shardeal_folding {
  uint64_t seed;
  const char *by, *stratify;
  bool stable;
} shardeal_folding;

/* Collective; all of it must match. For cross-validation: pairs[2k + 1] has the samples of part k
 * of a split into `count` equal parts, and pairs[2k] all the others. `how` may be NULL. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_folds(shardeal_dataset *dataset, int count,
                                                        const shardeal_folding *how,
                                                        shardeal_dataset **pairs,
                                                        shardeal_error *error);

#ifdef __cplusplus
}
#endif
#endif
