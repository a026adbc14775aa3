#include "geometry/rule.h"

#include "base/roles.h"
#include "geometry/ruler.h"

#include <stdio.h>

#define BAD SHARDEAL_ERROR_ARGUMENT

/* A limit of 0 is one that is not set yet. */
static shardeal_status set_pair(shd_pair_cutoffs *pairs, const char *pair, const char *value,
                                double cutoff, shardeal_error *error) {
  const char *colon = strchr(pair, ':');
  if (!colon) return shardeal_fail(error, BAD, "'%s' is no pair of elements, such as H:O", pair);
  char first[SHARDEAL_MAX_NAME + 1];
  snprintf(first, sizeof first, "%.*s", (int)(colon - pair), pair);
  int from, to;
  double length = 0;
  shardeal_status status = shd_element_named(first, &from, error);
  if (!status) status = shd_element_named(colon + 1, &to, error);
  if (status) return status;
  if (!shd_parse_real(value, &length) || !(length > 0 && length <= cutoff))
    return shardeal_fail(error, BAD,
                         "%s has %s, but it must be above 0 and at most the cutoff %.15g", pair,
                         value, cutoff);
  if (pairs->limits[from][to] > 0) return shardeal_fail(error, BAD, "%s is given twice", pair);
  pairs->limits[from][to] = shd_square_limit(length);
  return SHARDEAL_OK;
}

shardeal_status shd_pair_cutoffs_of(const shd_settings *settings, shd_pair_cutoffs **pairs,
                                    shardeal_error *error) {
  const shd_list *given = &settings->pair_cutoffs;
  shardeal_status status = SHARDEAL_OK;
  shd_pair_cutoffs *made = *pairs =
      given->count ? shd_allocate(1, sizeof *made, &status, error) : NULL;
  for (int i = 0; made && !status && i < given->count; i++)
    status = set_pair(made, given->names[i], given->values[i], settings->cutoff, error);
  for (int from = 0; made && from < SHD_ELEMENT_SLOTS; from++)
    for (int to = 0; to < SHD_ELEMENT_SLOTS; to++)
      if (made->limits[from][to] == 0) made->limits[from][to] = INFINITY;
  return shd_in_context(error, status, "option pair-cutoffs");
}

const uint8_t *shd_element_slots(int64_t *numbers, int64_t count) {
  uint8_t *slots = (uint8_t *)numbers;
  for (int64_t atom = 0; atom < count; atom++) {
    int64_t z = numbers[atom];
    slots[atom] = (uint8_t)(z >= 0 && z < SHD_ELEMENT_SLOTS ? z : SHD_ELEMENT_SLOTS - 1);
  }
  return slots;
}
