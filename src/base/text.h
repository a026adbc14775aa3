/* Strict parsing of the numbers and lists in options. It doesn't depend on the locale. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Each accepts the whole text, or returns false. */
bool shd_parse_unsigned(const char *text, uint64_t *value);
bool shd_parse_integer(const char *text, int64_t *value);
bool shd_parse_real(const char *text, double *value);
bool shd_parse_size(const char *text, int64_t *bytes); /* "512M", "1.5GiB": powers of 1024 */

/* Returns the rest of the text, or NULL if it starts with no number. */
const char *shd_scan_real(const char *text, double *value);

/* "a,b=1" as names and values. One allocation, which starts at `names`. */
typedef struct shd_list {
  int count;
  const char **names;
  const char **values; /* NULL for an item without '=' */
} shd_list;

/* Spaces around the items don't count. Without `has_values`, '=' is part of a name. */
shardeal_status shd_list_parse(const char *text, bool has_values, shd_list *list,
                               shardeal_error *error);
void shd_list_free(shd_list *list);

/* False for a NULL text. */
static inline bool shd_starts_with(const char *text, const char *start) {
  return text && strncmp(text, start, strlen(start)) == 0;
}

/* A leading slash doesn't count, as in the name of a field. */
bool shd_is_same_name(const char *a, const char *b);

/* The place of the same name, or -1. */
int shd_list_find(const shd_list *list, const char *name);
