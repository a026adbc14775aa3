#include "hdf5/conventions.h"

#include "base/hash.h"
#include "base/memory.h"
#include "hdf5/attribute.h"
#include "hdf5/format.h"

#include <fnmatch.h>
#include <math.h>
#include <shardeal/foreign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_VALUES "This is a netCDF dimension but not"

/* DIMENSION_LIST has, for each axis, references to the arrays that label it. An axis gets 0 unless
 * it has exactly one. */
typedef struct scales {
  hobj_ref_t of_axis[H5S_MAX_RANK];
} scales;

static scales scales_of(hid_t array) {
  scales found = {{0}};
  if (H5Aexists(array, "DIMENSION_LIST") <= 0) return found;
  hvl_t lists[H5S_MAX_RANK] = {0};
  hid_t attribute = H5Aopen(array, "DIMENSION_LIST", H5P_DEFAULT);
  hid_t space = H5Aget_space(attribute), type = H5Tvlen_create(H5T_STD_REF_OBJ);
  bool is_read =
      H5Sget_simple_extent_npoints(space) <= H5S_MAX_RANK && H5Aread(attribute, type, lists) >= 0;
  for (int axis = 0; axis < H5S_MAX_RANK; axis++) {
    if (is_read && lists[axis].len == 1)
      memcpy(&found.of_axis[axis], lists[axis].p, sizeof(hobj_ref_t));
    H5free_memory(lists[axis].p);
  }
  shd_hdf5_release(type);
  shd_hdf5_release(space);
  shd_hdf5_release(attribute);
  return found;
}

/* As float32, so that it doesn't matter which float a file has. Says whether there are values. */
static bool hash_scale(hid_t scale, uint64_t *hash, shardeal_status *status,
                       shardeal_error *error) {
  enum { MOST_VALUES = 1 << 26 };
  char *name = NULL;
  if (!*status) *status = shd_attribute_text_if_any(scale, "NAME", &name, error);
  hid_t space = H5Dget_space(scale);
  int64_t count = shd_starts_with(name, NO_VALUES) ? 0 : H5Sget_simple_extent_npoints(space);
  float *values =
      count > 0 && count <= MOST_VALUES ? shd_allocate(count, sizeof *values, status, error) : NULL;
  bool has_values =
      values && H5Dread(scale, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
  for (int64_t i = 0; has_values && i < count; i++) values[i] += 0; /* -0 becomes 0 */
  if (has_values) *hash = shd_hash_bytes(*hash, values, (size_t)count * sizeof *values);
  shd_hdf5_release(space);
  free(values);
  free(name);
  return has_values;
}

shardeal_status shardeal_foreign_grid(int64_t array, uint32_t skipped_axes,
                                      char grid[SHARDEAL_GRID_SIZE], shardeal_error *error) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  char *recorded, names[SHARDEAL_GRID_SIZE - 24] = "";
  uint64_t hash = 0;
  scales all = scales_of(array);
  shardeal_status status = shd_attribute_text_if_any(array, SHD_GRID_ATTRIBUTE, &recorded, error);
  for (int axis = 0; axis < H5S_MAX_RANK; axis++) {
    if (!all.of_axis[axis] || (skipped_axes >> axis & 1)) continue;
    char path[SHD_PATH_SIZE] = "";
    hid_t scale = H5Rdereference2(array, H5P_DEFAULT, H5R_OBJECT, &all.of_axis[axis]);
    if (scale > 0 && hash_scale(scale, &hash, &status, error) &&
        H5Iget_name(scale, path, sizeof path) > 0)
      snprintf(names + strlen(names), sizeof names - strlen(names), " '%.40s'", path + 1);
    shd_hdf5_release(scale);
  }
  snprintf(grid, SHARDEAL_GRID_SIZE, "%s", recorded ? recorded : "");
  if (*names) snprintf(grid, SHARDEAL_GRID_SIZE, "%016" PRIx64 "%s", hash, names);
  free(recorded);
  shd_hdf5_leave(entry);
  return status;
}

bool shd_grid_has_axis(const char *grid, const char *scale) {
  char quoted[64];
  snprintf(quoted, sizeof quoted, "'%.40s'", scale);
  return strstr(grid, quoted);
}

bool shd_is_netcdf(hid_t array) {
  return H5Aexists(array, "_Netcdf4Dimid") > 0 || H5Aexists(array, "_Netcdf4Coordinates") > 0 ||
         H5Aexists_by_name(array, "/", "_NCProperties", H5P_DEFAULT) > 0;
}

static shardeal_status find_dimension(hid_t array, shd_conventions *found, shardeal_error *error) {
  hobj_ref_t *scale = &found->dimension.scale;
  if (!found->is_scale || H5Rcreate(scale, array, ".", H5R_OBJECT, -1) < 0)
    *scale = scales_of(array).of_axis[0];
  if (!*scale) return SHARDEAL_OK;
  found->shows_netcdf |= shd_is_netcdf(array);
  shd_identity identity;
  shardeal_status status = shd_hdf5_identify(array, &identity, error);
  found->dimension.file = identity.file;
  return status;
}

static shardeal_status find_time(hid_t scale, bool *is_time, shardeal_error *error) {
  char path[SHD_PATH_SIZE] = "", *axis;
  hsize_t most[H5S_MAX_RANK] = {0};
  shardeal_status status = shd_attribute_text_if_any(scale, "axis", &axis, error);
  hid_t space = shd_hdf5_handle(H5Dget_space(scale), &status, error);
  if (!status) status = shd_hdf5(H5Sget_simple_extent_dims(space, NULL, most), error);
  if (!status) status = shd_hdf5(H5Iget_name(scale, path, sizeof path), error);
  const char *slash = strrchr(path, '/');
  *is_time = most[0] == H5S_UNLIMITED || (axis && strcmp(axis, "T") == 0) ||
             (slash && strcmp(slash, "/time") == 0);
  shd_hdf5_release(space);
  free(axis);
  return status;
}

shardeal_status shd_conventions_of(hid_t array, shd_conventions *found, shardeal_error *error) {
  char *kind = NULL, *name = NULL, *matlab = NULL;
  shardeal_status status = shd_attribute_text_if_any(array, "CLASS", &kind, error);
  if (!status) status = shd_attribute_text_if_any(array, "NAME", &name, error);
  if (!status) status = shd_attribute_text_if_any(array, "MATLAB_class", &matlab, error);
  *found = (shd_conventions){.is_scale = shd_starts_with(kind, "DIMENSION_SCALE"),
                             .shows_netcdf = shd_starts_with(name, NO_VALUES),
                             .is_reversed = matlab};
  if (found->shows_netcdf)
    found->unfit = "netCDF dimensions without values";
  else if (shd_starts_with(matlab, "char"))
    found->unfit = "strings";
  else if (H5Aexists(array, "MATLAB_empty") > 0 || H5Aexists(array, "MATLAB_object_decode") > 0)
    found->unfit = "MATLAB objects and empty arrays";
  free(kind);
  free(name);
  free(matlab);
  if (!status && found->is_scale) status = find_time(array, &found->is_time, error);
  if (!status) status = shardeal_foreign_grid(array, 1, found->grid, error);
  return status ? status : find_dimension(array, found, error);
}

const char *shardeal_foreign_hidden(int64_t group, const char *name) {
  static const struct {
    const char *pattern, *mark; /* the mark is an attribute of the group */
    const char *what;
  } kinds[] = {
      {"_[ip]_*", "CLASS", "PyTables' indexes"},
      {"meta", "pandas_type", "the labels of categories"},
      {"axis0*", "pandas_type", "the labels of columns"},
      {"block*_items*", "pandas_type", "the labels of columns"},
      {"categories", "ordered", "the labels of categories"}, /* AnnData's */
      {"__categories", NULL, "the labels of categories"},
      {"#refs#", NULL, SHD_MATLAB_HEAP},
      {"#subsystem#", NULL, SHD_MATLAB_HEAP},
  };
  const char *what = NULL;
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  for (size_t i = 0; !what && i < sizeof kinds / sizeof *kinds; i++)
    if (fnmatch(kinds[i].pattern, name, 0) == 0 &&
        (!kinds[i].mark || H5Aexists(group, kinds[i].mark) > 0))
      what = kinds[i].what;
  shd_hdf5_leave(entry);
  return what;
}

shardeal_status shardeal_foreign_meaning(int64_t array, shardeal_meaning *meaning,
                                         shardeal_error *error) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  *meaning = (shardeal_meaning){.scale_factor = 1, .fill_value = NAN, .missing_value = NAN};
  const char *names[] = {"scale_factor", "add_offset", "_FillValue", "missing_value"};
  double *values[] = {&meaning->scale_factor, &meaning->add_offset, &meaning->fill_value,
                      &meaning->missing_value};
  char *units;
  shardeal_status status = shd_attribute_text_if_any(array, SHD_UNITS_ATTRIBUTE, &units, error);
  if (units && strlen(units) < sizeof meaning->units)
    snprintf(meaning->units, sizeof meaning->units, "%s", units);
  free(units);
  for (size_t i = 0; !status && i < sizeof names / sizeof *names; i++) {
    status = shd_attribute_number(array, names[i], values[i], error);
    if (status == SHARDEAL_ERROR_DATA) status = SHARDEAL_OK;
  }
  shd_hdf5_leave(entry);
  return status;
}
