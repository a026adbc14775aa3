/* For programs that convert other HDF5 layouts, as `shardeal pack` does: opening files and arrays
 * with the library's own checks and messages. All of it is local.
 *
 * A handle is an hid_t of the HDF5 library that shardeal was built with. The caller closes it. */
#ifndef SHARDEAL_FOREIGN_H
#define SHARDEAL_FOREIGN_H

#include <shardeal/dataset.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Around the caller's own calls of HDF5, where other threads may be inside shardeal. Pairs may
 * nest. Make no collective call between the two. */
SHARDEAL_API void shardeal_foreign_lock(void);
SHARDEAL_API void shardeal_foreign_unlock(void);

/* Lets HDF5 look for filters in one more folder, before those of HDF5_PLUGIN_PATH or its own. This
 * holds for every file that the process opens afterwards. */
SHARDEAL_CHECKED shardeal_status shardeal_foreign_add_plugins(const char *folder,
                                                              shardeal_error *error);

/* Opens a file for reading, also on a file system without locks. Its lzf arrays can be read. */
SHARDEAL_CHECKED shardeal_status shardeal_foreign_open_file(const char *path, int64_t *file,
                                                            shardeal_error *error);

/* Opens an array with a chunk cache for reading its rows in sequence. Fails if a filter is missing,
 * or a source of a virtual array, or if the array claims far more than the file stores. Bit k of
 * *caveats says whether shardeal_foreign_caveat(k) applies. */
SHARDEAL_CHECKED shardeal_status shardeal_foreign_open_array(int64_t group, const char *path,
                                                             int64_t *array, uint32_t *caveats,
                                                             shardeal_error *error);

/* Opens such an array anew, with a cache for reading along another of its axes in sequence. */
SHARDEAL_CHECKED shardeal_status shardeal_foreign_read_along(int64_t group, const char *path,
                                                             int axis, int64_t *array,
                                                             shardeal_error *error);

/* What a user should be told about an array's values, numbered from 0. NULL after the last. */
SHARDEAL_API const char *shardeal_foreign_caveat(int number);

/* Fails if the caveats say that values were never written. */
SHARDEAL_CHECKED shardeal_status shardeal_foreign_check_written(uint32_t caveats,
                                                                shardeal_error *error);

/* Gives a field's `grid`, from netCDF's coordinates of the array's axes. Bit k leaves out axis k.
 */
SHARDEAL_CHECKED shardeal_status shardeal_foreign_grid(int64_t array, uint32_t skipped_axes,
                                                       char grid[SHARDEAL_GRID_SIZE],
                                                       shardeal_error *error);

/* What an array's attributes say about its values, by the conventions of netCDF. */
typedef struct shardeal_meaning {
  char units[SHARDEAL_MAX_NAME + 1]; /* or empty */
  double scale_factor, add_offset;   /* or 1 and 0 */
  double fill_value, missing_value;  /* or NaN */
} shardeal_meaning;

/* An attribute that is not one string, or not one number, counts as absent. */
SHARDEAL_CHECKED shardeal_status shardeal_foreign_meaning(int64_t array, shardeal_meaning *meaning,
                                                          shardeal_error *error);

#define SHARDEAL_MAX_GAPS 33 /* a _FillValue, and 32 numbers in missing_value */

/* How the option decode turns an array's stored values into the meant ones. */
typedef struct shardeal_decoding {
  shardeal_type stored, type; /* before and after */
  shardeal_type viewed;       /* the stored type, after _Unsigned */
  shardeal_type product;      /* of a value and the scale factor; 0 if there is no scale */
  double scale_factor, add_offset;
  double lowest, highest; /* a viewed value is missing outside these, or if it is one of the gaps */
  double gaps[SHARDEAL_MAX_GAPS];
  int gap_count;
} shardeal_decoding;

/* Reads it from the attributes of an array whose elements are read as `stored`. *caveats comes from
 * opening the array, and becomes what is left to say once its values are decoded. An attribute
 * that can't be applied is SHARDEAL_ERROR_DATA. */
SHARDEAL_CHECKED shardeal_status shardeal_foreign_decoding(int64_t array, shardeal_type stored,
                                                           shardeal_decoding *decoding,
                                                           uint32_t *caveats,
                                                           shardeal_error *error);

/* Decodes `count` stored values in place, into `type`, which is the decoding's own or a wider one.
 * `values` must have room for that. Missing values become NaN. In an integer type they are an
 * error, unless the caller has set gap_count to 0. */
SHARDEAL_CHECKED shardeal_status shardeal_foreign_decode(const shardeal_decoding *decoding,
                                                         void *values, shardeal_type type,
                                                         int64_t count, shardeal_error *error);

/* NULL, unless a link of a group leads to another program's bookkeeping. Then it says what that is,
 * such as "PyTables' indexes". */
SHARDEAL_API const char *shardeal_foreign_hidden(int64_t group, const char *name);

/* Finds the element type that holds every value of a stored type, and makes the HDF5 type that
 * reads them as such. Both are 0 for anything but a number of up to 64 bits, or an enumeration. */
SHARDEAL_CHECKED shardeal_status shardeal_foreign_element(int64_t stored, shardeal_type *type,
                                                          int64_t *reading, shardeal_error *error);

/* Makes the type that reads `member`, a stored type. It may leave *reading at 0. */
typedef shardeal_status (*shardeal_member_reader)(void *context, int64_t member, int64_t *reading,
                                                  shardeal_error *error);

/* Finds the member of a stored type at `path`: "" for the type itself, or "/a/b" inside a compound.
 * Makes the type that reads it alone, in the way that `reader` says, or 0 if that makes none. Close
 * it whatever the outcome. */
SHARDEAL_CHECKED shardeal_status shardeal_foreign_member(int64_t stored, const char *path,
                                                         shardeal_member_reader reader,
                                                         void *context, int64_t *reading,
                                                         shardeal_error *error);

/* Reads runs of a data set's samples straight from its files, as flat arrays in its schema. */
typedef struct shardeal_reading shardeal_reading;

/* Gets some of the samples that were asked for, in order. They are valid during the call. */
typedef shardeal_status (*shardeal_samples_visitor)(void *context, const shardeal_samples *samples,
                                                    shardeal_error *error);

/* `dataset` is one that shardeal_dataset_open gave, and no view. It must outlive the reading. */
SHARDEAL_CHECKED shardeal_status shardeal_reading_open(const shardeal_dataset *dataset,
                                                       shardeal_reading **reading,
                                                       shardeal_error *error);
SHARDEAL_CHECKED shardeal_status shardeal_reading_visit(shardeal_reading *reading, int64_t first,
                                                        int64_t count,
                                                        shardeal_samples_visitor visitor,
                                                        void *context, shardeal_error *error);
SHARDEAL_API void shardeal_reading_close(shardeal_reading *reading);

#ifdef __cplusplus
}
#endif
#endif
