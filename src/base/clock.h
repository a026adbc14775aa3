/* Time, and waiting without taking a core from the trainer. */
#pragma once

/* Seconds on a clock that never steps. */
double shd_now(void);

/* How long to sleep between two polls, after `waited` seconds in vain: not at all for the first
 * `eager` seconds, then for a small part of the wait so far. */
double shd_pause_length(double waited, double eager);

/* Sleeps; for 0 seconds it only lets other threads run. */
void shd_sleep(double seconds);
