#include "sampler/fetch.h"

enum { AHEAD = 64 }; /* each look-up misses the cache, so it is asked for this many keys early */

shardeal_status shd_fetch_begin(shd_fetch *fetch, const shd_window *window, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  fetch->inbox_bytes = 0;
  if (fetch->store->is_at_hand) return status;
  int64_t *arrivals =
      shd_buffer_reserve(&fetch->arrivals, window->sample_count, sizeof *arrivals, &status, error);
  for (int64_t i = 0; arrivals && i < window->sample_count; i++) arrivals[i] = -1;
  return status;
}

/* The inbox may move as it grows, so pointers into it are made last. */
void shd_fetch_end(shd_fetch *fetch, shd_window *window) {
  const int64_t *arrivals = fetch->arrivals.data;
  const char **records = window->records.data;
  for (int64_t i = 0; !fetch->store->is_at_hand && i < window->sample_count; i++)
    if (arrivals[i] >= 0) records[i] = (const char *)window->inbox.data + arrivals[i];
}

/* A copy of the store, which `records` can't alias, keeps the loop short. */
static void point_at_all(shd_store store, const int64_t *keys, shd_window *window) {
  const char **restrict records = window->records.data;
  for (int64_t i = 0, count = window->sample_count; i < count; i++) {
    if (i + AHEAD < count) shd_store_foresee(&store, keys[i + AHEAD]);
    records[i] = shd_store_record(&store, shd_store_owner(&store, keys[i]), keys[i]);
  }
}

/* The rank to ask for a key; -1 if it is not in this store, and -2 - owner if it is at hand. */
static int whom_to_ask(const shd_fetch *fetch, int64_t key) {
  const shd_store *store = fetch->store;
  if (key < store->bounds[0] || key >= store->bounds[store->count]) return -1;
  int owner = shd_store_owner(store, key);
  return store->shards[owner].records && !fetch->copies_own ? -2 - owner : owner;
}

/* `starts` holds two tables by rank: where its keys start among the wanted, and its spans. */
static int64_t *span_starts(const shd_fetch *fetch) {
  return (int64_t *)fetch->starts.data + fetch->store->count + 2;
}

static shardeal_status ask(shd_fetch *fetch, const int64_t *keys, shd_window *window,
                           shd_transfer *transfer, shardeal_error *error) {
  int64_t ranks = fetch->store->count, count = window->sample_count;
  shardeal_status status = SHARDEAL_OK;
  int64_t *starts =
      shd_buffer_reserve(&fetch->starts, 2 * ranks + 3, sizeof *starts, &status, error);
  int64_t *wanted = shd_buffer_reserve(&fetch->wanted, 3 * count, sizeof *wanted, &status, error);
  shd_span *spans = shd_buffer_reserve(&fetch->spans, ranks, sizeof *spans, &status, error);
  if (status) return status;
  /* A counting sort, one entry ahead, so that placing the keys leaves the starts behind. */
  int64_t *places = wanted + count, *owners = places + count;
  memset(starts, 0, (size_t)(ranks + 2) * sizeof *starts);
  for (int64_t i = 0; i < count; i++) {
    owners[i] = whom_to_ask(fetch, keys[i]);
    if (owners[i] < -1) shd_store_foresee(fetch->store, keys[i]);
    starts[shd_max(owners[i], -1) + 2] += owners[i] >= 0;
  }
  for (int64_t r = 0; r < ranks; r++) starts[r + 2] += starts[r + 1];
  for (int64_t i = 0; i < count; i++) {
    if (owners[i] >= 0) {
      wanted[starts[owners[i] + 1]] = keys[i];
      places[starts[owners[i] + 1]++] = i;
    } else if (owners[i] < -1) {
      ((const char **)window->records.data)[i] =
          shd_store_record(fetch->store, (int)(-2 - owners[i]), keys[i]);
    }
  }
  for (int64_t r = 0; r <= ranks; r++) span_starts(fetch)[r] = r;
  for (int64_t r = 0; r < ranks; r++)
    spans[r] =
        (shd_span){wanted + starts[r], (starts[r + 1] - starts[r]) * (int64_t)sizeof *wanted};
  shd_transfer_start(transfer, (shd_shipment){spans, span_starts(fetch), &fetch->asked, 0});
  fetch->phase = SHD_FETCH_ASKING;
  return SHARDEAL_OK;
}

static shardeal_status answer(shd_fetch *fetch, shd_window *window, shd_transfer *transfer,
                              int rank, shardeal_error *error) {
  const shd_store *store = fetch->store;
  int64_t most = shd_transfer_arrived(transfer, store->count, NULL) / (int64_t)sizeof(int64_t),
          count = 0;
  shardeal_status status = SHARDEAL_OK;
  shd_span *spans = shd_buffer_reserve(&fetch->spans, most, sizeof *spans, &status, error);
  if (!spans) return status;
  for (int r = 0; r < store->count; r++) {
    int64_t bytes, arrived = shd_transfer_arrived(transfer, r, &bytes);
    const int64_t *keys = (const int64_t *)fetch->asked.data + arrived / (int64_t)sizeof *keys;
    for (int64_t i = 0; i < bytes / (int64_t)sizeof *keys; i++) {
      if (keys[i] < store->bounds[rank] || keys[i] >= store->bounds[rank + 1])
        return shardeal_fail(
            error, SHARDEAL_ERROR_MISMATCH,
            "the ranks have planned different steps: is the schedule the same on all?");
      spans[count++] = (shd_span){shd_store_record(store, rank, keys[i]), 0};
    }
    span_starts(fetch)[r + 1] = count;
  }
  for (int64_t i = 0; i < count; i++) {
    if (i + AHEAD < count) __builtin_prefetch(spans[i + AHEAD].data);
    spans[i].bytes = shd_record_bytes(fetch->layout, spans[i].data);
  }
  shd_transfer_start(transfer,
                     (shd_shipment){spans, span_starts(fetch), &window->inbox, fetch->inbox_bytes});
  fetch->phase = SHD_FETCH_ANSWERING;
  return SHARDEAL_OK;
}

static void unpack(shd_fetch *fetch, const shd_window *window, const shd_transfer *transfer) {
  const int64_t *starts = fetch->starts.data,
                *places = (const int64_t *)fetch->wanted.data + window->sample_count;
  int64_t *arrivals = fetch->arrivals.data;
  for (int r = 0; r < fetch->store->count; r++)
    for (int64_t i = starts[r], at = shd_transfer_arrived(transfer, r, NULL); i < starts[r + 1];
         i++) {
      arrivals[places[i]] = at;
      at += shd_record_bytes(fetch->layout, (const char *)window->inbox.data + at);
    }
  fetch->inbox_bytes = shd_transfer_arrived(transfer, fetch->store->count, NULL);
}

shardeal_status shd_fetch_resume(shd_fetch *fetch, const int64_t *keys, shd_window *window,
                                 shd_transfer *transfer, int rank, shardeal_error *error) {
  if (fetch->store->is_at_hand)
    point_at_all(*fetch->store, keys, window);
  else if (fetch->phase == SHD_FETCH_IDLE)
    return ask(fetch, keys, window, transfer, error);
  else if (fetch->phase == SHD_FETCH_ANSWERING)
    unpack(fetch, window, transfer);
  else if (shd_transfer_was_used(transfer))
    return answer(fetch, window, transfer, rank, error);
  fetch->phase = SHD_FETCH_IDLE;
  return SHARDEAL_OK;
}

void shd_fetch_free(shd_fetch *fetch) {
  shd_buffer_free(&fetch->wanted);
  shd_buffer_free(&fetch->arrivals);
  shd_buffer_free(&fetch->asked);
  shd_buffer_free(&fetch->spans);
  shd_buffer_free(&fetch->starts);
}
