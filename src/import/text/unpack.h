/* A file on disk as an archive. One that is none has a single entry, or none if it is empty. */
#ifndef IMPORT_TEXT_UNPACK_H
#define IMPORT_TEXT_UNPACK_H

#include <archive.h>
#include <stdbool.h>
#include <zlib.h>

/* It starts out zeroed. */
typedef struct text_unpacker {
  struct archive *archive; /* NULL while it is closed */
  gzFile gzip;
  char *block;
} text_unpacker;

/* False on a failure, which text_unpacker_cause describes. Close it in any case. */
bool text_unpacker_open(text_unpacker *unpacker, const char *path);
void text_unpacker_close(text_unpacker *unpacker);

/* After the last entry: false if the file's checksum is wrong. */
bool text_unpacker_finish(text_unpacker *unpacker);

const char *text_unpacker_cause(const text_unpacker *unpacker);

/* Bytes read from disk. */
int64_t text_unpacker_position(const text_unpacker *unpacker);

#endif
