#include "import/formats/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define VARIABLE "SHARDEAL_PYTHON"

enum { ANSWERS = 3 /* the child's descriptor */, PIPE_BYTES = 1 << 20 };

static shardeal_status fail_start(const child *self, const char *cause, shardeal_error *error) {
  if (self->output)
    return shardeal_fail(error, SHARDEAL_ERROR_IO,
                         "%s is written by shardeal's Python package, and %s can't run that: %s. "
                         "Install it, or name another Python in " VARIABLE,
                         self->output, self->python, cause);
  if (*self->refusal)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%s. shardeal's Python package might join it all the same, but %s can't "
                         "run that: %s",
                         self->refusal, self->python, cause);
  return shardeal_fail(error, SHARDEAL_ERROR_IO,
                       "%s is none of the formats that need no Python, and %s can't run shardeal's "
                       "package: %s. In shardeal's source folder, install it with: %s -m pip "
                       "install '.[readers]'; or name another Python in " VARIABLE
                       ". For a table, give --from csv",
                       self->input, self->python, cause, self->python);
}

static int spawn(child *self, const char *const *words, int requests, int answers) {
  const int given[] = {requests, self->log, self->log, [ANSWERS] = answers};
  posix_spawn_file_actions_t actions;
  int code = posix_spawn_file_actions_init(&actions);
  for (int i = 0; !code && i <= ANSWERS; i++)
    code = posix_spawn_file_actions_adddup2(&actions, given[i], i);
  if (!code)
    code = posix_spawnp(&self->process, self->python, &actions, NULL, (char **)words, environ);
  posix_spawn_file_actions_destroy(&actions);
  return code;
}

/* `given` is NULL for the usual command. */
static shardeal_status start(child *self, const char *const *given, shardeal_error *error) {
  const char *named = getenv(VARIABLE);
  /* With -P, a folder of data can't supply modules. */
  const char *usual[] = {named && *named ? named : "python3", "-P", "-m",
                         self->output ? "shardeal._exports" : "shardeal._readers", NULL};
  const char *const *words = given ? given : usual;
  int down[2] = {-1, -1}, up[2] = {-1, -1};
  self->python = words[0];
  self->log = memfd_create("log", MFD_CLOEXEC);
  bool is_open = self->log >= 0 && pipe2(down, O_CLOEXEC) == 0 && pipe2(up, O_CLOEXEC) == 0;
  int code = is_open ? spawn(self, words, down[0], up[1]) : errno;
  close(down[0]);
  close(up[1]);
  self->requests = down[1];
  self->answers = up[0];
  fcntl(self->answers, F_SETPIPE_SZ, PIPE_BYTES);
  return code ? fail_start(self, strerror(code), error) : SHARDEAL_OK;
}

shardeal_status child_start(child *self, const import_request *request, shardeal_error *error) {
  *self = (child){.input = request->inputs.items[0], .refusal = request->refusal.message};
  return start(self, request->python, error);
}

shardeal_status child_start_writing(child *self, const char *output, shardeal_error *error) {
  *self = (child){.output = output};
  return start(self, NULL, error);
}

static int wait_for(child *self) {
  int outcome = 0;
  while (self->process && waitpid(self->process, &outcome, 0) < 0 && errno == EINTR) continue;
  self->process = 0;
  return outcome;
}

void child_stop(child *self) {
  if (!self->python) return;
  close(self->requests); /* on which one that writes removes its draft, and ends */
  if (self->process && !self->output) kill(self->process, SIGKILL);
  wait_for(self);
  close(self->answers);
  close(self->log);
}

/* The child has ended without an answer. The last line that it printed says why. */
static shardeal_status fail_ended(child *self, shardeal_error *error) {
  int outcome = wait_for(self);
  if (WIFSIGNALED(outcome))
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s: the library that %s it died: %s",
                         self->output ? self->output : self->input,
                         self->output ? "writes" : "reads", strsignal(WTERMSIG(outcome)));
  char tail[300] = "";
  off_t start = lseek(self->log, 0, SEEK_END) - (off_t)sizeof tail + 1;
  ssize_t size = pread(self->log, tail, sizeof tail - 1, start > 0 ? start : 0);
  if (size > 0 && tail[size - 1] == '\n') tail[size - 1] = '\0';
  return fail_start(self, strrchr(tail, '\n') ? strrchr(tail, '\n') + 1 : tail, error);
}

static shardeal_status move(child *self, bool sends, void *data, size_t size,
                            shardeal_error *error) {
  for (char *at = data, *end = at + size; at < end;) {
    ssize_t moved = sends ? write(self->requests, at, (size_t)(end - at))
                          : read(self->answers, at, (size_t)(end - at));
    if (moved > 0)
      at += moved;
    else if (moved == 0 || errno != EINTR)
      return fail_ended(self, error);
  }
  return SHARDEAL_OK;
}

void child_add_pair(import_buffer *words, const char *kind, const char *value,
                    shardeal_status *status, shardeal_error *error) {
  char *pair = import_buffer_extend(words, 1, strlen(kind) + strlen(value) + 2, status, error);
  if (pair) stpcpy(stpcpy(pair, kind) + 1, value);
}

shardeal_status child_send(child *self, const import_buffer *bytes, shardeal_error *error) {
  shardeal_status status = move(self, true, &(int64_t){(int64_t)bytes->size}, 8, error);
  return status ? status : move(self, true, bytes->data, bytes->size, error);
}

shardeal_status child_receive(child *self, int64_t *number, import_buffer *bytes,
                              shardeal_error *error) {
  int64_t head[2] = {0};
  shardeal_status status = move(self, false, head, sizeof head, error);
  char *data = import_buffer_resize(bytes, (size_t)head[1], &status, error);
  if (data) status = move(self, false, data, bytes->size, error);
  *number = head[0];
  return status || *number >= 0
             ? status
             : shardeal_fail(error, (shardeal_status)*number, "%.*s", (int)bytes->size, data);
}
