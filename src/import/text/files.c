#include "import/text/files.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_DEPTH = 16 };

struct text_path {
  char *path;
  int64_t size;
  bool in_folder;
};

/* The length of the ending, of those listed, that the first `length` bytes have; or 0. */
static size_t match_ending(const char *name, size_t length, const char *endings) {
  while (*endings) {
    size_t size = strcspn(endings, " ");
    if (size <= length && strncasecmp(name + length - size, endings, size) == 0) return size;
    endings += size + (endings[size] == ' ');
  }
  return 0;
}

static size_t without_compression(const char *name) {
  return strlen(name) - match_ending(name, strlen(name), ".gz .xz .bz2 .zst");
}

bool text_has_ending(const char *name, const char *endings) {
  return match_ending(name, without_compression(name), endings) > 0;
}

static const char *base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static bool takes_member(text_files *files, const char *path) {
  const char *name = base_name(path), *endings = files->choice.endings;
  if (name[0] == '.' || strstr(path, "__MACOSX/")) return false;
  if (endings && text_has_ending(name, endings)) return true;
  if (strncasecmp(name, "readme", 6) == 0 || strncasecmp(name, "licen", 5) == 0) return false;
  bool plain =
      text_has_ending(name, ".txt .dat .data") || !memchr(name, '.', without_compression(name));
  if (!endings || (plain && files->choice.leniency == TEXT_ANY_PLAIN)) return true;
  /* The output may be in the folder too, and comes into being between two passes. */
  if (!text_has_ending(name, ".h5 .partial")) name_list(&files->left_out, "%s", name);
  return false;
}

static bool has_hidden_part(const char *path) {
  for (size_t length; *path; path += length + (path[length] == '/')) {
    length = strcspn(path, "/");
    if (path[0] == '.' && strspn(path, ".") < length) return true;
  }
  return false;
}

/* A link's target can't be read out of turn. */
static bool takes_entry(text_files *files, text_entry entry) {
  const char *path = entry.path;
  if (entry.kind == TEXT_FOLDER || !takes_member(files, path)) return false;
  bool is_link = entry.kind == TEXT_LINK;
  if (!is_link && !has_hidden_part(path)) return true;
  name_list(&files->left_out, "%.90s (%s)", base_name(path),
            is_link ? "a link" : "in a hidden folder");
  return false;
}

static shardeal_status fail_system(const char *path, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_IO, "can't read %s: %s", path, strerror(errno));
}

static shardeal_status add_file(text_files *files, const char *path, int64_t size, bool in_folder,
                                shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  struct text_path *entry = import_buffer_extend(&files->paths, 1, sizeof *entry, &status, error);
  char *copy = import_allocate(1, strlen(path) + 1, &status, error);
  if (!entry || !copy) {
    free(copy);
    return status;
  }
  *entry = (struct text_path){memcpy(copy, path, strlen(path) + 1), size, in_folder};
  files->total += size;
  return SHARDEAL_OK;
}

/* fairchem numbers the rows of .aselmdb files in plain order, and so do we. */
static int compare_naturally(const struct dirent **a, const struct dirent **b) {
  const char *one = (*a)->d_name, *other = (*b)->d_name;
  bool is_plain = text_has_ending(one, ".aselmdb");
  if (is_plain != text_has_ending(other, ".aselmdb")) return is_plain ? -1 : 1;
  return is_plain ? strcmp(one, other) : text_compare_naturally(one, other);
}

static int is_visible(const struct dirent *entry) {
  return entry->d_name[0] != '.';
}

/* Whether a link, such as `latest`, leads to a folder that is read under its own name. */
static bool is_second_name(const char *path, const char *input) {
  char real[PATH_MAX], root[PATH_MAX];
  struct stat about;
  if (lstat(path, &about) != 0 || !S_ISLNK(about.st_mode)) return false;
  if (!realpath(path, real) || !realpath(input, root)) return false;
  size_t length = strlen(root);
  return !strncmp(real, root, length) && real[length] == '/' && !has_hidden_part(real + length);
}

/* NOLINTNEXTLINE(misc-no-recursion): folders nest, to MAX_DEPTH */
static shardeal_status add_path(text_files *files, const char *input, const char *path, int depth,
                                shardeal_error *error) {
  struct stat about;
  if (stat(path, &about) != 0) return fail_system(path, error);
  if (S_ISDIR(about.st_mode) && is_second_name(path, input)) return SHARDEAL_OK;
  bool is_leaf = S_ISDIR(about.st_mode) && files->choice.is_leaf && files->choice.is_leaf(path);
  if (S_ISREG(about.st_mode) || is_leaf)
    return depth == 0 || takes_member(files, path)
               ? add_file(files, path, about.st_size, depth > 0, error)
               : SHARDEAL_OK;
  if (!S_ISDIR(about.st_mode))
    return shardeal_fail(error, SHARDEAL_ERROR_IO,
                         "%s is no regular file or folder, and pack reads its input twice", path);
  if (depth == MAX_DEPTH)
    return shardeal_fail(error, SHARDEAL_ERROR_IO, "%s lies more than %d folders deep", path,
                         MAX_DEPTH);
  struct dirent **entries;
  int count = scandir(path, &entries, is_visible, compare_naturally);
  if (count < 0) return fail_system(path, error);
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0; i < count; i++) {
    size_t size = strlen(path) + strlen(entries[i]->d_name) + 2;
    char *child = import_allocate(1, size, &status, error);
    if (child) {
      snprintf(child, size, "%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/",
               entries[i]->d_name);
      status = add_path(files, input, child, depth + 1, error);
    }
    free(child);
    free(entries[i]);
  }
  free((void *)entries);
  return status;
}

/* A folder that holds one archive and nothing else stands for that archive. */
static shardeal_status add_input(text_files *files, const char *path, shardeal_error *error) {
  size_t size = files->paths.size;
  name_listing before = files->left_out;
  shardeal_status status = add_path(files, path, path, 0, error);
  if (status || files->paths.size > size || files->left_out.count != before.count + 1)
    return status;
  text_choice choice = files->choice;
  files->choice = (text_choice){".zip .tar .tgz", .leniency = TEXT_STRICT};
  files->left_out = before;
  status = add_path(files, path, path, 0, error);
  files->choice = choice;
  return status;
}

shardeal_status text_files_open(text_files *files, import_list inputs, text_choice choice,
                                shardeal_error *error) {
  *files = (text_files){.choice = choice, .utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)};
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0; !status && i < inputs.count; i++)
    status = add_input(files, inputs.items[i], error);
  return status;
}

void text_files_close(text_files *files) {
  struct text_path *paths = files->paths.data;
  for (size_t i = 0; i < files->paths.size / sizeof *paths; i++) free(paths[i].path);
  import_buffer_free(&files->paths);
  text_unpacker_close(&files->member);
  text_unpacker_close(&files->unpacker);
  if (files->utf8) freelocale(files->utf8);
  *files = (text_files){0};
}

const char *text_files_path(const text_files *files, size_t number) {
  const struct text_path *paths = files->paths.data;
  return number < files->paths.size / sizeof *paths ? paths[number].path : NULL;
}

static const struct text_path *current_path(const text_files *files) {
  return (const struct text_path *)files->paths.data + (files->next_path - 1);
}

static const text_unpacker *innermost(const text_files *files) {
  return files->member.is_open ? &files->member : &files->unpacker;
}

static shardeal_status fail_archive(const text_files *files, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_IO, "can't read %s: %s", files->name,
                       text_unpacker_cause(innermost(files)));
}

static shardeal_status open_archive(text_files *files, shardeal_error *error) {
  if (files->next_path == files->paths.size / sizeof(struct text_path)) return SHARDEAL_END;
  files->next_path++;
  files->inflated = 0;
  snprintf(files->name, sizeof files->name, "%s", current_path(files)->path);
  return text_unpacker_open(&files->unpacker, current_path(files)->path)
             ? SHARDEAL_OK
             : fail_archive(files, error);
}

static shardeal_status inflate_member(text_files *files, shardeal_error *error) {
  text_entry entry;
  if (!text_unpacker_open_entry(&files->member, &files->unpacker) ||
      !text_unpacker_next(&files->member, &entry))
    return fail_archive(files, error);
  if (entry.kind <= TEXT_EMPTY) text_unpacker_close(&files->member);
  return SHARDEAL_OK;
}

/* Moves to the archive's next entry, and says whether to read it. */
static shardeal_status next_entry(text_files *files, bool *wanted, shardeal_error *error) {
  const struct text_path *path = current_path(files);
  text_entry entry;
  bool is_compressed = false;
  if (!text_unpacker_next(&files->unpacker, &entry)) return fail_archive(files, error);
  if (entry.kind <= TEXT_EMPTY) {
    /* An empty file has no entry, but it is still a file. */
    bool empty = entry.kind == TEXT_EMPTY;
    text_unpacker_close(&files->unpacker);
    files->finished += path->size;
    *wanted = empty && (files->choice.leniency != TEXT_STRICT || takes_member(files, path->path));
  } else if (entry.kind == TEXT_WHOLE) {
    *wanted =
        path->in_folder || files->choice.leniency != TEXT_STRICT || takes_member(files, path->path);
  } else {
    snprintf(files->name, sizeof files->name, "%s/%s", path->path, entry.path);
    *wanted = takes_entry(files, entry);
    is_compressed = entry.path[without_compression(entry.path)];
  }
  if (files->choice.only && !text_has_ending(files->name, files->choice.only)) *wanted = false;
  return *wanted && is_compressed ? inflate_member(files, error) : SHARDEAL_OK;
}

shardeal_status text_files_next(text_files *files, shardeal_error *error) {
  /* libarchive converts members' names to the locale, and loses those that don't fit it. */
  locale_t previous = uselocale(files->utf8);
  shardeal_status status = SHARDEAL_OK;
  text_unpacker_close(&files->member);
  for (bool wanted = false; !status && !wanted;) {
    if (!files->unpacker.is_open) status = open_archive(files, error);
    if (!status) status = next_entry(files, &wanted, error);
  }
  uselocale(previous);
  return status;
}

shardeal_status text_files_read(text_files *files, char *bytes, size_t capacity, size_t *size,
                                shardeal_error *error) {
  for (*size = 0; files->unpacker.is_open && *size < capacity;) {
    int64_t got = text_unpacker_read(innermost(files), bytes + *size, capacity - *size);
    if (got < 0) return fail_archive(files, error);
    if (got == 0) break;
    *size += (size_t)got;
  }
  files->inflated += (int64_t)*size;
  if (files->inflated > TEXT_FREE_INFLATION &&
      files->inflated / TEXT_MAX_INFLATION > current_path(files)->size)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%s inflates past the limit of %d times its size; if that is right, "
                         "unpack it first",
                         files->name, TEXT_MAX_INFLATION);
  return SHARDEAL_OK;
}

double text_files_fraction(const text_files *files) {
  int64_t done = files->finished + text_unpacker_position(&files->unpacker);
  return done < files->total ? (double)done / (double)files->total : 1;
}
