/* Holding a listing's fields against its offsets. */
#include "hdf5/listing.h"

#include "hdf5/array.h"

#include <string.h>

const shd_entry *shd_listing_find(const shd_listing *listing, const char *name) {
  for (int e = 0; e < listing->count; e++)
    if (strcmp(listing->entries[e].name, name + (*name == '/')) == 0) return &listing->entries[e];
  return NULL;
}

/* The level that an entry is the offsets of. */
static const char *level_name(const shd_entry *offsets) {
  return offsets->name + sizeof SHD_OFFSETS_GROUP;
}

const shd_entry *shd_listing_offsets(const shd_listing *listing, const char *level) {
  for (const shd_entry *entry = listing->entries; entry < listing->entries + listing->count;
       entry++)
    if (entry->is_offsets && strcmp(level_name(entry), level) == 0) return entry;
  return NULL;
}

int64_t shd_entry_samples(const shd_listing *listing, const shd_entry *entry) {
  if (!entry->is_offsets && entry->level) entry = shd_listing_offsets(listing, entry->level);
  return entry->member.length[0] - entry->is_offsets;
}

shardeal_status shd_entry_add_to(const shd_entry *entry, shardeal_schema *schema,
                                 shardeal_error *error) {
  const shd_member *member = &entry->member;
  if (entry->is_offsets) return shardeal_schema_add_level(schema, level_name(entry), error);
  shardeal_status status =
      shardeal_schema_add_field(schema, entry->name, member->element.type, entry->level,
                                member->ndim - 1, member->length + 1, entry->indexes, error);
  bool has_units = entry->units && strlen(entry->units) <= SHARDEAL_MAX_NAME;
  return status || !has_units ? status
                              : shardeal_schema_set_units(schema, entry->name, entry->units, error);
}

static shardeal_status read_ends(hid_t file, shd_entry *offsets, shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_DATA;
  const shd_member *member = &offsets->member;
  if (member->unfit || member->ndim != 1 || !shardeal_type_is_integer(member->element.type))
    return shardeal_fail(error, bad, "offsets must be integers, on one axis");
  if (member->length[0] == 0)
    return shardeal_fail(error, bad, "it is empty, but offsets start with 0 even without samples");
  shd_array array;
  int64_t first = 0, samples = member->length[0] - 1;
  shardeal_status status = shd_array_open(file, offsets->name, &array, error);
  if (!status) status = shd_array_read_integers(&array, 0, 1, &first, error);
  if (!status) status = shd_array_read_integers(&array, samples, 1, &offsets->last_offset, error);
  shd_array_close(&array);
  if (!status && first != 0)
    return shardeal_fail(error, bad, "offsets must start at 0, not at %" PRId64, first);
  if (!status && offsets->last_offset < 0)
    return shardeal_fail(error, bad, "offsets must never fall, but they end at %" PRId64,
                         offsets->last_offset);
  return status;
}

static shardeal_status check_offsets(hid_t file, shd_entry *offsets, shardeal_error *error) {
  shardeal_schema *trial;
  shardeal_status status = shardeal_schema_create(&trial, error);
  if (!status) status = shd_entry_add_to(offsets, trial, error);
  if (!status) status = read_ends(file, offsets, error);
  shardeal_schema_destroy(trial);
  offsets->member.unfit = NULL; /* offsets are never just left out: that has become a flaw */
  return shd_in_context(error, status, "'%s'", offsets->name);
}

static shardeal_status check_level(const shd_listing *listing, const shd_entry *field,
                                   const char *level, shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_DATA;
  const shd_entry *offsets = shd_listing_offsets(listing, level);
  if (!offsets)
    return shardeal_fail(
        error, bad, "field '%s' names the level '%s', but there is no '" SHD_OFFSETS_GROUP "/%s'",
        field->name, level, level);
  if (offsets->flaw) return shardeal_fail(error, bad, "%s", offsets->flaw);
  bool has_rows_on_it = field->level && strcmp(field->level, level) == 0;
  if (has_rows_on_it && field->member.length[0] != offsets->last_offset)
    return shardeal_fail(error, bad,
                         "unequal length: field '%s' has %" PRId64
                         " rows, but the offsets of its level '%s' end at %" PRId64,
                         field->name, field->member.length[0], level, offsets->last_offset);
  int64_t samples = shd_entry_samples(listing, field);
  if (samples != shd_entry_samples(listing, offsets))
    return shardeal_fail(error, bad,
                         "unequal length: field '%s' has %" PRId64
                         " samples, but the level '%s' that it indexes has %" PRId64,
                         field->name, samples, level, shd_entry_samples(listing, offsets));
  return SHARDEAL_OK;
}

/* A schema of the field alone checks its attributes, and has its own level first. */
static shardeal_status check_field(const shd_listing *listing, const shd_entry *field,
                                   shardeal_error *error) {
  shardeal_schema *trial;
  shardeal_status status = shardeal_schema_create(&trial, error);
  if (!status) status = shd_entry_add_to(field, trial, error);
  for (int l = 0; !status && l < trial->level_count; l++)
    status = check_level(listing, field, trial->levels[l], error);
  shardeal_schema_destroy(trial);
  return status;
}

shardeal_status shd_levels_check(hid_t file, shd_listing *listing, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int e = 0; !status && e < listing->count; e++) {
    shd_entry *entry = &listing->entries[e];
    if (entry->is_offsets && !entry->flaw)
      status = shd_entry_blame(entry, check_offsets(file, entry, error), error);
  }
  for (int e = 0; !status && e < listing->count; e++) {
    shd_entry *entry = &listing->entries[e];
    if (!entry->is_offsets && !entry->flaw && !entry->member.unfit)
      status = shd_entry_blame(entry, check_field(listing, entry, error), error);
  }
  return status;
}
