#include "sampler/dataset_feed.h"

#include "sampler/blocks.h"
#include "sampler/fetch.h"
#include "sampler/footprint.h"

/* Without an exchange a window is only lists, and this many samples keep them in the cache. */
enum { SAMPLES_AT_HAND = 8192, MOST_SAMPLES = 65536, MOST_STEPS = 1024 };

typedef struct dataset_feed {
  shd_feed feed;
  const shd_supply *supply;
  const shd_request *request;
  shd_planner planner;
  shd_cursor cursor;
  shd_failure refusal;    /* of the step at the cursor */
  int64_t window_samples; /* over all ranks */
  shd_fetch fetch;
  /* From files: the window's slots, and the windows of the files that they lie in. Those from `leg`
   * to `last_leg` are still to come, and then `filler_legs` from the epoch's start. */
  shd_blocks blocks;
  shd_buffer slots;
  int64_t leg, last_leg, filler_legs;
  bool has_lent; /* a window of steps points into the leg that is held */
} dataset_feed;

/* Under as-rank nobody else votes, so this rank adds up the others' rows for them. */
static shardeal_status count_absent_rows(dataset_feed *self, shd_window *window,
                                         shardeal_error *error) {
  const shd_supply *supply = self->supply;
  int levels = supply->scheme->view->schema->level_count;
  int64_t kept = window->lot_count * (1 + levels);
  shardeal_status status = SHARDEAL_OK;
  int64_t *rows =
      shd_buffer_grow(&window->absent_rows, kept + 1 + levels, kept, sizeof *rows, &status, error);
  if (!rows) return status;
  rows = memset(rows + kept, 0, (size_t)(1 + levels) * sizeof *rows);
  for (int rank = 0; !status && rank < self->planner.rules->ranks; rank++) {
    shd_hand hand = {0};
    if (rank != supply->rank) status = shd_plan_hand(&self->planner, rank, &hand, error);
    rows[0] += hand.count - hand.filler;
    for (int l = 0; l < levels; l++)
      for (int64_t i = 0; i < hand.count - hand.filler; i++)
        rows[shd_tier(l)] += supply->row_counts[l][hand.ids[i]];
  }
  return status;
}

static shardeal_status note_slots(dataset_feed *self, const shd_window *window,
                                  const shd_hand *hand, shardeal_error *error) {
  int64_t first = window->sample_count;
  shardeal_status status = SHARDEAL_OK;
  int64_t *slots =
      shd_buffer_grow(&self->slots, first + hand->count, first, sizeof *slots, &status, error);
  if (!slots) return status;
  memcpy(slots + first, hand->positions, (size_t)hand->count * sizeof *slots);
  shd_order_slots(&self->planner.rules->order, self->planner.step.at.epoch, slots + first,
                  hand->count);
  return SHARDEAL_OK;
}

static bool stands_in(const dataset_feed *self) {
  return self->supply->scheme->settings->as_rank.ranks > 0;
}

static bool goes_by_slots(const dataset_feed *self) {
  return self->supply->is_from_files && !self->request;
}

/* Adds the planner's step. */
static shardeal_status add_step(dataset_feed *self, shd_window *window, shardeal_error *error) {
  shd_hand hand;
  shardeal_status status = stands_in(self) ? count_absent_rows(self, window, error) : SHARDEAL_OK;
  if (!status) status = shd_plan_hand(&self->planner, self->supply->rank, &hand, error);
  if (!status && goes_by_slots(self)) status = note_slots(self, window, &hand, error);
  return status ? status : shd_window_add(window, &self->planner.step, &hand, error);
}

static shardeal_status add_request(dataset_feed *self, shd_window *window, shardeal_error *error) {
  const shd_request *request = self->request;
  if (!request->has_ids) {
    shardeal_status status = shd_plan_step(&self->planner, request->cursor, error);
    return status ? status : add_step(self, window, error);
  }
  shd_buffer_free(&window->absent_rows);
  return shd_window_add(window, &(shd_step){.at = request->cursor, .next = request->cursor},
                        &(shd_hand){.count = request->count, .ids = request->ids}, error);
}

/* Where a window ends depends on nothing but the steps, so it is the same on all ranks. A step that
 * can't be planned fails the next window, so that those before it are still delivered. */
static shardeal_status add_steps(dataset_feed *self, shd_window *window, shardeal_error *error) {
  const shd_step *step = &self->planner.step;
  shd_failure *refusal = &self->refusal;
  for (int64_t samples = 0; samples < self->window_samples && window->lot_count < MOST_STEPS;) {
    if (!refusal->status)
      refusal->status = shd_plan_step(&self->planner, self->cursor, &refusal->error);
    if (refusal->status && window->lot_count > 0) break;
    shardeal_status status =
        refusal->status ? shd_recall(refusal, error) : add_step(self, window, error);
    if (status) return status;
    self->cursor = step->next;
    samples += step->samples + step->filler;
    if (shd_run_is_over(self->planner.rules, self->cursor) ||
        (goes_by_slots(self) && shd_step_ends_epoch(step)))
      break;
  }
  return SHARDEAL_OK;
}

static void plan_legs(dataset_feed *self, const shd_window *window) {
  const shd_lot *first = window->lots.data, *last = first + window->lot_count - 1;
  int64_t size = self->planner.rules->order.window;
  self->leg = first->step.at.position / size;
  self->last_leg = (last->step.end - 1) / size;
  self->filler_legs = shd_min(shd_divide_up(last->step.filler, size), self->leg);
}

static void count_bytes_read(dataset_feed *self) {
  atomic_fetch_add(&self->supply->meters->bytes_read, self->blocks.excerpt.slab.bytes_read);
  self->blocks.excerpt.slab.bytes_read = 0;
}

static bool has_legs_left(const dataset_feed *self) {
  return goes_by_slots(self) && (self->leg <= self->last_leg || self->filler_legs > 0);
}

/* Takes up the next window of the files that this window of steps needs, or pauses before it. */
static shardeal_status start_leg(dataset_feed *self, const shd_window *window,
                                 shd_feed_outcome *outcome, shardeal_error *error) {
  int64_t epoch = ((const shd_lot *)window->lots.data)->step.at.epoch;
  bool is_filler = self->leg > self->last_leg;
  int64_t number = is_filler ? self->filler_legs - 1 : self->leg;
  if (self->has_lent && !shd_blocks_holds(&self->blocks, epoch, number)) {
    self->has_lent = false;
    *outcome = SHD_FEED_PAUSED;
    return SHARDEAL_OK;
  }
  self->filler_legs -= is_filler;
  self->leg += !is_filler;
  self->fetch.copies_own = has_legs_left(self);
  self->has_lent |= !self->fetch.copies_own;
  shardeal_status status = shd_blocks_hold(&self->blocks, epoch, number, error);
  count_bytes_read(self);
  return status;
}

/* A single step from files is too small a part of any window, so each rank reads its own samples.
 * The next request comes only after this one's batch is built. */
static shardeal_status read_directly(dataset_feed *self, shd_window *window,
                                     shardeal_error *error) {
  shd_excerpt *excerpt = &self->blocks.excerpt;
  shardeal_status status = shd_excerpt_read(excerpt, window->ids.data, window->sample_count, error);
  const char **records = window->records.data;
  for (int64_t i = 0; !status && i < window->sample_count; i++)
    records[i] = (const char *)excerpt->records.data + ((const int64_t *)excerpt->starts.data)[i];
  count_bytes_read(self);
  return status;
}

static shardeal_status start_window(dataset_feed *self, shd_window *window, shardeal_error *error) {
  shardeal_status status =
      self->request ? add_request(self, window, error) : add_steps(self, window, error);
  if (!status) status = shd_fetch_begin(&self->fetch, window, error);
  if (!status && goes_by_slots(self)) plan_legs(self, window);
  return status;
}

static shardeal_status resume(shd_feed *feed, shd_window *window, shd_transfer *transfer,
                              shd_feed_outcome *outcome, shardeal_error *error) {
  dataset_feed *self = (dataset_feed *)feed;
  shardeal_status status = SHARDEAL_OK;
  if (window->lot_count == 0) {
    *outcome = SHD_FEED_ENDED;
    if (!self->request && shd_run_is_over(self->planner.rules, self->cursor)) return SHARDEAL_OK;
    status = start_window(self, window, error);
  }
  *outcome = SHD_FEED_FILLED;
  if (!status && self->supply->is_from_files && self->request)
    return read_directly(self, window, error);
  const int64_t *keys = goes_by_slots(self) ? self->slots.data : window->ids.data;
  int rank = self->supply->scheme->view->root->cluster.group.rank;
  for (bool goes_on = true; !status && goes_on; goes_on = has_legs_left(self)) {
    if (self->fetch.phase == SHD_FETCH_IDLE && has_legs_left(self))
      status = start_leg(self, window, outcome, error);
    if (status || *outcome == SHD_FEED_PAUSED) return status;
    status = shd_fetch_resume(&self->fetch, keys, window, transfer, rank, error);
    if (self->fetch.phase != SHD_FETCH_IDLE) *outcome = SHD_FEED_SENT;
    if (*outcome == SHD_FEED_SENT) return status;
  }
  if (!status) shd_fetch_end(&self->fetch, window);
  return status;
}

static void close_feed(shd_feed *feed) {
  dataset_feed *self = (dataset_feed *)feed;
  shd_planner_free(&self->planner);
  shd_fetch_free(&self->fetch);
  shd_blocks_free(&self->blocks);
  shd_buffer_free(&self->slots);
  free(self);
}

shardeal_status shd_dataset_feed_open(const shd_supply *supply, shd_cursor start,
                                      const shd_request *request, shd_feed **feed,
                                      shardeal_error *error) {
  const shd_scheme *scheme = supply->scheme;
  const shd_root *root = scheme->view->root;
  shardeal_status status = SHARDEAL_OK;
  dataset_feed *self = shd_allocate(1, sizeof *self, &status, error);
  *feed = self ? &self->feed : NULL;
  if (!self) return status;
  const shd_store *store = supply->is_from_files ? &self->blocks.store : &root->store;
  int64_t bytes = shd_window_bytes(scheme, root->cluster.fewest_shards);
  int64_t samples =
      store->is_at_hand
          ? SAMPLES_AT_HAND
          : shd_clamp(bytes / shd_source_mean_bytes(root->source, root->schema), 1, MOST_SAMPLES);
  *self = (dataset_feed){.feed = {resume, close_feed,
                                  shd_outbox_bytes(scheme, root->cluster.fewest_shards),
                                  supply->is_from_files, request != NULL},
                         .supply = supply,
                         .request = request,
                         .planner = {.rules = &scheme->rules},
                         .cursor = start,
                         .window_samples = samples * scheme->rules.ranks,
                         .fetch = {.store = store, .layout = &root->layout}};
  return supply->is_from_files ? shd_blocks_init(&self->blocks, scheme,
                                                 shd_room_for_window(scheme, supply->room), error)
                               : SHARDEAL_OK;
}
