/* The distinct strings that a survey meets, in numbered groups. Ranks tally their own chunks and
 * merge, and the result doesn't depend on who saw what. */
#pragma once

#include "import/importer.h"

/* Of a column or key that the user has asked to have as codes. */
#define IMPORT_MAX_CATEGORIES 1000000
#define IMPORT_MAX_CATEGORY_BYTES 1024

typedef struct tally_item {
  int64_t group;
  size_t text; /* where it starts among the tally's texts */
} tally_item;

/* It starts out zeroed. */
typedef struct import_tally {
  int64_t count;
  import_buffer entries, texts;
  uint32_t *slots; /* a hash table of entries' numbers, plus 1 */
  size_t slot_count;
} import_tally;

void tally_free(import_tally *tally);

/* The number of a string's entry, or -1. */
int64_t tally_find(const import_tally *tally, int group, const char *text);

/* The same, but a new string gets the next number. It treats `status` as import_allocate does. */
int64_t tally_add(import_tally *tally, int group, const char *text, shardeal_status *status,
                  shardeal_error *error);

static inline int tally_group(const import_tally *tally, int64_t number) {
  return (int)((const tally_item *)tally->entries.data)[number].group;
}

static inline const char *tally_text(const import_tally *tally, int64_t number) {
  return (const char *)tally->texts.data + ((const tally_item *)tally->entries.data)[number].text;
}

/* Collective. Gives every rank the entries of all, sorted by group and then by their bytes. */
shardeal_status tally_merge(import_tally *tally, const import_job *job, shardeal_error *error);

/* After a merge: the number of the first entry in this group or a later one. */
int64_t tally_start(const import_tally *tally, int group);

/* After a merge: has a group's strings stored beside the samples, as `folder`/`name`. */
shardeal_status tally_keep(const import_tally *tally, int group, import_job *job,
                           const char *folder, const char *name, shardeal_error *error);
