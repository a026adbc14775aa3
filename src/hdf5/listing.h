/* Everything in a file that might be a field or a level's offsets, and what is wrong with it. */
#pragma once

#include "base/memory.h"
#include "hdf5/catalog.h"
#include "hdf5/conventions.h"
#include "hdf5/types.h"

typedef struct shd_entry {
  char name[SHARDEAL_MAX_NAME + 16];
  shd_member member; /* if it is unfit, the entry is left out with a note */
  char *flaw;        /* NULL, or why choosing it is an error */
  char *level, *indexes, *units, *role, *presence; /* its attributes, or NULL */
  bool is_offsets;
  int64_t last_offset;
  bool is_nested;       /* in a group */
  const char *hidden;   /* NULL, or which bookkeeping of another program it is part of */
  shd_failure *bar;     /* NULL, or why its values would be wrong. It counts for the fingerprint */
  shardeal_type stored; /* 0 unless decoding may change its values */
  shd_conventions conventions;
  uint32_t caveats;
} shd_entry;

/* Starts out zeroed. */
typedef struct shd_listing {
  shd_entry *entries; /* in `storage`: by name, and a compound's members in their order */
  int count;
  bool is_cut_short; /* the file holds too much to be a data set as a whole */
  shd_buffer storage;
} shd_listing;

/* With `only_chosen`, it looks no further than the offsets and what the choice names. */
shardeal_status shd_listing_read(hid_t file, const shd_choice *choice, bool only_chosen,
                                 shd_listing *listing, shardeal_error *error);
void shd_listing_free(shd_listing *listing);

/* Keeps a finding about the data as the entry's flaw, and passes any other status through. */
shardeal_status shd_entry_blame(shd_entry *entry, shardeal_status status, shardeal_error *error);

/* levels.c. Reads the first and last offset of every level, and gives a flaw to each entry that
 * breaks the layout. */
shardeal_status shd_levels_check(hid_t file, shd_listing *listing, shardeal_error *error);

/* An entry by its name, which may start with a slash; and a level's offsets. NULL if there is none.
 */
const shd_entry *shd_listing_find(const shd_listing *listing, const char *name);
const shd_entry *shd_listing_offsets(const shd_listing *listing, const char *level);

/* How many samples an entry without a flaw has. */
int64_t shd_entry_samples(const shd_listing *listing, const shd_entry *entry);

shardeal_status shd_entry_add_to(const shd_entry *entry, shardeal_schema *schema,
                                 shardeal_error *error);

/* meaning.c. Overrules what the fields' names have implied. The schema has been built from the
 * listing. */
shardeal_status shd_meaning_read(hid_t file, const shd_listing *listing, shardeal_schema *schema,
                                 shardeal_error *error);
