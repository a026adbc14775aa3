/* Samplers: they deal a data set, or a stream, out as batches.
 *
 *     shardeal_batch *batch;
 *     while ((status = shardeal_sampler_next(sampler, &batch, &error)) == SHARDEAL_OK) {
 *       train(batch);
 *       shardeal_batch_release(batch);
 *     }
 */
#ifndef SHARDEAL_SAMPLER_H
#define SHARDEAL_SAMPLER_H

#include <shardeal/dataset.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shardeal_sampler shardeal_sampler;

/* Collective; the view and the options must match, except for those that docs/options.md marks as
 * a rank's own. Loads the samples if the option hold says so, and starts to build the first
 * batches. */
SHARDEAL_CHECKED shardeal_status shardeal_sampler_open(shardeal_dataset *dataset,
                                                       const shardeal_options *options,
                                                       shardeal_sampler **sampler,
                                                       shardeal_error *error);

/* Collective, but a rank may close while the others still call next: they get the batches that were
 * agreed, and then SHARDEAL_ERROR_CLOSED. The handle is gone whatever the status. If all ranks have
 * taken the run's last step, it saves the state to the file of that option. */
SHARDEAL_API shardeal_status shardeal_sampler_close(shardeal_sampler *sampler,
                                                    shardeal_error *error);

/* The same for several samplers; an entry may be NULL. A rank that leaves early while several are
 * live must use this, since the others may be waiting for it in any one of them. They may close
 * theirs one by one, all in the same order. */
SHARDEAL_API shardeal_status shardeal_sampler_close_together(shardeal_sampler *const *samplers,
                                                             int count, shardeal_error *error);

/* Collective. Delivers this rank's batch of the next step, across the ends of epochs. All ranks get
 * the same status, and a batch only with SHARDEAL_OK. After SHARDEAL_STOPPED the run can go on. A
 * step that failed fails again, until a seek or a new state. */
SHARDEAL_CHECKED shardeal_status shardeal_sampler_next(shardeal_sampler *sampler,
                                                       shardeal_batch **batch,
                                                       shardeal_error *error);

/* Undoes the last call of next, for a caller that was interrupted before it could use the batch:
 * the state no longer counts that step, and next delivers the batch again. It takes over one
 * reference. Local, so the ranks' states differ until then. */
SHARDEAL_API void shardeal_sampler_give_back(shardeal_sampler *sampler, shardeal_batch *batch);

/* Does the work of next for up to `seconds`, and says whether next would now return at once. It
 * lets a caller wait and stay responsive; with 0 it advances MPI from inside a long training step,
 * and that time doesn't count towards the time-out.
 */
SHARDEAL_API bool shardeal_sampler_poll(shardeal_sampler *sampler, double seconds);

/* Asks that all ranks stop after the same step: a few steps on, next returns SHARDEAL_STOPPED
 * everywhere. One rank's request is enough. Safe in a signal handler, and on any thread. */
SHARDEAL_API void shardeal_sampler_request_stop(shardeal_sampler *sampler);

/* Valid as long as the sampler. */
SHARDEAL_API const shardeal_spec *shardeal_sampler_spec(const shardeal_sampler *sampler);

/* The seed in use: the drawn one with seed=random. */
SHARDEAL_API uint64_t shardeal_sampler_seed(const shardeal_sampler *sampler);

/* The step that next will deliver: its epoch, its number in that epoch, and its number in the run.
 */
SHARDEAL_API int64_t shardeal_sampler_epoch(const shardeal_sampler *sampler);
SHARDEAL_API int64_t shardeal_sampler_step(const shardeal_sampler *sampler);
SHARDEAL_API int64_t shardeal_sampler_run_step(const shardeal_sampler *sampler);

/* The number of steps in an epoch, whatever the options `epochs` and `steps` say. With a budget
 * this scans the epoch's order. */
SHARDEAL_CHECKED shardeal_status shardeal_sampler_steps_in_epoch(shardeal_sampler *sampler,
                                                                 int64_t epoch, int64_t *steps,
                                                                 shardeal_error *error);

/* Collective; the arguments must match. Makes next go on from this step, forwards or backwards. */
SHARDEAL_CHECKED shardeal_status shardeal_sampler_seek(shardeal_sampler *sampler, int64_t epoch,
                                                       int64_t step, shardeal_error *error);

/* Collective; the arguments must match. The batch of any step. The run's place doesn't change. */
SHARDEAL_CHECKED shardeal_status shardeal_sampler_batch_at(shardeal_sampler *sampler, int64_t epoch,
                                                           int64_t step, shardeal_batch **batch,
                                                           shardeal_error *error);

/* Collective. A batch of the samples that this rank asks for: any ids of the whole data set, in any
 * order, with repeats, or none. Its epoch is -1, and its step counts these calls. The run's place
 * doesn't change. A sampler that only fetches needs no batch size. */
SHARDEAL_CHECKED shardeal_status shardeal_sampler_fetch(shardeal_sampler *sampler,
                                                        const int64_t *ids, int64_t count,
                                                        shardeal_batch **batch,
                                                        shardeal_error *error);

/* The table of a field under the option `remap`: (*values)[k] is the stored value that is delivered
 * as k, so (*values)[0] is 0. Valid as long as the sampler. */
SHARDEAL_CHECKED shardeal_status shardeal_sampler_remap_table(const shardeal_sampler *sampler,
                                                              const char *field,
                                                              const int64_t **values,
                                                              int64_t *count,
                                                              shardeal_error *error);

/* This rank's figures since the sampler was opened. */
typedef enum shardeal_statistic {
  SHARDEAL_STATISTIC_STEPS = 0,           /* delivered by next */
  SHARDEAL_STATISTIC_SAMPLES = 1,         /* real ones in those steps */
  SHARDEAL_STATISTIC_BYTES_DELIVERED = 2, /* in their arrays */
  SHARDEAL_STATISTIC_BYTES_RECEIVED = 3,  /* from other ranks, through the exchange */
  SHARDEAL_STATISTIC_BYTES_READ = 4,      /* for batches, straight from the files or a spill */
  SHARDEAL_STATISTIC_WAIT_SECONDS = 5,    /* inside next and poll */
  SHARDEAL_STATISTIC_BUILD_SECONDS = 6,   /* collating, and in the hook */
  /* The busiest rank's load over the mean load, each summed over the steps; the same on all ranks.
   * The load is the cost, or without one the bytes of a rank's samples. */
  SHARDEAL_STATISTIC_IMBALANCE = 7,
  SHARDEAL_STATISTIC_OVERSIZED = 8, /* samples of the view that skip-oversized leaves out */
  SHARDEAL_STATISTIC_THREADS = 9,   /* that build a large batch */
  SHARDEAL_STATISTIC_EDGES_CUT = 10 /* by max-neighbours, in the delivered batches */
} shardeal_statistic;

/* NaN for a statistic that this version doesn't know. */
SHARDEAL_API double shardeal_sampler_statistic(shardeal_sampler *sampler,
                                               shardeal_statistic statistic);

/* Saved state. It records what next has delivered, and is the same on all ranks. It resumes on any
 * rank count and batch size. The option `state` does the loading and saving by itself. */

#define SHARDEAL_MAX_STATE_SIZE 1024

/* Writes the state into `bytes`, which has room for SHARDEAL_MAX_STATE_SIZE. */
SHARDEAL_CHECKED shardeal_status shardeal_sampler_get_state(const shardeal_sampler *sampler,
                                                            void *bytes, size_t *size,
                                                            shardeal_error *error);

/* Collective; the bytes must match. A state that is refused leaves the sampler as it was. */
SHARDEAL_CHECKED shardeal_status shardeal_sampler_set_state(shardeal_sampler *sampler,
                                                            const void *bytes, size_t size,
                                                            shardeal_error *error);

/* Collective. Rank 0 writes or reads the file, which is replaced whole or not at all. */
SHARDEAL_CHECKED shardeal_status shardeal_sampler_save_state(shardeal_sampler *sampler,
                                                             const char *path,
                                                             shardeal_error *error);
SHARDEAL_CHECKED shardeal_status shardeal_sampler_load_state(shardeal_sampler *sampler,
                                                             const char *path,
                                                             shardeal_error *error);

#ifdef __cplusplus
}
#endif
#endif
