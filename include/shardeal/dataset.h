/* Data sets, and views of them. */
#ifndef SHARDEAL_DATASET_H
#define SHARDEAL_DATASET_H

#include <mpi.h>
#include <shardeal/options.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shardeal_dataset shardeal_dataset;

/* Collective; the paths and the options must match. Opens HDF5 files as one data set, on a
 * duplicate of `comm`. This reads the files' description. Samples are loaded behind a sampler's
 * run, as the option hold says, or by shardeal_dataset_load. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_open(MPI_Comm comm, const char *const *paths,
                                                       int path_count,
                                                       const shardeal_options *options,
                                                       shardeal_dataset **dataset,
                                                       shardeal_error *error);

/* Collective; the schema and the options must match. Copies each rank's samples, any number of
 * them, into a data set. They are that rank's shard, and ids follow rank order. It fails if all
 * ranks give the same samples, in whatever order. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_from_arrays(
    MPI_Comm comm, const shardeal_schema *schema, const shardeal_samples *samples,
    const shardeal_options *options, shardeal_dataset **dataset, shardeal_error *error);

/* Collective; the parts must match. Joins data sets or views that were opened on the same ranks,
 * and copies nothing. Ids count through the parts' whole data sets in order. The fields are the
 * union of the parts', by role and else by name, and `source`, the part's number. A field that some
 * part lacks comes with a flag has_NAME, and holds NaN or 0 there, or -1 for an index or a
 * category. Types are widened without loss, and categories get one list. Units and grids must
 * agree. `names` may be NULL, and so may `options`, for those of the first part. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_concat(shardeal_dataset *const *parts,
                                                         const char *const *names, int count,
                                                         const shardeal_options *options,
                                                         shardeal_dataset **dataset,
                                                         shardeal_error *error);

/* The names of what was joined, or the paths of the files, numbered from 0. NULL after the last. */
SHARDEAL_API const char *shardeal_dataset_part_name(const shardeal_dataset *dataset, int number);

/* Collective. Each rank reads and checks its part of the view's samples, unless that has happened.
 * All views and samplers of a data set share the result. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_load(shardeal_dataset *dataset,
                                                       shardeal_error *error);

/* Gives up a handle. Views, samplers and plans keep what they need, so handles close in any order.
 * It waits for no other rank, as long as MPI_Comm_free doesn't, which holds in Open MPI and MPICH.
 * Close all of them before MPI_Finalize. */
SHARDEAL_API void shardeal_dataset_close(shardeal_dataset *dataset);

/* Of this view. */
SHARDEAL_API int64_t shardeal_dataset_size(const shardeal_dataset *dataset);
SHARDEAL_API const shardeal_schema *shardeal_dataset_schema(const shardeal_dataset *dataset);

/* Of an empty view, the step that emptied it, in words. Else NULL. */
SHARDEAL_API const char *shardeal_dataset_emptied_by(const shardeal_dataset *dataset);

/* The ids of the samples at the places first .. first + count of this view. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_ids(const shardeal_dataset *dataset,
                                                      int64_t first, int64_t count, int64_t *ids,
                                                      shardeal_error *error);

/* Of the whole data set, whatever the view: a level's rows (its samples for "sample", -1 for an
 * unknown level); the uncompressed bytes of the fields chosen at opening and of their offsets; and
 * a hash of its size, its schema and a few samples, by which a saved state knows it. */
SHARDEAL_API int64_t shardeal_dataset_total_rows(const shardeal_dataset *dataset,
                                                 const char *level);
SHARDEAL_API int64_t shardeal_dataset_total_bytes(const shardeal_dataset *dataset);
SHARDEAL_API uint64_t shardeal_dataset_fingerprint(const shardeal_dataset *dataset);

/* The cutoff of the stored edges, in the view's units, if all files record it and the fields chosen
 * at opening include the edges. Else 0. */
SHARDEAL_API double shardeal_dataset_cutoff(const shardeal_dataset *dataset);

/* Collective. Sets *counts to a table of each sample's rows on a level, by id. It exists once per
 * host, and lives as long as the data set. Reads the offsets, and no samples. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_row_counts(shardeal_dataset *dataset,
                                                             const char *level,
                                                             const int32_t **counts,
                                                             shardeal_error *error);

/* What the user should know, such as an array that was left out, or a fallback. Notes are numbered
 * from 0, and are the same on all ranks. NULL after the last. Loading and samplers may add some. */
SHARDEAL_API const char *shardeal_dataset_note(const shardeal_dataset *dataset, int number);

/* Views. A view is a data set: close it like one. It copies no samples, never changes its parent,
 * and keeps the data set's ids. All ranks must make the same views; a sampler checks that. */

/* A choice of fields, and their flags. `new_names` renames them; it, or an entry, may be NULL. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_select(shardeal_dataset *dataset,
                                                         const char *const *fields,
                                                         const char *const *new_names, int count,
                                                         shardeal_dataset **view,
                                                         shardeal_error *error);

/* Converts each field by its role, as shardeal_schema_convert says: "length=angstrom,energy=eV",
 * which NULL stands for. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_in_units(shardeal_dataset *dataset,
                                                           const char *units,
                                                           shardeal_dataset **view,
                                                           shardeal_error *error);

/* A split of windows is refused if its parts share a step. A split of this view is not. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_allow_overlap(shardeal_dataset *dataset,
                                                                shardeal_dataset **view,
                                                                shardeal_error *error);

/* The `count` samples at the places first, first + stride, ... The stride may be negative. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_slice(shardeal_dataset *dataset, int64_t first,
                                                        int64_t count, int64_t stride,
                                                        shardeal_dataset **view,
                                                        shardeal_error *error);

/* A random split into parts[0 .. count), disjoint and covering the parent, with no memory per
 * sample. Part k ends at floor(N x the share of the weights up to k). A weight counts as the
 * simplest fraction that rounds to it, so 0.1 is exactly a tenth. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_split(shardeal_dataset *dataset,
                                                        const double *weights, int count,
                                                        uint64_t seed, shardeal_dataset **parts,
                                                        shardeal_error *error);

/* Collective; the ids must match. The samples with these ids, in this order. Each must be in the
 * parent. An id that is listed twice is delivered twice. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_subset(shardeal_dataset *dataset,
                                                         const int64_t *ids, int64_t count,
                                                         shardeal_dataset **view,
                                                         shardeal_error *error);

/* Collective; the field must match. The samples for which a field with one number per sample is not
 * 0. The field need not be among the chosen ones. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_where(shardeal_dataset *dataset,
                                                        const char *field, shardeal_dataset **view,
                                                        shardeal_error *error);

/* Collective; the arguments must match. Windows on a series, given as the option of that name takes
 * them: "x=t2m:-1/0,y=t2m:1". Each is a field with an axis for its offsets, and so is its flag
 * has_NAME. The other fields come from the sample itself, the anchor. The view has the anchors
 * whose offsets all lie in the parent, in the anchor's file unless `across_files`, and at its value
 * of the field `by` unless NULL. Where a field has the role `time`, no window spans a step that
 * doesn't rise, or that is over 1.5 times the median step. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_windows(shardeal_dataset *dataset,
                                                          const char *windows, const char *by,
                                                          bool across_files,
                                                          shardeal_dataset **view,
                                                          shardeal_error *error);

/* Collective. The same, from the options windows, windows-by and across-files. */
SHARDEAL_CHECKED shardeal_status shardeal_dataset_windows_with(shardeal_dataset *dataset,
                                                               const shardeal_options *options,
                                                               shardeal_dataset **view,
                                                               shardeal_error *error);

#ifdef __cplusplus
}
#endif
#endif
