/* Sorting more entries than fit in memory, on one rank.
 *
 * Entries gather in memory, and go to a scratch file in sorted runs. Reading merges the runs. If
 * there are too many for that, they are first merged into fewer, so memory stays bounded. */
#pragma once

#include "base/memory.h"

/* The head of an entry, which its body follows. Entries lie back to back, in memory and in the
 * file. */
typedef struct shd_entry {
  int64_t key;
  int64_t bytes; /* of the whole entry: a multiple of 8 */
} shd_entry;

static inline char *shd_entry_body(shd_entry *entry) {
  return (char *)(entry + 1);
}

/* Where an entry lies in memory. shd_compare_int64 sorts these. */
typedef struct shd_entry_place {
  int64_t key, start;
} shd_entry_place;

typedef struct shd_sorter shd_sorter;

/* Makes the scratch file under `name` in an open folder, and removes the name at once. So the file
 * goes with the process, however that ends. Close the sorter whatever the outcome. */
shardeal_status shd_sorter_open(int folder, const char *name, int64_t run_bytes,
                                shd_sorter **sorter, shardeal_error *error);
void shd_sorter_close(shd_sorter *sorter);
int shd_sorter_file(const shd_sorter *sorter); /* its descriptor */

/* Adds an entry, whose body the caller fills before the next call. */
shardeal_status shd_sorter_add(shd_sorter *sorter, int64_t key, int64_t body_bytes, char **body,
                               shardeal_error *error);

/* Ends the adding, and begins the reading. */
shardeal_status shd_sorter_finish(shd_sorter *sorter, shardeal_error *error);

/* The next entry by rising key, without its body. NULL after the last. */
const shd_entry *shd_sorter_peek(const shd_sorter *sorter);

/* Copies that entry, with its body, and moves on. */
shardeal_status shd_sorter_take(shd_sorter *sorter, shd_entry *to, shardeal_error *error);
