/* A step takes two transfers: a census, from which every rank works out the same deal, and
 * then the samples that the deal moves. */
#include "sampler/feed/feeds.h"

#define OUTBOX_BYTES (4 * SHD_MIB)

/* What a rank tells all the others. */
typedef struct census {
  int64_t held, first_number, has_finished;
  int64_t planned, next_planned; /* every rank deals by these, so they must be the same */
} census;

typedef struct stream_feed {
  shd_feed feed;
  const shd_layout *layout;
  const shd_rules *rules;
  int rank;
  shd_cursor cursor;

  /* The records that wait, from the byte `head` to the byte `tail`. */
  shd_buffer queue;
  int64_t head, tail;
  census own;
  int64_t target; /* the samples that each unfinished rank should hold */

  enum { IDLE, COUNTING, MOVING } phase;
  census told;
  shd_buffer counted, leaving; /* apart from the queue, which a push may move */
  /* By rank: */
  shd_span *spans;
  int64_t *coming,
      *first_coming; /* how many samples this rank gets from it, and from which number */
} stream_feed;

static const census *census_of(const stream_feed *stream, const shd_transfer *transfer, int rank) {
  return (const census *)(const void *)((const char *)stream->counted.data +
                                        shd_transfer_arrived(transfer, rank, NULL));
}

static shardeal_status plan_sizes(stream_feed *stream, shardeal_error *error) {
  shd_cut cut;
  shardeal_status status =
      shd_cut_step(&stream->rules->sizes, stream->cursor.run_step, INT64_MAX, &cut, error);
  stream->own.planned = cut.planned;
  stream->own.next_planned = cut.next_planned;
  return status;
}

/* Two steps' worth shows whether the stream's end is near enough to change this step. */
static int64_t samples_needed(const stream_feed *stream) {
  return stream->own.planned + stream->own.next_planned;
}

/* Notes that `giver` hands its samples from `first` on to `taker`. A giver's come in its order. */
static void assign(stream_feed *stream, const shd_transfer *transfer, int giver, int taker,
                   int64_t first, int64_t count) {
  int rank = stream->rank;
  if (count > 0 && taker == rank) {
    stream->coming[giver] = count;
    stream->first_coming[giver] = census_of(stream, transfer, giver)->first_number + first;
  }
  if (count == 0 || giver != rank) return;
  const char *queue = stream->queue.data;
  int64_t start = stream->head;
  for (int64_t i = 0; i < count; i++)
    stream->head += shd_record_bytes(stream->layout, queue + stream->head);
  stream->spans[taker] = (shd_span){{queue + start}, stream->head - start};
  stream->own.held -= count;
  stream->own.first_number += count;
}

static int64_t quota(const stream_feed *stream, int64_t samples, int rank) {
  int ranks = stream->rules->ranks;
  return shd_run_start(samples, ranks, rank + 1) - shd_run_start(samples, ranks, rank);
}

/* Each rank takes its own samples first. What it lacks comes from those that have more, in turn. */
static void deal(stream_feed *stream, const shd_transfer *transfer, int64_t samples) {
  int ranks = stream->rules->ranks, rank = stream->rank;
  memset(stream->spans, 0, (size_t)ranks * sizeof *stream->spans);
  memset(stream->coming, 0, (size_t)ranks * sizeof *stream->coming);
  assign(stream, transfer, rank, rank, 0, shd_min(stream->told.held, quota(stream, samples, rank)));
  int giver = 0;
  int64_t given = quota(stream, samples, 0);
  for (int taker = 0; taker < ranks; taker++)
    for (int64_t lacking = quota(stream, samples, taker) - census_of(stream, transfer, taker)->held;
         lacking > 0;) {
      int64_t count = shd_clamp(census_of(stream, transfer, giver)->held - given, 0, lacking);
      assign(stream, transfer, giver, taker, given, count);
      given += count;
      lacking -= count;
      if (lacking > 0) given = quota(stream, samples, ++giver);
    }
}

static shardeal_status start_step(stream_feed *stream, const shd_cut *cut, shd_bundle *bundle,
                                  shd_transfer *transfer, shardeal_error *error) {
  shd_cursor at = stream->cursor;
  stream->cursor = cut->ends_epoch ? (shd_cursor){.epoch = 1}
                                   : (shd_cursor){0, at.position + cut->samples, at.step + 1, 0};
  stream->cursor.run_step = at.run_step + 1;
  shd_step step = {.at = at, .next = stream->cursor, .samples = cut->samples};
  int64_t head = stream->head;
  deal(stream, transfer, cut->samples);
  shardeal_status status = shd_bundle_add(
      bundle, &step, &(shd_share){.count = quota(stream, cut->samples, stream->rank)}, error);
  char *leaving = shd_buffer_reserve(&stream->leaving, stream->head - head, 1, &status, error);
  if (!leaving) return status;
  for (shd_span *span = stream->spans; span < stream->spans + stream->rules->ranks;
       leaving += span++->bytes)
    if (span->bytes > 0) span->data = memcpy(leaving, span->data, (size_t)span->bytes);
  shd_transfer_start(transfer, (shd_shipment){stream->spans, .inbox = &bundle->inbox});
  stream->phase = MOVING;
  return SHARDEAL_OK;
}

static shardeal_status read_census(stream_feed *stream, shd_bundle *bundle, shd_transfer *transfer,
                                   shd_feed_state *state, shardeal_error *error) {
  int64_t held = 0, held_by_finished = 0, unfinished = 0, needed = samples_needed(stream);
  for (int r = 0; r < stream->rules->ranks; r++) {
    const census *told = census_of(stream, transfer, r);
    if (told->planned != stream->own.planned || told->next_planned != stream->own.next_planned)
      return shd_fail_schedule(0, stream->cursor.step, error);
    held += told->held;
    held_by_finished += told->has_finished ? told->held : 0;
    unfinished += !told->has_finished;
  }
  stream->phase = IDLE;

  if (unfinished) stream->target = shd_divide_up(shd_max(needed - held_by_finished, 0), unfinished);
  *state = unfinished ? SHD_FEED_HUNGRY : SHD_FEED_ENDED;
  if (held < (unfinished ? needed : 1)) return SHARDEAL_OK;
  shd_cut cut;
  shardeal_status status =
      shd_cut_step(&stream->rules->sizes, stream->cursor.run_step, held, &cut, error);
  if (!status && cut.samples == 0)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "tail drop would leave the stream empty: it has %" PRId64
                         " samples, and a step takes %" PRId64,
                         held, cut.planned);
  *state = SHD_FEED_SENT;
  return status ? status : start_step(stream, &cut, bundle, transfer, error);
}

static void unpack(const stream_feed *stream, shd_bundle *bundle, const shd_transfer *transfer) {
  shd_id *id = bundle->ids.data;
  const char **record = bundle->records.data;
  for (int r = 0, ranks = stream->rules->ranks; r < ranks; r++) {
    const char *next = (const char *)bundle->inbox.data + shd_transfer_arrived(transfer, r, NULL);
    for (int64_t i = 0; i < stream->coming[r];
         i++, next += shd_record_bytes(stream->layout, next)) {
      *id++ = (stream->first_coming[r] + i) * ranks + r;
      *record++ = next;
    }
  }
}

static shardeal_status resume(shd_feed *feed, shd_bundle *bundle, shd_transfer *transfer,
                              shd_feed_state *state, shardeal_error *error) {
  stream_feed *stream = (stream_feed *)feed;
  if (stream->phase == COUNTING) return read_census(stream, bundle, transfer, state, error);
  if (stream->phase == MOVING) {
    unpack(stream, bundle, transfer);
    stream->phase = IDLE;
    *state = SHD_FEED_FILLED;
    return SHARDEAL_OK;
  }
  shardeal_status status = plan_sizes(stream, error);
  if (status) return status;
  stream->told = stream->own;
  for (int r = 0; r < stream->rules->ranks; r++)
    stream->spans[r] = (shd_span){{&stream->told}, sizeof stream->told};
  shd_transfer_start(transfer, (shd_shipment){stream->spans, .inbox = &stream->counted});
  stream->phase = COUNTING;
  *state = SHD_FEED_SENT;
  return SHARDEAL_OK;
}

static void close_feed(shd_feed *feed) {
  stream_feed *stream = (stream_feed *)feed;
  shd_buffer_free(&stream->queue);
  shd_buffer_free(&stream->counted);
  shd_buffer_free(&stream->leaving);
  free(stream->spans);
  free(stream->coming);
  free(stream);
}

shardeal_status shd_stream_feed_open(const shd_layout *layout, const shd_rules *rules, int rank,
                                     shd_feed **feed, shardeal_error *error) {
  int ranks = rules->ranks;
  shardeal_status status = SHARDEAL_OK;
  stream_feed *stream = shd_allocate(1, sizeof *stream, &status, error);
  *feed = (shd_feed *)stream;
  if (!stream) return status;
  *stream = (stream_feed){
      {resume, close_feed, OUTBOX_BYTES, .is_on_demand = true}, layout, rules, .rank = rank};
  stream->spans = shd_allocate(ranks, sizeof *stream->spans, &status, error);
  stream->coming = shd_allocate(2 * (int64_t)ranks, sizeof *stream->coming, &status, error);
  if (status) return status;
  stream->first_coming = stream->coming + ranks;
  status = plan_sizes(stream, error);
  stream->target = shd_divide_up(samples_needed(stream), shd_max(ranks, 1));
  return status;
}

shardeal_status shd_stream_push(shd_feed *feed, const shardeal_samples *samples,
                                shardeal_error *error) {
  stream_feed *self = (stream_feed *)feed;
  if (self->own.has_finished)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "this rank has finished the stream");
  shardeal_status status = shd_samples_check(self->layout->schema, samples,
                                             self->own.first_number + self->own.held, error);
  if (status || samples->count == 0) return status;
  if (self->head > self->tail / 2) {
    memmove(self->queue.data, (char *)self->queue.data + self->head,
            (size_t)(self->tail - self->head));
    self->tail -= self->head;
    self->head = 0;
  }
  char *queue = shd_buffer_grow(&self->queue,
                                shd_add(self->tail, shd_packed_bytes(self->layout, samples, NULL)),
                                self->tail, 1, &status, error);
  if (!queue) return status;
  self->tail = shd_pack_records(self->layout, samples, NULL, queue, self->tail, NULL);
  self->own.held += samples->count;
  return SHARDEAL_OK;
}

void shd_stream_finish(shd_feed *feed) {
  ((stream_feed *)feed)->own.has_finished = true;
}

int64_t shd_stream_wanted(const shd_feed *feed) {
  const stream_feed *self = (const stream_feed *)feed;
  return self->own.has_finished ? 0 : shd_max(self->target - self->own.held, 0);
}
