#include "base/error.h"

#include <shardeal/type.h>
#include <string.h>

static const struct {
  const char *name;
  size_t size;
} types[] = {
    [SHARDEAL_BOOL] = {"bool", 1},       [SHARDEAL_INT8] = {"int8", 1},
    [SHARDEAL_INT16] = {"int16", 2},     [SHARDEAL_INT32] = {"int32", 4},
    [SHARDEAL_INT64] = {"int64", 8},     [SHARDEAL_UINT8] = {"uint8", 1},
    [SHARDEAL_UINT16] = {"uint16", 2},   [SHARDEAL_UINT32] = {"uint32", 4},
    [SHARDEAL_UINT64] = {"uint64", 8},   [SHARDEAL_FLOAT16] = {"float16", 2},
    [SHARDEAL_FLOAT32] = {"float32", 4}, [SHARDEAL_FLOAT64] = {"float64", 8},
};

static bool is_type(shardeal_type type) {
  return type >= SHARDEAL_BOOL && type <= SHARDEAL_FLOAT64;
}

const char *shardeal_type_name(shardeal_type type) {
  return is_type(type) ? types[type].name : NULL;
}

size_t shardeal_type_size(shardeal_type type) {
  return is_type(type) ? types[type].size : 0;
}

bool shardeal_type_is_integer(shardeal_type type) {
  return type >= SHARDEAL_INT8 && type <= SHARDEAL_UINT64;
}

bool shardeal_type_is_float(shardeal_type type) {
  return type >= SHARDEAL_FLOAT16 && type <= SHARDEAL_FLOAT64;
}

shardeal_status shardeal_type_parse(const char *name, shardeal_type *type, shardeal_error *error) {
  for (shardeal_type known = SHARDEAL_BOOL; is_type(known); known++)
    if (strcmp(name, types[known].name) == 0) {
      *type = known;
      return SHARDEAL_OK;
    }
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "unknown type '%s'; the types are bool, int8 to int64, uint8 to uint64, "
                       "float16, float32 and float64",
                       name);
}
