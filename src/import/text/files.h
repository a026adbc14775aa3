/* The files behind the inputs, one after another, as inflated bytes. An input is a file, possibly
 * compressed, or a collection: a folder, a zip or a tar. */
#pragma once

#include "import/buffer.h"
#include "import/import.h"
#include "import/text/unpack.h"
#include "import/text/words.h"

#include <locale.h>

/* An archive may inflate to this size, and beyond that to this multiple of its own. */
#define TEXT_FREE_INFLATION (256 * IMPORT_MIB)
#define TEXT_MAX_INFLATION 500

/* Which files are read though they lack the endings. */
typedef enum text_leniency {
  TEXT_STRICT,
  TEXT_ANY_INPUT, /* a file that is itself an input */
  TEXT_ANY_PLAIN  /* that, and a member with a plain ending such as .txt, or none */
} text_leniency;

/* Which files to read. In a collection, hidden files never are, and READMEs and licences only if
 * they have one of the endings. */
typedef struct text_choice {
  /* Endings, separated by spaces, before any ending for compression. NULL takes every file. */
  const char *endings;
  text_leniency leniency;
  const char *only; /* NULL, or the one of the endings to read now. The rest are not left out */
  bool (*is_leaf)(
      const char *folder); /* NULL, or whether a folder is listed as if it were a file */
} text_choice;

typedef struct text_files {
  text_choice choice;
  import_buffer paths; /* struct text_path: the files on disk, folders expanded */
  size_t next_path;
  text_unpacker unpacker, member; /* the second is open for a compressed member of an archive */
  locale_t utf8;
  int64_t inflated;        /* from this archive */
  int64_t total, finished; /* bytes on disk */
  name_listing left_out;   /* so far, but for hidden files, READMEs and licences */
  char name[1536];         /* of the current file, for messages */
} text_files;

/* Zeroed files may be closed, and so must those that failed to open. */
shardeal_status text_files_open(text_files *files, import_list inputs, text_choice choice,
                                shardeal_error *error);
void text_files_close(text_files *files);

/* The files on disk, numbered from 0. NULL after the last. */
const char *text_files_path(const text_files *files, size_t number);

/* Moves to the first or next file. SHARDEAL_END after the last. */
shardeal_status text_files_next(text_files *files, shardeal_error *error);

/* Fills `bytes` from the current file. *size is less than `capacity` only at its end. */
shardeal_status text_files_read(text_files *files, char *bytes, size_t capacity, size_t *size,
                                shardeal_error *error);

double text_files_fraction(const text_files *files);

/* Whether a name has one of these endings, in any case, before any ending for compression. */
bool text_has_ending(const char *name, const char *endings);
