#include "results/merge.h"

#include "cluster/transfer.h"
#include "store/unpack.h"

#define MERGING "to merge the results"

typedef struct merge {
  shd_team *team;
  shd_sorter *sorter;
  const shd_layout *layout;
  int64_t round_bytes;
  shd_transfer *transfer;
  shd_attendance *attendance;

  shd_buffer ahead; /* entries that are read and not sent, by strictly rising key */
  int64_t ahead_bytes, last_key;
  shd_span *spans; /* by rank: its part of them */

  shd_buffer inbox, places; /* what this rank received in the round, and its order */
  shd_buffer records;       /* of its results */
  shd_unpacked unpacked;
} merge;

/* The ids first .. end. */
typedef struct id_range {
  shd_id first, end;
} id_range;

static shd_id id_of(int64_t key) {
  return key / 2;
}

static bool is_result(int64_t key) {
  return key == shd_result_key(id_of(key));
}

static shd_entry *entry_at(const shd_buffer *buffer, int64_t start) {
  return (void *)((char *)buffer->data + start);
}

static shardeal_status refuse_repeat(int64_t key, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "the id %" PRId64 " came twice; results take each sample once, as one epoch "
                       "without replacement gives them",
                       id_of(key));
}

/* It never stops between the two keys of an id. A view may list an id twice. */
static shardeal_status read_ahead(merge *m, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (const shd_entry *next; !status && (next = shd_sorter_peek(m->sorter));) {
    int64_t key = next->key, start = m->ahead_bytes, end = start + next->bytes;
    if (start >= m->round_bytes && id_of(key) != id_of(m->last_key)) break;
    if (key == m->last_key && is_result(key)) return refuse_repeat(key, error);
    if (shd_buffer_grow(&m->ahead, end, start, 1, &status, error))
      status = shd_sorter_take(m->sorter, entry_at(&m->ahead, start), error);
    if (!status && key != m->last_key) m->ahead_bytes = end;
    m->last_key = key;
  }
  return status;
}

/* Collective and agreed. The range is empty once nothing is left. */
static shardeal_status agree_on_range(merge *m, shardeal_status status, id_range *range,
                                      shardeal_error *error) {
  const shd_entry *unread = status ? NULL : shd_sorter_peek(m->sorter);
  bool has_some = m->ahead_bytes > 0;
  int64_t least[3] = {has_some ? id_of(entry_at(&m->ahead, 0)->key) : INT64_MAX,
                      unread ? id_of(unread->key) : INT64_MAX,
                      has_some ? -(id_of(m->last_key) + 1) : 0};
  status = shd_allreduce(m->team, status, MERGING, least, 3, MPI_MIN, error);
  *range = (id_range){least[0], shd_min(least[1], -least[2])};
  return status;
}

/* Cuts the entries of a range into a span for each rank, and returns their bytes. */
static int64_t cut(merge *m, id_range range) {
  int64_t at = 0;
  for (int r = 0; r < m->team->size; r++) {
    shd_id end = range.first + shd_run_start(range.end - range.first, m->team->size, r + 1);
    int64_t start = at;
    while (at < m->ahead_bytes && id_of(entry_at(&m->ahead, at)->key) < end)
      at += entry_at(&m->ahead, at)->bytes;
    m->spans[r] = (shd_span){{at > start ? entry_at(&m->ahead, start) : NULL}, at - start};
  }
  return at;
}

/* Collective and agreed. Sends the entries of the range, or of a first part of it. */
static shardeal_status exchange(merge *m, id_range range, shardeal_error *error) {
  for (;; range.end = range.first + (range.end - range.first) / 2) {
    int64_t sent = cut(m, range);
    bool can_shrink = range.end - range.first > m->team->size;
    shardeal_status status =
        shd_transfer_run(m->transfer,
                         (shd_shipment){m->spans, NULL, &m->inbox,
                                        .most_bytes = can_shrink ? 2 * m->round_bytes : 0},
                         MERGING, error);
    if (status) return status;
    if (shd_transfer_was_too_large(m->transfer)) continue;
    m->ahead_bytes -= sent;
    if (sent > 0) memmove(m->ahead.data, entry_at(&m->ahead, sent), (size_t)m->ahead_bytes);
    return SHARDEAL_OK;
  }
}

static shardeal_status sort_inbox(merge *m, int64_t *count, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  *count = 0;
  for (int r = 0; r < m->team->size; r++) {
    int64_t bytes, at = shd_transfer_arrived(m->transfer, r, &bytes);
    for (int64_t end = at + bytes; at < end; at += entry_at(&m->inbox, at)->bytes) {
      shd_entry_place *places =
          shd_buffer_grow(&m->places, *count + 1, *count, sizeof *places, &status, error);
      if (!places) return status;
      places[(*count)++] = (shd_entry_place){entry_at(&m->inbox, at)->key, at};
    }
  }
  if (*count > 0) qsort(m->places.data, (size_t)*count, sizeof(shd_entry_place), shd_compare_int64);
  return SHARDEAL_OK;
}

/* Counts the sorted places, and lists the records of those that are results. */
static shardeal_status take_attendance(merge *m, int64_t *count, shardeal_error *error) {
  const shd_entry_place *places = m->places.data;
  shardeal_status status = SHARDEAL_OK;
  const char **records = shd_buffer_reserve(&m->records, *count, sizeof *records, &status, error);
  int64_t kept = 0, previous = -1;
  for (int64_t i = 0; records && i < *count; i++) {
    int64_t key = places[i].key;
    if (is_result(key)) {
      if (key == previous) return refuse_repeat(key, error);
      m->attendance->both += previous == shd_expected_key(id_of(key));
      records[kept++] = shd_entry_body(entry_at(&m->inbox, places[i].start));
    } else {
      m->attendance->expected += key != previous;
    }
    previous = key;
  }
  m->attendance->came += *count = kept;
  return status;
}

/* Collective and agreed. */
static shardeal_status append_inbox(merge *m, shardeal_writer *writer, shardeal_error *error) {
  int64_t count;
  shardeal_status status = sort_inbox(m, &count, error);
  if (!status) status = take_attendance(m, &count, error);
  if (!status)
    status = shd_unpack(m->layout, m->layout->schema, m->records.data, count, &m->unpacked, error);
  status = shd_agree(m->team, status, MERGING, error);
  return status ? status : shardeal_writer_append(writer, &m->unpacked.samples, error);
}

static void free_merge(merge *m) {
  if (!m->team->timed_out) {
    shd_transfer_close(m->transfer);
    shd_buffer_free(&m->inbox);
  }
  shd_buffer_free(&m->ahead);
  shd_buffer_free(&m->places);
  shd_buffer_free(&m->records);
  shd_buffer_free(&m->unpacked.memory);
  free(m->spans);
}

shardeal_status shd_merge(shd_team *team, shardeal_status status, shd_sorter *sorter,
                          const shd_layout *layout, int64_t round_bytes, shardeal_writer *writer,
                          shd_attendance *attendance, shardeal_error *error) {
  *attendance = (shd_attendance){0};
  merge m = {team, sorter, layout, round_bytes, .attendance = attendance, .last_key = -1};
  if (!status) status = shd_transfer_open(team, NULL, round_bytes, &m.transfer, error);
  m.spans = shd_allocate(team->size, sizeof *m.spans, &status, error);
  do {
    id_range range;
    if (!status) status = read_ahead(&m, error);
    status = agree_on_range(&m, status, &range, error);
    if (status || range.first >= range.end) break;
    status = exchange(&m, range, error);
    if (!status) status = append_inbox(&m, writer, error);
  } while (!status);
  free_merge(&m);
  if (status) return status;
  return shd_allreduce(team, status, MERGING, (int64_t *)attendance,
                       sizeof *attendance / sizeof(int64_t), MPI_SUM, error);
}
