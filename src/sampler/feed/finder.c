#include "sampler/feed/finder.h"

void shd_finder_init(shd_finder *finder, shd_feed_config config, shd_feed *feed) {
  const shd_setup *setup = config.setup;
  const shd_supply *supply = config.supply;
  const shd_store *store = supply->filling.task.store;
  *finder = (shd_finder){config, .has_changed_over = supply->way == SHD_FROM_STORE};
  if (store) finder->fetch = shd_fetch_of(setup, store);
  int ranks = setup->cluster->fewest_shards;
  feed->routes = store ? &store->routes : NULL;
  feed->outbox_bytes =
      shd_outbox_bytes(setup, store ? (int)shd_min(store->routes.size, ranks) : ranks);
  feed->needs_caller = supply->footprint.holding.access != SHD_DIRECT &&
                       (!finder->has_changed_over || feed->is_on_demand);
}

void shd_finder_free(shd_finder *finder) {
  shd_fetch_free(&finder->fetch);
  shd_excerpt_free(&finder->excerpt);
  shd_buffer_free(&finder->spans);
  shd_buffer_free(&finder->answers);
}

/* The records go into the bundle's inbox. */
static shardeal_status read_files(shd_finder *finder, shd_bundle *bundle, shardeal_error *error) {
  const shardeal_dataset *view = finder->config.setup->view;
  shd_excerpt *excerpt = &finder->excerpt;
  shardeal_status status = excerpt->reading ? SHARDEAL_OK
                                            : shd_excerpt_open(excerpt, shd_dataset_source(view),
                                                               shd_dataset_layout(view),
                                                               bundle->reach, 0, INT64_MAX, error);
  if (status) return status;
  excerpt->records = bundle->inbox;
  excerpt->reading->bytes_read = 0;
  status = shd_excerpt_read(excerpt, bundle->ids.data, bundle->sample_count, error);
  bundle->inbox = excerpt->records;
  excerpt->records = (shd_buffer){0};
  const char **records = bundle->records.data;
  for (int64_t i = 0; !status && i < shd_bundle_record_count(bundle); i++)
    records[i] = (const char *)bundle->inbox.data + ((const int64_t *)excerpt->starts.data)[i];
  atomic_fetch_add(&finder->config.meters->bytes_read, excerpt->reading->bytes_read);
  return status;
}

static bool host_has_view(const shd_filling_task *task) {
  for (int shard = 0; shard < task->store->count; shard++)
    if (task->store->shards[shard].ledger && !shd_shard_has_view(task, shard)) return false;
  return true;
}

/* Samples that are asked for by id may lie outside the view. */
static bool is_ready(const shd_finder *finder, const shd_bundle *bundle) {
  const shd_filling_task *task = &finder->config.supply->filling.task;
  if (!shd_bundle_step(bundle, 0)->is_by_id || !task->view) return host_has_view(task);
  const shd_id *ids = bundle->ids.data;
  bool has_all = task->store->is_at_hand;
  for (int64_t i = 0; has_all && i < shd_bundle_record_count(bundle); i++)
    has_all = shd_store_has_sample(
        task->store, bundle->reach.count ? shd_reached_id(bundle->reach, ids, i) : ids[i]);
  return has_all;
}

/* A rank whose host is not ready sends itself a byte. */
static shardeal_status ask_others(shd_finder *finder, bool has_all, shd_transfer *transfer,
                                  shardeal_error *error) {
  const shd_routes *routes = &finder->fetch.store->routes;
  shardeal_status status = SHARDEAL_OK;
  shd_span *spans = shd_buffer_reserve(&finder->spans, routes->size, sizeof *spans, &status, error);
  if (!spans) return status;
  for (int r = 0; r < routes->size; r++) spans[r] = (shd_span){{""}, r == routes->rank && !has_all};
  shd_transfer_start(transfer, (shd_shipment){spans, .inbox = &finder->answers});
  finder->is_asking = true;
  return SHARDEAL_OK;
}

/* Settles where the bundle's records come from, unless the other ranks must be asked first. */
static shardeal_status choose(shd_finder *finder, const shd_bundle *bundle, shd_transfer *transfer,
                              shardeal_error *error) {
  const shd_store *store = finder->fetch.store;
  bool is_by_id = shd_bundle_step(bundle, 0)->is_by_id;
  if (finder->is_asking) {
    finder->is_asking = false;
    finder->uses_store = shd_transfer_most_due(transfer) == 0;
  } else if (!store ||
             (is_by_id ? finder->config.supply->store_has_all : finder->has_changed_over)) {
    finder->uses_store = store;
  } else if (store->is_at_hand) {
    finder->uses_store = is_ready(finder, bundle);
  } else {
    return ask_others(finder, is_ready(finder, bundle), transfer, error);
  }
  if (finder->uses_store && !is_by_id && !finder->has_changed_over) {
    finder->has_changed_over = true;
    shd_excerpt_free(&finder->excerpt);
  }
  return SHARDEAL_OK;
}

shardeal_status shd_find_records(shd_finder *finder, shd_bundle *bundle, shd_transfer *transfer,
                                 shd_feed_state *state, shardeal_error *error) {
  shd_supply *supply = finder->config.supply;
  shardeal_status status = SHARDEAL_OK;
  if (finder->fetch.phase == SHD_FETCH_IDLE) status = choose(finder, bundle, transfer, error);
  *state = finder->is_asking ? SHD_FEED_SENT : SHD_FEED_FILLED;
  if (status || finder->is_asking) return status;
  if (finder->uses_store) return shd_fetch_by_id(&finder->fetch, bundle, transfer, state, error);
  status = shd_filling_check(&supply->filling, error);
  if (!status) status = read_files(finder, bundle, error);
  /* Only now, so that the first batch has the disk and the core to itself. */
  if (!status && supply->way == SHD_WHILE_FILLING && !shd_bundle_step(bundle, 0)->is_by_id)
    shd_filling_start(&supply->filling);
  return status;
}
