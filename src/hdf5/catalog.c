#include "hdf5/catalog.h"

#include "hdf5/attribute.h"
#include "hdf5/file.h"
#include "hdf5/format.h"
#include "hdf5/listing.h"

#include <math.h>
#include <shardeal/foreign.h>
#include <stdio.h>
#include <string.h>

#define UNSETTLED (-1)
#define ASK_INSPECT "shardeal inspect '%s' describes the file, and suggests a shardeal pack command"

typedef struct survey {
  const char *path;
  const shd_choice *choice;
  shd_listing listing;
  bool is_ours; /* it carries our format's number */
  bool has_levels;
  int64_t samples;
  shd_dimension dimension; /* that the samples run along, if netCDF tells */
} survey;

/* The first few of some names, for a message. Starts out zeroed. */
typedef struct names {
  int count, shown;
  char text[640];
} names;

static void add_name(names *list, const char *name, int most) {
  size_t used = strlen(list->text);
  bool fits = list->shown == list->count && list->shown < most &&
              used + strlen(name) + 32 < sizeof list->text;
  if (fits)
    snprintf(list->text + used, sizeof list->text - used, "%s'%s'", list->shown++ ? ", " : "",
             name);
  list->count++;
}

static const char *finish_names(names *list) {
  size_t used = strlen(list->text);
  if (list->count > list->shown)
    snprintf(list->text + used, sizeof list->text - used, " and %d more",
             list->count - list->shown);
  return list->count ? list->text : "none";
}

static bool is_sound(const shd_entry *entry) {
  return !entry->member.unfit && !entry->flaw;
}

static bool is_named(const survey *found, const shd_entry *entry) {
  for (int f = 0; f < found->choice->field_count; f++) {
    const char *name = found->choice->fields[f];
    if (strcmp(entry->name, name + (*name == '/')) == 0) return true;
  }
  return false;
}

/* Whether an entry has a say in the number of samples. Beside offsets, another program's arrays in
 * groups of their own have none, and neither has the label of an axis, bookkeeping, or an array
 * beside netCDF's time. */
static bool has_say(const survey *found, const shd_entry *entry) {
  if (found->choice->field_count) return is_named(found, entry);
  bool is_declared = found->is_ours || entry->is_offsets || entry->level || entry->indexes;
  bool is_aside = entry->conventions.is_scale || entry->hidden ||
                  (found->has_levels && entry->is_nested) ||
                  shd_dimensions_differ(entry->conventions.dimension, found->dimension);
  return !entry->member.unfit && (is_declared || !is_aside);
}

/* The names that start with the unknown one, such as a compound's members; or else all. */
static shardeal_status fail_unknown(const shd_listing *listing, const char *name,
                                    shardeal_error *error) {
  names all = {0}, inside = {0};
  name += *name == '/';
  for (int e = 0; e < listing->count; e++) {
    const shd_entry *entry = &listing->entries[e];
    if (entry->member.unfit || entry->is_offsets) continue;
    add_name(&all, entry->name, 20);
    if (strncmp(entry->name, name, strlen(name)) == 0) add_name(&inside, entry->name, 20);
  }
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "unknown field '%s'; the fields %s: %s",
                       name, inside.count ? "that start like it are" : "are",
                       finish_names(inside.count ? &inside : &all));
}

static shardeal_status check_named(const survey *found, const char *name, shardeal_error *error) {
  const shd_entry *entry = shd_listing_find(&found->listing, name);
  if (!entry) return fail_unknown(&found->listing, name, error);
  if (entry->member.unfit)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "'%s' can't be a field: it is among the %s",
                         name, entry->member.unfit);
  return entry->flaw ? shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s", entry->flaw) : SHARDEAL_OK;
}

static bool counts(const survey *found, int number, int64_t *samples) {
  const shd_entry *entry = &found->listing.entries[number];
  if (!is_sound(entry) || !has_say(found, entry)) return false;
  *samples = shd_entry_samples(&found->listing, entry);
  return true;
}

/* Lists the entries that have a say, by their number of samples. */
static void list_candidates(const survey *found, shardeal_error *error) {
  enum { MOST = 8 };
  int64_t listed[MOST], samples, other;
  int count = 0;
  shardeal_fail(error, SHARDEAL_OK, "%s", "");
  for (int e = 0; e < found->listing.count; e++) {
    bool is_new = counts(found, e, &samples);
    for (int i = 0; is_new && i < count; i++) is_new = listed[i] != samples;
    if (!is_new) continue;
    if (count == MOST) {
      shardeal_fail(error, SHARDEAL_OK, "%s; and others", error->message);
      return;
    }
    names group = {0};
    for (int o = e; o < found->listing.count; o++)
      if (counts(found, o, &other) && other == samples)
        add_name(&group, found->listing.entries[o].name, 3);
    shardeal_fail(error, SHARDEAL_OK, "%s%s%" PRId64 " in %s", error->message, count ? "; " : "",
                  samples, finish_names(&group));
    listed[count++] = samples;
  }
}

static shardeal_status fail_unequal(const survey *found, shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_DATA;
  list_candidates(found, error);
  if (found->choice->field_count)
    return shardeal_fail(error, bad, "the chosen fields have unequal length, in samples: %s",
                         error->message);
  shardeal_fail(error, bad,
                "arrays of unequal length make the number of samples ambiguous: %s. Choose arrays "
                "with the option fields, or name one whose first axis runs over the samples with "
                "the option sample-axis FIELD",
                error->message);
  if (found->has_levels) return bad;
  return shardeal_fail(error, bad, "%s. If samples differ in size, " ASK_INSPECT, error->message,
                       found->path);
}

static shardeal_status count_by_vote(survey *found, shardeal_error *error) {
  for (int e = 0; e < found->listing.count; e++) {
    const shd_entry *entry = &found->listing.entries[e];
    if (entry->flaw && has_say(found, entry))
      return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s", entry->flaw);
  }
  for (int e = 0; e < found->listing.count; e++) {
    int64_t samples;
    if (!counts(found, e, &samples)) continue;
    if (found->samples != UNSETTLED && samples != found->samples) return fail_unequal(found, error);
    found->samples = samples;
  }
  if (found->samples != UNSETTLED) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "it has no array of numbers to take samples from; " ASK_INSPECT,
                       found->path);
}

static shardeal_status count_by_axis(survey *found, shardeal_error *error) {
  const char *axis = found->choice->sample_axis;
  shardeal_status status =
      shd_in_context(error, check_named(found, axis, error), "option sample-axis");
  if (status) return status;
  found->samples = shd_entry_samples(&found->listing, shd_listing_find(&found->listing, axis));
  for (int f = 0; f < found->choice->field_count; f++) {
    const shd_entry *entry = shd_listing_find(&found->listing, found->choice->fields[f]);
    int64_t samples = shd_entry_samples(&found->listing, entry);
    if (samples != found->samples)
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "unequal length: field '%s' has %" PRId64
                           " samples, but the sample axis '%s' has %" PRId64,
                           entry->name, samples, axis, found->samples);
  }
  return SHARDEAL_OK;
}

static bool is_netcdf(const shd_listing *listing) {
  for (int e = 0; e < listing->count; e++)
    if (listing->entries[e].conventions.shows_netcdf) return true;
  return false;
}

static bool leads_an_array(const survey *found, shd_dimension dimension) {
  for (int e = 0; e < found->listing.count; e++) {
    const shd_entry *entry = &found->listing.entries[e];
    if (is_sound(entry) && has_say(found, entry) && entry->conventions.dimension.scale &&
        entry->conventions.dimension.file == dimension.file &&
        !shd_dimensions_differ(entry->conventions.dimension, dimension))
      return true;
  }
  return false;
}

static bool has_later_axis(const survey *found, const shd_entry *scale) {
  for (int e = 0; e < found->listing.count; e++)
    if (shd_grid_has_axis(found->listing.entries[e].conventions.grid, scale->name)) return true;
  return false;
}

/* Unless the user says otherwise, samples run along netCDF's time, if that is one dimension. */
static shardeal_status find_time(survey *found, shardeal_error *error) {
  if (found->choice->sample_axis || found->choice->field_count || found->is_ours ||
      !is_netcdf(&found->listing))
    return SHARDEAL_OK;
  const shd_entry *leading = NULL, *other = NULL;
  for (int e = 0; e < found->listing.count; e++) {
    const shd_entry *entry = &found->listing.entries[e];
    if (!entry->conventions.is_time) continue;
    if (!leads_an_array(found, entry->conventions.dimension))
      other = has_later_axis(found, entry) ? entry : other;
    else if (leading)
      return SHARDEAL_OK;
    else
      leading = entry;
  }
  if (leading) found->dimension = leading->conventions.dimension;
  const shd_entry *time = shd_listing_find(&found->listing, "time");
  if (!leading && !other && time && time->member.unfit && !time->conventions.is_scale)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "'time' is no axis, so the file may be one step of a series; join such "
                         "files with xarray. To have the samples run along a variable's first "
                         "axis, name it with the option sample-axis FIELD");
  if (leading || !other) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "'%s' is no variable's first axis, so the samples can't run along it; for "
                       "that, use shardeal pack with --field NAME=PATH:_,sample. To have them run "
                       "along a variable's first axis, name it with the option sample-axis FIELD",
                       other->name);
}

static shardeal_status count_samples(survey *found, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int e = 0; e < found->listing.count; e++)
    found->has_levels |= found->listing.entries[e].is_offsets;
  for (int f = 0; !status && f < found->choice->field_count; f++)
    status = check_named(found, found->choice->fields[f], error);
  if (status) return status;
  return found->choice->sample_axis ? count_by_axis(found, error) : count_by_vote(found, error);
}

/* NULL for an entry that belongs to the data set. */
static const char *why_left_out(const survey *found, const shd_entry *entry) {
  if (entry->member.unfit) return entry->member.unfit;
  if (entry->flaw) return entry->flaw;
  return shd_entry_samples(&found->listing, entry) == found->samples ? NULL
                                                                     : "arrays of another length";
}

/* NULL, unless an entry that fits does so only by chance. */
static const char *why_aside(const survey *found, const shd_entry *entry) {
  if (found->is_ours || entry->is_offsets || entry->level || entry->indexes) return NULL;
  if (entry->hidden) return entry->hidden;
  return shd_dimensions_differ(entry->conventions.dimension, found->dimension)
             ? "arrays along another netCDF dimension"
             : NULL;
}

/* NULL for an entry that is chosen unless the user names the fields. */
static const char *why_not_chosen(const survey *found, const shd_entry *entry) {
  const char *why = why_left_out(found, entry);
  if (!why) return why_aside(found, entry);
  return entry->hidden ? entry->hidden : why;
}

static bool is_chosen(const survey *found, const shd_entry *entry) {
  return found->choice->field_count ? is_named(found, entry) : !why_not_chosen(found, entry);
}

/* The dimension of the sample axis; or else that of the arrays with a say, if they agree. */
static shardeal_status find_dimension(survey *found, shardeal_error *error) {
  const shd_listing *listing = &found->listing;
  const char *axis = found->choice->sample_axis;
  const shd_entry *model = axis ? shd_listing_find(listing, axis) : NULL;
  if (!is_netcdf(listing)) return SHARDEAL_OK;
  for (int e = 0; e < listing->count; e++) {
    const shd_entry *entry = &listing->entries[e];
    if (!is_sound(entry) || !(axis ? is_named(found, entry) : has_say(found, entry))) continue;
    if (!model && entry->conventions.dimension.scale) model = entry;
    if (!model ||
        !shd_dimensions_differ(entry->conventions.dimension, model->conventions.dimension))
      continue;
    if (axis) return SHARDEAL_OK; /* the user has named them both, and the axis */
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "'%s' and '%s' have as many rows, but along different netCDF dimensions; "
                         "say which the samples run along with the option sample-axis FIELD",
                         model->name, entry->name);
  }
  if (model) found->dimension = model->conventions.dimension;
  return SHARDEAL_OK;
}

/* MATLAB stores axes reversed. Where its arrays agree on their last axes as on their first, either
 * may be the samples'. */
static shardeal_status check_matlab_axis(const survey *found, shardeal_error *error) {
  int64_t last = 0;
  for (int e = 0; !found->choice->sample_axis && e < found->listing.count; e++) {
    const shd_entry *entry = &found->listing.entries[e];
    if (!is_chosen(found, entry)) continue;
    int64_t own = entry->member.length[entry->member.ndim - 1];
    if (!entry->conventions.is_reversed || (last && own != last)) return SHARDEAL_OK;
    last = own;
  }
  if (last <= 1) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "MATLAB stores axes reversed, so the samples may run along either end. For "
                       "MATLAB's last axis, of %" PRId64
                       ", give the option sample-axis FIELD; for its "
                       "first, of %" PRId64 ", use shardeal pack with --field NAME=PATH:_,sample",
                       found->samples, last);
}

static shardeal_status check_bars(const survey *found, shardeal_error *error) {
  for (int e = 0; e < found->listing.count; e++) {
    const shd_entry *entry = &found->listing.entries[e];
    if (entry->bar && (is_chosen(found, entry) || entry->is_offsets))
      return shd_recall(entry->bar, error);
  }
  return SHARDEAL_OK;
}

static shardeal_status add_entry(const survey *found, const shd_entry *entry,
                                 shardeal_schema *schema, shardeal_error *error) {
  shardeal_status status = shd_entry_add_to(entry, schema, error);
  if (!status && !entry->is_offsets)
    schema->standings[schema->field_count - 1] =
        (shd_standing){.is_aside = why_aside(found, entry),
                       .is_barred = entry->bar,
                       .stored_type = (uint8_t)entry->stored};
  return status;
}

static shardeal_status build(const survey *found, shardeal_schema **schema, shd_extent *extent,
                             shardeal_error *error) {
  const shd_listing *listing = &found->listing;
  shardeal_status status = shardeal_schema_create(schema, error);
  for (int levels_turn = 1; levels_turn >= 0; levels_turn--)
    for (int e = 0; !status && e < listing->count; e++)
      if (listing->entries[e].is_offsets == levels_turn &&
          !why_left_out(found, &listing->entries[e]))
        status = add_entry(found, &listing->entries[e], *schema, error);
  *extent = (shd_extent){.samples = found->samples};
  for (int l = 0; !status && l < (*schema)->level_count; l++)
    extent->rows[l] = shd_listing_offsets(listing, (*schema)->levels[l])->last_offset;
  return status == SHARDEAL_ERROR_ARGUMENT ? SHARDEAL_ERROR_DATA : status;
}

/* A note for each reason. Adding one again changes nothing. */
static void note_left_out(const survey *found, shd_notes *notes) {
  const shd_listing *listing = &found->listing;
  const char *previous = "";
  for (int e = 0; e < listing->count && notes->count < SHD_MAX_NOTES; e++) {
    const char *why = why_not_chosen(found, &listing->entries[e]);
    if (!why || strcmp(why, previous) == 0) continue;
    names list = {0};
    for (int o = 0; o < listing->count; o++) {
      const char *other = why_not_chosen(found, &listing->entries[o]);
      if (other && strcmp(other, why) == 0) add_name(&list, listing->entries[o].name, 12);
    }
    shd_note(notes, "%s: left out %s: %s", found->path, finish_names(&list), why);
    previous = why;
  }
}

static void note_caveats(const survey *found, shd_notes *notes) {
  for (int caveat = 0; shardeal_foreign_caveat(caveat); caveat++) {
    names list = {0};
    for (int e = 0; e < found->listing.count; e++) {
      const shd_entry *entry = &found->listing.entries[e];
      if (is_chosen(found, entry) && (entry->caveats >> caveat & 1))
        add_name(&list, entry->name, 12);
    }
    if (list.count)
      shd_note(notes, "%s: %s: %s", found->path, finish_names(&list),
               shardeal_foreign_caveat(caveat));
  }
}

static shardeal_status check_format(survey *found, hid_t file, shardeal_error *error) {
  double format = 0;
  shardeal_status status = shd_attribute_number(file, SHD_FORMAT_ATTRIBUTE, &format, error);
  found->is_ours = format > 0;
  if (status || format <= SHD_FORMAT) return status;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "it has " SHD_FORMAT_ATTRIBUTE
                       " %g, but this version of shardeal reads format %d; use a newer one",
                       format, SHD_FORMAT);
}

static shardeal_status read_cutoff(hid_t file, double *cutoff, shardeal_error *error) {
  shardeal_status status = shd_attribute_number(file, SHD_CUTOFF_ATTRIBUTE, cutoff, error);
  if (status || (isfinite(*cutoff) && *cutoff >= 0)) return status;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "it has " SHD_CUTOFF_ATTRIBUTE " %g, but a cutoff is positive", *cutoff);
}

static shardeal_status list_file(survey *found, hid_t file, shardeal_error *error) {
  shardeal_status status = shd_listing_read(file, found->choice, false, &found->listing, error);
  if (!status && found->listing.is_cut_short && found->choice->field_count) {
    shd_listing_free(&found->listing);
    status = shd_listing_read(file, found->choice, true, &found->listing, error);
  }
  if (!status && found->listing.is_cut_short)
    return shardeal_fail(
        error, SHARDEAL_ERROR_DATA,
        "it holds more objects than the limit of %d fields; choose arrays with the option fields. "
        "If its groups are samples, " ASK_INSPECT,
        SHARDEAL_MAX_FIELDS, found->path);
  return status ? status : shd_levels_check(file, &found->listing, error);
}

shardeal_status shd_catalog_read(const char *path, const shd_choice *choice,
                                 shardeal_schema **schema, shd_extent *extent, shd_notes *notes,
                                 shardeal_error *error) {
  shardeal_error unwanted; /* flaws are kept as messages, so there must be room for one */
  if (!error) error = &unwanted;
  *schema = NULL;
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  survey found = {.path = path, .choice = choice, .samples = UNSETTLED};
  hid_t file;
  shardeal_status status = shd_file_open(path, &file, error);
  if (!status) status = check_format(&found, file, error);
  if (!status) status = list_file(&found, file, error);
  if (!status) status = find_time(&found, error);
  if (!status) status = count_samples(&found, error);
  if (!status) status = find_dimension(&found, error);
  if (!status) status = check_matlab_axis(&found, error);
  if (!status) status = check_bars(&found, error);
  if (!status) status = build(&found, schema, extent, error);
  if (!status) status = shd_meaning_read(file, &found.listing, *schema, error);
  if (!status) status = read_cutoff(file, &(*schema)->cutoff, error);
  if (!status) note_caveats(&found, notes);
  if (!status && !choice->field_count) note_left_out(&found, notes);
  if (status) {
    shardeal_schema_destroy(*schema);
    *schema = NULL;
  }
  shd_listing_free(&found.listing);
  shd_hdf5_release(file);
  shd_hdf5_leave(entry);
  return shd_in_context(error, status, "%s", path);
}
