/* The watch on calls that wait for other ranks and can't time out: MPI's blocking collectives, and
 * HDF5's. A thread can't be called back from one, and the library never ends the process. So the
 * threads only say since when they are inside, and shardeal_watch_check tells the program. */
#pragma once

#include <shardeal/status.h>

/* Until shardeal_watch_end. Of nested watches the outermost counts. */
void shd_watch_begin(int job_rank, double timeout);

/* This thread is not stuck, so its time starts again. */
void shd_watch_renew(void);

/* Remembers for shardeal_has_timed_out, and says what was awaited. */
shardeal_status shd_fail_silence(int job_rank, double timeout, const char *what,
                                 shardeal_error *error);
