/* Reading lzf, the compression that comes with h5py. Few installations of HDF5 have a plugin for it
 * that loads. */
#ifndef SHD_LZF_H
#define SHD_LZF_H

#include "hdf5/calls.h"

/* Gives HDF5 a decoder, unless it has one. */
shardeal_status shd_lzf_provide(shardeal_error *error);

#endif
