/* What the conventions of other programs say about an array: netCDF, MATLAB, pandas, .... */
#pragma once

#include "hdf5/calls.h"
#include "hdf5/storage.h"

#include <shardeal/foreign.h>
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

/* decoding.c. The option decode. Its rule is public, for `pack`: see shardeal_foreign_decoding. */
/* For an array whose attributes are not to be applied. Decoding then only widens. */
shardeal_decoding shd_decoding_none(shardeal_type stored);

/* Whether it may change a value, or refuse one. */
bool shd_decoding_acts(const shardeal_decoding *decoding);

/* caveats.c. Checks the storage, and sets a bit for each shardeal_foreign_caveat that applies. */
shardeal_status shd_caveats_of(hid_t array, const shd_storage *storage, uint32_t *caveats,
                               shardeal_error *error);

/* Those that are left once the values are decoded. */
uint32_t shd_caveats_decoded(uint32_t caveats, bool holes_are_gaps);

/* What HDF5 gives for a value that was never written; infinity if that is not defined. */
double shd_fill_value_of(hid_t array);
