#include "dump.h"

#include "import/hdf5/paths.h"
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SPARE_BYTES (1 << 18)
#define SPARE_BYTES_PER_ENTRY 64 /* in a group's list of names, which doubles as it grows */
#define SPARE_BYTES_PER_ARRAY 8192

struct cli_dump {
  hid_t file;     /* made with the first batch */
  hid_t links;    /* the properties of a link: UTF-8, with the groups on its way */
  int descriptor; /* of the same file, for reserving room */
  char path[PATH_MAX];
};

/* HDF5 leaves the system's cause in errno, which the caller has cleared before. */
static shardeal_status fail(shardeal_error *error, const char *action, const char *path) {
  if (errno) return cli_fail_io(error, action, path);
  return shardeal_fail(error, SHARDEAL_ERROR_IO,
                       "can't %s '%s': it is damaged, or no dump; remove it, or use another folder",
                       action, path);
}

static hid_t open_file(const char *path, unsigned mode) {
  hid_t properties = H5Pcreate(H5P_FILE_ACCESS);
#if H5_VERSION_GE(1, 12, 1) || (H5_VERS_MINOR == 10 && H5_VERSION_GE(1, 10, 7))
  H5Pset_file_locking(properties, false, true); /* many cluster file systems have no locks */
#endif
  bool exists = access(path, F_OK) == 0;
  errno = 0;
  hid_t file = exists ? H5Fopen(path, mode, properties)
                      : H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, properties);
  if (file >= 0) errno = 0;
  h5in_release(properties);
  return file;
}

/* Says whether a group has members whose names are numbers from `least` on, and with `erase`
 * deletes them. Negative after a failure. */
static herr_t drop_numbered(hid_t file, const char *group, int64_t least, bool erase) {
  h5in_paths members = {0};
  herr_t found = h5in_paths_list(&members, file, group, NULL) ? -1 : 0;
  for (int64_t i = 0; found == 0 && i < members.count; i++) {
    const char *path = h5in_path(&members, i);
    if (strtoll(path + strlen(group) + 1, NULL, 10) >= least)
      found = erase ? H5Ldelete(file, path, H5P_DEFAULT) : 1;
  }
  h5in_paths_free(&members);
  return found;
}

static herr_t drop_steps(const char *path, cli_place start, bool erase) {
  hid_t file = open_file(path, erase ? H5F_ACC_RDWR : H5F_ACC_RDONLY);
  if (file < 0) return -1;
  char epoch[32];
  snprintf(epoch, sizeof epoch, "%" PRId64, start.epoch);
  herr_t found = drop_numbered(file, "", start.epoch + (start.step > 0), erase);
  if (found == 0 && H5Lexists(file, epoch, H5P_DEFAULT) > 0)
    found = drop_numbered(file, epoch, start.step, erase);
  return H5Fclose(file) < 0 ? -1 : found;
}

static shardeal_status rewind_dump(const char *path, cli_place start, shardeal_error *error) {
  herr_t found = drop_steps(path, start, false);
  if (found > 0) found = drop_steps(path, start, true);
  return found < 0 ? fail(error, "go on with", path) : SHARDEAL_OK;
}

static const cli_rank_format format = {".h5", rewind_dump};

bool cli_dump_would_replace(const char *folder, const char *path) {
  return cli_is_rank_file(folder, &format, path);
}

shardeal_status cli_dump_open(const cli_rank_files *files, cli_place start, cli_dump **dump,
                              shardeal_error *error) {
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
  shardeal_status status = cli_rank_files_prepare(files, &format, start, error);
  cli_dump *made = *dump = import_allocate(1, sizeof *made, &status, error);
  if (!made) return status;
  *made =
      (cli_dump){.file = H5I_INVALID_HID, .links = H5Pcreate(H5P_LINK_CREATE), .descriptor = -1};
  H5Pset_create_intermediate_group(made->links, true);
  H5Pset_char_encoding(made->links, H5T_CSET_UTF8);
  cli_rank_file_path(files, &format, files->first, made->path);
  return SHARDEAL_OK;
}

/* Bool is the enumeration that h5py reads as numpy's, and float16 is h5py's too. */
static hid_t make_type(shardeal_type type) {
  if (type == SHARDEAL_FLOAT32 || type == SHARDEAL_FLOAT64)
    return H5Tcopy(type == SHARDEAL_FLOAT32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE);
  if (type == SHARDEAL_BOOL) {
    hid_t truth = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(truth, "FALSE", &(int8_t){0});
    H5Tenum_insert(truth, "TRUE", &(int8_t){1});
    return truth;
  }
  bool is_half = type == SHARDEAL_FLOAT16;
  hid_t made = H5Tcopy(is_half                  ? H5T_NATIVE_FLOAT
                       : type >= SHARDEAL_UINT8 ? H5T_NATIVE_UINT64
                                                : H5T_NATIVE_INT64);
  if (is_half) H5Tset_fields(made, 15, 10, 5, 0, 10);
  H5Tset_size(made, shardeal_type_size(type));
  if (is_half) H5Tset_ebias(made, 15);
  return made;
}

/* Where an array goes in its step's group. NULL for the counts, which follow from `ptr`. */
static const char *prefix_of(shardeal_role role) {
  switch (role) {
  case SHARDEAL_ROLE_IDS: return "";
  case SHARDEAL_ROLE_FIELD: return "fields/";
  case SHARDEAL_ROLE_PTR: return "ptr/";
  case SHARDEAL_ROLE_OWNER: return "owner/";
  case SHARDEAL_ROLE_MASK: return "mask/";
  case SHARDEAL_ROLE_COLUMNS: return "columns/";
  case SHARDEAL_ROLE_POSITIONS: return "positions/";
  default: return NULL;
  }
}

static bool write_array(const cli_dump *dump, hid_t group, const shardeal_array *array) {
  if (!prefix_of(array->role)) return true;
  char name[SHARDEAL_MAX_NAME + 16];
  snprintf(name, sizeof name, "%s%s", prefix_of(array->role), array->name);
  hsize_t shape[SHARDEAL_MAX_AXES];
  for (int axis = 0; axis < array->ndim; axis++) shape[axis] = (hsize_t)array->shape[axis];
  hid_t space = H5Screate_simple(array->ndim, shape, NULL), type = make_type(array->type);
  hid_t stored = H5Dcreate2(group, name, type, space, dump->links, H5P_DEFAULT, H5P_DEFAULT);
  bool written =
      stored >= 0 && (H5Sget_simple_extent_npoints(space) == 0 ||
                      H5Dwrite(stored, type, space, space, H5P_DEFAULT, array->data) >= 0);
  if (stored >= 0 && H5Dclose(stored) < 0) written = false;
  h5in_release(type);
  h5in_release(space);
  return written;
}

static bool write_filler(hid_t group, int64_t filler) {
  hid_t space = H5Screate(H5S_SCALAR);
  hid_t stored = H5Acreate2(group, "filler", H5T_NATIVE_INT64, space, H5P_DEFAULT, H5P_DEFAULT);
  bool written = H5Awrite(stored, H5T_NATIVE_INT64, &filler) >= 0;
  h5in_release(stored);
  h5in_release(space);
  return written;
}

static bool write_batch(const cli_dump *dump, const shardeal_batch *batch) {
  char name[64];
  snprintf(name, sizeof name, "%" PRId64 "/%" PRId64, shardeal_batch_epoch(batch),
           shardeal_batch_step(batch));
  hid_t group = H5Gcreate2(dump->file, name, dump->links, H5P_DEFAULT, H5P_DEFAULT);
  bool written = group >= 0 && write_filler(group, shardeal_batch_filler(batch));
  const shardeal_array *array;
  for (int i = 0; written && (array = shardeal_batch_array(batch, i)); i++)
    written = write_array(dump, group, array);
  h5in_release(group);
  return written && H5Fflush(dump->file, H5F_SCOPE_LOCAL) >= 0;
}

/* A disk that fills in the middle of a write would leave the earlier steps unreadable too. */
static bool reserve_room(const cli_dump *dump, const shardeal_batch *batch) {
  size_t bytes;
  shardeal_batch_memory(batch, &bytes);
  off_t room = (off_t)bytes + SPARE_BYTES +
               SPARE_BYTES_PER_ENTRY * (shardeal_batch_epoch(batch) + shardeal_batch_step(batch)) +
               SPARE_BYTES_PER_ARRAY * shardeal_spec_array_count(shardeal_batch_spec(batch));
  haddr_t end;
  if (H5Fget_eoa(dump->file, &end) < 0) return false;
  errno = posix_fallocate(dump->descriptor, (off_t)end, room);
  if (errno == EOPNOTSUPP || errno == EINVAL) errno = 0;
  return errno == 0;
}

shardeal_status cli_dump_add(cli_dump *dump, const shardeal_batch *batch, shardeal_error *error) {
  errno = 0;
  if (dump->file < 0) {
    dump->file = open_file(dump->path, H5F_ACC_RDWR);
    if (dump->file >= 0) dump->descriptor = open(dump->path, O_RDWR | O_CLOEXEC);
  }
  bool written = dump->descriptor >= 0 && reserve_room(dump, batch) && write_batch(dump, batch);
  return written ? SHARDEAL_OK : fail(error, "write", dump->path);
}

/* HDF5 crashes at exit after a close that failed, so a file that can't be flushed stays open. */
static bool close_file(const cli_dump *dump) {
  haddr_t end;
  return H5Fflush(dump->file, H5F_SCOPE_LOCAL) >= 0 && H5Fget_eoa(dump->file, &end) >= 0 &&
         H5Fclose(dump->file) >= 0 && ftruncate(dump->descriptor, (off_t)end) == 0;
}

shardeal_status cli_dump_close(cli_dump *dump, shardeal_status status, shardeal_error *error) {
  if (!dump) return status;
  errno = 0;
  if (dump->file >= 0 && !close_file(dump) && status >= 0)
    status = fail(error, "write", dump->path);
  if (dump->descriptor >= 0) close(dump->descriptor);
  h5in_release(dump->links);
  free(dump);
  return status;
}
