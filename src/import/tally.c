#include "import/tally.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void tally_free(import_tally *tally) {
  import_buffer_free(&tally->entries);
  import_buffer_free(&tally->texts);
  free(tally->slots);
  *tally = (import_tally){0};
}

/* The slot that holds a string, or the free one where it belongs. */
static uint32_t *find_slot(const import_tally *tally, int group, const char *text) {
  uint64_t hash = (uint64_t)group + 1;
  for (const char *c = text; *c; c++) hash = (hash * 0x9e3779b97f4a7c15U) ^ (unsigned char)*c;
  hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
  for (size_t place = (size_t)(hash >> 32);; place++) {
    uint32_t *slot = &tally->slots[place & (tally->slot_count - 1)];
    if (!*slot ||
        (tally_group(tally, *slot - 1) == group && strcmp(tally_text(tally, *slot - 1), text) == 0))
      return slot;
  }
}

int64_t tally_find(const import_tally *tally, int group, const char *text) {
  return tally->slots ? (int64_t)*find_slot(tally, group, text) - 1 : -1;
}

static shardeal_status rebuild(import_tally *tally, size_t slot_count, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  if (tally->count >= INT32_MAX / 2)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "the input has over %d distinct strings",
                         INT32_MAX / 2);
  uint32_t *slots = import_allocate((int64_t)slot_count, sizeof *slots, &status, error);
  if (!slots) return status;
  free(tally->slots);
  tally->slots = slots;
  tally->slot_count = slot_count;
  for (int64_t i = 0; i < tally->count; i++)
    *find_slot(tally, tally_group(tally, i), tally_text(tally, i)) = (uint32_t)i + 1;
  return SHARDEAL_OK;
}

int64_t tally_add(import_tally *tally, int group, const char *text, shardeal_status *status,
                  shardeal_error *error) {
  if (!*status && (size_t)tally->count * 2 >= tally->slot_count)
    *status = rebuild(tally, tally->slot_count ? tally->slot_count * 2 : 64, error);
  if (*status) return -1;
  uint32_t *slot = find_slot(tally, group, text);
  if (!*slot) {
    tally_item entry = {group, tally->texts.size};
    *status = import_buffer_append(&tally->texts, text, strlen(text) + 1, error);
    if (!*status) *status = import_buffer_append(&tally->entries, &entry, sizeof entry, error);
    if (*status) return -1;
    *slot = (uint32_t)++tally->count;
  }
  return *slot - 1;
}

static shardeal_status absorb(import_tally *tally, const import_tally *other,
                              shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int64_t i = 0; i < other->count; i++)
    tally_add(tally, tally_group(other, i), tally_text(other, i), &status, error);
  return status;
}

enum { NO_PAIR = -1, EVERYONE = -2 };

/* Collective. Bytes go from the higher rank of each pair to the lower, or from rank 0 to everyone.
 */
static shardeal_status pass_bytes(const import_job *job, shardeal_status status, int pair,
                                  void *data, size_t bytes, shardeal_error *error) {
  const shardeal_options *options = job->request->options;
  return pair == EVERYONE
             ? shardeal_broadcast(job->comm, status, data, bytes, 0, options, error)
             : shardeal_broadcast_within(job->comm, status, pair, data, bytes, options, error);
}

/* Collective. Replaces the entries of those who receive, and leaves their slots stale. */
static shardeal_status pass_on(import_tally *tally, const import_job *job, int pair,
                               shardeal_error *error) {
  import_buffer *parts[2] = {&tally->texts, &tally->entries};
  size_t sizes[2] = {parts[0]->size, parts[1]->size};
  shardeal_status status = pass_bytes(job, SHARDEAL_OK, pair, sizes, sizeof sizes, error);
  for (int i = 0; i < 2; i++) {
    if (parts[i]->size != sizes[i]) {
      parts[i]->size = 0;
      import_buffer_extend(parts[i], 1, sizes[i], &status, error);
    }
    status = pass_bytes(job, status, pair, parts[i]->data, sizes[i], error);
  }
  tally->count = (int64_t)(tally->entries.size / sizeof(tally_item));
  return status;
}

/* Collective. Rank r absorbs the tally of rank r + distance, where r is a multiple of twice that.
 */
static shardeal_status merge_pairs(import_tally *tally, const import_job *job, int distance,
                                   shardeal_error *error) {
  bool gives = job->rank / distance % 2 == 1;
  int pair = job->rank % distance ? NO_PAIR : job->rank / distance / 2;
  import_tally received = {0};
  shardeal_status status = pass_on(gives ? tally : &received, job, pair, error);
  if (!status) status = absorb(tally, &received, error);
  tally_free(&received);
  return import_agree(job, status, error);
}

static int compare_entries(const void *left, const void *right, void *texts) {
  const tally_item *a = left, *b = right;
  if (a->group != b->group) return a->group < b->group ? -1 : 1;
  return strcmp((char *)texts + a->text, (char *)texts + b->text);
}

shardeal_status tally_merge(import_tally *tally, const import_job *job, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int distance = 1; !status && distance < job->ranks; distance *= 2)
    status = merge_pairs(tally, job, distance, error);
  if (status) return status;
  if (job->rank == 0 && tally->count)
    qsort_r(tally->entries.data, (size_t)tally->count, sizeof(tally_item), compare_entries,
            tally->texts.data);
  status = pass_on(tally, job, EVERYONE, error);
  size_t slot_count = 64;
  while (slot_count <= (size_t)tally->count * 2) slot_count *= 2;
  if (!status) status = rebuild(tally, slot_count, error);
  return import_agree(job, status, error);
}

int64_t tally_start(const import_tally *tally, int group) {
  int64_t low = 0, high = tally->count;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (tally_group(tally, middle) < group)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

shardeal_status tally_keep(const import_tally *tally, int group, import_job *job,
                           const char *folder, const char *name, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int64_t first = tally_start(tally, group);
  int64_t count = tally_start(tally, group + 1) - first;
  const char **strings = (const char **)import_allocate(count, sizeof *strings, &status, error);
  if (!strings) return status;
  for (int64_t i = 0; i < count; i++) strings[i] = tally_text(tally, first + i);
  char path[2 * SHARDEAL_MAX_NAME];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  status = import_keep_strings(job, path, strings, count, error);
  free((void *)strings);
  return status;
}
