/* An input's packed form in the cache. All of it is local.
 *
 * An entry is NAME-KEY.h5, and its stamp NAME-KEY.stamp. The key stands for the inputs' paths and
 * the options, so a changed input replaces its entry. The stamp is written last. It has the sizes
 * and times of the inputs and of the entry, which is trusted only while they are the same. Whoever
 * packs holds a lock on the stamp. */
#pragma once

#include "import/import.h"

#include <limits.h>

typedef struct cache_entry {
  char folder[PATH_MAX - 128], path[PATH_MAX], stamp[PATH_MAX]; /* empty if there is no cache */
  uint64_t inputs;                                              /* their sizes and times */
} cache_entry;

typedef struct cache_text {
  char text[96];
} cache_text;

/* Looks at every file of the inputs. */
shardeal_status cache_entry_find(cache_entry *entry, const import_request *request,
                                 shardeal_error *error);

/* What the stamp would say if the entry were whole now; and what it does say. */
cache_text cache_entry_describe(const cache_entry *entry);
cache_text cache_entry_read_stamp(const cache_entry *entry);
bool cache_entry_is_whole(const cache_entry *entry);

/* Opens the stamp, and makes its folder if need be. *stamp stays -1 while another has the lock. */
shardeal_status cache_entry_lock(const cache_entry *entry, int *stamp, shardeal_error *error);
shardeal_status cache_entry_write_stamp(const cache_entry *entry, int stamp, cache_text text,
                                        shardeal_error *error);

/* The length of a file's name up to the end of its key, if it is part of an entry, an input's or
 * a pass's; else 0. */
size_t cache_entry_stem(const char *name);
