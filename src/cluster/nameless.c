#include "cluster/nameless.h"

#include "base/clock.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHAT "to share a file"

static shd_nameless open_by_name(const char *name, bool is_on_disk, int flags) {
  flags |= O_RDWR;
  int file = is_on_disk ? open(name, flags | O_CLOEXEC, 0600) : shm_open(name, flags, 0600);
  return (shd_nameless){file, file < 0 ? errno : 0};
}

shardeal_status shd_nameless_open(shd_team *host, const char *folder, int64_t bytes,
                                  shd_nameless *opened, shardeal_error *error) {
  char name[PATH_MAX + 1] = ""; /* one that is cut short is too long to open */
  bool is_first = !host || host->rank == 0;
  *opened = (shd_nameless){-1, 0};
  if (is_first) {
    uint64_t unique = shd_hash((uint64_t)(uintptr_t)opened, (uint64_t)(1e9 * shd_now()));
    snprintf(name, sizeof name, "%s/shardeal-%ld-%" PRIx64, folder ? folder : "", (long)getpid(),
             unique);
    *opened = open_by_name(name, folder, O_CREAT | O_EXCL);
  }
  bool is_named = opened->file >= 0;
  shardeal_status status = SHARDEAL_OK;
  if (host) status = shd_broadcast(host, status, WHAT, name, sizeof name, 0, error);
  if (!status && !is_first) *opened = open_by_name(name, folder, 0);
  if (host) status = shd_agree(host, status, WHAT, error);
  if (is_named) (folder ? unlink : shm_unlink)(name);
  if (opened->file >= 0 && ftruncate(opened->file, bytes) != 0) {
    int code = errno;
    close(opened->file);
    *opened = (shd_nameless){-1, code};
  }
  return status;
}

enum { LABEL_SIZE = 96 };

/* Replaces *own, and its label, by the file behind another process's descriptor, if that has the
 * same first `shared` bytes of a label and is older. Only the kernel's own check lets one through
 * /proc, and root passes that, so the owner is checked too. */
static void adopt_if_older(const char *path, char label[LABEL_SIZE], size_t shared, int *own) {
  char target[LABEL_SIZE] = "";
  struct stat ours, theirs;
  if (readlink(path, target, sizeof target - 1) < 0 || strncmp(target, label, shared) != 0 ||
      strcmp(target, label) >= 0)
    return;
  int file = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return;
  bool is_alike = fstat(file, &theirs) == 0 && fstat(*own, &ours) == 0 &&
                  theirs.st_uid == ours.st_uid && theirs.st_mode == ours.st_mode &&
                  theirs.st_dev == ours.st_dev && theirs.st_size == ours.st_size;
  close(is_alike ? *own : file);
  if (!is_alike) return;
  *own = file;
  memcpy(label, target, sizeof target);
}

/* Each process makes a file, which takes no memory yet, and then keeps the oldest that it can see.
 * The name tells the age: inodes' numbers don't, as each CPU counts its own. A file gets its size
 * last, and is passed over until then. So two that are made at one moment may both stay, which the
 * second look makes rare, and which only costs memory. */
int shd_nameless_meet(uint64_t key, int64_t bytes) {
  char name[64], label[LABEL_SIZE];
  snprintf(name, sizeof name, "shardeal-%016" PRIx64 "-%016" PRIx64 "-%x", key,
           (uint64_t)(1e9 * shd_now()), (unsigned)getpid());
  snprintf(label, sizeof label, "/memfd:%s (deleted)", name);
  size_t shared = strlen("/memfd:shardeal-") + 16;
  int own = memfd_create(name, MFD_CLOEXEC);
  if (own >= 0 && (fchmod(own, 0600) != 0 || ftruncate(own, bytes) != 0)) {
    close(own);
    return -1;
  }
  for (int look = 0; own >= 0 && look < 2; look++) {
    glob_t found;
    if (glob("/proc/[1-9]*/fd/*", GLOB_NOSORT, NULL, &found) != 0) break;
    for (size_t i = 0; i < found.gl_pathc; i++)
      adopt_if_older(found.gl_pathv[i], label, shared, &own);
    globfree(&found);
  }
  return own;
}

int shd_nameless_reserve(int file, int64_t first, int64_t bytes) {
  int code = bytes > 0 ? EINTR : 0;
  while (code == EINTR) code = posix_fallocate(file, first, bytes);
  return code;
}
