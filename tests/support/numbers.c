#include "numbers.h"

#include <float.h>
#include <math.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "the tests need a long double that holds every int64");

#define HALF_SIGN 0x8000
#define HALF_INFINITY 0x7C00
#define HALF_NAN 0x7E00

typedef union element {
  int8_t i8;
  int16_t i16;
  int32_t i32;
  int64_t i64;
  uint8_t u8;
  uint16_t u16;
  uint32_t u32;
  uint64_t u64;
  float f32;
  double f64;
} element;

static bool is_signed_integer(shardeal_type type) {
  return type >= SHARDEAL_INT8 && type <= SHARDEAL_INT64;
}

number type_highest(shardeal_type type) {
  switch (type) {
  case SHARDEAL_BOOL: return 1;
  case SHARDEAL_FLOAT16: return 65504;
  case SHARDEAL_FLOAT32: return FLT_MAX;
  case SHARDEAL_FLOAT64: return DBL_MAX;
  default:
    return (number)(UINT64_MAX >> (64 - 8 * shardeal_type_size(type) + is_signed_integer(type)));
  }
}

number type_lowest(shardeal_type type) {
  if (type >= SHARDEAL_FLOAT16) return -type_highest(type);
  return is_signed_integer(type) ? -type_highest(type) - 1 : 0;
}

static number from_half(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  number magnitude = exponent ? ldexpl(1024 + fraction, exponent - 25) : ldexpl(fraction, -24);
  if (exponent == 31) magnitude = fraction ? NAN : INFINITY;
  return bits & HALF_SIGN ? -magnitude : magnitude;
}

static uint16_t to_half(number value) {
  int sign = signbit(value) ? HALF_SIGN : 0;
  number magnitude = fabsl(value);
  if (isnan(value)) return (uint16_t)(sign | HALF_NAN);
  if (magnitude >= 65520) return (uint16_t)(sign | HALF_INFINITY);
  int exponent = magnitude < 0x1p-14L ? -14 : ilogbl(magnitude);
  int units = (int)nearbyintl(ldexpl(magnitude, 10 - exponent));
  return (uint16_t)(sign | ((exponent + 14) * 1024 + units));
}

number load_number(const void *array, shardeal_type type, int64_t at) {
  element item = {.u64 = 0};
  size_t size = shardeal_type_size(type);
  memcpy(&item, (const char *)array + (size_t)at * size, size);
  switch (type) {
  case SHARDEAL_INT8: return item.i8;
  case SHARDEAL_INT16: return item.i16;
  case SHARDEAL_INT32: return item.i32;
  case SHARDEAL_INT64: return (number)item.i64;
  case SHARDEAL_UINT16: return item.u16;
  case SHARDEAL_UINT32: return item.u32;
  case SHARDEAL_UINT64: return (number)item.u64;
  case SHARDEAL_FLOAT16: return from_half(item.u16);
  case SHARDEAL_FLOAT32: return item.f32;
  case SHARDEAL_FLOAT64: return item.f64;
  default: return item.u8;
  }
}

void store_number(void *array, shardeal_type type, int64_t at, number value) {
  element item;
  switch (type) {
  case SHARDEAL_INT8: item.i8 = (int8_t)value; break;
  case SHARDEAL_INT16: item.i16 = (int16_t)value; break;
  case SHARDEAL_INT32: item.i32 = (int32_t)value; break;
  case SHARDEAL_INT64: item.i64 = (int64_t)value; break;
  case SHARDEAL_UINT16: item.u16 = (uint16_t)value; break;
  case SHARDEAL_UINT32: item.u32 = (uint32_t)value; break;
  case SHARDEAL_UINT64: item.u64 = (uint64_t)value; break;
  case SHARDEAL_FLOAT16: item.u16 = to_half(value); break;
  case SHARDEAL_FLOAT32: item.f32 = (float)value; break;
  case SHARDEAL_FLOAT64: item.f64 = (double)value; break;
  default: item.u8 = (uint8_t)value;
  }
  size_t size = shardeal_type_size(type);
  memcpy((char *)array + (size_t)at * size, &item, size);
}

uint64_t scramble(uint64_t key, uint64_t word) {
  uint64_t bits = key * UINT64_C(6364136223846793005) + 1442695040888963407;
  for (int round = 0; round < 4; round++) {
    bits = (bits + word) * UINT64_C(6364136223846793005);
    bits ^= bits >> 32;
  }
  return bits;
}

int64_t pick(uint64_t *state, int64_t low, int64_t high) {
  *state = scramble(*state, 1);
  return low + (int64_t)(*state % (uint64_t)(high - low + 1));
}

/* The cube root of chi-squared is nearly normal (Wilson and Hilferty, 1931). */
double normal_score(double chi_squared, double freedom) {
  double variance = 2 / (9 * freedom);
  return (cbrt(chi_squared / freedom) - 1 + variance) / sqrt(variance);
}

double chi_squared_score(const int64_t *counts, const double *shares, int64_t cells) {
  double total = 0, whole = 0, sum = 0, freedom = -1;
  for (int64_t cell = 0; cell < cells; cell++) {
    total += (double)counts[cell];
    whole += shares ? shares[cell] : 1;
  }
  for (int64_t cell = 0; cell < cells; cell++) {
    double expected = total * (shares ? shares[cell] : 1) / whole;
    if (expected == 0 && counts[cell] > 0) return INFINITY;
    if (expected == 0) continue;
    sum += pow((double)counts[cell] - expected, 2) / expected;
    freedom++;
  }
  return normal_score(sum, freedom);
}
