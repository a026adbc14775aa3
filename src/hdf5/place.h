/* Where an array's rows lie in its file, so that any thread can read them without HDF5. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>

/* How samples can be had from their files, from the best way to the worst. */
typedef enum shd_access {
  SHD_DIRECT,       /* as runs of plain bytes */
  SHD_THROUGH_HDF5, /* virtual arrays, members of compounds, chunks that cut rows, and the like */
  SHD_INFLATED      /* a whole compressed chunk for each row */
} shd_access;

/* It holds no pointer, so that it can be sent as words. The rest counts only for direct access. */
typedef struct shd_place {
  uint8_t access, type; /* as it is stored */
  bool is_swapped;
  uint8_t axes;    /* of a chunk's corner in the index */
  int64_t base;    /* the byte that the file's addresses count from */
  int64_t address; /* of the rows; with chunks, of their index */
  int64_t rows;
  int64_t chunk_rows; /* 0 if it is contiguous */
} shd_place;

/* Finds the address of the chunk index, and its axes, from that of an array's header. Says whether
 * the index is of the kind that this can read: any but those of HDF5's "latest" format. */
bool shd_find_chunk_index(int descriptor, int64_t header, shd_place *place);

/* Sets starts[chunk], and those of some neighbours, to their first bytes in the file. Threads may
 * do that side by side. */
shardeal_status shd_locate_chunk(int descriptor, const shd_place *place, int64_t chunk_bytes,
                                 int64_t chunk, atomic_llong *starts, shardeal_error *error);
