/* The files behind the inputs, each with its format. All of it is local. */
#pragma once

#include "import/formats/table.h"

#define LISTING_PICKLES ".lmdb .pkl .pickle .pt .pth"
#define LISTING_NETCDF ".nc .nc4"

typedef enum listed_place { LISTED_INPUT, LISTED_IN_FOLDER, LISTED_IN_ARCHIVE } listed_place;

typedef struct listed_file {
  char *path;
  const importer *format; /* NULL if it has none */
  const char *told;       /* what Python says that such a file is, or NULL */
  listed_place place;
} listed_file;

/* It starts out zeroed. */
typedef struct listing {
  listed_file *files;
  size_t count;
  import_buffer room, answer;
  shardeal_error no_python; /* why it couldn't be asked; else empty */
} listing;

/* Names tell most formats, and the contents of the first input those that C reads. The libraries of
 * the others are asked about the rest. Free the listing also after a failure. */
shardeal_status listing_make(listing *self, const import_request *request, shardeal_error *error);
void listing_free(listing *self);

/* The first format that an input's contents look like, or NULL. */
const importer *listing_recognise(const char *path);

/* Whether a file is HDF5 with DeePMD's systems in it. */
bool listing_is_deepmd(const char *path);
