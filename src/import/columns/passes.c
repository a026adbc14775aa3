#include "import/columns/passes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void column_passes_close(column_passes *passes) {
  if (passes->spool) close(passes->spool - 1);
  column_fields_free(&passes->fields);
  import_buffer_free(&passes->bytes);
  import_buffer_free(&passes->room);
}

static shardeal_status fail_spool(const column_passes *passes, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_IO, "can't write beside '%s': %s",
                       passes->job->request->output, strerror(errno));
}

static shardeal_status open_spool(column_passes *passes, shardeal_error *error) {
  const char *output = passes->job->request->output, *slash = strrchr(output, '/');
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%.*s.shardeal-XXXXXX", slash ? (int)(slash + 1 - output) : 0,
           output);
  passes->spool = mkostemp(path, O_CLOEXEC) + 1;
  return passes->spool && unlink(path) == 0 ? SHARDEAL_OK : fail_spool(passes, error);
}

/* Writes or reads the spool at *offset, and moves that on. */
static shardeal_status move(const column_passes *passes, bool writes, void *data, size_t size,
                            int64_t *offset, shardeal_error *error) {
  for (char *at = data, *end = at + size; at < end;) {
    errno = EIO;
    ssize_t moved = writes ? pwrite(passes->spool - 1, at, (size_t)(end - at), *offset)
                           : pread(passes->spool - 1, at, (size_t)(end - at), *offset);
    if (moved <= 0) return fail_spool(passes, error);
    at += moved;
    *offset += moved;
  }
  return SHARDEAL_OK;
}

shardeal_status column_passes_look(column_passes *passes, shardeal_error *error) {
  column_table table;
  shardeal_status status =
      column_table_decode(&table, passes->bytes.data, passes->bytes.size, &passes->room, error);
  return status ? status : column_survey_add(&passes->fields.survey, &table, error);
}

static bool is_outlined(const column_passes *passes, int64_t part) {
  return passes->is_outlined && passes->is_outlined(passes->context, part);
}

/* In the spool, a table follows its size and whether its part continues. */
static shardeal_status survey_part(column_passes *passes, int64_t part, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  import_buffer *bytes = &passes->bytes;
  for (bool continues = !is_outlined(passes, part); !status && continues;) {
    status = passes->read(passes->context, part, bytes, &continues, error);
    int64_t head[] = {(int64_t)bytes->size, continues};
    if (!status) status = column_passes_look(passes, error);
    if (!status && !passes->spool) status = open_spool(passes, error);
    if (!status) status = move(passes, true, head, sizeof head, &passes->spooled, error);
    if (!status) status = move(passes, true, bytes->data, bytes->size, &passes->spooled, error);
  }
  return status;
}

shardeal_status column_passes_survey(column_passes *passes, import_job *job,
                                     shardeal_error *error) {
  passes->job = job;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t goes_on = true; !status && goes_on; passes->rounds += goes_on) {
    int64_t first = passes->rounds * job->ranks;
    status = survey_part(passes, first + job->rank, error);
    goes_on = status != SHARDEAL_END;
    status =
        import_reduce(job, status < 0 ? status : SHARDEAL_OK, &goes_on, 1, SHARDEAL_MAX, error);
    if (first < passes->parts)
      import_progress(job, "survey", (double)first / (double)passes->parts);
  }
  return status ? status : column_fields_settle(&passes->fields, job, status, error);
}

/* What has been read is given back to the disk, where that can be done. */
static shardeal_status take_spooled(column_passes *passes, bool *continues, shardeal_error *error) {
  int64_t head[2] = {0}, start = passes->taken;
  shardeal_status status = move(passes, false, head, sizeof head, &passes->taken, error);
  void *data = import_buffer_resize(&passes->bytes, (size_t)head[0], &status, error);
  if (data) status = move(passes, false, data, passes->bytes.size, &passes->taken, error);
  fallocate(passes->spool - 1, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start,
            passes->taken - start);
  *continues = head[1];
  return status;
}

shardeal_status column_passes_read(column_passes *passes, int64_t part, import_chunk *chunk,
                                   double *done, shardeal_error *error) {
  int64_t round = part / passes->job->ranks;
  if (round == passes->rounds) return SHARDEAL_END;
  *done = (double)(round + 1) / (double)passes->rounds;
  shardeal_status status;
  if (is_outlined(passes, part))
    status = passes->read(passes->context, part, &passes->bytes, &chunk->continues, error);
  else if (passes->taken < passes->spooled)
    status = take_spooled(passes, &chunk->continues, error);
  else
    return SHARDEAL_OK;
  column_table table;
  if (!status)
    status =
        column_table_decode(&table, passes->bytes.data, passes->bytes.size, &passes->room, error);
  return status ? status : column_fit(&passes->fields, &table, chunk, error);
}
