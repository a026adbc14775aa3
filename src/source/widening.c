/* One type for the values of several files or parts. */
#include "source/union.h"

#include "base/error.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

typedef struct number_kind {
  shardeal_type type;
  int bits; /* of the magnitudes that it holds exactly */
  bool is_signed;
} number_kind;

/* From the narrowest. */
static const number_kind kinds[] = {
    {SHARDEAL_BOOL, 1, false},    {SHARDEAL_UINT8, 8, false},   {SHARDEAL_INT8, 7, true},
    {SHARDEAL_UINT16, 16, false}, {SHARDEAL_INT16, 15, true},   {SHARDEAL_UINT32, 32, false},
    {SHARDEAL_INT32, 31, true},   {SHARDEAL_UINT64, 64, false}, {SHARDEAL_INT64, 63, true},
    {SHARDEAL_FLOAT16, 11, true}, {SHARDEAL_FLOAT32, 24, true}, {SHARDEAL_FLOAT64, 53, true}};

static bool holds(const number_kind *wide, shardeal_type type) {
  const number_kind *narrow = kinds;
  while (narrow->type != type) narrow++;
  return wide->bits >= narrow->bits && wide->is_signed >= narrow->is_signed &&
         shardeal_type_is_float(wide->type) >= shardeal_type_is_float(type);
}

/* No type holds both a 64-bit integer and a float, nor both uint64 and a sign. Reading then checks
 * that each value fits. */
shardeal_type shd_type_holding(shardeal_type a, shardeal_type b) {
  bool is_float = shardeal_type_is_float(a) || shardeal_type_is_float(b);
  for (const number_kind *kind = kinds; kind < kinds + sizeof kinds / sizeof *kinds; kind++)
    if (shardeal_type_is_float(kind->type) == is_float && holds(kind, a) && holds(kind, b))
      return kind->type;
  return is_float ? SHARDEAL_FLOAT64 : SHARDEAL_INT64;
}

shardeal_status shd_widen_values(const void *values, shardeal_type from, void *wide,
                                 shardeal_type to, int64_t count, shardeal_error *error) {
  shardeal_status status = shardeal_convert(values, from, wide, to, count, error);
  for (int64_t i = 0;
       !status && to == SHARDEAL_FLOAT64 && shardeal_type_is_integer(from) && i < count; i++) {
    double value;
    memcpy(&value, (const char *)wide + (size_t)i * sizeof value, sizeof value);
    if (fabs(value) >= 0x1p53)
      return shardeal_fail(
          error, SHARDEAL_ERROR_DATA,
          "it has floats in another part, and no float is sure to hold an integer of about %.0f",
          value);
  }
  return status;
}
