#include "store/excerpt.h"

/* The ids from the place `first` on, which ascend through a range. */
typedef struct run {
  shd_range ids;
  int64_t first, count;
} run;

shardeal_status shd_excerpt_open(shd_excerpt *excerpt, const shd_source *source,
                                 const shd_layout *layout, shd_offsets reach, int64_t usual_bytes,
                                 int64_t most_bytes, shardeal_error *error) {
  shd_access access;
  shardeal_status status = source->find_access(source, layout->schema, &access, error);
  if (status) return status;
  *excerpt = (shd_excerpt){.layout = layout,
                           .is_direct = access == SHD_DIRECT,
                           .reach = reach,
                           .cheap_gap = shd_cheap_gap(source, layout->schema, access),
                           .usual_bytes = usual_bytes,
                           .most_bytes = most_bytes};
  return source->start_reading(source, layout->schema, &excerpt->reading, error);
}

void shd_excerpt_free(shd_excerpt *excerpt) {
  if (excerpt->reading) excerpt->reading->close(excerpt->reading);
  shd_buffer_free(&excerpt->records);
  shd_buffer_free(&excerpt->starts);
  shd_buffer_free(&excerpt->runs);
  shd_buffer_free(&excerpt->reached);
  shd_buffer_free(&excerpt->ranges);
  shd_buffer_free(&excerpt->picked);
  excerpt->reading = NULL;
}

/* Cuts the ids into runs, in the order of the files. Returns how many there are. */
static int64_t find_runs(shd_excerpt *excerpt, const shd_id *ids, int64_t count,
                         shardeal_status *status, shardeal_error *error) {
  int64_t found = 0;
  for (int64_t first = 0, end; first < count; first = end) {
    end = first + 1;
    while (end < count && ids[end] > ids[end - 1] &&
           ids[end] - ids[end - 1] <= 1 + excerpt->cheap_gap)
      end++;
    run *runs = shd_buffer_grow(&excerpt->runs, found + 1, found, sizeof *runs, status, error);
    if (!runs) return 0;
    runs[found++] = (run){{ids[first], ids[end - 1] + 1}, first, end - first};
  }
  if (found > 1) qsort(excerpt->runs.data, (size_t)found, sizeof(run), shd_compare_int64);
  return found;
}

typedef struct picker {
  shd_excerpt *excerpt;
  const shd_id *ids;
  const run *run;
  int64_t next; /* the place of its next id */
  int64_t used;
} picker;

static shardeal_status make_room(picker *pick, int64_t bytes, shardeal_error *error) {
  shd_excerpt *excerpt = pick->excerpt;
  if (bytes > excerpt->most_bytes - pick->used)
    return shardeal_fail(error, SHARDEAL_ERROR_MEMORY,
                         "these samples are so much larger than the mean that a window of them "
                         "passes the %s that the option memory leaves; lower the option window",
                         shd_format_size(excerpt->most_bytes).text);
  shardeal_status status = SHARDEAL_OK;
  shd_buffer_grow(&excerpt->records, pick->used + bytes, pick->used, 1, &status, error);
  return status;
}

static shardeal_status pick_samples(void *context, int64_t first_id,
                                    const shardeal_samples *samples, shardeal_error *error) {
  picker *pick = context;
  shd_excerpt *excerpt = pick->excerpt;
  shardeal_status status = SHARDEAL_OK;
  int64_t *starts = shd_buffer_reserve(&excerpt->picked, samples->count,
                                       sizeof *starts + sizeof(bool), &status, error);
  if (!starts) return status;
  if (pick->next == pick->run->first + pick->run->count) pick->next = (++pick->run)->first;
  bool *chosen = memset(starts + samples->count, 0, (size_t)samples->count);
  int64_t first = pick->next, end = pick->run->first + pick->run->count;
  for (; pick->next < end && pick->ids[pick->next] < first_id + samples->count; pick->next++)
    chosen[pick->ids[pick->next] - first_id] = true;
  status = make_room(pick, shd_packed_bytes(excerpt->layout, samples, chosen), error);
  if (status) return status;
  pick->used =
      shd_pack_records(excerpt->layout, samples, chosen, excerpt->records.data, pick->used, starts);
  for (int64_t i = first; i < pick->next; i++)
    ((int64_t *)excerpt->starts.data)[i] = starts[pick->ids[i] - first_id];
  return SHARDEAL_OK;
}

static shardeal_status read_ids(shd_excerpt *excerpt, const shd_id *ids, int64_t count,
                                shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  /* Pages that are never touched cost nothing, while growing later would hold two copies. */
  shd_buffer_reserve(&excerpt->records, shd_min(excerpt->usual_bytes, excerpt->most_bytes), 1,
                     &status, error);
  shd_buffer_reserve(&excerpt->starts, count, sizeof(int64_t), &status, error);
  int64_t run_count = find_runs(excerpt, ids, count, &status, error);
  shd_range *ranges =
      shd_buffer_reserve(&excerpt->ranges, run_count, sizeof *ranges, &status, error);
  if (status || run_count == 0) return status;
  const run *runs = excerpt->runs.data;
  for (int64_t r = 0; r < run_count; r++) ranges[r] = runs[r].ids;
  picker pick = {excerpt, ids, runs, runs->first, 0};
  return excerpt->reading->read(excerpt->reading, ranges, run_count,
                                (shd_visitor){pick_samples, &pick}, error);
}

/* Replaces the count of anchors by that of the distinct ids that they reach, and returns those,
 * with as much room again behind them. */
static shd_id *reach_from(shd_excerpt *excerpt, const shd_id *anchors, int64_t *count,
                          shardeal_status *status, shardeal_error *error) {
  int64_t all = *count * excerpt->reach.count;
  shd_id *ids = shd_buffer_reserve(&excerpt->reached, all, 2 * sizeof *ids, status, error);
  for (int64_t i = 0; ids && i < all; i++) ids[i] = shd_reached_id(excerpt->reach, anchors, i);
  *count = ids ? shd_sort_distinct(ids, all) : 0;
  return ids;
}

shardeal_status shd_excerpt_read(shd_excerpt *excerpt, const shd_id *ids, int64_t count,
                                 shardeal_error *error) {
  if (!excerpt->reach.count) return read_ids(excerpt, ids, count, error);
  shardeal_status status = SHARDEAL_OK;
  int64_t all = count * excerpt->reach.count;
  shd_id *reached = reach_from(excerpt, ids, &count, &status, error);
  int64_t *starts = shd_buffer_reserve(&excerpt->starts, all, sizeof *starts, &status, error);
  if (!status) status = read_ids(excerpt, reached, count, error);
  if (status) return status;
  const int64_t *distinct = memcpy(reached + count, starts, (size_t)count * sizeof *starts);
  for (int64_t i = 0; i < all; i++)
    starts[i] = distinct[shd_find_run(reached, count, shd_reached_id(excerpt->reach, ids, i))];
  return SHARDEAL_OK;
}

void shd_excerpt_announce(shd_excerpt *excerpt, const shd_id *ids, int64_t count) {
  shardeal_status status = SHARDEAL_OK;
  if (excerpt->reach.count) ids = reach_from(excerpt, ids, &count, &status, NULL);
  int64_t run_count = find_runs(excerpt, ids, count, &status, NULL);
  const run *runs = excerpt->runs.data;
  for (int64_t r = 0; r < run_count; r++) excerpt->reading->announce(excerpt->reading, runs[r].ids);
}
