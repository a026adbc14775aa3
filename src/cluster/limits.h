/* How much memory the job may take on this machine. */
#pragma once

#include <stdint.h>

typedef enum shd_limit_source {
  SHD_AVAILABLE,
  SHD_CGROUP,
  SHD_SLURM,
  SHD_LIMIT_SOURCES
} shd_limit_source;

/* For messages: "Slurm's limit". */
const char *shd_limit_source_name(shd_limit_source source);

/* In bytes; INT64_MAX for what is not known. The page cache counts as free, since it gives way. */
typedef struct shd_memory_limit {
  int64_t total, free;
} shd_memory_limit;

shd_memory_limit shd_memory_limit_of(shd_limit_source source);

/* The anonymous and shared memory that this process holds. */
int64_t shd_held_bytes(void);

/* The processes that a launcher other than MPI's has started on this machine; at least 1. */
int64_t shd_local_workers(void);
