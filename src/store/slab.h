/* Reading runs of samples from files, a bounded slab at a time, with their offsets and indices
 * checked. */
#ifndef SHD_SLAB_H
#define SHD_SLAB_H

#include "store/files.h"

/* Zeroed but for the first two members at the start. It keeps its last file open. */
typedef struct shd_slab {
  const shd_files *files;
  const shardeal_schema *wanted; /* a part of the catalog */
  int file;
  shd_reader *reader;
  shd_team *team;
  int64_t bytes_read;
  shd_buffer rows, values, pointers;
} shd_slab;

/* Opens a file, unless it is open. With a team that is collective and agreed, and so is reading the
 * file and leaving it. */
shardeal_status shd_slab_enter(shd_slab *slab, int file, shd_team *team, shardeal_error *error);
void shd_slab_leave(shd_slab *slab);
void shd_slab_close(shd_slab *slab);

/* Visits those of the ids first .. end that lie in the open file. */
shardeal_status shd_slab_visit_file(shd_slab *slab, int64_t first, int64_t end, shd_visitor visitor,
                                    shardeal_error *error);

/* Local. Visits the ids first .. end, in whichever files. */
shardeal_status shd_slab_visit(shd_slab *slab, int64_t first, int64_t end, shd_visitor visitor,
                               shardeal_error *error);

/* Local. Lets the system read those ids ahead. */
void shd_slab_announce(shd_slab *slab, int64_t first, int64_t end);

#endif
