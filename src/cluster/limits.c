#include "cluster/limits.h"

#include "base/arithmetic.h"
#include "base/memory.h"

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

static void tighten(shd_memory_limit *limit, int64_t bytes, shd_limit_source source) {
  if (bytes > 0 && bytes < limit->bytes) *limit = (shd_memory_limit){bytes, source};
}

/* A cgroup is bound by the limits of all those above it. */
static void tighten_by_cgroup(shd_memory_limit *limit, const char *mount, char *cgroup,
                              const char *name) {
  for (char *end = cgroup + strcspn(cgroup, "\n"); end; end = strrchr(cgroup, '/')) {
    char path[2 * LINE];
    *end = '\0';
    snprintf(path, sizeof path, "%s%s/%s", mount, cgroup, name);
    tighten(limit, read_number(path, ""), SHD_CGROUP);
  }
}

static void tighten_by_cgroups(shd_memory_limit *limit) {
  FILE *file = fopen("/proc/self/cgroup", "re");
  char line[LINE];
  while (file && fgets(line, sizeof line, file)) {
    char *version_1 = strstr(line, ":memory:");
    if (strncmp(line, "0::", 3) == 0)
      tighten_by_cgroup(limit, "/sys/fs/cgroup", line + 3, "memory.max");
    else if (version_1)
      tighten_by_cgroup(limit, "/sys/fs/cgroup/memory", version_1 + strlen(":memory:"),
                        "memory.limit_in_bytes");
  }
  if (file) fclose(file);
}

shd_memory_limit shd_machine_memory(void) {
  shd_memory_limit limit = {INT64_MAX, SHD_AVAILABLE};
  tighten(&limit, shd_multiply(read_number("/proc/meminfo", "MemAvailable:"), 1024), SHD_AVAILABLE);
  tighten_by_cgroups(&limit);
  int64_t slurm = read_variable("SLURM_MEM_PER_NODE");
  if (!slurm)
    slurm = shd_multiply(read_variable("SLURM_MEM_PER_CPU"), read_variable("SLURM_CPUS_ON_NODE"));
  tighten(&limit, shd_multiply(slurm, SHD_MIB), SHD_SLURM);
  return limit;
}

const char *shd_limit_source_name(shd_limit_source source) {
  static const char *const names[] = {"the host's available memory", "the cgroup's memory limit",
                                      "Slurm's memory limit"};
  return names[source];
}
