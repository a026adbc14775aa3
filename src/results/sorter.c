#include "results/sorter.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { WAYS = 64 };                /* runs that are merged at once */
#define BLOCK_BYTES (SHD_MIB / 16) /* read from a run at once */

/* Bytes of the file. */
typedef struct run {
  int64_t start, end;
} run;

/* Reads one run. */
typedef struct reader {
  run unread;
  char *block;
  int64_t used, filled; /* of the block */
  shd_entry head;       /* of the entry whose body comes next */
} reader;

struct shd_sorter {
  int file;
  int64_t run_bytes, file_bytes;
  shd_buffer runs;
  int64_t first_run, run_count; /* those before the first have been merged into later ones */

  shd_buffer held, places; /* the entries that are in no run yet */
  int64_t held_bytes, held_count;
  shd_buffer outgoing; /* entries on their way to the end of the file */
  int64_t outgoing_bytes;

  shd_buffer blocks;
  reader readers[WAYS]; /* of the runs that have entries left */
  int reader_count, least;
};

shardeal_status shd_sorter_open(int folder, const char *name, int64_t run_bytes,
                                shd_sorter **sorter, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shd_sorter *made = *sorter = shd_allocate(1, sizeof *made, &status, error);
  if (!made) return status;
  made->run_bytes = run_bytes;
  made->file = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (made->file < 0 || (unlinkat(folder, name, 0) != 0 && errno != ENOENT))
    return shd_fail_errno(error, errno, "can't make a scratch file in its folder");
  return SHARDEAL_OK;
}

int shd_sorter_file(const shd_sorter *sorter) {
  return sorter->file;
}

void shd_sorter_close(shd_sorter *sorter) {
  if (!sorter) return;
  if (sorter->file >= 0) close(sorter->file);
  shd_buffer_free(&sorter->runs);
  shd_buffer_free(&sorter->held);
  shd_buffer_free(&sorter->places);
  shd_buffer_free(&sorter->outgoing);
  shd_buffer_free(&sorter->blocks);
  free(sorter);
}

static shardeal_status flush(shd_sorter *sorter, shardeal_error *error) {
  for (const char *from = sorter->outgoing.data; sorter->outgoing_bytes > 0;) {
    ssize_t done = pwrite(sorter->file, from, (size_t)sorter->outgoing_bytes, sorter->file_bytes);
    if (done < 0 && errno == EINTR) continue;
    if (done < 0)
      return shd_fail_errno(error, errno, "can't add to the %s of its scratch file",
                            shd_format_size(sorter->file_bytes).text);
    from += done;
    sorter->file_bytes += done;
    sorter->outgoing_bytes -= done;
  }
  return SHARDEAL_OK;
}

/* Room for the next entry of the run that is being written. */
static shd_entry *extend_run(shd_sorter *sorter, int64_t bytes, shardeal_status *status,
                             shardeal_error *error) {
  if (sorter->outgoing_bytes >= sorter->run_bytes / 4) *status = flush(sorter, error);
  int64_t start = sorter->outgoing_bytes;
  char *outgoing = shd_buffer_grow(&sorter->outgoing, start + bytes, start, 1, status, error);
  if (!outgoing) return NULL;
  sorter->outgoing_bytes += bytes;
  return (void *)(outgoing + start);
}

static shardeal_status end_run(shd_sorter *sorter, shardeal_error *error) {
  shardeal_status status = flush(sorter, error);
  int64_t count = sorter->run_count;
  run *runs = shd_buffer_grow(&sorter->runs, count + 1, count, sizeof *runs, &status, error);
  if (runs) runs[sorter->run_count++] = (run){count ? runs[count - 1].end : 0, sorter->file_bytes};
  return status;
}

static shardeal_status write_held(shd_sorter *sorter, shardeal_error *error) {
  if (sorter->held_count == 0) return SHARDEAL_OK;
  shardeal_status status = SHARDEAL_OK;
  shd_entry_place *places = sorter->places.data;
  qsort(places, (size_t)sorter->held_count, sizeof *places, shd_compare_int64);
  for (int64_t i = 0; !status && i < sorter->held_count; i++) {
    const shd_entry *entry = (void *)((char *)sorter->held.data + places[i].start);
    shd_entry *to = extend_run(sorter, entry->bytes, &status, error);
    if (to) memcpy(to, entry, (size_t)entry->bytes);
  }
  sorter->held_bytes = sorter->held_count = 0;
  return status ? status : end_run(sorter, error);
}

shardeal_status shd_sorter_add(shd_sorter *sorter, int64_t key, int64_t body_bytes, char **body,
                               shardeal_error *error) {
  shardeal_status status =
      sorter->held_bytes < sorter->run_bytes ? SHARDEAL_OK : write_held(sorter, error);
  int64_t bytes = (int64_t)sizeof(shd_entry) + shd_round_up(body_bytes, 8);
  int64_t start = sorter->held_bytes, count = sorter->held_count;
  char *held = shd_buffer_grow(&sorter->held, start + bytes, start, 1, &status, error);
  shd_entry_place *places =
      shd_buffer_grow(&sorter->places, count + 1, count, sizeof *places, &status, error);
  if (status) return status;
  shd_entry *entry = (void *)(held + start);
  memset(held + start + bytes - 8, 0, 8);
  *entry = (shd_entry){key, bytes};
  *body = shd_entry_body(entry);
  places[sorter->held_count++] = (shd_entry_place){key, start};
  sorter->held_bytes += bytes;
  return SHARDEAL_OK;
}

static shardeal_status read_bytes(int file, reader *from, void *buffer, int64_t bytes,
                                  shardeal_error *error) {
  for (char *to = buffer; bytes > 0;) {
    if (from->used == from->filled) {
      int64_t wanted = shd_min(BLOCK_BYTES, from->unread.end - from->unread.start);
      ssize_t done = pread(file, from->block, (size_t)wanted, from->unread.start);
      if (done < 0 && errno == EINTR) continue;
      if (done <= 0)
        return shd_fail_errno(error, done ? errno : EIO, "can't read its scratch file");
      from->unread.start += done;
      from->filled = done;
      from->used = 0;
    }
    int64_t length = shd_min(bytes, from->filled - from->used);
    memcpy(to, from->block + from->used, (size_t)length);
    from->used += length;
    to += length;
    bytes -= length;
  }
  return SHARDEAL_OK;
}

static shardeal_status read_head(int file, reader *from, shardeal_error *error) {
  return read_bytes(file, from, &from->head, sizeof from->head, error);
}

static void find_least(shd_sorter *sorter) {
  const reader *readers = sorter->readers;
  int least = 0;
  for (int r = 1; r < sorter->reader_count; r++)
    if (readers[r].head.key < readers[least].head.key) least = r;
  sorter->least = least;
}

/* Begins to read the first `count` runs. */
static shardeal_status begin_merge(shd_sorter *sorter, int count, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  char *blocks = shd_buffer_reserve(&sorter->blocks, count, BLOCK_BYTES, &status, error);
  const run *runs = sorter->runs.data;
  for (int r = 0; !status && r < count; r++) {
    sorter->readers[r] =
        (reader){.unread = runs[sorter->first_run++], .block = blocks + r * BLOCK_BYTES};
    status = read_head(sorter->file, &sorter->readers[r], error);
  }
  sorter->reader_count = status ? 0 : count;
  find_least(sorter);
  return status;
}

const shd_entry *shd_sorter_peek(const shd_sorter *sorter) {
  return sorter->reader_count > 0 ? &sorter->readers[sorter->least].head : NULL;
}

shardeal_status shd_sorter_take(shd_sorter *sorter, shd_entry *to, shardeal_error *error) {
  reader *from = &sorter->readers[sorter->least];
  *to = from->head;
  shardeal_status status =
      read_bytes(sorter->file, from, shd_entry_body(to), to->bytes - (int64_t)sizeof *to, error);
  if (status) return status;
  if (from->used == from->filled && from->unread.start == from->unread.end)
    *from = sorter->readers[--sorter->reader_count];
  else
    status = read_head(sorter->file, from, error);
  find_least(sorter);
  return status;
}

/* Replaces the first `count` runs by one at the end. */
static shardeal_status merge_runs(shd_sorter *sorter, int count, shardeal_error *error) {
  shardeal_status status = begin_merge(sorter, count, error);
  while (!status && shd_sorter_peek(sorter)) {
    shd_entry *to = extend_run(sorter, shd_sorter_peek(sorter)->bytes, &status, error);
    if (to) status = shd_sorter_take(sorter, to, error);
  }
  return status ? status : end_run(sorter, error);
}

shardeal_status shd_sorter_finish(shd_sorter *sorter, shardeal_error *error) {
  shardeal_status status = write_held(sorter, error);
  shd_buffer_free(&sorter->held);
  shd_buffer_free(&sorter->places);
  int64_t left;
  while ((left = sorter->run_count - sorter->first_run) > WAYS && !status)
    status = merge_runs(sorter, (int)shd_min(WAYS, left - WAYS + 1), error);
  shd_buffer_free(&sorter->outgoing);
  return status ? status : begin_merge(sorter, (int)left, error);
}
