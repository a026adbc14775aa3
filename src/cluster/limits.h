/* How much memory the job may take on this machine. */
#ifndef SHD_LIMITS_H
#define SHD_LIMITS_H

#include <stdint.h>

typedef enum shd_limit_source { SHD_AVAILABLE, SHD_CGROUP, SHD_SLURM } shd_limit_source;

/* For messages: "Slurm's limit". */
const char *shd_limit_source_name(shd_limit_source source);

typedef struct shd_memory_limit {
  int64_t bytes; /* INT64_MAX if nothing is known */
  shd_limit_source source;
} shd_memory_limit;

/* The least of the available memory, the limits of this process's cgroups, and Slurm's. */
shd_memory_limit shd_machine_memory(void);

#endif
