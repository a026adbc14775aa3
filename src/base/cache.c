#include "base/cache.h"

#include "base/hash.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <shardeal/cache.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef F_OFD_SETLK
#define F_OFD_SETLK F_SETLK /* which doesn't tell threads apart. That only costs time */
#endif

#define FOLDER_SIZE (PATH_MAX - 256)

shardeal_status shardeal_cache_folder(char *path, size_t size, shardeal_error *error) {
  const char *own = getenv("SHARDEAL_CACHE"), *user = getenv("XDG_CACHE_HOME");
  const char *home = getenv("HOME");
  if (own && strcmp(own, "off") == 0)
    return shardeal_fail(error, SHARDEAL_ERROR_IO, "the cache is off");
  int length = own && *own            ? snprintf(path, size, "%s", own)
               : user && *user == '/' ? snprintf(path, size, "%s/shardeal", user)
               : home && *home        ? snprintf(path, size, "%s/.cache/shardeal", home)
                                      : -1;
  if (length >= 0 && (size_t)length < size) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_IO, "the cache has no folder: %s",
                       length < 0 ? "HOME is not set" : "its path is too long");
}

/* A name ends in 8 digits of the identity and 8 of the key. Users who share a folder get different
 * names. Two entries with one name only replace each other. */
void shd_entry_name(shd_entry *entry, const char *data, const char *pass, uint64_t identity,
                    uint64_t key) {
  char folder[FOLDER_SIZE], name[81];
  snprintf(name, sizeof name, "%s", strrchr(data, '/') ? strrchr(data, '/') + 1 : data);
  for (char *letter = name; *letter; letter++)
    if (!isalnum((unsigned char)*letter) && (!strchr(".-", *letter) || letter == name))
      *letter = '_';
  key = shd_hash_text(shd_hash_text(shd_hash(key, identity), pass), shardeal_version());
  entry->key = shd_hash(key, geteuid());
  entry->path[0] = '\0';
  if (!shardeal_cache_folder(folder, sizeof folder, NULL))
    snprintf(entry->path, sizeof entry->path, "%s/%s-%.32s-%08" PRIx64 "%08" PRIx64, folder, name,
             pass, identity >> 32, entry->key >> 32);
}

void shd_entries_remove(uint64_t identity) {
  char folder[FOLDER_SIZE], digits[16];
  snprintf(digits, sizeof digits, "-%08" PRIx64, identity >> 32);
  bool has_any = identity && !shardeal_cache_folder(folder, sizeof folder, NULL);
  DIR *files = has_any ? opendir(folder) : NULL;
  for (struct dirent *file; files && (file = readdir(files));) {
    const char *key = strrchr(file->d_name, '-'), *ending = key ? strchr(key, '.') : NULL;
    if (ending && strncmp(key, digits, strlen(digits)) == 0 &&
        (strcmp(ending, ".pass") == 0 || strcmp(ending, ".pieces") == 0))
      unlinkat(dirfd(files), file->d_name, 0);
  }
  if (files) closedir(files);
}

typedef struct file_name {
  char path[PATH_MAX];
} file_name;

static file_name name_with(const shd_entry *entry, const char *ending) {
  file_name name;
  snprintf(name.path, sizeof name.path, "%s%s", entry->path, ending);
  return name;
}

/* Only a plain file that nobody else can have written will do. */
static int open_own(const shd_entry *entry, const char *ending, int flags) {
  if (!*entry->path) return -1;
  file_name name = name_with(entry, ending);
  bool makes_folders = flags & O_CREAT;
  for (char *slash = name.path; makes_folders && (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(name.path, 0700);
  }
  struct stat about;
  int file = open(name.path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
  if (file < 0 || (fstat(file, &about) == 0 && S_ISREG(about.st_mode) &&
                   about.st_uid == geteuid() && !(about.st_mode & (S_IWGRP | S_IWOTH))))
    return file;
  close(file);
  return -1;
}

/* Never 0. Its lanes don't wait for each other, so it takes about as long as a copy. */
static uint64_t checksum(const shd_entry *entry, shd_entry_piece piece) {
  uint64_t lanes[4] = {0}, sum = shd_hash(entry->key, (uint64_t)piece.number);
  const char *next = piece.result;
  size_t left = (size_t)piece.bytes;
  for (; left >= sizeof lanes; left -= sizeof lanes)
    for (int lane = 0; lane < 4; lane++, next += sizeof *lanes) {
      uint64_t word;
      memcpy(&word, next, sizeof word);
      word = (lanes[lane] ^ word) * UINT64_C(0x9E3779B97F4A7C15);
      lanes[lane] = word ^ word >> 32;
    }
  sum = shd_hash_bytes(shd_hash(sum, (uint64_t)piece.bytes), lanes, sizeof lanes);
  return shd_hash_bytes(sum, next, left) | 1;
}

static bool move_bytes(int file, bool writes, void *data, int64_t bytes, int64_t at) {
  for (int64_t done = 0, moved; done < bytes; done += moved) {
    char *next = (char *)data + done;
    moved = writes ? pwrite(file, next, (size_t)(bytes - done), at + done)
                   : pread(file, next, (size_t)(bytes - done), at + done);
    if (moved <= 0) return false;
  }
  return true;
}

/* A write past the process's limit on files would end it with a signal. */
static bool move_piece(int file, bool writes, shd_entry_piece piece, uint64_t *sum) {
  int64_t size = sizeof *sum, at = piece.first + (piece.number + 1) * size;
  struct rlimit limit;
  if (writes && getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < (rlim_t)(at + piece.bytes))
    return false;
  return file >= 0 && move_bytes(file, writes, sum, size, at - size) && *sum != 0 &&
         move_bytes(file, writes, piece.result, piece.bytes, at);
}

static uint64_t read_piece(const shd_entry *entry, int file, shd_entry_piece piece) {
  uint64_t sum = 0;
  return move_piece(file, false, piece, &sum) && sum == checksum(entry, piece) ? sum : 0;
}

bool shd_entry_read_piece(const shd_entry *entry, int file, shd_entry_piece piece) {
  return read_piece(entry, file, piece) != 0;
}

bool shd_entry_write_piece(const shd_entry *entry, int file, shd_entry_piece piece) {
  return file >= 0 && move_piece(file, true, piece, &(uint64_t){checksum(entry, piece)});
}

/* Some file systems have no locks. Every claim succeeds there. */
static bool lock_byte(int file, int64_t number, short type) {
  struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = number, .l_len = 1};
  return file < 0 || fcntl(file, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

bool shd_entry_claim(int file, int64_t number) {
  return lock_byte(file, number, F_WRLCK);
}

void shd_entry_release(int file, int64_t number) {
  lock_byte(file, number, F_UNLCK);
}

int shd_entry_open_pieces(const shd_entry *entry) {
  return open_own(entry, ".pieces", O_RDWR | O_CREAT);
}

uint64_t shd_entry_read(const shd_entry *entry, void *result, int64_t bytes) {
  int file = open_own(entry, ".pass", O_RDONLY);
  uint64_t sum = read_piece(entry, file, (shd_entry_piece){0, 0, bytes, result});
  if (file >= 0) close(file);
  return sum;
}

/* Of several processes with the same result, one writes it. */
void shd_entry_write(const shd_entry *entry, void *result, int64_t bytes) {
  file_name draft = name_with(entry, ".pass.partial");
  int file = open_own(entry, ".pass.partial", O_WRONLY | O_CREAT);
  if (file < 0) return;
  if (shd_entry_claim(file, 0)) {
    if (!shd_entry_write_piece(entry, file, (shd_entry_piece){0, 0, bytes, result}) ||
        rename(draft.path, name_with(entry, ".pass").path) != 0)
      unlink(draft.path);
    unlink(name_with(entry, ".pieces").path);
  }
  close(file);
}
