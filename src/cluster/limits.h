/* How much memory the job may take on this machine. */
#ifndef SHD_LIMITS_H
#define SHD_LIMITS_H

#include <stdint.h>

typedef struct shd_memory_limit {
  int64_t bytes;      /* INT64_MAX if nothing is known */
  const char *source; /* for messages: "Slurm's limit" */
} shd_memory_limit;

/* The least of the available memory, the limits of this process's cgroups, and Slurm's. */
shd_memory_limit shd_machine_memory(void);

#endif
