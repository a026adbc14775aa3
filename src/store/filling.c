#include "store/filling.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>

#define ALL_SAMPLES 1 /* as the key of a view */
/* Seconds after which another's claim no longer counts: that process may be stopped. */
#define PATIENCE 10.0

enum { VIEWS = sizeof((shd_ledger *)0)->views / sizeof(atomic_ullong) };

static uint64_t key_of(const shd_filling_task *task) {
  if (!task->view) return ALL_SAMPLES;
  uint64_t key = shd_hash(task->view->identity, (uint64_t)task->view->size);
  for (int64_t i = 0; i < task->reach.count; i++)
    key = shd_hash(key, (uint64_t)task->reach.values[i]);
  return key | 2;
}

bool shd_shard_has_view(const shd_filling_task *task, int shard) {
  shd_ledger *ledger = task->store->shards[shard].ledger;
  uint64_t key = key_of(task);
  for (int v = 0; v < VIEWS; v++)
    if (ledger->views[v] == key || ledger->views[v] == ALL_SAMPLES) return true;
  return false;
}

bool shd_store_has_sample(const shd_store *store, shd_id id) {
  int owner = shd_store_owner(store, id);
  int64_t place = id - store->bounds[owner];
  return store->shards[owner].ledger &&
         store->shards[owner].ledger->has[place / 8] >> place % 8 & 1;
}

/* Samples go by their places in the shard. */
typedef struct filler {
  shd_filling_task task;
  const atomic_bool *is_cancelled;
  shd_shard shard;
  shd_range ids;     /* of the shard */
  shd_range span;    /* of the places that are wanted */
  uint8_t *wanted;   /* bits; NULL if all are */
  int64_t most_used; /* that the ledger may come to */
  int64_t cheap_gap;
  shd_reading *reading;
  shd_buffer ranges, chosen;
  shd_range taken[2]; /* bytes of the region that have room: of the records, and of the table */
} filler;

static shardeal_status mark_wanted(filler *self, shardeal_error *error) {
  shd_view view = *self->task.view;
  shd_offsets reach = self->task.reach;
  shardeal_status status = SHARDEAL_OK;
  self->wanted = shd_allocate(self->span.end / 8 + 1, 1, &status, error);
  self->span = (shd_range){self->span.end, 0};
  if (view.ascends && !reach.count) {
    int64_t first = shd_view_count_below(&view, self->ids.first);
    view = shd_view_slice(self->task.view, first,
                          shd_view_count_below(&view, self->ids.end) - first, 1);
  }
  for (shd_view_scan scan = {.view = &view};
       !status && !*self->is_cancelled && shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count * shd_records_per_sample(reach); i++) {
      shd_id id = reach.count ? shd_reached_id(reach, scan.ids, i) : scan.ids[i];
      if (id < self->ids.first || id >= self->ids.end) continue;
      int64_t place = id - self->ids.first;
      self->wanted[place / 8] |= (uint8_t)(1 << place % 8);
      self->span =
          (shd_range){shd_min(self->span.first, place), shd_max(self->span.end, place + 1)};
    }
  return status;
}

/* The bits of eight places. */
static unsigned missing_at(const filler *self, int64_t byte) {
  return (self->wanted ? self->wanted[byte] : 0xFFu) & ~(unsigned)self->shard.ledger->has[byte];
}

/* Lists the ids that a piece lacks, and returns how many ranges they make. */
static int64_t list_missing(filler *self, shd_range piece, shardeal_status *status,
                            shardeal_error *error) {
  shd_range *ranges = self->ranges.data;
  int64_t count = 0;
  for (int64_t byte = piece.first / 8; byte * 8 < piece.end; byte++)
    for (unsigned bits = missing_at(self, byte); bits; bits &= bits - 1) {
      shd_id id = self->ids.first + byte * 8 + __builtin_ctz(bits);
      if (id >= self->ids.end) break;
      if (count == 0 || id - ranges[count - 1].end > self->cheap_gap) {
        ranges = shd_buffer_grow(&self->ranges, count + 1, count, sizeof *ranges, status, error);
        if (!ranges) return 0;
        ranges[count++].first = id;
      }
      ranges[count - 1].end = id + 1;
    }
  return count;
}

/* Room is taken in whole huge pages. */
static bool take(filler *self, shd_range *taken, const void *start, int64_t bytes) {
  const shd_region *region = &self->task.store->region;
  int64_t first = (const char *)start - region->data, end = first + bytes;
  if (first >= taken->first && end <= taken->end) return true;
  *taken = (shd_range){first - first % SHD_HUGE_PAGE, shd_round_up(end, SHD_HUGE_PAGE)};
  return shd_region_take(region, taken->first, taken->end);
}

static shardeal_status add_samples(void *context, shd_id first_id, const shardeal_samples *samples,
                                   shardeal_error *error) {
  filler *self = context;
  const shd_shard *shard = &self->shard;
  const shd_layout *layout = self->task.layout;
  int64_t place = first_id - self->ids.first, count = samples->count;
  if (*self->is_cancelled) return shardeal_fail(error, SHARDEAL_ERROR_CLOSED, "it is not needed");
  shardeal_status status = SHARDEAL_OK;
  bool *chosen = shd_buffer_reserve(&self->chosen, count, sizeof *chosen, &status, error);
  if (!chosen) return status;
  for (int64_t at = place; at < place + count; at++)
    chosen[at - place] = missing_at(self, at / 8) >> at % 8 & 1;
  int64_t bytes = shd_packed_bytes(layout, samples, chosen);
  int64_t used = atomic_fetch_add(&shard->ledger->used, bytes);
  int64_t start = shard->starts ? used : place * self->task.store->stride;
  int64_t span = shard->starts ? bytes : count * self->task.store->stride;
  if (bytes > self->most_used - used || !take(self, self->taken, shard->records + start, span) ||
      (shard->starts && !take(self, self->taken + 1, shard->starts + place, count * 8)))
    return shardeal_fail(error, SHARDEAL_ERROR_MEMORY,
                         "the samples don't fit in memory, or in /dev/shm, beside the %s that a "
                         "rank holds",
                         shd_format_size(used).text);
  shd_pack_records(layout, samples, chosen, shard->records, start,
                   shard->starts ? shard->starts + place : NULL);
  unsigned char bits = 0;
  for (int64_t at = place; at < place + count; at++) {
    bits |= (unsigned char)(chosen[at - place] << at % 8);
    if (at % 8 < 7 && at + 1 < place + count) continue;
    atomic_fetch_or(&shard->ledger->has[at / 8], bits);
    bits = 0;
  }
  return SHARDEAL_OK;
}

/* Other processes heed a lock on the piece's first place, as a byte of the region's file. */
static bool lock_piece(const filler *self, shd_range piece, short type) {
  const shd_region *region = &self->task.store->region;
  struct flock lock = {.l_type = type, .l_start = self->ids.first + piece.first, .l_len = 1};
  return !region->is_sparse || fcntl(region->file, F_OFD_SETLK, &lock) == 0 ||
         (errno != EAGAIN && errno != EACCES);
}

/* Says whether the piece is complete, which it isn't if another has claimed it. */
static bool fill_piece(filler *self, shd_range piece, bool heeds_claims, shardeal_status *status,
                       shardeal_error *error) {
  atomic_bool *is_claimed = &self->task.store->is_claimed;
  if (list_missing(self, piece, status, error) == 0) return true;
  if (atomic_exchange(is_claimed, true)) return false;
  bool is_own = lock_piece(self, piece, F_WRLCK) || !heeds_claims;
  int64_t count = is_own ? list_missing(self, piece, status, error) : 0;
  if (count > 0)
    *status = self->reading->read(self->reading, self->ranges.data, count,
                                  (shd_visitor){add_samples, self}, error);
  lock_piece(self, piece, F_UNLCK);
  *is_claimed = false;
  return is_own;
}

static shardeal_status fill_pieces(filler *self, shardeal_error *error) {
  const shd_source *source = self->task.source;
  int64_t length = shd_round_up(
      1 + source->slab_bytes / shd_source_mean_bytes(source, self->task.layout->schema), 8);
  shardeal_status status = SHARDEAL_OK;
  int64_t used = -1;
  double since = 0; /* when the shard was last seen to grow */
  for (shd_range left = self->span; left.first < left.end;) {
    if (used != self->shard.ledger->used) since = shd_now();
    used = self->shard.ledger->used;
    bool heeds_claims = shd_now() - since < PATIENCE;
    shd_range round = left;
    left = (shd_range){round.end, 0};
    for (int64_t first = round.first - round.first % length; first < round.end; first += length) {
      shd_range piece = {first, shd_min(first + length, round.end)};
      if (!fill_piece(self, piece, heeds_claims, &status, error))
        left = (shd_range){shd_min(left.first, first), piece.end};
      if (status || *self->is_cancelled) return status;
    }
    if (left.first < left.end) shd_sleep(0.005);
  }
  return status;
}

static shardeal_status fill(const shd_filling_task *task, const atomic_bool *is_cancelled,
                            shardeal_error *error) {
  const shd_store *store = task->store;
  const shd_source *source = task->source;
  filler self = {*task, is_cancelled, store->shards[task->shard],
                 .ids = {store->bounds[task->shard], store->bounds[task->shard + 1]}};
  shd_ledger *ledger = self.shard.ledger;
  if (shd_shard_has_view(task, task->shard)) return SHARDEAL_OK;
  self.span.end = self.ids.end - self.ids.first;
  self.most_used = shd_min(shd_add(ledger->used, task->most_bytes), store->capacity);
  shd_access access;
  shardeal_status status = source->find_access(source, task->layout->schema, &access, error);
  if (status) return status;
  self.cheap_gap = shd_cheap_gap(source, task->layout->schema, access);
  if (task->view) status = mark_wanted(&self, error);
  if (!status) status = source->start_reading(source, task->layout->schema, &self.reading, error);
  if (!status) status = fill_pieces(&self, error);
  if (!status && !*is_cancelled && !shd_shard_has_view(task, task->shard))
    ledger->views[ledger->completed++ % VIEWS] = key_of(task);
  if (self.reading) self.reading->close(self.reading);
  shd_buffer_free(&self.ranges);
  shd_buffer_free(&self.chosen);
  free(self.wanted);
  return status;
}

shardeal_status shd_fill(const shd_filling_task *task, shardeal_error *error) {
  atomic_bool is_cancelled = false;
  return fill(task, &is_cancelled, error);
}

static void *fill_behind(void *context) {
  shd_filling *filling = context;
  shd_failure *failure = &filling->failure;
  failure->status = fill(&filling->task, &filling->is_cancelled, &failure->error);
  filling->has_failed = failure->status && failure->status != SHARDEAL_ERROR_MEMORY;
  return NULL;
}

void shd_filling_start(shd_filling *filling) {
  if (!atomic_exchange(&filling->was_started, true))
    filling->has_thread = !shd_start_thread(&filling->thread, fill_behind, filling, NULL);
}

shardeal_status shd_filling_check(shd_filling *filling, shardeal_error *error) {
  return filling->has_failed ? shd_recall(&filling->failure, error) : SHARDEAL_OK;
}

void shd_filling_stop(shd_filling *filling) {
  filling->is_cancelled = true;
  if (filling->has_thread) pthread_join(filling->thread, NULL);
  filling->has_thread = false;
}
