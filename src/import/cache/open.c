#include "import/cache/open.h"

#include "import/cache/entry.h"
#include "import/formats/child.h"
#include "import/formats/formats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PAUSE_NANOSECONDS 50000000

typedef struct opener {
  MPI_Comm comm;
  int rank;
  import_request request;
  import_buffer settings; /* those of the caller, and one more */
  cache_entry entry;
  shardeal_error no_cache; /* on rank 0: why the entry has no path */
  int stamp;               /* rank 0's lock, or -1 */
  shardeal_error *error;
} opener;

static shardeal_status from_first_rank(const opener *self, shardeal_status status, void *data,
                                       size_t size) {
  status = import_poll(&self->request, status, self->error);
  return shardeal_broadcast(self->comm, status, data, size, 0, self->request.options, self->error);
}

static shardeal_status blame_cache(const opener *self, shardeal_status status, const char *cause) {
  return shardeal_fail(self->error, status,
                       "%s must be packed before it is opened, but %s. Set SHARDEAL_CACHE to a "
                       "folder with room that all ranks can write, or run shardeal pack and open "
                       "its output",
                       self->request.inputs.items[0], cause);
}

/* Collective. */
static shardeal_status match_inputs(const opener *self, shardeal_status status) {
  const import_request *request = &self->request;
  import_buffer words = {0};
  for (int i = 0; i < request->inputs.count; i++)
    child_add_pair(&words, "", request->inputs.items[i], &status, self->error);
  for (int i = 0; i < request->settings.count; i++)
    child_add_pair(&words, request->settings.items[i].name, request->settings.items[i].value,
                   &status, self->error);
  status = shardeal_match(self->comm, status, "the list of paths and of their format's options",
                          words.data, words.size, request->options, self->error);
  import_buffer_free(&words);
  return status;
}

/* Collective. */
static shardeal_status find_entry(opener *self, int64_t *is_whole) {
  if (self->rank == 0 && cache_entry_find(&self->entry, &self->request, &self->no_cache))
    self->entry = (cache_entry){0};
  shardeal_status status = from_first_rank(self, SHARDEAL_OK, &self->entry, sizeof self->entry);
  *is_whole = !status && cache_entry_is_whole(&self->entry);
  return shardeal_reduce(self->comm, status, is_whole, SHARDEAL_INT64, 1, SHARDEAL_MIN,
                         self->request.options, self->error);
}

/* On rank 0. Sets *text to what the stamp says once it is ours. That is a new text, which no other
 * folder can have, unless the process that held the lock has made the entry. */
static shardeal_status try_lock(opener *self, cache_text *text) {
  const cache_entry *entry = &self->entry;
  if (!*entry->path) return blame_cache(self, SHARDEAL_ERROR_IO, self->no_cache.message);
  shardeal_error cause;
  shardeal_status status = cache_entry_lock(entry, &self->stamp, &cause);
  if (!status && self->stamp >= 0) {
    *text = cache_entry_describe(entry);
    if (cache_entry_is_whole(entry)) return SHARDEAL_OK;
    snprintf(text->text, sizeof text->text, "packing %jd %jd\n", (intmax_t)getpid(),
             (intmax_t)time(NULL));
    status = cache_entry_write_stamp(entry, self->stamp, *text, &cause);
  }
  return status ? blame_cache(self, status, cause.message) : SHARDEAL_OK;
}

/* Collective. Waits while another job, or another worker of this one, packs the same. */
static shardeal_status lock_entry(opener *self, bool *is_whole) {
  cache_text text = {""};
  shardeal_status status = SHARDEAL_OK;
  for (int turn = 0; !status && !*text.text; turn++) {
    if (turn > 0) nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
    status = self->rank == 0 ? try_lock(self, &text) : SHARDEAL_OK;
    status = from_first_rank(self, status, &text, sizeof text);
  }
  if (status) return status;
  *is_whole = strncmp(text.text, "packing", strlen("packing")) != 0;
  if (strcmp(cache_entry_read_stamp(&self->entry).text, text.text) != 0) {
    shardeal_error cause;
    shardeal_fail(&cause, SHARDEAL_ERROR_IO, "this rank doesn't see the cache '%s' of rank 0",
                  self->entry.folder);
    status = blame_cache(self, SHARDEAL_ERROR_IO, cause.message);
  }
  return shardeal_agree(self->comm, status, self->request.options, self->error);
}

/* Collective. */
static shardeal_status pack(opener *self, const importer *format) {
  bool is_whole;
  shardeal_status status = lock_entry(self, &is_whole);
  if (status || is_whole) return status;
  import_result result;
  self->request.output = self->entry.path;
  status = import_pack(self->comm, &self->request, format, &result, self->error);
  shardeal_schema_destroy(result.schema);
  if (!status) {
    if (self->rank == 0)
      status = cache_entry_write_stamp(&self->entry, self->stamp,
                                       cache_entry_describe(&self->entry), self->error);
    status = shardeal_agree(self->comm, status, self->request.options, self->error);
  }
  bool is_of_cache =
      status == SHARDEAL_ERROR_IO && strstr(self->error->message, self->entry.folder);
  return is_of_cache ? blame_cache(self, status, self->error->message) : status;
}

/* What decodes while it packs must follow the option decode. */
static shardeal_status add_decode(opener *self) {
  import_settings *settings = &self->request.settings;
  const char *decode = shardeal_options_get(self->request.options, "decode");
  if (!decode || strcmp(decode, "off") != 0) return SHARDEAL_OK;
  shardeal_status status = SHARDEAL_OK;
  import_setting *items = import_buffer_extend(&self->settings, settings->count + 1, sizeof *items,
                                               &status, self->error);
  if (!items) return status;
  for (int i = 0; i < settings->count; i++) items[i] = settings->items[i];
  items[settings->count] = (import_setting){"decode", "off"};
  *settings = (import_settings){items, settings->count + 1};
  return SHARDEAL_OK;
}

/* These options let netCDF files open that would else be packed. */
static bool may_open_as_it_is(const shardeal_options *options) {
  return shardeal_options_get(options, "fields") || shardeal_options_get(options, "missing") ||
         shardeal_options_get(options, "sample-axis");
}

/* The user's, for which even a data set is packed. */
static bool has_settings(const import_request *request) {
  return (request->settings.count && !request->keeps_text) || request->format;
}

/* Collective. */
static shardeal_status open_any(opener *self, shardeal_dataset **dataset, bool *is_packed) {
  import_request *request = &self->request;
  bool must_pack = has_settings(request);
  int64_t is_whole = false;
  const importer *format = NULL;
  shardeal_status status = match_inputs(self, add_decode(self));
  if (!status) status = find_entry(self, &is_whole);
  if (!status && (!is_whole || may_open_as_it_is(request->options)))
    status = import_find_format(self->comm, status, request, &format, self->error);
  if (status) return status;
  *is_packed = format != &import_hdf5 || must_pack;
  if (!*is_packed) return import_open_files(self->comm, request, dataset, self->error);
  if (!is_whole) status = pack(self, format);
  const char *path = self->entry.path;
  return status
             ? status
             : shardeal_dataset_open(self->comm, &path, 1, request->options, dataset, self->error);
}

shardeal_status import_open(MPI_Comm comm, const import_request *request,
                            shardeal_dataset **dataset, bool *is_packed, shardeal_error *error) {
  opener self = {comm, .request = *request, .stamp = -1, .error = error};
  MPI_Comm_rank(comm, &self.rank);
  import_list inputs = request->inputs;
  *dataset = NULL;
  *is_packed = self.rank == 0 && inputs.count > 0 &&
               (has_settings(request) || !import_is_plain_hdf5(inputs.items[0]));
  shardeal_status status = from_first_rank(&self, SHARDEAL_OK, is_packed, sizeof *is_packed);
  if (!status)
    status = *is_packed ? open_any(&self, dataset, is_packed)
                        : shardeal_dataset_open(comm, inputs.items, inputs.count, request->options,
                                                dataset, error);
  if (self.stamp >= 0) close(self.stamp);
  import_buffer_free(&self.settings);
  import_buffer_free(&self.request.files);
  return status;
}
