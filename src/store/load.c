/* Loading: each rank reads its shard. The ranks whose shards meet in a file read it together, so
 * with many files a rank opens only its own. */
#include "store/slab.h"
#include "store/store.h"

#define WHAT "to load the shards"

typedef struct loader {
  shd_team *group;
  const shd_store *store;
  shd_slab slab;
  shd_shard_writer writer;
  int64_t first, end; /* of this rank's shard */
} loader;

static shardeal_status find_shard(loader *load, shardeal_error *error) {
  shd_team *group = load->group;
  const shd_files *files = load->slab.files;
  shardeal_status status = shd_files_shard_start(files, load->slab.wanted, group->rank, group->size,
                                                 &load->first, error);
  int64_t *starts = shd_allocate(group->size, sizeof *starts, &status, error);
  status = shd_allgather(group, status, WHAT, &load->first, 1, starts, error);
  load->end = !status && group->rank + 1 < group->size ? starts[group->rank + 1]
                                                       : files->source.extent.samples;
  free(starts);
  return status;
}

typedef struct row_totals {
  int level_count;
  int64_t rows[SHARDEAL_MAX_LEVELS];
} row_totals;

static shardeal_status add_rows(void *context, int64_t first_id, const shardeal_samples *samples,
                                shardeal_error *error) {
  (void)first_id;
  (void)error;
  row_totals *totals = context;
  for (int l = 0; l < totals->level_count; l++)
    totals->rows[l] = shd_add(totals->rows[l], shd_samples_rows(samples, l));
  return SHARDEAL_OK;
}

/* Reads the offsets alone, so that bad ones are refused before any memory is taken on their word.
 */
static shardeal_status count_rows(const loader *load, row_totals *totals, shardeal_error *error) {
  shardeal_schema levels = *load->slab.wanted;
  levels.field_count = 0;
  totals->level_count = levels.level_count;
  shd_slab slab = {.files = load->slab.files, .wanted = &levels};
  shardeal_status status = SHARDEAL_OK;
  if (levels.level_count > 0)
    status = shd_slab_visit(&slab, load->first, load->end, (shd_visitor){add_rows, totals}, error);
  shd_slab_close(&slab);
  return status;
}

static shardeal_status read_file(loader *load, int file, shd_team *readers, shardeal_error *error) {
  shardeal_status status = shd_slab_enter(&load->slab, file, readers, error);
  if (!status)
    status = shd_slab_visit_file(&load->slab, load->first, load->end,
                                 (shd_visitor){shd_shard_write, &load->writer}, error);
  shd_slab_leave(&load->slab);
  return status;
}

/* The first and the last rank that have samples of a file; none if the first is the higher. */
typedef struct rank_run {
  int first, last;
} rank_run;

static rank_run readers_of(const loader *load, int file) {
  const int64_t *starts = load->slab.files->starts + file;
  if (starts[0] == starts[1]) return (rank_run){0, -1};
  return (rank_run){shd_store_owner(load->store, starts[0]),
                    shd_store_owner(load->store, starts[1] - 1)};
}

/* A rank shares at most its first file and its last, and those are neighbours among the shared
 * files. So all the even-numbered of these can be read at once, and then all the odd ones. */
static shardeal_status read_shared_files(loader *load, shardeal_status status, int parity,
                                         shardeal_error *error) {
  int own = -1, rank = load->group->rank;
  for (int file = 0, shared = 0; file < load->slab.files->count; file++) {
    rank_run ranks = readers_of(load, file);
    if (ranks.first < ranks.last && shared++ % 2 == parity && ranks.first <= rank &&
        rank <= ranks.last)
      own = file;
  }
  shd_team readers;
  status = shd_team_split(load->group, status, own, &readers, error);
  if (!status && own >= 0) status = read_file(load, own, &readers, error);
  shd_team_close(&readers);
  return status;
}

static shardeal_status read_shard(loader *load, shardeal_error *error) {
  shardeal_status status = read_shared_files(load, SHARDEAL_OK, 0, error);
  status = read_shared_files(load, status, 1, error);
  for (int file = 0; !status && file < load->slab.files->count; file++) {
    rank_run ranks = readers_of(load, file);
    if (ranks.first == load->group->rank && ranks.last == ranks.first)
      status = read_file(load, file, NULL, error);
  }
  return status;
}

shardeal_status shd_store_load(shd_store *store, shd_cluster *cluster, const shd_files *files,
                               const shd_layout *layout, shd_notes *notes, shardeal_error *error) {
  loader load = {
      .group = &cluster->group, .store = store, .slab = {.files = files, .wanted = layout->schema}};
  row_totals totals = {0};
  shardeal_status status = find_shard(&load, error);
  if (!status) status = count_rows(&load, &totals, error);
  status = shd_store_reserve(store, cluster, status, layout, load.end - load.first, totals.rows,
                             &load.writer, notes, error);
  if (!status) status = read_shard(&load, error);
  shd_slab_close(&load.slab);
  status = shd_region_publish(cluster, status, WHAT, error);
  if (status) shd_store_free(store);
  return status;
}
