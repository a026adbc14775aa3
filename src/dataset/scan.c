#include "dataset/scan.h"

#include "store/unpack.h"

#define WHAT "to read through the data set"
#define GAP_BYTES 32768 /* reading them costs about as much as starting another read */

enum { BLOCK_WORDS = 64, CHUNK = 1024 };

static shd_team *job_of(const shd_member_scan *scan) {
  return &shd_dataset_cluster(scan->dataset)->job;
}

/* Members */

static int64_t block_count(const shd_member_scan *scan) {
  return shd_dataset_source(scan->dataset)->extent.samples / 64 / BLOCK_WORDS + 1;
}

static shardeal_status list_members(shd_member_scan *scan, shardeal_error *error) {
  shd_cluster *cluster = shd_dataset_cluster(scan->dataset);
  int64_t count = scan->view->size;
  shardeal_status status = shd_table_open(cluster, SHARDEAL_OK, count, sizeof(shd_id), &scan->table,
                                          shd_dataset_notes(scan->dataset), error);
  shd_id *ids = (shd_id *)(void *)scan->table.data;
  if (!status && shd_table_is_mine(cluster, &scan->table)) {
    shd_view_ids(scan->view, 0, count, ids);
    qsort(ids, (size_t)count, sizeof *ids, shd_compare_int64);
  }
  scan->sorted = (shd_view){.size = count, .ascends = true, .ids = ids};
  return shd_region_publish(cluster, status, WHAT, error);
}

static shardeal_status mark_members(shd_member_scan *scan, shardeal_error *error) {
  shd_cluster *cluster = shd_dataset_cluster(scan->dataset);
  shardeal_status status = SHARDEAL_OK;
  int64_t blocks = block_count(scan);
  scan->counts = shd_allocate(blocks + 1, sizeof *scan->counts, &status, error);
  status = shd_table_open(cluster, status, blocks * BLOCK_WORDS, sizeof(uint64_t), &scan->table,
                          shd_dataset_notes(scan->dataset), error);
  if (status || !scan->counts) return status;
  _Atomic uint64_t *bits = (_Atomic uint64_t *)(void *)scan->table.data;
  shd_view own = shd_view_portion(scan->view, cluster->job.rank, cluster->job.size);
  for (shd_view_scan part = {.view = &own}; shd_view_next(&part);)
    for (const shd_id *id = part.ids; id < part.ids + part.count; id++)
      atomic_fetch_or_explicit(&bits[*id / 64], UINT64_C(1) << *id % 64, memory_order_relaxed);
  status = shd_table_merge(cluster, status, &scan->table, error);
  for (int64_t word = 0, count = 0; word < blocks * BLOCK_WORDS; word++)
    scan->counts[word / BLOCK_WORDS + 1] = count += __builtin_popcountll(bits[word]);
  return status;
}

/* Bits are smaller and faster than a list, but for few members, and can't say "twice". */
shardeal_status shd_scan_open(shd_member_scan *scan, shardeal_status status,
                              shardeal_error *error) {
  status = shd_agree(job_of(scan), status, WHAT, error);
  if (status || scan->is_open) return status;
  const shd_view *view = scan->view;
  scan->is_open = true;
  scan->sorted = *view;
  if (view->ascends) return SHARDEAL_OK;
  return view->lists_ids || view->size / BLOCK_WORDS < block_count(scan)
             ? list_members(scan, error)
             : mark_members(scan, error);
}

void shd_scan_ids(const shd_member_scan *scan, int64_t first, int64_t count, shd_id *ids) {
  if (!scan->counts) {
    shd_view_ids(&scan->sorted, first, count, ids);
    return;
  }
  const uint64_t *words = (const uint64_t *)(void *)scan->table.data;
  int64_t block = shd_find_run(scan->counts, block_count(scan), first);
  int64_t word = block * BLOCK_WORDS, at = scan->counts[block] - first;
  for (; at < count; word++)
    if (at <= -64)
      at += __builtin_popcountll(words[word]);
    else
      for (uint64_t bits = words[word]; bits && at < count; bits &= bits - 1, at++)
        if (at >= 0) ids[at] = 64 * word + __builtin_ctzll(bits);
}

static shd_id id_of(const shd_member_scan *scan, int64_t member) {
  shd_id id = 0;
  shd_scan_ids(scan, member, 1, &id);
  return id;
}

static int64_t count_below(const shd_member_scan *scan, shd_id id) {
  if (!scan->counts) return shd_view_count_below(&scan->sorted, id);
  const uint64_t *words = (const uint64_t *)(void *)scan->table.data;
  int64_t block = id / 64 / BLOCK_WORDS, count = scan->counts[block];
  for (int64_t word = block * BLOCK_WORDS; word < id / 64; word++)
    count += __builtin_popcountll(words[word]);
  return count + __builtin_popcountll(words[id / 64] & ((UINT64_C(1) << id % 64) - 1));
}

/* Those of the members that are being scanned. */
static shd_range members_in(const shd_member_scan *scan, shd_range ids) {
  return (shd_range){shd_max(count_below(scan, ids.first), scan->members.first),
                     shd_min(count_below(scan, ids.end), scan->members.end)};
}

/* Reading */

static void report_progress(const shd_member_scan *scan, double fraction) {
  if (scan->settings && scan->settings->progress && job_of(scan)->rank == 0)
    scan->settings->progress(scan->settings->progress_context, scan->name, fraction);
}

static shardeal_status pass_on(void *context, shd_id first_id, const shardeal_samples *samples,
                               shardeal_error *error) {
  shd_member_scan *scan = context;
  shd_range members = members_in(scan, (shd_range){first_id, first_id + samples->count});
  if (members.first >= members.end) return SHARDEAL_OK;
  shardeal_status status = scan->visit(scan->context, first_id, samples, members, error);
  scan->done += members.end - members.first;
  double fraction = (double)scan->done * job_of(scan)->size / (double)scan->view->size;
  if (fraction < 1) report_progress(scan, fraction);
  return status;
}

static shardeal_status read_stretch(shd_member_scan *scan, shd_range ids, shardeal_error *error) {
  shd_visitor visitor = {pass_on, scan};
  if (scan->reading) return scan->reading->read(scan->reading, &ids, 1, visitor, error);
  return shd_store_visit(shd_dataset_store(scan->dataset), shd_dataset_layout(scan->dataset),
                         shd_dataset_cluster(scan->dataset)->group.rank, ids, scan->wanted, visitor,
                         error);
}

/* Reads the members among some ids, and the short gaps between them. */
static shardeal_status read_members(shd_member_scan *scan, shd_range ids, shardeal_error *error) {
  shd_range members = members_in(scan, ids);
  if (members.first >= members.end) return SHARDEAL_OK;
  shd_range stretch = {id_of(scan, members.first), id_of(scan, members.end - 1) + 1};
  if (!scan->view->lists_ids && stretch.end - stretch.first == members.end - members.first)
    return read_stretch(scan, stretch, error);
  int64_t gap = GAP_BYTES / shd_source_mean_bytes(shd_dataset_source(scan->dataset), scan->wanted);
  gap = scan->reading ? shd_max(gap, scan->reading->grain(scan->reading)) : 0;
  stretch.end = stretch.first;
  shd_id next[CHUNK] = {0};
  shardeal_status status = SHARDEAL_OK;
  for (int64_t first = members.first; !status && first < members.end; first += CHUNK) {
    int64_t count = shd_min(CHUNK, members.end - first);
    shd_scan_ids(scan, first, count, next);
    for (int64_t i = 0; !status && i < count; stretch.end = next[i++] + 1) {
      if (next[i] - stretch.end <= gap) continue;
      status = read_stretch(scan, stretch, error);
      stretch.first = next[i];
    }
  }
  return status ? status : read_stretch(scan, stretch, error);
}

static bool store_serves(const shd_member_scan *scan) {
  const shd_store *store = shd_dataset_store(scan->dataset);
  const shardeal_schema *held = shd_dataset_layout(scan->dataset)->schema, *wanted = scan->wanted;
  bool serves = store && !shd_store_spill(store);
  for (int f = 0; f < wanted->field_count; f++)
    serves &= shardeal_schema_find_field(held, wanted->fields[f].name) >= 0;
  for (int l = 0; l < wanted->level_count; l++)
    serves &= shardeal_schema_find_level(held, wanted->levels[l]) >= 0;
  return serves;
}

/* What is in memory comes from the shards of the first copy. */
static shardeal_status read_store(shd_member_scan *scan, shardeal_error *error) {
  const shd_cluster *cluster = shd_dataset_cluster(scan->dataset);
  const int64_t *own = shd_dataset_store(scan->dataset)->bounds + cluster->group.rank;
  return cluster->group_number ? SHARDEAL_OK
                               : read_members(scan, (shd_range){own[0], own[1]}, error);
}

/* The ranks get even numbers of members. */
static shardeal_status read_source(shd_member_scan *scan, shd_id *bounds, shardeal_error *error) {
  const shd_source *source = shd_dataset_source(scan->dataset);
  shd_team *job = job_of(scan);
  shd_range all = scan->members;
  for (int r = 0; r <= job->size; r++) {
    int64_t member = all.first + shd_run_start(all.end - all.first, job->size, r);
    bounds[r] = member < all.end ? id_of(scan, member) : id_of(scan, all.end - 1) + 1;
  }
  if (!source->start_reading)
    return source->read_together(source, job, bounds, scan->wanted, (shd_visitor){pass_on, scan},
                                 error);
  shardeal_status status = scan->reading
                               ? SHARDEAL_OK
                               : source->start_reading(source, scan->wanted, &scan->reading, error);
  return status ? status
                : read_members(scan, (shd_range){bounds[job->rank], bounds[job->rank + 1]}, error);
}

shardeal_status shd_scan_run(shd_member_scan *scan, shardeal_status status, shd_range members,
                             shardeal_error *error) {
  shd_id *bounds = shd_allocate(job_of(scan)->size + 1, sizeof *bounds, &status, error);
  status = shd_scan_open(scan, status, error);
  scan->members = members;
  if (!status && bounds && members.first < members.end)
    status = !scan->reading && store_serves(scan) ? read_store(scan, error)
                                                  : read_source(scan, bounds, error);
  free(bounds);
  return shd_agree(job_of(scan), status, WHAT, error);
}

shardeal_status shd_scan_close(shd_member_scan *scan, shardeal_status status) {
  if (!status && scan->members.end > 0) report_progress(scan, 1);
  if (scan->reading) scan->reading->close(scan->reading);
  shd_region_free(&scan->table);
  free(scan->counts);
  return status;
}
