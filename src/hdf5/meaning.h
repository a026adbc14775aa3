/* What a file's attributes and lists of strings say that its fields mean. Local. */
#ifndef SHD_HDF5_MEANING_H
#define SHD_HDF5_MEANING_H

#include "hdf5/listing.h"

/* Overrules what the fields' names have implied. The schema has been built from the listing. */
shardeal_status shd_meaning_read(hid_t file, const shd_listing *listing, shardeal_schema *schema,
                                 shardeal_error *error);

#endif
