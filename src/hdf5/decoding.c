/* The one rule by which stored values become meant ones: that of netCDF's conventions, as the
 * package netCDF4 reads them. Data sets and `pack` both go through it. */

#include "base/arithmetic.h"
#include "hdf5/attribute.h"
#include "hdf5/conventions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An array whose attributes are being read. */
typedef struct reading {
  hid_t array;
  shardeal_decoding *decoding;
  shardeal_status status;
  shardeal_error *error;
} reading;

static shardeal_type float_for(shardeal_type type) {
  return type == SHARDEAL_FLOAT32 || shardeal_type_size(type) <= 2 ? SHARDEAL_FLOAT32
                                                                   : SHARDEAL_FLOAT64;
}

static bool is_held(double value, shardeal_type type) {
  uint64_t stored;
  double back;
  if (shardeal_type_size(type) == 8 && shardeal_type_is_integer(type))
    return value == trunc(value); /* a double has rounded it, perhaps out of the range */
  return !shardeal_convert(&value, SHARDEAL_FLOAT64, &stored, type, 1, NULL) &&
         !shardeal_convert(&stored, type, &back, SHARDEAL_FLOAT64, 1, NULL) &&
         (back == value || isnan(value));
}

static double as_viewed(const shardeal_decoding *decoding, double value) {
  bool wraps = decoding->viewed != decoding->stored && value < 0;
  return wraps ? value + ldexp(1, 8 * (int)shardeal_type_size(decoding->stored)) : value;
}

static void refuse(reading *self, const char *name, const char *expected) {
  if (!self->status)
    self->status =
        shardeal_fail(self->error, SHARDEAL_ERROR_DATA,
                      "its attribute '%s' can't be applied: it must be %s; the option decode=off "
                      "gives the stored numbers",
                      name, expected);
}

/* Reads an attribute whose numbers are stored values, and returns how many count. They are rounded
 * as a writer rounds values. One that no stored integer can equal marks nothing. */
static int read_values(reading *self, const char *name, double *values, int most, bool are_ends) {
  shardeal_type stored = self->decoding->stored;
  shd_numbers found = {.values = values, .most = most};
  if (!self->status) self->status = shd_attribute_numbers(self->array, name, &found, self->error);
  if (!self->status && found.count > most)
    self->status = shardeal_fail(self->error, SHARDEAL_ERROR_DATA,
                                 "the attribute '%s' has %" PRId64 " numbers, and the limit is %d",
                                 name, found.count, most);
  if (found.exists && !found.count && !are_ends) refuse(self, name, "numbers");
  /* A range of floats on packed integers is in the meant units, as NCEP writes it. */
  bool is_unpacked =
      are_ends && found.is_float && self->decoding->product && shardeal_type_is_integer(stored);
  int count = 0;
  for (int i = 0; !self->status && !is_unpacked && i < found.count; i++) {
    double value = stored == SHARDEAL_FLOAT32 ? (float)values[i] : values[i];
    if (is_held(value, stored) || is_held(value, self->decoding->viewed))
      values[count++] = as_viewed(self->decoding, value);
  }
  return count;
}

static void read_sign(reading *self) {
  shardeal_decoding *decoding = self->decoding;
  char *text;
  self->status = shd_attribute_text_if_any(self->array, "_Unsigned", &text, self->error);
  if (text && (strcmp(text, "true") == 0 || strcmp(text, "True") == 0) &&
      decoding->stored >= SHARDEAL_INT8 && decoding->stored <= SHARDEAL_INT64)
    decoding->viewed = decoding->stored + (SHARDEAL_UINT8 - SHARDEAL_INT8);
  free(text);
}

/* Each step is taken in the wider of its operands' types. Returns whether there is a scale. */
static bool read_scale(reading *self) {
  shardeal_decoding *decoding = self->decoding;
  double factor = 1, offset = 0;
  shd_numbers scale = {.values = &factor, .most = 1}, shift = {.values = &offset, .most = 1};
  if (!self->status)
    self->status = shd_attribute_numbers(self->array, "scale_factor", &scale, self->error);
  if (!self->status)
    self->status = shd_attribute_numbers(self->array, "add_offset", &shift, self->error);
  if (scale.count != scale.exists) refuse(self, "scale_factor", "one number");
  if (shift.count != shift.exists) refuse(self, "add_offset", "one number");
  if (self->status || !(scale.exists || shift.exists)) return false;
  decoding->scale_factor = factor;
  decoding->add_offset = offset;
  decoding->product = scale.is_wide ? SHARDEAL_FLOAT64 : float_for(decoding->viewed);
  decoding->type = shift.is_wide ? SHARDEAL_FLOAT64 : decoding->product;
  return true;
}

/* What netCDF writes where nothing was written, unless _FillValue says otherwise. */
static double default_fill(shardeal_type type) {
  switch (type) {
  case SHARDEAL_INT16: return -32767;
  case SHARDEAL_INT32: return -2147483647;
  case SHARDEAL_INT64: return -0x1p63;
  case SHARDEAL_UINT16: return UINT16_MAX;
  case SHARDEAL_UINT32: return UINT32_MAX;
  case SHARDEAL_UINT64: return 0x1p64;
  case SHARDEAL_FLOAT32:
  case SHARDEAL_FLOAT64: return 0x1.ep122;
  default: return NAN;
  }
}

/* Returns whether an attribute marks any value as missing. */
static bool read_gaps(reading *self) {
  shardeal_decoding *decoding = self->decoding;
  double gaps[SHARDEAL_MAX_GAPS], range[2];
  int fills = read_values(self, "_FillValue", gaps, 1, false);
  int missing = read_values(self, "missing_value", gaps + 1, SHARDEAL_MAX_GAPS - 1, false);
  if (!fills)
    gaps[0] =
        shd_is_netcdf(self->array) ? as_viewed(decoding, default_fill(decoding->stored)) : NAN;
  for (int i = 0; i <= missing; i++)
    if (!isnan(gaps[i])) decoding->gaps[decoding->gap_count++] = gaps[i];
  if (read_values(self, "valid_range", range, 2, true) < 2) {
    if (!read_values(self, "valid_min", &range[0], 1, true)) range[0] = -INFINITY;
    if (!read_values(self, "valid_max", &range[1], 1, true)) range[1] = INFINITY;
  }
  decoding->lowest = range[0];
  decoding->highest = range[1];
  return fills || missing || isfinite(range[0]) || isfinite(range[1]);
}

static void read_attributes(reading *self) {
  shardeal_decoding *decoding = self->decoding;
  read_sign(self);
  decoding->type = decoding->viewed;
  bool has_scale = read_scale(self), has_gaps = read_gaps(self);
  if (has_gaps && !has_scale) decoding->type = float_for(decoding->viewed);
}

shardeal_decoding shd_decoding_none(shardeal_type stored) {
  return (shardeal_decoding){.stored = stored,
                             .viewed = stored,
                             .type = stored,
                             .scale_factor = 1,
                             .lowest = -INFINITY,
                             .highest = INFINITY};
}

bool shd_decoding_acts(const shardeal_decoding *decoding) {
  return decoding->type != decoding->stored || decoding->product || decoding->gap_count ||
         isfinite(decoding->lowest) || isfinite(decoding->highest);
}

static void mark_gaps(const shardeal_decoding *decoding, double *values, int64_t count) {
  for (int g = 0; g < decoding->gap_count; g++) {
    double gap = decoding->gaps[g];
    for (int64_t i = 0; i < count; i++) values[i] = values[i] == gap ? NAN : values[i];
  }
  double lowest = decoding->lowest, highest = decoding->highest;
  if (isinf(lowest) && isinf(highest)) return;
  for (int64_t i = 0; i < count; i++)
    if (values[i] < lowest || values[i] > highest) values[i] = NAN;
}

static bool are_holes_gaps(hid_t array, const shardeal_decoding *decoding) {
  double value = shd_fill_value_of(array);
  if (isinf(value) || !shardeal_type_is_float(decoding->type)) return false;
  value = as_viewed(decoding, value);
  mark_gaps(decoding, &value, 1);
  return isnan(value);
}

shardeal_status shardeal_foreign_decoding(int64_t array, shardeal_type stored,
                                          shardeal_decoding *decoding, uint32_t *caveats,
                                          shardeal_error *error) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  *decoding = shd_decoding_none(stored);
  reading self = {.array = array, .decoding = decoding, .error = error};
  hid_t type = shd_hdf5_handle(H5Dget_type(array), &self.status, error);
  bool is_compound = H5Tget_class(type) == H5T_COMPOUND;
  if (is_compound && shd_caveats_decoded(*caveats, false) != *caveats)
    self.status =
        shardeal_fail(error, SHARDEAL_ERROR_DATA,
                      "it is a compound, and its scale or missing value doesn't say which "
                      "member it means; the option decode=off gives the stored numbers");
  if (!self.status && !is_compound && stored != SHARDEAL_BOOL) read_attributes(&self);
  *caveats = shd_caveats_decoded(*caveats, *caveats && are_holes_gaps(array, decoding));
  shd_hdf5_release(type);
  shd_hdf5_leave(entry);
  return self.status;
}

/* A float32 product or sum is that of the doubles, rounded. */
static void round_to(shardeal_type type, double *values, int64_t count) {
  if (type != SHARDEAL_FLOAT32) return;
  for (int64_t i = 0; i < count; i++) values[i] = (float)values[i];
}

static void apply_scale(const shardeal_decoding *decoding, double *values, int64_t count) {
  double factor = decoding->scale_factor, offset = decoding->add_offset;
  for (int64_t i = 0; i < count; i++) values[i] *= factor;
  round_to(decoding->product, values, count);
  for (int64_t i = 0; i < count; i++) values[i] += offset;
  round_to(decoding->type, values, count);
}

static shardeal_status check_exact(const double *values, int64_t count, shardeal_error *error) {
  for (int64_t i = 0; i < count; i++)
    if (fabs(values[i]) >= 0x1p53)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "decoding makes it float64, which is not sure to hold an integer of "
                           "about %.0f; leave the field out, or give the option decode=off",
                           values[i]);
  return SHARDEAL_OK;
}

/* Nearly all netCDF data is int16 or float32. A loop without checks reads it several times as fast
 * as the general conversion does. */
static shardeal_status load(const char *restrict from, shardeal_type type, double *restrict values,
                            int64_t count, shardeal_error *error) {
  int16_t packed;
  float single;
  if (type == SHARDEAL_INT16)
    for (int64_t i = 0; i < count; i++)
      values[i] = *(int16_t *)memcpy(&packed, from + 2 * i, sizeof packed);
  else if (type == SHARDEAL_FLOAT32)
    for (int64_t i = 0; i < count; i++)
      values[i] = *(float *)memcpy(&single, from + 4 * i, sizeof single);
  else
    return shardeal_convert(from, type, values, SHARDEAL_FLOAT64, count, error);
  return SHARDEAL_OK;
}

/* The values are ones that the type holds. */
static shardeal_status store(const double *restrict values, char *restrict to, shardeal_type type,
                             int64_t count, shardeal_error *error) {
  if (type != SHARDEAL_FLOAT32)
    return shardeal_convert(values, SHARDEAL_FLOAT64, to, type, count, error);
  for (int64_t i = 0; i < count; i++) memcpy(to + 4 * i, &(float){(float)values[i]}, sizeof(float));
  return SHARDEAL_OK;
}

/* An integer has no NaN for what netCDF never wrote. */
static shardeal_status check_no_gaps(const shardeal_decoding *decoding, const void *from,
                                     double *values, int64_t count, shardeal_error *error) {
  shardeal_status status = load(from, decoding->viewed, values, count, error);
  for (int64_t i = 0; !status && i < count; i++)
    if (values[i] == decoding->gaps[0])
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "it holds %.0f, which netCDF puts where nothing was written; if that is "
                           "a value, give the option unwritten=fill",
                           values[i]);
  return status;
}

static shardeal_status decode_run(const shardeal_decoding *decoding, const void *from, void *to,
                                  shardeal_type type, int64_t count, double *values,
                                  shardeal_error *error) {
  if (!shardeal_type_is_float(type)) {
    if (decoding->gap_count && check_no_gaps(decoding, from, values, count, error))
      return SHARDEAL_ERROR_DATA;
    memcpy(values, from, (size_t)count * shardeal_type_size(decoding->viewed));
    return shardeal_convert(values, decoding->viewed, to, type, count, error);
  }
  shardeal_status status = load(from, decoding->viewed, values, count, error);
  if (status) return status;
  mark_gaps(decoding, values, count);
  if (decoding->product)
    apply_scale(decoding, values, count);
  else if (shardeal_type_is_integer(decoding->viewed))
    status = check_exact(values, count, error);
  return status ? status : store(values, to, type, count, error);
}

/* From the end, so that a wider value overwrites only those that are done. */
shardeal_status shardeal_foreign_decode(const shardeal_decoding *decoding, void *values,
                                        shardeal_type type, int64_t count, shardeal_error *error) {
  enum { RUN = 512 };
  int64_t from = (int64_t)shardeal_type_size(decoding->stored);
  int64_t to = (int64_t)shardeal_type_size(type);
  if (to < from)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "its type is narrower than is stored");
  shardeal_status status = SHARDEAL_OK;
  double scratch[RUN];
  bool acts = type != decoding->stored || shd_decoding_acts(decoding);
  for (int64_t end = acts ? count : 0; !status && end > 0; end -= RUN) {
    int64_t first = shd_max(0, end - RUN);
    status = decode_run(decoding, (char *)values + first * from, (char *)values + first * to, type,
                        end - first, scratch, error);
  }
  return status;
}
