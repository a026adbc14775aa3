/* Holding a listing's fields against its offsets. */
#ifndef SHD_LEVELS_H
#define SHD_LEVELS_H

#include "hdf5/listing.h"

/* Reads the first and last offset of every level, and gives a flaw to each entry that breaks the
 * layout. */
shardeal_status shd_levels_check(hid_t file, shd_listing *listing, shardeal_error *error);

/* An entry by its name, which may start with a slash; and a level's offsets. NULL if there is none.
 */
const shd_entry *shd_listing_find(const shd_listing *listing, const char *name);
const shd_entry *shd_listing_offsets(const shd_listing *listing, const char *level);

/* How many samples an entry without a flaw has. */
int64_t shd_entry_samples(const shd_listing *listing, const shd_entry *entry);

shardeal_status shd_entry_add_to(const shd_entry *entry, shardeal_schema *schema,
                                 shardeal_error *error);

#endif
