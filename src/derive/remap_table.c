#include "derive/remap_table.h"

#include "base/hash.h"

static int64_t *find_bucket(const shd_remap *remap, int64_t value) {
  const int64_t *values = remap->values.data;
  for (uint64_t at = shd_mix((uint64_t)value);; at++) {
    int64_t *bucket = &remap->buckets[at & remap->bucket_mask];
    if (*bucket == 0 || values[*bucket] == value) return bucket;
  }
}

/* Makes room for as many values again, at no more than half of the buckets. */
static shardeal_status grow(shd_remap *remap, shardeal_error *error) {
  int64_t room = remap->count ? 2 * remap->count : 64;
  shardeal_status status = SHARDEAL_OK;
  int64_t *values =
      shd_buffer_grow(&remap->values, room, remap->count, sizeof *values, &status, error);
  int64_t *buckets = shd_allocate(2 * room, sizeof *buckets, &status, error);
  if (!buckets) return status;
  free(remap->buckets);
  remap->buckets = buckets;
  remap->bucket_mask = 2 * (uint64_t)room - 1;
  if (remap->count == 0) values[remap->count++] = 0;
  for (int64_t number = 1; number < remap->count; number++)
    *find_bucket(remap, values[number]) = number;
  return SHARDEAL_OK;
}

shardeal_status shd_remap_add(shd_remap *remap, const int64_t *values, int64_t count,
                              shardeal_error *error) {
  shardeal_status status = remap->buckets ? SHARDEAL_OK : grow(remap, error);
  for (int64_t i = 0; !status && i < count; i++) {
    int64_t *bucket = find_bucket(remap, values[i]);
    if (values[i] == 0 || *bucket) continue;
    ((int64_t *)remap->values.data)[remap->count] = values[i];
    *bucket = remap->count++;
    if (2 * (uint64_t)remap->count > remap->bucket_mask) status = grow(remap, error);
  }
  return status;
}

int64_t shd_remap_number(const shd_remap *remap, int64_t value) {
  return *find_bucket(remap, value);
}

void shd_remap_free(shd_remap *remap) {
  shd_buffer_free(&remap->values);
  free(remap->buckets);
  *remap = (shd_remap){0};
}
