#include "results/piece.h"

#include "results/fields.h"

#include <errno.h>
#include <unistd.h>

/* The flat schema follows it, then the entries, and then an entry's head that is zero. */
typedef struct piece_head {
  uint64_t view;
  int64_t schema_bytes;
} piece_head;

static shardeal_status put(FILE *file, const void *from, int64_t bytes, shardeal_error *error) {
  if (bytes == 0 || fwrite(from, (size_t)bytes, 1, file) == 1) return SHARDEAL_OK;
  return shd_fail_errno(error, errno, "can't write its piece");
}

static shardeal_status get(FILE *file, void *to, int64_t bytes, shardeal_error *error) {
  if (bytes == 0 || fread(to, (size_t)bytes, 1, file) == 1) return SHARDEAL_OK;
  return shd_fail_errno(error, ferror(file) ? errno : EIO, "can't read its piece");
}

shardeal_status shd_piece_write(FILE *file, uint64_t view, const shardeal_schema *schema,
                                shd_sorter *sorter, shardeal_error *error) {
  piece_head head = {view, 0};
  shardeal_status status = shd_sorter_finish(sorter, error);
  char *flat = schema ? shd_schema_flatten(schema, &head.schema_bytes, &status, error) : NULL;
  if (!status) status = put(file, &head, sizeof head, error);
  if (!status) status = put(file, flat, head.schema_bytes, error);
  shd_buffer room = {0};
  for (const shd_entry *next; !status && (next = shd_sorter_peek(sorter));) {
    shd_entry *entry = shd_buffer_reserve(&room, next->bytes, 1, &status, error);
    if (entry) status = shd_sorter_take(sorter, entry, error);
    if (entry && !status) status = put(file, entry, entry->bytes, error);
  }
  if (!status) status = put(file, &(shd_entry){0}, sizeof(shd_entry), error);
  if (fclose(file) != 0 && !status) status = shd_fail_errno(error, errno, "can't write its piece");
  shd_buffer_free(&room);
  free(flat);
  return status;
}

static shardeal_status read_schema(FILE *file, int64_t bytes, shardeal_schema **schema,
                                   shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shardeal_schema *theirs = NULL;
  char *flat = shd_allocate(bytes, 1, &status, error);
  if (!status) status = get(file, flat, bytes, error);
  if (!status) status = shd_schema_rebuild(flat, *schema ? &theirs : schema, error);
  if (!status && theirs && shd_results_compare(theirs, *schema, "on a lower rank", error))
    status = SHARDEAL_ERROR_MISMATCH;
  shardeal_schema_destroy(theirs);
  free(flat);
  return status;
}

shardeal_status shd_piece_read(FILE *file, uint64_t view, shardeal_schema **schema,
                               shd_sorter *sorter, shardeal_error *error) {
  piece_head head = {0};
  shardeal_status status = get(file, &head, sizeof head, error);
  if (!status && head.view != view)
    status = shardeal_fail(error, SHARDEAL_ERROR_MISMATCH,
                           "its results are of other data, or of another view, than rank 0's");
  if (!status && head.schema_bytes) status = read_schema(file, head.schema_bytes, schema, error);
  shd_entry entry = {0};
  while (!status && !(status = get(file, &entry, sizeof entry, error)) && entry.bytes > 0) {
    char *body;
    int64_t bytes = entry.bytes - (int64_t)sizeof entry;
    status = shd_sorter_add(sorter, entry.key, bytes, &body, error);
    if (!status) status = get(file, body, bytes, error);
  }
  if (!status && ftruncate(fileno(file), 0) != 0) /* the output needs the room */
    status = shd_fail_errno(error, errno, "can't empty its piece");
  fclose(file);
  return status;
}
