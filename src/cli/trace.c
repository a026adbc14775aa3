#include "trace.h"

#include "import/buffer.h"
#include "output.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_WAITING_BYTES (32 << 20)
#define NUMBER_BYTES 21 /* an int64 and a comma */
#define FRAME_BYTES 256 /* a line without its ids and rows */
#define LINE_START "{\"epoch\":"
#define STEP_KEY ",\"step\":"

struct cli_trace {
  cli_rank_files files;
  int levels;
  char *keys[SHARDEAL_MAX_LEVELS]; /* the levels' names as JSON */
  size_t fixed_bytes;              /* the most that a line takes besides its ids */
  size_t waiting_bytes;
  FILE *file; /* the one that was written last */
  int file_rank;
  char path[PATH_MAX];
  import_buffer waiting[]; /* by file */
};

static bool starts_before(const char *line, cli_place start) {
  if (strncmp(line, LINE_START, strlen(LINE_START)) != 0) return false;
  char *rest;
  cli_place place = {.epoch = strtoll(line + strlen(LINE_START), &rest, 10)};
  if (strncmp(rest, STEP_KEY, strlen(STEP_KEY)) != 0) return false;
  place.step = strtoll(rest + strlen(STEP_KEY), NULL, 10);
  return cli_is_before(place, start);
}

/* Cuts the file after the last whole line of an earlier step. */
static shardeal_status rewind_trace(const char *path, cli_place start, shardeal_error *error) {
  FILE *file = fopen(path, "r");
  if (!file) return cli_fail_io(error, "read", path);
  char *line = NULL;
  size_t room = 0;
  off_t seen = 0, kept = 0;
  for (ssize_t length; (length = getline(&line, &room, file)) > 0;) {
    seen += length;
    if (line[length - 1] == '\n' && starts_before(line, start)) kept = seen;
  }
  shardeal_status status = feof(file) ? SHARDEAL_OK : cli_fail_io(error, "read", path);
  free(line);
  fclose(file);
  if (!status && kept < seen && truncate(path, kept) != 0) status = cli_fail_io(error, "cut", path);
  return status;
}

static const cli_rank_format format = {".jsonl", rewind_trace};

shardeal_status cli_trace_open(const cli_rank_files *files, cli_place start,
                               const shardeal_schema *schema, cli_trace **trace,
                               shardeal_error *error) {
  shardeal_status status = cli_rank_files_prepare(files, &format, start, error);
  size_t bytes = sizeof(cli_trace) + (size_t)files->count * sizeof(import_buffer);
  cli_trace *made = *trace = import_allocate(1, bytes, &status, error);
  if (!made) return status;
  made->files = *files;
  made->levels = shardeal_schema_level_count(schema);
  made->fixed_bytes = FRAME_BYTES;
  for (int level = 0; level < made->levels; level++) {
    json_t *name = cli_json_string(shardeal_schema_level(schema, level));
    made->keys[level] = json_dumps(name, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(name);
    if (!made->keys[level])
      return shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory for the trace");
    made->fixed_bytes += strlen(made->keys[level]) + 1 + NUMBER_BYTES;
  }
  return SHARDEAL_OK;
}

/* Several times as fast as printf, which would set the pace of a traced run. */
static char *put_id(char *to, int64_t id) {
  char digits[NUMBER_BYTES];
  int length = 0;
  do digits[length++] = (char)('0' + id % 10);
  while ((id /= 10) > 0);
  while (length > 0) *to++ = digits[--length];
  return to;
}

/* No more digits than it takes to read the same number back, and never in an integer's form. */
static char *put_real(char *to, double value) {
  int length = 0;
  for (int digits = 15; digits <= 17; digits++) {
    length = sprintf(to, "%.*g", digits, value);
    if (strtod(to, NULL) == value) break;
  }
  return strpbrk(to, ".e") ? to + length : stpcpy(to + length, ".0");
}

static char *put_line(char *to, const cli_trace *trace, const cli_trace_line *line) {
  to += sprintf(to, LINE_START "%" PRId64 STEP_KEY "%" PRId64 ",\"rank\":%d,\"ids\":[",
                line->place.epoch, line->place.step, line->rank);
  for (int64_t i = 0; i < line->samples; i++) {
    if (i > 0) *to++ = ',';
    to = put_id(to, line->ids[i]);
  }
  to += sprintf(to, "],\"filler\":%" PRId64 ",\"rows\":{", line->filler);
  for (int level = 0; level < trace->levels; level++)
    to += sprintf(to, "%s%s:%" PRId64, level ? "," : "", trace->keys[level], line->rows[level]);
  return stpcpy(put_real(stpcpy(to, "},\"weight\":"), line->weight), "}\n");
}

shardeal_status cli_trace_add(cli_trace *trace, const cli_trace_line *line, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  import_buffer *text = &trace->waiting[line->rank - trace->files.first];
  size_t room = trace->fixed_bytes + (size_t)line->samples * NUMBER_BYTES;
  char *start = import_buffer_extend(text, 1, room, &status, error);
  if (!start) return status;
  size_t length = (size_t)(put_line(start, trace, line) - start);
  text->size -= room - length;
  trace->waiting_bytes += length;
  return trace->waiting_bytes > MOST_WAITING_BYTES ? cli_trace_flush(trace, error) : SHARDEAL_OK;
}

static shardeal_status close_file(cli_trace *trace, shardeal_status status, shardeal_error *error) {
  if (trace->file && fclose(trace->file) != 0 && status >= 0)
    status = cli_fail_io(error, "write", trace->path);
  trace->file = NULL;
  return status;
}

static shardeal_status write_text(cli_trace *trace, int rank, const import_buffer *text,
                                  shardeal_error *error) {
  if (!trace->file || trace->file_rank != rank) {
    shardeal_status status = close_file(trace, SHARDEAL_OK, error);
    if (status) return status;
    cli_rank_file_path(&trace->files, &format, rank, trace->path);
    trace->file = fopen(trace->path, "a");
    trace->file_rank = rank;
  }
  if (!trace->file || fwrite(text->data, 1, text->size, trace->file) != text->size ||
      fflush(trace->file) != 0)
    return cli_fail_io(error, "write", trace->path);
  return SHARDEAL_OK;
}

shardeal_status cli_trace_flush(cli_trace *trace, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0; !status && i < trace->files.count; i++) {
    import_buffer *text = &trace->waiting[i];
    if (text->size > 0) status = write_text(trace, trace->files.first + i, text, error);
    text->size = 0;
  }
  trace->waiting_bytes = 0;
  return status;
}

shardeal_status cli_trace_close(cli_trace *trace, shardeal_status status, shardeal_error *error) {
  if (!trace) return status;
  shardeal_status flushed = status < 0 ? status : cli_trace_flush(trace, error);
  status = close_file(trace, flushed ? flushed : status, error);
  for (int i = 0; i < trace->files.count; i++) import_buffer_free(&trace->waiting[i]);
  for (int level = 0; level < trace->levels; level++) free(trace->keys[level]);
  free(trace);
  return status;
}
