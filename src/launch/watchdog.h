/* Ending a job that a silent rank holds inside MPI or HDF5, where no call can return a time-out. */
#pragma once

/* Call it once, after MPI has started. In a job of several ranks it starts a thread that asks
 * shardeal_watch_check, and on a failure prints that and aborts the job. */
void shl_start_watchdog(void);
