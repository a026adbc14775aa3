/* HDF5 tells a chunk's address only by going through all chunks before it, and only on one thread.
 * So this reads the two structures of the file format that hold it: the layout message in an object
 * header, and the version 1 B-tree. Addresses and lengths have 8 bytes. */
#include "hdf5/place.h"

#include "base/bytes.h"
#include "base/memory.h"

#include <string.h>

enum { LAYOUT = 8, CONTINUATION = 16, CHUNKED = 2 };

static int64_t number_at(const uint8_t *bytes, int length) {
  uint64_t number = 0;
  while (length-- > 0) number = number << 8 | bytes[length];
  return (int64_t)(number & INT64_MAX);
}

static bool read_at(int descriptor, int64_t first, void *to, int64_t bytes) {
  return shd_read_piece(descriptor, (shd_file_piece){to, first, bytes}) == 0;
}

/* A run of an object header's messages. */
typedef struct block {
  int64_t first, end;
} block;

bool shd_find_chunk_index(int descriptor, int64_t header, shd_place *place) {
  enum { MOST_BLOCKS = 64 };
  uint8_t head[40];
  header = shd_add(place->base, header);
  if (!read_at(descriptor, header, head, sizeof head)) return false;
  bool is_new = memcmp(head, "OHDR", 4) == 0;
  int flags = is_new ? head[5] : 0, width = is_new ? 1 << (flags & 3) : 4;
  int size_at = is_new ? 6 + (flags & 32 ? 16 : 0) + (flags & 16 ? 4 : 0) : 8;
  int type_width = is_new ? 1 : 2, lead = is_new ? 4 + (flags & 4 ? 2 : 0) : 8, count = 1;
  int64_t first = header + (is_new ? size_at + width : 16);
  block blocks[MOST_BLOCKS] = {{first, shd_add(first, number_at(head + size_at, width))}};
  for (const block *own = blocks; own < blocks + count; own++)
    for (int64_t at = own->first; at < own->end - lead;
         at += lead + number_at(head + type_width, 2)) {
      const uint8_t *body = head + lead;
      if (!read_at(descriptor, at, head, lead)) return false;
      int64_t type = number_at(head, type_width);
      if (type != LAYOUT && type != CONTINUATION) continue;
      if (count == MOST_BLOCKS || !read_at(descriptor, at, head, lead + 16)) return false;
      if (type == LAYOUT) {
        place->axes = body[2];
        place->address = number_at(body + 3, 8);
        return body[0] == 3 && body[1] == CHUNKED && place->axes > 0;
      }
      int64_t frame = is_new ? 4 : 0; /* a signature before the messages, and a checksum after */
      first = shd_add(place->base, number_at(body, 8));
      blocks[count++] =
          (block){shd_add(first, frame), shd_add(first, number_at(body + 8, 8)) - frame};
    }
  return false;
}

/* An entry of a node is a chunk's size, its filters, its corner, and an address. */
shardeal_status shd_locate_chunk(int descriptor, const shd_place *place, int64_t chunk_bytes,
                                 int64_t chunk, atomic_llong *starts, shardeal_error *error) {
  enum { HEAD = 24, CORNER = 8 };
  int64_t size = CORNER + 8 * place->axes + 8, address = place->address;
  int64_t chunks = shd_divide_up(place->rows, place->chunk_rows);
  shd_buffer node = {0};
  shardeal_status status = SHARDEAL_OK;
  int code = 0;
  for (int level = 256; level > 0;) {
    uint8_t head[HEAD];
    address = shd_add(place->base, address);
    code = shd_read_piece(descriptor, (shd_file_piece){(char *)head, address, HEAD});
    if (code || memcmp(head, "TREE\1", 5) != 0 || head[5] >= level) break;
    level = head[5];
    int64_t count = number_at(head + 6, 2);
    uint8_t *entries = shd_buffer_reserve(&node, count, (size_t)size, &status, error);
    if (entries)
      code = shd_read_piece(descriptor, (shd_file_piece){node.data, address + HEAD, count * size});
    if (!entries || code) break;
    for (const uint8_t *entry = entries; entry < entries + count * size; entry += size) {
      int64_t own = number_at(entry + CORNER, 8) / place->chunk_rows;
      if (level > 0 && own <= chunk) address = number_at(entry + size - 8, 8);
      if (level == 0 && own < chunks && number_at(entry, 4) == chunk_bytes)
        starts[own] = shd_add(place->base, number_at(entry + size - 8, 8));
    }
  }
  shd_buffer_free(&node);
  if (status || starts[chunk]) return status;
  if (code) return shd_fail_reading(error, code);
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "its chunk %" PRId64 " can't be found; is the file damaged?", chunk);
}
