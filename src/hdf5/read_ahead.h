/* Telling the system which bytes of a file an array's next rows lie in. It is only advice, so
 * whatever goes wrong is passed over. */
#ifndef SHD_READ_AHEAD_H
#define SHD_READ_AHEAD_H

#include "hdf5/array.h"

/* The places of an array's chunks, as far as they have been looked up. Starts out zeroed. */
typedef struct shd_chunk_map {
  struct shd_chunk_place *places;
} shd_chunk_map;

/* `descriptor` is the file that the array lies in. */
void shd_read_ahead(int descriptor, const shd_array *array, shd_chunk_map *map, int64_t first,
                    int64_t count);

void shd_chunk_map_free(shd_chunk_map *map);

#endif
