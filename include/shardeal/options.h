/* Options for data sets and samplers. They have the names and the values of the command line;
 * '-' and '_' in a name are the same. docs/options.md lists them.
 *
 * One object can serve both shardeal_dataset_open and shardeal_sampler_open: each takes the options
 * that concern it, and keeps its own copy. NULL stands for the defaults. */
#ifndef SHARDEAL_OPTIONS_H
#define SHARDEAL_OPTIONS_H

#include <shardeal/batch.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shardeal_options shardeal_options;

SHARDEAL_CHECKED shardeal_status shardeal_options_create(shardeal_options **options,
                                                         shardeal_error *error);
SHARDEAL_API void shardeal_options_destroy(shardeal_options *options);

/* Sets an option, replacing its value. A flag takes "on" or "off". NULL restores the default.
 * The status may go unchecked: the object remembers its first failure, and every call that takes
 * the object reports that failure, on all ranks. */
SHARDEAL_API shardeal_status shardeal_options_set(shardeal_options *options, const char *name,
                                                  const char *value, shardeal_error *error);
SHARDEAL_API shardeal_status shardeal_options_set_int(shardeal_options *options, const char *name,
                                                      int64_t value, shardeal_error *error);

/* Sets schedule, split, mix or repeat to a copy of these numbers. */
SHARDEAL_API shardeal_status shardeal_options_set_numbers(shardeal_options *options,
                                                          const char *name, const double *numbers,
                                                          int64_t count, shardeal_error *error);

/* One field's numbers, for these options:
 *
 *   channels    the entries to keep; `axis` counts from a row's first axis
 *   lookup      the values, in the order of their places
 *   normalize   the means, then as many deviations; `axis` is how many axes of a row follow theirs
 *   references  an element, its reference, the next element, and so on
 *   windows     the offsets at which the new `field` holds the field `source` */
typedef struct shardeal_table {
  const char *field;
  const double *numbers;
  int64_t count;
  int axis;
  const char *source;
} shardeal_table;

/* Adds a copy of the table to those that the option has. */
SHARDEAL_API shardeal_status shardeal_options_add_table(shardeal_options *options, const char *name,
                                                        const shardeal_table *table,
                                                        shardeal_error *error);

/* The text that an option was set to: "" if it got only arrays, and NULL if it was not set. */
SHARDEAL_API const char *shardeal_options_get(const shardeal_options *options, const char *name);

/* Callbacks run ahead of delivery, on the caller's thread or on the sampler's background thread,
 * where signals other than faults are blocked. A sampler's schedule and hook never run on two
 * threads at once. They must not call the sampler, and their context must outlive it. */

/* The global batch size of a step, counted from the run's first step. It must give the same answer
 * on every rank and every time, and is asked in any order, also for steps that never run. */
typedef shardeal_status (*shardeal_schedule)(void *context, int64_t run_step, int64_t *size,
                                             shardeal_error *error);
SHARDEAL_API void shardeal_options_set_schedule(shardeal_options *options,
                                                shardeal_schedule schedule, void *context);

/* Runs on each batch, in order, once it is built. It may change values, and attach data. A failure
 * fails that step on all ranks. The step's totals and the weight are not known yet, and read 0.
 * To keep the batch beyond the call, retain it. */
typedef shardeal_status (*shardeal_hook)(void *context, shardeal_batch *batch,
                                         shardeal_error *error);
SHARDEAL_API void shardeal_options_set_hook(shardeal_options *options, shardeal_hook hook,
                                            void *context);

/* The memory of batches, for example pinned memory. `allocate` returns memory aligned to 64 bytes,
 * or NULL. Both must be safe on any thread, and their context must outlive the last batch.
 * A released batch's memory is reused, so hold the batch until a copy from it has ended. */
SHARDEAL_API void shardeal_options_set_allocator(shardeal_options *options,
                                                 void *(*allocate)(void *context, size_t bytes),
                                                 void (*release)(void *context, void *memory),
                                                 void *context);

/* Runs on the calling thread of rank 0 during a long pass over the data, such as "counting edges".
 * The fraction rises to 1 in each pass. */
typedef void (*shardeal_progress)(void *context, const char *pass, double fraction);
SHARDEAL_API void shardeal_options_set_progress(shardeal_options *options,
                                                shardeal_progress progress, void *context);

/* Where an option applies. */
typedef enum shardeal_scope {
  SHARDEAL_SCOPE_OPENING = 1,     /* shardeal_dataset_open */
  SHARDEAL_SCOPE_MAKING = 2,      /* a data set from arrays, or from other data sets */
  SHARDEAL_SCOPE_TRAINING = 4,    /* any sampler or plan */
  SHARDEAL_SCOPE_EVALUATION = 8,  /* a trainer's validation takes it over from training */
  SHARDEAL_SCOPE_STATISTICS = 16, /* shardeal_dataset_statistics */
  SHARDEAL_SCOPE_SIZE = 32,       /* it says how large a step is, in place of the others that do */
  SHARDEAL_SCOPE_BUDGET = 64      /* it is a budget, or needs one */
} shardeal_scope;

/* An option's description, for help texts and bindings. */
typedef struct shardeal_option_info {
  const char *name;  /* "batch-size" */
  const char *value; /* "B"; NULL for a flag */
  const char *topic; /* "data", "steps", "order", "work", "graphs", "output" or "running" */
  const char *help;
  bool opens_dataset; /* whether shardeal_dataset_open reads it */
  unsigned scopes;    /* a sum of shardeal_scope */
} shardeal_option_info;

/* The options, numbered from 0 and grouped by topic. NULL after the last. */
SHARDEAL_API const shardeal_option_info *shardeal_option_at(int number);

#ifdef __cplusplus
}
#endif
#endif
