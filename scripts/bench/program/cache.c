#include "cache.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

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
