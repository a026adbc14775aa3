#include "store/store.h"

#include "cluster/limits.h"

#define WHAT "to make room for the shards"

shardeal_status shd_store_init(shd_store *store, int count, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  *store = (shd_store){.count = count};
  store->bounds = shd_allocate(count + 1, sizeof *store->bounds, &status, error);
  store->shards = shd_allocate(count, sizeof *store->shards, &status, error);
  return status;
}

void shd_store_free(shd_store *store) {
  shd_region_free(&store->region);
  shd_spill_close(&store->spill);
  shd_routes_free(&store->routes);
  free(store->bounds);
  free(store->shards);
  *store = (shd_store){0};
}

/* A shard starts with the table of its records' starts, which records of one size don't need. */
static int64_t table_bytes(const shd_layout *layout, int64_t samples) {
  return layout->level_count ? shd_round_up(shd_multiply(samples, sizeof(int64_t)), SHD_ALIGNMENT)
                             : 0;
}

int64_t shd_shard_bytes(const shd_layout *layout, int64_t samples, const int64_t *rows,
                        bool spills) {
  int64_t table = table_bytes(layout, samples);
  return shd_round_up(shd_add(table, spills ? table : shd_layout_bytes(layout, samples, rows)),
                      SHD_ALIGNMENT);
}

/* A rank of this host, and the bytes that its shard takes; then where they start. */
typedef struct neighbour {
  int64_t shard, in_memory, on_disk;
} neighbour;

/* Turns the neighbours' sizes into starts, and returns the totals. */
static neighbour line_up(neighbour *neighbours, int count) {
  neighbour total = {0};
  for (neighbour *at = neighbours; at < neighbours + count; at++) {
    neighbour size = *at;
    *at = (neighbour){size.shard, total.in_memory, total.on_disk};
    total.in_memory = shd_add(total.in_memory, size.in_memory);
    total.on_disk = shd_add(total.on_disk, size.on_disk);
  }
  return total;
}

static void place_shard(shd_store *store, const shd_layout *layout, neighbour at, bool spills) {
  char *table = store->region.data + at.in_memory;
  char *rest = table + table_bytes(layout, store->bounds[at.shard + 1] - store->bounds[at.shard]);
  store->shards[at.shard] =
      (shd_shard){spills ? NULL : rest, layout->level_count ? (int64_t *)(void *)table : NULL,
                  at.on_disk, spills ? (int64_t *)(void *)rest : NULL, NULL};
}

/* Without shared memory, a rank counts as a host of its own. */
static shardeal_status find_routes(shd_store *store, shd_team *group, shardeal_status status,
                                   int64_t host, shardeal_error *error) {
  int64_t *hosts = shd_allocate(group->size, sizeof *hosts, &status, error);
  status = shd_allgather(group, status, WHAT, &host, 1, hosts, error);
  if (!status) status = shd_routes_init(&store->routes, hosts, group->size, group->rank, error);
  store->is_at_hand = !status && !shd_store_spill(store);
  for (int s = 0; !status && s < group->size; s++) store->is_at_hand &= hosts[s] == host;
  free(hosts);
  return status;
}

static shardeal_status note_tmpfs(const shd_spill *spill, shd_team *job, shardeal_status status,
                                  shd_notes *notes, shardeal_error *error) {
  int64_t is_in_memory = !status && shd_spill_is_in_memory(spill);
  status = shd_allreduce(job, status, WHAT, &is_in_memory, 1, MPI_MAX, error);
  if (!status && is_in_memory)
    shd_note(notes, "option spill: the folder is a tmpfs on some host, so the samples take memory "
                    "there, which the estimate doesn't count; name a folder on a disk");
  return status;
}

static shardeal_status provide_room(shd_store *store, shd_cluster *cluster, shardeal_status status,
                                    const char *folder, const shd_layout *layout, neighbour own,
                                    shd_notes *notes, shardeal_error *error) {
  shd_team *machine = &cluster->machine;
  neighbour *neighbours = shd_allocate(machine->size, sizeof *neighbours, &status, error);
  status = shd_allgather(machine, status, WHAT, &own.shard, 3, (int64_t *)neighbours, error);
  neighbour total = status ? own : line_up(neighbours, machine->size);
  neighbour start = status ? own : neighbours[machine->rank];
  status = shd_region_share(cluster, status, total.in_memory, start.in_memory,
                            shd_add(start.in_memory, own.in_memory), &store->region, notes, error);
  bool is_shared = store->region.is_shared;
  if (!status && !is_shared) {
    total = own;
    neighbours[0] = start = (neighbour){own.shard, 0, 0};
    status = shd_region_allocate(own.in_memory, &store->region, error);
  }
  if (!status && folder)
    status = shd_spill_open(&store->spill, is_shared ? machine : NULL, folder, total.on_disk,
                            start.on_disk, own.on_disk, error);
  if (folder) status = note_tmpfs(&store->spill, &cluster->job, status, notes, error);
  for (int r = 0; !status && r < (is_shared ? machine->size : 1); r++)
    place_shard(store, layout, neighbours[r], folder);
  status = find_routes(store, &cluster->group, status, status ? 0 : neighbours[0].shard, error);
  free(neighbours);
  return shd_agree(&cluster->job, status, WHAT, error);
}

shardeal_status shd_store_reserve(shd_store *store, shd_cluster *cluster, shardeal_status status,
                                  const char *folder, const shd_layout *layout, int64_t samples,
                                  const int64_t *rows, shd_shard_writer *writer, shd_notes *notes,
                                  shardeal_error *error) {
  shd_team *group = &cluster->group;
  if (!status) status = shd_store_init(store, group->size, error);
  status =
      shd_allgather(group, status, WHAT, &samples, 1, status ? NULL : store->bounds + 1, error);
  for (int s = 0; !status && s < store->count; s++) store->bounds[s + 1] += store->bounds[s];
  store->stride = layout->row_bytes[0];
  int64_t bytes = shd_layout_bytes(layout, samples, rows);
  neighbour own = {group->rank, shd_shard_bytes(layout, samples, rows, folder), folder ? bytes : 0};
  status = provide_room(store, cluster, status, folder, layout, own, notes, error);
  *writer = (shd_shard_writer){0};
  if (!status)
    *writer = (shd_shard_writer){layout, store->shards[group->rank], store->bounds[group->rank],
                                 bytes, .spill = shd_store_spill(store)};
  return status;
}

/* A shard that grows is its ledger, its table, and room for its records. */
static int64_t ledger_bytes(int64_t samples) {
  return shd_round_up((int64_t)sizeof(shd_ledger) + samples / 8 + 1, SHD_ALIGNMENT);
}

static int64_t growing_bytes(const shd_store *store, int64_t shard, bool has_table) {
  int64_t samples = store->bounds[shard + 1] - store->bounds[shard];
  int64_t rest = has_table ? shd_add(shd_round_up(samples * 8, SHD_ALIGNMENT), store->capacity)
                           : shd_multiply(samples, store->stride);
  return shd_round_up(shd_add(ledger_bytes(samples), rest), SHD_HUGE_PAGE);
}

/* The ranks of the host in `shards` follow one another in the region. */
static shardeal_status place_growing(shd_store *store, const int64_t *shards, int count,
                                     bool has_table, shardeal_error *error) {
  int64_t at = 0;
  for (const int64_t *shard = shards; shard < shards + count; shard++) {
    int64_t samples = store->bounds[*shard + 1] - store->bounds[*shard];
    char *table = store->region.data + at + ledger_bytes(samples);
    if (!shd_region_take(&store->region, at, at + ledger_bytes(samples)))
      return shd_fail_memory(error, ledger_bytes(samples));
    store->shards[*shard] =
        (shd_shard){has_table ? table + shd_round_up(samples * 8, SHD_ALIGNMENT) : table,
                    has_table ? (int64_t *)(void *)table : NULL,
                    .ledger = (shd_ledger *)(void *)(store->region.data + at)};
    at += growing_bytes(store, *shard, has_table);
  }
  return SHARDEAL_OK;
}

/* Addresses are cheap, so a shard has room for all records, or for twice a rank's part of the host.
 * Workers may write some twice. */
shardeal_status shd_store_open_growing(shd_store *store, shd_cluster *cluster,
                                       const shd_layout *layout, const shd_id *bounds,
                                       int64_t all_bytes, bool is_dense, uint64_t key,
                                       shd_notes *notes, shardeal_error *error) {
  shd_team *machine = &cluster->machine, *group = &cluster->group;
  bool has_table = layout->level_count > 0 || !is_dense;
  int64_t own = group->rank, bytes = 0, memory = shd_memory_limit_of(SHD_AVAILABLE).total;
  shardeal_status status = shd_store_init(store, group->size, error);
  int64_t *shards = shd_allocate(machine->size, sizeof *shards, &status, error);
  if (!status) memcpy(store->bounds, bounds, (size_t)(group->size + 1) * sizeof *bounds);
  store->stride = layout->row_bytes[0];
  store->capacity = shd_min(shd_add(all_bytes, shd_max(all_bytes / 8, 64 * SHD_MIB)),
                            shd_multiply(memory / machine->size, 2));
  status = shd_allreduce(machine, status, WHAT, &store->capacity, 1, MPI_MIN, error);
  status = shd_allgather(machine, status, WHAT, &own, 1, shards, error);
  for (int r = 0; !status && r < machine->size; r++)
    bytes = shd_add(bytes, growing_bytes(store, shards[r], has_table));
  status = shd_region_share_sparse(cluster, status, bytes,
                                   shd_min(all_bytes / group->size * machine->size, memory / 2),
                                   &store->region, notes, error);
  int count = store->region.is_shared ? machine->size : 1;
  if (!status && !store->region.is_shared) {
    shards[0] = own;
    bytes = growing_bytes(store, own, has_table);
    if (key) shd_region_meet(key + has_table, bytes, &store->region);
    if (!store->region.data) status = shd_region_allocate(bytes, &store->region, error);
  }
  if (!status) status = place_growing(store, shards, count, has_table, error);
  status = find_routes(store, group, status, status ? 0 : shards[0], error);
  free(shards);
  status = shd_agree(&cluster->job, status, WHAT, error);
  if (status) shd_store_free(store);
  return status;
}

static shardeal_status write_to_spill(shd_shard_writer *writer, const shardeal_samples *samples,
                                      int64_t place, int64_t start, int64_t bytes,
                                      shardeal_error *error) {
  const shd_shard *shard = &writer->shard;
  shardeal_status status = SHARDEAL_OK;
  char *records = shd_buffer_reserve(&writer->packed, bytes, 1, &status, error);
  if (status) return status;
  shd_pack_records(writer->layout, samples, NULL, records, 0,
                   shard->starts ? shard->starts + place : NULL);
  for (int64_t i = place; shard->starts && i < place + samples->count; i++) {
    shard->sizes[i] = shd_record_bytes(writer->layout, records + shard->starts[i]);
    shard->starts[i] += start;
  }
  return shd_spill_write(writer->spill, shard->first + start, records, bytes, error);
}

shardeal_status shd_shard_write(void *context, shd_id first_id, const shardeal_samples *samples,
                                shardeal_error *error) {
  shd_shard_writer *writer = context;
  int64_t place = first_id - writer->first_id, *starts = writer->shard.starts;
  int64_t start = starts ? writer->used : place * writer->layout->row_bytes[0];
  int64_t bytes = shd_packed_bytes(writer->layout, samples, NULL);
  if (bytes > writer->room - start)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "the data changed while it was being read");
  writer->used = start + bytes;
  if (writer->spill) return write_to_spill(writer, samples, place, start, bytes, error);
  shd_pack_records(writer->layout, samples, NULL, writer->shard.records, start,
                   starts ? starts + place : NULL);
  return SHARDEAL_OK;
}
