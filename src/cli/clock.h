#pragma once

/* Seconds on a clock that never jumps. Safe in a signal handler. */
double cli_now(void);

/* Sleeps the whole time, whatever signals arrive. */
void cli_sleep(double seconds);
