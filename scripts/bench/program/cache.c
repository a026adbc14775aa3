#include "cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define READ_BYTES (4 << 20)

/* Asks Linux to drop a file from the page cache, and says whether its start is really gone. */
static bool evict_file(const char *path) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  fdatasync(file); /* pages that are not yet written would stay */
  posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
  unsigned char cached = 1;
  void *start = mmap(NULL, 1, PROT_READ, MAP_SHARED, file, 0);
  if (start != MAP_FAILED) {
    mincore(start, 1, &cached);
    munmap(start, 1);
  }
  close(file);
  return !(cached & 1);
}

bool bench_evict(const bench_session *session) {
  bool evicted = true;
  for (int i = 0; i < session->path_count; i++) evicted &= evict_file(session->paths[i]);
  return evicted;
}

static shardeal_status read_file(const char *path, char *buffer, shardeal_error *error) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return cli_fail_io(error, "open", path);
  ssize_t got;
  while ((got = read(file, buffer, READ_BYTES)) > 0) continue;
  shardeal_status status = got < 0 ? cli_fail_io(error, "read", path) : SHARDEAL_OK;
  close(file);
  return status;
}

shardeal_status bench_read_files(const bench_session *session, shardeal_error *error) {
  char *buffer = malloc(READ_BYTES);
  if (!buffer) return shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory for reading");
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0; !status && i < session->path_count; i++)
    status = read_file(session->paths[i], buffer, error);
  free(buffer);
  return status;
}

shardeal_status bench_set_cache(const bench_session *session, bool is_cold, shardeal_error *error) {
  if (!is_cold) return bench_read_files(session, error);
  bench_evict(session);
  return SHARDEAL_OK;
}

shardeal_status bench_can_be_cold(const bench_session *session, shardeal_status status, bool *can,
                                  shardeal_error *error) {
  const cli_call *call = session->call;
  *can = call->rank == 0 && bench_evict(session);
  return shardeal_broadcast(call->comm, status, can, sizeof *can, 0, call->options, error);
}
