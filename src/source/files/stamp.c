/* Noticing that a file has changed since the data set was opened. A file's *stamp* is a hash of its
 * inode, size and time of modification. Each host takes its own, since it may have its own copy. */
#include "source/files/list.h"

#include "base/clock.h"
#include "base/hash.h"

#include <errno.h>
#include <time.h>

#define WHAT "to look at the files"

int64_t shd_stamp_of(const struct stat *info) {
  uint64_t stamp = shd_hash(shd_hash(0, info->st_ino), (uint64_t)info->st_size);
  return (int64_t)shd_hash(shd_hash(stamp, (uint64_t)info->st_mtim.tv_sec),
                           (uint64_t)info->st_mtim.tv_nsec);
}

/* A new status may be a chmod, or an edit whose time was set back. The version tells them apart. */
shardeal_status shd_check_file(const shd_files *files, int file, int descriptor,
                               shardeal_status status, shardeal_error *error) {
  const char *path = shd_file_path(files, file);
  struct stat info;
  if (fstat(descriptor, &info) != 0) return shd_fail_errno(error, errno, "%s: can't read it", path);
  int64_t version = files->versions[file];
  int64_t touched =
      (int64_t)shd_hash((uint64_t)info.st_ctim.tv_sec, (uint64_t)info.st_ctim.tv_nsec);
  shardeal_status checked = touched == files->checked[file]
                                ? SHARDEAL_OK
                                : shd_file_version(descriptor, (uint64_t *)&version, error);
  if (checked) return shd_in_context(error, checked, "%s", path);
  if (version != files->versions[file] || shd_stamp_of(&info) != files->stamps[file])
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%s: it is not the file that was opened: it has changed since, or this "
                         "host has another version of it",
                         path);
  files->checked[file] = touched;
  return status;
}

/* A file's time moves in ticks: of a second on Lustre, and elsewhere of some milliseconds. A change
 * within the tick of the one before would leave no trace, so a fresh file's tick is waited out. */
static int64_t stamp_path(const char *path, int64_t number, uint64_t *changes) {
  struct stat info;
  struct timespec now;
  if (stat(path, &info) != 0) return 0; /* whoever needs it will say so */
  clock_gettime(CLOCK_REALTIME, &now);
  double tick = info.st_mtim.tv_nsec ? 0.011 : 1.011;
  double age = (double)(now.tv_sec - info.st_mtim.tv_sec) +
               1e-9 * (double)(now.tv_nsec - info.st_mtim.tv_nsec);
  if (age >= 0 && age < tick) shd_sleep(tick - age);
  uint64_t change = shd_hash((uint64_t)shd_stamp_of(&info), (uint64_t)number);
  change =
      shd_hash(shd_hash(change, (uint64_t)info.st_ctim.tv_sec), (uint64_t)info.st_ctim.tv_nsec);
  *changes += change;
  return shd_stamp_of(&info);
}

int64_t shd_stamp_in_turn(const shd_cluster *cluster, shd_files *files, int64_t number,
                          const char *path) {
  bool is_own = !files->divides_stamps || number % cluster->machine.size == cluster->machine.rank;
  return is_own ? stamp_path(path, number, &files->changes) : 0;
}

shardeal_status shd_stamps_share(shd_cluster *cluster, shardeal_status status,
                                 const shd_files *files, int64_t *words, int64_t count,
                                 shardeal_error *error) {
  status = shd_allreduce(&cluster->machine, status, WHAT, words, files->divides_stamps ? count : 0,
                         MPI_BOR, error);
  return shd_agree(&cluster->job, status, WHAT, error);
}

/* The ranks of a machine divide the files, to spare the metadata server, unless they are in
 * different folders and so may mean different files. */
shardeal_status shd_stamp_files(shd_cluster *cluster, shd_files *files, shardeal_error *error) {
  shd_team *machine = &cluster->machine;
  int count = files->source.part_count;
  shardeal_status status = SHARDEAL_OK;
  files->stamps = shd_allocate(count, sizeof *files->stamps, &status, error);
  files->checked = shd_allocate(count, sizeof *files->checked, &status, error);
  struct stat folder = {0};
  stat(".", &folder);
  int64_t folders[] = {(int64_t)folder.st_ino, ~(int64_t)folder.st_ino};
  status = shd_allreduce(machine, status, WHAT, folders, 2, MPI_MAX, error);
  files->divides_stamps = folders[0] == ~folders[1];
  for (int file = 0; !status && file < count; file++)
    files->stamps[file] = shd_stamp_in_turn(cluster, files, file, shd_file_path(files, file));
  return shd_stamps_share(cluster, status, files, files->stamps, count, error);
}

/* A stamp has the inode, so it stands for the path however that is spelled. A file that is edited
 * and given its old time back keeps its stamp, but not its time of status change. */
shardeal_status shd_identify_files(shd_cluster *cluster, shardeal_status status, shd_files *files,
                                   shardeal_error *error) {
  shd_source *source = &files->source;
  status = shd_reduce(&cluster->machine, status, WHAT, &files->changes, MPI_UINT64_T,
                      files->divides_stamps, MPI_SUM, error);
  if (!status) {
    uint64_t hash = shd_hash(shd_schema_hash(source->catalog), files->changes);
    hash = shd_hash(shd_hash(hash, files->decodes), files->fills_unwritten);
    for (int file = 0; file < source->part_count; file++)
      hash = shd_hash(shd_hash(hash, (uint64_t)files->versions[file]),
                      (uint64_t)source->part_starts[file + 1]);
    source->identity = hash | 1;
  }
  return shd_agree(&cluster->job, status, WHAT, error);
}
