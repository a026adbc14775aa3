/* What a view's samples are like. Each call reads them once, in bounded memory and without loading
 * the data set, and gives every rank the same result.
 *
 * A value is *missing* if it is NaN, or if its field NAME has a flag has_NAME that is false for its
 * sample. A sample that the view has twice counts twice. */
#ifndef SHARDEAL_STATISTICS_H
#define SHARDEAL_STATISTICS_H

#include <shardeal/dataset.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHARDEAL_HISTOGRAM_BINS 32
#define SHARDEAL_MAX_REFERENCES 256 /* distinct values that references can be fitted for */

/* Of the values that are not missing. Without any, the sum is 0 and the rest NaN. */
typedef struct shardeal_summary {
  int64_t count, missing;
  double sum, min, max, mean;
  double std; /* divides by the count */
  double rms;
} shardeal_summary;

/* Bin b counts the finite values from start + b x width up to, but not including, the next bin's.
 * The width is a power of two. */
typedef struct shardeal_histogram {
  int bins;
  double start, width;
  int64_t counts[SHARDEAL_HISTOGRAM_BINS];
} shardeal_histogram;

/* Of all of a field's values, or of the samples' row counts on a level. */
typedef struct shardeal_distribution {
  char name[SHARDEAL_MAX_NAME + 1];
  shardeal_summary summary;
  shardeal_histogram histogram;
  int axis;                      /* that is kept: 1 is the first of a row, and 0 is none */
  int64_t length;                /* of that axis */
  const shardeal_summary *along; /* for each place on it */
} shardeal_distribution;

typedef struct shardeal_statistics {
  int64_t samples;
  int field_count, level_count;
  const shardeal_distribution *fields, *levels;
  /* With a cutoff, the edges for each atom: of all, and of those that have an edge. Else NaN. */
  double mean_neighbours, mean_neighbours_of_connected;
  int64_t value; /* of the field `by`, for shardeal_dataset_statistics_by */
} shardeal_statistics;

/* Collective; `keep` and the options must match. Describes each field and level of the view.
 *   keep     NULL, or the axes to keep, as numpy counts them in [rows, ...]: "x=-1,image=1"
 *   options  a sampler's. `fields`, `split` and `part` narrow the view. `cutoff` and its kin add
 *            levels, whose counts take a pass of their own and are kept for later samplers.
 *            The values are the stored ones, whatever the output options. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_statistics(shardeal_dataset *dataset,
                                                             const char *keep,
                                                             const shardeal_options *options,
                                                             shardeal_statistics **statistics,
                                                             shardeal_error *error);

/* The same for each value of `by`, a field with one integer in a row: an array of *count, by rising
 * value, which is destroyed as one. Each describes the samples in which its value occurs. If `by`
 * lies on a level, as the elements do, only the rows with that value count there, and only the
 * edges that start from them. With NULL for `by`, it has the one of the whole view. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_statistics_by(
    shardeal_dataset *dataset, const char *by, const char *keep, const shardeal_options *options,
    shardeal_statistics **statistics, int64_t *count, shardeal_error *error);
SHARDEAL_API void shardeal_statistics_destroy(shardeal_statistics *statistics);

/* An integer field's distinct values, in rising order. */
typedef struct shardeal_values {
  int64_t count;
  const int64_t *values;
  const int64_t *occurrences;
  const double *references; /* NULL unless they were fitted */
} shardeal_values;

/* The next two narrow the view by the options in the same way. Their fields need not be among the
 * chosen ones. */

/* Collective; the field must match. Every rank holds all the distinct values. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_values(shardeal_dataset *dataset,
                                                         const char *field,
                                                         const shardeal_options *options,
                                                         shardeal_values **values,
                                                         shardeal_error *error);

/* Collective; the fields must match. The values of `by`, such as the elements, each with a
 * reference. A sample's `field`, such as its energy, is as near to the sum of its references as
 * least squares can make it. Where that leaves a choice, the references have the least norm. A
 * value is left out if `field` is missing wherever it occurs. NULL stands for the energy, or the
 * elements. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_fit_references(shardeal_dataset *dataset,
                                                                 const char *field, const char *by,
                                                                 const shardeal_options *options,
                                                                 shardeal_values **values,
                                                                 shardeal_error *error);
SHARDEAL_API void shardeal_values_destroy(shardeal_values *values);

#ifdef __cplusplus
}
#endif
#endif
