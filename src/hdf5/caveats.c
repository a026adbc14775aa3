/* What the user should be told about the values of an array in someone else's file. */
#include "hdf5/conventions.h"

#include "hdf5/attribute.h"

#include <math.h>

enum { CODED, HOLES, CAVEATS };

const char *shardeal_foreign_caveat(int number) {
  static const char *const texts[CAVEATS] = {
      [CODED] = "values come as stored, as asked: netCDF's scale, missing values, valid range or "
                "_Unsigned are not applied",
      [HOLES] = "some values were never written, and come as HDF5's fill value, as asked"};
  return number >= 0 && number < CAVEATS ? texts[number] : NULL;
}

shardeal_status shardeal_foreign_check_written(uint32_t caveats, shardeal_error *error) {
  if (!(caveats >> HOLES & 1)) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "some of its values were never written; was its writer killed? If they are "
                       "meant to be HDF5's fill value, give the option unwritten=fill");
}

/* NaN means "missing" by itself. */
static bool marks_gaps(hid_t array, const char *name) {
  double value = NAN;
  return shd_attribute_number(array, name, &value, NULL) || !isnan(value);
}

double shd_fill_value_of(hid_t array) {
  double value = 0;
  H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
  hid_t creation = H5Dget_create_plist(array);
  if (H5Pget_fill_time(creation, &time) < 0 || time == H5D_FILL_TIME_NEVER ||
      H5Pget_fill_value(creation, H5T_NATIVE_DOUBLE, &value) < 0)
    value = INFINITY;
  shd_hdf5_release(creation);
  return value;
}

shardeal_status shd_caveats_of(hid_t array, const shd_storage *storage, uint32_t *caveats,
                               shardeal_error *error) {
  static const char *const codings[] = {"scale_factor", "add_offset",  "valid_min",
                                        "valid_max",    "valid_range", "_Unsigned"};
  bool has_holes, is_coded = marks_gaps(array, "_FillValue") || marks_gaps(array, "missing_value");
  for (size_t i = 0; i < sizeof codings / sizeof *codings; i++)
    is_coded |= H5Aexists(array, codings[i]) > 0;
  shardeal_status status = shd_storage_check(array, storage, &has_holes, error);
  has_holes = has_holes && !isnan(shd_fill_value_of(array));
  *caveats = (uint32_t)is_coded << CODED | (uint32_t)has_holes << HOLES;
  return status;
}

uint32_t shd_caveats_decoded(uint32_t caveats, bool holes_are_gaps) {
  return caveats & ~(1u << CODED | (uint32_t)holes_are_gaps << HOLES);
}
