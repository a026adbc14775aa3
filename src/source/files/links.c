/* Watching the other files that a data set's files lead to, through external links, virtual arrays
 * and external storage. A *link* says that some rows of an array depend on such a file. */

#include "source/files/list.h"

#include <string.h>

#define WHAT "to look at the linked files"

/* Links follow one another in a run of words, so that they can be sent as they are. */
typedef struct link_record {
  int64_t words, file;
  uint64_t array;
  shd_range rows;
  int64_t stamp;
  char path[];
} link_record;

static link_record *link_at(const shd_links *links, int64_t word) {
  return (link_record *)((int64_t *)links->words.data + word);
}

typedef struct finder {
  shd_files *files;
  int file;
  uint64_t array;
} finder;

static shardeal_status add_link(void *context, const char *path, int64_t first, int64_t end,
                                shardeal_error *error) {
  const finder *from = context;
  shd_links *links = &from->files->links;
  if (strcmp(path, shd_file_path(from->files, from->file)) == 0) return SHARDEAL_OK;
  size_t words = (sizeof(link_record) + strlen(path)) / sizeof(int64_t) + 1;
  shardeal_status status = SHARDEAL_OK;
  if (!shd_buffer_grow(&links->words, links->length + (int64_t)words, links->length,
                       sizeof(int64_t), &status, error))
    return status;
  link_record *link = memset(link_at(links, links->length), 0, words * sizeof(int64_t));
  *link = (link_record){(int64_t)words, from->file, from->array, {first, end}, 0};
  memcpy(link->path, path, strlen(path) + 1);
  links->length += link->words;
  return SHARDEAL_OK;
}

shardeal_status shd_links_find(shd_files *files, int file, shd_reader *reader,
                               const shardeal_schema *catalog, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int number = 0; !status && number < catalog->field_count + catalog->level_count; number++) {
    finder from = {files, file, shd_array_key(catalog, number)};
    status = shd_reader_visit_places(reader, number, (shd_place_visitor){add_link, &from}, error);
  }
  return status;
}

static shardeal_status find_starts(shd_team *job, shardeal_status status, shd_files *files,
                                   shardeal_error *error) {
  shd_links *links = &files->links;
  int count = files->source.part_count;
  links->starts = shd_allocate(count + 1, sizeof *links->starts, &status, error);
  for (int64_t at = 0; !status && at < links->length; at += link_at(links, at)->words)
    links->starts[link_at(links, at)->file + 1] += link_at(links, at)->words;
  status = shd_allreduce(job, status, WHAT, links->starts, count + 1, MPI_SUM, error);
  for (int file = 0; !status && file < count; file++)
    links->starts[file + 1] += links->starts[file];
  return status;
}

/* Each rank puts its files' links in their places among zeros, so a bitwise or joins them. */
static shardeal_status gather_links(shd_team *job, shd_files *files, shardeal_error *error) {
  shd_links *links = &files->links, own = *links;
  shardeal_status status = SHARDEAL_OK;
  links->length = links->starts[files->source.part_count];
  links->words = (shd_buffer){0};
  int64_t *all = shd_buffer_reserve(&links->words, links->length, sizeof *all, &status, error);
  if (all) memset(all, 0, (size_t)links->length * sizeof *all);
  for (int64_t at = 0, words; all && at < own.length; at += words) {
    const int64_t *start = &links->starts[link_at(&own, at)->file];
    words = start[1] - start[0];
    memcpy(all + start[0], link_at(&own, at), (size_t)words * sizeof *all);
  }
  shd_buffer_free(&own.words);
  return shd_allreduce(job, status, WHAT, all, links->length, MPI_BOR, error);
}

shardeal_status shd_links_share(shd_cluster *cluster, shardeal_status status, shd_files *files,
                                shardeal_error *error) {
  shd_links *links = &files->links;
  status = find_starts(&cluster->job, status, files, error);
  if (status || links->starts[files->source.part_count] == 0) return status;
  status = gather_links(&cluster->job, files, error);
  for (int64_t at = 0, k = 0; !status && at < links->length; at += link_at(links, at)->words)
    link_at(links, at)->stamp = shd_stamp_in_turn(cluster, files, k++, link_at(links, at)->path);
  return shd_stamps_share(cluster, status, files, links->words.data, links->length, error);
}

shardeal_status shd_links_check(const shd_files *files, int file, const shardeal_schema *schema,
                                int number, shd_range rows, shardeal_error *error) {
  const shd_links *links = &files->links;
  if (links->starts[file] == links->starts[file + 1]) return SHARDEAL_OK;
  uint64_t array = shd_array_key(schema, number);
  for (int64_t at = links->starts[file]; at < links->starts[file + 1];) {
    const link_record *link = link_at(links, at);
    struct stat info;
    if (link->array == array && link->rows.first < rows.end && rows.first < link->rows.end &&
        link->stamp != (stat(link->path, &info) == 0 ? shd_stamp_of(&info) : 0))
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "%s: it leads to %s, which is not the file that was opened: it has "
                           "changed since, or is gone",
                           shd_file_path(files, file), link->path);
    at += link->words;
  }
  return SHARDEAL_OK;
}
