/* Telling the system which bytes of a file an array's next rows lie in. It is only advice, so
 * whatever goes wrong is passed over. */
#include "hdf5/array.h"

#include "base/arithmetic.h"
#include "base/memory.h"

#include <fcntl.h>

/* HDF5 finds a chunk's place by going through all chunks. That pays only while a chunk has this
 * many bytes for each chunk of the array: up to 1 TiB in chunks of 4 MiB. */
#define BYTES_PER_CHUNK_PASSED 16

typedef struct shd_chunk_place {
  haddr_t start;
  hsize_t bytes; /* 0 if it is not known */
} chunk_place;

static void advise(int descriptor, haddr_t start, int64_t skipped, int64_t bytes) {
  if (start != HADDR_UNDEF && bytes > 0)
    posix_fadvise(descriptor, (off_t)start + skipped, bytes, POSIX_FADV_WILLNEED);
}

static void look_up(const shd_array *array, int64_t row, chunk_place *place) {
#if H5_VERSION_GE(1, 10, 5)
  hsize_t corner[SHD_MAX_AXES] = {(hsize_t)row};
  unsigned filters;
  if (H5Dget_chunk_info_by_coord(array->handle, corner, &filters, &place->start, &place->bytes) < 0)
    place->bytes = 0;
#else
  (void)array, (void)row, (void)place;
#endif
}

static void read_chunks_ahead(int descriptor, const shd_array *array, shd_chunk_map *map,
                              int64_t first, int64_t end) {
  const shd_storage *storage = &array->storage;
  int64_t rows = (int64_t)storage->chunk.length[0],
          row_bytes = shd_shape_row_bytes(&storage->chunk);
  int64_t chunks = shd_divide_up((int64_t)storage->shape.length[0], rows);
  if (row_bytes != shd_shape_row_bytes(&storage->shape) ||
      chunks > shd_multiply(rows, row_bytes) / BYTES_PER_CHUNK_PASSED)
    return;
  shardeal_status status = SHARDEAL_OK;
  if (!map->places) map->places = shd_allocate(chunks, sizeof *map->places, &status, NULL);
  for (int64_t c = first / rows; map->places && c < chunks && c * rows < end; c++) {
    chunk_place *place = &map->places[c];
    if (place->bytes == 0) look_up(array, c * rows, place);
    int64_t from = shd_max(first - c * rows, 0), to = shd_min(end - c * rows, rows);
    if (storage->is_filtered || place->bytes == 0)
      advise(descriptor, place->start, 0, (int64_t)place->bytes);
    else
      advise(descriptor, place->start, from * row_bytes, (to - from) * row_bytes);
  }
}

void shd_read_ahead(int descriptor, const shd_array *array, shd_chunk_map *map, int64_t first,
                    int64_t count) {
  int64_t row_bytes = shd_shape_row_bytes(&array->storage.shape);
  if (array->storage.chunk.ndim > 0)
    read_chunks_ahead(descriptor, array, map, first, first + count);
  else
    advise(descriptor, H5Dget_offset(array->handle), first * row_bytes, count * row_bytes);
}

void shd_chunk_map_free(shd_chunk_map *map) {
  free(map->places);
  map->places = NULL;
}
