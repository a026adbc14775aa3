#include "source/joined.h"

#include "base/hash.h"
#include "base/roles.h"

#include <string.h>

typedef struct joined {
  shd_source source;
  shd_part *parts;
  shd_union all; /* whose schema is the catalog */
} joined;

/* Turns runs of one part's samples into the wanted ones, for a visitor. */
typedef struct adapter {
  const joined *all;
  const shardeal_schema *wanted;
  int part;
  shardeal_schema *own; /* what that takes of the part's catalog */
  shd_visitor visitor;
  shd_buffer zeros, values, pointers, numbers;
} adapter;

static const shd_gift *gift_for(const adapter *at, const shardeal_field *wanted) {
  const shd_union *all = &at->all->all;
  return shd_gift_of(all, at->part, shardeal_schema_find_field(all->schema, wanted->name));
}

static shd_part_field field_in_part(const shd_part *part, int field) {
  return part->fields ? part->fields[field]
                      : (shd_part_field){.stored = part->schema->fields[field].name};
}

/* What a part calls a level of the union, or NULL. */
static const char *level_in_part(const joined *self, int part, const char *level) {
  int own = (int)self->all.levels[part][shardeal_schema_find_level(self->all.schema, level)];
  return shardeal_schema_level(self->parts[part].schema, own);
}

static shardeal_status turn_to_part(adapter *at, int part, shardeal_error *error) {
  const shardeal_schema *catalog = at->all->parts[part].source->catalog;
  shardeal_schema_destroy(at->own);
  at->part = part;
  shardeal_status status = shardeal_schema_create(&at->own, error);
  for (int l = 0; !status && l < at->wanted->level_count; l++) {
    const char *level = level_in_part(at->all, part, at->wanted->levels[l]);
    if (level) status = shardeal_schema_add_level(at->own, level, error);
  }
  for (int f = 0; !status && f < at->wanted->field_count; f++) {
    int own = gift_for(at, &at->wanted->fields[f])->field;
    const char *stored = own < 0 ? NULL : field_in_part(&at->all->parts[part], own).stored;
    if (stored && !shd_field_named(at->own, stored))
      status = shd_schema_adopt(at->own, catalog, shardeal_schema_find_field(catalog, stored), NULL,
                                error);
  }
  return status;
}

static void free_adapter(adapter *at) {
  shardeal_schema_destroy(at->own);
  shd_buffer_free(&at->zeros);
  shd_buffer_free(&at->values);
  shd_buffer_free(&at->pointers);
  shd_buffer_free(&at->numbers);
}

static shardeal_status fill_in(double fill, shardeal_type type, int64_t count, char *room,
                               shardeal_error *error) {
  size_t size = shardeal_type_size(type);
  shardeal_status status = shardeal_convert(&fill, SHARDEAL_FLOAT64, room, type, count > 0, error);
  for (size_t done = size, all = (size_t)count * size; done < all; done *= 2)
    memcpy(room + done, room, done < all - done ? done : all - done);
  return status;
}

/* Gives a part's numbers the union's units, signs and codes. */
static shardeal_status translate(const shd_gift *gift, const shardeal_field *held, double factor,
                                 double *numbers, int64_t count, shardeal_error *error) {
  for (double *value = numbers; value < numbers + count; value++) {
    if (gift->codes && *value >= (double)held->category_count)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "it has the code %.0f, but only %" PRId64 " categories", *value,
                           held->category_count);
    *value = gift->codes && *value >= 0 ? (double)gift->codes[(int64_t)*value]
             : gift->is_negated         ? *value == 0
                                        : *value * factor;
  }
  return SHARDEAL_OK;
}

/* From the end, in place: one value becomes three, and Voigt's 6 become 9. */
static void spread(double *numbers, int64_t rows, int64_t from, int64_t to) {
  for (int64_t row = rows - 1; from != to && row >= 0; row--) {
    double given[6];
    memcpy(given, numbers + row * from, (size_t)from * sizeof *given);
    for (int k = 0; k < to; k++)
      numbers[row * to + k] = given[from == 1 ? 0 : shardeal_voigt_place[k]];
  }
}

/* Gives a wanted field's values: the part's own, or `room` once they are converted or filled in. */
static shardeal_status adapt_field(adapter *at, const shardeal_field *field, shd_id first_id,
                                   const shardeal_samples *own, int64_t rows, char *room,
                                   const void **values, shardeal_error *error) {
  const shd_gift *gift = gift_for(at, field);
  int64_t count = rows * field->row_elements;
  *values = room;
  if (gift->field < 0) return fill_in(gift->fill, field->type, count, room, error);
  shd_part_field from = field_in_part(&at->all->parts[at->part], gift->field);
  const shardeal_field *held = &at->all->parts[at->part].schema->fields[gift->field];
  const void *given = from.table ? from.table + first_id * shd_field_row_bytes(held)
                                 : own->fields[shardeal_schema_find_field(at->own, from.stored)];
  double factor = gift->sign * (from.factor != 0 ? from.factor : 1);
  if (factor == 1 && !gift->codes && !gift->is_negated &&
      held->row_elements == field->row_elements) {
    if (held->type != field->type)
      return shd_widen_values(given, held->type, room, field->type, count, error);
    *values = given;
    return SHARDEAL_OK;
  }
  shardeal_status status = SHARDEAL_OK;
  int64_t had = rows * held->row_elements;
  double *numbers = shd_buffer_reserve(&at->numbers, count, sizeof *numbers, &status, error);
  if (!status) status = shardeal_convert(given, held->type, numbers, SHARDEAL_FLOAT64, had, error);
  if (!status) status = translate(gift, held, factor, numbers, had, error);
  if (status) return status;
  /* It widens the values that the part gives by itself, so that they are equal in any join. */
  for (int64_t i = 0; held->type == SHARDEAL_FLOAT32 && i < had; i++)
    numbers[i] = (float)numbers[i];
  spread(numbers, rows, held->row_elements, field->row_elements);
  return shardeal_convert(numbers, SHARDEAL_FLOAT64, room, field->type, count, error);
}

static shardeal_status adapt(void *context, shd_id first_id, const shardeal_samples *own,
                             shardeal_error *error) {
  adapter *at = context;
  const shardeal_schema *wanted = at->wanted;
  shardeal_status status = SHARDEAL_OK;
  int64_t *zeros = shd_buffer_reserve(&at->zeros, own->count, sizeof *zeros, &status, error),
          totals[SHARDEAL_MAX_LEVELS];
  const void **fields =
      shd_buffer_reserve(&at->pointers, wanted->field_count, sizeof *fields, &status, error);
  if (status) return status;
  const int64_t *rows[SHARDEAL_MAX_LEVELS];
  shardeal_samples samples = {own->count, rows, fields};
  for (int l = 0; l < wanted->level_count; l++) {
    int level =
        shardeal_schema_find_level(at->own, level_in_part(at->all, at->part, wanted->levels[l]));
    rows[l] = level < 0 ? memset(zeros, 0, (size_t)own->count * sizeof *zeros) : own->rows[level];
    totals[l] = shd_samples_rows(&samples, l);
  }
  char *room = shd_buffer_reserve(
      &at->values, wanted->field_count ? shd_stored_bytes(wanted, own->count, totals) : 0, 1,
      &status, error);
  for (int f = 0; !status && f < wanted->field_count; f++) {
    const shardeal_field *field = &wanted->fields[f];
    int64_t field_rows = field->level == SHARDEAL_PER_SAMPLE ? own->count : totals[field->level];
    status = adapt_field(at, field, first_id, own, field_rows, room, &fields[f], error);
    shd_in_context(error, status, "field '%s'", field->name);
    if (fields[f] == room) room += field_rows * shd_field_row_bytes(field);
  }
  return status
             ? status
             : at->visitor.visit(at->visitor.context,
                                 at->all->source.part_starts[at->part] + first_id, &samples, error);
}

/* An id of the joined source, as the nearest one of a part. */
static shd_id id_in_part(const shd_source *source, int part, shd_id id) {
  return shd_clamp(id, source->part_starts[part], source->part_starts[part + 1]) -
         source->part_starts[part];
}

/* It keeps one part open at a time. */
typedef struct joined_reading {
  shd_reading reading;
  adapter adapter;
  shd_reading *inner;
  shd_buffer ranges; /* of that part */
} joined_reading;

static shardeal_status enter_part(joined_reading *self, int part, shardeal_error *error) {
  if (self->inner && self->adapter.part == part) return SHARDEAL_OK;
  if (self->inner) self->inner->close(self->inner);
  self->inner = NULL;
  const shd_source *source = self->adapter.all->parts[part].source;
  shardeal_status status = turn_to_part(&self->adapter, part, error);
  return status ? status : source->start_reading(source, self->adapter.own, &self->inner, error);
}

/* Without a visitor it only announces them. */
static shardeal_status read_part(joined_reading *self, int part, int64_t count,
                                 shardeal_error *error) {
  const shd_range *ranges = self->ranges.data;
  shardeal_status status = count ? enter_part(self, part, error) : SHARDEAL_OK;
  if (status || !count) return status;
  if (self->adapter.visitor.visit)
    status =
        self->inner->read(self->inner, ranges, count, (shd_visitor){adapt, &self->adapter}, error);
  else
    self->inner->announce(self->inner, *ranges);
  self->reading.bytes_read += self->inner->bytes_read;
  self->inner->bytes_read = 0;
  return status;
}

static shardeal_status read_ranges(shd_reading *reading, const shd_range *ranges, int64_t count,
                                   shd_visitor visitor, shardeal_error *error) {
  joined_reading *self = (joined_reading *)reading;
  const shd_source *source = &self->adapter.all->source;
  shardeal_status status = SHARDEAL_OK;
  shd_range *own = shd_buffer_reserve(&self->ranges, count, sizeof *own, &status, error);
  self->adapter.visitor = visitor;
  int part = 0;
  int64_t listed = 0;
  for (const shd_range *range = ranges; own && range < ranges + count; range++)
    for (shd_id id = range->first; id < range->end; id = source->part_starts[part + 1]) {
      int next = (int)shd_find_run(source->part_starts, source->part_count, id);
      if (next != part) status = read_part(self, part, listed, error);
      if (status) return status;
      if (next != part) listed = 0;
      part = next;
      own[listed++] =
          (shd_range){id_in_part(source, part, id), id_in_part(source, part, range->end)};
    }
  return status ? status : read_part(self, part, listed, error);
}

static void announce(shd_reading *reading, shd_range range) {
  read_ranges(reading, &range, 1, (shd_visitor){0}, NULL);
}

/* The part with the middle sample stands for all. */
static int64_t grain(shd_reading *reading) {
  joined_reading *self = (joined_reading *)reading;
  const shd_source *source = &self->adapter.all->source;
  int part = (int)shd_find_run(source->part_starts, source->part_count, source->extent.samples / 2);
  return enter_part(self, part, NULL) ? 0 : self->inner->grain(self->inner);
}

static void close_reading(shd_reading *reading) {
  joined_reading *self = (joined_reading *)reading;
  if (self->inner) self->inner->close(self->inner);
  free_adapter(&self->adapter);
  shd_buffer_free(&self->ranges);
  free(self);
}

static shardeal_status start_reading(const shd_source *source, const shardeal_schema *wanted,
                                     shd_reading **reading, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  joined_reading *self = shd_allocate(1, sizeof *self, &status, error);
  if (self)
    *self = (joined_reading){{read_ranges, announce, grain, close_reading, 0},
                             .adapter = {.all = (const joined *)source, .wanted = wanted}};
  *reading = (shd_reading *)self;
  return status;
}

static shardeal_status find_access(const shd_source *source, const shardeal_schema *wanted,
                                   shd_access *access, shardeal_error *error) {
  adapter at = {.all = (const joined *)source, .wanted = wanted};
  shardeal_status status = SHARDEAL_OK;
  *access = SHD_DIRECT;
  for (int part = 0; !status && part < source->part_count; part++) {
    shd_access own = SHD_DIRECT;
    status = turn_to_part(&at, part, error);
    if (!status)
      status = source->inner[part]->find_access(source->inner[part], at.own, &own, error);
    if (own > *access) *access = own;
  }
  free_adapter(&at);
  return status;
}

/* With many parts, few ranks would have anything to read of each, so each rank reads by itself. */
static shardeal_status read_together(const shd_source *source, shd_team *team, const shd_id *bounds,
                                     const shardeal_schema *wanted, shd_visitor visitor,
                                     shardeal_error *error) {
  if (source->start_reading && source->part_count > team->size)
    return shd_source_read(source, team, bounds, wanted, visitor, error);
  adapter at = {.all = (const joined *)source, .wanted = wanted, .visitor = visitor};
  shardeal_status status = SHARDEAL_OK;
  shd_id *own = shd_allocate(team->size + 1, sizeof *own, &status, error);
  for (int part = 0; part < source->part_count; part++) {
    status =
        shd_agree(team, status ? status : turn_to_part(&at, part, error), "to read a part", error);
    if (status) break;
    for (int r = 0; r <= team->size; r++) own[r] = id_in_part(source, part, bounds[r]);
    const shd_source *inner = at.all->parts[part].source;
    status = (source->start_reading ? inner->read_together : shd_source_read)(
        inner, team, own, at.own, (shd_visitor){adapt, &at}, error);
  }
  free(own);
  free_adapter(&at);
  return status;
}

static int64_t rows_in_part(const joined *self, int part, const char *level) {
  const shd_source *source = self->parts[part].source;
  int own = shardeal_schema_find_level(source->catalog, level_in_part(self, part, level));
  return own < 0 ? 0 : source->extent.rows[own];
}

/* Every sample weighs something, so that shards are even when there are no bytes at all. */
static int64_t weigh_part(const joined *self, int part, const shardeal_schema *wanted) {
  int64_t rows[SHARDEAL_MAX_LEVELS], samples = self->parts[part].source->extent.samples;
  for (int l = 0; l < wanted->level_count; l++)
    rows[l] = rows_in_part(self, part, wanted->levels[l]);
  return shd_add(shd_weighed_bytes(wanted, samples, rows), samples);
}

static shardeal_status find_shard(const shd_source *source, const shardeal_schema *wanted,
                                  int shard, int shards, shd_id *start, shardeal_error *error) {
  enum { FINENESS = 1 << 30 };
  const joined *self = (const joined *)source;
  int64_t total = 0;
  for (int part = 0; part < source->part_count; part++)
    total = shd_add(total, weigh_part(self, part, wanted));
  int64_t target = shd_portion(total, shard, shards);
  int part = 0;
  for (; part < source->part_count && target >= weigh_part(self, part, wanted); part++)
    target -= weigh_part(self, part, wanted);
  *start = 0;
  adapter at = {.all = self, .wanted = wanted};
  shardeal_status status = part < source->part_count ? turn_to_part(&at, part, error) : SHARDEAL_OK;
  if (!status && part < source->part_count)
    status = self->parts[part].source->find_shard(
        self->parts[part].source, at.own,
        (int)shd_portion(FINENESS, target, weigh_part(self, part, wanted)), FINENESS, start, error);
  *start += source->part_starts[part];
  free_adapter(&at);
  return status;
}

static shardeal_status digest(const shd_source *source, shd_team *team, int64_t bytes,
                              shd_digest *all, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  *all = (shd_digest){0};
  for (int part = 0; !status && part < source->part_count; part++) {
    const shd_source *inner = source->inner[part];
    shd_digest own = {0};
    status = inner->digest(inner, team, bytes / source->part_count, &own, error);
    *all = (shd_digest){shd_hash(all->values, own.values), shd_hash(all->files, own.files),
                        shd_hash(all->file_sizes, own.file_sizes)};
  }
  return status;
}

static void close_joined(shd_source *source) {
  joined *self = (joined *)source;
  for (int part = 0; self->parts && part < source->part_count; part++) {
    shardeal_schema_destroy(self->parts[part].schema);
    free(self->parts[part].fields);
  }
  shd_union_free(&self->all);
  free((void *)source->inner);
  free(self->parts);
}

/* Adds the part's samples after those of the earlier ones. */
static shardeal_status add_part(shd_source *source, int number, const shd_source *part,
                                shardeal_error *error) {
  source->inner[number] = part;
  for (int k = 0; k < SHD_FINGERPRINTS; k++)
    source->fingerprints[k] =
        shd_hash(shd_hash(source->fingerprints[k], part->fingerprints[k]), (uint64_t)number);
  source->extent.samples = source->part_starts[number + 1] =
      shd_add(source->part_starts[number], part->extent.samples);
  if (!part->start_reading) source->start_reading = NULL;
  if (source->extent.samples <= SHD_MAX_SAMPLES) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "%s takes the data set past the limit of 2^56 samples",
                       source->part_names[number]);
}

static uint64_t hash_gift(uint64_t hash, const shd_part *part, const shd_gift *gift) {
  if (gift->field < 0) return shd_hash_bytes(hash, &gift->fill, sizeof gift->fill);
  const shardeal_field *held = &part->schema->fields[gift->field];
  shd_part_field from = field_in_part(part, gift->field);
  const double numbers[] = {gift->sign, from.factor, gift->is_negated};
  hash = shd_hash_text(shd_hash_bytes(hash, numbers, sizeof numbers), from.stored);
  hash = shd_hash(hash, shd_field_hash(part->schema, held));
  return shd_hash_bytes(hash, gift->codes,
                        gift->codes ? (size_t)held->category_count * sizeof *gift->codes : 0);
}

static uint64_t identify(const joined *self) {
  uint64_t hash = shd_schema_hash(self->all.schema);
  for (int p = 0; p < self->source.part_count; p++) {
    const shd_part *part = &self->parts[p];
    if (!part->source->identity) return 0;
    hash = shd_hash(shd_hash(hash, part->source->identity), part->tables_hash);
    for (int f = 0; f < self->all.schema->field_count; f++)
      hash = hash_gift(hash, part, shd_gift_of(&self->all, p, f));
  }
  return hash | 1;
}

shd_part *shd_joined_open(int count, int64_t slab_bytes, shd_source **source,
                          shardeal_status *status, shardeal_error *error) {
  const shd_source kind = {.slab_bytes = slab_bytes,
                           .start_reading = start_reading,
                           .find_access = find_access,
                           .read_together = read_together,
                           .find_shard = find_shard,
                           .digest = digest,
                           .close = close_joined};
  joined *self = shd_source_create(&kind, sizeof *self, count, status, error);
  *source = (shd_source *)self;
  if (!self) return NULL;
  self->source.inner = shd_allocate(count, sizeof(const shd_source *), status, error);
  return self->parts = shd_allocate(count, sizeof *self->parts, status, error);
}

shardeal_status shd_joined_join(shd_source *source, bool numbers_parts, shardeal_error *error) {
  joined *self = (joined *)source;
  int count = source->part_count;
  shardeal_status status = SHARDEAL_OK;
  for (int part = 0; !status && part < count; part++)
    status = add_part(source, part, self->parts[part].source, error);
  if (!status)
    status =
        shd_union_make(self->parts, source->part_names, count, numbers_parts, &self->all, error);
  const shardeal_schema *catalog = source->catalog = self->all.schema;
  for (int part = 0; !status && part < count; part++)
    for (int l = 0; l < catalog->level_count; l++)
      source->extent.rows[l] =
          shd_add(source->extent.rows[l], rows_in_part(self, part, catalog->levels[l]));
  if (!status) source->identity = identify(self);
  return status;
}
