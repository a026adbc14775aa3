/* Reading each rank's range of the files. The ranks whose ranges meet in a file read it together,
 * so with many files a rank opens only its own. */

#include "source/files/slab.h"

typedef struct loader {
  shd_team *team;
  const shd_id *bounds;
  shd_slab slab;
  shd_visitor visitor;
} loader;

static shardeal_status read_file(loader *load, int file, shd_team *readers, shardeal_error *error) {
  const shd_id *own = load->bounds + load->team->rank;
  shardeal_status status = shd_slab_enter(&load->slab, file, readers, error);
  if (!status)
    status = shd_slab_visit_file(&load->slab, (shd_range){own[0], own[1]}, load->visitor, error);
  shd_slab_leave(&load->slab);
  return status;
}

/* The first and the last rank that have samples of a file; none if the first is the higher. */
typedef struct rank_run {
  int64_t first, last;
} rank_run;

static rank_run readers_of(const loader *load, int file) {
  shd_range range = shd_file_range(load->slab.files, file);
  if (range.first == range.end) return (rank_run){0, -1};
  return (rank_run){shd_find_run(load->bounds, load->team->size, range.first),
                    shd_find_run(load->bounds, load->team->size, range.end - 1)};
}

/* A rank shares at most its first file and its last, and those are neighbours among the shared
 * files. So all the even-numbered of these can be read at once, and then all the odd ones. */
static shardeal_status read_shared_files(loader *load, shardeal_status status, int parity,
                                         shardeal_error *error) {
  int own = SHD_NO_PART, rank = load->team->rank;
  for (int file = 0, shared = 0; file < load->slab.files->source.part_count; file++) {
    rank_run ranks = readers_of(load, file);
    if (ranks.first < ranks.last && shared++ % 2 == parity && ranks.first <= rank &&
        rank <= ranks.last)
      own = file;
  }
  shd_team readers;
  status = shd_team_split(load->team, status, own, &readers, error);
  if (!status && own != SHD_NO_PART) status = read_file(load, own, &readers, error);
  shd_team_close(&readers);
  return status;
}

shardeal_status shd_files_read_together(const shd_source *source, shd_team *team,
                                        const shd_id *bounds, const shardeal_schema *wanted,
                                        shd_visitor visitor, shardeal_error *error) {
  loader load = {team, bounds, {.files = (const shd_files *)source, .wanted = wanted}, visitor};
  shardeal_status status = read_shared_files(&load, SHARDEAL_OK, 0, error);
  status = read_shared_files(&load, status, 1, error);
  for (int file = 0; !status && file < source->part_count; file++) {
    rank_run ranks = readers_of(&load, file);
    if (ranks.first == team->rank && ranks.last == ranks.first)
      status = read_file(&load, file, NULL, error);
  }
  shd_slab_close(&load.slab);
  return status;
}
