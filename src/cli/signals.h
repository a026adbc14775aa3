/* The signals that ask a run to stop: SIGUSR1, SIGTERM and SIGINT. */
#pragma once

#include <stdbool.h>

/* From now on these signals are only noted. Launchers may deliver one twice, so a repeat changes
 * nothing, except that a SIGINT over a second after the first signal ends the process. */
void cli_catch_signals(void);

bool cli_was_signalled(void);
