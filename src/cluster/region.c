#include "cluster/region.h"

#include "base/arithmetic.h"
#include "cluster/nameless.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#if defined(__linux__) && !defined(MADV_COLLAPSE)
#define MADV_COLLAPSE 25 /* since Linux 6.1; older kernels refuse it, which does no harm */
#endif

#define WHAT "to share memory"

static size_t mapped_bytes(int64_t bytes) {
  return (size_t)shd_round_up(shd_max(bytes, 1), sysconf(_SC_PAGESIZE));
}

/* Maps a file, or fresh memory for -1, where huge pages can back it. NULL on failure. */
static char *map_aligned(int64_t bytes, int file) {
  if (bytes > INT64_MAX / 2) return NULL;
  size_t length = mapped_bytes(bytes), slack = (size_t)SHD_HUGE_PAGE;
  char *room = mmap(NULL, length + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return NULL;
  size_t lead = (slack - (uintptr_t)room % slack) % slack;
  int flags = MAP_FIXED | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED);
  char *data = mmap(room + lead, length, PROT_READ | PROT_WRITE, flags, file, 0);
  if (data == MAP_FAILED) {
    munmap(room, length + slack);
    return NULL;
  }
  if (lead > 0) munmap(room, lead);
  munmap(data + length, slack - lead);
#ifdef MADV_HUGEPAGE
  madvise(data, length, MADV_HUGEPAGE);
#endif
  return data;
}

shardeal_status shd_region_allocate(int64_t bytes, shd_region *region, shardeal_error *error) {
  *region = (shd_region){map_aligned(bytes, -1), bytes, .is_shared = false};
  return region->data ? SHARDEAL_OK : shd_fail_memory(error, bytes);
}

void shd_region_free(shd_region *region) {
  if (region->data) munmap(region->data, mapped_bytes(region->bytes));
  if (region->is_sparse) close(region->file);
  *region = (shd_region){0};
}

/* Records are read at random, so huge pages matter, and few systems give them to shared memory by
 * themselves. Collapsing a range that holds a single page costs no copy. */
static bool reserve(int file, char *data, int64_t first, int64_t end) {
  for (int64_t at = first, next; at < end; at = next) {
    next = shd_min(shd_round_up(at + 1, SHD_HUGE_PAGE), end);
#ifdef MADV_COLLAPSE
    if (next - at == SHD_HUGE_PAGE && shd_nameless_reserve(file, at, 1) == 0)
      madvise(data + at, (size_t)SHD_HUGE_PAGE, MADV_COLLAPSE);
#endif
    if (shd_nameless_reserve(file, at, next - at) != 0) return false;
  }
  return true;
}

bool shd_region_take(const shd_region *region, int64_t first, int64_t end) {
  return !region->is_sparse ||
         reserve(region->file, region->data, first, shd_min(end, region->bytes));
}

void shd_region_meet(uint64_t key, int64_t bytes, shd_region *region) {
  int file = shd_nameless_meet(key, bytes);
  *region = (shd_region){0};
  if (file >= 0) *region = (shd_region){map_aligned(bytes, file), bytes, true, true, file};
  if (!region->data) shd_region_free(region);
}

static bool has_room(int file, int64_t bytes) {
  struct statvfs about;
  return fstatvfs(file, &about) == 0 &&
         (about.f_blocks == 0 || about.f_bavail >= (uint64_t)bytes / about.f_frsize);
}

/* It is sparse if any bytes are `expected`. */
static shardeal_status share(shd_cluster *cluster, shardeal_status status, int64_t bytes,
                             int64_t own_first, int64_t own_end, int64_t expected,
                             shd_region *region, shd_notes *notes, shardeal_error *error) {
  *region = (shd_region){0};
  status = shd_agree(&cluster->job, status, WHAT, error);
  int64_t lacking = 0;
  if (!status && shd_cluster_sharers(cluster) > 1) {
    shd_nameless opened;
    status = shd_nameless_open(&cluster->machine, NULL, bytes, &opened, error);
    int file = opened.file;
    if (file >= 0)
      *region = (shd_region){map_aligned(bytes, file), bytes, true, expected > 0, file};
    if (!region->data || !reserve(file, region->data, own_first, own_end) ||
        (expected && !has_room(file, expected)))
      lacking = shd_max(expected ? expected : bytes, 1);
    if (file >= 0 && !expected) close(file);
  }
  status = shd_allreduce(&cluster->job, status, WHAT, &lacking, 1, MPI_MAX, error);
  if (status || lacking) shd_region_free(region);
  if (!status && lacking)
    shd_note(notes,
             "/dev/shm has no room for %s, so the ranks of a host don't share that memory, and "
             "fall back to the exchange",
             shd_format_size(lacking).text);
  return status;
}

shardeal_status shd_region_share(shd_cluster *cluster, shardeal_status status, int64_t bytes,
                                 int64_t own_first, int64_t own_end, shd_region *region,
                                 shd_notes *notes, shardeal_error *error) {
  return share(cluster, status, bytes, own_first, own_end, 0, region, notes, error);
}

shardeal_status shd_region_share_sparse(shd_cluster *cluster, shardeal_status status, int64_t bytes,
                                        int64_t expected, shd_region *region, shd_notes *notes,
                                        shardeal_error *error) {
  return share(cluster, status, bytes, 0, 0, shd_max(expected, 1), region, notes, error);
}

shardeal_status shd_region_publish(shd_cluster *cluster, shardeal_status status, const char *what,
                                   shardeal_error *error) {
  atomic_thread_fence(memory_order_release);
  status = shd_agree(&cluster->job, status, what, error);
  atomic_thread_fence(memory_order_acquire);
  return status;
}

shardeal_status shd_table_open(shd_cluster *cluster, shardeal_status status, int64_t count,
                               size_t size, shd_region *table, shd_notes *notes,
                               shardeal_error *error) {
  int64_t bytes = shd_round_up(shd_multiply(count, (int64_t)size), sizeof(int64_t));
  const shd_team *machine = &cluster->machine;
  status =
      shd_region_share(cluster, status, bytes, shd_run_start(bytes, machine->size, machine->rank),
                       shd_run_start(bytes, machine->size, machine->rank + 1), table, notes, error);
  if (!status && !table->data) status = shd_region_allocate(bytes, table, error);
  return shd_agree(&cluster->job, status, WHAT, error);
}

shardeal_status shd_table_merge(shd_cluster *cluster, shardeal_status status, shd_region *table,
                                shardeal_error *error) {
  const char *what = "to fill a table";
  shd_team keepers;
  status = shd_region_publish(cluster, status, what, error);
  status = shd_team_split(&cluster->job, status,
                          shd_table_is_mine(cluster, table) ? 0 : SHD_NO_PART, &keepers, error);
  status = shd_allreduce(&keepers, status, what, (int64_t *)(void *)table->data,
                         table->bytes / (int64_t)sizeof(int64_t), MPI_BOR, error);
  shd_team_close(&keepers);
  return shd_region_publish(cluster, status, what, error);
}
