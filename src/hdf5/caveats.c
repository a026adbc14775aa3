#include "hdf5/caveats.h"

enum { SCALED, REVERSED, HOLES, ELSEWHERE, CAVEATS };

const char *shardeal_foreign_caveat(int number) {
  static const char *const warnings[CAVEATS] = {
      [SCALED] = "values come as stored: scale_factor and add_offset are not applied",
      [REVERSED] = "MATLAB stores axes reversed, so the first axis is MATLAB's last",
      [HOLES] = "some values were never written, and come as HDF5's fill value",
      [ELSEWHERE] =
          "the values lie in other files; where those are missing, HDF5 may give fill values"};
  return number >= 0 && number < CAVEATS ? warnings[number] : NULL;
}

shardeal_status shd_caveats_of(hid_t array, const shd_storage *storage, uint32_t *caveats,
                               shardeal_error *error) {
  bool applies[CAVEATS] = {[SCALED] = H5Aexists(array, "scale_factor") > 0 ||
                                      H5Aexists(array, "add_offset") > 0,
                           [REVERSED] = H5Aexists(array, "MATLAB_class") > 0,
                           [ELSEWHERE] = storage->is_elsewhere};
  shardeal_status status = shd_storage_check(array, storage, &applies[HOLES], error);
  *caveats = 0;
  for (int number = 0; number < CAVEATS; number++) *caveats |= (uint32_t)applies[number] << number;
  return status;
}
