/* A file as an archive. One that is none has a single entry, or none if it is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* It starts out zeroed. */
typedef struct text_unpacker {
  bool is_open;
  FILE *file; /* the source, unless that is `outer`, or libarchive reads it from disk itself */
  struct archive *archive, *outer;
  unsigned char *blocks;     /* one as it is read, and one inflated */
  struct z_stream_s *stream; /* its input is what is left of the first block */
  bool is_gzip;
  bool has_begun, is_packed; /* in a build without libarchive */
} text_unpacker;

typedef struct text_entry {
  /* The first two come after the last entry; the second, if the file is empty. */
  enum { TEXT_NO_MORE, TEXT_EMPTY, TEXT_WHOLE, TEXT_MEMBER, TEXT_FOLDER, TEXT_LINK } kind;
  const char *path; /* in the archive, for the last three */
} text_entry;

/* False on a failure, which text_unpacker_cause describes. Close it in any case. */
bool text_unpacker_open(text_unpacker *unpacker, const char *path);
void text_unpacker_close(text_unpacker *unpacker);

/* The same for the current entry of another, as a compressed file. */
bool text_unpacker_open_entry(text_unpacker *unpacker, const text_unpacker *outer);

/* Moves to the first or next entry. After the last, it fails if the file's checksum is wrong. */
bool text_unpacker_next(text_unpacker *unpacker, text_entry *entry);

/* Returns how many bytes of the entry it has read: 0 at the end, and less on a failure. */
int64_t text_unpacker_read(const text_unpacker *unpacker, char *bytes, size_t capacity);

const char *text_unpacker_cause(const text_unpacker *unpacker);

/* Bytes read from disk. */
int64_t text_unpacker_position(const text_unpacker *unpacker);
