/* A record is one sample in one run of bytes: how the store holds it, and how it travels.
 *
 *     a uint32 row count per level | the per-sample fields | the fields of level 0 | of level 1 ...
 *
 * Nothing is aligned. An index field is held column by column, and in at most 32 bits, which is
 * what a sample's row numbers need. */
#pragma once

#include "base/samples.h"

#include <string.h>

/* Tables by level have one more entry in front, for SHARDEAL_PER_SAMPLE. */
#define SHD_TIERS (SHARDEAL_MAX_LEVELS + 1)
static inline int shd_tier(int level) {
  return level + 1;
}

typedef struct shd_held_field {
  shardeal_type type;
  int64_t row_bytes;
  int64_t before; /* the row bytes of the earlier fields on its level */
} shd_held_field;

typedef struct shd_layout {
  const shardeal_schema *schema;
  int level_count;
  int64_t header_bytes;
  int64_t row_bytes[SHD_TIERS]; /* of all the fields on a level */
  shd_held_field *fields;
} shd_layout;

/* The schema must outlive the layout. */
shardeal_status shd_layout_init(shd_layout *layout, const shardeal_schema *schema,
                                shardeal_error *error);
void shd_layout_free(shd_layout *layout);

/* The bytes in the records of `samples` samples that have rows[level] rows in all. */
int64_t shd_layout_bytes(const shd_layout *layout, int64_t samples, const int64_t *rows);

/* The same for samples in memory: the `chosen` ones, or all for NULL. */
int64_t shd_packed_bytes(const shd_layout *layout, const shardeal_samples *samples,
                         const bool *chosen);

static inline int64_t shd_record_rows(const char *record, int level) {
  uint32_t rows;
  memcpy(&rows, record + (size_t)level * sizeof rows, sizeof rows);
  return rows;
}

static inline int64_t shd_record_bytes(const shd_layout *layout, const char *record) {
  int64_t bytes = layout->header_bytes + layout->row_bytes[0];
  for (int l = 0; l < layout->level_count; l++)
    bytes += shd_record_rows(record, l) * layout->row_bytes[shd_tier(l)];
  return bytes;
}

/* A field's values in a record, and its rows. */
const char *shd_record_field(const shd_layout *layout, const char *record, int field,
                             int64_t *rows);

/* Writes a field's rows as they were before packing. */
void shd_unpack_field(const shd_layout *layout, const char *record, int number, char *to);

/* Packs checked samples into consecutive records from `records + start` on, and returns where they
 * end. `starts`, which may be NULL, gets each record's start. Only the `chosen` ones are packed,
 * unless that is NULL. Records of one size that have no `starts` keep their places all the same. */
int64_t shd_pack_records(const shd_layout *layout, const shardeal_samples *samples,
                         const bool *chosen, char *records, int64_t start, int64_t *starts);
