/* The run's steps, out of data that stays in its source. The ranks of a group read one window of
 * the order's slots at a time, a run each. That window is then a store like any other, with slots
 * for keys. A bundle lies within one window, unless it is a single step that needs several. */
#include "sampler/feed/dealer.h"
#include "sampler/feed/fetch.h"
#include "store/excerpt.h"

/* A window of an epoch. */
typedef struct window {
  int64_t epoch, number;
} window;

typedef struct window_feed {
  shd_feed feed;
  const shd_order *order;
  shd_dealer dealer;
  shd_fetch fetch;
  shd_cursor cursor;
  shd_buffer slots; /* of the bundle's samples, and then the keys of its records */
  /* The windows that the bundle still needs: from `next` to `last`, and then the epoch's first
   * `for_filler`. */
  int64_t next, last, for_filler;

  shd_store store;
  shd_excerpt excerpt;
  shd_buffer ids;
  window held;
  enum { EMPTY, HELD, LENT } holding; /* lent: an earlier bundle may point into it */
} window_feed;

/* The slot at which a rank's run of a window starts. */
static int64_t run_start(const window_feed *self, int64_t number, int rank) {
  int64_t size = self->order->window, first = number * size;
  return first + shd_run_start(shd_min(size, shd_order_slot_count(self->order) - first),
                               self->store.count, rank);
}

/* Lists the ids of this rank's run, and returns how many there are. */
static int64_t list_ids(window_feed *self, window of, shardeal_status *status,
                        shardeal_error *error) {
  int64_t first = run_start(self, of.number, self->store.routes.rank);
  int64_t count = run_start(self, of.number, self->store.routes.rank + 1) - first;
  shd_id *ids = shd_buffer_reserve(&self->ids, count, sizeof *ids, status, error);
  if (!ids) return 0;
  for (int64_t i = 0; i < count; i++) ids[i] = first + i;
  shd_order_slot_ids(self->order, of.epoch, ids, count);
  return count;
}

static void announce_next(window_feed *self) {
  bool is_last = (self->held.number + 1) * self->order->window >= self->order->length;
  window next = {self->held.epoch + is_last, is_last ? 0 : self->held.number + 1};
  if (next.epoch >= self->dealer.planner.rules->epochs) return;
  shardeal_status status = SHARDEAL_OK;
  int64_t count = list_ids(self, next, &status, NULL);
  shd_excerpt_announce(&self->excerpt, self->ids.data, count);
}

/* Makes the store hold a window, and lets the system read the one after it ahead. */
static shardeal_status read_window(window_feed *self, window wanted, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int64_t count = list_ids(self, wanted, &status, error),
          before = self->excerpt.reading->bytes_read;
  if (self->holding == EMPTY) shd_excerpt_announce(&self->excerpt, self->ids.data, count);
  self->holding = EMPTY;
  if (!status) status = shd_excerpt_read(&self->excerpt, self->ids.data, count, error);
  atomic_fetch_add(&self->dealer.config.meters->bytes_read,
                   self->excerpt.reading->bytes_read - before);
  if (status) return status;
  for (int r = 0; r <= self->store.count; r++)
    self->store.bounds[r] =
        run_start(self, wanted.number, r) * shd_records_per_sample(self->excerpt.reach);
  self->store.shards[self->store.routes.rank] =
      (shd_shard){self->excerpt.records.data, .starts = self->excerpt.starts.data};
  self->held = wanted;
  self->holding = HELD;
  announce_next(self);
  return SHARDEAL_OK;
}

static shardeal_status start_bundle(window_feed *self, shd_bundle *bundle, shardeal_error *error) {
  int64_t size = self->order->window;
  self->next = self->cursor.position / size;
  shardeal_status status = shd_deal_bundle(&self->dealer, self->cursor, self->fetch.samples,
                                           (self->next + 1) * size, bundle, error);
  if (status) return status;
  const shd_step *last = &shd_bundle_step(bundle, bundle->step_count - 1)->step;
  self->last = (last->end - 1) / size;
  self->for_filler = shd_min(shd_divide_up(last->filler, size), self->next);
  shd_order_slots(self->order, self->cursor.epoch, self->slots.data, bundle->sample_count);
  /* Where a sample has several records, each slot has as many keys. */
  int64_t each = bundle->reach.count, count = bundle->sample_count * each;
  int64_t *keys = each ? shd_buffer_grow(&self->slots, count, bundle->sample_count, sizeof *keys,
                                         &status, error)
                       : NULL;
  for (int64_t i = count - 1; keys && i >= 0; i--) keys[i] = keys[i / each] * each + i % each;
  return status ? status : shd_fetch_begin(&self->fetch, bundle, error);
}

static bool needs_more_windows(const window_feed *self) {
  return self->next <= self->last || self->for_filler > 0;
}

/* Takes up the next window that the bundle needs, or pauses before it. */
static shardeal_status take_up_window(window_feed *self, shd_feed_state *state,
                                      shardeal_error *error) {
  bool is_for_filler = self->next > self->last;
  window wanted = {self->cursor.epoch, is_for_filler ? self->for_filler - 1 : self->next};
  bool is_held = self->holding != EMPTY && self->held.epoch == wanted.epoch &&
                 self->held.number == wanted.number;
  if (!is_held && self->holding == LENT) {
    self->holding = HELD;
    *state = SHD_FEED_PAUSED;
    return SHARDEAL_OK;
  }
  self->for_filler -= is_for_filler;
  self->next += !is_for_filler;
  self->fetch.copies_own = needs_more_windows(self);
  shardeal_status status = is_held ? SHARDEAL_OK : read_window(self, wanted, error);
  if (!status && !self->fetch.copies_own) self->holding = LENT;
  return status;
}

static shardeal_status resume(shd_feed *feed, shd_bundle *bundle, shd_transfer *transfer,
                              shd_feed_state *state, shardeal_error *error) {
  window_feed *self = (window_feed *)feed;
  *state =
      shd_run_is_over(self->dealer.planner.rules, self->cursor) ? SHD_FEED_ENDED : SHD_FEED_FILLED;
  if (*state == SHD_FEED_ENDED) return SHARDEAL_OK;
  shardeal_status status =
      bundle->step_count == 0 ? start_bundle(self, bundle, error) : SHARDEAL_OK;
  for (bool goes_on = true; !status && goes_on; goes_on = needs_more_windows(self)) {
    if (self->fetch.phase == SHD_FETCH_IDLE) status = take_up_window(self, state, error);
    if (status || *state == SHD_FEED_PAUSED) return status;
    status = shd_fetch_resume(&self->fetch, self->slots.data, bundle, transfer, error);
    if (self->fetch.phase != SHD_FETCH_IDLE) *state = SHD_FEED_SENT;
    if (*state == SHD_FEED_SENT) return status;
  }
  if (status) return status;
  shd_fetch_end(&self->fetch, bundle);
  self->cursor = shd_cursor_after(bundle);
  return SHARDEAL_OK;
}

static void close_feed(shd_feed *feed) {
  window_feed *self = (window_feed *)feed;
  shd_planner_free(&self->dealer.planner);
  shd_fetch_free(&self->fetch);
  shd_store_free(&self->store);
  shd_excerpt_free(&self->excerpt);
  shd_buffer_free(&self->slots);
  shd_buffer_free(&self->ids);
  free(self);
}

shardeal_status shd_window_feed_open(shd_feed_config config, shd_cursor start, shd_feed **feed,
                                     shardeal_error *error) {
  const shd_setup *setup = config.setup;
  int shards = setup->cluster->fewest_shards;
  shardeal_status status = SHARDEAL_OK;
  window_feed *self = shd_allocate(1, sizeof *self, &status, error);
  *feed = (shd_feed *)self;
  if (!self) return status;
  *self = (window_feed){{resume, close_feed, .outbox_bytes = shd_outbox_bytes(setup, shards)},
                        &setup->rules.order,
                        shd_dealer_of(config),
                        shd_fetch_of(setup, &self->store),
                        .cursor = start};
  self->dealer.positions = &self->slots;
  const shd_team *group = &setup->cluster->group;
  status = shd_store_init(&self->store, group->size, error);
  if (!status) status = shd_routes_init(&self->store.routes, NULL, group->size, group->rank, error);
  if (!status)
    status = shd_excerpt_open(
        &self->excerpt, shd_dataset_source(setup->view), shd_dataset_layout(setup->view),
        setup->delivered.origin.reach,
        shd_window_estimate(&config.supply->footprint, setup->rules.order.window, shards),
        shd_room_for_window(config.supply), error);
  self->feed.needs_caller = !self->excerpt.is_direct;
  return status;
}
