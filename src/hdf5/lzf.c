/* Reading lzf, the compression that comes with h5py. Few installations of HDF5 have a plugin for it
 * that loads. */
#include "hdf5/file.h"

#include <stdint.h>
#include <string.h>

#define LZF_FILTER 32000

/* Returns the decoded size, or 0 for a damaged stream. With `out` NULL it only measures.
 *
 * An item's first byte has a length in its top three bits. If that is 0, the low five bits count
 * the literal bytes that follow, less one. Otherwise the item repeats earlier output: a length of 7
 * grows by the next byte, and the low five bits and one more byte give the distance, less one. */
static size_t decode(const uint8_t *in, size_t size, uint8_t *out) {
  size_t made = 0;
  for (size_t at = 0; at < size;) {
    size_t length = in[at] >> 5, low = in[at] & 31;
    at++;
    if (length == 0) {
      if (size - at <= low) return 0;
      if (out) memcpy(out + made, in + at, low + 1);
      at += low + 1;
      made += low + 1;
      continue;
    }
    if (size - at < (length == 7 ? 2U : 1U)) return 0;
    if (length == 7) length += in[at++];
    size_t distance = (low << 8) + in[at++] + 1, end = made + length + 2;
    if (distance > made) return 0;
    for (size_t to = made; out && to < end; to++) out[to] = out[to - distance];
    made = end;
  }
  return made;
}

/* The third parameter, where there is one, is the size of a chunk. */
static size_t filter(unsigned flags, size_t parameter_count, const unsigned *parameters,
                     size_t size, size_t *capacity, void **buffer) {
  size_t decoded = flags & H5Z_FLAG_REVERSE ? decode(*buffer, size, NULL) : 0;
  size_t room = parameter_count > 2 && parameters[2] > decoded ? parameters[2] : decoded;
  void *out = decoded ? H5allocate_memory(room, room > decoded) : NULL;
  if (!out) return 0;
  decode(*buffer, size, out);
  H5free_memory(*buffer);
  *buffer = out;
  *capacity = room;
  return decoded;
}

shardeal_status shd_lzf_provide(shardeal_error *error) {
  static const H5Z_class2_t decoder = {.version = H5Z_CLASS_T_VERS,
                                       .id = LZF_FILTER,
                                       .decoder_present = 1,
                                       .name = "lzf",
                                       .filter = filter};
  return H5Zfilter_avail(LZF_FILTER) > 0 ? SHARDEAL_OK : shd_hdf5(H5Zregister(&decoder), error);
}
