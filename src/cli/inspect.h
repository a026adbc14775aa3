/* `inspect` gathers what it finds as JSON, and prints that either as it is or for people. */
#ifndef CLI_INSPECT_H
#define CLI_INSPECT_H

#include "output.h"

void cli_inspect_print(const cli_call *call, const json_t *report);

#endif
