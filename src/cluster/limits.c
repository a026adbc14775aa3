#include "cluster/limits.h"

#include "base/arithmetic.h"
#include "base/memory.h"

#include <shardeal/place.h>
#include <stdio.h>
#include <string.h>

enum { LINE = 4096 };

/* The number after `key` on the first line of a file that starts with it, or 0. */
static int64_t read_number(const char *path, const char *key) {
  FILE *file = fopen(path, "re");
  char line[LINE];
  int64_t number = 0;
  while (file && !number && fgets(line, sizeof line, file))
    if (strncmp(line, key, strlen(key)) == 0) number = strtoll(line + strlen(key), NULL, 10);
  if (file) fclose(file);
  return shd_max(number, 0);
}

static int64_t read_variable(const char *name) {
  const char *text = getenv(name);
  return text ? shd_max(strtoll(text, NULL, 10), 0) : 0;
}

/* What the two versions of cgroups call things. */
typedef struct cgroup_names {
  const char *line, *mount, *limit, *anonymous, *shared;
} cgroup_names;

/* A cgroup is bound by the limits of all those above it. */
static void tighten_by_cgroup(shd_memory_limit *limit, const cgroup_names *names, char *cgroup) {
  for (char *end = cgroup + strcspn(cgroup, "\n"); end; end = strrchr(cgroup, '/')) {
    char path[2 * LINE];
    *end = '\0';
    snprintf(path, sizeof path, "%s%s/%s", names->mount, cgroup, names->limit);
    int64_t total = read_number(path, "");
    if (total == 0) continue;
    snprintf(path, sizeof path, "%s%s/memory.stat", names->mount, cgroup);
    int64_t used = read_number(path, names->anonymous) + read_number(path, names->shared);
    *limit =
        (shd_memory_limit){shd_min(limit->total, total), shd_clamp(total - used, 0, limit->free)};
  }
}

static shd_memory_limit cgroup_limit(void) {
  static const cgroup_names versions[] = {
      {"::", "/sys/fs/cgroup", "memory.max", "anon ", "shmem "},
      {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss ", "total_shmem "}};
  shd_memory_limit limit = {INT64_MAX, INT64_MAX};
  FILE *file = fopen("/proc/self/cgroup", "re");
  char line[LINE];
  while (file && fgets(line, sizeof line, file))
    for (const cgroup_names *names = versions; names < versions + 2; names++) {
      char *found = strstr(line, names->line);
      if (found) tighten_by_cgroup(&limit, names, found + strlen(names->line));
    }
  if (file) fclose(file);
  return limit;
}

static int64_t if_known(int64_t count, int64_t unit) {
  return count > 0 ? shd_multiply(count, unit) : INT64_MAX;
}

shd_memory_limit shd_memory_limit_of(shd_limit_source source) {
  if (source == SHD_CGROUP) return cgroup_limit();
  if (source == SHD_AVAILABLE)
    return (shd_memory_limit){if_known(read_number("/proc/meminfo", "MemTotal:"), 1024),
                              if_known(read_number("/proc/meminfo", "MemAvailable:"), 1024)};
  int64_t slurm = read_variable("SLURM_MEM_PER_NODE");
  if (!slurm)
    slurm = shd_multiply(read_variable("SLURM_MEM_PER_CPU"), read_variable("SLURM_CPUS_ON_NODE"));
  return (shd_memory_limit){if_known(slurm, SHD_MIB), INT64_MAX};
}

/* Dividing shared pages among their users takes a walk through the page tables, so it is done only
 * where there are many. */
int64_t shd_held_bytes(void) {
  int64_t shared = read_number("/proc/self/status", "RssShmem:");
  if (shared > 8192) shared = read_number("/proc/self/smaps_rollup", "Pss_Shmem:");
  return 1024 * (read_number("/proc/self/status", "RssAnon:") + shared);
}

int64_t shd_local_workers(void) {
  shardeal_place place;
  shardeal_status doubt = shardeal_place_find(0, 0, &place, NULL);
  (void)doubt; /* it is about the share, and the host's count stands */
  return place.is_rank && !getenv("LOCAL_WORLD_SIZE") ? 1 : place.local_ranks;
}

const char *shd_limit_source_name(shd_limit_source source) {
  static const char *const names[] = {"the host's available memory", "the cgroup's memory limit",
                                      "Slurm's memory limit"};
  return names[source];
}
