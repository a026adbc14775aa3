/* What the user should be told about the values of an array in someone else's file. */
#ifndef SHD_CAVEATS_H
#define SHD_CAVEATS_H

#include "hdf5/storage.h"

#include <shardeal/foreign.h>

/* Checks the storage, and sets a bit for each shardeal_foreign_caveat that applies. */
shardeal_status shd_caveats_of(hid_t array, const shd_storage *storage, uint32_t *caveats,
                               shardeal_error *error);

/* Those that are left once the values are decoded. */
uint32_t shd_caveats_decoded(uint32_t caveats, bool holes_are_gaps);

/* What HDF5 gives for a value that was never written; infinity if that is not defined. */
double shd_fill_value_of(hid_t array);

#endif
