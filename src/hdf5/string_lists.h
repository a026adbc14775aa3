/* Lists of strings beside a file's samples. Local: HDF5 can't write them in parallel. */
#pragma once

#include "hdf5/calls.h"
#include "hdf5/draft.h"

typedef struct shd_string_list shd_string_list; /* a chain; NULL is the empty one */

/* Checks and copies a list. */
shardeal_status shd_string_lists_add(shd_string_list **lists, const char *name,
                                     const char *const *strings, int64_t count,
                                     shardeal_error *error);

/* Adds the categories of each field that no list gives them for. */
shardeal_status shd_string_lists_complete(shd_string_list **lists, const shardeal_schema *schema,
                                          shardeal_error *error);

/* Reads the list KIND + NAME of an open file, as shardeal_read_strings does. *strings is NULL if
 * there is none. */
shardeal_status shd_string_list_read(hid_t file, const char *kind, const char *name,
                                     char ***strings, int64_t *count, shardeal_error *error);

/* No rank may have the draft open. */
shardeal_status shd_string_lists_write(const shd_string_list *lists, const shd_draft *draft,
                                       shardeal_error *error);

void shd_string_lists_free(shd_string_list *lists);
