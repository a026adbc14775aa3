#include "hdf5/listing.h"

#include "hdf5/attribute.h"
#include "hdf5/conventions.h"
#include "hdf5/file.h"
#include "hdf5/format.h"
#include "hdf5/virtual.h"

#include <stdio.h>
#include <string.h>

#define MOST_ENTRIES (SHARDEAL_MAX_FIELDS + SHARDEAL_MAX_LEVELS)
#define MOST_LINKS (8 * MOST_ENTRIES)

typedef struct walk_state {
  const shd_choice *choice;
  const shd_choice *only; /* the same, or NULL to list all */
  shd_listing *listing;
  int links;
  shardeal_status status;
  shardeal_error *error;
} walk_state;

/* A group on the way down from the root. */
typedef struct branch {
  walk_state *walk;
  const struct branch *parent;
  const char *path;   /* "" for the root */
  const char *hidden; /* as in an entry */
  shd_identity identity;
} branch;

static bool leads_to(const char *path, const char *name) {
  if (name && *name == '/') name++;
  return shd_starts_with(name, path) && (name[strlen(path)] == '\0' || name[strlen(path)] == '/');
}

static bool is_wanted(const shd_choice *only, const char *path) {
  if (!only || leads_to(SHD_OFFSETS_GROUP, path) || leads_to(path, only->sample_axis)) return true;
  for (int f = 0; f < only->field_count; f++)
    if (leads_to(path, only->fields[f])) return true;
  return false;
}

/* Returns false if the path is too long for a field, and leaves it cut short. */
static bool join(char *path, const char *parent, const char *name) {
  int length =
      snprintf(path, sizeof((shd_entry *)0)->name, "%s%s%s", parent, *parent ? "/" : "", name);
  int prefix = shd_starts_with(path, SHD_OFFSETS_GROUP "/") ? (int)sizeof SHD_OFFSETS_GROUP : 0;
  return length - prefix <= SHARDEAL_MAX_NAME;
}

static char *copy_if_any(const char *text, shardeal_status *status, shardeal_error *error) {
  return text ? shd_duplicate_text(text, status, error) : NULL;
}

static shardeal_status add(walk_state *walk, const shd_entry *entry) {
  shd_listing *listing = walk->listing;
  listing->is_cut_short |= listing->count == MOST_ENTRIES;
  if (listing->is_cut_short) return SHARDEAL_OK;
  shardeal_status status = SHARDEAL_OK;
  shd_buffer_grow(&listing->storage, listing->count + 1, listing->count, sizeof *entry, &status,
                  walk->error);
  listing->entries = listing->storage.data;
  if (status) return status;
  shd_entry *added = &listing->entries[listing->count++];
  *added = *entry;
  added->flaw = copy_if_any(entry->flaw, &status, walk->error);
  if (entry->bar)
    added->bar = shd_duplicate(entry->bar, 1, sizeof *entry->bar, &status, walk->error);
  added->role = copy_if_any(entry->role, &status, walk->error);
  added->presence = copy_if_any(entry->presence, &status, walk->error);
  added->units = copy_if_any(entry->units, &status, walk->error);
  added->level = copy_if_any(entry->level, &status, walk->error);
  added->indexes = copy_if_any(entry->indexes, &status, walk->error);
  return status;
}

static shardeal_status leave_out(walk_state *walk, const char *path, const char *why) {
  shd_entry entry = {.member.unfit = why};
  snprintf(entry.name, sizeof entry.name, "%s", path);
  return add(walk, &entry);
}

static void free_entry(shd_entry *entry) {
  free(entry->flaw);
  free(entry->bar);
  free(entry->role);
  free(entry->presence);
  free(entry->units);
  free(entry->level);
  free(entry->indexes);
}

shardeal_status shd_entry_blame(shd_entry *entry, shardeal_status status, shardeal_error *error) {
  if (status != SHARDEAL_ERROR_DATA && status != SHARDEAL_ERROR_ARGUMENT) return status;
  status = SHARDEAL_OK;
  if (!entry->flaw) entry->flaw = shd_duplicate_text(error->message, &status, error);
  return status;
}

/* `whole` describes the array, and has the name of this type inside it. */
static shardeal_status add_members(walk_state *walk, const shd_entry *whole, hid_t type,
                                   const shd_shape *shape) {
  shd_entry entry = *whole;
  shardeal_status status = SHARDEAL_OK;
  if (whole->member.unfit) return add(walk, whole);
  if (H5Tget_class(type) != H5T_COMPOUND) {
    status = shd_member_describe(type, shape, &entry.member, walk->error);
    return status ? status : add(walk, &entry);
  }
  for (int number = 0; !status && number < H5Tget_nmembers(type); number++) {
    char *name = H5Tget_member_name(type, (unsigned)number);
    if (!name) return shd_hdf5(-1, walk->error);
    entry.member.unfit = join(entry.name, whole->name, name) ? NULL : "names that are too long";
    hid_t inner = shd_hdf5_handle(H5Tget_member_type(type, (unsigned)number), &status, walk->error);
    if (!status && is_wanted(walk->only, entry.name))
      status = add_members(walk, &entry, inner, shape);
    shd_hdf5_release(inner);
    H5free_memory(name);
  }
  return status;
}

/* In netCDF a level is an altitude. Such a file has dimension scales, and none of our offsets. */
static bool is_netcdf(hid_t array) {
  return H5Aexists(array, "DIMENSION_LIST") > 0 &&
         H5Lexists(array, "/" SHD_OFFSETS_GROUP, H5P_DEFAULT) <= 0;
}

/* Keeps a finding about the data as the entry's bar, of this kind. Passes any other status through.
 */
static shardeal_status bar(shd_entry *entry, shardeal_status status, shardeal_status kind,
                           const char *noun, shardeal_error *error) {
  if (status != SHARDEAL_ERROR_DATA) return status;
  shd_in_context(error, status, "%s '%s'", noun, entry->name);
  status = SHARDEAL_OK;
  if (!entry->bar)
    entry->bar = shd_duplicate(&(shd_failure){kind, *error}, 1, sizeof *entry->bar, &status, error);
  return status;
}

static shardeal_status describe_array(hid_t array, const shd_storage *storage, shd_entry *entry,
                                      shardeal_error *error) {
  shardeal_status status = shd_conventions_of(array, &entry->conventions, error);
  entry->member.unfit = entry->conventions.unfit;
  if (!status && !is_netcdf(array))
    status = shd_attribute_text_if_any(array, SHD_LEVEL_ATTRIBUTE, &entry->level, error);
  if (!status) status = shd_attribute_text(array, SHD_INDEXES_ATTRIBUTE, &entry->indexes, error);
  if (!status) status = shd_attribute_text_if_any(array, SHD_UNITS_ATTRIBUTE, &entry->units, error);
  if (!status) status = shd_attribute_text(array, SHD_ROLE_ATTRIBUTE, &entry->role, error);
  if (!status) status = shd_attribute_text(array, SHD_PRESENCE_ATTRIBUTE, &entry->presence, error);
  if (!status) status = shd_caveats_of(array, storage, &entry->caveats, error);
  if (!status && storage->is_elsewhere)
    status =
        bar(entry, shd_virtual_check(array, error), SHARDEAL_ERROR_IO, "the virtual array", error);
  return shd_entry_blame(entry, shd_in_context(error, status, "array '%s'", entry->name), error);
}

/* An index field's values are places, so no attribute changes them. */
static shardeal_status judge_values(hid_t array, const shd_choice *choice, shd_entry *entry,
                                    shardeal_error *error) {
  if (entry->member.unfit) return SHARDEAL_OK;
  shardeal_status status = SHARDEAL_OK;
  if (choice->decodes && !entry->is_offsets && !entry->indexes) {
    shardeal_decoding decoding;
    status = shardeal_foreign_decoding(array, entry->member.element.type, &decoding,
                                       &entry->caveats, error);
    if (!status && shd_decoding_acts(&decoding)) entry->stored = decoding.stored;
    if (!status) entry->member.element.type = decoding.type;
  }
  if (!status && !choice->fills_unwritten)
    status = shardeal_foreign_check_written(entry->caveats, error);
  return bar(entry, status, SHARDEAL_ERROR_DATA, "array", error);
}

static shardeal_status visit_array(const branch *parent, hid_t array, const char *path,
                                   const char *hidden) {
  walk_state *walk = parent->walk;
  shd_entry entry = {.is_nested = parent->parent != NULL,
                     .hidden = hidden,
                     .is_offsets = strcmp(parent->path, SHD_OFFSETS_GROUP) == 0};
  snprintf(entry.name, sizeof entry.name, "%s", path);
  if (leads_to(SHD_OFFSETS_GROUP, path) && !entry.is_offsets)
    return leave_out(walk, path,
                     "arrays under the name that is reserved for the offsets of levels");
  shd_storage storage;
  shardeal_status status = shd_storage_of(array, &storage, walk->error);
  hid_t type = shd_hdf5_handle(H5Dget_type(array), &status, walk->error);
  status = shd_in_context(walk->error, status, "array '%s'", path);
  if (!status) status = describe_array(array, &storage, &entry, walk->error);
  int first = walk->listing->count;
  if (!status) status = add_members(walk, &entry, type, &storage.shape);
  for (int e = first; !status && e < walk->listing->count; e++)
    status = judge_values(array, walk->choice, &walk->listing->entries[e], walk->error);
  shd_hdf5_release(type);
  free_entry(&entry);
  return status;
}

static shardeal_status visit_group(walk_state *walk, const branch *parent, hid_t group,
                                   const char *path, const char *hidden);

static shardeal_status visit_object(const branch *parent, hid_t group, const char *name,
                                    bool is_hard_link) {
  walk_state *walk = parent->walk;
  char path[sizeof((shd_entry *)0)->name];
  bool fits = join(path, parent->path, name);
  if (!is_wanted(walk->only, path) || strcmp(path, SHD_STRINGS_GROUP) == 0) return SHARDEAL_OK;
  if (!fits) return leave_out(walk, path, "names that are too long");
  const char *hidden = parent->hidden ? parent->hidden : shardeal_foreign_hidden(group, name);
  /* Other bookkeeping is listed, since it counts for the fingerprint where its length fits. */
  if (hidden && !parent->parent && strcmp(hidden, SHD_MATLAB_HEAP) == 0)
    return leave_out(walk, path, hidden);
  hid_t object = H5Oopen(group, name, H5P_DEFAULT);
  if (object < 0 && !is_hard_link) return leave_out(walk, path, "links that lead nowhere");
  shardeal_status status =
      shd_in_context(walk->error, shd_hdf5(object, walk->error), "can't open '%s'", path);
  status = shd_explain_version(status, walk->error);
  if (!status && H5Iget_type(object) == H5I_GROUP)
    status = visit_group(walk, parent, object, path, hidden);
  if (!status && H5Iget_type(object) == H5I_DATASET)
    status = visit_array(parent, object, path, hidden);
  shd_hdf5_release(object);
  return status;
}

static herr_t visit_link(hid_t group, const char *name, const H5L_info_t *link, void *context) {
  const branch *parent = context;
  walk_state *walk = parent->walk;
  walk->status = visit_object(parent, group, name, link->type == H5L_TYPE_HARD);
  walk->listing->is_cut_short |= !walk->only && ++walk->links > MOST_LINKS;
  return walk->status || walk->listing->is_cut_short;
}

static shardeal_status visit_group(walk_state *walk, const branch *parent, hid_t group,
                                   const char *path, const char *hidden) {
  branch here = {.walk = walk, .parent = parent, .path = path, .hidden = hidden};
  shardeal_status status = shd_hdf5_identify(group, &here.identity, walk->error);
  if (status) return status;
  for (const branch *above = parent; above; above = above->parent)
    if (memcmp(&above->identity, &here.identity, sizeof here.identity) == 0)
      return leave_out(walk, path, "links that lead in a circle");
  herr_t result = H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, visit_link, &here);
  if (walk->status) return walk->status;
  return shd_in_context(walk->error, shd_hdf5(result, walk->error), "can't list '/%s'", path);
}

shardeal_status shd_listing_read(hid_t file, const shd_choice *choice, bool only_chosen,
                                 shd_listing *listing, shardeal_error *error) {
  walk_state walk = {choice, only_chosen ? choice : NULL, listing, .error = error};
  return visit_group(&walk, NULL, file, "", NULL);
}

void shd_listing_free(shd_listing *listing) {
  for (int e = 0; e < listing->count; e++) free_entry(&listing->entries[e]);
  shd_buffer_free(&listing->storage);
  *listing = (shd_listing){0};
}
