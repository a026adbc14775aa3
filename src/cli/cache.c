#include "import/cache/entry.h"
#include "output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static int is_ours(const struct dirent *file) {
  return cache_entry_stem(file->d_name) > 0;
}

static bool is_being_packed(int folder, const char *name) {
  char stamp[NAME_MAX + 8];
  snprintf(stamp, sizeof stamp, "%.*s.stamp", (int)cache_entry_stem(name), name);
  int file = openat(folder, stamp, O_RDWR | O_CLOEXEC);
  bool is_locked = file >= 0 && flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (file >= 0) close(file);
  return is_locked;
}

/* Lists a file, or removes it. */
static shardeal_status visit(const cli_call *call, int folder, const char *name, double *bytes,
                             shardeal_error *error) {
  struct stat about;
  if (fstatat(folder, name, &about, AT_SYMLINK_NOFOLLOW) != 0) return SHARDEAL_OK;
  bool is_busy = is_being_packed(folder, name), is_removed = cli_flag(call, "clear") && !is_busy;
  if (is_removed && unlinkat(folder, name, 0) != 0) return cli_fail_io(error, "remove", name);
  if (strcmp(name + cache_entry_stem(name), ".stamp") == 0) return SHARDEAL_OK;
  if (is_removed || !cli_flag(call, "clear")) *bytes += (double)about.st_size;
  if (is_removed) return SHARDEAL_OK;
  char date[32];
  strftime(date, sizeof date, "%F %R", localtime_r(&about.st_mtime, &(struct tm){0}));
  cli_print(call, "%10s  %s  %s%s\n", cli_bytes((double)about.st_size).text, date,
            cli_plain(name).text, is_busy ? " (being packed)" : "");
  return SHARDEAL_OK;
}

static shardeal_status run(const cli_call *call, shardeal_error *error) {
  char path[PATH_MAX];
  shardeal_status status = shardeal_cache_folder(path, sizeof path, error);
  if (status || call->rank != 0) return status;
  struct dirent **files = NULL;
  int count = scandir(path, &files, is_ours, alphasort);
  if (count < 0 && errno != ENOENT) return cli_fail_io(error, "read", path);
  int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  double bytes = 0;
  for (int i = 0; i < count; i++) {
    if (!status) status = visit(call, folder, files[i]->d_name, &bytes, error);
    free(files[i]);
  }
  free((void *)files);
  if (folder >= 0) close(folder);
  if (!status)
    cli_print(call, "%10s  %s %s\n", cli_bytes(bytes).text,
              cli_flag(call, "clear") ? "removed from" : "in", cli_plain(path).text);
  return status;
}

static const cli_option options[] = {
    {.name = "clear", .help = "remove the entries, but for those that are being packed"},
    {0},
};

const cli_command cli_cache = {
    .name = "cache",
    .operands = "",
    .summary = "list or clear the packed inputs and the kept passes",
    .description =
        "Other formats than HDF5 are packed when they are first opened. They are kept in "
        "the folder SHARDEAL_CACHE, or else in ~/.cache/shardeal, and so are counts of "
        "edges, statistics and references. Clear it while no job reads a packed input.",
    .examples = "shardeal cache\nshardeal cache --clear",
    .options = options,
    .run = run,
};
