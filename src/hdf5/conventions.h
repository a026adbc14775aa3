/* What the conventions of other programs say about an array: netCDF, MATLAB, pandas, .... */
#ifndef SHD_CONVENTIONS_H
#define SHD_CONVENTIONS_H

#include "hdf5/calls.h"

#include <shardeal/schema.h>

#define SHD_MATLAB_HEAP "the contents of MATLAB's cells and objects"

/* The netCDF dimension of an array's first axis. Zeroed, it is none. */
typedef struct shd_dimension {
  unsigned long file;
  hobj_ref_t scale;
} shd_dimension;

/* Whether both are known, and lie in one file, and still are not the same. */
static inline bool shd_dimensions_differ(shd_dimension a, shd_dimension b) {
  return a.scale && b.scale && a.file == b.file && a.scale != b.scale;
}

typedef struct shd_conventions {
  const char *unfit; /* NULL, or why the array is no field, as a plural */
  bool is_scale;     /* it labels an axis of other arrays */
  bool is_time;      /* that axis is unlimited, or is called time */
  bool shows_netcdf; /* netCDF wrote the file, so its dimensions mean what they say */
  bool is_reversed;  /* MATLAB wrote it, and so its axes come in reverse */
  shd_dimension dimension;
  char grid[SHARDEAL_GRID_SIZE]; /* of its later axes */
} shd_conventions;

bool shd_grid_has_axis(const char *grid, const char *scale);

/* Whether netCDF wrote the array. */
bool shd_is_netcdf(hid_t array);

shardeal_status shd_conventions_of(hid_t array, shd_conventions *found, shardeal_error *error);

#endif
