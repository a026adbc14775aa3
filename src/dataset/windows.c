#include "dataset/windows.h"

#include "base/hash.h"
#include "base/roles.h"
#include "dataset/root.h"
#include "dataset/steps.h"
#include "dataset/tables.h"
#include "dataset/views.h"

#define WHAT "to make windows"
#define BAD SHARDEAL_ERROR_ARGUMENT

enum { MOST_OFFSETS = 65536 };

static shardeal_status take_offsets(const shardeal_table *window, shd_offsets *offsets,
                                    shardeal_error *error) {
  if (window->count > MOST_OFFSETS)
    return shardeal_fail(error, BAD, "a window has at most %d offsets", MOST_OFFSETS);
  shardeal_status status = SHARDEAL_OK;
  offsets->values = shd_allocate(window->count, sizeof(int64_t), &status, error);
  for (; !status && offsets->count < window->count; offsets->count++) {
    int64_t offset = offsets->values[offsets->count] = (int64_t)window->numbers[offsets->count];
    if (offset > SHD_MAX_SAMPLES || offset < -SHD_MAX_SAMPLES)
      status = shardeal_fail(error, BAD, "the offset %" PRId64 " is beyond any data set", offset);
  }
  return status;
}

static shardeal_status add_window(shardeal_dataset *view, const char *name, int parents_field,
                                  const shd_offsets *offsets, shardeal_error *error) {
  const shardeal_schema *old = view->parent->schema;
  const shardeal_field *from = &old->fields[parents_field];
  if (from->index_count || from->ndim == SHARDEAL_MAX_ROW_AXES)
    return shardeal_fail(error, BAD, "field '%s' %s", from->name,
                         from->index_count ? "is an index field, which only the anchor can give"
                                           : "has no room for another axis");
  if (shd_multiply(shd_field_row_bytes(from), offsets->count) > SHARDEAL_MAX_ROW_BYTES)
    return shardeal_fail(error, BAD, "one row is larger than the limit of %s",
                         shd_format_size(SHARDEAL_MAX_ROW_BYTES).text);
  int number = view->schema->field_count, holder;
  bool is_filled = shd_role_holders(view->schema, from->role, &holder);
  shardeal_status status = shd_schema_adopt(view->schema, old, parents_field, name, error);
  if (status) return status;
  view->from[number] = view->parent->from[parents_field];
  view->from[number].offsets = offsets;
  shardeal_field *field = &view->schema->fields[number];
  memcpy(field->shape + 1, from->shape, (size_t)field->ndim++ * sizeof *field->shape);
  field->row_elements *= field->shape[0] = offsets->count;
  /* Other steps than the anchor's fill a role only under its usual name. */
  field->is_spare |= field->role && (is_filled || offsets->count > 1 || offsets->values[0] != 0);
  return SHARDEAL_OK;
}

/* A field's flag follows it into the window, unless its name is asked for. */
static shardeal_status add_flag(shardeal_dataset *view, const shd_tables *asked, int window,
                                int parents_flag, shardeal_error *error) {
  shd_name name = shd_flag_name(asked->items[window].field);
  if (shd_table_of(asked, name.text)) return SHARDEAL_OK;
  return add_window(view, name.text, parents_flag, &view->own_windows->offsets[window], error);
}

static void leave_out(const shardeal_schema *schema, const char *name, bool *is_left_out) {
  int field = shardeal_schema_find_field(schema, name);
  if (field >= 0) is_left_out[field] = true;
  if (field >= 0 && schema->fields[field].presence >= 0)
    is_left_out[schema->fields[field].presence] = true;
}

static void settle_meaning(shardeal_dataset *view) {
  shardeal_schema *schema = view->schema;
  shd_schema_link(schema, view->parent->schema);
  for (int f = 0; f < schema->field_count && view->from[f].offsets; f++) {
    int flag = shardeal_schema_find_field(schema, shd_flag_name(schema->fields[f].name).text);
    bool is_flag = flag >= 0 && view->from[flag].offsets &&
                   schema->fields[flag].level == SHARDEAL_PER_SAMPLE &&
                   shd_field_row_bytes(&schema->fields[flag]) == view->from[f].offsets->count;
    schema->fields[f].presence = is_flag ? flag : -1;
    shd_role_by_new_name(schema, f);
  }
  shd_roles_inherit(schema, view->parent->schema);
}

/* The windows come first, and then the anchor's fields that none of them uses or replaces. */
static shardeal_status add_fields(shardeal_dataset *view, const shd_tables *asked,
                                  shardeal_error *error) {
  const shardeal_schema *old = view->parent->schema;
  shd_windows *windows = view->own_windows;
  bool is_left_out[SHARDEAL_MAX_FIELDS] = {0};
  shardeal_status status = shd_schema_begin(old, true, &view->schema, error);
  for (int w = 0, field = 0; !status && w < asked->count; w++) {
    shd_offsets *offsets = &windows->offsets[windows->count++];
    status = take_offsets(&asked->items[w], offsets, error);
    if (!status) status = shd_schema_need_field(old, asked->items[w].source, &field, error);
    if (!status) status = add_window(view, asked->items[w].field, field, offsets, error);
    int flag = status ? -1 : old->fields[field].presence;
    if (flag >= 0) status = add_flag(view, asked, w, flag, error);
    if (!status) leave_out(old, old->fields[field].name, is_left_out);
    leave_out(old, asked->items[w].field, is_left_out);
    shd_in_context(error, status, "window '%s'", asked->items[w].field);
  }
  for (int f = 0; !status && f < old->field_count; f++) {
    const shardeal_field *flag = shardeal_schema_field(old, old->fields[f].presence);
    if (!is_left_out[f] && flag && shd_field_named(view->schema, flag->name))
      return shardeal_fail(error, BAD, "'%s' is the flag of '%s'; give the window another name",
                           flag->name, old->fields[f].name);
    if (!is_left_out[f] && flag) is_left_out[old->fields[f].presence] = false;
  }
  for (int f = 0; !status && f < old->field_count; f++) {
    if (is_left_out[f] || shd_field_named(view->schema, old->fields[f].name)) continue;
    view->from[view->schema->field_count] = view->parent->from[f];
    status = shd_schema_adopt(view->schema, old, f, NULL, error);
  }
  if (!status) settle_meaning(view);
  return status;
}

/* The anchor's own record is fetched only if its rows or its fields are needed. */
static shardeal_status find_reach(shardeal_dataset *view, shardeal_error *error) {
  shd_windows *windows = view->own_windows;
  int64_t count =
      view->schema->level_count > 0 || !view->from[view->schema->field_count - 1].offsets;
  int64_t most = count;
  for (int w = 0; w < windows->count; w++) most += windows->offsets[w].count;
  shardeal_status status = SHARDEAL_OK;
  int64_t *all = windows->reach.values = shd_allocate(most, sizeof *all, &status, error);
  if (!all) return status;
  for (int w = 0; w < windows->count; w++) {
    const shd_offsets *own = &windows->offsets[w];
    memcpy(all + count, own->values, (size_t)own->count * sizeof *all);
    view->added_hash =
        shd_hash_bytes(view->added_hash, own->values, (size_t)own->count * sizeof *all);
    count += own->count;
  }
  windows->reach.count = shd_sort_distinct(all, count);
  return SHARDEAL_OK;
}

/* What an offset has to share with its anchor. */
typedef struct series {
  const shd_source *source;
  const uint8_t *is_member;
  bool across_files;
  bool by_is_whole;
  const union {
    int64_t whole;
    double real;
  } * by; /* by id, or NULL */
  shd_steps steps;
} series;

static bool share_a_label(const series *in, shd_id anchor, shd_id id) {
  return in->by_is_whole ? in->by[id].whole == in->by[anchor].whole
                         : in->by[id].real == in->by[anchor].real;
}

/* A part of a concatenation may have several files. */
static bool share_a_file(const shd_source *source, shd_id anchor, shd_id id) {
  int64_t part = shd_find_run(source->part_starts, source->part_count, anchor);
  shd_id first = source->part_starts[part];
  return id >= first && id < source->part_starts[part + 1] &&
         (!source->inner || share_a_file(source->inner[part], anchor - first, id - first));
}

static bool reaches(const series *in, shd_id anchor, int64_t offset) {
  shd_id id = anchor + offset;
  return shd_has_bit(in->is_member, id) &&
         (in->across_files || share_a_file(in->source, anchor, id)) &&
         (!in->by || share_a_label(in, anchor, id));
}

/* Each offset in turn strikes anchors out, so the one that leaves none can be named. */
static shardeal_status mark_anchors(const series *in, shd_windows *windows, shardeal_error *error) {
  int64_t samples = in->source->extent.samples;
  shardeal_status status = SHARDEAL_OK;
  uint8_t *bits = windows->is_anchor =
      shd_duplicate(in->is_member, samples / 8 + 1, 1, &status, error);
  for (int64_t k = 0, left = 0; bits && k < windows->reach.count; k++, left = 0) {
    int64_t offset = windows->reach.values[k];
    shd_range run = {0};
    for (shd_id id = 0; id < samples; id++) {
      if (id == run.end) run = (shd_range){id, shd_steps_end(&in->steps, id)};
      bool stays = id + offset >= run.first && id + offset < run.end;
      if (shd_has_bit(bits, id) && !(stays && reaches(in, id, offset)))
        bits[id / 8] ^= (uint8_t)(1 << id % 8);
      left += shd_has_bit(bits, id);
    }
    if (left == 0)
      return shardeal_fail(
          error, SHARDEAL_ERROR_DATA,
          "the offset %" PRId64 " leaves no anchor: every offset must lie in the "
          "view%s%s%s",
          offset, in->across_files ? "" : ", in its anchor's file",
          in->by ? ", with its anchor's value of the field `by`" : "",
          in->steps.times.data
              ? ", and the time must rise up to it in even steps; the option roles "
                "time=none lets windows pass over the time"
              : "");
  }
  return status;
}

static int is_no_anchor(const void *windows, int64_t place, shd_id id) {
  (void)place;
  return !shd_has_bit(((const shd_windows *)windows)->is_anchor, id);
}

static shardeal_status make_fields(shardeal_dataset *dataset, const shd_tables *asked,
                                   shardeal_dataset **view, shardeal_error *error) {
  if (dataset->windows) return shardeal_fail(error, BAD, "the view has windows already");
  if (!asked->count) return shardeal_fail(error, BAD, "no window is given");
  shardeal_status status = SHARDEAL_OK;
  *view =
      shd_dataset_child(dataset, dataset->schema->field_count + 2 * asked->count, &status, error);
  if (status) return status;
  (*view)->windows = (*view)->own_windows = shd_allocate(
      1, sizeof(shd_windows) + (size_t)asked->count * sizeof(shd_offsets), &status, error);
  if (!status) status = add_fields(*view, asked, error);
  return status ? status : find_reach(*view, error);
}

shardeal_status shd_dataset_windows(shardeal_dataset *dataset, shardeal_status status,
                                    const shd_settings *settings, shardeal_dataset **view,
                                    shardeal_error *error) {
  shardeal_dataset *all = NULL, *parts[2] = {0};
  shd_region by = {0};
  bool by_is_whole = false;
  if (!status) status = make_fields(dataset, &settings->windows, &all, error);
  status =
      shd_match(&dataset->root->cluster.job, status, "the view or its windows",
                status ? 0
                       : shd_hash_text(shd_dataset_hash(all) + (uint64_t)settings->across_files,
                                       settings->windows_by),
                error);
  if (!status && settings->windows_by)
    status = shd_dataset_numbers(dataset, settings->windows_by, &by_is_whole, &by, error);
  shd_steps steps = {0};
  if (!status) status = shd_steps_find(dataset, &steps, error);
  if (!status && all) {
    uint8_t *is_member = shd_dataset_members(dataset, &status, error);
    series in = {dataset->root->source, is_member, settings->across_files, by_is_whole,
                 (const void *)by.data, steps};
    if (!status) status = mark_anchors(&in, all->own_windows, error);
    free(is_member);
    status = shd_dataset_partition(all, status, is_no_anchor, all->windows, 2, parts, error);
  }
  *view = parts[0];
  shardeal_dataset_close(parts[1]);
  shardeal_dataset_close(all);
  shd_region_free(&by);
  shd_region_free(&steps.times);
  return shd_in_context(error, status, "windows");
}

shardeal_status shardeal_dataset_windows(shardeal_dataset *dataset, const char *windows,
                                         const char *by, bool across_files, shardeal_dataset **view,
                                         shardeal_error *error) {
  shardeal_options *options = NULL;
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status) status = shardeal_options_create(&options, error);
  if (!status && windows && *windows)
    status = shardeal_options_set(options, "windows", windows, error);
  shd_settings settings = status ? (shd_settings){0} : *shd_settings_of(options);
  settings.windows_by = by;
  settings.across_files = across_files;
  status = shd_dataset_windows(dataset, status, &settings, view, error);
  shardeal_options_destroy(options);
  return shd_dataset_leave(dataset, status);
}

shardeal_status shardeal_dataset_windows_with(shardeal_dataset *dataset,
                                              const shardeal_options *options,
                                              shardeal_dataset **view, shardeal_error *error) {
  shardeal_status status = shd_dataset_enter(dataset, NULL, WHAT, error);
  if (!status) status = shd_options_check(options, error);
  const shd_settings *settings = options ? shd_settings_of(options) : &(shd_settings){0};
  return shd_dataset_leave(dataset, shd_dataset_windows(dataset, status, settings, view, error));
}
