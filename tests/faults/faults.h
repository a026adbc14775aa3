/* Failing the library's calls one by one, and counting what it holds.
 *
 * The linker sends the calls of this program's own copy of the library through wrappers
 * (ld --wrap), so the shipped library has no hook. MPI's and HDF5's inner calls are not affected.
 */
#pragma once

#include "support/job.h"

typedef enum fault_kind {
  ALLOCATION,
  EXHAUSTION, /* an allocation, and every later one */
  HDF5_CALL,
  SYSTEM_CALL, /* opening, reading, writing, renaming, mapping, or starting a thread */
  FAULT_KINDS
} fault_kind;

/* A scenario calls these around its use of the library. Outside them nothing fails. */
void begin_faults(void);
void end_faults(void);

/* Collective. Runs a scenario again and again. On each rank in turn, the first call of a kind
 * fails, then the second, and so on, until a run passes untouched. The scenario checks its result
 * if it has one, and returns its status. That must be the same on all ranks, and nothing may leak.
 */
void sweep(const char *name, shardeal_status (*scenario)(void *context), void *context);

/* How often the library has asked for memory so far. */
int64_t allocations_so_far(void);

/* For the wrappers. Declares one, and the function behind it. CMake collects the names. */
#define WRAP(name) __typeof__(name) __wrap_##name, __real_##name

/* Counts a call, and says whether it is to fail. */
bool fails(fault_kind kind, const char *call);

/* Records a resource that `call` made, and its release. `is_live` may be NULL; otherwise it tells
 * in the end whether the resource is still there. */
void acquired(const char *call, uintptr_t value, bool (*is_live)(uintptr_t resource));
void released(uintptr_t value);
