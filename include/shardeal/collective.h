/* Collectives for the caller's own work, so that it ends the way the library's does.
 *
 * Each takes the outcome of the caller's work so far, and first agrees on it. If any rank passes a
 * failure, every rank returns that of the lowest such rank, with its message, and no data moves. So
 * a rank that has failed still makes the call, and its buffers may then be NULL. With several ranks
 * the message starts "rank R: ". Of the options, which may be NULL, only `timeout` counts.
 *
 * They work on `comm` itself, like MPI's own collectives. Sizes may pass INT_MAX. */
#ifndef SHARDEAL_COLLECTIVE_H
#define SHARDEAL_COLLECTIVE_H

#include <mpi.h>
#include <shardeal/options.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Collective. The agreement alone. */
SHARDEAL_CHECKED shardeal_status shardeal_agree(MPI_Comm comm, shardeal_status status,
                                                const shardeal_options *options,
                                                shardeal_error *error);

/* Collective. Fails with "WHAT differs between ranks" unless all pass the same bytes. */
SHARDEAL_CHECKED shardeal_status shardeal_match(MPI_Comm comm, shardeal_status status,
                                                const char *what, const void *data, size_t bytes,
                                                const shardeal_options *options,
                                                shardeal_error *error);

/* Collective; the size and the root must match. Every rank gets the root's bytes. */
SHARDEAL_CHECKED shardeal_status shardeal_broadcast(MPI_Comm comm, shardeal_status status,
                                                    void *data, size_t bytes, int root,
                                                    const shardeal_options *options,
                                                    shardeal_error *error);

/* Collective. Ranks that name the same group get the bytes of its highest rank, and must pass the
 * same size. A rank with a negative group gets none. Pairs can merge what they hold this way. */
SHARDEAL_CHECKED shardeal_status shardeal_broadcast_within(MPI_Comm comm, shardeal_status status,
                                                           int group, void *data, size_t bytes,
                                                           const shardeal_options *options,
                                                           shardeal_error *error);

typedef enum shardeal_reduction {
  SHARDEAL_SUM = 0,
  SHARDEAL_MIN = 1,
  SHARDEAL_MAX = 2,
  SHARDEAL_OR = 3 /* of the bits */
} shardeal_reduction;

/* Collective; all but the values must match. Replaces each value by its reduction over the ranks.
 * The type is SHARDEAL_INT64, or for all but SHARDEAL_OR also SHARDEAL_FLOAT64. */
SHARDEAL_CHECKED shardeal_status shardeal_reduce(MPI_Comm comm, shardeal_status status,
                                                 void *values, shardeal_type type, int64_t count,
                                                 shardeal_reduction reduction,
                                                 const shardeal_options *options,
                                                 shardeal_error *error);

/* Collective; the count must match. Every rank gives `count` words, and gets those of all ranks in
 * `all`, in rank order. */
SHARDEAL_CHECKED shardeal_status shardeal_gather(MPI_Comm comm, shardeal_status status,
                                                 const int64_t *own, int count, int64_t *all,
                                                 const shardeal_options *options,
                                                 shardeal_error *error);

/* Local. Whether a wait of this process has timed out, also in a call that returns no status.
 * MPI_Finalize would then wait for good, so abort the job. */
SHARDEAL_API bool shardeal_has_timed_out(void);

/* Local, and for a thread of its own. A rank that goes silent just after an agreement leaves the
 * others inside a blocking call of MPI or HDF5, from which they can't return. This fails with
 * SHARDEAL_ERROR_TIMEOUT while any thread is in such a call past its time-out. Ask now and then,
 * and abort the job on a failure. */
SHARDEAL_CHECKED shardeal_status shardeal_watch_check(shardeal_error *error);

/* Local. Around a blocking call of the caller's own, so that the check covers it too. */
SHARDEAL_API void shardeal_watch_begin(MPI_Comm comm, const shardeal_options *options);
SHARDEAL_API void shardeal_watch_end(void);

#ifdef __cplusplus
}
#endif
#endif
