#include "import/cache/entry.h"

#include "import/names.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <shardeal/shardeal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KEY_DIGITS = 16 };

static uint64_t mix(uint64_t hash, const char *text) {
  do {
    hash = (hash ^ (unsigned char)*text) * 0x9e3779b97f4a7c15U;
    hash ^= hash >> 29;
  } while (*text++);
  return hash;
}

/* A file that is copied over with its old time still gets a new time of change. */
static uint64_t mix_file(const char *path, const struct stat *about) {
  char facts[128];
  snprintf(facts, sizeof facts, "%jd %jd.%ld %jd.%ld", (intmax_t)about->st_size,
           (intmax_t)about->st_mtim.tv_sec, about->st_mtim.tv_nsec, (intmax_t)about->st_ctim.tv_sec,
           about->st_ctim.tv_nsec);
  return mix(mix(0, path), facts);
}

/* Hidden files count, as Zarr has its attributes in them. Hidden folders don't, nor does the
 * cache itself. */
static uint64_t mix_tree(const char *root) {
  uint64_t sum = 0;
  FTS *tree = fts_open((char *[]){(char *)root, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
  for (FTSENT *file; tree && (file = fts_read(tree));) {
    if (file->fts_info == FTS_F && (file->fts_level == 0 || !cache_entry_stem(file->fts_name)))
      sum += mix_file(file->fts_path, file->fts_statp);
    if (file->fts_level > 0 && file->fts_name[0] == '.') fts_set(tree, file, FTS_SKIP);
  }
  if (tree) fts_close(tree);
  return sum;
}

/* With what is read beside it: Megatron's other file, SQLite's log, or DeePMD's arrays. */
static uint64_t mix_input(const char *path) {
  static const char *const partners[] = {".idx", ".bin", "-wal"};
  const char *name = basename(path), *ending = strrchr(name, '.');
  bool is_paired = ending && (!strcmp(ending, ".idx") || !strcmp(ending, ".bin"));
  char other[PATH_MAX + 8];
  snprintf(other, sizeof other, "%.*s", (int)(name - path), path);
  uint64_t sum = mix_tree(strcmp(name, "type.raw") == 0 ? other : path);
  for (size_t i = 0; i < sizeof partners / sizeof *partners; i++) {
    int stem = (int)(is_paired ? (size_t)(ending - path) : strlen(path));
    snprintf(other, sizeof other, "%.*s%s", stem, path, partners[i]);
    sum += mix_tree(other);
  }
  return sum;
}

/* From the root. A link keeps its own name, which tells its format, and lies beside its partners.
 */
static void locate(const char *path, char found[PATH_MAX]) {
  char folder[PATH_MAX], real[PATH_MAX] = "";
  struct stat about;
  const char *name = stat(path, &about) == 0 && S_ISDIR(about.st_mode) ? "" : basename(path);
  snprintf(folder, sizeof folder, "%.*s%s", (int)(strlen(path) - strlen(name)), path,
           *name ? "." : "");
  const char *start = realpath(folder, real) ? real : folder;
  snprintf(found, PATH_MAX, "%.*s%s%.*s", PATH_MAX - NAME_MAX - 2, start, *name ? "/" : "",
           NAME_MAX, name);
}

shardeal_status cache_entry_find(cache_entry *entry, const import_request *request,
                                 shardeal_error *error) {
  *entry = (cache_entry){.inputs = mix(0, shardeal_version())};
  shardeal_status status = shardeal_cache_folder(entry->folder, sizeof entry->folder, error);
  if (status) return status;
  uint64_t key = mix(0, request->format ? request->format : "");
  for (int i = 0; i < request->settings.count; i++)
    key = mix(mix(key, request->settings.items[i].name), request->settings.items[i].value);
  char path[PATH_MAX];
  for (int i = request->inputs.count - 1; i >= 0; i--) {
    locate(request->inputs.items[i], path);
    key = mix(key, path);
    entry->inputs += mix_input(path);
  }
  plain_name name = name_plain(basename(path));
  snprintf(entry->path, PATH_MAX, "%s/%.80s-%016" PRIx64 ".h5", entry->folder, name.text, key);
  snprintf(entry->stamp, PATH_MAX, "%s/%.80s-%016" PRIx64 ".stamp", entry->folder, name.text, key);
  return SHARDEAL_OK;
}

size_t cache_entry_stem(const char *name) {
  const char *key = strrchr(name, '-');
  if (!key || strspn(++key, "0123456789abcdef") != KEY_DIGITS) return 0;
  const char *end = key + KEY_DIGITS;
  static const char *const endings[] = {".h5",   ".h5.partial",   ".stamp",
                                        ".pass", ".pass.partial", ".pieces"};
  for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
    if (strcmp(end, endings[i]) == 0) return (size_t)(end - name);
  return 0;
}

cache_text cache_entry_describe(const cache_entry *entry) {
  cache_text found = {"absent"};
  struct stat about;
  if (stat(entry->path, &about) == 0)
    snprintf(found.text, sizeof found.text, "%016" PRIx64 " %jd %jd.%09ld\n", entry->inputs,
             (intmax_t)about.st_size, (intmax_t)about.st_mtim.tv_sec, about.st_mtim.tv_nsec);
  return found;
}

cache_text cache_entry_read_stamp(const cache_entry *entry) {
  cache_text found = {""};
  int file = open(entry->stamp, O_RDONLY | O_CLOEXEC);
  if (file < 0) return found;
  if (read(file, found.text, sizeof found.text - 1) < 0) found.text[0] = '\0';
  close(file);
  return found;
}

bool cache_entry_is_whole(const cache_entry *entry) {
  return strcmp(cache_entry_read_stamp(entry).text, cache_entry_describe(entry).text) == 0;
}

static shardeal_status fail_writing(const cache_entry *entry, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_IO, "can't write in '%s': %s", entry->folder,
                       strerror(errno));
}

shardeal_status cache_entry_lock(const cache_entry *entry, int *stamp, shardeal_error *error) {
  char folder[PATH_MAX];
  memcpy(folder, entry->stamp, sizeof folder);
  for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    if (mkdir(folder, 0700) != 0 && access(folder, F_OK) != 0) return fail_writing(entry, error);
  }
  *stamp = open(entry->stamp, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (*stamp < 0) return fail_writing(entry, error);
  /* Some file systems have no locks. */
  if (flock(*stamp, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return SHARDEAL_OK;
  close(*stamp);
  *stamp = -1;
  return SHARDEAL_OK;
}

shardeal_status cache_entry_write_stamp(const cache_entry *entry, int stamp, cache_text text,
                                        shardeal_error *error) {
  ssize_t size = (ssize_t)strlen(text.text);
  bool is_written = pwrite(stamp, text.text, (size_t)size, 0) == size &&
                    ftruncate(stamp, size) == 0 && fsync(stamp) == 0;
  return is_written ? SHARDEAL_OK : fail_writing(entry, error);
}
