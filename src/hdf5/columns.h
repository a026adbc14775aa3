/* The arrays of a new file, and making them. Local. */
#pragma once

#include "base/schema.h"
#include "hdf5/format.h"
#include "hdf5/pieces.h"

/* An array that the writer fills: a field, or a level's offsets. */
typedef struct shd_column {
  char path[SHD_PATH_SIZE];
  shardeal_type type;
  int level;       /* whose rows it has. Offsets gain one per sample */
  shd_shape shape; /* with the rows that are in the file */
  int64_t row_bytes;
  int64_t rows;        /* appended so far, whether in the file or not */
  int64_t chunk_bytes; /* 0 if it is contiguous */
} shd_column;

/* An attribute that is one number. */
typedef struct shd_number {
  struct shd_number *next;
  int field; /* or SHD_ON_ROOT */
  double value;
  char name[];
} shd_number;

#define SHD_ON_ROOT (-1)

typedef struct shd_columns {
  shardeal_schema *schema;
  shd_column *items; /* the fields, then the levels */
  int count;
  int gzip;
  shd_number *numbers;
} shd_columns;

/* Copies the schema, and checks that its names can be paths in one file. */
shardeal_status shd_columns_init(shd_columns *layout, const shardeal_schema *schema,
                                 shardeal_error *error);
void shd_columns_free(shd_columns *layout);

/* Has a field's array, or the root, get an attribute. A NaN takes it away again. */
shardeal_status shd_columns_set_number(shd_columns *layout, int field, const char *name,
                                       double value, shardeal_error *error);

/* Whether two paths can't both be arrays: they are equal, or one leads through the other. */
bool shd_paths_clash(const char *a, const char *b);

/* Makes the arrays and attributes in an empty file. If the rows so far are all, the arrays get that
 * size. Otherwise they are empty and can grow, by chunks in proportion to the rows so far. */
shardeal_status shd_columns_create(shd_columns *layout, hid_t file, bool is_final,
                                   shardeal_error *error);

/* Makes an array, and the groups that lead to it, as shd_hdf5_handle does. */
hid_t shd_array_create(hid_t file, const char *path, hid_t type, hid_t space, hid_t creation,
                       shardeal_status *status, shardeal_error *error);
