/* `inspect` gathers what it finds as JSON, and prints that either as it is or for people. */
#pragma once

#include "output.h"

void cli_inspect_print(const cli_call *call, const json_t *report);
