/* What any HDF5 file holds, and a guess at the pack command for it. */
#pragma once

#include "import/hdf5/paths.h"

/* A data set, a compound's member or a group's attribute. */
typedef struct h5in_item {
  const char *path; /* as --field takes it, from the root */
  h5in_shape shape;
  const char *type_name; /* also where it holds no numbers */
  bool is_attribute;
  bool can_pack;
} h5in_item;

/* The items that lie in a group, or below it. */
typedef struct h5in_span {
  int64_t first, end;
  int depth;     /* 1 for a group in the root */
  size_t length; /* of the group's path, which their paths start with */
} h5in_span;

/* Starts out zeroed. */
typedef struct h5in_contents {
  hid_t file;
  const h5in_item *items; /* group by group, in natural order */
  int64_t count;
  bool is_cut_short;
  bool has_bookkeeping; /* of the program that wrote it, which is not listed */
  bool declares_layout; /* it has our format's number, or offsets: then it is not listed */
  import_buffer spans;  /* of the groups that have items, and are listed to their end */
  import_buffer storage;
  h5in_paths paths;
} h5in_contents;

/* Close the contents whatever the outcome. */
shardeal_status h5in_contents_read(const char *path, h5in_contents *contents,
                                   shardeal_error *error);
void h5in_contents_close(h5in_contents *contents);

/* Sets `command` to a line for a shell, with a zero byte at its end. It stays empty if the file has
 * no numbers. *reshapes tells whether the command does more than choose arrays. */
shardeal_status h5in_suggest(const h5in_contents *contents, const char *path,
                             import_buffer *command, bool *reshapes, shardeal_error *error);
