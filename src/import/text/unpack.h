/* A file as an archive. One that is none has a single entry, or none if it is empty. */
#pragma once

#include <archive.h>
#include <stdbool.h>
#include <stdio.h>
#include <zlib.h>

/* It starts out zeroed. */
typedef struct text_unpacker {
  struct archive *archive; /* NULL while it is closed */
  /* The source, unless libarchive reads it from disk itself. */
  FILE *file;
  struct archive *outer;
  unsigned char *blocks; /* one as it is read, and one inflated */
  z_stream stream;       /* its input is what is left of the first block */
  bool is_gzip;
} text_unpacker;

/* False on a failure, which text_unpacker_cause describes. Close it in any case. */
bool text_unpacker_open(text_unpacker *unpacker, const char *path);
void text_unpacker_close(text_unpacker *unpacker);

/* The same for the current entry of another, as a compressed file. */
bool text_unpacker_open_entry(text_unpacker *unpacker, const text_unpacker *outer);

/* After the last entry: false if the file's checksum is wrong. */
bool text_unpacker_finish(text_unpacker *unpacker);

const char *text_unpacker_cause(const text_unpacker *unpacker);

/* Bytes read from disk. */
int64_t text_unpacker_position(const text_unpacker *unpacker);
