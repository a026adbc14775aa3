#include "store/held.h"

#include "cluster/transfer.h"
#include "source/fingerprint.h"
#include "store/unpack.h"

#define ROUND_BYTES (4 * SHD_MIB)

typedef struct held {
  shd_source source;
  const shd_store *store;
  const shd_layout *layout;
} held;

static shardeal_status find_shard(const shd_source *source, const shardeal_schema *wanted,
                                  int shard, int shards, shd_id *start, shardeal_error *error) {
  (void)wanted;
  (void)error;
  const shd_store *store = ((const held *)source)->store;
  *start = shards == store->count ? store->bounds[shard]
                                  : shd_run_start(source->extent.samples, shards, shard);
  return SHARDEAL_OK;
}

/* In each round, every rank gets the next run of its range from the ranks that hold it. */
typedef struct rounds {
  const held *self;
  shd_team *team;
  const shd_id *bounds;
  int64_t length; /* of a run */
  shd_transfer *transfer;
  shd_span *spans;
  shd_buffer inbox, starts;
} rounds;

/* The part of a rank's run that lies in a shard. */
static shd_range run_in_shard(const rounds *at, int rank, int64_t round, int shard) {
  const shd_id *held_ids = at->self->store->bounds + shard;
  shd_id first = shd_min(at->bounds[rank] + round * at->length, at->bounds[rank + 1]),
         end = shd_min(first + at->length, at->bounds[rank + 1]);
  return (shd_range){shd_clamp(first, held_ids[0], held_ids[1]),
                     shd_clamp(end, held_ids[0], held_ids[1])};
}

/* The records of a shard that was made from arrays follow one another. */
static shardeal_status send_runs(rounds *at, int64_t round, shardeal_error *error) {
  const held *self = at->self;
  for (int r = 0, own = at->team->rank; r < at->team->size; r++) {
    shd_range run = run_in_shard(at, r, round, own);
    at->spans[r] = (shd_span){0};
    if (run.first == run.end) continue;
    const char *first = shd_store_record(self->store, own, run.first),
               *last = shd_store_record(self->store, own, run.end - 1);
    at->spans[r] = (shd_span){{first}, last - first + shd_record_bytes(self->layout, last)};
  }
  return shd_transfer_run(at->transfer, (shd_shipment){at->spans, .inbox = &at->inbox},
                          "to pass samples on", error);
}

static shardeal_status visit_runs(rounds *at, int64_t round, const shardeal_schema *wanted,
                                  shd_visitor visitor, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int64_t *starts = shd_buffer_reserve(&at->starts, at->length, sizeof *starts, &status, error);
  for (int r = 0; !status && r < at->team->size; r++) {
    shd_range run = run_in_shard(at, at->team->rank, round, r);
    shd_shard shard = {(char *)at->inbox.data + shd_transfer_arrived(at->transfer, r, NULL),
                       .starts = starts};
    for (int64_t i = 0, byte = 0; i < run.end - run.first;
         byte += shd_record_bytes(at->self->layout, shard.records + byte))
      starts[i++] = byte;
    shd_store arrived = {.count = 1, .bounds = (int64_t[]){run.first, run.end}, .shards = &shard};
    status = shd_store_visit(&arrived, at->self->layout, 0, run, wanted, visitor, error);
  }
  return status;
}

static shardeal_status read_together(const shd_source *source, shd_team *team, const shd_id *bounds,
                                     const shardeal_schema *wanted, shd_visitor visitor,
                                     shardeal_error *error) {
  rounds at = {(const held *)source, team, bounds,
               .length = 1 + ROUND_BYTES / shd_source_mean_bytes(source, source->catalog)};
  int64_t longest = 0;
  for (int r = 0; r < team->size; r++) longest = shd_max(longest, bounds[r + 1] - bounds[r]);
  at.length = shd_clamp(longest, 1, at.length);
  shardeal_status status = shd_transfer_open(team, NULL, ROUND_BYTES, &at.transfer, error);
  at.spans = shd_allocate(team->size, sizeof *at.spans, &status, error);
  for (int64_t round = 0; round * at.length < longest; round++) {
    status = shd_agree(team, status, "to pass samples on", error);
    if (!status) status = send_runs(&at, round, error);
    if (status) break;
    status = visit_runs(&at, round, wanted, visitor, error);
  }
  if (team->timed_out) return status; /* MPI may still use the rest */
  shd_transfer_close(at.transfer);
  shd_buffer_free(&at.inbox);
  shd_buffer_free(&at.starts);
  free(at.spans);
  return status;
}

typedef struct digesting {
  const shardeal_schema *schema;
  uint64_t *sum;
} digesting;

static shardeal_status digest_samples(void *context, shd_id first_id,
                                      const shardeal_samples *samples, shardeal_error *error) {
  (void)error;
  const digesting *self = context;
  for (int f = 0; f < self->schema->field_count; f++) {
    const shardeal_field *field = &self->schema->fields[f];
    const char *values = samples->fields[f];
    for (int64_t i = 0, rows; i < samples->count;
         i++, values += rows * shd_field_row_bytes(field)) {
      rows = shd_sample_rows(samples, field->level, i);
      *self->sum += shd_digest_hash(first_id + i, field, rows, values);
    }
  }
  return SHARDEAL_OK;
}

static shardeal_status digest(const shd_source *source, shd_team *team, int64_t bytes,
                              shd_digest *digest, shardeal_error *error) {
  const held *self = (const held *)source;
  const shd_id *own = self->store->bounds + team->rank;
  shd_visitor visitor = {digest_samples, &(digesting){source->catalog, &digest->values}};
  shardeal_status status = SHARDEAL_OK;
  *digest = (shd_digest){0};
  for (int run = 0; !status && run < SHD_DIGEST_RUNS; run++) {
    shd_range ids = shd_digest_run(source, bytes, run);
    ids = (shd_range){shd_max(ids.first, own[0]), shd_min(ids.end, own[1])};
    status = shd_store_visit(self->store, self->layout, team->rank, ids, source->catalog, visitor,
                             error);
  }
  return shd_reduce(team, status, "to tell the data from others", &digest->values, MPI_UINT64_T, 1,
                    MPI_SUM, error);
}

shardeal_status shd_held_open(const shd_store *store, const shd_layout *layout, shd_source **source,
                              shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  held *self = shd_source_create(
      &(shd_source){.read_together = read_together, .find_shard = find_shard, .digest = digest},
      sizeof *self, 1, &status, error);
  *source = (shd_source *)self;
  if (status) return status;
  self->store = store;
  self->layout = layout;
  self->source.part_names[0] = shd_duplicate_text("the arrays", &status, error);
  return status ? status : shardeal_schema_copy(layout->schema, &self->source.catalog, error);
}
