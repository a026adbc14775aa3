/* Writing a data set to an HDF5 file, from all ranks at once.
 *
 * All ranks make the same calls on a writer: one that has nothing to add appends no samples. If
 * their calls differ, or a rank closes early, the others fail and no file appears. */
#ifndef SHARDEAL_WRITER_H
#define SHARDEAL_WRITER_H

#include <mpi.h>
#include <shardeal/options.h>
#include <shardeal/schema.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shardeal_writer shardeal_writer;

/* Local. The format that a path's ending asks for: "hdf5", also for no ending; or "xyz", "traj",
 * "db" or "aselmdb", which the command and the Python package write. Any other is an error,
 * though a writer takes it. */
SHARDEAL_CHECKED shardeal_status shardeal_output_format(const char *path, const char **format,
                                                        shardeal_error *error);

/* Collective; the path and the schema must match. Makes a writer on a duplicate of `comm`. Nothing
 * appears at `path` before shardeal_writer_commit: until then the file lies in the same folder,
 * which all ranks must see, as shardeal-*.partial. If the job is killed, the next writer of that
 * path removes it. Of the options it reads `timeout`. */
SHARDEAL_CHECKED shardeal_status shardeal_writer_open(MPI_Comm comm, const char *path,
                                                      const shardeal_schema *schema,
                                                      const shardeal_options *options,
                                                      shardeal_writer **writer,
                                                      shardeal_error *error);

/* Collective; the level must match. Compresses the arrays, at a level from 1 to 9; 0, the default,
 * doesn't. Call it before the first append. */
SHARDEAL_CHECKED shardeal_status shardeal_writer_set_gzip(shardeal_writer *writer, int level,
                                                          shardeal_error *error);

/* Collective; the cutoff must match. Records that the stored edges join the pairs closer than this;
 * 0, the default, records nothing. Call it before the first append. */
SHARDEAL_CHECKED shardeal_status shardeal_writer_set_cutoff(shardeal_writer *writer, double cutoff,
                                                            shardeal_error *error);

/* Collective; the arguments must match. Gives a field's array an attribute that is one number, such
 * as netCDF's scale_factor. The library doesn't apply it, and NaN stores none. Call it before the
 * first append. */
SHARDEAL_CHECKED shardeal_status shardeal_writer_set_attribute(shardeal_writer *writer,
                                                               const char *field, const char *name,
                                                               double value, shardeal_error *error);

/* Local. The commit refuses ranks that have all appended the same samples, in whatever order, since
 * that is what a program does that forgot to share them out. Call this before the first append if
 * the ranks' parts may be equal, as those of one input may. */
SHARDEAL_API void shardeal_writer_allow_same_samples(shardeal_writer *writer);

/* Collective. Checks and appends each rank's samples, any number of them. Ids follow the order of
 * the calls, then of the ranks. After a failure the writer can only be closed. */
SHARDEAL_CHECKED shardeal_status shardeal_writer_append(shardeal_writer *writer,
                                                        const shardeal_samples *samples,
                                                        shardeal_error *error);

/* Collective; rank 0's arguments count. Stores a list of UTF-8 strings beside the samples, such as
 * a vocabulary, or the names of categories. The name follows the rules of a field's, and may be
 * that of a field. */
SHARDEAL_CHECKED shardeal_status shardeal_writer_add_strings(shardeal_writer *writer,
                                                             const char *name,
                                                             const char *const *strings,
                                                             int64_t count, shardeal_error *error);

/* Collective. Finishes the file and moves it to its path, in place of any file there. */
SHARDEAL_CHECKED shardeal_status shardeal_writer_commit(shardeal_writer *writer,
                                                        shardeal_error *error);

/* Collective. Frees the writer. Without a commit it leaves no trace. */
SHARDEAL_API void shardeal_writer_close(shardeal_writer *writer);

/* Local. Reads a list that shardeal_writer_add_strings stored. *strings is one block, with NULL
 * after the last string: release it with free. */
SHARDEAL_CHECKED shardeal_status shardeal_read_strings(const char *path, const char *name,
                                                       char ***strings, int64_t *count,
                                                       shardeal_error *error);

#ifdef __cplusplus
}
#endif
#endif
