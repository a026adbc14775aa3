#include "hdf5/types.h"

#include <string.h>

static hid_t predefined(shardeal_type type) {
  switch (type) {
  case SHARDEAL_BOOL:
  case SHARDEAL_INT8: return H5T_NATIVE_INT8;
  case SHARDEAL_INT16: return H5T_NATIVE_INT16;
  case SHARDEAL_INT32: return H5T_NATIVE_INT32;
  case SHARDEAL_INT64: return H5T_NATIVE_INT64;
  case SHARDEAL_UINT8: return H5T_NATIVE_UINT8;
  case SHARDEAL_UINT16: return H5T_NATIVE_UINT16;
  case SHARDEAL_UINT32: return H5T_NATIVE_UINT32;
  case SHARDEAL_UINT64: return H5T_NATIVE_UINT64;
  case SHARDEAL_FLOAT16:
  case SHARDEAL_FLOAT32: return H5T_NATIVE_FLOAT;
  case SHARDEAL_FLOAT64: return H5T_NATIVE_DOUBLE;
  }
  return H5I_INVALID_HID;
}

static shardeal_status name_truth_values(hid_t type, shardeal_error *error) {
  const int8_t no = 0, yes = 1;
  shardeal_status status = shd_hdf5(H5Tenum_insert(type, "FALSE", &no), error);
  return status ? status : shd_hdf5(H5Tenum_insert(type, "TRUE", &yes), error);
}

static shardeal_status narrow_to_half(hid_t type, shardeal_error *error) {
  shardeal_status status = shd_hdf5(H5Tset_fields(type, 15, 10, 5, 0, 10), error);
  if (!status) status = shd_hdf5(H5Tset_size(type, 2), error);
  return status ? status : shd_hdf5(H5Tset_ebias(type, 15), error);
}

hid_t shd_type_to_hdf5(shardeal_type type, shardeal_status *status, shardeal_error *error) {
  hid_t base = predefined(type);
  hid_t made =
      shd_hdf5_handle(type == SHARDEAL_BOOL ? H5Tenum_create(base) : H5Tcopy(base), status, error);
  if (!*status && type == SHARDEAL_BOOL) *status = name_truth_values(made, error);
  if (!*status && type == SHARDEAL_FLOAT16) *status = narrow_to_half(made, error);
  return made;
}

hid_t shd_text_type(shardeal_status *status, shardeal_error *error) {
  hid_t type = shd_hdf5_handle(H5Tcopy(H5T_C_S1), status, error);
  if (!*status) *status = shd_hdf5(H5Tset_size(type, H5T_VARIABLE), error);
  if (!*status) *status = shd_hdf5(H5Tset_cset(type, H5T_CSET_UTF8), error);
  return type;
}

static bool has_member(hid_t stored, const char *name, int8_t value) {
  int8_t found;
  int member = H5Tget_member_index(stored, name);
  return member >= 0 && H5Tget_member_value(stored, (unsigned)member, &found) >= 0 &&
         found == value;
}

static bool is_bool(hid_t stored) {
  return H5Tget_size(stored) == 1 && H5Tget_nmembers(stored) == 2 &&
         has_member(stored, "FALSE", 0) && has_member(stored, "TRUE", 1);
}

static shardeal_type integer_of(hid_t stored, bool is_signed) {
  shardeal_type first = is_signed ? SHARDEAL_INT8 : SHARDEAL_UINT8;
  for (shardeal_type type = first; type < first + 4; type++)
    if (shardeal_type_size(type) == H5Tget_size(stored)) return type;
  return 0;
}

static shardeal_type float_of(hid_t stored) {
  static const struct {
    shardeal_type type;
    size_t exponent_bits, mantissa_bits, bias;
  } formats[] = {{SHARDEAL_FLOAT16, 5, 10, 15},
                 {SHARDEAL_FLOAT32, 8, 23, 127},
                 {SHARDEAL_FLOAT64, 11, 52, 1023}};
  size_t sign, exponent, exponent_bits, mantissa, mantissa_bits;
  if (H5Tget_fields(stored, &sign, &exponent, &exponent_bits, &mantissa, &mantissa_bits) < 0)
    return 0;
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
    if (exponent_bits == formats[i].exponent_bits && mantissa_bits == formats[i].mantissa_bits &&
        mantissa == 0 && exponent == mantissa_bits && H5Tget_ebias(stored) == formats[i].bias &&
        H5Tget_size(stored) == shardeal_type_size(formats[i].type))
      return formats[i].type;
  return 0;
}

static shd_element number_of(hid_t stored) {
  H5T_class_t kind = H5Tget_class(stored);
  shd_element element = {0};
  if (kind == H5T_INTEGER) element.type = integer_of(stored, H5Tget_sign(stored) == H5T_SGN_2);
  if (kind == H5T_BITFIELD) element.type = integer_of(stored, false);
  if (kind == H5T_FLOAT) element.type = float_of(stored);
  if (!element.type) return element;
  H5T_order_t order = H5Tget_order(stored);
  if (H5Tget_precision(stored) != 8 * H5Tget_size(stored) || order == H5T_ORDER_VAX)
    element.type = 0;
  element.swapped = order != H5Tget_order(H5T_NATIVE_INT);
  return element;
}

shardeal_status shd_element_of(hid_t stored, shd_element *element, shardeal_error *error) {
  if (H5Tget_class(stored) != H5T_ENUM) {
    *element = number_of(stored);
    return SHARDEAL_OK;
  }
  shardeal_status status = SHARDEAL_OK;
  hid_t base = shd_hdf5_handle(H5Tget_super(stored), &status, error);
  *element = is_bool(stored) ? (shd_element){SHARDEAL_BOOL, false} : number_of(base);
  shd_hdf5_release(base);
  return status;
}

#define SWAP_EACH(bits)                                                                            \
  for (char *at = values; count > 0; count--, at += (bits) / 8) {                                  \
    uint##bits##_t word;                                                                           \
    memcpy(&word, at, sizeof word);                                                                \
    word = __builtin_bswap##bits(word);                                                            \
    memcpy(at, &word, sizeof word);                                                                \
  }

void shd_element_make_native(shd_element element, void *values, int64_t count) {
  switch (element.swapped ? shardeal_type_size(element.type) : 1) {
  case 2: SWAP_EACH(16) break;
  case 4: SWAP_EACH(32) break;
  case 8: SWAP_EACH(64) break;
  default: break;
  }
}
