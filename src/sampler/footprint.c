#include "sampler/footprint.h"

#include "sampler/pipeline.h"

static int64_t mean_bytes(const shd_scheme *scheme) {
  const shd_root *root = scheme->view->root;
  return shd_source_mean_bytes(root->source, root->schema);
}

/* With many ranks it grows, up to a bound, to keep each message large. */
static int64_t exchange_bytes(const shd_scheme *scheme, int shards, int64_t least) {
  enum { PER_MESSAGE = 65536 };
  int64_t wish = shd_clamp((int64_t)shards * PER_MESSAGE, least, 32 * SHD_MIB);
  return shd_buffer_size_under_cap(scheme->view->root->settings, wish);
}

/* Small windows stay in the cache between arriving and being collated, but each one costs six small
 * collectives. */
int64_t shd_window_bytes(const shd_scheme *scheme, int shards) {
  return exchange_bytes(scheme, shards, 4 * SHD_MIB);
}

/* A vote waits on the link behind a whole round, and the trainer soon waits for that vote. So
 * rounds are short, unless nothing runs beside the trainer anyway. */
int64_t shd_outbox_bytes(const shd_scheme *scheme, int shards) {
  return scheme->settings->prefetch > 0 ? exchange_bytes(scheme, shards, SHD_MIB / 2)
                                        : shd_window_bytes(scheme, shards);
}

static int64_t samples_per_batch(const shd_scheme *scheme) {
  const shd_rules *rules = &scheme->rules;
  int64_t size = 0, samples = scheme->view->root->source->extent.samples;
  if (rules->sizes.callback && shd_planned_size(&rules->sizes, rules->origin.run_step, &size, NULL))
    size = 0;
  for (int64_t i = 0; i < rules->sizes.count; i++) size = shd_max(size, rules->sizes.list[i]);
  if (rules->sizes.tail != SHD_TAIL_PAD)
    size = shd_min(rules->budget.count ? INT64_MAX : size, rules->order.length);
  size = shd_divide_up(size, rules->ranks);
  for (int i = 0; i < rules->budget.count; i++) {
    const shd_limit *limit = &rules->budget.limits[i];
    int64_t rows = shardeal_dataset_total_rows(scheme->view, limit->level);
    if (limit->most < rows) size = shd_min(size, shd_portion(samples, limit->most, rows) + 1);
  }
  return size;
}

int64_t shd_buffer_estimate(const shd_scheme *scheme, int shards) {
  enum { BOOKKEEPING = 32 }; /* bytes a sample: ids, pointers, counts */
  const shd_rules *rules = &scheme->rules;
  int64_t size = samples_per_batch(scheme),
          batch = shd_multiply(size, mean_bytes(scheme) + BOOKKEEPING);
  int64_t steps =
      shd_multiply(rules->epochs, shd_divide_up(rules->order.length,
                                                shd_max(shd_multiply(size, rules->ranks), 1)));
  /* Those ahead and the caller's own; a quarter more for wider indices, owners and headroom. */
  int64_t batches =
      shd_min(shd_queue_depth(scheme->settings->prefetch) + 1, shd_min(steps, rules->steps));
  int64_t bytes = shd_multiply(batches, shd_add(batch, batch / 4));
  if (shards == 1 && rules->order.shuffle != SHD_SHUFFLE_BLOCK) return bytes;
  int64_t window = shd_window_bytes(scheme, shards);
  return shd_add(shd_add(bytes, shd_outbox_bytes(scheme, shards)),
                 shd_multiply(shd_min(SHD_WINDOWS, steps), shd_add(window, batch)));
}

static int64_t bytes_per_window_sample(const shd_scheme *scheme) {
  int64_t mean = mean_bytes(scheme);
  return mean + mean / 8 + 2 * (int64_t)sizeof(int64_t); /* windows vary; and its id and start */
}

int64_t shd_block_window_estimate(const shd_scheme *scheme, int64_t window, int shards) {
  int64_t own = shd_divide_up(shd_min(window, scheme->view->view.size), shards);
  return shd_multiply(own, bytes_per_window_sample(scheme));
}

int64_t shd_table_bytes(const shd_scheme *scheme) {
  int64_t bytes = scheme->costs.bytes + scheme->weight_sums.bytes;
  for (int l = 0; l < SHARDEAL_MAX_LEVELS; l++) bytes += scheme->view->root->row_counts[l].bytes;
  for (const shardeal_dataset *view = scheme->ordered; view; view = view->parent)
    bytes += view->ids.bytes;
  return bytes;
}

static int64_t bytes_beside_window(const shd_scheme *scheme) {
  const shd_root *root = scheme->view->root;
  int64_t tables =
      shd_table_bytes(scheme) / (root->cluster.shares_memory ? root->cluster.machine.size : 1);
  return shd_add(shd_buffer_estimate(scheme, root->cluster.fewest_shards),
                 tables + 2 * root->files->slab_bytes);
}

/* One slab of that is for packing samples that are then passed over. */
int64_t shd_room_for_window(const shd_scheme *scheme, shd_room room) {
  return shd_max(room.bytes - bytes_beside_window(scheme), 0) +
         scheme->view->root->files->slab_bytes;
}

int64_t shd_largest_window(const shd_scheme *scheme, shd_room room) {
  int64_t left = shd_max(room.bytes - bytes_beside_window(scheme), 0);
  return shd_multiply(left / bytes_per_window_sample(scheme),
                      scheme->view->root->cluster.fewest_shards);
}

shardeal_status shd_check_window_fits(const shd_scheme *scheme, int64_t window, shd_room room,
                                      shardeal_error *error) {
  window = shd_min(window, scheme->view->view.size);
  int64_t largest = shd_largest_window(scheme, room);
  if (window <= largest) return SHARDEAL_OK;
  if (largest == 0)
    return shardeal_fail(
        error, SHARDEAL_ERROR_MEMORY,
        "no window fits in memory: batches and buffers alone take %s, and %s leaves a "
        "rank %s; raise it, or lower the batch size or --prefetch",
        shd_format_size(bytes_beside_window(scheme)).text, room.source,
        shd_format_size(room.bytes).text);
  return shardeal_fail(error, SHARDEAL_ERROR_MEMORY,
                       "a window of %" PRId64
                       " samples doesn't fit in the %s that %s leaves a rank; "
                       "--window %" PRId64 " would",
                       window, shd_format_size(room.bytes).text, room.source, largest);
}
