/* A frame's second line: its keys, its cell, and the columns of its atoms. */
#pragma once

#include "import/text/input.h"
#include "import/text/number.h"

#define XYZ_MAX_NAMES 2000 /* keys, and groups of columns, in one frame */

enum { XYZ_BOOL = 1, XYZ_INTEGER = 2, XYZ_REAL = 4, XYZ_TEXT = 8, XYZ_NESTED = 16 };

/* A key, or a group of columns. */
typedef struct xyz_item {
  const char *name;
  unsigned kinds;   /* of its numbers; XYZ_TEXT if it has text, which is left out */
  int64_t count;    /* values */
  int64_t width;    /* of a matrix's rows; else 0 */
  size_t first;     /* a key's first value among the comment's */
  const char *text; /* a key's value as it is written, or NULL */
} xyz_item;

/* It starts out zeroed, and is reused from frame to frame. */
typedef struct xyz_comment {
  xyz_item *keys, *columns;
  int key_count, column_count;
  int species, positions; /* among the columns */
  int64_t words;          /* on an atom's line */
  double cell[9];
  bool periodic[3];
  bool has_types;       /* the frame is LAMMPS's, whose numbers are no elements */
  const char *repeated; /* --repeated, or NULL */
  char flag[2];         /* the value of a key that has none */
  import_buffer text, values, loose_numbers;
} xyz_comment;

shardeal_status xyz_comment_open(xyz_comment *comment, import_settings settings,
                                 shardeal_error *error);
shardeal_status xyz_comment_parse(xyz_comment *comment, const text_input *input, const char *line,
                                  shardeal_error *error);
void xyz_comment_free(xyz_comment *comment);

/* Declares the columns that the frame's first atom has beyond the declared ones, as "extra". */
void xyz_comment_add_extra(xyz_comment *comment, const char *atom_line);

static inline text_number *xyz_comment_values(const xyz_comment *comment, const xyz_item *key) {
  return (text_number *)comment->values.data + key->first;
}

/* Reads T, F, true or false, as 1 or 0. Returns its end, or NULL. */
const char *xyz_scan_bool(const char *text, text_number *number);

/* As text_next_word, but quotes may hold spaces. */
const char *xyz_next_column(const char *word);
