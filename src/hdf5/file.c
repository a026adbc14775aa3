#include "hdf5/file.h"

#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Open MPI builds the names of its lock files in 256 bytes, and aborts if they don't fit. */
#define LONGEST_MPI_PATH 200

#define PACK_IT "convert it first: shardeal pack '%s' -o OUT.h5"

static bool starts_with(const char *head, ssize_t length, const char *magic) {
  return length >= (ssize_t)strlen(magic) && memcmp(head, magic, strlen(magic)) == 0;
}

/* The signature follows the user block, which is empty or a power of two from 512 bytes up. */
static bool has_signature(int descriptor) {
  char head[8];
  ssize_t length;
  for (off_t at = 0; (length = pread(descriptor, head, sizeof head, at)) > 0;
       at = at ? 2 * at : 512)
    if (starts_with(head, length, "\211HDF\r\n\032\n")) return true;
  return false;
}

static shardeal_status fail_foreign(const char *path, int descriptor, shardeal_error *error) {
  static const struct {
    const char *magic, *what;
    bool packs;
  } kinds[] = {
      {"PK\3\4", "a zip archive", true},
      {"\037\213", "compressed with gzip", true},
      {"\3757zXZ", "compressed with xz", true},
      {"\377\376", "text", true},
      {"\376\377", "text", true},
      {"PAR1", "Parquet", true},
      {"ARROW1", "an Arrow file", true},
      {"\223NUMPY", "a NumPy array", true},
      {"SQLite format 3", "an SQLite database, as ASE's are", true},
      {"- of Ulm", "an ASE trajectory", true},
      {"MMIDIDX", "Megatron's index of tokens", true},
      {"CDF\1", "classic netCDF; convert it with nccopy -k nc4", false},
      {"CDF\2", "classic netCDF; convert it with nccopy -k nc4", false},
      {"CDF\5", "classic netCDF; convert it with nccopy -k nc4", false},
      {"MATLAB 5", "an older MATLAB file; save it with -v7.3", false},
      {"version https://git-lfs", "a Git LFS pointer; fetch the data with git lfs pull", false},
  };
  const shardeal_status bad = SHARDEAL_ERROR_DATA;
  char head[512];
  ssize_t length = pread(descriptor, head, sizeof head, 0);
  if (length < 0) return shd_fail_errno(error, errno, "can't read it");
  if (length == 0) return shardeal_fail(error, bad, "not an HDF5 file: it is empty");
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
    if (!starts_with(head, length, kinds[i].magic)) continue;
    if (!kinds[i].packs)
      return shardeal_fail(error, bad, "not an HDF5 file: it is %s", kinds[i].what);
    return shardeal_fail(error, bad, "not an HDF5 file: it is %s; " PACK_IT, kinds[i].what, path);
  }
  if (memchr(head, 0, (size_t)length))
    return shardeal_fail(error, bad,
                         "not an HDF5 file; 'shardeal pack --help' lists what it converts");
  return shardeal_fail(error, bad, "not an HDF5 file: it is text; " PACK_IT, path);
}

static shardeal_status check_kind(const char *path, int descriptor, shardeal_error *error) {
  struct stat info;
  if (fstat(descriptor, &info) != 0) return shd_fail_errno(error, errno, "can't read it");
  if (S_ISDIR(info.st_mode))
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "not an HDF5 file but a folder; name the HDF5 files in it, or if it holds "
                         "other files, such as graphs in the TU format, " PACK_IT,
                         path);
  if (!S_ISREG(info.st_mode))
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "not an HDF5 file but a pipe or a device");
  return has_signature(descriptor) ? SHARDEAL_OK : fail_foreign(path, descriptor, error);
}

/* 0 if the lock that HDF5 takes for reading can be had, or else an errno value. */
static int try_lock(int descriptor) {
  return flock(descriptor, LOCK_SH | LOCK_NB) == 0 ? 0 : errno;
}

hid_t shd_file_unlocked_access(shardeal_status *status, shardeal_error *error) {
  hid_t access = shd_hdf5_handle(H5Pcreate(H5P_FILE_ACCESS), status, error);
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
  if (!*status) *status = shd_hdf5(H5Pset_file_locking(access, false, true), error);
#endif
  return access;
}

static bool is_too_new(const shardeal_error *error) {
  return error && (strstr(error->message, "bad version number") ||
                   strstr(error->message, "bad superblock version"));
}

shardeal_status shd_explain_version(shardeal_status status, shardeal_error *error) {
  if (status != SHARDEAL_ERROR_IO || !is_too_new(error)) return status;
  return shardeal_fail(error, status,
                       "%s. A newer HDF5 than this %d.%d.%d wrote it, unless it is damaged: build "
                       "shardeal with a newer HDF5, or copy the file with the newer one's "
                       "'h5repack --low=0 --high=2 IN OUT'",
                       error->message, H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

static shardeal_status explain_refusal(int lock, shardeal_error *error) {
  if (lock == EWOULDBLOCK || (error && strstr(error->message, "already open for write")))
    return shardeal_fail(error, SHARDEAL_ERROR_IO,
                         "the file is locked: a program has it open for writing, or ended without "
                         "closing it");
  if (is_too_new(error)) return shd_explain_version(SHARDEAL_ERROR_IO, error);
  bool is_cut = error && strstr(error->message, "truncated");
  return shd_in_context(error, SHARDEAL_ERROR_IO, "the file is %s",
                        is_cut ? "cut off (truncated)" : "damaged or cut off");
}

shardeal_status shd_file_open(const char *path, hid_t *file, shardeal_error *error) {
  *file = H5I_INVALID_HID;
  int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return shd_fail_errno(error, errno, "can't open it");
  shardeal_status status = check_kind(path, descriptor, error);
  int lock = status ? 0 : try_lock(descriptor);
  close(descriptor);
  if (!status) status = shd_lzf_provide(error);
  if (status) return status;

  bool locks_work = lock == 0 || lock == EWOULDBLOCK;
  hid_t access = locks_work ? H5P_DEFAULT : shd_file_unlocked_access(&status, error);
  if (!status) {
    *file = H5Fopen(path, H5F_ACC_RDONLY, access);
    if (shd_hdf5(*file, error)) status = explain_refusal(lock, error);
  }
  shd_hdf5_release(access);
  return status;
}

/* ROMIO takes what stands before a colon for the name of a file system. */
bool shd_path_suits_mpi(const char *path) {
  return strlen(path) <= LONGEST_MPI_PATH && !strchr(path, ':');
}

static bool is_on_a_cluster_file_system(const char *path) {
  static const uint32_t types[] = {0x0BD00BD0 /* Lustre */, 0x47504653 /* GPFS */,
                                   0x19830326 /* BeeGFS */, 0xAAD7AAEA /* PanFS */,
                                   0x00C36400 /* Ceph */,   0x6969 /* NFS */};
  struct statfs about = {0};
  statfs(path, &about);
  for (size_t i = 0; i < sizeof types / sizeof *types; i++)
    if ((uint32_t)about.f_type == types[i]) return true;
  return false;
}

/* Copies that a job makes on its hosts' empty disks can agree in both inode and time. */
static uint64_t hash_inode(const char *path) {
  struct stat info = {0};
  stat(path, &info);
  uint64_t hash = shd_hash(0, info.st_ino);
  if (S_ISREG(info.st_mode))
    hash = shd_hash(shd_hash(hash, (uint64_t)info.st_ctim.tv_sec), (uint64_t)info.st_ctim.tv_nsec);
  if (is_on_a_cluster_file_system(path)) return hash;
  char machine[64];
  FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
  size_t length = file ? fread(machine, 1, sizeof machine, file) : 0;
  if (file) fclose(file);
  return shd_hash_bytes(shd_hash(hash, info.st_dev), machine, length);
}

int64_t shd_path_identity(const char *path) {
  char copy[PATH_MAX];
  snprintf(copy, sizeof copy, "%s", path);
  return (int64_t)shd_hash(hash_inode(path), hash_inode(dirname(copy)));
}

/* Ranks that write different rows would evict different records from HDF5's cache. One would then
 * read a record back collectively, and wait for the others for good. Unused room costs nothing. */
static shardeal_status hold_records(hid_t access, shardeal_error *error) {
  H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  shardeal_status status = shd_hdf5(H5Pget_mdc_config(access, &cache), error);
  cache.set_initial_size = true;
  cache.initial_size = cache.min_size = cache.max_size = (size_t)128 << 20; /* the most it takes */
  return status ? status : shd_hdf5(H5Pset_mdc_config(access, &cache), error);
}

shardeal_status shd_file_open_together(shd_team *team, shardeal_status status, const char *path,
                                       unsigned mode, hid_t *file, shardeal_error *error) {
  const char *what = "to open a file";
  *file = H5I_INVALID_HID;
  hid_t access = shd_hdf5_handle(H5Pcreate(H5P_FILE_ACCESS), &status, error);
  if (!status && mode == H5F_ACC_RDWR) status = hold_records(access, error);
  status = shd_agree(team, status, what, error);
  if (!status) status = shd_hdf5(H5Pset_fapl_mpio(access, team->comm, MPI_INFO_NULL), error);
  status = shd_agree(team, status, what, error);
  if (!status) *file = shd_hdf5_handle(H5Fopen(path, mode, access), &status, error);
  shd_hdf5_release(access);
  return shd_agree(team, status, what, error);
}

hid_t shd_collective_transfer(shardeal_status *status, shardeal_error *error) {
  hid_t transfer = shd_hdf5_handle(H5Pcreate(H5P_DATASET_XFER), status, error);
  if (!*status) *status = shd_hdf5(H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE), error);
  return transfer;
}
