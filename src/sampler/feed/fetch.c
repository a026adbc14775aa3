#include "sampler/feed/fetch.h"

#include "base/hash.h"

enum { AHEAD = 64 }; /* each look-up misses the cache, so it is asked for this many keys early */

/* Without an exchange a bundle is only lists, and this many samples keep them in the cache. */
enum { SAMPLES_AT_HAND = 8192 };

enum {
  KEY_FACTOR = 1 + sizeof(shd_span) / sizeof(int64_t)
}; /* a key that arrives takes a span too */

shd_fetch shd_fetch_of(const shd_setup *setup, const shd_store *store) {
  int shards = setup->cluster->fewest_shards;
  int64_t samples = setup->rules.ranks *
                    (store->is_at_hand ? SAMPLES_AT_HAND : shd_bundle_samples(setup, shards));
  return (shd_fetch){.store = store,
                     .layout = shd_dataset_layout(setup->view),
                     .most_bytes = shd_bundle_bytes(setup, shards),
                     .samples = samples,
                     .most_samples = samples};
}

/* An inbox that a huge step has inflated is given up once steps are ordinary again. */
shardeal_status shd_fetch_begin(shd_fetch *fetch, shd_bundle *bundle, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  fetch->inbox_bytes = 0;
  if (fetch->store->is_at_hand) return status;
  if (bundle->inbox.capacity / 3 > shd_max(fetch->most_bytes, fetch->load))
    shd_buffer_free(&bundle->inbox);
  int64_t *arrivals = shd_buffer_reserve(&fetch->arrivals, shd_bundle_record_count(bundle),
                                         sizeof *arrivals, &status, error);
  for (int64_t i = 0; arrivals && i < shd_bundle_record_count(bundle); i++) arrivals[i] = -1;
  return status;
}

/* A copy of the store, which `records` can't alias, keeps the loop short. */
static void point_at_all(shd_store store, const int64_t *keys, shd_bundle *bundle) {
  const char **restrict records = bundle->records.data;
  int64_t count = shd_bundle_record_count(bundle);
  int64_t early = store.shards[0].starts ? count - AHEAD : 0; /* else there is no table to miss */
  for (int64_t i = 0; i < count; i++) {
    if (i < early) shd_store_prefetch(&store, keys[i + AHEAD]);
    records[i] = shd_store_record(&store, shd_store_owner(&store, keys[i]), keys[i]);
  }
}

/* Who has a key, and whether it has to be asked. */
typedef struct holder {
  int rank; /* the shard AT_HAND; the server TO_BE_ASKED; the place of a TWIN's earlier record */
  enum { NOT_IN_STORE, AT_HAND, TO_BE_ASKED, TWIN } way;
} holder;

static holder holder_of(const shd_fetch *fetch, int64_t key) {
  const shd_store *store = fetch->store;
  if (key < store->bounds[0] || key >= store->bounds[store->count])
    return (holder){0, NOT_IN_STORE};
  int owner = shd_store_owner(store, key);
  return store->shards[owner].records && !fetch->copies_own
             ? (holder){owner, AT_HAND}
             : (holder){store->routes.servers[owner], TO_BE_ASKED};
}

/* Windows overlap, and a record that several of them reach is asked for once. `seen` has `size`
 * entries, each a place + 1 or 0. */
static holder find_twin(const shd_bundle *bundle, int64_t place, holder own, int *seen,
                        int64_t size) {
  shd_id id = shd_reached_id(bundle->reach, bundle->ids.data, place);
  int64_t at = (int64_t)(shd_hash(0, (uint64_t)id) % (uint64_t)size);
  for (; seen[at]; at = (at + 1) % size)
    if (shd_reached_id(bundle->reach, bundle->ids.data, seen[at] - 1) == id)
      return (holder){seen[at] - 1, TWIN};
  if (place < INT32_MAX) seen[at] = (int)place + 1;
  return own;
}

/* A single step can't be cut, so it comes whatever its size. */
static int64_t bound_for(const shd_bundle *bundle, int64_t bytes) {
  return bundle->step_count > 1 ? bytes : 0;
}

/* `starts` holds two tables by rank: where its keys start among the wanted, and its spans. */
static int64_t *span_starts(const shd_fetch *fetch) {
  return (int64_t *)fetch->starts.data + fetch->store->routes.size + 2;
}

static shardeal_status ask(shd_fetch *fetch, const int64_t *keys, shd_bundle *bundle,
                           shd_transfer *transfer, shardeal_error *error) {
  int64_t ranks = fetch->store->routes.size, count = shd_bundle_record_count(bundle);
  shardeal_status status = SHARDEAL_OK;
  int64_t *starts =
      shd_buffer_reserve(&fetch->starts, 2 * ranks + 3, sizeof *starts, &status, error);
  int64_t *wanted = shd_buffer_reserve(&fetch->wanted, 3 * count, sizeof *wanted, &status, error);
  shd_span *spans = shd_buffer_reserve(&fetch->spans, ranks, sizeof *spans, &status, error);
  int *seen = bundle->reach.count
                  ? shd_buffer_reserve(&fetch->seen, 2 * count, sizeof *seen, &status, error)
                  : NULL;
  if (status) return status;
  if (seen) memset(seen, 0, 2 * (size_t)count * sizeof *seen);
  /* A counting sort, one entry ahead, so that placing the keys leaves the starts behind. */
  int64_t *places = wanted + count;
  holder *holders = (holder *)(places + count);
  memset(starts, 0, (size_t)(ranks + 2) * sizeof *starts);
  for (int64_t i = 0; i < count; i++) {
    holders[i] = holder_of(fetch, keys[i]);
    if (holders[i].way == AT_HAND) shd_store_prefetch(fetch->store, keys[i]);
    if (seen && holders[i].way == TO_BE_ASKED)
      holders[i] = find_twin(bundle, i, holders[i], seen, 2 * count);
    if (holders[i].way == TO_BE_ASKED) starts[holders[i].rank + 2]++;
  }
  for (int64_t r = 0; r < ranks; r++) starts[r + 2] += starts[r + 1];
  for (int64_t i = 0; i < count; i++) {
    if (holders[i].way == TO_BE_ASKED) {
      wanted[starts[holders[i].rank + 1]] = keys[i];
      places[starts[holders[i].rank + 1]++] = i;
    } else if (holders[i].way == AT_HAND) {
      ((const char **)bundle->records.data)[i] =
          shd_store_record(fetch->store, holders[i].rank, keys[i]);
    }
  }
  for (int64_t r = 0; r < ranks; r++)
    spans[r] =
        (shd_span){{wanted + starts[r]}, (starts[r + 1] - starts[r]) * (int64_t)sizeof *wanted};
  shd_transfer_start(
      transfer, (shd_shipment){spans, NULL, &fetch->asked,
                               .most_bytes = bound_for(bundle, fetch->most_bytes / KEY_FACTOR)});
  fetch->phase = SHD_FETCH_ASKING;
  return SHARDEAL_OK;
}

static bool is_on_this_host(const shd_store *store, int64_t key) {
  return key >= store->bounds[0] && key < store->bounds[store->count] &&
         store->routes.servers[shd_store_owner(store, key)] == store->routes.rank;
}

/* Each loop asks early for what the next one, or the transfer, will read. */
static void find_records(const shd_fetch *fetch, shd_span *spans, int64_t count) {
  const shd_store *store = fetch->store;
  const shd_spill *spill = shd_store_spill(store);
  for (int64_t i = 0; i < count; i++) {
    int64_t key = spans[i].first;
    if (i + AHEAD < count) shd_store_prefetch(store, spans[i + AHEAD].first);
    if (spill)
      spans[i] = shd_store_spilled(store, shd_store_owner(store, key), key);
    else
      spans[i].data = shd_store_record(store, shd_store_owner(store, key), key);
  }
  for (int64_t i = 0; spill && i < count; i++)
    shd_spill_announce(spill, spans[i].first, spans[i].bytes);
  for (int64_t i = 0; !spill && i < count; i++) {
    if (i + AHEAD < count) __builtin_prefetch(spans[i + AHEAD].data);
    spans[i].bytes = shd_record_bytes(fetch->layout, spans[i].data);
  }
}

static shardeal_status answer(shd_fetch *fetch, shd_bundle *bundle, shd_transfer *transfer,
                              shardeal_error *error) {
  const shd_store *store = fetch->store;
  int ranks = store->routes.size;
  int64_t most = shd_transfer_arrived(transfer, ranks, NULL) / (int64_t)sizeof(int64_t), count = 0;
  shardeal_status status = SHARDEAL_OK;
  shd_span *spans = shd_buffer_reserve(&fetch->spans, most, sizeof *spans, &status, error);
  if (!spans) return status;
  span_starts(fetch)[0] = 0;
  for (int r = 0; r < ranks; r++) {
    int64_t bytes, arrived = shd_transfer_arrived(transfer, r, &bytes);
    const int64_t *keys = (const int64_t *)fetch->asked.data + arrived / (int64_t)sizeof *keys;
    for (int64_t i = 0; i < bytes / (int64_t)sizeof *keys; i++) {
      if (!is_on_this_host(store, keys[i]))
        return shardeal_fail(
            error, SHARDEAL_ERROR_MISMATCH,
            "the ranks have planned different steps: is the schedule the same on all?");
      spans[count++].first = keys[i]; /* until it is found */
    }
    span_starts(fetch)[r + 1] = count;
  }
  find_records(fetch, spans, count);
  shd_transfer_start(transfer,
                     (shd_shipment){spans, span_starts(fetch), &bundle->inbox, fetch->inbox_bytes,
                                    bound_for(bundle, fetch->most_bytes), shd_store_spill(store)});
  fetch->phase = SHD_FETCH_ANSWERING;
  return SHARDEAL_OK;
}

static void unpack(shd_fetch *fetch, const shd_bundle *bundle, const shd_transfer *transfer) {
  const int64_t *starts = fetch->starts.data,
                *places = (const int64_t *)fetch->wanted.data + shd_bundle_record_count(bundle);
  int64_t *arrivals = fetch->arrivals.data;
  for (int r = 0; r < fetch->store->routes.size; r++)
    for (int64_t i = starts[r], at = shd_transfer_arrived(transfer, r, NULL); i < starts[r + 1];
         i++) {
      arrivals[places[i]] = at;
      at += shd_record_bytes(fetch->layout, (const char *)bundle->inbox.data + at);
    }
  const holder *holders = (const holder *)(places + shd_bundle_record_count(bundle));
  for (int64_t i = 0; bundle->reach.count && i < shd_bundle_record_count(bundle); i++)
    if (holders[i].way == TWIN) arrivals[i] = arrivals[holders[i].rank];
  fetch->inbox_bytes = shd_transfer_arrived(transfer, fetch->store->routes.size, NULL);
}

/* How many of the bundle's `count` steps or samples would have filled two thirds of the bound. */
static int64_t as_many_as_fit(const shd_fetch *fetch, int64_t count) {
  return shd_max(shd_multiply(count, fetch->most_bytes * 2 / 3) / shd_max(fetch->load, 1), 1);
}

shardeal_status shd_fetch_resume(shd_fetch *fetch, const int64_t *keys, shd_bundle *bundle,
                                 shd_transfer *transfer, shardeal_error *error) {
  if (fetch->store->is_at_hand) {
    const shd_store *store = fetch->store;
    point_at_all((shd_store){store->count, store->bounds, store->shards, .stride = store->stride},
                 keys, bundle);
    return SHARDEAL_OK;
  }
  if (fetch->phase == SHD_FETCH_IDLE) return ask(fetch, keys, bundle, transfer, error);
  int64_t due = shd_transfer_most_due(transfer);
  fetch->load = fetch->phase == SHD_FETCH_ASKING ? due * KEY_FACTOR : shd_max(fetch->load, due);
  if (shd_transfer_was_too_large(transfer)) {
    shd_bundle_cut(bundle, shd_min(as_many_as_fit(fetch, bundle->step_count), bundle->step_count));
    return ask(fetch, keys, bundle, transfer, error);
  }
  if (fetch->phase == SHD_FETCH_ASKING && due > 0) return answer(fetch, bundle, transfer, error);
  if (fetch->phase == SHD_FETCH_ANSWERING) unpack(fetch, bundle, transfer);
  fetch->phase = SHD_FETCH_IDLE;
  return SHARDEAL_OK;
}

/* A bundle that the end of a window made short, or one large sample made heavy, says little about
 * the next. So the length changes by a factor of 2 at most. */
static void size_next_bundle(shd_fetch *fetch, const shd_bundle *bundle) {
  int64_t samples = 0;
  for (int64_t s = 0; s < bundle->step_count; s++)
    samples += shd_bundle_step(bundle, s)->step.samples;
  int64_t fitting =
      shd_clamp(as_many_as_fit(fetch, samples), fetch->samples / 2, 2 * fetch->samples);
  fetch->samples = shd_clamp(fitting, 1, fetch->most_samples);
}

/* The inbox may move as it grows, so pointers into it are made last. */
void shd_fetch_end(shd_fetch *fetch, shd_bundle *bundle) {
  if (fetch->store->is_at_hand) return;
  const int64_t *arrivals = fetch->arrivals.data;
  const char **records = bundle->records.data;
  for (int64_t i = 0; i < shd_bundle_record_count(bundle); i++)
    if (arrivals[i] >= 0) records[i] = (const char *)bundle->inbox.data + arrivals[i];
  size_next_bundle(fetch, bundle);
}

shardeal_status shd_fetch_by_id(shd_fetch *fetch, shd_bundle *bundle, shd_transfer *transfer,
                                shd_feed_state *state, shardeal_error *error) {
  shardeal_status status =
      fetch->phase == SHD_FETCH_IDLE ? shd_fetch_begin(fetch, bundle, error) : SHARDEAL_OK;
  int64_t *keys = bundle->ids.data, count = shd_bundle_record_count(bundle);
  if (bundle->reach.count)
    keys = shd_buffer_reserve(&fetch->reached, count, sizeof *keys, &status, error);
  for (int64_t i = 0; !status && bundle->reach.count && i < count; i++)
    keys[i] = shd_reached_id(bundle->reach, bundle->ids.data, i);
  if (!status) status = shd_fetch_resume(fetch, keys, bundle, transfer, error);
  *state = fetch->phase == SHD_FETCH_IDLE ? SHD_FEED_FILLED : SHD_FEED_SENT;
  if (!status && *state == SHD_FEED_FILLED) shd_fetch_end(fetch, bundle);
  return status;
}

void shd_fetch_free(shd_fetch *fetch) {
  shd_buffer_free(&fetch->wanted);
  shd_buffer_free(&fetch->arrivals);
  shd_buffer_free(&fetch->asked);
  shd_buffer_free(&fetch->spans);
  shd_buffer_free(&fetch->starts);
  shd_buffer_free(&fetch->reached);
  shd_buffer_free(&fetch->seen);
}
