#include "import/hdf5/contents.h"

#include <shardeal/foreign.h>
#include <stdio.h>
#include <string.h>

#define MOST_OBJECTS 50000
#define DEEPEST 32
#define LONGEST_PATH 2048

typedef struct walk {
  h5in_contents *contents;
  int64_t objects;
  hid_t above[DEEPEST]; /* the open groups from the root down */
  int depth;
  const char *group; /* whose attributes are being listed */
  shardeal_status status;
  shardeal_error *error;
} walk;

static shardeal_status add_item(walk *tour, const char *path, h5in_item item, hid_t type,
                                hid_t space) {
  h5in_contents *contents = tour->contents;
  shardeal_status status = SHARDEAL_OK;
  if (H5Tget_class(type) == H5T_COMPOUND) {
    for (int m = 0; !status && m < H5Tget_nmembers(type); m++) {
      char inner[LONGEST_PATH], *name = H5Tget_member_name(type, (unsigned)m);
      hid_t member = H5Tget_member_type(type, (unsigned)m);
      if (name && snprintf(inner, sizeof inner, "%s/%s", path, name) < LONGEST_PATH)
        status = add_item(tour, inner, item, member, space);
      h5in_release(member);
      H5free_memory(name);
    }
    return status;
  }
  status = h5in_shape_of(type, space, &item.shape, tour->error);
  if (!status) status = h5in_paths_add(&contents->paths, "", path + (*path == '/'), tour->error);
  if (status) return status;
  item.path = h5in_path(&contents->paths, contents->paths.count - 1) + 1;
  item.type_name = item.shape.type                    ? shardeal_type_name(item.shape.type)
                   : H5Tget_class(type) == H5T_STRING ? "string"
                                                      : "other";
  item.can_pack = item.can_pack && item.shape.type;
  status = import_buffer_append(&contents->storage, &item, sizeof item, tour->error);
  contents->items = contents->storage.data;
  contents->count += !status;
  return status;
}

static shardeal_status add_array(walk *tour, hid_t array, const char *path) {
  hid_t checked, type = H5Dget_type(array), space = H5Dget_space(array);
  h5in_item item = {.can_pack = !shardeal_foreign_open_array(tour->contents->file, path, &checked,
                                                             &(uint32_t){0}, NULL)};
  shardeal_status status = add_item(tour, path, item, type, space);
  h5in_release(checked);
  h5in_release(space);
  h5in_release(type);
  return status;
}

static herr_t add_attribute(hid_t group, const char *name, const H5A_info_t *info, void *context) {
  (void)info;
  walk *tour = context;
  char path[LONGEST_PATH];
  hid_t attribute = H5Aopen(group, name, H5P_DEFAULT);
  hid_t type = H5Aget_type(attribute), space = H5Aget_space(attribute);
  if (snprintf(path, sizeof path, "%s@%s", tour->group, name) < LONGEST_PATH)
    tour->status =
        add_item(tour, path, (h5in_item){.is_attribute = true, .can_pack = true}, type, space);
  h5in_release(space);
  h5in_release(type);
  h5in_release(attribute);
  return tour->status != SHARDEAL_OK;
}

static bool is_same(hid_t a, hid_t b) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_info2_t one, other;
  return H5Oget_info3(a, &one, H5O_INFO_BASIC) >= 0 &&
         H5Oget_info3(b, &other, H5O_INFO_BASIC) >= 0 && one.fileno == other.fileno &&
         memcmp(&one.token, &other.token, sizeof one.token) == 0;
#else
  H5O_info_t one, other;
  return H5Oget_info2(a, &one, H5O_INFO_BASIC) >= 0 &&
         H5Oget_info2(b, &other, H5O_INFO_BASIC) >= 0 && one.fileno == other.fileno &&
         one.addr == other.addr;
#endif
}

static shardeal_status visit(walk *tour, const char *path);

static shardeal_status add_group(walk *tour, hid_t group, const char *path) {
  for (int d = 0; d < tour->depth; d++)
    if (is_same(tour->above[d], group)) return SHARDEAL_OK; /* a link has led in a circle */
  h5in_span span = {tour->contents->count, .depth = tour->depth, .length = strlen(path) - 1};
  tour->group = path;
  H5Aiterate2(group, H5_INDEX_NAME, H5_ITER_INC, NULL, add_attribute, tour);
  h5in_paths links = {0};
  shardeal_status status = tour->status;
  if (!status) status = h5in_paths_list(&links, tour->contents->file, path, tour->error);
  tour->above[tour->depth++] = group;
  for (int64_t i = 0; !status && i < links.count; i++) {
    const char *link = h5in_path(&links, i);
    if (shardeal_foreign_hidden(group, link + strlen(path) + 1))
      tour->contents->has_bookkeeping = true;
    else
      status = visit(tour, link);
  }
  tour->depth--;
  h5in_paths_free(&links);
  span.end = tour->contents->count;
  if (status || !*path || span.end == span.first || tour->objects > MOST_OBJECTS) return status;
  return import_buffer_append(&tour->contents->spans, &span, sizeof span, tour->error);
}

static shardeal_status visit(walk *tour, const char *path) {
  if (++tour->objects > MOST_OBJECTS || tour->depth == DEEPEST) {
    tour->contents->is_cut_short = true;
    return SHARDEAL_OK;
  }
  hid_t object = H5Oopen(tour->contents->file, *path ? path : "/", H5P_DEFAULT);
  H5I_type_t kind = object > 0 ? H5Iget_type(object) : H5I_BADID;
  shardeal_status status = SHARDEAL_OK;
  if (kind == H5I_GROUP) status = add_group(tour, object, path);
  if (kind == H5I_DATASET) status = add_array(tour, object, path);
  h5in_release(object);
  return status;
}

shardeal_status h5in_contents_read(const char *path, h5in_contents *contents,
                                   shardeal_error *error) {
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
  shardeal_status status = shardeal_foreign_open_file(path, &contents->file, error);
  if (status) return status;
  contents->declares_layout = H5Aexists(contents->file, "shardeal_format") > 0 ||
                              h5in_kind(contents->file, "offsets") == H5I_GROUP;
  walk tour = {.contents = contents, .error = error};
  status = contents->declares_layout ? SHARDEAL_OK : visit(&tour, "");
  return status ? shardeal_fail(error, status, "%s: %s", path, error->message) : SHARDEAL_OK;
}

void h5in_contents_close(h5in_contents *contents) {
  import_buffer_free(&contents->storage);
  import_buffer_free(&contents->spans);
  h5in_paths_free(&contents->paths);
  h5in_release(contents->file);
}
