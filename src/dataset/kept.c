#include "dataset/kept.h"

#include "base/cache.h"
#include "base/hash.h"

#include <unistd.h>

#define WHAT "to look into the cache"
#define TINY_BYTES SHD_MIB        /* a pass that reads less is not worth an entry */
#define PIECE_BYTES (4 * SHD_MIB) /* that a piece reads at least */
#define SUMS_BYTES (8 * SHD_MIB)  /* that the results of all pieces take at most, if they merge */

enum { MOST_PIECES = 256 };

uint64_t shd_hash_whereabouts(uint64_t hash, const shardeal_dataset *dataset,
                              const shd_whereabouts *found) {
  hash = shd_hash(hash, found->field ? shd_field_hash(found->schema, found->field) : 0);
  hash = shd_hash_bytes(hash, &found->factor, sizeof found->factor);
  return shd_hash(hash, found->assigned ? shd_dataset_hash(dataset) : 0);
}

static int64_t bytes_to_read(const shd_member_scan *scan) {
  return shd_multiply(scan->view->size,
                      shd_source_mean_bytes(shd_dataset_source(scan->dataset), scan->wanted));
}

static void name_entry(const shd_kept_pass *pass, shd_entry *entry) {
  const shd_source *source = shd_dataset_source(pass->scan->dataset), *first = source;
  const shd_view *view = pass->scan->view;
  while (first->inner) first = first->inner[0];
  uint64_t key = shd_hash(shd_hash(pass->key, view->identity), (uint64_t)view->size);
  shd_entry_name(entry, first->part_names[0], pass->name, source->identity, key);
}

/* Hosts may see different caches. Each reads its own, and the result counts only if all have the
 * same. So a host that removes an entry makes the job work it out again. */
static shardeal_status recall(const shd_kept_pass *pass, const shd_entry *entry, bool *is_found,
                              shardeal_error *error) {
  shd_cluster *cluster = shd_dataset_cluster(pass->scan->dataset);
  const shd_region *result = &pass->result;
  int64_t sums[] = {INT64_MIN, INT64_MIN}; /* a checksum and its complement */
  if (cluster->machine.rank == 0)
    sums[1] = ~(sums[0] = (int64_t)shd_entry_read(entry, result->data, result->bytes));
  shardeal_status status = shd_allreduce(&cluster->job, SHARDEAL_OK, WHAT, sums, 2, MPI_MAX, error);
  *is_found = !status && sums[0] != 0 && sums[0] == ~sums[1];
  if (*is_found && !result->is_shared)
    status = shd_broadcast(&cluster->machine, status, WHAT, result->data, result->bytes, 0, error);
  if (!*is_found && cluster->machine.rank == 0) memset(result->data, 0, (size_t)result->bytes);
  return shd_region_publish(cluster, status, WHAT, error);
}

/* It depends on nothing but the pass, so every process cuts the same pieces. */
static int64_t count_pieces(const shd_kept_pass *pass) {
  int64_t most = pass->member_bytes ? MOST_PIECES
                 : pass->merge      ? shd_min(MOST_PIECES, SUMS_BYTES / pass->result.bytes)
                                    : 1;
  return shd_min(shd_min(bytes_to_read(pass->scan) / PIECE_BYTES, pass->scan->view->size), most);
}

typedef struct sharing {
  const shd_kept_pass *pass;
  const shd_entry *entry;
  int file;
  int64_t pieces;
  char *results; /* of all pieces */
} sharing;

static shardeal_status take_or_make(const sharing *self, int64_t number, shardeal_error *error) {
  const shd_kept_pass *pass = self->pass;
  int64_t size = pass->scan->view->size;
  shd_range members = {shd_run_start(size, self->pieces, number),
                       shd_run_start(size, self->pieces, number + 1)};
  shd_entry_piece piece = {number, members.first * pass->member_bytes,
                           (members.end - members.first) * pass->member_bytes, NULL};
  if (pass->merge) piece.first = number * (piece.bytes = pass->result.bytes);
  piece.result = self->results + piece.first;
  if (shd_entry_read_piece(self->entry, self->file, piece)) return SHARDEAL_OK;
  shardeal_status status = pass->make(pass->context, members, piece.result, error);
  if (!status) shd_entry_write_piece(self->entry, self->file, piece);
  return status;
}

/* The first round passes over the pieces that others have claimed. The second makes even those, so
 * nobody waits. While it makes one, workers that are alive finish theirs. */
static shardeal_status gather_pieces(const sharing *self, shardeal_error *error) {
  bool is_done[MOST_PIECES] = {false};
  shardeal_status status = SHARDEAL_OK;
  for (int round = 0; round < 2; round++)
    for (int64_t p = 0; !status && p < self->pieces; p++) {
      if (is_done[p] || (!shd_entry_claim(self->file, p) && round == 0)) continue;
      status = take_or_make(self, p, error);
      shd_entry_release(self->file, p);
      is_done[p] = true;
    }
  return status;
}

static shardeal_status make_in_pieces(const shd_kept_pass *pass, const shd_entry *entry,
                                      shardeal_error *error) {
  const shd_region *result = &pass->result;
  bool is_found;
  sharing self = {pass, entry, shd_entry_open_pieces(entry), count_pieces(pass), result->data};
  /* Another worker may have finished, and removed the pieces, since the first look. */
  shardeal_status status = recall(pass, entry, &is_found, error);
  char *sums =
      pass->merge ? shd_allocate(self.pieces, (size_t)result->bytes, &status, error) : NULL;
  if (sums) self.results = sums;
  if (!status && !is_found) status = gather_pieces(&self, error);
  if (!status && !is_found && sums) {
    memset(result->data, 0, (size_t)result->bytes);
    for (int64_t p = 0; p < self.pieces; p++)
      pass->merge(pass->context, result->data, sums + p * result->bytes);
  }
  free(sums);
  if (self.file >= 0) close(self.file);
  return status;
}

shardeal_status shd_kept_pass_make(const shd_kept_pass *pass, shardeal_status status,
                                   shardeal_error *error) {
  shardeal_dataset *dataset = pass->scan->dataset;
  shd_cluster *cluster = shd_dataset_cluster(dataset);
  shd_region result = pass->result;
  status = shd_agree(&cluster->job, status, WHAT, error);
  if (status) return status;
  shd_entry entry;
  bool is_kept = shd_dataset_source(dataset)->identity && bytes_to_read(pass->scan) >= TINY_BYTES;
  bool is_found = false;
  if (is_kept) {
    name_entry(pass, &entry);
    status = recall(pass, &entry, &is_found, error);
  }
  if (status || is_found) return status;
  if (is_kept && cluster->job.size == 1 && count_pieces(pass) > 1) {
    status = make_in_pieces(pass, &entry, error);
  } else {
    status = pass->make(pass->context, (shd_range){0, pass->scan->view->size}, result.data, error);
    if (pass->member_bytes) status = shd_table_merge(cluster, status, &result, error);
  }
  if (!status && is_kept && cluster->machine.rank == 0)
    shd_entry_write(&entry, result.data, result.bytes);
  return status;
}
