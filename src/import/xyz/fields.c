#include "import/xyz/fields.h"

#include "import/text/words.h"

#include <inttypes.h>
#include <math.h>
#include <shardeal/meaning.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NODE "node"

/* A name's entry counts the frames that give it numbers. Its `low` and `high` are shapes: the count
 * of values, shifted by this, and the width of a matrix's rows. */
enum { SHAPE_SHIFT = 32 };

typedef struct notes {
  text_listing text, partial, padded, flattened, renamed, tensors, coded;
} notes;

void xyz_fields_free(xyz_fields *fields) {
  text_tally_free(&fields->names);
  text_tally_free(&fields->categories.values);
  free(fields->slots);
}

static bool has_numbers(const xyz_item *item) {
  return item->kinds & (XYZ_BOOL | XYZ_INTEGER | XYZ_REAL);
}

static shardeal_status survey_item(xyz_fields *fields, int group, const xyz_item *item,
                                   shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  text_entry *entry = text_tally_add(&fields->names, group, item->name, &status, error);
  if (!entry) return status;
  entry->flags |= item->kinds;
  if (!has_numbers(item)) return SHARDEAL_OK;
  if (item->count != 6 && item->count != 9) entry->flags |= XYZ_NO_TENSOR;
  int64_t shape = item->count << SHAPE_SHIFT | item->width;
  entry->count++;
  if (shape < entry->low) entry->low = shape;
  if (shape > entry->high) entry->high = shape;
  return SHARDEAL_OK;
}

shardeal_status xyz_fields_survey(xyz_fields *fields, const xyz_comment *comment,
                                  const text_input *input, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int c = 0; !status && c < comment->column_count; c++)
    if (c != comment->positions && c != comment->species &&
        strcmp(comment->columns[c].name, "species") != 0)
      status = survey_item(fields, XYZ_COLUMN, &comment->columns[c], error);
  for (int k = 0; !status && k < comment->key_count; k++)
    status = survey_item(fields, XYZ_KEY, &comment->keys[k], error);
  if (status || fields->names.count <= XYZ_MAX_NAMES) return status;
  return text_fail(input, error, "the frames are past the limit of %d distinct keys and columns",
                   XYZ_MAX_NAMES);
}

/* Adds a field under the name, or, if that is taken, under the name with a number. */
static shardeal_status add_field(shardeal_schema *schema, const char *name, shardeal_type type,
                                 const char *level, int ndim, const int64_t *shape, notes *told,
                                 shardeal_error *error) {
  char unique[SHARDEAL_MAX_NAME + 1];
  text_name plain = text_plain_name(name);
  snprintf(unique, sizeof unique, "%s", plain.text);
  for (int n = 2; shardeal_schema_find_field(schema, unique) >= 0 ||
                  text_is_among(unique, "offsets|shardeal_strings|edge_index|edge_shift");
       n++)
    snprintf(unique, sizeof unique, "%s_%d", plain.text, n);
  if (strcmp(unique, name) != 0) text_list(&told->renamed, "%.50s as %.50s", name, unique);
  return shardeal_schema_add_field(schema, unique, type, level, ndim, shape, NULL, error);
}

/* Whether a stress or a virial comes in several of its forms: 6 numbers, 9, or 3 x 3. */
static bool mixes_forms(const text_entry *entry, const char *name) {
  return (strcasestr(name, "stress") || strcasestr(name, "virial")) &&
         !(entry->flags & XYZ_NO_TENSOR) && entry->low != entry->high &&
         entry->high >> SHAPE_SHIFT == 9;
}

static shardeal_status add_slot(xyz_fields *fields, int64_t number, shardeal_schema *schema,
                                notes *told, shardeal_error *error) {
  const text_entry *entry = text_tally_entry(&fields->names, number);
  const char *name = text_tally_text(&fields->names, number);
  xyz_slot *slot = &fields->slots[number];
  *slot = (xyz_slot){.field = -1, .has = -1, .width = entry->high >> SHAPE_SHIFT};
  if (entry->flags & XYZ_TEXT)
    text_list(&told->text, "%s%s", name, entry->count ? " (in part)" : "");
  if (entry->count == 0) return SHARDEAL_OK;

  slot->is_category = entry->flags & XYZ_CATEGORY;
  slot->is_tensor = mixes_forms(entry, name);
  if (slot->is_tensor) text_list(&told->tensors, "%s", name);
  bool padded = !slot->is_tensor && entry->low >> SHAPE_SHIFT != slot->width;
  if (padded)
    text_list(&told->padded, "%s (%" PRId64 " to %" PRId64 ")", name, entry->low >> SHAPE_SHIFT,
              slot->width);
  slot->field = shardeal_schema_field_count(schema);
  slot->type = padded || slot->is_tensor || entry->flags & XYZ_REAL ? SHARDEAL_FLOAT64
               : entry->flags & XYZ_INTEGER                         ? SHARDEAL_INT64
                                                                    : SHARDEAL_BOOL;
  int64_t inner = slot->is_tensor ? 3 : entry->low == entry->high ? entry->high & UINT32_MAX : 0;
  if (entry->flags & XYZ_NESTED && !inner) text_list(&told->flattened, "%s", name);
  int64_t shape[2] = {inner ? slot->width / inner : slot->width, inner};
  return add_field(schema, name, slot->type, entry->group == XYZ_COLUMN ? NODE : NULL,
                   inner ? 2 : slot->width > 1, shape, told, error);
}

static shardeal_status add_presence(xyz_slot *slot, int64_t frames_with, shardeal_schema *schema,
                                    notes *told, shardeal_error *error) {
  char name[SHARDEAL_MAX_NAME + 8];
  snprintf(name, sizeof name, "has_%s", shardeal_schema_field(schema, slot->field)->name);
  text_list(&told->partial, "%.80s (%" PRId64 ")", name + 4, frames_with);
  slot->has = shardeal_schema_field_count(schema);
  return add_field(schema, name, SHARDEAL_BOOL, NULL, 0, NULL, told, error);
}

static shardeal_status add_common_fields(shardeal_schema *schema, shardeal_error *error) {
  static const int64_t threes[] = {3, 3};
  static const struct {
    const char *name, *level;
    shardeal_type type;
    int ndim;
  } common[] = {[XYZ_Z] = {"z", NODE, SHARDEAL_INT64, 0},
                [XYZ_POS] = {"pos", NODE, SHARDEAL_FLOAT64, 1},
                [XYZ_CELL] = {"cell", NULL, SHARDEAL_FLOAT64, 2},
                [XYZ_PBC] = {"pbc", NULL, SHARDEAL_BOOL, 1}};
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f <= XYZ_PBC; f++)
    status = shardeal_schema_add_field(schema, common[f].name, common[f].type, common[f].level,
                                       common[f].ndim, threes, NULL, error);
  return status;
}

/* A key of the input is no flag, whatever its name. */
static shardeal_status link_flags(const xyz_fields *fields, shardeal_schema *schema,
                                  shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && f < shardeal_schema_field_count(schema); f++)
    status =
        shardeal_schema_set_presence(schema, shardeal_schema_field(schema, f)->name, NULL, error);
  for (const xyz_slot *slot = fields->slots; !status && slot < fields->slots + fields->names.count;
       slot++)
    if (slot->has >= 0)
      status =
          shardeal_schema_set_presence(schema, shardeal_schema_field(schema, slot->field)->name,
                                       shardeal_schema_field(schema, slot->has)->name, error);
  return status;
}

static void tell(const import_job *job, const notes *told, int64_t frames) {
  if (told->text.count)
    import_note(job, "text is left out: %s; --category KEY stores a key's as codes",
                told->text.text);
  if (told->coded.count) import_note(job, "categories, stored as codes: %s", told->coded.text);
  if (told->tensors.count)
    import_note(
        job,
        "these come in several forms, and are stored as 3 x 3; 6 numbers are xx yy zz yz xz xy: %s",
        told->tensors.text);
  if (told->partial.count)
    import_note(job,
                "only some of the %" PRId64 " frames have these; has_NAME marks them, and the "
                "others hold NaN, or 0 in an integer or bool field, or -1 for a category: %s",
                frames, told->partial.text);
  if (told->padded.count)
    import_note(job, "these differ in length between frames, and are padded with NaN: %s",
                told->padded.text);
  if (told->flattened.count)
    import_note(job, "these lists of lists are no matrix of one shape, and are stored flat: %s",
                told->flattened.text);
  if (told->renamed.count) import_note(job, "stored under another name: %s", told->renamed.text);
}

shardeal_status xyz_fields_describe(xyz_fields *fields, import_job *job, int64_t frames,
                                    shardeal_error *error) {
  notes told = {0};
  shardeal_status status = text_tally_merge(&fields->names, job, error);
  if (!status) status = xyz_categories_settle(&fields->categories, job, error);
  int64_t count = fields->names.count;
  if (!status && count > XYZ_MAX_NAMES)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%s: the frames are past the limit of %d distinct keys and columns",
                         job->request->inputs.items[0], XYZ_MAX_NAMES);
  fields->slots = import_allocate(count, sizeof *fields->slots, &status, error);
  if (!status) status = add_common_fields(job->schema, error);
  for (int64_t i = 0; !status && i < count; i++)
    status = add_slot(fields, i, job->schema, &told, error);
  for (int64_t i = 0; !status && i < count; i++) {
    int64_t frames_with = text_tally_entry(&fields->names, i)->count;
    const xyz_slot *slot = &fields->slots[i];
    if (slot->is_category)
      status = xyz_categories_keep(&fields->categories, text_tally_text(&fields->names, i),
                                   shardeal_schema_field(job->schema, slot->field)->name, job,
                                   &told.coded, error);
    if (!status && frames_with > 0 && frames_with < frames)
      status = add_presence(&fields->slots[i], frames_with, job->schema, &told, error);
  }
  if (!status) status = link_flags(fields, job->schema, error);
  if (!status) tell(job, &told, frames);
  return status;
}

xyz_slot *xyz_fields_claim(xyz_fields *fields, int group, const xyz_item *item) {
  int64_t number = has_numbers(item) ? text_tally_find(&fields->names, group, item->name) : -1;
  xyz_slot *slot = number < 0 ? NULL : &fields->slots[number];
  if (!slot || slot->field < 0 || item->count > slot->width) return NULL;
  slot->given = true;
  return slot;
}

void *xyz_slot_extend(const xyz_slot *slot, import_chunk *chunk, int64_t rows,
                      shardeal_status *status, shardeal_error *error) {
  void *values = import_chunk_extend(chunk, slot->field, rows, status, error);
  if (values && slot->type == SHARDEAL_FLOAT64)
    for (int64_t i = 0; i < rows * slot->width; i++) ((double *)values)[i] = NAN;
  if (values && slot->is_category) memset(values, 0xFF, (size_t)rows * sizeof(int64_t));
  return values;
}

void xyz_slot_end_row(const xyz_slot *slot, void *rows, int64_t place, int64_t count) {
  static const int from_voigt[9] = {0, 5, 4, 5, 1, 3, 4, 3, 2};
  if (!slot->is_tensor || count != 6) return;
  double given[6], *row = (double *)rows + place;
  memcpy(given, row, sizeof given);
  for (int i = 0; i < 9; i++) row[i] = given[from_voigt[i]];
}

shardeal_status xyz_fields_finish(xyz_fields *fields, import_chunk *chunk, int64_t atoms,
                                  shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int64_t i = 0; i < fields->names.count; i++) {
    xyz_slot *slot = &fields->slots[i];
    bool per_atom = text_tally_entry(&fields->names, i)->group == XYZ_COLUMN;
    bool *has = slot->has < 0 ? NULL : import_chunk_extend(chunk, slot->has, 1, &status, error);
    if (has) *has = slot->given;
    if (has && !slot->given) xyz_slot_extend(slot, chunk, per_atom ? atoms : 1, &status, error);
    slot->given = false;
  }
  return status;
}
