/* Names from users' files: as the names of fields, and in notes. */
#pragma once

#include <shardeal/schema.h>

/* A name in UTF-8, made safe for an HDF5 path and for lists in options. It leaves room for a prefix
 * and a number. */
typedef struct plain_name {
  char text[SHARDEAL_MAX_NAME - 32];
} plain_name;
plain_name name_plain(const char *name);

/* A list for a note, such as "a, b, c and 7 more". It starts out zeroed. */
typedef struct name_listing {
  char text[640];
  size_t length;
  int64_t count, shown;
} name_listing;
__attribute__((format(printf, 2, 3))) void name_list(name_listing *listing, const char *format,
                                                     ...);
