#include "cluster/spill.h"

#include "base/bytes.h"
#include "cluster/nameless.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

shardeal_status shd_spill_open(shd_spill *spill, shd_team *host, const char *folder, int64_t bytes,
                               int64_t own_first, int64_t own_bytes, shardeal_error *error) {
  shd_nameless opened;
  shardeal_status status = shd_nameless_open(host, folder, bytes, &opened, error);
  *spill = (shd_spill){opened.file, opened.file < 0 ? NULL : folder};
  if (status) return status;
  int code =
      opened.file < 0 ? opened.code : shd_nameless_reserve(opened.file, own_first, own_bytes);
  if (code)
    return shd_fail_errno(error, code, "option spill: can't put this host's %s of samples in '%s'",
                          shd_format_size(bytes).text, folder);
  posix_fadvise(spill->file, 0, 0, POSIX_FADV_RANDOM);
  return SHARDEAL_OK;
}

void shd_spill_close(shd_spill *spill) {
  if (spill->folder) close(spill->file);
  *spill = (shd_spill){0};
}

bool shd_spill_is_in_memory(const shd_spill *spill) {
  struct statfs about;
  return fstatfs(spill->file, &about) == 0 && about.f_type == TMPFS_MAGIC;
}

/* Reads into `to`, or else writes `from`. */
static shardeal_status move(const shd_spill *spill, int64_t first, char *to, const char *from,
                            int64_t bytes, shardeal_error *error) {
  for (int64_t done = 0; done < bytes;) {
    size_t left = (size_t)(bytes - done);
    ssize_t moved = to ? pread(spill->file, to + done, left, first + done)
                       : pwrite(spill->file, from + done, left, first + done);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0)
      return shd_fail_errno(error, moved < 0 ? errno : EIO,
                            "option spill: can't %s the samples in '%s'", to ? "read" : "write",
                            spill->folder);
    done += moved;
  }
  return SHARDEAL_OK;
}

shardeal_status shd_spill_write(const shd_spill *spill, int64_t first, const char *from,
                                int64_t bytes, shardeal_error *error) {
  return move(spill, first, NULL, from, bytes, error);
}

shardeal_status shd_spill_read(const shd_spill *spill, int64_t first, char *to, int64_t bytes,
                               shardeal_error *error) {
  return move(spill, first, to, NULL, bytes, error);
}

shardeal_status shd_spill_finish(const shd_spill *spill, shardeal_error *error) {
  if (fsync(spill->file) != 0)
    return shd_fail_errno(error, errno, "option spill: can't write the samples in '%s'",
                          spill->folder);
  posix_fadvise(spill->file, 0, 0, POSIX_FADV_DONTNEED);
  return SHARDEAL_OK;
}

void shd_spill_announce(const shd_spill *spill, int64_t first, int64_t bytes) {
  shd_announce_piece(spill->file, first, bytes);
}
