/* A saved state in a file. */
#include "sampler/setup/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static shardeal_status read_whole(const char *path, bool must_exist, shd_state_file *file,
                                  shardeal_error *error) {
  FILE *stream = fopen(path, "rbe");
  if (!stream && errno == ENOENT && !must_exist) return SHARDEAL_OK;
  if (stream) file->size = fread(file->bytes, 1, sizeof file->bytes, stream);
  file->exists = stream && !ferror(stream);
  int code = errno;
  if (stream) fclose(stream);
  return file->exists ? SHARDEAL_OK : shd_fail_errno(error, code, "%s: can't read the state", path);
}

shardeal_status shd_state_file_read(shd_team *team, shardeal_status status, const char *path,
                                    bool must_exist, shd_state_file *file, shardeal_error *error) {
  *file = (shd_state_file){0};
  if (!status && team->rank == 0) status = read_whole(path, must_exist, file, error);
  return shd_broadcast(team, status, "to read the state", file, sizeof *file, 0, error);
}

/* These return 0 or an errno value. */

static int write_and_sync(const char *path, const char *bytes, size_t size) {
  int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666), code = 0;
  if (file < 0) return errno;
  for (size_t done = 0; !code && done < size;) {
    ssize_t written = write(file, bytes + done, size - done);
    if (written < 0 && errno != EINTR) code = errno;
    if (written > 0) done += (size_t)written;
  }
  if (!code && fsync(file) != 0) code = errno;
  if (close(file) != 0 && !code) code = errno;
  return code;
}

/* The draft's name is always the same, so the next save replaces one that a killed job left. */
static int name_draft(const char *path, char draft[PATH_MAX]) {
  return snprintf(draft, PATH_MAX, "%s.partial", path) < PATH_MAX ? 0 : ENAMETOOLONG;
}

static shardeal_status report(int code, const char *path, shardeal_error *error) {
  return code ? shd_fail_errno(error, code, "%s: can't save the state", path) : SHARDEAL_OK;
}

shardeal_status shd_state_file_write(const char *path, const void *bytes, size_t size,
                                     shardeal_error *error) {
  char draft[PATH_MAX];
  if (name_draft(path, draft)) return report(ENAMETOOLONG, path, error);
  int code = write_and_sync(draft, bytes, size);
  if (!code && rename(draft, path) != 0) code = errno;
  if (code) unlink(draft);
  /* Not every file system can sync a folder, and the file is whole either way. */
  int folder = open(dirname(draft), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder >= 0) {
    fsync(folder);
    close(folder);
  }
  return report(code, path, error);
}

shardeal_status shd_state_file_check(const char *path, shardeal_error *error) {
  char draft[PATH_MAX];
  int code = name_draft(path, draft);
  if (!code && access(dirname(draft), W_OK | X_OK) != 0) code = errno;
  return report(code, path, error);
}
