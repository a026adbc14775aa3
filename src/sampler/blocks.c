#include "sampler/blocks.h"

shardeal_status shd_blocks_init(shd_blocks *blocks, const shd_scheme *scheme, int64_t most_bytes,
                                shardeal_error *error) {
  const shd_root *root = scheme->view->root;
  *blocks = (shd_blocks){.rules = &scheme->rules, .rank = root->cluster.group.rank, .number = -1};
  shd_excerpt_init(&blocks->excerpt, root->files, &root->layout, most_bytes);
  return shd_store_init(&blocks->store, root->cluster.group.size, error);
}

void shd_blocks_free(shd_blocks *blocks) {
  shd_store_free(&blocks->store);
  shd_excerpt_free(&blocks->excerpt);
  shd_buffer_free(&blocks->ids);
}

/* The slot at which a rank's run of a window starts. */
static int64_t run_start(const shd_blocks *blocks, int64_t number, int rank) {
  const shd_order *order = &blocks->rules->order;
  int64_t first = number * order->window;
  return first + shd_run_start(shd_min(order->window, order->view->size - first),
                               blocks->store.count, rank);
}

/* Lists the ids of this rank's run, and returns how many there are. */
static int64_t list_ids(shd_blocks *blocks, int64_t epoch, int64_t number, shardeal_status *status,
                        shardeal_error *error) {
  int64_t first = run_start(blocks, number, blocks->rank);
  int64_t count = run_start(blocks, number, blocks->rank + 1) - first;
  int64_t *ids = shd_buffer_reserve(&blocks->ids, count, sizeof *ids, status, error);
  if (!ids) return 0;
  for (int64_t i = 0; i < count; i++) ids[i] = first + i;
  shd_order_slot_ids(&blocks->rules->order, epoch, ids, count);
  return count;
}

static void announce_next(shd_blocks *blocks) {
  const shd_rules *rules = blocks->rules;
  bool is_last = (blocks->number + 1) * rules->order.window >= rules->order.length;
  if (is_last && blocks->epoch + 1 >= rules->epochs) return;
  shardeal_status status = SHARDEAL_OK;
  int64_t count =
      list_ids(blocks, blocks->epoch + is_last, is_last ? 0 : blocks->number + 1, &status, NULL);
  shd_excerpt_announce(&blocks->excerpt, blocks->ids.data, count);
}

shardeal_status shd_blocks_hold(shd_blocks *blocks, int64_t epoch, int64_t number,
                                shardeal_error *error) {
  if (shd_blocks_holds(blocks, epoch, number)) return SHARDEAL_OK;
  shardeal_status status = SHARDEAL_OK;
  int64_t count = list_ids(blocks, epoch, number, &status, error);
  if (blocks->number < 0) shd_excerpt_announce(&blocks->excerpt, blocks->ids.data, count);
  blocks->number = -1;
  if (!status) status = shd_excerpt_read(&blocks->excerpt, blocks->ids.data, count, error);
  if (status) return status;
  shd_store *store = &blocks->store;
  for (int r = 0; r <= store->count; r++) store->bounds[r] = run_start(blocks, number, r);
  store->shards[blocks->rank] =
      (shd_shard){blocks->excerpt.records.data, blocks->excerpt.starts.data};
  blocks->epoch = epoch;
  blocks->number = number;
  announce_next(blocks);
  return SHARDEAL_OK;
}
