#include "rank_files.h"

#include "output.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "rank-"
#define LONGEST_FILE_NAME 32

void cli_rank_file_path(const cli_rank_files *files, const cli_rank_format *format, int rank,
                        char path[PATH_MAX]) {
  snprintf(path, PATH_MAX, "%s/" PREFIX "%d%s", files->folder, rank, format->suffix);
}

/* The rank whose file has this name, or -1. */
static int rank_of(const char *name, const cli_rank_format *format) {
  if (strncmp(name, PREFIX, strlen(PREFIX)) != 0) return -1;
  long rank = strtol(name + strlen(PREFIX), NULL, 10);
  char expected[LONGEST_FILE_NAME];
  snprintf(expected, sizeof expected, PREFIX "%ld%s", rank, format->suffix);
  return rank <= INT_MAX && strcmp(name, expected) == 0 ? (int)rank : -1;
}

bool cli_is_rank_file(const char *folder, const cli_rank_format *format, const char *path) {
  char real[PATH_MAX], real_folder[PATH_MAX];
  if (!realpath(path, real) || !realpath(folder, real_folder)) return false;
  char *name = strrchr(real, '/');
  *name++ = '\0';
  return rank_of(name, format) >= 0 && strcmp(*real ? real : "/", real_folder) == 0;
}

static shardeal_status make_folder(const char *folder, shardeal_error *error) {
  char path[PATH_MAX];
  errno = ENAMETOOLONG;
  if (strlen(folder) + LONGEST_FILE_NAME >= sizeof path)
    return cli_fail_io(error, "make the folder", folder);
  for (size_t end = 0; folder[end];) {
    end += 1 + strcspn(folder + end + 1, "/");
    snprintf(path, sizeof path, "%.*s", (int)end, folder);
    struct stat there;
    if (stat(path, &there) != 0 && mkdir(path, 0777) != 0 && errno != EEXIST)
      return cli_fail_io(error, "make the folder", path);
  }
  return access(folder, W_OK) == 0 ? SHARDEAL_OK : cli_fail_io(error, "write in", folder);
}

static shardeal_status prepare_file(const cli_rank_files *files, const cli_rank_format *format,
                                    int rank, cli_place start, shardeal_error *error) {
  char path[PATH_MAX];
  cli_rank_file_path(files, format, rank, path);
  if (start.epoch > 0 || start.step > 0)
    return access(path, F_OK) == 0 ? format->rewind(path, start, error) : SHARDEAL_OK;
  return unlink(path) == 0 || errno == ENOENT ? SHARDEAL_OK : cli_fail_io(error, "replace", path);
}

static shardeal_status prepare_spare_files(const cli_rank_files *files,
                                           const cli_rank_format *format, cli_place start,
                                           shardeal_error *error) {
  DIR *folder = opendir(files->folder);
  if (!folder) return cli_fail_io(error, "list", files->folder);
  shardeal_status status = SHARDEAL_OK;
  for (const struct dirent *entry; !status && (entry = readdir(folder));) {
    int rank = rank_of(entry->d_name, format);
    if (rank >= files->ranks) status = prepare_file(files, format, rank, start, error);
  }
  closedir(folder);
  return status;
}

shardeal_status cli_rank_files_prepare(const cli_rank_files *files, const cli_rank_format *format,
                                       cli_place start, shardeal_error *error) {
  shardeal_status status = make_folder(files->folder, error);
  if (!status && files->first == 0) status = prepare_spare_files(files, format, start, error);
  for (int i = 0; !status && i < files->count; i++)
    status = prepare_file(files, format, files->first + i, start, error);
  return status;
}
